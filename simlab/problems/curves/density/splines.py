"""Single densities of the class, as splines whose membership is checked exactly.

A spline of degree r with nonnegative coefficients is nonnegative. Its derivative of order r − 1 is
piecewise linear, so the Hölder constant of that derivative is attained between two knots.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.curves.density.model import DensityModel
from simlab.problems.univariate import quadrature

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

_ROUNDING = 1e-5
"""The share of L that is left unused, because high derivatives lose digits."""


@dataclass(frozen=True, eq=False)
class Splines:
    """Those of degree r on increasing knots from −1 to 1. Each is a vector of coefficients."""

    model: DensityModel
    knots: Floats

    @cached_property
    def padded(self) -> Floats:
        return np.pad(self.knots, self.model.order, mode="edge")

    @property
    def size(self) -> int:
        return len(self.knots) + self.model.order - 1

    @cached_property
    def masses(self) -> Floats:
        """The integral of each B-spline."""
        span = self.model.order + 1
        return (self.padded[span:] - self.padded[:-span]) / span

    @cached_property
    def sites(self) -> Floats:
        """Greville's abscissae, which are the coefficients of the function x."""
        order = self.model.order
        return np.convolve(self.padded[1:-1], np.ones(order) / order, "valid").clip(-1, 1)

    def function(self, coefficients: Floats) -> "BSpline":
        from scipy.interpolate import BSpline

        return BSpline(self.padded, coefficients, self.model.order)

    def basis(self, points: Floats | float, derivative: int = 0) -> Floats:
        """Each B-spline, or a derivative of it, along a new last axis."""
        return np.asarray(self.function(np.eye(self.size))(points, derivative))

    def rule(self, *edges: float) -> tuple[Floats, Floats]:
        """A quadrature between the knots and any further edges."""
        return quadrature(np.union1d(self.knots, np.clip(edges, -1, 1)), 2 * self.model.order + 8)

    def roughness(self, coefficients: Floats) -> float:
        """The Hölder constant, as a share of L."""
        values = self.function(coefficients)(self.knots, self.model.order - 1)
        exponent, largest = self.model.exponent, 0.0
        for lag in range(1, 2 if exponent == 1 else len(values)):
            steps = (self.knots[lag:] - self.knots[:-lag]) ** exponent
            if np.ptp(values) <= largest * steps.min():
                break
            largest = max(largest, np.max(np.abs(values[lag:] - values[:-lag]) / steps))
        return largest / self.model.holder

    @cached_property
    def quotients(self) -> Floats:
        """The matrix of all Hölder quotients over L. A member's lie between −1 and 1."""
        count, exponent = len(self.knots), self.model.exponent
        low, high = np.triu_indices(count, 1)
        if exponent == 1:
            low, high = np.arange(count - 1), np.arange(1, count)
        values = self.basis(self.knots, self.model.order - 1)
        steps = (self.knots[high] - self.knots[low]) ** exponent
        return np.asarray((values[high] - values[low]) / (self.model.holder * steps[:, None]))

    def member(self, name: str, coefficients: Floats) -> "Curve":
        """The density with these coefficients, moved into the class if they lie outside it."""
        coefficients = np.maximum(coefficients, 0)
        coefficients = coefficients / (self.masses @ coefficients)
        excess = max(self.roughness(coefficients) * (1 + _ROUNDING), 1)
        return Curve(name, self, 0.5 + (coefficients - 0.5) / excess)

    def extreme(self, name: str, objective: Floats) -> "Curve":
        """The member at which a linear function of the coefficients is largest."""
        rows = np.r_[self.quotients, -self.quotients]
        return self.member(name, maximiser(objective, rows, np.ones(len(rows)), self.masses))


def maximiser(objective: Floats, rows: Floats, limits: Floats, masses: Floats) -> Floats:
    """Maximise objective·x over x ≥ 0 with rows·x ≤ limits and masses·x = 1.

    The answer is only a proposal for `Splines.member`, so a constant will do where rounding
    defeats the solver.
    """
    from scipy.optimize import linprog

    # The solver ignores tiny entries and refuses huge ones.
    sizes = np.sqrt(np.maximum(np.abs(rows).max(axis=1), 1))
    found = linprog(
        -objective / np.abs(objective).max(),
        rows / sizes[:, None],
        limits * (1 - 10 * _ROUNDING) / sizes,
        1e3 * masses[None],
        [1e3],
        options={"presolve": False, "maxiter": 2000},
    )
    return np.asarray(found.x) if found.success else np.full(len(objective), 0.5)


@dataclass(frozen=True, eq=False)
class Curve:
    """One density of the class."""

    name: str
    splines: Splines
    coefficients: Floats

    def __str__(self) -> str:
        return self.name

    def __call__(self, points: Floats | float) -> Floats:
        return np.asarray(self.splines.function(self.coefficients)(points))

    @property
    def model(self) -> DensityModel:
        return self.splines.model

    @cached_property
    def _table(self) -> tuple[Floats, Floats, Floats]:
        """Nodes, with the density and the mass so far at each.

        The density is linear between them: exactly for β ≤ 1, and otherwise very nearly.
        """
        nodes = self.splines.knots
        if self.model.order > 1:
            parts = max(64, 4096 // len(nodes))
            positions = np.arange(parts * (len(nodes) - 1) + 1) / parts
            nodes = np.interp(positions, np.arange(len(nodes)), nodes)
        values = np.maximum(self(nodes), 1e-100)
        below = np.r_[0, np.cumsum(np.diff(nodes) * (values[1:] + values[:-1]) / 2)]
        return nodes, values / below[-1], below / below[-1]

    def mass_below(self, points: Floats) -> Floats:
        nodes, values, below = self._table
        points = np.clip(points, -1, 1)
        at = np.searchsorted(nodes[1:-1], points)
        mean = (values[at] + np.interp(points, nodes, values)) / 2
        return np.asarray(below[at] + (points - nodes[at]) * mean)

    def quantiles(self, chances: Floats) -> Floats:
        nodes, values, below = self._table
        at = np.searchsorted(below[1:-1], chances)
        rest, start = chances - below[at], values[at]
        slope = (np.diff(values) / np.diff(nodes))[at]
        end = np.sqrt(np.maximum(start * start + 2 * slope * rest, 0))
        return np.asarray(np.minimum(nodes[at] + 2 * rest / (start + end), 1))
