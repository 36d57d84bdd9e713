"""Infinite risks that a short run cannot show, and finite ones in the same cells."""

import numpy as np
import pytest

import simlab
from simlab.montecarlo.risk import REPS_FOR_QUANTILES

pytestmark = pytest.mark.slow


def plain(X):
    X = np.nan_to_num(X)
    return X.T @ X / len(X)


def as_given(covariance):
    return covariance


def clipped(X):
    return plain(np.clip(X, -10, 10))


def inverse(covariance):
    return np.linalg.inv(covariance)


def ridge(covariance):
    return np.linalg.inv(covariance + 0.1 * np.eye(len(covariance)))


def wary(X):
    if np.abs(X).max() > 1e3:
        raise ValueError("an outlier")
    return clipped(X)


def clip(X):
    return np.clip(X, -10, 10)


def unsquared(estimate, truth):
    return np.linalg.norm(estimate - truth)


def untrusted(*estimators, **cell):
    """Eight replicates are too few for a tail to be fitted."""
    results = simlab.run(p=3, estimators=list(estimators), reps=8, n_jobs=1, certify=False, **cell)
    rows = results.summary.set_index("name")
    return [rows.loc[each.__name__, "untrusted"] for each in estimators]


@pytest.mark.parametrize(("df", "spoilt"), [(4, "mean"), (4.5, "error"), (8, "error"), (9, "")])
def test_the_sample_covariance_needs_four_moments_for_a_risk_and_eight_for_an_error(df, spoilt):
    found = untrusted(plain, as_given, clipped, wary, target="matrix", n=2000, df=df)
    assert found == [spoilt, spoilt, "", ""]


@pytest.mark.parametrize(("n", "spoilt"), [(6, "mean"), (7, "error"), (10, "error"), (11, "")])
def test_its_inverse_needs_four_spare_rows_for_a_risk_and_eight_for_an_error(n, spoilt):
    assert untrusted(inverse, ridge, target="inverse", n=n) == [spoilt, ""]


@pytest.mark.parametrize(
    ("cell", "spoilt"),
    [
        ({"observed": 0.7}, "mean"),
        ({"mean": "unknown"}, "mean"),
        ({"corrupt": clip}, ""),
        ({"loss": unsquared}, "error"),
    ],
)
def test_the_cells_channels_and_loss_count(cell, spoilt):
    assert untrusted(plain, target="matrix", n=50, df=4, **cell) == [spoilt]


def test_a_run_does_not_chase_the_precision_of_an_infinite_risk():
    results = simlab.run(p=3, df=3, target="matrix", estimators=[plain], metrics=[unsquared])
    (row,) = results.risks.itertuples()
    assert row.reps <= 8 * REPS_FOR_QUANTILES
    assert row.detail.endswith("its mean is infinite")
    assert results.metrics["untrusted"].tolist() in (["error"], ["mean"])
