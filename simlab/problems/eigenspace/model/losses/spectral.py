"""Losses of a whole matrix by the eigenvalues of its error: the operator norm, and Stein's."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell, Unsupported
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.estimates import Estimates
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.matrix import InverseError, MatrixError, WholeMatrix
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX
from simlab.users.measures import Pair

# Rounding errors are 1e-16 of the largest eigenvalue, and sampling errors 1/√n of the least.
_MOST_CONDITION = 1e12
# Beside the largest, an eigenvalue this small is a zero that was rounded.
_SINGULAR = 1e-14


@dataclass(frozen=True, eq=False)
class SpectralLoss(Loss):
    """Another way to score the target of the squared Frobenius error `frobenius`."""

    frobenius: ClassVar[type[WholeMatrix]]

    def __post_init__(self) -> None:
        _ = self.standard  # It refuses a target that does not exist.

    @cached_property
    def standard(self) -> WholeMatrix:
        return self.frobenius(self.model)

    @property
    def diagonal(self) -> Floats:
        return self.standard.diagonal

    def pairs(self, estimate: Estimates, chunk: Chunk, frames: Frames) -> Pair:
        return self.standard.pairs(estimate, chunk, frames)

    def fits(self, valid: Valid) -> bool:
        """What is valid for any loss of a whole matrix was derived for the Frobenius error."""
        return self.name in valid.losses and super().fits(valid)


class MatrixOperatorError(SpectralLoss):
    """‖Σ̂ − UΛUᵀ‖²_op."""

    name, target, frobenius = "operator", MATRIX, MatrixError

    @property
    def ceiling(self) -> float:
        return float(np.ptp(self.standard.levels) ** 2)

    def of(self, estimate: Estimates, *_: object) -> Floats:
        errors = np.linalg.eigvalsh(estimate.matrices() - np.diag(self.diagonal))
        return np.asarray(abs(errors).max(axis=1) ** 2)


class InverseOperatorError(MatrixOperatorError):
    """‖Ω̂ − UΛ⁻¹Uᵀ‖²_op."""

    target, frobenius = INVERSE, InverseError


class SteinLoss(SpectralLoss):
    """tr(Σ̂Σ⁻¹) − log det(Σ̂Σ⁻¹) − p, where Σ is the target."""

    name, target, frobenius = "stein", MATRIX, MatrixError
    degree = 1

    def __post_init__(self) -> None:
        levels = self.standard.levels
        if levels.min() <= 0:
            raise InvalidCell(
                f"loss=stein needs positive eigenvalues, and one is {levels.min():g}. Raise noise "
                "above 0, or use loss=hs."
            )
        if levels.max() / levels.min() * math.sqrt(self.model.n) > _MOST_CONDITION:
            raise InvalidCell(
                "loss=stein weighs the least eigenvalue like the largest, and double precision "
                "cannot resolve its error here. Make the spectrum less steep, or lower n."
            )

    @property
    def ceiling(self) -> float:
        return math.inf

    def of(self, estimate: Estimates, *_: object) -> Floats:
        target = self.diagonal
        scales = np.sqrt(np.outer(target, target))
        # The eigenvalues of Σ̂Σ⁻¹ less 1, so that small errors keep their digits.
        errors = np.linalg.eigvalsh((estimate.matrices() - np.diag(target)) / scales)
        if (1 + errors[:, 0] <= _SINGULAR * self.model.p * (1 + abs(errors[:, -1]))).any():
            raise Unsupported(
                "its estimate is not positive definite, so Stein's loss is infinite; use an "
                "estimator that shrinks, or loss=operator"
            )
        return np.asarray((errors - np.log1p(errors)).sum(axis=1))


class InverseSteinLoss(SteinLoss):
    """tr(Ω̂Σ) − log det(Ω̂Σ) − p."""

    target, frobenius = INVERSE, InverseError
