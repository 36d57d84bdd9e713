"""What a quick route to PCA's losses provides, and how their variance is then reduced."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.controls import Controlled, pilot_chunks
from simlab.montecarlo.protocol import Columns, Route, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.features import found_in
from simlab.problems.eigenspace.model.hilbert import Truncation
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.subspace import SubspaceLoss
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.rare import require_light_tails
from simlab.problems.eigenspace.sampling.tilt import Tilt


def quickest(loss: Loss, truncation: Truncation | None = None) -> "Shortcut | None":
    """The first shortcut that is valid for this loss and worth taking, if any is."""
    if not isinstance(loss, SubspaceLoss):
        return None
    kinds = sorted(found_in("routes.shortcuts", Shortcut), key=lambda kind: kind.order)
    plans = (kind.plan(loss, truncation) for kind in kinds if loss.fits(kind.valid))
    return next(filter(None, plans), None)


@dataclass(frozen=True)
class Shortcut(ABC):
    """Losses with exactly the law of `pca`'s on the plain route, and control variates for them.

    PCA is equivariant, so a shortcut takes U to be the identity.

    Attributes
    ----------
    order
        Shortcuts with a lower order are tried first.
    """

    valid: ClassVar[Valid]
    order: ClassVar[int] = 0

    loss: SubspaceLoss

    @classmethod
    @abstractmethod
    def plan(cls, loss: SubspaceLoss, truncation: Truncation | None) -> "Shortcut | None":
        """The shortcut for parts that it is valid for, or None if it does not suit their sizes."""

    @property
    @abstractmethod
    def route(self) -> Route: ...

    @property
    @abstractmethod
    def seconds(self) -> float: ...

    @property
    @abstractmethod
    def memory(self) -> float: ...

    @property
    @abstractmethod
    def control_count(self) -> int: ...

    @abstractmethod
    def losses(self, chunk: Chunk) -> Floats: ...

    @abstractmethod
    def controls(self, chunk: Chunk) -> Floats:
        """(size, control_count)."""

    @abstractmethod
    def means(self) -> Floats:
        """The controls' exact means."""

    def impose(self, chunk: Chunk, row: int, pivots: Floats) -> None:
        """As `draws.impose`. Only shortcuts for samples of rows are asked for it."""
        draws.impose(self.loss.model, chunk, row, pivots)

    @property
    def ceiling(self) -> float:
        return self.loss.ceiling

    def simulation(self, truths: tuple[str, ...]) -> Simulation:
        require_light_tails(self.loss.model)
        tilt = Tilt.of(self.loss)
        pilot = pilot_chunks(self.seconds, self.control_count, self.route.largest_chunk)
        if tilt is None:
            controlled = Controlled(self.losses, self.controls, self.means, pilot)
        else:
            controlled = self._tilted(tilt, pilot)

        def run(chunk: Chunk) -> Columns:
            columns = controlled.run(chunk)
            return (
                {"loss": self.losses(chunk), "estimate": risk_column(columns)} if tilt else columns
            )

        return Simulation(
            self.route,
            truths,
            run,
            seconds=self.seconds * (2 if tilt else 1),
            memory=self.memory * (2 if tilt else 1),
            ceiling=self.ceiling,
            traits=("projection",),
            tune=controlled.tune if self.control_count else None,
            tunes_to_precision=self.control_count > 0,
            threads=True,
        )

    def _tilted(self, tilt: Tilt, pilot: tuple[int, ...]) -> Controlled:
        """Weighted losses and controls. The weight is one more control."""

        def losses(chunk: Chunk) -> Floats:
            tilted, weights = tilt.draw(chunk, self.impose)
            return weights * self.losses(tilted)

        def controls(chunk: Chunk) -> Floats:
            tilted, weights = tilt.draw(chunk, self.impose)
            return np.column_stack([weights[:, None] * self.controls(tilted), weights])

        return Controlled(losses, controls, lambda: np.append(self.means(), 1), pilot)
