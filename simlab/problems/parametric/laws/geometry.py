"""How far apart two parameters must be before the data tell them apart."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.laws.likelihood import Likelihood
from simlab.problems.parametric.spaces import Space

_DIFFERENCE = 1e-5


def affinities(log_ratios: Floats) -> Floats:
    """2√r/(1 + r). Its mean under an equal mixture of two laws is their Hellinger affinity."""
    small: Floats = np.exp(-abs(log_ratios) / 2)
    return 2 * small / (1 + small**2)


def resolution(
    likelihood: Likelihood, space: Space, axes: Floats, probes: Floats, rng: np.random.Generator
) -> Floats:
    """For each axis, the share of it that is at most one standard error long, as a power of 2.

    It is measured by Hellinger distances, which need no derivatives.
    """
    picks = np.repeat(np.arange(len(probes)), 32 if likelihood.width < 1000 else 4)
    thetas, data = probes[picks], likelihood.draw(probes, picks, rng)
    own = likelihood.paired(thetas, data)
    signs = np.resize([1.0, -1.0], len(picks))[:, None]
    shares = np.full(len(axes), 0.5)
    for index, axis in enumerate(axes):
        for _ in range(50):
            moved = likelihood.paired(space.project(thetas + signs * shares[index] * axis), data)
            if np.median(affinities(moved - own).reshape(len(probes), -1).mean(axis=1)) >= 7 / 8:
                break
            shares[index] /= 2
    return shares


def crowded(
    likelihood: Likelihood, ends: Floats, count: int, most: int, rng: np.random.Generator
) -> Floats:
    """Further ticks, as shares of the segment between two `ends`, where `count` equal steps are too
    long: near a scale of zero, say. Steps are halved until the data confuse their two ends."""
    starts, length = np.arange(count) / count, 1 / count
    ticks = np.zeros(0)
    while len(starts) and len(ticks) < most and length > 1e-12:
        shares = np.concatenate([starts, starts + length])[:, None]
        points = np.where(shares < 1, ends[0] + shares * (ends[1] - ends[0]), ends[1])
        picks = np.repeat(np.arange(len(points)), 16 if likelihood.width < 1000 else 2)
        data = likelihood.draw(points, picks, rng)
        own = likelihood.paired(points[picks], data)
        other = likelihood.paired(np.roll(points, len(starts), axis=0)[picks], data)
        alike = affinities(other - own).reshape(2, len(starts), -1).mean(axis=(0, 2))
        starts, length = starts[alike < 0.7][: most - len(ticks)], length / 2
        ticks = np.append(ticks, starts + length)
        starts = np.concatenate([starts, starts + length])
    return ticks


def spread(draws: Floats) -> Floats:
    """Orthogonal directions, one to a row, each a standard deviation of the bulk of the draws.

    A direction in which the draws do not vary, as across a simplex, is left out.
    """
    centred = draws - np.median(draws, axis=0)
    scales = np.quantile(abs(centred), 0.9, axis=0) + 1e-300
    bulk = (centred / scales)[abs(centred / scales).max(axis=1) < 10]
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(bulk.T)))
    kept = variances > 1e-10 * variances.max()
    frame: Floats = (directions[:, kept] * np.sqrt(variances[kept])).T * scales
    return frame


def nudged(space: Space, point: Floats, frame: Floats) -> Floats:
    """The points just ahead of this one along each direction, and then those just behind."""
    return space.project(point + _DIFFERENCE * np.vstack([frame, -frame]))


def slopes(values: Floats) -> Floats:
    """Derivatives from the values at `nudged` points, and 0 across a jump to -inf."""
    ahead, behind = np.split(values, 2)
    with np.errstate(invalid="ignore"):
        found = (ahead - behind) / (2 * _DIFFERENCE)
    return np.where(np.isfinite(found), found, 0)


def information(
    likelihood: Likelihood, space: Space, points: Floats, frame: Floats, rng: np.random.Generator
) -> Floats:
    """A simulated Fisher information along the frame, averaged over the points."""
    size = int(np.clip(4e6 / (len(points) * len(frame) * likelihood.cost), 8, 32 * len(frame)))
    data = likelihood.draw(points, np.repeat(np.arange(len(points)), size), rng)
    total = np.zeros((len(frame), len(frame)))
    for point, own in zip(points, np.split(data, len(points)), strict=True):
        near = np.repeat(nudged(space, point, frame), size, axis=0)
        logs = likelihood.paired(near, np.tile(own, (2 * len(frame), 1)))
        scores = slopes(logs.reshape(-1, size))
        total += scores @ scores.T
    return total / len(data)
