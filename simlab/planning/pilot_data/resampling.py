"""How many rows PCA needs when they are drawn from the pilot itself, singly or in blocks."""

import math
from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.groups import TracePrior
from simlab.montecarlo.streams import stream
from simlab.planning.crossing import CurvePoint, crossing
from simlab.planning.pilot_data.dependence import Dependence
from simlab.planning.pilot_data.plausible import Components, Findings, undiluted
from simlab.planning.sizes import Sizes

_SPARE_DIRECTIONS = 30
_RTOL = 0.03
_FEWEST = 50
_WORK_A_POINT = 4e9


def size_factor(pilot: Components, findings: Findings, sizes: Sizes) -> float:
    """The rows that PCA needs on resamples of the pilot, over those it needs on Gaussian rows."""
    indices, serial = findings.indices, findings.dependence or Dependence()
    # Resamples are analysed within the span of the leading directions, to keep them quick.
    values = pilot.values[: indices[-1] + 1 + _SPARE_DIRECTIONS]
    gaussian, goal = sizes.complete.of(values, indices).pca.n, sizes.goal
    row_work = (len(pilot.vectors) if pilot.standardized else len(values)) * (len(values) + 30)

    def affordable_reps(n: float) -> float:
        return _WORK_A_POINT / (min(n, len(pilot.scores)) * row_work)

    if affordable_reps(start := gaussian * findings.factor) < _FEWEST:
        return findings.factor  # This is the ratio's limit for many rows.
    sines = _resampler(pilot, indices, len(values), serial.block, sizes.seed)

    def measure(n: int, rtol: float) -> CurvePoint:
        rng = stream("resamples", sizes.seed, n, str(rtol))
        reps = max(goal.min_reps, _FEWEST, math.ceil(min(rtol**-2, affordable_reps(n))))
        squares = np.linalg.svdvals([sines(n, rng) for _ in range(reps)]) ** 2
        value, se = goal.statistic(2 * squares.sum(axis=1) if goal.loss == "hs" else squares[:, 0])
        # Two standardised columns always have the same eigenvectors, and so no loss at all.
        return CurvePoint(max(value, 1e-300), se)

    size = crossing(measure, goal.level(len(indices)), int(start) + 1, max(sizes.rtol, _RTOL)).n
    factor = max(size - 1, 1) / gaussian * serial.lost_by_blocks(size)
    return undiluted(factor, findings.kept, bool(findings.dependence))


def _resampler(
    pilot: Components, indices: Integers, width: int, block: int, seed: int
) -> Callable[[int, np.random.Generator], Floats]:
    """A function that gives what PCA of n resampled rows has outside the pilot's own eigenspace.

    A resample is made of runs of `block` neighbouring rows, which wrap round the pilot's end. It is
    centred and scaled as the pilot was.
    """
    # Rotate at random. Otherwise `eigh` would fill out a low-rank resample with the true axes.
    frame = TracePrior(width, 0.0).sample(1, stream("frame", seed))[0]
    outside = np.delete(frame, indices, axis=0)
    if pilot.standardized:
        rows, basis = pilot.rows, pilot.vectors[:, :width] @ frame
    else:
        rows, basis = pilot.scores[:, :width] * np.sqrt(pilot.values[:width]), frame

    def sines(n: int, rng: np.random.Generator) -> Floats:
        if n < len(rows):
            starts = rng.integers(len(rows), size=(math.ceil(n / block), 1))
            sample = rows[(starts + np.arange(block)).ravel()[:n] % len(rows)]
            weights = np.full(n, 1 / n)
        else:
            starts = rng.multinomial(n // block, np.full(len(rows), 1 / len(rows)))
            covered = np.r_[0, starts, starts[: block - 1]].cumsum()
            counts = np.roll(covered[block:] - covered[:-block], block - 1)
            counts[(rng.integers(len(rows)) + np.arange(n % block)) % len(rows)] += 1
            sample, weights = rows, counts / n
        centred = (sample - weights @ sample) * np.sqrt(weights)[:, None]
        if pilot.standardized:
            centred /= np.linalg.norm(centred, axis=0).clip(1e-6)
        scores = centred @ basis
        return np.asarray(outside @ np.linalg.eigh(scores.T @ scores)[1][:, -1 - indices])

    return sines
