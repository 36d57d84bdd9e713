"""PCA on the dense route's draws, with only as many eigenvectors as the target needs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.hilbert import Truncation
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.pca.pairs import PairLosses
from simlab.problems.eigenspace.pca.plain import PlainPCA
from simlab.problems.eigenspace.pca.shortcut import Shortcut

# The error allowed in an eigenvector, as a share of its sampling error.
_ACCURACY = 1e-6


@dataclass(frozen=True)
class Dense(Shortcut):
    """The losses of PCA, with the tail of an infinite spectrum if there is a `truncation`.

    The loss's model may be a window of the `whole`, with eigenvalues e^`log_scale` times smaller.
    """

    whole: Model
    log_scale: float
    truncation: Truncation | None

    @cached_property
    def route(self) -> Route:
        name = "dense" if self.loss.model is self.whole else "window"
        return draws.dense_route(self.loss.model, name + ("+tail" if self.truncation else ""))

    @property
    def memory(self) -> float:
        return draws.dense_memory(self.loss.model)

    @property
    def control_count(self) -> int:
        return int(self.loss.model.df is None)

    def controls(self, chunk: Chunk) -> Floats:
        return self._pairs(chunk)

    def means(self) -> Floats:
        return self._pairs.mean()

    @cached_property
    def _pairs(self) -> PairLosses:
        return PairLosses(self.loss)

    def impose(self, chunk: Chunk, row: int, pivots: Floats) -> None:
        rows = row + np.arange(pivots.shape[1])
        draws.white_factor(self.loss.model, chunk)[:, rows, rows] = pivots

    def losses(self, chunk: Chunk) -> Floats:
        if self.is_partial:
            key = ("leading", self._count)
            values, vectors = chunk.shared(key, lambda: self._leading(chunk))
        else:
            full = draws.decomposition(self.loss.model, chunk)
            values, vectors = full.values, full.vectors
        indices = self.loss.model.indices
        if self.truncation is None:
            return self.loss.of_basis(vectors[:, :, indices], chunk)
        with np.errstate(divide="ignore"):
            logs = np.log(values[:, indices]) + self.log_scale
        # Each vector leans into a direction of its own in the tail.
        shares = self.truncation.shares(self.whole.n, logs)[:, None]
        parts = vectors[:, :, indices] * np.sqrt(1 - shares), np.eye(len(indices)) * np.sqrt(shares)
        return self.truncation.widened(self.loss).of_basis(np.concatenate(parts, axis=1), chunk)

    @cached_property
    def is_partial(self) -> bool:
        """Whether the Lanczos method is quicker than a full decomposition, and accurate enough."""
        model, count = self.loss.model, self._count
        if model.p < 6 or 2 * count > model.p:
            return False
        if model.sigma is not None:
            values = model.spectrum.values
            return bool(values[0] - values[-1] < 1e8 * model.sigma)
        roots = model.spectrum.roots
        return bool(
            count <= model.n and 1e-14 * roots[0] ** 2 < self._tolerance * roots[count - 1] ** 2
        )

    @property
    def seconds(self) -> float:
        model = self.loss.model
        if not self.is_partial:
            return PlainPCA(model).seconds
        steps = 2 * self._count + 8
        solving = 1.5e-10 * model.p * (model.p + steps) + 1e-7 * self._count
        return draws.dense_seconds(model) + steps * solving

    @property
    def _count(self) -> int:
        return int(self.loss.model.indices[-1]) + 1

    @cached_property
    def _tolerance(self) -> float:
        """The residual that `_ACCURACY` allows: in units of σ, or of the last eigenvalue found."""
        model = self.loss.model
        if model.sigma is not None:
            return _ACCURACY
        roots = model.spectrum.roots
        return float(_ACCURACY * roots[self._count] / roots[self._count - 1] / math.sqrt(model.n))

    def _leading(self, chunk: Chunk) -> tuple[Floats, Floats]:
        from simlab.problems.eigenspace.pca.lanczos import leading_vectors

        model, spectrum = self.loss.model, self.loss.model.spectrum
        if model.sigma is None:
            matrices = np.ascontiguousarray(draws.white_factor(model, chunk).mT)
            scales, unit = spectrum.roots / spectrum.roots[0], spectrum.values[0]
        else:
            matrices = draws.noise(model, chunk)
            scales, unit = (spectrum.eigenvalues - spectrum.values[-1]) / model.sigma, model.sigma
        values = np.zeros((chunk.size, self._count))
        rows, trusted = np.empty((*values.shape, model.p)), np.empty(chunk.size, dtype=bool)
        leading_vectors(
            matrices, scales, model.sigma is None, self._tolerance, values, rows, trusted
        )
        values *= unit
        if not trusted.all():
            full = draws.decomposition(model, chunk)
            values[~trusted] = full.values[~trusted, : self._count]
            rows[~trusted] = full.vectors[~trusted, :, : self._count].mT
        return values, rows.mT
