"""Models whose optimal risks are classical, written as a user would write them."""

from typing import Any

from scipy import stats

from simlab.base.arrays import Floats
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
