"""The sets in which a parameter may lie."""

import copy
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.errors import BadInput, BadOutput, InvalidCell
from simlab.base.returned import real_array

MAX_POINTS = 2048


class Space(ABC):
    """What the solvers need of a parameter space.

    Attributes
    ----------
    scalar
        Whether users' code gets θ as a float rather than as an array.
    low, high
        The smallest box around the space.
    axes
        Moves that cross the whole space, one to a row.
    """

    scalar: bool
    low: Floats
    high: Floats
    axes: Floats

    @abstractmethod
    def random(self, size: int, rng: np.random.Generator) -> Floats:
        """Uniform points."""

    @abstractmethod
    def project(self, points: Floats) -> Floats:
        """A point of the space near each given one."""

    @abstractmethod
    def lattice(self, intervals: Integers, split: int = 1) -> Floats:
        """A grid that reaches the boundary, with this many steps along each axis, each cut into
        `split` parts."""

    @abstractmethod
    def lattice_size(self, intervals: Integers, split: int = 1) -> int: ...

    @property
    def periods(self) -> Floats:
        """For each coordinate, the length of its circle, or infinity if its ends are not glued."""
        return np.full(len(self.low), np.inf)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).all())

    def wrap(self, points: Floats) -> Floats:
        """The same points, with each periodic coordinate brought between its ends."""
        return points

    def contains(self, points: Floats) -> Booleans:
        slack = 1e-12 * np.minimum(abs(points), self.high - self.low) + np.spacing(abs(points))
        return np.asarray((abs(self.project(points) - points) <= slack).all(axis=-1))


class Box(Space):
    """An interval, or a product of intervals, with its ends.

    Parameters
    ----------
    low, high
        Numbers, for a θ that is a float, or vectors. A number beside a vector is repeated. An
        infinite end needs the setting `theta`.
    periodic
        A flag, or one for each coordinate, that glues the two ends together, as for an angle.

    Examples
    --------
    >>> Box(0, [1, 2])
    Box([0.0, 0.0], [1.0, 2.0])
    """

    def __init__(self, low: ArrayLike, high: ArrayLike, periodic: ArrayLike = False) -> None:
        try:
            ends = real_array(np.array(np.broadcast_arrays(low, high)) * 1.0)
        except (BadOutput, TypeError, ValueError):
            ends = np.array([])
        if ends.ndim > 2 or not ends.size or np.isnan(ends).any():
            raise BadInput(
                f"Box({low!r}, {high!r}) is no box. Give two real numbers, or two vectors of one "
                "length."
            )
        self.scalar = ends.ndim == 1
        self.low, self.high = ends.reshape(2, -1)
        self.periodic: Booleans = np.zeros(len(self.low), dtype=bool)
        if (self.low >= self.high).any():
            raise InvalidCell(f"{self} is empty or flat. Each low end must be below its high end.")
        flags = np.array(periodic)
        if flags.shape not in ((), self.low.shape) or not np.isin(flags, (0, 1)).all():
            raise BadInput(
                f"A Box has periodic={periodic!r}. Give True or False, or one of them for each of "
                f"its {len(self.low)} coordinates."
            )
        self.periodic = np.broadcast_to(flags.astype(bool), self.low.shape)
        if np.isinf(self.high - self.low)[self.periodic].any():
            raise BadInput(f"{self} is periodic along an infinite side. Give that side two ends.")
        self._bulk = self.low, self.high
        self.axes = np.diag(self.high - self.low)
        self._further = [np.zeros(0)] * len(self.low)

    def __repr__(self) -> str:
        low, high = (end.item() if self.scalar else end.tolist() for end in (self.low, self.high))
        flags = True if self.periodic.all() else self.periodic.tolist()
        return f"Box({low}, {high}" + f", periodic={flags}" * bool(self.periodic.any()) + ")"

    @property
    def periods(self) -> Floats:
        return np.where(self.periodic, self.high - self.low, np.inf)

    def wrap(self, points: Floats) -> Floats:
        if not self.periodic.any():
            return points
        start, period = np.where(self.periodic, [self.low, self.periods], [[0], [1]])
        outside = self.periodic & ((points < self.low) | (points > self.high))
        return np.where(outside, self.project(start + (points - start) % period), points)

    def unrolled(self) -> "Box":
        """A box with a further period beyond each glued end, so that a search can cross it."""
        margins = np.where(self.periodic, self.periods, 0)
        return Box(self.low - margins, self.high + margins)

    def around(self, theta: Floats) -> "Box":
        """The same box, whose `random` points and `axes` stop short of its infinite ends.

        They reach as far beyond `theta` as that is from 0, or from the end nearest to 0.
        """
        distances = abs(theta - self.project(np.zeros_like(theta)))
        reach, near = np.where(distances > 0, distances, 1), copy.copy(self)
        low = np.where(np.isinf(self.low), theta - reach, self.low)
        high = np.where(np.isinf(self.high), theta + reach, self.high)
        near._bulk, near.axes = (low, high), np.diag(high - low)
        return near

    def random(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(*self._bulk, (size, len(self.low)))

    def project(self, points: Floats) -> Floats:
        return np.clip(points, self.low, self.high)

    def lattice(self, intervals: Integers, split: int = 1) -> Floats:
        lines = []
        for low, high, ticks in zip(self.low, self.high, self._ticks(intervals), strict=True):
            places = np.arange((len(ticks) - 1) * split + 1) / split
            shares = np.interp(places, np.arange(len(ticks)), ticks)
            lines.append(np.where(shares < 1, low + shares * (high - low), high))
        return np.array(list(itertools.product(*lines)))

    def lattice_size(self, intervals: Integers, split: int = 1) -> int:
        return math.prod((len(ticks) - 1) * split + 1 for ticks in self._ticks(intervals))

    def of_every_magnitude(self, size: int, rng: np.random.Generator) -> Floats:
        """Points whose distances from 0, or from the end nearest to it, are uniform in the log."""
        origin, widths = self.project(np.zeros_like(self.low)), self.axes.diagonal()
        least = np.minimum(1e-3 * widths, np.where(origin == 0, 1e-2, abs(origin)))
        distances = np.exp(rng.uniform(np.log(least), np.log(widths), (size, len(origin))))
        return self.project(origin + np.sign(self.random(size, rng) - origin) * distances)

    def with_ticks(self, shares: list[Floats]) -> "Box":
        """The same box, whose grids also have lines at these shares of each axis."""
        refined = copy.copy(self)
        refined._further = shares
        return refined

    def _ticks(self, intervals: Integers) -> list[Floats]:
        pairs = zip(np.minimum(intervals, 2**14).tolist(), self._further, strict=True)
        return [np.union1d(np.arange(count + 1) / count, further) for count, further in pairs]


class Simplex(Space):
    """The vectors of `k` probabilities that add up to 1.

    Parameters
    ----------
    k
        The number of categories, at least 2. θ is an array of this length.

    Examples
    --------
    >>> Simplex(3)
    Simplex(3)
    """

    scalar = False

    def __init__(self, k: int) -> None:
        if not isinstance(k, int | np.integer) or not 2 <= k <= MAX_POINTS:
            raise InvalidCell(f"Simplex({k!r}) needs a whole number from 2 to {MAX_POINTS}.")
        self.low, self.high = np.zeros(k), np.ones(k)
        # A search along a face needs the moves between any two categories.
        first, second = np.triu_indices(k, 1) if k <= 6 else (np.arange(k - 1), np.arange(1, k))
        self.axes = np.eye(k)[first] - np.eye(k)[second]

    def __repr__(self) -> str:
        return f"Simplex({len(self.low)})"

    def random(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.dirichlet(self.high, size)

    def project(self, points: Floats) -> Floats:
        kept = np.maximum(points, 0)
        inside: Floats = kept / np.maximum(kept.sum(axis=-1, keepdims=True), 1e-300)
        return inside

    def lattice(self, intervals: Integers, split: int = 1) -> Floats:
        steps = split * int(np.median(intervals))
        # Data tell small probabilities apart more finely, so the grid is denser near the faces.
        return self.project((compositions(steps, len(self.low)) / steps) ** 1.5)

    def lattice_size(self, intervals: Integers, split: int = 1) -> int:
        return math.comb(split * int(np.median(intervals)) + len(self.low) - 1, len(self.low) - 1)


class Finite(Space):
    """A list of parameters.

    Parameters
    ----------
    points
        From 2 to 2,048 distinct numbers, or vectors of one length. θ is a float or an array of
        floats, so use `int(theta)` as an index.

    Examples
    --------
    >>> Finite(range(3))
    Finite([0.0, 1.0, 2.0])
    """

    def __init__(self, points: Iterable[Any]) -> None:
        try:
            given = real_array(list(points))
        except (BadOutput, TypeError, ValueError):
            given = np.array(np.nan)
        if given.ndim not in (1, 2) or not np.isfinite(given).all():
            raise BadInput(
                "Finite(points) needs a list of numbers, or of vectors of one length. Give a "
                "complex number as the vector of its two parts."
            )
        self.scalar = given.ndim == 1
        self.points = np.unique(given[:, None] if self.scalar else given, axis=0)
        if not 2 <= len(self.points) <= MAX_POINTS:
            raise InvalidCell(
                f"Finite(points) needs from 2 to {MAX_POINTS:,} distinct points, and has "
                f"{len(self.points):,}. For more, use a Box."
            )
        self.low, self.high = self.points.min(axis=0), self.points.max(axis=0)
        self.axes = np.zeros((0, len(self.low)))

    def __repr__(self) -> str:
        shown = (self.points[:, 0] if self.scalar else self.points)[:6].tolist()
        return f"Finite({shown}{'...' * (len(self.points) > 6)})"

    def random(self, size: int, rng: np.random.Generator) -> Floats:
        return self.points[rng.integers(len(self.points), size=size)]

    def project(self, points: Floats) -> Floats:
        nearest: Floats = self.points[np.abs(points[..., None, :] - self.points).sum(-1).argmin(-1)]
        return nearest

    def lattice(self, intervals: Integers, split: int = 1) -> Floats:
        return self.points

    def lattice_size(self, intervals: Integers, split: int = 1) -> int:
        return len(self.points)


def shortest(differences: Floats, periods: Floats | float) -> Floats:
    """Differences taken the short way round. An infinite period leaves them as they are.

    >>> shortest(np.array([350.0, 350.0]), np.array([360, np.inf])).tolist()
    [-10.0, 350.0]
    """
    turns = np.round(differences / periods)
    return np.asarray(differences - turns * np.where(np.isfinite(periods), periods, 0))


def compositions(total: int, parts: int) -> Floats:
    """Every way to write `total` as an ordered sum of `parts` counts.

    >>> compositions(2, 2).tolist()
    [[0.0, 2.0], [1.0, 1.0], [2.0, 0.0]]
    """
    bars = np.array(list(itertools.combinations(range(total + parts - 1), parts - 1)), dtype=float)
    return np.diff(bars, prepend=-1, append=total + parts - 1) - 1
