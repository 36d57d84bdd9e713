"""The losses of an estimated projector, for a batch of estimates given in the true frame.

There the target P is diagonal. Each loss is a sum of small terms, never a difference of large
ones, so that it keeps its digits at any sample size.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.usercode import UserCode, checked_array
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.model import Model


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """A loss for one model's target.

    `chunk` and `frames` matter only to a loss that is not invariant, which sees the estimate and
    the truth rotated by U: `frames`, (size, p, p), or else the chunk's draws from the prior.
    """

    model: Model

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def ceiling(self) -> float:
        """The largest loss of a rank-d projection."""

    @property
    def invariant(self) -> bool:
        """Whether rotating both the estimate and the truth leaves the loss unchanged."""
        return True

    @property
    def equivariant_truths(self) -> tuple[str, ...]:
        """The truths under which an equivariant estimator has the risk that is simulated."""
        prior = self.model.prior
        return (prior, "haar") if self.invariant and prior != "haar" else (prior,)

    @abstractmethod
    def of_matrix(self, estimate: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        """For any estimates, (size, p, p)."""

    def of_basis(self, basis: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        """For the projections on orthonormal columns, (size, p, d)."""
        return self.of_matrix(basis @ basis.mT, chunk, frames)

    def of_weights(
        self, vectors: Floats, weights: Floats, chunk: Chunk, frames: Floats | None = None
    ) -> Floats:
        """For Σ w_k v_k v_kᵀ, from orthogonal matrices, (size, p, p), and weights, (size, p)."""
        return self.of_matrix((vectors * weights[:, None, :]) @ vectors.mT, chunk, frames)

    @cached_property
    def _inside(self) -> Booleans:
        return np.repeat(self.model.in_target, self.model.spectrum.counts)

    @cached_property
    def _target(self) -> Floats:
        return np.diag(self._inside.astype(float))


class HilbertSchmidt(Loss):
    """‖P̂ − P‖²_HS."""

    name = "hs"

    @property
    def ceiling(self) -> float:
        return 2.0 * min(self.model.d, self.model.p - self.model.d)

    def of_matrix(self, estimate: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        return _total((estimate - self._target) ** 2)

    def of_basis(self, basis: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        return 2 * _total(basis[:, ~self._inside] ** 2)

    def of_weights(
        self, vectors: Floats, weights: Floats, chunk: Chunk, frames: Floats | None = None
    ) -> Floats:
        squares = vectors**2
        missed = squares[:, self._inside] * (1 - weights[:, None, :]) ** 2
        return _total(missed) + _total(squares[:, ~self._inside] * weights[:, None, :] ** 2)


class Operator(Loss):
    """‖P̂ − P‖²_op: for a projection, the squared sine of the largest principal angle."""

    name = "operator"
    ceiling = 1.0

    def of_matrix(self, estimate: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        return _squared_norm(estimate - self._target)

    def of_basis(self, basis: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        return _squared_norm(basis[:, ~self._inside])

    def of_weights(
        self, vectors: Floats, weights: Floats, chunk: Chunk, frames: Floats | None = None
    ) -> Floats:
        # (P̂ − P)V has the same norm, and its entries are V_kj (w_j − y_k).
        return _squared_norm(vectors * (weights[:, None, :] - self._inside[:, None]))


class Excess(Loss):
    """tr Σ(P − P̂), the variance that P̂ misses, for the leading d eigenvectors.

    It is Σ_k (λ_k − μ)(y_k − P̂_kk) + μ(d − tr P̂) for any μ. With μ = λ_(d+1) and a rank-d
    projection, no term is negative and the last is zero.
    """

    name = "excess"

    @property
    def ceiling(self) -> float:
        spectrum, swaps = self.model.spectrum, min(self.model.d, self.model.p - self.model.d)
        ends = np.cumsum(spectrum.counts)
        largest = np.clip(swaps - (ends - spectrum.counts), 0, spectrum.counts)
        smallest = np.clip(swaps - (spectrum.p - ends), 0, spectrum.counts)
        return float((largest - smallest) @ (spectrum.values - self._pivot))

    def of_matrix(self, estimate: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        error = self._target - estimate
        defect = np.abs(estimate @ estimate.mT - estimate).max(axis=(1, 2))
        defect += np.abs(np.trace(error, axis1=1, axis2=2))
        as_projection = (error**2).sum(axis=2) @ self._costs
        as_written = np.diagonal(error, axis1=1, axis2=2) @ self.model.spectrum.eigenvalues
        # Only for a projection up to rounding do the two agree, and then the first has the digits.
        return np.where(defect < 1e-14 * self.model.p, as_projection, as_written)

    def of_basis(self, basis: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        d = self.model.d
        head, tail = basis[:, :d], basis[:, d:]
        # For k ≤ d, 1 − P̂_kk is the squared length of row k of P − P̂, in two blocks.
        tilted = head @ (tail.mT @ tail)
        within = ((np.eye(d) - head @ head.mT) ** 2).sum(axis=2)
        if (faint := within < 1e-20).any():
            # Rounding, which a large λ_k would magnify. This form of the block is a product.
            within[faint] = ((tilted @ np.linalg.pinv(head)) ** 2).sum(axis=2)[faint]
        missed = within + (tilted * head).sum(axis=2)
        errors: Floats = np.concatenate([missed, (tail**2).sum(axis=2)], axis=1)
        return errors @ self._costs

    def of_weights(
        self, vectors: Floats, weights: Floats, chunk: Chunk, frames: Floats | None = None
    ) -> Floats:
        shortfall = self._inside[:, None] - weights[:, None, :]
        errors = (vectors**2 * shortfall).sum(axis=2)
        surplus = self.model.d - weights.sum(axis=1)
        surplus[np.abs(surplus) < 1e-14 * self.model.p] = 0
        excess: Floats = errors @ (self.model.spectrum.eigenvalues - self._pivot)
        excess += self._pivot * surplus
        return excess

    @property
    def _pivot(self) -> float:
        return float(self.model.spectrum.values[self.model.in_target.sum()])

    @cached_property
    def _costs(self) -> Floats:
        return np.abs(self.model.spectrum.eigenvalues - self._pivot)


@dataclass(frozen=True, eq=False)
class UserLoss(Loss):
    """`f(estimate, truth)` on (p, p) matrices, which may also ask for `eigenvalues`."""

    code: UserCode

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def ceiling(self) -> float:
        return math.inf

    @property
    def invariant(self) -> bool:
        return False

    def of_matrix(self, estimate: Floats, chunk: Chunk, frames: Floats | None = None) -> Floats:
        truths = draws.rotations(self.model, chunk) if frames is None else frames

        def replicate(position: int) -> Floats:
            frame = truths[position]
            target = frame[:, self.model.indices]
            offered = {"eigenvalues": self.model.spectrum.eigenvalues.copy()}
            rotated = frame @ estimate[position] @ frame.T
            return checked_array(self.code.call(rotated, target @ target.T, offered=offered), ())

        return chunk.each(replicate)


LOSSES: dict[str, type[Loss]] = {"hs": HilbertSchmidt, "excess": Excess, "operator": Operator}


def _total(entries: Floats) -> Floats:
    totals: Floats = entries.sum(axis=(1, 2))
    return totals


def _squared_norm(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.eigvalsh(matrices.mT @ matrices)[:, -1], dtype=float)
