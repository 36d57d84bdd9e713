"""The score and Fisher's information from a law's arguments, for the families that allow it.

Both follow from how the arguments change along each axis. That takes d + 1 laws, where the bends of
a log-likelihood take about d²/2.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from simlab.base.arrays import Floats
from simlab.problems.parametric.laws.complex_normal import ComplexNormal
from simlab.problems.parametric.laws.likelihood import FromLaw, Likelihood
from simlab.problems.parametric.laws.stacks import Stack

_Terms = Iterator[tuple[Floats, Floats]]
"""Scores (data sets, d) and informations (data sets, d, d), to be added up."""
_COUNTS = {stats.poisson: ["mu"], stats.bernoulli: ["p"], stats.binom: ["n", "p"]}


def has_scores(likelihood: Likelihood, points: Floats) -> bool:
    return isinstance(likelihood, FromLaw) and all(map(_known, likelihood.stacks(points)))


def scores(likelihood: Any, stencils: Floats, data: Floats) -> tuple[Floats, Floats]:
    """Each data set's score and information, in units of its steps, or NaN if there are none.

    `stencils` is (data sets, 1 + d, d): a point, and a short step from it along each axis.
    """
    count, _, dimension = stencils.shape
    score, information = np.zeros((count, dimension)), np.zeros((count, dimension, dimension))
    stacks = likelihood.stacks(stencils.reshape(-1, dimension))
    if not all(map(_known, stacks)):
        return score + np.nan, information
    pieces = np.split(data, np.cumsum(likelihood.widths)[:-1], axis=1)
    for stack, piece, (shape, _) in zip(stacks, pieces, likelihood.parts, strict=True):
        with np.errstate(all="ignore"):
            for slopes, bends in _terms(stack, shape, piece):
                score += slopes
                information += bends
    return score, information


def _known(stack: Stack | None) -> bool:
    if not stack:
        return False
    if stack.family is stats.multivariate_normal:
        return [np.ndim(array) for array in stack.named("mean", "cov")] == [2, 3]
    if stack.family is stats.multinomial:
        return np.ndim(stack.named("n", "p")[0]) == 1
    if stack.family in _COUNTS:
        return len(stack.arrays) == len(_COUNTS[stack.family])
    return stack.family in (stats.norm, ComplexNormal)


def _terms(stack: Stack, shape: tuple[int, ...], data: Floats) -> _Terms:
    def spread(array: Any, shape: tuple[int, ...] = shape) -> Any:
        """As (data sets, 1 + d, numbers)."""
        padded = np.expand_dims(array, tuple(range(1, 2 + len(shape) - array.ndim)))
        full = np.broadcast_to(padded, (stack.count, *shape))
        return full.reshape(len(data), -1, math.prod(shape))

    if stack.family is stats.norm:
        given = enumerate(stack.named("loc", "scale"))
        means, scales = (spread(np.full(1, default) if a is None else a) for default, a in given)
        yield from _normal(means, scales, data)
    elif stack.family is stats.multivariate_normal:
        means, covariances = stack.named("mean", "cov")
        yield from _correlated(spread(means), covariances, data, 1)
    elif stack.family is ComplexNormal:
        means, covariances = spread(stack.arrays[0]), stack.arrays[1]
        if covariances.ndim > 1:
            yield from _correlated(means, covariances, np.ascontiguousarray(data).view(complex), 2)
        else:
            scales = spread(np.sqrt(covariances.real / 2), data.shape[1:])
            yield from _normal(np.ascontiguousarray(means).view(float), scales, data)
    else:
        *trials, chances = map(spread, stack.named(*_COUNTS.get(stack.family, ["n", "p"])))
        means = trials[0] * chances if trials else chances
        binary = stack.family in (stats.bernoulli, stats.binom)
        variances = means[:, 0] * (1 - chances[:, 0]) if binary else means[:, 0]
        # A count that is certain tells nothing, unless a step makes it uncertain.
        deviations = np.sqrt(np.where(variances > 0, variances, np.nan))
        changes, errors = _changes(means), data - means[:, 0]
        deviations[(variances == 0) & ~changes.any(axis=1)] = 1
        yield _least_squares(changes / deviations[:, None], errors / deviations)


def _normal(means: Floats, scales: Floats, data: Floats) -> _Terms:
    errors = (data - means[:, 0]) / scales[:, 0]
    yield _least_squares(_changes(means) / scales[:, :1], errors)
    if _changes(scales if scales.strides[2] else scales[:, :, :1]).any():
        growths = _changes(scales) / scales[:, :1]
        yield _least_squares(math.sqrt(2) * growths, (errors**2 - 1) / math.sqrt(2))


def _correlated(means: Any, covariances: Any, data: Any, parts: int) -> _Terms:
    """Independent rows with one covariance. A number has 1 part if it is real, and else 2."""
    count, size = len(data), covariances.shape[-1]
    shared = not covariances.strides[0]
    covariances = covariances.reshape(count, -1, size, size)
    try:
        precisions = np.linalg.inv(covariances[:1, 0] if shared else covariances[:, 0])
    except np.linalg.LinAlgError:
        precisions = np.full((1, size, size), np.nan)  # A singular law has no scores.
    errors = (data - means[:, 0]).reshape(count, -1, size)
    if means.strides[1] and (changes := _changes(means)).any():
        pulls = (changes.reshape(count, -1, size).conj() @ precisions).reshape(changes.shape)
        yield parts * np.matvec(pulls, data - means[:, 0]).real, parts * (pulls @ changes.mT).real
    if not shared:
        rows = errors.shape[1]
        growths = precisions[:, None] @ _changes(covariances)
        excess = precisions @ (errors.mT @ errors.conj()) - rows * np.eye(size)
        flat, turned = (each.reshape(count, -1, size**2) for each in (growths, growths.mT))
        slopes = np.matvec(turned, excess.reshape(count, -1))
        yield parts / 2 * slopes.real, parts / 2 * rows * (flat @ turned.mT).real


def _least_squares(changes: Floats, errors: Floats) -> tuple[Floats, Floats]:
    return np.einsum("sim,sm->si", changes, errors), changes @ changes.mT


def _changes(values: Any) -> Any:
    return values[:, 1:] - values[:, :1]
