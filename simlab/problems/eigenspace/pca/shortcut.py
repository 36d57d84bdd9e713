"""What a route to PCA's losses provides, and how their variance is then reduced."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.controls import Controlled, pilot_chunks
from simlab.montecarlo.protocol import Columns, Route, Simulation
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.pca.tilt import Tilt


@dataclass(frozen=True)
class Shortcut(ABC):
    """Losses with exactly the law of plain PCA's, and control variates for them."""

    loss: Loss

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

    @abstractmethod
    def impose(self, chunk: Chunk, row: int, pivots: Floats) -> object:
        """Draw a new chunk whose white factor has these diagonal entries, (size, k), from `row`."""

    def simulation(self, truths: tuple[str, ...], ceiling: float) -> Simulation:
        tilt = Tilt.of(self.loss.model)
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
            ceiling=ceiling,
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
