"""PCA on the dense route's draws, with only as many eigenvectors as the target needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.hilbert import Truncation
from simlab.problems.eigenspace.model.losses.subspace import SubspaceLoss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.routes.pairs import PairLosses
from simlab.problems.eigenspace.routes.shortcuts.shortcut import Shortcut
from simlab.problems.eigenspace.routes.shortcuts.window import window
from simlab.problems.eigenspace.sampling import draws

# The errors allowed in an eigenvector, as shares of its sampling error. They have random signs, so
# the risk moves by their squares.
_FROM_STOPPING, _FROM_ROUNDING = 1e-6, 1e-3


@dataclass(frozen=True)
class Dense(Shortcut):
    """The losses of PCA, with the tail of an infinite spectrum if there is a `truncation`.

    The loss's model may be a window of the `whole`, with eigenvalues e^`log_scale` times smaller.
    """

    valid = Valid(observations=draws.OBSERVATIONS)
    order = 2

    whole: EigenspaceModel
    log_scale: float = 0.0
    truncation: Truncation | None = None

    @classmethod
    def plan(cls, loss: SubspaceLoss, truncation: Truncation | None) -> Shortcut | None:
        model, log_scale = window(loss.model, keep_head=loss.weighs_levels)
        draws.require_range(model)
        if model.observation.has_t_rows:
            draws.require_rows(model)
        return cls(replace(loss, model=model), loss.model, log_scale, truncation)

    @property
    def ceiling(self) -> float:
        whole = replace(self.loss, model=self.whole)
        return (self.truncation.widened(whole) if self.truncation else whole).ceiling

    @cached_property
    def route(self) -> Route:
        name = "dense" if self.loss.model is self.whole else "window"
        return draws.dense_route(self.loss.model, name + ("+tail" if self.truncation else ""))

    @property
    def memory(self) -> float:
        model = self.loss.model
        if self._is_thin:
            rows = max(model.n, self.count)
            return costs.array_bytes(self.route.largest_chunk, rows, model.p, copies=12)
        return draws.dense_memory(model)

    @property
    def control_count(self) -> int:
        return int(not self.loss.model.observation.has_t_rows)

    def controls(self, chunk: Chunk) -> Floats:
        return self.pairs(self.draw(chunk))

    def means(self) -> Floats:
        return self.pairs.mean()

    @cached_property
    def pairs(self) -> PairLosses:
        return PairLosses(self.loss)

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
            return self.loss.of_basis(vectors[:, :, indices])
        with np.errstate(divide="ignore"):
            logs = np.log(values[:, indices]) + self.log_scale
        # Each vector puts its share of squared length on a separate direction in the tail.
        shares = self.truncation.shares(self.whole.n, logs)[:, None]
        parts = vectors[:, :, indices] * np.sqrt(1 - shares), np.eye(len(indices)) * np.sqrt(shares)
        return self.truncation.widened(self.loss).of_basis(np.concatenate(parts, axis=1))

    @cached_property
    def is_partial(self) -> bool:
        """Whether the Lanczos method is quicker than a full decomposition, and accurate enough."""
        model, count = self.loss.model, self.count
        if model.p < 6 or 2 * count > model.p or count > draws.rank(model):
            return False
        return self.rounding < _FROM_ROUNDING * self.sampling_error

    @property
    def sampling_error(self) -> float:
        """The noise that couples the last eigenvector to the next, in the kernel's units."""
        model, roots = self.loss.model, self.loss.model.spectrum.roots
        if model.observation.matrix_noise:
            return 1.0
        return float(roots[self.count] / roots[self.count - 1] / math.sqrt(model.n))

    @property
    def rounding(self) -> float:
        """The least residual that can be reached, in the same units."""
        model, spectrum = self.loss.model, self.loss.model.spectrum
        if sigma := model.observation.matrix_noise:
            return 4e-15 * float(np.ptp(spectrum.values)) / sigma
        return 4e-15 * float(spectrum.roots[0] / spectrum.roots[self.count - 1]) ** 2

    @property
    def seconds(self) -> float:
        model = self.loss.model
        if not self.is_partial and not self._is_thin:
            gram = costs.product(model.p, model.p, model.p)
            return draws.dense_seconds(model) + gram + costs.decomposition(model.p, model.p)
        steps, rank = 2 * self.count + 8, draws.rank(model)
        solving = 2 * costs.product(rank + steps, model.p, 1) + self.count * costs.LOOKUP
        return draws.dense_seconds(model) + steps * solving

    @property
    def count(self) -> int:
        """The number of eigenvectors up to the target's last."""
        return self.loss.model.depth

    def draw(self, chunk: Chunk) -> Floats:
        """The transposed white factor of a sample, or the noise of a noisy matrix."""
        return draws.white_draw(self.loss.model, chunk)

    @property
    def unseen(self) -> int:
        """The number of observations whose rows of the factor `draw` leaves out."""
        return 0

    def fallback(self, chunk: Chunk) -> draws.Decomposition:
        """A direct decomposition, for when the Lanczos method is unsuitable or has failed."""
        if self._is_thin:
            return draws.thin_decomposition(self.loss.model, chunk, self.count)
        return draws.decomposition(self.loss.model, chunk)

    @property
    def _is_thin(self) -> bool:
        model = self.loss.model
        return 2 * max(draws.rank(model), self.count) + 10 <= model.p

    def _leading(self, chunk: Chunk) -> tuple[Floats, Floats]:
        from simlab.problems.eigenspace.sampling.lanczos_kernel import leading_vectors

        model, spectrum = self.loss.model, self.loss.model.spectrum
        if sigma := model.observation.matrix_noise:
            scales, unit = (spectrum.eigenvalues - spectrum.values[-1]) / sigma, sigma
        else:
            scales, unit = spectrum.roots / spectrum.roots[0], spectrum.values[0]
        values, rows = (
            np.zeros((chunk.size, self.count)),
            np.empty((chunk.size, self.count, model.p)),
        )
        trusted = leading_vectors(
            np.ascontiguousarray(self.draw(chunk)),
            scales,
            not model.observation.symmetric,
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
