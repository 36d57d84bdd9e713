"""What the conjugate problem needs from a model and its prior."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from simlab import inequalities
from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.classical.means import MeanModel

MAX_COORDINATES = 500
POSITIVE = {"minimum": 1e-9, "maximum": 1e9}

N = Setting.integer("n", 10, "The number of observations.", maximum=1e12)
WEIGHTS = Setting.numbers(
    "weights", None, "The weight of each coordinate in the squared error.", unset="1", **POSITIVE
)


class ConjugateFamily(MeanModel):
    """A model with its conjugate prior. Each bound is a number, or raises `Inapplicable`."""

    ceiling = math.inf

    def __init__(self, settings: Settings, coordinates: int, **prior: Any) -> None:
        """`prior` holds the settings that define the model and the prior."""
        if coordinates > MAX_COORDINATES:
            raise InvalidCell(
                f"θ has {coordinates} coordinates, and the limit is {MAX_COORDINATES}. Use fewer."
            )
        self.n = settings[N]
        self.offered = {"n": self.n, **prior}
        self.weights = settings.read(WEIGHTS, default=[1.0] * coordinates)
        if len(self.weights) != coordinates:
            raise InvalidCell(
                f"weights has {len(self.weights)} entries, but {coordinates} coordinates of θ are "
                "scored. Give one for each."
            )

    def weighted_trace(self, matrix: Floats) -> float:
        return float(self.weights @ np.diagonal(matrix))

    def van_trees_from(self, **informations: Any) -> float:
        return self.weighted_trace(inequalities.van_trees_matrix(n=self.n, **informations))

    @property
    def rarity(self) -> float:
        """Roughly the chance of a draw that carries the risk, where that is well under 1."""
        return 1.0

    @abstractmethod
    def posterior_mean(self, means: Floats) -> Floats: ...

    @abstractmethod
    def bayes_risk(self) -> float: ...

    @abstractmethod
    def van_trees(self) -> float: ...

    @abstractmethod
    def van_trees_natural(self) -> float:
        """Van Trees in the natural parameter, which has no boundary, with θ as the target."""

    @abstractmethod
    def ghosh_matrix(self) -> float:
        """Ghosh's Theorem 1, averaged over the data."""

    def ghosh_trace(self) -> float:
        """Ghosh's Theorem 2 or Remark 4, averaged over the data. For a real θ it is Theorem 1."""
        return self.ghosh_matrix()


def require_vanishing(shapes: Floats | float) -> None:
    """Refuse a prior that is positive on its boundary. So is the posterior, after a count of 0."""
    if (smallest := np.min(shapes)) <= 1:
        raise Inapplicable(
            f"the boundary condition fails: with a shape of {smallest:g}, which is not above 1, "
            "the prior does not vanish at the boundary, nor does the posterior after a count of 0"
        )
