"""PCA for w spikes over a flat bulk, at a cost that hardly depends on p.

The bulk's law is unchanged by rotations, and so is the loss. Rotating it a column at a time turns
the data into a band matrix with w subdiagonals of independent entries, whose first w coordinates
are still the spikes.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.hilbert import Truncation
from simlab.problems.eigenspace.model.losses.subspace import SubspaceLoss
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.routes.shortcuts.dense import Dense
from simlab.problems.eigenspace.routes.shortcuts.lazy import Lazy
from simlab.problems.eigenspace.routes.shortcuts.shortcut import Shortcut
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.tilt import MAX_FREEDOM
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

# Below this the dense route is cheap, and pairs PCA with the optimal risk.
_LEAST_P = 64
_MANY_SPIKES = 20
_CONTROL_BLOCKS, _CONTROL_GROUPS = 5, 3
_NONE = np.empty((0, 0, 0))


@dataclass(frozen=True)
class Band(Shortcut):
    """The losses of PCA on the band route, and controls for them."""

    valid = Valid(observations=(GaussianSample, NoisyMatrix))

    @classmethod
    def plan(cls, loss: SubspaceLoss, truncation: Truncation | None) -> Self | None:
        band, p = cls(loss), loss.model.p
        if not band.suits:
            return None
        if band.width < _MANY_SPIKES or p > 1000 * band.width:
            return band
        # The band's cost grows like the fourth power of its width. The other routes' estimates of
        # their cost are optimistic, hence the factor of 3.
        other = Lazy.plan(loss, truncation) or Dense.plan(loss, truncation)
        return None if other and 3 * other.seconds < band.seconds else band

    @property
    def suits(self) -> bool:
        """Whether the bulk is long beside the band's width, and no digits would be lost."""
        return self.loss.model.p >= max(_LEAST_P, 10 * self.width) and self._keeps_its_digits

    @cached_property
    def width(self) -> int:
        return self.loss.model.spectrum.above_bulk

    @cached_property
    def _rows(self) -> int:
        """The sample's size, which the kernel takes as 0 for a noisy matrix."""
        return 0 if self.loss.model.observation.symmetric else self.loss.model.n

    @cached_property
    def _levels(self) -> Floats:
        """Each level's standard deviation over the bulk's, or its excess in units of σ."""
        model, spectrum = self.loss.model, self.loss.model.spectrum
        if sigma := model.observation.matrix_noise:
            return np.asarray((spectrum.values - spectrum.values[-1]) / sigma)
        return np.asarray(np.exp(np.minimum(spectrum.logs - spectrum.logs[-1], 600) / 2))

    @property
    def _keeps_its_digits(self) -> bool:
        if not self._rows:
            return bool(self._levels[0] < 1e50)
        # The band holds FFᵀ, whose rounding would hide a pivot that is small and decides the risk.
        ample = self.width == 1 or self._rows >= self.width + MAX_FREEDOM
        return bool(2 * math.log(self._levels[0]) < (115 if ample else 23))

    def losses(self, chunk: Chunk) -> Floats:
        vectors = self._draw(chunk)[0].mT
        if vectors.shape[2] < self.width:
            vectors = self._completed(vectors, chunk)
        return self._reduced.of_basis(vectors[:, :, self._reduced.model.indices])

    @cached_property
    def route(self) -> Route:
        # From whole numbers alone, so that every CPU cuts the same chunks.
        blocks = 10 * round((draws.rank(self.loss.model) / self.width) ** (1 / 3)) + 8
        work = blocks * self.width**2 * (150 + 20 * self.width + self.width**2)
        largest = min(max(4 * 10**8 // work, 1), 4096)
        return Route("band", ["band", *draws.law(self.loss.model)], min(32, largest), largest)

    @property
    def seconds(self) -> float:
        width = self.width
        entry = 5 * costs.GAMMA_DRAW + (20 * width + width**2) * costs.STEP
        return self._length * width * entry

    @property
    def memory(self) -> float:
        width = self.width
        band = costs.array_bytes(self._length, width, copies=16)
        return band + costs.array_bytes(self.route.largest_chunk, width, width, copies=40)

    @cached_property
    def _length(self) -> float:
        """Roughly the rows that the weakest spike's eigenvector reaches."""
        model, width = self.loss.model, self.width
        weakest = self._levels[-2]
        signal = (weakest**2 - 1) * math.sqrt(self._rows) if self._rows else weakest
        strength = signal / math.sqrt(model.p)
        at_the_edge = 10 * (draws.rank(model) / width) ** (1 / 3)
        blocks = min(12 / math.log(strength), at_the_edge) if strength > 1 else at_the_edge
        return float(width * (blocks + 8))

    def impose(self, chunk: Chunk, row: int, pivots: Floats) -> None:
        self._draw(chunk, row, pivots[:, :, None].copy())

    def _draw(self, chunk: Chunk, row: int = 0, pivots: Floats = _NONE) -> tuple[Floats, Floats]:
        def draw() -> tuple[Floats, Floats]:
            from simlab.problems.eigenspace.routes.shortcuts.band_kernel import reduced_vectors

            model, n = self.loss.model, self._rows
            angle = 1 / (self._levels[0] * math.sqrt(model.n))
            spikes = np.repeat(self._levels[:-1], model.spectrum.counts[:-1])
            reduced = np.empty((chunk.size, min(n or len(spikes), len(spikes)), 2 * len(spikes)))
            outer = np.empty((chunk.size, len(self._groups), 2))
            tolerance = 1e-7 * min(angle, 0.01)
            rng = chunk.rng("band")
            reduced_vectors(rng, spikes, model.p, n, row, pivots, tolerance, reduced, outer)
            return reduced, outer

        return chunk.shared("band", draw)

    def _completed(self, vectors: Floats, chunk: Chunk) -> Floats:
        """With fewer observations than spikes, add uniform vectors from the null space."""
        (size, height, rank), width = vectors.shape, self.width
        rng, missing = chunk.rng("null space"), width - rank
        # The Gaussian coordinates outside the 2w at hand matter only through their Wishart factor.
        outside = draws.bartlett(rng, size, self.loss.model.p - height, missing, missing)
        gaussian = np.concatenate([rng.standard_normal((size, height, missing)), outside], axis=1)
        return draws.completed(np.pad(vectors, [(0, 0), (0, missing), (0, 0)]), gaussian)

    @cached_property
    def _reduced(self) -> SubspaceLoss:
        """The loss in the few dimensions that the vectors span."""
        model, width = self.loss.model, self.width
        counts = model.spectrum.counts.copy()
        counts[-1] = width + max(width - draws.rank(model), 0)
        # A target that holds the bulk has the loss of its complement.
        chosen = np.repeat(model.in_target[:-1] != model.in_target[-1], counts[:-1])
        spectrum = Spectrum(model.spectrum.values, model.spectrum.logs, counts)
        reduced = dataclasses.replace(model, spectrum=spectrum, indices=np.flatnonzero(chosen))
        return dataclasses.replace(self.loss, model=reduced)

    def controls(self, chunk: Chunk) -> Floats:
        """Centred sums of the first χ² entries, in which the loss is nearly linear."""
        model, outer = self.loss.model, self._draw(chunk)[1]
        rows, width = np.arange(len(self._groups)), self.width
        diagonal = outer[:, :, 0] ** 2 - (model.n - rows) if self._rows else outer[:, :, 0]
        lowest = outer[:, width:, 1] ** 2 - (model.p - rows[width:])
        sums = self._groups[:, None] == np.unique(self._groups)
        later = sums[width:, ~sums[:width].any(axis=0)]
        return np.concatenate([diagonal @ sums, lowest @ later], axis=1)

    def means(self) -> Floats:
        return np.zeros(self.control_count)

    @property
    def control_count(self) -> int:
        return len(set(self._groups)) + len(set(self._groups[self.width :]))

    @cached_property
    def _groups(self) -> Integers:
        """Which control each of the first rows joins: one for each block and kind of spike."""
        counts = self.loss.model.spectrum.counts[:-1]
        blocks = min(_CONTROL_BLOCKS, draws.rank(self.loss.model) // self.width)
        levels = np.repeat(np.arange(len(counts)), counts)
        kinds = np.minimum(len(counts) - 1 - levels, _CONTROL_GROUPS - 1)
        groups: Integers = _CONTROL_GROUPS * np.arange(blocks)[:, None] + kinds
        return groups.ravel()
