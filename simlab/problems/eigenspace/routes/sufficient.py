"""Any estimator's data from the dense route, where the cost need not grow with n."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.routes.shortcuts.dense import Dense
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.data import Data, block_length, split


@dataclass(frozen=True, eq=False)
class DenseData(Data):
    """Data that start from the sufficient statistic. Rows are made only when needed.

    Attributes
    ----------
    whole, positions
        The chunk whose statistics are drawn together, and these replicates' places in it.
    """

    whole: Chunk = field(kw_only=True)
    positions: range = field(kw_only=True)

    @classmethod
    def route(cls, model: EigenspaceModel, aligned: bool) -> Route:
        return draws.dense_route(model, "dense" if aligned else "rotated")

    @classmethod
    def memory(cls, model: EigenspaceModel) -> float:
        return 2 * draws.dense_memory(model)

    @classmethod
    def blocks(
        cls, model: EigenspaceModel, chunk: Chunk, needs_rows: bool, **fields: Any
    ) -> Iterator[Data]:
        written_out = needs_rows or model.observation.is_garbled
        for start, block in split(chunk, block_length(model) if written_out else chunk.size):
            positions = range(start, start + block.size)
            yield cls(model, block, whole=chunk, positions=positions, **fields)

    @cached_property
    def truths(self) -> Frames:
        return Frames.of(self._mine(draws.true_columns(self.model, self.whole, self.prior)))

    def compressed_rows(self) -> Floats:
        if self.model.observation.is_garbled:
            return super().compressed_rows()
        white = self._mine(draws.white_factor(self._clean, self.whole)).mT
        return self.frames.turn(white * self.model.spectrum.roots)

    def compressed_shares(self, shares: int) -> Iterator[Floats]:
        """p rows for each share of X, with that share's XᵀX, for a few replicates at a time.

        They are in the true frame, so they suit an equivariant estimator alone.
        """
        step = max(2**18 // (shares * self.model.p**2), 1)
        for start in range(0, len(self.positions), step):
            positions = self.positions[start : start + step]
            yield draws.compressed_shares(self._clean, self.whole, positions, shares)

    def leading(self, count: int) -> Floats:
        if self.model.observation.is_garbled:
            return super().leading(count)
        partial = Dense(HilbertSchmidt(self._clean), self._clean)
        if count == partial.count and partial.is_partial:
            return self._turned(partial.eigenpairs(self.whole)[1])
        return self._turned(draws.decomposition(self._clean, self.whole).vectors[:, :, :count])

    def eigensystem(self) -> draws.Decomposition:
        if self.model.observation.is_garbled:
            return super().eigensystem()
        whole = draws.decomposition(self._clean, self.whole)
        return replace(whole, values=self._mine(whole.values), vectors=self._turned(whole.vectors))

    def _informative_rows(self) -> Floats:
        if self.model.observation.is_garbled or self.model.observation.symmetric:
            return super()._informative_rows()
        return self.compressed_rows()

    def _clean_draw(self) -> Floats:
        if not self.model.observation.symmetric:
            return draws.rows(self._clean, self.whole, self.positions, self.frames)
        matrices = self.whole.shared("observed", lambda: draws.observed(self._clean, self.whole))
        return self.frames.turn_symmetric(self._mine(matrices))

    @cached_property
    def _clean(self) -> EigenspaceModel:
        return self.model.seen_through(self.model.observation.clean)

    def _turned(self, vectors: Floats) -> Floats:
        return self.frames.turn(self._mine(vectors).mT).mT

    def _mine(self, batch: Floats) -> Floats:
        return batch[self.positions.start : self.positions.stop]
