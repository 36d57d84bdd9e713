"""How many rows PCA needs when they are drawn from the pilot itself, singly or in blocks."""

import math

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.groups import TracePrior
from simlab.montecarlo.streams import stream
from simlab.planning.crossing import Estimate, SampleSize, crossing
from simlab.planning.pilot import Components
from simlab.planning.sizes import Sizes

_SPARE_DIRECTIONS = 30
_RTOL = 0.03
_FEWEST = 50
_WORK_A_POINT = 4e9


def resolved_values(pilot: Components, indices: Integers) -> Floats:
    """The leading eigenvalues, within whose span resamples are analysed to keep them quick."""
    return pilot.values[: indices[-1] + 1 + _SPARE_DIRECTIONS]


def is_affordable(pilot: Components, indices: Integers, n: float) -> bool:
    """Whether enough resamples of n rows take a second or so."""
    return _work(pilot, indices, n) * _FEWEST <= _WORK_A_POINT


def _work(pilot: Components, indices: Integers, n: float) -> float:
    width = len(resolved_values(pilot, indices))
    columns = len(pilot.vectors) if pilot.standardized else width
    return min(n, len(pilot.scores)) * columns * (width + 30)


def resampled_size(
    pilot: Components, indices: Integers, sizes: Sizes, start: int, block: int
) -> SampleSize:
    """The rows that PCA needs on resamples of the pilot, whose own PCA is taken as the truth.

    A resample is made of runs of `block` neighbouring rows, which wrap round the pilot's end. It is
    centred and scaled as the pilot was.
    """
    width, goal, seed = len(resolved_values(pilot, indices)), sizes.goal, sizes.seed
    # Rotate at random. Otherwise `eigh` would fill out a low-rank resample with the true axes.
    frame = TracePrior(width, 0.0).sample(1, stream("frame", seed))[0]
    basis, outside = pilot.vectors[:, :width] @ frame, np.delete(frame, indices, axis=0)
    if pilot.standardized:
        rows = pilot.rows
    else:
        rows, basis = (
            (pilot.scores[:, :width] * np.sqrt(pilot.values[:width])) @ frame,
            np.eye(width),
        )

    def loss(n: int, rng: np.random.Generator) -> float:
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
        sines = outside @ np.linalg.eigh(scores.T @ scores)[1][:, -1 - indices]
        return float(2 * (sines**2).sum() if goal.loss == "hs" else np.linalg.norm(sines, 2) ** 2)

    def measure(n: int, rtol: float) -> Estimate:
        rng = stream("resamples", seed, n, str(rtol))
        affordable = _WORK_A_POINT / _work(pilot, indices, n)
        reps = max(goal.min_reps, _FEWEST, math.ceil(min(rtol**-2, affordable)))
        value, se = goal.statistic(np.array([loss(n, rng) for _ in range(reps)]))
        # Two standardised columns always have the same eigenvectors, and so no loss at all.
        return Estimate(max(value, 1e-300), se)

    return crossing(measure, goal.level(len(indices)), start, max(sizes.rtol, _RTOL))
