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
from simlab.problems.eigenspace.pairs import PairLosses
from simlab.problems.eigenspace.pca.plain import PlainPCA
from simlab.problems.eigenspace.pca.shortcut import Shortcut

# The errors allowed in an eigenvector, as shares of its sampling error. They have random signs, so
# the risk moves by their squares.
_FROM_STOPPING, _FROM_ROUNDING = 1e-6, 1e-3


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
        model = self.loss.model
        if self._is_thin:
            return 8.0 * 12 * self.route.largest_chunk * model.p * max(model.n, self.count)
        return draws.dense_memory(model)

    @property
    def control_count(self) -> int:
        return int(self.loss.model.df is None)

    def controls(self, chunk: Chunk) -> Floats:
        return self.pairs(self.draw(chunk))

    def means(self) -> Floats:
        return self.pairs.mean()

    @cached_property
    def pairs(self) -> PairLosses:
        return PairLosses(self.loss)

    def impose(self, chunk: Chunk, row: int, pivots: Floats) -> None:
        rows = row + np.arange(pivots.shape[1])
        draws.white_factor(self.loss.model, chunk)[:, rows, rows] = pivots

    def eigenpairs(self, chunk: Chunk) -> tuple[Floats, Floats]:
        """The leading eigenvalues and eigenvectors, at least up to the target's last."""
        if self.is_partial:
            return chunk.shared(("leading", self.count), lambda: self._leading(chunk))
        full = self.fallback(chunk)
        return full.values, full.vectors

    def losses(self, chunk: Chunk) -> Floats:
        values, vectors = self.eigenpairs(chunk)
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
        model, count = self.loss.model, self.count
        if model.p < 6 or 2 * count > model.p or (model.sigma is None and count > model.n):
            return False
        return self.rounding < _FROM_ROUNDING * self.sampling_error

    @property
    def sampling_error(self) -> float:
        """The noise that couples the last eigenvector to the next, in the kernel's units."""
        model, roots = self.loss.model, self.loss.model.spectrum.roots
        if model.sigma is not None:
            return 1.0
        return float(roots[self.count] / roots[self.count - 1] / math.sqrt(model.n))

    @property
    def rounding(self) -> float:
        """The least residual that can be reached, in the same units."""
        model, spectrum = self.loss.model, self.loss.model.spectrum
        if model.sigma is not None:
            return 4e-15 * float(spectrum.values[0] - spectrum.values[-1]) / model.sigma
        return 4e-15 * float(spectrum.roots[0] / spectrum.roots[self.count - 1]) ** 2

    @property
    def seconds(self) -> float:
        model = self.loss.model
        if not self.is_partial and not self._is_thin:
            return PlainPCA(model).seconds
        steps, rank = 2 * self.count + 8, model.p if model.sigma else min(model.n, model.p)
        solving = 2e-10 * model.p * (rank + steps) + 1e-7 * self.count
        return draws.dense_seconds(model) + steps * solving

    @property
    def count(self) -> int:
        """The number of eigenvectors up to the target's last."""
        return int(self.loss.model.indices[-1]) + 1

    def draw(self, chunk: Chunk) -> Floats:
        """The white factor, transposed, or the noise."""
        return draws.white_draw(self.loss.model, chunk)

    @property
    def unseen(self) -> int:
        """The observations whose rows of the factor `draw` leaves out."""
        return 0

    def fallback(self, chunk: Chunk) -> draws.Decomposition:
        """The slower and surer way."""
        if self._is_thin:
            return draws.thin_decomposition(self.loss.model, chunk, self.count)
        return draws.decomposition(self.loss.model, chunk)

    @property
    def _is_thin(self) -> bool:
        model = self.loss.model
        return model.sigma is None and 2 * max(model.n, self.count) + 10 <= model.p

    def _leading(self, chunk: Chunk) -> tuple[Floats, Floats]:
        from simlab.problems.eigenspace.pca.lanczos import leading_vectors

        model, spectrum = self.loss.model, self.loss.model.spectrum
        if model.sigma is None:
            scales, unit = spectrum.roots / spectrum.roots[0], spectrum.values[0]
        else:
            scales, unit = (spectrum.eigenvalues - spectrum.values[-1]) / model.sigma, model.sigma
        values, rows = (
            np.zeros((chunk.size, self.count)),
            np.empty((chunk.size, self.count, model.p)),
        )
        trusted = leading_vectors(
            np.ascontiguousarray(self.draw(chunk)),
            scales,
            model.sigma is None,
            self.unseen,
            chunk.rng("unseen") if self.unseen else None,
            max(_FROM_STOPPING * self.sampling_error, self.rounding),
            values,
            rows,
        )
        values *= unit
        if not trusted.all():
            full = self.fallback(chunk)
            values[~trusted] = full.values[~trusted, : self.count]
            rows[~trusted] = full.vectors[~trusted, :, : self.count].mT
        return values, rows.mT
