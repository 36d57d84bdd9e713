"""The squared Frobenius error of an estimate of the p×q signal U·diag(s)·Vᵀ, or of its inverse.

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
        rows, signal = estimate.matrices(), self._signal(chunk)
        rank = signal.shape[2]
        return squared_norms(rows[:, :, :rank] - signal) + squared_norms(rows[:, :, rank:])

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


def rectangle_of(loss: Loss) -> NoisyRectangle:
    """The clean observation of a cell of `model=svd`."""
    clean = loss.model.observation.clean
    assert isinstance(clean, NoisyRectangle)
    return clean
