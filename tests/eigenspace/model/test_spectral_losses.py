"""The operator norm and Stein's loss of a whole matrix."""

import numpy as np
import pytest
from scipy import special

import simlab
from tests.support import assert_close, mean_and_se

SPIKES = {"spikes": [9, 4], "p": 5, "n": 20}
EIGENVALUES = np.array([9, 4, 1, 1, 1.0])


def row(estimator="pca", reps=6000, **settings):
    results = simlab.run(
        **settings, estimators=[estimator], reps=reps, n_jobs=1, backend="threading"
    )
    assert results.bounds["value"].isna().all()
    assert results.optimal.empty
    return results.risks.iloc[0]


def log_determinant(n, p):
    """E log det(XᵀX/n) for white rows."""
    return (special.digamma((n - np.arange(p)) / 2) + np.log(2 / n)).sum()


@pytest.mark.parametrize(
    ("settings", "exact"),
    [
        ({"target": "matrix"}, -log_determinant(20, 5)),
        ({"target": "matrix", "n": 10**12}, 15e-12),
        ({"target": "inverse"}, 5 * 20 / 14 + log_determinant(20, 5) - 5),
    ],
)
def test_steins_risk_of_the_sample_covariance_is_the_wisharts(settings, exact):
    found = row(**SPIKES | settings, loss="stein")
    assert_close(found["risk"], found["se"], exact)


@pytest.mark.slow
def test_steins_loss_is_refused_only_where_its_own_moments_fail():
    found = row(**SPIKES | {"n": 12}, target="inverse", loss="stein", reps=30_000)
    assert_close(found["risk"], found["se"], 5 * 12 / 6 + log_determinant(12, 5) - 5)
    for settings, reason in [
        ({"target": "inverse", "n": 6}, "infinite mean"),
        ({"target": "inverse", "n": 8}, "no variance"),
        ({"target": "matrix", "df": 3}, "no variance"),
    ]:
        assert reason in row(**SPIKES | settings, loss="stein")["reason"]
    assert row(**SPIKES, df=8, target="matrix", loss="stein", reps=500)["risk"] > 0


def test_the_operator_norm_matches_a_plain_simulation():
    rows = np.random.default_rng(0).standard_normal((60_000, 20, 5)) * EIGENVALUES**0.5
    errors = rows.mT @ rows / 20 - np.diag(EIGENVALUES)
    plain = np.linalg.svd(errors, compute_uv=False)[:, 0] ** 2
    found = row(**SPIKES, target="matrix", loss="operator", reps=60_000)
    assert_close(found["risk"], found["se"], *mean_and_se(plain))


@pytest.mark.parametrize(("p", "q", "reps"), [(4, 7, 4000), (256, 256, 32)])
def test_the_observed_signal_errs_by_the_norm_of_the_noise(p, q, reps):
    noise = 2 * np.random.default_rng(0).standard_normal((reps, p, q))
    plain = np.linalg.svd(noise, compute_uv=False)[:, 0] ** 2
    found = row(model="svd", p=p, q=q, sigma=2, target="matrix", loss="operator", reps=reps)
    assert_close(found["risk"], found["se"], *mean_and_se(plain))


def test_a_singular_estimate_has_no_stein_risk():
    assert np.isnan(row(**SPIKES | {"n": 4}, target="matrix", loss="stein")["risk"])
    # Here it is singular once in 10¹³ samples.
    assert "infinite" in row(**SPIKES, observed=0.8, target="matrix", loss="stein")["reason"]
    ample = SPIKES | {"n": 2000, "observed": 0.8, "target": "matrix", "loss": "stein"}
    assert "infinite" in row("ipw", reps=16, **ample)["reason"]
    noisy = {"model": "denoising", "p": 3, "spikes": [300, 200], "noise": 100, "target": "matrix"}
    assert simlab.estimators(**noisy, loss="stein")["name"].tolist() == ["bayes"]
    with pytest.raises(simlab.BadInput, match="positive eigenvalues"):
        simlab.problem(model="denoising", target="matrix", loss="stein")
