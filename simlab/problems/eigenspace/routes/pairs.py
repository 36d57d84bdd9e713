"""A control variate for PCA: the sum of its losses in all planes that cross the target's boundary.

For eigenvectors i < j the plane's data is their 2×2 block, after regressing out the directions
before i, as PCA itself nearly does. That block is Wishart with n − i degrees of freedom (counting
from 0), or a piece of the GOE, so its mean loss is known exactly.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.problems.eigenspace.model import plane
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.sampling import draws


@dataclass(frozen=True)
class PairLosses:
    """Σ 2sin²θ_ij, weighted by the gap λ_i − λ_j if the loss is the excess risk."""

    loss: Loss

    def __call__(self, draw: Floats) -> Floats:
        """(size, 1), from transposed white factors or from GOE matrices."""
        if sigma := self.loss.model.observation.matrix_noise:
            gaps, couplings = self._noisy_blocks(draw, sigma)
        else:
            gaps, couplings = self._sample_blocks(draw)
        # With tan²2θ = couplings/gaps², this is 1 − cos 2θ without its cancellation.
        radii = np.sqrt(gaps * gaps + couplings)
        losses = couplings / (radii * (radii + np.abs(gaps)) + 1e-300)
        np.subtract(2, losses, out=losses, where=gaps < 0)
        totals: Floats = losses.reshape(len(draw), -1) @ self._weights.reshape(-1, 1)
        return totals

    def mean(self) -> Floats:
        model, total = self.loss.model, 0.0
        for row, weights in enumerate(self._weights):
            partners = self._levels[self._first :][weights > 0]
            reduced = model
            if isinstance(model.observation, GaussianSample):
                reduced = model.seen_through(GaussianSample(model.n - row))
            risks = plane.pca_risks(reduced, self._levels[row : row + 1], partners)
            total += risks @ weights[weights > 0]
        return np.array([total])

    def _sample_blocks(self, upper: Floats) -> tuple[Floats, Floats]:
        """Each block's difference of diagonal entries and 4 × squared corner, over S_ii."""
        rows = self._rows
        squares = upper[:, :rows, self._first :] ** 2
        rest = upper[:, rows:, self._first :]
        remaining = np.cumsum(squares[:, ::-1], axis=1)[:, ::-1]
        remaining += np.einsum("bcj,bcj->bj", rest, rest)[:, None]
        scales = self._ratios / np.diagonal(upper, axis1=1, axis2=2)[:, :rows, None] ** 2
        return 1 - scales * remaining, 4 * scales * squares

    def _noisy_blocks(self, noise: Floats, sigma: float) -> tuple[Floats, Floats]:
        rows = self._rows
        diagonal = np.diagonal(noise, axis1=1, axis2=2)
        gaps = diagonal[:, :rows, None] - diagonal[:, None, self._first :]
        gaps += np.minimum(self._gaps / sigma, 1e150)
        return gaps, 4 * noise[:, :rows, self._first :] ** 2

    @cached_property
    def _levels(self) -> Integers:
        counts = self.loss.model.spectrum.counts
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def _first(self) -> int:
        return int(self.loss.model.boundaries[0])

    @cached_property
    def _gaps(self) -> Floats:
        eigenvalues = self.loss.model.spectrum.eigenvalues
        return eigenvalues[: self._rows, None] - eigenvalues[self._first :]

    @cached_property
    def _ratios(self) -> Floats:
        larger, smaller = self._levels[: self._rows, None], self._levels[self._first :]
        return np.exp(np.minimum(self.loss.model.spectrum.log_ratio(smaller, larger), 0))

    @property
    def _rows(self) -> int:
        model = self.loss.model
        return min(int(model.boundaries[-1]), draws.rank(model))

    @cached_property
    def _weights(self) -> Floats:
        """For i before the last boundary and j past the first: zero unless the pair crosses."""
        inside = self.loss.model.in_target[self._levels]
        i, j = np.arange(self._rows)[:, None], np.arange(self._first, len(inside))
        crossing = (inside[i] != inside[j]) & (i < j)
        return np.where(crossing, self._gaps if self.loss.weighs_levels else 1.0, 0.0)
