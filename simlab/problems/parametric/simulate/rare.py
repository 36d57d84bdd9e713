"""Data that are too rare for a simulation to meet, and yet carry an estimator's risk.

Where the data cannot be summed over, they are drawn at parameters ever further from the truth, at
some of which the rare data are common, and weighted back by their likelihood.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.numerics.batches import distinct

_TRUTHS = 32
_DISTANCES = np.concatenate([np.zeros(8), 2.0 ** np.arange(-20, 44)])


def rarity(
    estimation: Estimation, theta: Floats | None, estimate: Callable[[Floats], Floats]
) -> float:
    """Roughly the chance of the data that carry the risk, at `theta` or else under the prior.

    It is 1 unless some number in the data nearly always has the same value, and its other values
    matter.
    """
    likelihood, rng = estimation.likelihood, rng_for("rare")
    truths = estimation.domain.random(_TRUTHS, rng)
    if theta is not None:
        truths[:] = theta
    usual = likelihood.draw(truths, np.arange(8 * _TRUTHS) % _TRUTHS, rng)
    if (usual == np.median(usual, axis=0)).mean(axis=0).max() < 0.98:
        return 1.0
    samples = [_weighted_data(estimation, truth, rng) for truth in truths]
    data, weights = (np.concatenate(parts) for parts in zip(*samples, strict=True))
    weights /= weights.sum()
    targets = np.repeat(estimation.targets(truths), [len(each) for _, each in samples], axis=0)
    first, which = distinct(data)
    losses = estimation.loss.between(estimate(data[first])[which], targets)
    risk = float(weights @ losses)
    chance = risk / float(weights @ losses**2 / risk) if risk > 0 else 1.0
    return chance if chance < 0.01 else 1.0


def _weighted_data(
    estimation: Estimation, truth: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Data from along a random ray, with weights that give them the law at `truth`."""
    likelihood = estimation.likelihood
    direction = np.subtract(*estimation.domain.random(2, rng))
    ray = estimation.space.project(truth + _DISTANCES[:, None] * direction)
    if not estimation.continuous:
        ray[8:] = estimation.cover[rng.integers(len(estimation.cover), size=len(ray) - 8)]
    # Far out the model may overflow, so the ray is cut back until it does not.
    for length in range(len(ray), 7, -4):
        with suppress(BadInput), np.errstate(all="ignore"):
            data = likelihood.draw(ray[:length], np.arange(length), rng)
            logs = likelihood.crossed(ray[:length], data)
            weights = np.exp(logs[0] - special.logsumexp(logs, axis=0))
            return data[weights > 1e-16], weights[weights > 1e-16]
    return likelihood.draw(truth[None], np.zeros(1, dtype=int), rng), np.ones(1)
