"""PCA for w spikes over a flat bulk, at a cost that hardly depends on p.

The bulk's law is unchanged by rotations, and so is the loss. Rotating it a column at a time turns
the data into a band matrix with w subdiagonals of independent entries, whose first w coordinates
are still the spikes.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.model import Model, Spectrum
from simlab.problems.eigenspace.pca.shortcut import Shortcut
from simlab.problems.eigenspace.pca.tilt import MAX_FREEDOM

# Below this the dense route is cheap, and pairs PCA with the optimal risk.
_LEAST_P = 64
_CONTROL_BLOCKS, _CONTROL_GROUPS = 5, 3
_NONE = np.empty((0, 0))


def suits(model: Model) -> bool:
    """Whether the model has a band form that is worth using."""
    spectrum, width = model.spectrum, _width(model)
    if model.df is not None or model.p < max(_LEAST_P, 10 * width):
        return False
    if model.sigma is not None:
        return bool(spectrum.values[0] - spectrum.values[-1] < 1e50 * model.sigma)
    # The band holds FFᵀ, whose rounding would hide a pivot that is small and decides the risk.
    widest = 115 if width == 1 or model.n >= width + MAX_FREEDOM else 23
    return bool(spectrum.logs[0] - spectrum.logs[-1] < widest)


def _width(model: Model) -> int:
    return model.p - int(model.spectrum.counts[-1])


@dataclass(frozen=True)
class Band(Shortcut):
    """The losses of PCA on the band route, and controls for them."""

    @cached_property
    def width(self) -> int:
        return _width(self.loss.model)

    def losses(self, chunk: Chunk) -> Floats:
        vectors = self._draw(chunk)[0].mT
        if vectors.shape[2] < self.width:
            vectors = self._completed(vectors, chunk)
        return self._reduced.of_basis(vectors[:, :, self._reduced.model.indices], chunk)

    @cached_property
    def route(self) -> Route:
        largest = int(np.clip(0.2 / self.seconds, 1, 4096))
        return Route("band", ["band", *draws.law(self.loss.model)], min(32, largest), largest)

    @property
    def seconds(self) -> float:
        width = self.width
        return self._length * width * (1.5e-7 + 2e-8 * width + 1e-9 * width**2)

    @property
    def memory(self) -> float:
        width = self.width
        return 8.0 * width * (16 * self._length + 40 * width * self.route.largest_chunk)

    @cached_property
    def _length(self) -> float:
        """Roughly the rows that the weakest spike's eigenvector reaches."""
        model, width = self.loss.model, self.width
        if model.sigma is not None:
            gap, size = model.spectrum.values[-2] - model.spectrum.values[-1], model.p
            strength = gap / model.sigma / math.sqrt(model.p)
        else:
            gap = math.expm1(model.spectrum.logs[-2] - model.spectrum.logs[-1])
            strength, size = gap * math.sqrt(model.n / model.p), min(model.n, model.p)
        at_the_edge = 10 * (size / width) ** (1 / 3)
        blocks = min(12 / math.log(strength), at_the_edge) if strength > 1 else at_the_edge
        return float(width * (blocks + 8))

    def impose(self, chunk: Chunk, row: int, pivots: Floats) -> None:
        self._draw(chunk, row, pivots)

    def _draw(self, chunk: Chunk, row: int = 0, pivots: Floats = _NONE) -> tuple[Floats, Floats]:
        def draw() -> tuple[Floats, Floats]:
            from simlab.problems.eigenspace.pca.band_kernel import reduced_vectors

            model, spectrum = self.loss.model, self.loss.model.spectrum
            if model.sigma is None:
                n, levels = model.n, np.exp((spectrum.logs - spectrum.logs[-1]) / 2)
                angle = 1 / (levels[0] * math.sqrt(n))
            else:
                n, levels = 0, (spectrum.values - spectrum.values[-1]) / model.sigma
                angle = 1 / levels[0]
            spikes = np.repeat(levels[:-1], spectrum.counts[:-1])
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
    def _reduced(self) -> Loss:
        """The loss in the few dimensions that the vectors span."""
        model, width = self.loss.model, self.width
        counts = model.spectrum.counts.copy()
        counts[-1] = width + (0 if model.sigma else max(width - model.n, 0))
        # A target that holds the bulk has the loss of its complement.
        chosen = np.repeat(model.in_target[:-1] != model.in_target[-1], counts[:-1])
        spectrum = Spectrum(model.spectrum.values, model.spectrum.logs, counts)
        reduced = dataclasses.replace(model, spectrum=spectrum, indices=np.flatnonzero(chosen))
        return dataclasses.replace(self.loss, model=reduced)

    def controls(self, chunk: Chunk) -> Floats:
        """Centred sums of the first χ² entries, in which the loss is nearly linear."""
        model, outer = self.loss.model, self._draw(chunk)[1]
        rows, width = np.arange(len(self._groups)), self.width
        diagonal = outer[:, :, 0] if model.sigma else outer[:, :, 0] ** 2 - (model.n - rows)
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
        model, counts = self.loss.model, self.loss.model.spectrum.counts[:-1]
        blocks = _CONTROL_BLOCKS if model.sigma else min(_CONTROL_BLOCKS, model.n // counts.sum())
        levels = np.repeat(np.arange(len(counts)), counts)
        kinds = np.minimum(len(counts) - 1 - levels, _CONTROL_GROUPS - 1)
        groups: Integers = _CONTROL_GROUPS * np.arange(blocks)[:, None] + kinds
        return groups.ravel()
