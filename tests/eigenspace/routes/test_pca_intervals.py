"""95% intervals, with control variates and adaptive stopping on, cover at least 93% of the time."""

import pytest
from scipy import stats

import simlab

STEEP = {"spectrum": "exponential", "p": 6, "d": 4, "alpha": 3}
SEEDS = 200


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "precision"),
    [
        ({"spectrum": "polynomial", "p": 6, "d": 2, "n": 100}, {"reps": 500}),
        ({"p": 64, "n": 200, "height": 3}, {"reps": 300}),
        (STEEP | {"n": 8}, {"reps": 100}),
        (STEEP | {"n": 3, "d": 2, "p": 3}, {"rtol": 0.05}),
    ],
)
def test_coverage(settings, precision):
    """Fails with chance 1e-4 if the coverage is 93%, and usually if it is 84%."""
    request = settings | {"estimators": ["pca"], "n_jobs": 1, "out": None}
    truth = simlab.run(**request, reps=40_000, seed=SEEDS).risks.risk.item()
    risks = simlab.run(**request, **precision, seed=list(range(SEEDS))).risks
    covered = int(((risks.ci_low <= truth) & (truth <= risks.ci_high)).sum())
    assert covered >= stats.binom.ppf(1e-4, SEEDS, 0.93)
    assert 0.75 < risks.risk.std() / (risks.se**2).mean() ** 0.5 < 1.3
