"""The Hölder class, and the densities of Wahl, *Lower bounds for invariant statistical models*,
§3.3.2: the uniform density on [−1, 1], plus a bump at each x_k and minus its mirror image.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from simlab.base.arrays import Floats, Integers

POINT = 0.5
"""Where the pointwise loss is taken."""


@dataclass(frozen=True)
class DensityModel:
    """n draws from a density f whose derivative of order r − 1 is Hölder with exponent β − r + 1.

    Attributes
    ----------
    smoothness, holder
        β, and the Hölder constant L. The order r is β rounded up.
    """

    n: int
    smoothness: float
    holder: float
    loss: str

    @property
    def order(self) -> int:
        return math.ceil(self.smoothness)

    @property
    def exponent(self) -> float:
        """The Hölder exponent of the derivative of order r − 1."""
        return self.smoothness - self.order + 1

    @property
    def peak(self) -> float:
        """c₀·K(0), the height of a bump of width 1. It keeps f in the class, and at least 1/4."""
        return min(self.holder / _holder_constant(self.smoothness), 1 / 4)

    def bump(self, width: Floats | float, u: Floats) -> Floats:
        """c₀·h^β·K(u) for the width h, where K(u) is proportional to (1 − 4u²)₊ʳ."""
        shape: Floats = np.maximum(1 - 4 * u * u, 0) ** self.order
        return self.peak * width**self.smoothness * shape


@functools.cache
def _holder_constant(smoothness: float) -> float:
    """One that suits every signed sum of disjoint bumps (1 − 4u²)₊ʳ.

    A derivative's increment is at most its slope times the step, and at most twice its size.
    """
    order = math.ceil(smoothness)
    exponent = smoothness - order + 1
    shape = Polynomial([1, 0, -4]) ** order

    def largest(derivative: int) -> float:
        turns = shape.deriv(derivative + 1).roots().real
        return float(np.abs(shape.deriv(derivative)(np.r_[turns, 0.5].clip(-0.5, 0.5))).max())

    return float(largest(order) ** exponent * (2 * largest(order - 1)) ** (1 - exponent))


@dataclass(frozen=True)
class BumpFamily:
    """The densities 1/2 + Σ g_k·(bump at x_k − bump at −x_k), with x_k = (2k − 1)/(2·bumps).

    The signs g_k are independent, and +1 with probability `weight`. As f(x) + f(−x) = 1, |X| is
    uniform, and only the sign of X says anything about them.
    """

    model: DensityModel
    width: float
    bumps: int
    weight: float

    @classmethod
    def of(cls, model: DensityModel, width: float, weight: float) -> "BumpFamily":
        """Two points for the pointwise loss. For L², a hypercube whose bumps fill the interval."""
        if model.loss == "pointwise":
            return cls(model, width, 1, weight)
        bumps = round(1 / width)
        return cls(model, 1 / bumps, bumps, weight)

    def __str__(self) -> str:
        return f"bumps={self.bumps}, width={self.width:.4g}, weight={self.weight:.4g}"

    @property
    def spread(self) -> float:
        """The largest distance between two members at any point."""
        return 2 * float(self.model.bump(self.width, np.zeros(())))

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return np.where(rng.random((size, self.bumps)) < self.weight, 1.0, -1.0)

    def locate(self, magnitudes: Floats) -> tuple[Integers, Floats]:
        """The bump whose cell holds each |x|, and that bump's value there."""
        owner = np.minimum((magnitudes * self.bumps).astype(np.int64), self.bumps - 1)
        offsets = (magnitudes - (owner + 0.5) / self.bumps) / self.width
        return owner, self.model.bump(self.width, offsets)

    def density(self, signs: Floats, points: Floats) -> Floats:
        """Each replicate's density at the same points: (size, len(points))."""
        owner, heights = self.locate(np.abs(points))
        values: Floats = 0.5 + signs[:, owner] * np.sign(points) * heights
        return values
