"""Which settings users' functions are given, and which defaults they keep."""

import functools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simlab
from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode
from simlab.problems.parametric.losses.users import UsersLoss

SMALL = {"height": 6, "p": 5, "n": 30, "reps": 24, "out": None, "n_jobs": 1}


def losses(estimator="pca", **settings):
    entry = {"use": estimator, "name": "mine"}
    return simlab.run(**SMALL | settings, estimators=[entry]).losses("mine")


def pca(X, d):
    return np.linalg.svd(X, full_matrices=False)[2][:d].T


def outliers(X, rng, p=0.1):
    hit = rng.random(len(X)) < p
    X[hit] *= 10
    return X


def scaled_loss(estimate, truth, n=3):
    return n * np.sum((estimate - truth) ** 2)


def blur(X, rng, h=0.1):
    return X + h * rng.standard_normal(X.shape)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("clash", "settings"),
    [
        ("p=0.1", SMALL | {"corrupt": outliers}),
        ("h=0.1", SMALL | {"corrupt": blur, "prior": "trace", "h": 20}),
        ("n=5", SMALL | {"prior": lambda rng, p, k, n=5: rng.random((p, k))}),
        ("height=1", SMALL | {"variances": lambda p, height=1: np.full(p, height)}),
        ("sigma=9", {"model": "denoising", "sigma": 2, "corrupt": lambda X, sigma=9: X}),
        ("sigma=9", {"model": "denoising", "estimators": [lambda X, d, sigma=9: X]}),
        ("n=9", {"estimators": [lambda covariance, d, n=9: covariance]}),
        ("n=3", SMALL | {"loss": scaled_loss}),
        ("n=3", SMALL | {"metrics": [scaled_loss]}),
        ("n=3", {"model": "svd", "metrics": [lambda estimate, truth, n=3: 0]}),
        ("n=3", {"model": "density", "metrics": [scaled_loss]}),
        ("n=3", {"model": "gaussian_mean", "metrics": [scaled_loss]}),
        ("holder=9", {"model": "density", "estimators": [lambda X, points, holder=9: points]}),
        ("sigma=9", {"model": "regression", "estimators": [lambda X, y, points, sigma=9: y]}),
        ("axis=9", {"model": "functional", "estimators": [lambda X, direction, axis=9: 0]}),
        ("sigma=9", {"model": "gaussian_mean", "estimators": [lambda X, sigma=9: 0]}),
    ],
)
def test_a_setting_never_replaces_a_default(clash, settings):
    with pytest.raises(BadInput, match=f"own default {clash}.*rename the parameter"):
        simlab.run(**{"out": None, "reps": 8} | settings)


class Coin(simlab.Model):
    n: int = 10

    def space(self):
        return simlab.Finite([0.2, 0.8])

    def law(self, theta):
        return stats.binom(self.n, theta)


@pytest.mark.parametrize(
    "settings",
    [{"estimators": [lambda data, n=3: 0]}, {"loss": scaled_loss}, {"metrics": [scaled_loss]}],
)
def test_a_models_field_never_replaces_a_default(settings):
    with pytest.raises(BadInput, match="own default n=3"):
        simlab.run(model=Coin, out=None, **settings)


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


def bare(function):
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


@pytest.mark.slow
@pytest.mark.parametrize(
    "dress", [lambda f: f, logged, bare, lambda f: functools.update_wrapper(f, f.func)]
)
def test_a_partials_keywords_win(dress):
    def reported(X, rng, p):
        assert p == 0.1
        return X

    loss = dress(partial(scaled_loss, n=7))
    ratio = losses(pca, corrupt=dress(partial(reported, p=0.1)), loss=loss) / losses(
        pca, corrupt=dress(partial(reported, p=0.1))
    )
    np.testing.assert_allclose(ratio, 7)


def test_a_partials_keywords_win_in_claims_and_estimators():
    mean = partial(lambda X, sigma: X.mean() + sigma, sigma=0)
    estimators = ["sample_mean", {"use": mean, "name": "mine"}]
    claim = partial(lambda n, sigma: sigma / n, sigma=0.25)
    settings = {"n": 4, "sigma": 3, "reps": 16, "out": None, "claims": [claim]}
    results = simlab.run(model="gaussian_mean", estimators=estimators, **settings)
    np.testing.assert_allclose(results.losses("mine"), results.losses("sample_mean"))
    assert 0.25 / 4 in results.bounds["value"].tolist()


def test_own_settings_and_defaults_of_none_are_filled_in():
    def corrupt(X, p=None, n=30, sigma=0.1):
        assert (p, n, sigma) == (5, 30, 0.5)
        return X

    assert len(losses(corrupt=corrupt, sigma=0.5)) == 24


def test_a_generator_keeps_its_defaults_unless_they_are_set():
    def generator(rng, n=12, p=4, d=2):
        return rng.standard_normal((n, p)), np.eye(p, d)

    parameters = simlab.problem(model=generator, p=6).parameters
    assert [parameters[key] for key in "npd"] == [12, 6, 2]


def test_a_spectrum_keeps_its_dimension_unless_it_is_set():
    def spectrum(p=7):
        return 1 / np.arange(1, p + 1)

    assert [simlab.problem(spectrum=spectrum, p=p).parameters["p"] for p in (None, 4)] == [7, 4]


def without_signature(*arguments):
    return pca(*arguments)


FORMS = [
    lambda X: pca(X, 2),
    lambda X, k: pca(X, k),
    lambda X, n_components=1: pca(X, n_components),
    lambda X, *, d: pca(X, d),
    lambda X, rng, d=1: pca(X + 0 * rng.random(), d),
    lambda X, rng: pca(X + 0 * rng.random(), 2),
    lambda X, power=1: pca(X**power, 2),
    lambda covariance, n: pca(covariance + (n != 30), 2),
    partial(pca, d=2),
    without_signature,
    bare(lambda X, power=1: pca(X**power, 2)),
    partial(bare(logged(lambda X, power, d: pca(X**power, d))), power=1),
]


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_d_goes_only_to_the_parameter_that_means_it(form):
    np.testing.assert_allclose(losses(form, d=2), losses(pca, d=2))


@pytest.mark.slow
@pytest.mark.parametrize("key", ["variances", "spectrum"])
@pytest.mark.parametrize("draw", [lambda rng, p: rng.random(p), lambda _, p: np.random.rand(p)])  # noqa: NPY002
def test_a_random_list_follows_from_the_settings(key, draw):
    def values(p, rng):
        return np.sort(draw(rng, p))[::-1] + 1

    def built(n):
        return simlab.problem(p=5, n=n, **{key: values}).known()[name]

    name = "variances" if key == "variances" else "eigenvalues"
    assert built(20).tolist() == built(50).tolist()
    assert len(set(built(20))) == 5


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.array, np.ravel, np.ndarray.tolist, pd.DataFrame])
def test_at_an_array_is_at_its_file(form, tmp_path):
    column = np.array([[3.0], [4], [0], [0], [0]])
    np.save(tmp_path / "u.npy", column)
    found = losses(lambda X: np.eye(5, 1), at=form(column), out=tmp_path / "results")
    np.testing.assert_allclose(found, 2 * (1 - 0.6**2))
    assert losses(pca, at=form(column)).tolist() == losses(pca, at=tmp_path / "u.npy").tolist()


def test_at_sweeps_over_arrays_and_refuses_complex_ones():
    at = ["identity", np.eye(5, 1, -1), np.ones((5, 1))]
    risks = simlab.run(**SMALL, at=at, estimators=[lambda X: np.eye(5, 1)]).risks
    np.testing.assert_allclose(sorted(risks["risk"]), [0, 1.6, 2], atol=1e-12)
    with pytest.raises(BadInput, match="finite real numbers"):
        simlab.problem(p=2, at=np.array([1, 1j]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "signed",
    [
        lambda a, b: a - b,
        lambda theta, truth: theta - truth,
        lambda theta_hat, theta: theta_hat - theta,
        lambda truth, estimate: estimate - truth,
        lambda y_true, y_pred, sigma: (y_pred - y_true) / sigma,
        lambda mu, muhat: muhat - mu,
    ],
)
def test_a_metric_gets_the_truth_where_its_names_ask_for_it(signed):
    settings = {"model": "gaussian_mean", "theta": 1, "reps": 10, "n_jobs": 1, "out": None}
    results = simlab.run(estimators=[lambda X: 4.0], metrics=[signed], **settings)
    assert results.metrics["value"].item() == pytest.approx(3)


def test_a_models_loss_may_take_the_truth_first():
    def overshoot(theta, estimate):
        return np.maximum(estimate - theta, 0)

    loss = UsersLoss(UserCode.load(overshoot), {}, scalar=True)
    assert loss.between(np.array([[4.0], [0.0]]), np.array([[1.0]])).tolist() == [3, 0]
