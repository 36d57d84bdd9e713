"""Pinsker's estimator, and a proven limit to its risk over the class.

It averages the responses in each cell of a grid, and shrinks the averages' cosine transform. The
limits are proved in `docs/regression_proofs.md`.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.problems.curves.hypotheses import settled
from simlab.problems.curves.regression.estimators import Replicates, losses
from simlab.problems.curves.regression.model import RegressionModel, squared_distances
from simlab.problems.fits import Fit
from simlab.problems.univariate import sums_by

MAX_CELLS = 2**20
"""The most cells of the grid on a random design."""


@dataclass(frozen=True)
class Shrinkage:
    """Pinsker's weights for the averages in `side`ᵈ cells.

    Attributes
    ----------
    variance
        At least that of a cell's average.
    roughness
        The means of the averages lie within `offset` of a grid whose squared steps between
        neighbours add up to at most `roughness`² a cell.
    rest
        What the risk may have beyond the error on the grid.
    """

    d: int
    side: int
    variance: float
    roughness: float
    offset: float = 0.0
    rest: float = 0.0

    @cached_property
    def frequencies(self) -> Floats:
        """The roots of the eigenvalues of the grid's Laplacian."""
        along_axis = 2 * np.sin(np.pi * np.arange(self.side) / (2 * self.side))
        return np.sqrt(squared_distances(along_axis, self.d))

    @cached_property
    def cutoff(self) -> float:
        """The root c of variance · mean of a·(c − a)₊ = roughness², which is piecewise linear."""
        rising = np.sort(self.frequencies)[1:]
        wanted = self.side**self.d * self.roughness**2 / self.variance
        return float(np.min((wanted + np.cumsum(rising**2)) / np.cumsum(rising), initial=np.inf))

    @cached_property
    def weights(self) -> Floats:
        return np.maximum(1 - self.frequencies / self.cutoff, 0).reshape([self.side] * self.d)

    @property
    def worst_case(self) -> float:
        bias = self.roughness / self.cutoff + self.offset
        return bias**2 + self.variance * float(np.mean(self.weights**2)) + self.rest


@dataclass(frozen=True)
class Pinsker:
    """The linear rule that is minimax over the Sobolev ball around the class."""

    model: RegressionModel
    radius = math.inf

    @cached_property
    def shrinkage(self) -> Shrinkage:
        model = self.model
        plans = _on_lattice(model) if model.side else _on_random_design(model)
        return min(plans, key=lambda plan: settled(plan.worst_case))

    @property
    def tuning(self) -> str:
        weights = self.shrinkage.weights
        return f"{np.count_nonzero(weights)} cosines on {weights.size} cells; "

    def __call__(self, drawn: Replicates) -> Fit:
        sample, cells = drawn.sample, self.shrinkage.weights.size
        owner, places = self._cell_of(sample.points), self._cell_of(drawn.places)
        counts = sums_by(owner, np.ones(owner.shape), cells)
        has_gap = (counts == 0).any(axis=1, keepdims=True)

        def smoothed(values: Floats) -> Floats:
            averages = sums_by(owner, values, cells) / np.maximum(counts, 1)
            averages = np.where(has_gap, values.mean(axis=1, keepdims=True), averages)
            return np.take_along_axis(self._shrunk(averages), places, axis=1)

        fit, noise = smoothed(drawn.at(sample.points)), self.model.sigma * smoothed(sample.noise)
        # The opposite noise is as likely.
        both = (losses(self.model, fit - drawn.truths + sign * noise) for sign in (1, -1))
        return Fit(fit + noise, np.add(*both) / 2)

    def _shrunk(self, averages: Floats) -> Floats:
        from scipy.fft import dctn, idctn

        weights, axes = self.shrinkage.weights, range(1, self.model.d + 1)
        transform = dctn(averages.reshape(-1, *weights.shape), axes=axes)
        return np.reshape(idctn(weights * transform, axes=axes), averages.shape)

    def _cell_of(self, points: Floats) -> Integers:
        """A point of the lattice is the upper corner of its cell, whatever the rounding."""
        side, margin = self.shrinkage.side, 1e-7 if self.model.side else 0
        along = (points * side - margin).astype(np.int64).clip(0, side - 1)
        return np.asarray(along @ side ** np.arange(self.model.d)[::-1])


def _on_lattice(model: RegressionModel) -> list[Shrinkage]:
    """A cell to each point. Under the empirical loss there are two proofs to choose from."""
    assert model.side is not None
    d, side, variance, step = model.d, model.side, model.sigma**2, model.lipschitz / model.side
    if model.loss != "empirical":
        return [Shrinkage(d, side, variance, step, step * math.sqrt(d / 3), (step / math.pi) ** 2)]
    by_edges = Shrinkage(d, side, variance, step * math.sqrt(d * (1 - 1 / side)))
    by_gradient = Shrinkage(d, side, variance, step, step * math.sqrt(d / 12))
    return [by_edges] if d == 1 else [by_edges, by_gradient]


def _on_random_design(model: RegressionModel) -> list[Shrinkage]:
    """Grids near the one that balances the error within cells against their uneven counts."""
    n, d = model.n, model.d

    def plan(side: int) -> Shrinkage:
        cells, step = side**d, model.lipschitz / side
        count, within = n / cells, (step / math.pi) ** 2
        empty = math.exp(-count) if cells > 1 else 0.0
        uneven = 1 + 1 / count + 8 / count**2 if cells > 1 else 1.0
        uneven += (uneven - 1 + empty) / max(cells - 1, 1)
        gaps = cells * empty * (d * model.lipschitz**2 + model.sigma**2 / n)
        variance = (model.sigma**2 + within) * uneven / count
        return Shrinkage(d, side, variance, step, rest=within + gaps)

    balanced = (0.8 * n / (d * model.bandwidth**2)) ** (1 / (d + 2))
    finest = min(balanced, min(n / math.log(n + 2), MAX_CELLS) ** (1 / d))
    sides = {max(int(settled(finest * ratio)), 1) for ratio in (0, 0.35, 0.5, 0.65, 0.8, 1)}
    return [plan(side) for side in sorted(sides)]
