"""A user's estimator may be slow, so it is called little more than `reps` times."""

import numpy as np
import pytest
from scipy import stats

import simlab

pytestmark = pytest.mark.slow


class Normal(simlab.Model):
    def space(self):
        return simlab.Box(-1, 1)

    def law(self, theta):
        return stats.norm(np.full(3, theta), 1)


class Coin(simlab.Model):
    def space(self):
        return simlab.Box(0, 1)

    def law(self, theta):
        return stats.binom(10, theta)


def leading(X, d):
    return np.linalg.svd(np.nan_to_num(X))[2][:d].T


def generator(rng):
    return rng.standard_normal((9, 4)) * [3, 1, 1, 1], np.eye(4, 1)


SPIKED = {"p": 5, "n": 30, "spikes": [4]}
CASES = {
    "pca": (SPIKED, leading),
    # These three losses happen to agree, at a third of the bound.
    "lucky": ({"p": 4, "spikes": [5]}, leading),
    "missing": (SPIKED | {"observed": 0.5}, leading),
    "blocks": (SPIKED | {"p": 30, "n": 30_000}, lambda X, d: np.linalg.eigh(X.T @ X)[1][:, -d:]),
    "matrix": (SPIKED | {"target": "matrix"}, lambda X: X.T @ X / len(X)),
    "svd": ({"model": "svd", "p": 5, "q": 6, "spikes": [4], "target": "matrix"}, lambda X: X),
    "generator": ({"model": generator}, leading),
    "functional": (SPIKED | {"model": "functional"}, lambda X, direction: X[0] @ direction),
    "mean": ({"model": "gaussian_mean"}, lambda X: X.mean()),
    "conjugate": ({"model": "conjugate"}, lambda X: X.mean()),
    "density": (
        {"model": "density", "n": 50, "at": "two_point"},
        lambda X, points: points * X.mean(),
    ),
    "regression": (
        {"model": "regression", "n": 50, "at": "two_point"},
        lambda X, y, points: np.full(len(points), y.mean()),
    ),
    "normal": ({"model": Normal, "theta": 0.2}, lambda data: data.mean()),
    "coin": ({"model": Coin}, lambda data: data / 10),
}


@pytest.fixture
def counted(tmp_path):
    """Wraps an estimator, and gives a function that says how often it ran since last asked."""
    log = tmp_path / "calls"
    log.mkdir()

    def wrap(function):
        def mine(*arguments, **keywords):
            import tempfile

            tempfile.mkdtemp(dir=log)
            return function(*arguments, **keywords)

        mine.__wrapped__ = function
        return mine

    def calls():
        return len([entry.rmdir() for entry in list(log.iterdir())])

    return wrap, calls


def risk(**settings):
    risks = simlab.run(**settings, n_jobs=1).risks.set_index("estimator")
    return risks.loc["mine", "risk"]


@pytest.mark.parametrize("case", CASES)
def test_three_replicates_take_three_calls(case, counted):
    (settings, function), (wrap, calls) = CASES[case], counted
    assert risk(**settings, estimators=[wrap(function)], reps=3) > 0
    # With missing entries, a pilot's one call sizes up the rare samples that lack a column.
    assert calls() == 3 + ("observed" in settings)


@pytest.mark.parametrize("case", ["missing", "blocks", "generator", "mean", "density"])
def test_a_cut_chunk_holds_the_first_draws_of_the_whole_one(case):
    settings, function = CASES[case]
    given = settings | {"estimators": [{"use": function, "name": "mine"}]}
    replayed = [simlab.replay(**given, reps=600, replay=at) for at in range(3)]
    assert risk(**given, reps=3) == pytest.approx(np.mean(replayed), rel=1e-9)


def test_a_stored_run_is_checked_extended_and_cut_again(counted, tmp_path):
    wrap, calls = counted
    given = SPIKED | {"estimators": [wrap(leading)]}
    stored = given | {"out": tmp_path / "out"}
    short, longer = risk(**given, reps=3), risk(**given, reps=21)
    assert calls() == 24
    for reps, expected, most in [(3, short, 3), (3, short, 2), (21, longer, 23), (3, short, 9)]:
        assert risk(**stored, reps=reps) == expected
        assert 0 < calls() <= most
    assert simlab.load(stored["out"]).risks["reps"].tolist() == [3]


def test_a_change_is_noticed_whatever_the_length_of_the_cut_chunk(tmp_path, monkeypatch):
    def mine(X):
        import os

        return X.mean() + float(os.environ["SHIFT"])

    given = {"model": "gaussian_mean", "estimators": [mine], "out": tmp_path, "n_jobs": 1}
    for shift, reps, recomputed in [(0, 3, 0), (1, 5, 1), (2, 5, 1), (2, 5, 0)]:
        monkeypatch.setenv("SHIFT", str(shift))
        assert simlab.run(**given, reps=reps).recomputed == recomputed


def test_drawing_from_the_global_generator_costs_one_call(counted):
    wrap, calls = counted
    mine = wrap(lambda X: X.mean() + np.random.normal())  # noqa: NPY002
    risk(model="gaussian_mean", estimators=[mine], reps=40)
    assert calls() == 41


def test_as_the_reference_it_is_not_run_again_for_each_row(counted):
    wrap, calls = counted
    mine = wrap(lambda X: np.median(X))
    others = ["sample_mean", "clipped_mean", "affine"]
    risk(model="gaussian_mean", radius=1, estimators=[*others, mine], reference=mine, reps=3)
    # Rows share its losses within a batch of steps, and the first step may be a batch alone.
    assert calls() in (3, 6)
