"""The error of an estimate of the p×q signal U·diag(s)·Vᵀ, or of its inverse.

Like the data, estimates are held as q rows of length p. So the signal is V·diag(s)·Uᵀ here, and its
inverse, V·diag(1/s)·Uᵀ, is the right way round already.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.estimates import Estimates
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.matrix import WholeMatrix, squared_norms
from simlab.problems.eigenspace.model.losses.spectral import SpectralLoss
from simlab.problems.eigenspace.model.targets import INVERSE_SIGNAL, SIGNAL
from simlab.problems.eigenspace.svd.observations import NoisyRectangle, signal_rank
from simlab.users.measures import Pair


class SignalError(WholeMatrix):
    """‖M̂ − U·diag(s)·Vᵀ‖²_HS."""

    target = SIGNAL

    @property
    def ceiling(self) -> float:
        return float(4 * self.model.spectrum.counts @ self.levels**2)

    def of(self, estimate: Estimates, chunk: Chunk, _: Callable[[], Frames]) -> Floats:
        return squared_norms(self.errors(estimate, chunk))

    def errors(self, estimate: Estimates, chunk: Chunk) -> Floats:
        """The estimates less the signal, (size, q, p)."""
        errors, signal = estimate.matrices().copy(), self._signal(chunk)
        errors[:, :, : signal.shape[2]] -= signal
        return errors

    def pairs(self, estimate: Estimates, chunk: Chunk, frames: Frames) -> Pair:
        signal = self._signal(chunk)
        padded = np.pad(signal, [(0, 0), (0, 0), (0, self.model.p - signal.shape[2])])
        both = [frames.turn(rows) for rows in (estimate.matrices(), padded)]
        estimates, truths = (rows if self.is_inverse else rows.mT for rows in both)
        return lambda position: (estimates[position], truths[position])

    def _signal(self, chunk: Chunk) -> Floats:
        """V·diag(y), (size, q, rank), drawn again from the stream that gave the data."""
        spectrum, clean = self.model.spectrum, rectangle_of(self)
        right = clean.right_vectors(spectrum, chunk.size, chunk.rng("data"))
        return right * self.diagonal[: signal_rank(spectrum)]


@dataclass(frozen=True, eq=False)
class InverseSignalError(SignalError):
    """‖M̂ − V·diag(1/s)·Uᵀ‖²_HS."""

    target = INVERSE_SIGNAL

    def __post_init__(self) -> None:
        if self.model.p != self.model.n:
            raise InvalidCell(
                f"A {self.model.p}×{self.model.n} matrix has no inverse. Make q equal to p, or "
                "choose target=matrix."
            )
        super().__post_init__()


class SignalOperatorError(SpectralLoss):
    """‖M̂ − U·diag(s)·Vᵀ‖²_op."""

    name, target, frobenius = "operator", SIGNAL, SignalError

    @property
    def ceiling(self) -> float:
        return float(4 * abs(self.standard.levels).max() ** 2)

    def of(self, estimate: Estimates, chunk: Chunk, _: Callable[[], Frames]) -> Floats:
        assert isinstance(self.standard, SignalError)
        errors = self.standard.errors(estimate, chunk)
        return np.asarray(np.linalg.matrix_norm(errors, ord=2) ** 2)


class InverseSignalOperatorError(SignalOperatorError):
    """‖M̂ − V·diag(1/s)·Uᵀ‖²_op."""

    target, frobenius = INVERSE_SIGNAL, InverseSignalError


def rectangle_of(loss: Loss) -> NoisyRectangle:
    """The clean observation of a cell of `model=svd`."""
    clean = loss.model.observation.clean
    assert isinstance(clean, NoisyRectangle)
    return clean
