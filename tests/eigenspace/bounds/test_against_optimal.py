"""No proven bound exceeds the optimal risk, on random problems."""

import numpy as np
import pytest

import simlab
from simlab.montecarlo.protocol import Method
from tests.support import SIGMAS, mean_and_se, simulate

# The bracket's upper end holds at any chain length.
CHAINS = {"sweeps": 64}


def random_settings(rng):
    p = int(rng.integers(2, 9))
    gaps = 10 ** rng.uniform(-1.3, 0.3, p) * (rng.random(p) < 0.75)
    gaps[rng.integers(1, p)] += 0.2
    values = np.exp(-np.cumsum(gaps))
    levels = np.unique(values)[::-1]
    loss = str(rng.choice(["hs", "hs", "hs", "excess", "operator"]))
    order = levels if loss == "excess" else rng.permutation(levels)
    indices = np.flatnonzero(np.isin(values, order[: rng.integers(1, len(levels))])) + 1
    settings = {"spectrum": "explicit", "values": values.tolist(), "indices": indices.tolist()}
    if rng.random() < 0.3:
        settings |= {"model": "denoising", "sigma": values[0] * 10 ** rng.uniform(-1.7, 0)}
    else:
        settings |= {"model": "pca", "n": int(10 ** rng.uniform(0, 2.2))}
        if rng.random() < 0.15:
            settings["df"] = rng.uniform(1, 8)
    if rng.random() < 0.25:
        settings |= {"prior": "trace", "h": 10 ** rng.uniform(-1, 1)}
    return settings | {"loss": loss}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_no_proven_bound_exceeds_the_optimal_risk(seed):
    """The operator loss has no Bayes rule here, so the best projection for `hs` stands in."""
    settings = random_settings(np.random.default_rng(seed))
    problem = simlab.problem(**settings)
    truth = settings.get("prior", "haar")
    best = max(
        bound.value
        for bound in problem.bounds_with(False)
        if bound.proven and truth in bound.covers
    )

    if exact := problem.optimal():
        risk, se = exact.upper, 0
    elif settings["loss"] == "operator":
        risk, se = mean_and_se(simulate(problem, Method("bayes_projection", CHAINS), 640)["loss"])
    else:
        risk, se = mean_and_se(simulate(problem, Method("bayes", CHAINS), 640)["upper"])
    assert best <= risk + SIGMAS * se
    # A bound of zero would pass too.
    assert best >= risk / (2 if settings["loss"] == "hs" else 4)
