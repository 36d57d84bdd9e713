"""A certified lower bound in L² for β = 1, from densities whose slope is nearly always ±L.

The interval is cut into equal segments. On each, the density is 1/2 plus a path that is drawn from
a long list. Every path starts and ends at 0 and has no mass, so the segments are independent.
"""

import functools

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.certify import lower_limit
from simlab.montecarlo.streams import stream
from simlab.problems.curves.density.model import DensityModel
from simlab.problems.curves.hypotheses import settled

STEPS = 48
_PATHS, _DRAWS, _BLOCK = 8192, 4096, 32
_LENGTH = 13
"""A segment's best length, in units of (2nL²)^(−1/3)."""


@functools.cache
def paths() -> Floats:
    """Heights at the ends of unit steps, with slopes of at most 1: (paths, STEPS + 1).

    The slopes are a random wave, in the band where the signal is about as strong as the noise,
    pushed towards ±1. Any list would give a true bound.
    """
    middles = (np.arange(STEPS) + 0.5) / STEPS
    frequencies = np.arange(1, 14)
    waves = np.cos(np.pi * np.outer(frequencies, middles))
    spectrum = np.sqrt(frequencies * (14 - frequencies))
    noise = stream("zigzag paths").standard_normal((_PATHS // 2, len(frequencies)))
    field = (noise * spectrum) @ waves
    field *= 6 / field.std(axis=1, keepdims=True)
    # A path ends at 0 with no mass if its slopes are orthogonal to every line.
    lines = np.linalg.qr(np.vander(middles, 2))[0]
    for _ in range(20):
        field -= 5 * np.tanh(field) @ lines @ lines.T
    slopes = np.tanh(field)
    slopes -= slopes @ lines @ lines.T
    slopes /= np.abs(slopes).max(axis=1, keepdims=True)
    heights = np.pad(np.cumsum(slopes[:, :-1], axis=1), [(0, 0), (1, 1)])
    return np.r_[heights, -heights]


def segments(model: DensityModel) -> int:
    return max(round(settled(2 * (2 * model.n * model.holder**2) ** (1 / 3) / _LENGTH)), 1)


def heights(model: DensityModel) -> Floats:
    """What each path adds to 1/2 at the knots of a segment."""
    full = model.holder * 2 / (segments(model) * STEPS) * paths()
    return np.asarray(full / np.maximum(np.abs(full).max(axis=1, keepdims=True) / 0.49, 1))


def posterior_variances(model: DensityModel, draws: int) -> Floats:
    """Independent numbers whose mean is at most the Bayes risk.

    A density that is linear between knots is a mixture of hats. The estimator is told which hat
    each observation came from, which can only help it, and so sees multinomial counts.
    """
    count, added, rng = segments(model), heights(model), stream("zigzag draws")
    hats = np.r_[0.5, np.ones(STEPS - 1), 0.5] / STEPS
    truths = added[rng.integers(len(added), size=draws)]
    counts = rng.multinomial(rng.binomial(model.n, 1 / count, draws), hats * (1 + 2 * truths))
    # In these coordinates a path's squared length is twice the mean of its square.
    gram = np.diag(4 * hats / 3) + (np.eye(STEPS + 1, k=1) + np.eye(STEPS + 1, k=-1)) / (3 * STEPS)
    points = added @ np.linalg.cholesky(gram)
    moments = np.c_[np.ones(len(added)), np.sum(points**2, axis=1), points]
    logs, variances = np.log1p(2 * added).T, []
    for block in np.array_split(counts.astype(float), draws // _BLOCK):
        chances = block @ logs
        chances -= chances.max(axis=1, keepdims=True)
        sums = np.exp(chances.clip(-200, out=chances), out=chances) @ moments
        means = sums[:, 1:] / sums[:, :1]
        variances.append(means[:, 0] - np.sum(means[:, 1:] ** 2, axis=1))
    return np.maximum(np.concatenate(variances), 0)


@functools.lru_cache(maxsize=64)
def bound(model: DensityModel) -> float:
    if model.smoothness != 1:
        raise Inapplicable("its paths are Lipschitz, so it needs smoothness=1")
    return lower_limit(posterior_variances(model, _DRAWS))
