"""The losses of an estimated projector, for a batch of estimates given in the true frame.

There the target P is diagonal. Each loss is a sum of small terms, never a difference of large
ones, so that it keeps its digits at any sample size.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import InvalidCell, Unsupported
from simlab.problems.eigenspace.model.estimates import Basis, Estimates, Weighted
from simlab.problems.eigenspace.model.losses.loss import Loss

_SINGLE_ROUNDING = 1e-5


@dataclass(frozen=True)
class _Errors:
    """Weighted estimates whose vectors span the target, seen along those vectors.

    Attributes
    ----------
    offsets
        y_i − w_k for coordinate i and vector k, (size, p, k).
    rest, left_out
        The weight on the directions that the vectors leave out, (size,), and their number.
    """

    vectors: Floats
    offsets: Floats
    rest: Floats
    left_out: int


class SubspaceLoss(Loss):
    """An invariant loss of a projector, with a formula for each form of estimate."""

    def of(self, estimate: Estimates, *_: object) -> Floats:
        if isinstance(estimate, Basis):
            return self.of_basis(estimate.vectors)
        if isinstance(estimate, Weighted):
            return self._of_errors(self._errors(estimate))
        return self.of_matrix(estimate.matrices())

    @abstractmethod
    def of_basis(self, basis: Floats) -> Floats:
        """For the projections on orthonormal columns, (size, p, d)."""

    @abstractmethod
    def of_matrix(self, estimate: Floats) -> Floats:
        """For any estimates, (size, p, p)."""

    @abstractmethod
    def _of_errors(self, errors: _Errors) -> Floats: ...

    def _errors(self, estimate: Weighted) -> _Errors:
        vectors, weights, shortfalls = estimate.vectors, estimate.weights, estimate.shortfalls
        size, p, k = vectors.shape
        rest = np.broadcast_to(estimate.rest, size)
        shortfalls = 1 - weights if shortfalls is None else shortfalls
        if k < p:
            axes = np.zeros((size, p, self.model.d))
            axes[:, self.model.indices, np.arange(self.model.d)] = 1
            added = np.linalg.qr(np.concatenate([vectors, axes], axis=2))[0][:, :, k:]
            vectors = np.concatenate([vectors, added], axis=2)
            weights = np.hstack([weights, rest[:, None].repeat(added.shape[2], axis=1)])
            shortfalls = np.hstack([shortfalls, 1 - weights[:, k:]])
        offsets = np.where(self._inside[:, None], shortfalls[:, None, :], -weights[:, None, :])
        left_out = p - vectors.shape[2]
        return _Errors(vectors, offsets, rest * (left_out > 0), left_out)

    @cached_property
    def _inside(self) -> Booleans:
        return np.repeat(self.model.in_target, self.model.spectrum.counts)

    @cached_property
    def _target(self) -> Floats:
        return np.diag(self.diagonal)


class HilbertSchmidt(SubspaceLoss):
    """‖P̂ − P‖²_HS."""

    name = "hs"

    @property
    def ceiling(self) -> float:
        return 2.0 * min(self.model.d, self.model.p - self.model.d)

    def of_matrix(self, estimate: Floats) -> Floats:
        return _total((estimate - self._target) ** 2)

    def of_basis(self, basis: Floats) -> Floats:
        return np.asarray(2 * (~self._inside @ basis**2).sum(axis=1))

    def _of_errors(self, errors: _Errors) -> Floats:
        return _total((errors.vectors * errors.offsets) ** 2) + errors.left_out * errors.rest**2


class Operator(SubspaceLoss):
    """‖P̂ − P‖²_op: for a projection, the squared sine of the largest principal angle."""

    name = "operator"

    @property
    def ceiling(self) -> float:
        return 1.0

    def of_matrix(self, estimate: Floats) -> Floats:
        return _squared_norm(estimate - self._target)

    def of_basis(self, basis: Floats) -> Floats:
        return _squared_norm(basis[:, ~self._inside])

    def _of_errors(self, errors: _Errors) -> Floats:
        return np.maximum(_squared_norm(errors.vectors * errors.offsets), errors.rest**2)


class _Root(SubspaceLoss):
    """The square root of a multiple of another loss."""

    @property
    @abstractmethod
    def squared(self) -> tuple[SubspaceLoss, float]:
        """That loss, and the multiple."""

    @property
    def ceiling(self) -> float:
        return math.sqrt(self.squared[0].ceiling * self.squared[1])

    def of_matrix(self, estimate: Floats) -> Floats:
        return np.sqrt(self.squared[0].of_matrix(estimate) * self.squared[1])

    def of_basis(self, basis: Floats) -> Floats:
        return np.sqrt(self.squared[0].of_basis(basis) * self.squared[1])

    def _of_errors(self, errors: _Errors) -> Floats:
        return np.sqrt(self.squared[0]._of_errors(errors) * self.squared[1])


class SinTheta(_Root):
    """‖P̂ − P‖_HS/√2: for a projection, the Frobenius norm of the principal angles' sines."""

    name = "sin_theta"

    @cached_property
    def squared(self) -> tuple[SubspaceLoss, float]:
        return HilbertSchmidt(self.model), 0.5


class SinThetaOperator(_Root):
    """‖P̂ − P‖_op: for a projection, the sine of the largest principal angle."""

    name = "sin_theta_operator"

    @cached_property
    def squared(self) -> tuple[SubspaceLoss, float]:
        return Operator(self.model), 1.0


@dataclass(frozen=True, eq=False)
class Excess(SubspaceLoss):
    """tr Σ(P − P̂), the variance that P̂ misses, for the leading d eigenvectors.

    It is Σ_k (λ_k − μ)(y_k − P̂_kk) + μ(d − tr P̂) for any μ. With μ = λ_(d+1) and a rank-d
    projection, no term is negative and the last is zero.
    """

    name = "excess"
    weighs_levels = True

    def __post_init__(self) -> None:
        if self.model.depth > self.model.d:
            raise InvalidCell(
                "loss=excess is the variance missed against the leading d eigenvectors, so it is "
                "no loss for any other target. Use target=leading, or loss=hs."
            )

    @property
    def ceiling(self) -> float:
        spectrum, swaps = self.model.spectrum, min(self.model.d, self.model.p - self.model.d)
        ends = np.cumsum(spectrum.counts)
        largest = np.clip(swaps - (ends - spectrum.counts), 0, spectrum.counts)
        smallest = np.clip(swaps - (spectrum.p - ends), 0, spectrum.counts)
        return float((largest - smallest) @ (spectrum.values - self._pivot))

    def require_meaning(self, estimate: Estimates) -> None:
        """Only an average of projections can be scored: a larger matrix would gain variance."""
        if isinstance(estimate, Basis):
            return
        values, d = np.linalg.eigvalsh(estimate.matrices()), self.model.d
        traces, slack = values.sum(axis=1), _SINGLE_ROUNDING * d
        # A projection of lower rank misses more, unless the directions that it drops are negative.
        least = d - slack if self.model.spectrum.values[self.model.in_target].min() < 0 else -slack
        outside = np.abs(values - 0.5).max(axis=1) > 0.5 + _SINGLE_ROUNDING
        wrong = outside | (traces > d + slack) | (traces < least)
        if wrong.any():
            at = wrong.argmax()
            raise Unsupported(
                f"loss=excess needs a projection of rank d = {d}, or an average of such, but it "
                f"returned a matrix with trace {traces[at]:.4g} and eigenvalues from "
                f"{values[at, 0]:.3g} to {values[at, -1]:.3g}; return a basis, or use loss=hs"
            )

    def of_matrix(self, estimate: Floats) -> Floats:
        error = self._target - estimate
        defect = np.abs(estimate @ estimate.mT - estimate).max(axis=(1, 2))
        defect += np.abs(np.trace(error, axis1=1, axis2=2))
        as_projection = (error**2).sum(axis=2) @ np.abs(self._heights)
        as_written = np.diagonal(error, axis1=1, axis2=2) @ self.model.spectrum.eigenvalues
        # The two forms agree only for a projection, and there the first is more accurate.
        return np.where(defect < 1e-14 * self.model.p, as_projection, as_written)

    def of_basis(self, basis: Floats) -> Floats:
        d = self.model.d
        head, tail = basis[:, :d], basis[:, d:]
        # For k ≤ d, 1 − P̂_kk is the squared length of row k of P − P̂, in two blocks.
        tilted = head @ (tail.mT @ tail)
        within = ((np.eye(d) - head @ head.mT) ** 2).sum(axis=2)
        if (faint := within < 1e-20).any():
            # These values are mostly rounding error, which a large λ_k would magnify. Recompute
            # them as a product, which has no cancellation.
            within[faint] = ((tilted @ np.linalg.pinv(head)) ** 2).sum(axis=2)[faint]
        missed = within + (tilted * head).sum(axis=2)
        errors: Floats = np.concatenate([missed, (tail**2).sum(axis=2)], axis=1)
        return errors @ np.abs(self._heights)

    def _of_errors(self, errors: _Errors) -> Floats:
        squares = errors.vectors**2
        missed = (squares * errors.offsets).sum(axis=2)
        if errors.left_out:
            missed -= errors.rest[:, None] * np.where(self._inside, 0, 1 - squares.sum(axis=2))
        # d − tr P̂ comes from cancellation, so treat it as zero if it is far below its terms.
        surplus = missed.sum(axis=1)
        surplus[np.abs(surplus) < 1e-9 * np.abs(missed).sum(axis=1)] = 0
        excess: Floats = missed @ self._heights + self._pivot * surplus
        return excess

    @property
    def _pivot(self) -> float:
        return float(self.model.spectrum.values[self.model.in_target.sum()])

    @cached_property
    def _heights(self) -> Floats:
        return self.model.spectrum.eigenvalues - self._pivot


def _total(entries: Floats) -> Floats:
    totals: Floats = entries.sum(axis=(1, 2))
    return totals


def _squared_norm(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.eigvalsh(matrices.mT @ matrices)[:, -1], dtype=float).clip(0)
