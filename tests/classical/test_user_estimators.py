"""The adapter for users' estimators, on the simplest problem."""

import numpy as np
import pytest

import simlab
from simlab import BadInput, Method, Unsupported
from simlab.base.errors import ReplicateFailed
from simlab.base.usercode import UserCode
from tests.support import assert_mean, simulate


def losses(function, reps, parameters=None, **settings):
    method = Method("mine", parameters or {}, UserCode.load(function))
    return simulate(simlab.problem(model="gaussian_mean", **settings), method, reps)["loss"]


def test_samples_have_the_right_law_and_the_shared_mean():
    assert_mean(losses(lambda x: x[:2].mean(), 20_000, n=5, sigma=3), 9 / 2)
    built_in = simulate(simlab.problem(model="gaussian_mean", n=5), "sample_mean", 100)["loss"]
    assert losses(lambda x: x.mean(), 100, n=5) == pytest.approx(built_in, rel=1e-6)


def test_settings_and_parameters_are_passed_by_name():
    def guess(x, radius, sigma, n, shift):
        assert (len(x), n, sigma) == (7, 7, 3)
        return radius + shift

    found = losses(guess, 4, {"shift": 1}, n=7, sigma=3, radius=2, theta=0)
    assert found == pytest.approx(9)


@pytest.mark.parametrize(
    "function",
    [lambda x, rng: rng.normal(), lambda x: np.random.normal()],  # noqa: NPY002
)
def test_randomised_estimators_are_reproducible(function):
    first = losses(function, 50, theta=0)
    assert len(set(first)) == 50
    assert (first == losses(function, 50, theta=0)).all()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x, r"shape \(100,\), expected \(\) or \(1,\)"),
        (lambda x: np.nan, "NaN"),
        (lambda x: None, "NoneType"),
        (lambda x: x.sort() or x[0], "changed its input"),
        (lambda x: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_estimate_fails_with_its_replicate(function, words):
    with pytest.raises(ReplicateFailed, match=f"replicate 0: .*{words}"):
        losses(function, 4)


def test_what_cannot_run_is_refused_before_any_work():
    with pytest.raises(BadInput, match=r"missing a required argument: 'd'.*f\(X\)"):
        losses(lambda x, d: 0, 4)
    with pytest.raises(BadInput, match="unexpected keyword argument 'k'"):
        losses(lambda x: 0, 4, {"k": 1})
    with pytest.raises(Unsupported, match="Lower n"):
        losses(lambda x: 0, 4, n=10**9)
