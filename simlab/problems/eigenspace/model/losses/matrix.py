"""The squared Frobenius error of an estimate of UΛUᵀ, or of its inverse."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.problems.eigenspace.model.estimates import Estimates, Weighted
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.targets import INVERSE, INVERSE_SIGNAL, MATRIX

# A loss is the square of the target's scale, and its variance the fourth power.
_LARGEST = 1e70


@dataclass(frozen=True, eq=False)
class WholeMatrix(Loss):
    """A target whose diagonal y in the true frame is the spectrum, or its reciprocal."""

    name = "hs"

    def __post_init__(self) -> None:
        spectrum = self.model.spectrum
        if self.is_inverse and ((spectrum.values == 0) & np.isinf(spectrum.logs)).any():
            raise InvalidCell(
                "The spectrum holds a zero, so the matrix is singular and target=inverse does not "
                "exist. Raise noise above 0, list no zeros, or choose target=matrix."
            )
        if not 1 / _LARGEST < (largest := np.abs(self.levels).max()) < _LARGEST:
            raise InvalidCell(
                f"The target has entries of size {largest:.3g}, whose squared errors double "
                f"precision cannot average. Rescale the spectrum to within {_LARGEST:g} of 1, or "
                "lower p or the decay."
            )

    @property
    def is_inverse(self) -> bool:
        return self.target in (INVERSE, INVERSE_SIGNAL)

    @cached_property
    def levels(self) -> Floats:
        """y at each level of the spectrum."""
        values = self.model.spectrum.values
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / values if self.is_inverse else values

    @property
    def diagonal(self) -> Floats:
        return np.repeat(self.levels, self.model.spectrum.counts)


class MatrixError(WholeMatrix):
    """‖Σ̂ − UΛUᵀ‖²_HS."""

    target = MATRIX

    @cached_property
    def ceiling(self) -> float:
        """The squared distance between the farthest two targets, whose y are in opposite orders."""
        order, p = np.argsort(self.levels), self.model.p
        levels, ends = self.levels[order], np.cumsum(self.model.spectrum.counts[order])
        cuts = np.union1d(ends, p - ends)
        rising = levels[ends.searchsorted(cuts[1:])]
        return float(np.diff(cuts) @ (rising - rising[::-1]) ** 2)

    def of(self, estimate: Estimates, *_: object) -> Floats:
        target = self.diagonal
        if not isinstance(estimate, Weighted):
            return squared_norms(estimate.matrices() - np.diag(target))
        vectors = estimate.vectors
        losses = squared_norms(vectors * (target[:, None] - estimate.weights[:, None, :]))
        if vectors.shape[2] < len(target):
            left_out = (1 - np.einsum("sik,sik->si", vectors, vectors)).clip(0)
            losses += (left_out * (target - np.reshape(estimate.rest, (-1, 1))) ** 2).sum(axis=1)
        return losses


class InverseError(MatrixError):
    """‖Ω̂ − UΛ⁻¹Uᵀ‖²_HS."""

    target = INVERSE


def squared_norms(matrices: Floats) -> Floats:
    norms: Floats = np.einsum("sij,sij->s", matrices, matrices)
    return norms
