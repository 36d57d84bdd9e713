"""A certified lower bound in L², from densities that use the whole of the Hölder constant.

The interval is cut into equal segments. On each, the density is 1/2 plus a path that is drawn from
a long list. Every path vanishes at its ends and has no mass, so the segments are independent.
A path is a spline of degree r on `STEPS` equal steps, and is held as its coefficients.
"""

import functools

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.certify import lower_limit
from simlab.montecarlo.streams import stream
from simlab.problems.curves.density.model import DensityModel
from simlab.problems.curves.density.splines import Curve, Splines
from simlab.problems.curves.hypotheses import settled

STEPS = 48
_PATHS, _DRAWS, _BLOCK = 8192, 4096, 32
_ENERGY = 15
"""The best ratio of a path's energy to the variance of the noise along one direction, over β."""


def _slopes(model: DensityModel) -> Floats:
    """Derivatives of order r: random waves, pushed towards ±1. Any list gives a true bound."""
    middles = (np.arange(STEPS) + 0.5) / STEPS
    frequencies = np.arange(1, 13 + model.order)
    shares = (frequencies / (13 + model.order)) ** model.smoothness
    noise = stream("zigzag paths").standard_normal((_PATHS // 2, len(frequencies)))
    field = noise * np.sqrt(shares * (1 - shares)) @ np.cos(np.pi * np.outer(frequencies, middles))
    field *= 6 / field.std(axis=1, keepdims=True)
    # A path vanishes at its ends and has no mass if these are orthogonal to the low powers.
    powers = np.linalg.qr(np.vander(middles - 0.5, model.order + 1))[0]
    for _ in range(20):
        field -= 5 * np.tanh(field) @ powers @ powers.T
    slopes = np.tanh(field)
    return np.asarray(slopes - slopes @ powers @ powers.T)


@functools.lru_cache(maxsize=8)
def _unit_paths(smoothness: float) -> Floats:
    """For unit steps and L = 1: (paths, STEPS − r)."""
    model = DensityModel(1, smoothness, 1, "l2")
    exponent, sums = model.exponent, np.cumsum(_slopes(model), axis=1)[:, :-1]
    # A path takes only half of the allowance across an end, and leaves the rest to its neighbour.
    to_end = np.minimum(np.arange(1, STEPS), np.arange(STEPS - 1, 0, -1))
    roughness = np.max(2 * np.abs(sums) / (2 * to_end) ** exponent, axis=1)
    for lag in range(1, STEPS - 1):
        steps = np.abs(sums[:, lag:] - sums[:, :-lag]).max(axis=1)
        roughness = np.maximum(roughness, steps / lag**exponent)
    for _ in range(model.order - 1):
        sums = np.cumsum(sums, axis=1)[:, :-1]
    sums = (sums - sums.mean(axis=1, keepdims=True)) / (roughness[:, None] * (1 + 1e-4))
    return np.concatenate([sums, -sums])


def segments(model: DensityModel) -> int:
    squares = np.mean(np.sum(_unit_paths(model.smoothness) ** 2, axis=1))
    energy = 2 * model.n * model.holder**2 * squares
    step = (_ENERGY * model.smoothness / energy) ** (1 / (2 * model.smoothness + 1))
    # Where the class is so wide that 0 limits the paths, a segment needs enough observations.
    return max(round(settled(min(2 / (STEPS * step), model.n / 30))), 1)


def paths(model: DensityModel) -> Floats:
    """What each path adds to the coefficients 1/2 of a segment."""
    step = 2 / (segments(model) * STEPS)
    full = model.holder * step**model.smoothness * _unit_paths(model.smoothness)
    return np.asarray(full / np.maximum(np.abs(full).max(axis=1, keepdims=True) / 0.49, 1))


def draw(model: DensityModel, rng: np.random.Generator) -> Curve:
    """One density from the prior."""
    count, added = segments(model), paths(model)
    chosen = np.pad(added[rng.integers(len(added), size=count)], [(0, 0), (0, model.order)])
    splines = Splines(model, np.linspace(-1, 1, count * STEPS + 1))
    return Curve("a random zigzag", splines, 0.5 + np.r_[np.zeros(model.order), chosen.ravel()])


def posterior_variances(model: DensityModel, draws: int) -> Floats:
    """Independent numbers whose mean is at most the Bayes risk.

    The density is a mixture of B-splines. The estimator is told which one each observation came
    from, which can only help it, and so sees multinomial counts.
    """
    from scipy.interpolate import BSpline

    added, rng = paths(model), stream("zigzag draws")
    size = added.shape[1]
    truths = added[rng.integers(len(added), size=draws)]
    totals = rng.binomial(model.n, size / (STEPS * segments(model)), draws)
    counts = rng.multinomial(totals, (1 + 2 * truths) / size)
    # In these coordinates a path's squared length is twice the mean of its square.
    overlap = BSpline.basis_element(np.arange(-model.order - 1, model.order + 2), False)
    gram = np.nan_to_num(overlap(np.subtract.outer(np.arange(size), np.arange(size))))
    points = added @ np.linalg.cholesky(2 * gram / STEPS)
    moments = np.c_[np.ones(len(added)), np.sum(points**2, axis=1), points]
    logs, variances = np.log1p(2 * added).T, []
    for block in np.array_split(counts.astype(float), draws // _BLOCK):
        chances = block @ logs
        chances -= chances.max(axis=1, keepdims=True)
        sums = np.exp(chances.clip(-200, out=chances), out=chances) @ moments
        means = sums[:, 1:] / sums[:, :1]
        variances.append(means[:, 0] - np.sum(means[:, 1:] ** 2, axis=1))
    return np.asarray(np.maximum(np.concatenate(variances), 0))


@functools.lru_cache(maxsize=64)
def bound(model: DensityModel) -> float:
    return lower_limit(posterior_variances(model, _DRAWS))
