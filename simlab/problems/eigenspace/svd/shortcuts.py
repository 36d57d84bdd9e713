"""The truncated SVD's losses in `model=svd`, without the p×q matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.hilbert import Truncation
from simlab.problems.eigenspace.model.losses.subspace import SubspaceLoss
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.routes.shortcuts import band
from simlab.problems.eigenspace.routes.shortcuts.shortcut import Shortcut
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.eigen import carries_target
from simlab.problems.eigenspace.svd import reduction
from simlab.problems.eigenspace.svd.observations import NoisyRectangle, signal_rank

_MANY_SPIKES = 20


@dataclass(frozen=True)
class RectangularBand(band.Band):
    """For a signal of low rank r.

    Below its first r rows X is pure noise, as a spiked sample's transpose is. So it turns into the
    same band, and only the triangular factor of those rows has another law.
    """

    valid = Valid(observations=(NoisyRectangle,))

    @classmethod
    def plan(cls, loss: SubspaceLoss, truncation: Truncation | None) -> Self | None:
        shortcut, model = cls(loss), loss.model
        if signal_rank(model.spectrum) == model.p or not shortcut.suits:
            return None
        # The band's cost grows like the fourth power of its width.
        is_narrow = shortcut.width < _MANY_SPIKES
        return shortcut if is_narrow or shortcut.seconds < reduction.seconds(model) else None

    @cached_property
    def _levels(self) -> Floats:
        """The root mean square of each level's rows, over the noise's."""
        model = self.loss.model
        assert isinstance(model.observation, NoisyRectangle)
        return np.sqrt(1 + (model.spectrum.values / model.observation.sigma) ** 2 / model.n)

    def _draw(self, chunk: Chunk, *_: object) -> tuple[Floats, Floats]:
        return chunk.shared("rectangular band", lambda: self._draw_below_signal(chunk))

    def _draw_below_signal(self, chunk: Chunk) -> tuple[Floats, Floats]:
        model, steps = self.loss.model, np.arange(self.width)
        top = reduction.reduced(model, chunk, self.width, model.n)
        top /= np.repeat(self._levels[:-1], model.spectrum.counts[:-1])[:, None]
        lower = np.asarray(np.linalg.qr(top.mT, mode="r")).mT
        # Entry k of a band's row is k places left of the diagonal. Places before 0 wrap to zeros.
        first_rows = np.ascontiguousarray(lower[:, steps[:, None], steps[:, None] - steps])
        vectors, outer = super()._draw(chunk, 0, first_rows)
        # The controls expect squares with the means q − row, which the pivots here lack.
        outer[:, steps, 0] = np.linalg.norm(top, axis=2) * np.sqrt(1 - steps / model.n)
        return vectors, outer


@dataclass(frozen=True)
class Reduced(Shortcut):
    """For any signal: the SVD of at most p + r columns, on the draws that the Bayes rule sees."""

    valid = Valid(observations=(NoisyRectangle,))
    order = 1

    @classmethod
    def plan(cls, loss: SubspaceLoss, truncation: Truncation | None) -> Self | None:
        seen = loss.model.depth <= draws.rank(loss.model)
        return cls(loss) if seen and carries_target(loss.model, squares=False) else None

    @property
    def route(self) -> Route:
        return reduction.route(self.loss.model, "reduced")

    @property
    def seconds(self) -> float:
        return reduction.seconds(self.loss.model)

    @property
    def memory(self) -> float:
        return reduction.memory(self.loss.model)

    @property
    def control_count(self) -> int:
        return 0

    def losses(self, chunk: Chunk) -> Floats:
        left = reduction.decomposition(self.loss.model, chunk).left
        return self.loss.of_basis(left[:, :, self.loss.model.indices])

    def controls(self, chunk: Chunk) -> Floats:
        return np.empty((chunk.size, 0))

    def means(self) -> Floats:
        return np.empty(0)
