"""Models whose optimal risks are classical, written as a user would write them."""

from typing import Any

import numpy as np
from scipy import stats

from simlab.base.arrays import Floats
from simlab.problems.parametric.laws.complex_normal import ComplexNormal
from simlab.problems.parametric.model import Model
from simlab.problems.parametric.spaces import Box, Simplex


class Proportion(Model):
    n: int = 10

    def space(self) -> Box:
        return Box(0, 1)

    def law(self, theta: float) -> Any:
        return stats.binom(self.n, theta)


class Shares(Model):
    n: int = 10
    k: int = 3

    def space(self) -> Simplex:
        return Simplex(self.k)

    def law(self, theta: Floats) -> Any:
        return stats.multinomial(self.n, theta)


class Difference(Model):
    """Two proportions, each from `each` trials."""

    each: int = 10

    def space(self) -> Box:
        return Box([0, 0], [1, 1])

    def law(self, theta: Floats) -> Any:
        return stats.binom(self.each, theta)

    def target(self, theta: Floats) -> Any:
        return theta[0] - theta[1]


class BoundedMean(Model):
    reach: float = 1

    def space(self) -> Box:
        return Box(-self.reach, self.reach)

    def law(self, theta: float) -> Any:
        return stats.norm(theta)


class Square(Model):
    """θ², from the mean of n draws of N(θ, 1)."""

    n: int = 1

    def prior(self) -> Any:
        return stats.norm()

    def law(self, theta: float) -> Any:
        return stats.norm(theta, self.n**-0.5)

    def target(self, theta: float) -> Any:
        return theta**2


class Tone(Model):
    """The frequency of a complex tone, whose phase is unknown too."""

    n: int = 16
    snr_db: float = 0

    names = ("frequency",)
    period = 2 * np.pi

    def space(self) -> Box:
        return Box([-np.pi, -np.pi], [np.pi, np.pi], periodic=True)

    def law(self, theta: Floats) -> Any:
        signal = np.exp(1j * (theta[0] * np.arange(self.n) + theta[1]))
        return ComplexNormal(signal, 10 ** (-self.snr_db / 10))

    def target(self, theta: Floats) -> Any:
        return theta[0]


def periodogram(batch: Any) -> Any:
    """The top of a parabola through the highest three points of a padded transform."""
    size = 16 * batch.shape[1]
    heights = abs(np.fft.fft(batch, size))
    peaks = heights.argmax(axis=1)
    left, middle, right = np.take_along_axis(heights, (peaks[:, None] + [-1, 0, 1]) % size, 1).T
    return 2 * np.pi / size * (peaks + (left - right) / (left - 2 * middle + right) / 2)
