"""What the conjugate problem needs from a model and its prior."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Scalar

MAX_COORDINATES = 500


class Refused(Exception):
    """A bound does not apply, for the reason given."""


class Family(ABC):
    """A model whose parameter θ is the mean of one observation, with its conjugate prior.

    The loss is Σ weights·(estimate − θ)². Each bound is a number for that loss, or raises
    `Refused`. Batches of parameters and of sample means have shape (replicates, `columns`).

    Attributes
    ----------
    prior
        The settings that define the model and the prior, by name.
    columns
        The number of entries in one observation.
    weights
        One for each coordinate that is scored. These are the first columns.
    """

    prior: dict[str, Any]
    columns: int
    weights: Floats
    ceiling = math.inf

    def __init__(self, settings: Settings, coordinates: int) -> None:
        if coordinates > MAX_COORDINATES:
            raise InvalidCell(
                f"θ has {coordinates} coordinates, and the limit is {MAX_COORDINATES}. Use fewer."
            )
        self.n = settings.integer("n", 10, maximum=1e12)
        self.weights = positive_numbers(settings, "weights", [1.0] * coordinates)
        if len(self.weights) != coordinates:
            raise InvalidCell(
                f"weights has {len(self.weights)} entries, but {coordinates} coordinates of θ are "
                "scored. Give one for each."
            )

    def weighted_trace(self, matrix: Floats) -> float:
        return float(self.weights @ np.diagonal(matrix))

    @property
    def rarity(self) -> float:
        """Roughly the chance of a draw that carries the risk, where that is well under 1."""
        return 1.0

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Parameters from the prior, and the sample mean under each."""

    @abstractmethod
    def samples(self, means: Floats, rng: np.random.Generator) -> Floats:
        """Samples, (replicates, n, columns), given their means."""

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


def positive_numbers(settings: Settings, key: str, default: list[float]) -> Floats:
    values = settings.numbers(key, default)
    if (outside := (values < 1e-9) | (values > 1e9)).any():
        raise InvalidCell(f"{key} must lie between 1e-9 and 1e9, got {values[outside][0]:g}.")
    return values


def require_vanishing(shapes: Floats | float) -> None:
    """Refuse a prior that is positive on its boundary. So is the posterior, after a count of 0."""
    if (smallest := np.min(shapes)) <= 1:
        raise Refused(
            f"the boundary condition fails: with a shape of {smallest:g}, which is not above 1, "
            "the prior does not vanish at the boundary, nor does the posterior after a count of 0"
        )


def as_column(value: Any) -> Scalar:
    """A setting as a table's cell."""
    if isinstance(value, np.ndarray):
        return ", ".join(f"{entry:.15g}" for entry in value)
    scalar: Scalar = value
    return scalar
