"""Families of Lipschitz functions: the hypotheses of the bounds, and candidates for a worst case.

A member is given by its coefficients. Points are arrays (size, count, d).
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.problems.curves.regression.model import RegressionModel, lattice
from simlab.problems.curves.regression.zigzag import Zigzag

Law = Literal["signs", "bits", "one"]
"""Independent ±1, independent 0 or 1, or a single 1 in a uniformly random place."""

# Long samples are evaluated in pieces of this size, whose temporary arrays stay in the cache.
_CACHED_POINTS = 2**13


@dataclass(frozen=True)
class Cones:
    """Sums of disjoint cones: one at the model's point, or a grid of `per_axis`ᵈ that touch."""

    model: RegressionModel
    law: Law
    radius: float
    per_axis: int = 1
    first_centre: float = 0.5

    @classmethod
    def single(cls, model: RegressionModel, law: Law, radius: float) -> "Cones":
        return cls(model, law, radius, first_centre=model.point)

    @classmethod
    def grid(cls, model: RegressionModel, law: Law, per_axis: int) -> "Cones":
        return cls(model, law, 0.5 / per_axis, per_axis, 0.5 / per_axis)

    def __str__(self) -> str:
        levels = {"signs": "±1", "bits": "0 or 1", "one": "0 but for one"}[self.law]
        cones = "a cone" if self.count == 1 else f"{self.count} cones"
        return f"{cones} of radius {self.radius:.4g}, times {levels}"

    @property
    def count(self) -> int:
        return int(self.per_axis**self.model.d)

    @property
    def height(self) -> float:
        return self.model.lipschitz * self.radius

    @property
    def spread(self) -> float:
        """The largest distance between two members at any point."""
        return self.height * (2 if self.law == "signs" else 1)

    @property
    def peaks(self) -> Floats:
        """Where members differ most."""
        return lattice(self.first_centre + np.arange(self.per_axis) / self.per_axis, self.model.d)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        if self.law == "one":
            return np.equal(np.arange(self.count), rng.integers(self.count, size=(size, 1))) * 1.0
        return rng.choice([-1.0 if self.law == "signs" else 0.0, 1.0], (size, self.count))

    def locate(self, points: Floats) -> tuple[Integers, Floats]:
        """The cone whose cell holds each point, and that cone's value there."""
        owner, squares = np.zeros(points.shape[:-1], np.int64), np.zeros(points.shape[:-1])
        for coordinate in np.moveaxis(points, -1, 0):
            offset = coordinate - self.first_centre
            if self.per_axis > 1:
                cell = np.minimum((coordinate * self.per_axis).astype(np.int64), self.per_axis - 1)
                owner = owner * self.per_axis + cell
                offset -= cell / self.per_axis
            squares += offset * offset
        return owner, self.model.lipschitz * np.maximum(self.radius - np.sqrt(squares), 0)

    def values(self, coefficients: Floats, points: Floats) -> Floats:
        values = np.empty(points.shape[:-1])
        step = max(_CACHED_POINTS // len(points), 256)
        for start in range(0, points.shape[1], step):
            owner, heights = self.locate(points[:, start : start + step])
            if self.count > 1:
                owner += self.count * np.arange(len(points))[:, None]
            heights *= coefficients.take(owner) if self.count > 1 else coefficients
            values[:, start : start + step] = heights
        return values


@dataclass(frozen=True)
class Wave:
    """A wave of slope L: 0 or a sine (Example 3), or ± a zigzag with a trough at `shift`.

    It runs along the first axis, along the diagonal, or outward from the model's point.
    """

    model: RegressionModel
    shape: Literal["sine", "zigzag"]
    period: float
    shift: float = 0.0
    level: float = 0.0
    along: Literal["axis", "diagonal", "radius"] = "axis"

    def __str__(self) -> str:
        words = [
            f"a {self.shape} of period {self.period:.4g}",
            f"along the {self.along}" * (self.along != "axis"),
            f"shifted by {self.shift:.4g}" * bool(self.shift),
            f"raised by {self.level:.4g}" * bool(self.level),
            "times 0 or 1" if self.shape == "sine" else "times ±1",
        ]
        return ", ".join(filter(None, words))

    @property
    def spread(self) -> float:
        return self.model.lipschitz * self.period / (2 * np.pi if self.shape == "sine" else 2)

    @property
    def peaks(self) -> Floats:
        """A crest of the sine, or the zigzag's kinks along an edge of the cube."""
        kinks = np.arange(self.shift, 1, self.period / 2)
        along = [self.period / 4] if self.shape == "sine" else kinks
        return np.outer(along, np.eye(self.model.d)[0])

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.choice([0.0 if self.shape == "sine" else -1.0, 1.0], (size, 1))

    def values(self, coefficients: Floats, points: Floats) -> Floats:
        if self.along == "radius":
            position = np.linalg.norm(points - self.model.point, axis=-1)
        elif self.along == "diagonal":
            position = points.sum(axis=-1) / self.model.d**0.5
        else:
            position = points[..., 0]
        turns = (position - self.shift) / self.period
        if self.shape == "sine":
            shape: Floats = np.sin(2 * np.pi * turns)
        else:
            shape = 2 * np.abs(turns - np.rint(turns)) - 0.5
        return coefficients * (self.spread * shape + self.level)


@dataclass(frozen=True)
class WorstForLine:
    """The one function that most biases a local line at the point, on a lattice with d = 1.

    The bias is the integral of f′(t) times the weight beyond t, as seen from the point. So the
    worst f has the slope L times that weight's sign.
    """

    model: RegressionModel
    bandwidth: float

    def __str__(self) -> str:
        return "the function with the largest bias"

    @property
    def peaks(self) -> Floats:
        return np.empty((0, 1))

    @cached_property
    def corners(self) -> tuple[Floats, Floats]:
        from simlab.problems.curves.regression.smoothers import RIDGE

        model, radius = self.model, self.bandwidth
        knots = np.union1d(model.axis, [model.point])
        offsets = knots - model.point
        kernel = np.maximum(radius - np.abs(offsets), 0) * np.isin(knots, model.axis)
        tilt = kernel @ offsets / (kernel @ offsets**2 + RIDGE * min(radius, 1) ** 2 * radius)
        weights = kernel * (1 - tilt * offsets)
        before, beyond = np.cumsum(weights)[:-1], np.cumsum(weights[::-1])[-2::-1]
        is_right = offsets[1:] > 0
        outward = np.where(np.where(is_right, beyond, before) < 0, -1, 1)
        steps = model.lipschitz * np.where(is_right, outward, -outward) * np.diff(knots)
        return knots, np.cumulative_sum(steps, include_initial=True)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return np.ones((size, 1))

    def values(self, coefficients: Floats, points: Floats) -> Floats:
        return np.asarray(np.interp(points[..., 0], *self.corners))


@dataclass(frozen=True)
class Gaps:
    """± L times the distance to the lattice. No data can tell the two apart."""

    model: RegressionModel

    def __str__(self) -> str:
        return "the distance to the lattice, times ±1"

    @property
    def peaks(self) -> Floats:
        return np.zeros((1, self.model.d))

    @property
    def squared_norm(self) -> float:
        """Along each axis the first gap is whole, as the lattice has no point at 0."""
        model, side = self.model, len(self.model.axis)
        return model.lipschitz**2 * model.d * (side + 3) / (12 * side**3)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.choice([-1.0, 1.0], (size, 1))

    def values(self, coefficients: Floats, points: Floats) -> Floats:
        side = len(self.model.axis)
        offsets = points - np.maximum(np.rint(points * side), 1) / side
        return np.asarray(coefficients * self.model.lipschitz * np.linalg.norm(offsets, axis=-1))


Family = Cones | Wave | WorstForLine | Zigzag | Gaps


def hard_for_smoothers(model: RegressionModel) -> list[Family]:
    """Functions with kinks at the scale of a good bandwidth, where averaging is most biased."""
    scale = model.bandwidth
    if model.loss == "pointwise":
        return [Cones.single(model, "signs", radius) for radius in (1.5 * scale, 3 * scale, 2)]
    periods = [ratio * scale for ratio in (1, 1.4, 2, 3, 5)] + [2]
    zigzags: list[Family] = [Wave(model, "zigzag", period) for period in periods]
    return zigzags + [Cones.single(model, "signs", 3 * scale)] * (model.loss == "sup")


def hard_for_others(model: RegressionModel) -> list[Family]:
    """The rest of the class: other scales and places, no period at all, and values far from 0."""
    scale, zigzag = min(model.bandwidth, 1), partial(Wave, model, "zigzag")
    far = 3 * (model.lipschitz + model.sigma)
    found: list[Family] = [zigzag(4, level=far), zigzag(1.4 * scale, level=far)]
    if model.loss == "pointwise":
        # Negative weights are most biased by a function that turns back within their reach.
        rings = [ratio * scale for ratio in (0.25, 0.5, 0.8, 1.3, 2.5, 6)]
        return found + [zigzag(4, ring, along="radius") for ring in rings if ring < 1]
    wide = np.geomspace(5 * scale, 2, min(max(math.ceil(-math.log2(2.5 * scale)), 0), 6) + 1)[1:-1]
    found += [zigzag(period) for period in (scale / 4, scale / 2, *wide.tolist())]
    found += [zigzag(ratio * scale, ratio * scale / 4) for ratio in (1.2, 1.7, 2.4)]
    if model.d > 1:
        found += [zigzag(ratio * scale, along="diagonal") for ratio in (1.4, 2.4)]
    if model.side and model.loss == "l2":
        found.append(Gaps(model))
    return [*found, Zigzag(model)]
