"""A chunk's designs, noise and places where the loss is taken. Arrays are shared: never write."""

import math
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.hypotheses import settled
from simlab.problems.curves.regression.families import Family
from simlab.problems.curves.regression.model import RegressionModel, lattice
from simlab.problems.univariate import generous_count, smallest_uniforms


@dataclass(frozen=True)
class RegressionSample:
    """Design points, (size, count, d), and their standard normal noise, (size, count).

    Every design point nearer to the model's point than `complete` is among them.
    """

    points: Floats
    noise: Floats
    complete: Floats | float = math.inf


def full_sample(model: RegressionModel, chunk: Chunk) -> RegressionSample:
    def draw() -> RegressionSample:
        shape = (chunk.size, model.n, model.d)
        if model.side is None:
            points = chunk.rng("design").random(shape)
        else:
            points = np.broadcast_to(lattice(model.axis, model.d), shape)
        return RegressionSample(points, chunk.rng("noise").standard_normal(shape[:2]))

    return chunk.shared("full sample", draw)


def nearest_count(model: RegressionModel, radius: float) -> int:
    """How many of the nearest points nearly always include all those within `radius`."""
    share = settled(min(radius / model.extent, 1) ** model.d)
    return generous_count(model.n, share) if model.side is None else int(model.n * share) + 1


def nearest_sample(model: RegressionModel, chunk: Chunk, count: int) -> RegressionSample:
    """At least the `count` design points that are nearest to the model's point in the max norm.

    A larger count extends the same draws.
    """
    count = min(count, model.n)
    if model.side is None:
        points, complete = _nearest_random(model, chunk, count)
    else:
        points, complete = _nearest_fixed(model, chunk, count)
    noise = chunk.rng("noise").standard_normal((points.shape[1], chunk.size))
    return RegressionSample(points, noise.T, complete if points.shape[1] < model.n else math.inf)


def _nearest_random(
    model: RegressionModel, chunk: Chunk, count: int
) -> tuple[Floats, Floats | float]:
    shares = smallest_uniforms(chunk.rng("distances"), model.n, count, chunk.size)
    radii = model.extent * shares ** (1 / model.d)
    lowest = -1 if model.point else 0
    offsets = chunk.rng("directions").uniform(lowest, 1, (count, model.d, chunk.size))
    offsets *= (radii / np.abs(offsets).max(axis=1))[:, None]
    return (model.point + offsets).transpose(2, 0, 1), radii[-1]


def _nearest_fixed(
    model: RegressionModel, chunk: Chunk, count: int
) -> tuple[Floats, Floats | float]:
    assert model.side is not None
    kept = min(math.ceil(settled(count ** (1 / model.d))) + 1, model.side)
    first = max(round(model.point * model.side) - kept - 1, 1)
    near = np.arange(first, min(first + 2 * kept + 2, model.side) + 1)
    axis = near[np.argsort(np.abs(near - model.point * model.side), kind="stable")] / model.side
    shells = lattice(np.arange(kept, dtype=float), model.d).max(axis=1)
    points = lattice(axis[:kept], model.d)[np.argsort(shells, kind="stable")]
    complete = abs(axis[min(kept, len(axis) - 1)] - model.point)
    return np.broadcast_to(points, (chunk.size, *points.shape)), complete


def places(
    model: RegressionModel, chunk: Chunk, sample: RegressionSample, family: Family | None
) -> Floats:
    """Where each replicate's error is measured, (size, count, d).

    For the integrated losses they are random, so that the mean squared error there is unbiased.
    """
    if model.loss == "pointwise":
        return np.full((chunk.size, 1, model.d), model.point)
    resolution = model.resolution
    if model.loss == "sup":
        grid = lattice(np.linspace(0, 1, resolution), model.d)
        # With the family's peaks on the grid, the bounds hold for the maximum over the grid.
        grid = grid if family is None else np.concatenate([grid, family.peaks])
        return np.broadcast_to(grid, (chunk.size, *grid.shape))
    rng, count = chunk.rng("places"), resolution**model.d
    if model.loss == "l2":
        corners = lattice(np.arange(resolution, dtype=float), model.d)
        return (corners + rng.random((chunk.size, count, model.d))) / resolution
    if model.n <= count:
        return sample.points
    chosen = (np.arange(count) + rng.random((chunk.size, count))) * (model.n / count)
    positions = np.minimum(chosen.astype(np.int64), model.n - 1)
    return np.take_along_axis(sample.points, positions[..., None], axis=1)


def near_peaks(model: RegressionModel, places: Floats, errors: Floats) -> Floats:
    """Fine grids over the cells of the places whose errors are largest."""
    peaks, per_axis = [(12, 33), (12, 9), (8, 5)][model.d - 1]
    centres = np.take_along_axis(places, np.argsort(np.abs(errors))[:, -peaks:, None], axis=1)
    offsets = lattice(np.linspace(-0.5, 0.5, per_axis), model.d) / (model.resolution - 1)
    return np.clip(centres[:, :, None] + offsets, 0, 1).reshape(len(places), -1, model.d)
