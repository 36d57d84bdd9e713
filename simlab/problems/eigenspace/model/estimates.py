"""The forms in which an estimator can give a batch of estimates.

A loss scores each form in its own way, so that it need not build a p×p matrix or lose digits.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.eigenspace.model.frames import Frames


@dataclass(frozen=True)
class Estimates(ABC):
    """Symmetric (p, p) estimates, one for each replicate of a batch.

    Attributes
    ----------
    extras
        What a user's estimator returned beside each estimate.
    """

    extras: Sequence[Mapping[str, Any]] = field(default=(), kw_only=True)

    @abstractmethod
    def back(self, frames: Frames) -> Self:
        """The same estimates, in the true frame."""

    @abstractmethod
    def matrices(self) -> Floats:
        """The estimates written out, (size, p, p)."""


@dataclass(frozen=True)
class Basis(Estimates):
    """The projections on orthonormal columns, (size, p, d).

    Attributes
    ----------
    reruns
        Optionally, what a randomised estimator gives in k more runs on the same data, of shape
        (size, k, p, d). Their mean loss is steadier. They are used only in the true frame.
    """

    vectors: Floats
    reruns: Floats | None = None

    def back(self, frames: Frames) -> Self:
        return replace(self, vectors=frames.back(self.vectors))

    def matrices(self) -> Floats:
        return self.vectors @ self.vectors.mT


@dataclass(frozen=True)
class Weighted(Estimates):
    """Σ w_k v_k v_kᵀ over orthonormal columns, (size, p, k), plus `rest` on all other directions.

    Attributes
    ----------
    weights, rest
        Of shapes (size, k) and (size,).
    shortfalls
        1 − weights, if the estimator knows it to more digits than subtraction would leave.
    """

    vectors: Floats
    weights: Floats
    rest: Floats | float = 0.0
    shortfalls: Floats | None = None

    def back(self, frames: Frames) -> Self:
        return replace(self, vectors=frames.back(self.vectors))

    def matrices(self) -> Floats:
        rest = np.reshape(self.rest, (-1, 1, 1))
        scaled = self.vectors * (self.weights[:, None, :] - rest)
        return np.asarray(scaled @ self.vectors.mT + rest * np.eye(self.vectors.shape[1]))


@dataclass(frozen=True)
class Matrix(Estimates):
    """Any matrices, (size, p, p)."""

    entries: Floats

    def back(self, frames: Frames) -> Self:
        return replace(self, entries=frames.back(frames.back(self.entries).mT).mT)

    def matrices(self) -> Floats:
        return self.entries


@dataclass(frozen=True)
class Rows(Estimates):
    """Any matrices, (size, q, p), held as the data are: q rows of length p."""

    entries: Floats

    def back(self, frames: Frames) -> Self:
        return replace(self, entries=frames.back(self.entries.mT).mT)

    def matrices(self) -> Floats:
        return self.entries
