"""What users' code returns reaches the estimators and the losses as it was meant."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import simlab
from simlab.base.errors import BadOutput, ReplicateFailed
from simlab.base.returned import checked_array
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.users.estimator import UserEstimator

BUFFER = np.empty((30, 5))


def into_buffer(X):
    BUFFER[:] = X
    return BUFFER


def run(door, form, estimator="pca", hide=0.0):
    """The results for the same samples, which `corrupt` or a generator returns in some form."""

    def corrupt(X, rng):
        return form(np.where(rng.random(X.shape) < hide, np.nan, X.astype(np.float32)))

    def generator(rng):
        return corrupt(rng.standard_normal((30, 5)) * [3, 1, 1, 1, 1], rng), np.eye(5, 1)

    settings = {"corrupt": corrupt, "p": 5, "n": 30} if door == "corrupt" else {"model": generator}
    entry = {"use": estimator, "name": "mine"}
    return simlab.run(**settings, estimators=[entry], reps=24, out=None, n_jobs=1)


def plain(X):
    return X.astype(float)


def masked(X):
    return np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X))


@pytest.mark.slow
@pytest.mark.parametrize("door", ["corrupt", "generator"])
@pytest.mark.parametrize(
    "form",
    [
        into_buffer,
        lambda X: into_buffer(X)[::-1],
        lambda X: pd.DataFrame(into_buffer(X), copy=False),
        lambda X: pd.DataFrame(X).astype("Float64"),
        np.asarray,
        np.ndarray.tolist,
        sparse.csr_array,
        sparse.coo_matrix,
        masked,
    ],
)
def test_the_form_of_a_sample_changes_no_loss(door, form):
    found, expected = (run(door, each, hide=0.3).losses("mine") for each in (form, plain))
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fill", [lambda X: X.filled(0), lambda X: np.where(np.isnan(X), 0, X), np.nan_to_num]
)
def test_an_estimator_may_read_the_mask_or_nan(fill):
    found = run("corrupt", masked, lambda X: np.linalg.svd(fill(X).astype(float))[2][0], 0.3)
    expected = run("corrupt", plain, hide=0.3)
    np.testing.assert_allclose(found.losses("mine"), expected.losses("mine"), rtol=1e-4)


@pytest.mark.parametrize("door", ["corrupt", "generator"])
def test_complex_samples_are_not_cast(door):
    (reason,) = run(door, lambda X: X * 1j).risks["reason"]
    assert "real numbers" in reason


@pytest.mark.parametrize("mean", ["zero", "unknown"])
def test_n_counts_the_rows_that_corrupt_leaves(mean):
    def some(X, rng):
        """k rows ±e₁ that sum to zero, and so have XᵀX = k·e₁e₁ᵀ, centred or not."""
        half = np.eye(1, 5).repeat(rng.integers(2, 9), axis=0)
        return np.vstack([half, -half])

    def estimator(covariance, n):
        return np.eye(5, 1), {"rows": covariance[0, 0] * n, "told": n}

    def surplus(estimate, truth, rows, told):
        return rows - told

    settings = {"p": 5, "n": 30, "reps": 24, "out": None, "mean": mean, "metrics": [surplus]}
    metrics = simlab.run(corrupt=some, estimators=[estimator], **settings).metrics
    assert metrics["value"].item() == pytest.approx(1 if mean == "unknown" else 0)


def adapter(function):
    return UserEstimator(Method("mine", code=UserCode.load(function)), ["X"], {})


def test_estimates_and_extras_may_reuse_a_buffer():
    user, chunk = adapter(lambda X: (into_buffer(X), {"again": BUFFER})), Chunk("buffer", 3)
    assert user.estimates(chunk, lambda at: [at])[:, 0, 0].tolist() == [0, 1, 2]
    assert [each["again"][0, 0] for each in user.outputs(chunk, lambda at: [at])[1]] == [0, 1, 2]
    assert chunk.each(into_buffer)[:, 0, 0].tolist() == [0, 1, 2]


def test_nothing_is_cast_with_loss():
    with pytest.raises(ReplicateFailed, match="complex numbers"):
        adapter(lambda X: np.complex128(1j)).estimates(Chunk("complex", 2), lambda _: [0])
    with pytest.raises(BadOutput, match="masked entries"):
        checked_array(np.ma.masked, ())
    assert checked_array([Fraction(1, 4), 2], (2,)).tolist() == [0.25, 2]
    assert checked_array(sparse.eye_array(2), (2, 2)).tolist() == [[1, 0], [0, 1]]
