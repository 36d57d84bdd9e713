"""The regression model, and how much its design says about a cone."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.univariate import quadrature, sums_by

BALL_VOLUMES = {1: 2.0, 2: math.pi, 3: 4 * math.pi / 3}


def cone_integral(d: int, power: int) -> float:
    """∫ (1 − |x|)₊^power over all of ℝᵈ. The second power gives the notes' ‖K‖²."""
    return BALL_VOLUMES[d] / math.comb(power + d, d)


def squared_distances(offsets: Floats, d: int) -> Floats:
    """|x|² over the lattice whose every coordinate runs through `offsets`, in C order."""
    squares: Floats = reduce(np.add.outer, [offsets**2] * d).ravel()
    return squares


def lattice(axis: Floats, d: int) -> Floats:
    """The points whose every coordinate runs through `axis`, (len(axis)ᵈ, d), in C order."""
    return np.stack(np.meshgrid(*[axis] * d, indexing="ij"), axis=-1).reshape(-1, d)


@dataclass(frozen=True)
class RegressionModel:
    """y = f(x) + σ·noise at n points of [0, 1]ᵈ, where |f(x) − f(x′)| ≤ L·|x − x′|.

    A *cone* of radius h is L·(h − |x − centre|)₊. Its *energy* is Σ cone(x_i)²/σ², which is twice
    its KL divergence from f = 0. Under a random design, energies here are means over the design.

    Attributes
    ----------
    side
        A fixed design is the lattice {1/side, …, 1}ᵈ. None stands for a uniform random design.
    point
        Every coordinate of the point where the pointwise loss is taken: 0 or 1/2.
    resolution
        The number of places along each axis at which the other losses are taken.
    refined
        Whether a maximum over those places is followed by a closer look at its peaks.
    """

    n: int
    d: int
    lipschitz: float
    sigma: float
    side: int | None
    loss: str
    point: float
    resolution: int = 1
    refined: bool = False

    @property
    def snr(self) -> float:
        return (self.lipschitz / self.sigma) ** 2

    @property
    def extent(self) -> float:
        """How far the cube reaches from the point, along each axis."""
        return 1 - self.point

    @property
    def axis(self) -> Floats:
        assert self.side is not None
        return np.arange(1, self.side + 1) / self.side

    def share(self, radius: float) -> float:
        """At most the share of the cube within `radius` of where the loss is taken."""
        extent = self.extent if self.loss == "pointwise" else 0.5
        return BALL_VOLUMES[self.d] * (radius / (2 * extent)) ** self.d

    @cached_property
    def bandwidth(self) -> float:
        """The triangular kernel's bandwidth with the least worst-case risk.

        It is exact for the pointwise loss on a fixed design, and asymptotic otherwise.
        """
        if self.loss == "pointwise" and self.side is not None:
            # Donoho's condition Σ r·(h − r)₊ = σ²/L² is piecewise linear in h.
            _, first, second = self._distance_sums
            return float(np.min((1 / self.snr + second[first > 0]) / first[first > 0]))
        unit_energy = self.n * self.snr * self.share(1) / math.comb(self.d + 2, 2)
        # A maximum has Korostelev's logarithm for large n. Before that, the corners decide it.
        crowd = max(math.log(self.n) / (self.d + 2), 3**self.d) if self.loss == "sup" else 1
        return float((2 * crowd / (self.d * unit_energy)) ** (1 / (self.d + 2)))

    def energy(self, radius: Floats) -> Floats:
        """The energies of cones at the point, of which only the part inside the cube counts."""
        if self.side is not None:
            distances, first, second = self._distance_sums
            inside = np.searchsorted(distances, radius)
            sums = inside * radius**2 - 2 * radius * first[inside] + second[inside]
            return np.asarray(self.snr * sums.clip(0))
        # Integrate along each ray from the point to a face of the cube, then over the face.
        d, (lengths, weights) = self.d, self._rays
        h = radius[..., None]
        end = np.minimum(h, lengths)
        along = (end / lengths) ** d * (h**2 - 2 * h * end * d / (d + 1) + end**2 * d / (d + 2))
        return np.asarray(self.n * self.snr * (along @ weights))

    def norms(self, radius: Floats | float, energies: Floats) -> Floats:
        """The quadratic loss between 0 and each cone of a grid, given its energy."""
        if self.loss == "empirical":
            return self.sigma**2 * energies / self.n
        volume = radius**self.d * cone_integral(self.d, 2) if self.loss == "l2" else 1
        return (self.lipschitz * radius) ** 2 * volume * np.ones_like(energies)

    def grid_energies(self, per_axis: int) -> tuple[Floats, int]:
        """The energies on a lattice of per_axisᵈ touching cones, and how many cones have each."""
        assert self.side is not None
        radius = 1 / (2 * per_axis)
        repeats = math.gcd(self.side, per_axis)
        side, cells = self.side // repeats, per_axis // repeats
        cell, within = np.divmod(np.arange(side) * cells, side)
        distances = np.sqrt(squared_distances(2 * within / side - 1, self.d))
        owner = reduce(lambda outer, inner: np.add.outer(outer * cells, inner), [cell] * self.d)
        squares = self.snr * (radius * np.maximum(1 - distances, 0)) ** 2
        return sums_by(owner.ravel(), squares, cells**self.d), repeats**self.d

    @cached_property
    def _distance_sums(self) -> tuple[Floats, Floats, Floats]:
        """The design's sorted distances r from the point, and partial sums of r and r² from 0."""
        squares = np.sort(squared_distances(self.axis - self.point, self.d))
        distances = np.sqrt(squares)
        return distances, np.cumsum(np.r_[0, distances]), np.cumsum(np.r_[0, squares])

    @cached_property
    def _rays(self) -> tuple[Floats, Floats]:
        if self.d == 1:
            return np.array([self.extent]), np.ones(1)
        nodes, weights = quadrature([0, 1], 96 if self.d == 2 else 20)
        lengths = self.extent * np.sqrt(1 + squared_distances(nodes, self.d - 1))
        return lengths, lattice(weights, self.d - 1).prod(axis=1)
