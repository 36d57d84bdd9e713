"""Limits as p grows, for missing entries, unequal noise and sparse spikes. They are not bounds.

Each spike of strength θ has a limiting overlap c². Seeing a share ε of the entries acts like the
strength εθ in rows, and like √ε·θ in a symmetric matrix.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Inapplicable, find_bound
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.family import BoundFamily
from simlab.problems.eigenspace.incomplete.entrywise import CHANNELS, Entrywise
from simlab.problems.eigenspace.incomplete.priors import Sparse
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar

_MAX_TERMS = 250_000
_MAX_STEPS = 1000


class CoordinateLimits(BoundFamily):
    """The Bayes risk Σ(1 − c⁴), and the risk Σ 2(1 − c²) of PCA with zeros for missing entries."""

    valid = Valid((*CHANNELS, GaussianSample, NoisyMatrix), (Haar, Sparse), ("hs",))

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        model = loss.model
        sparse = isinstance(model.prior, Sparse)
        if not sparse and type(model.observation) not in CHANNELS:
            return []

        def best() -> float:
            spikes = Spikes.of(model)
            overlaps = spikes.sparse_overlaps() if sparse else spikes.best_overlaps()
            return float(spikes.counts @ (1 - overlaps**2))

        def of_pca() -> float:
            spikes = Spikes.of(model)
            return float(2 * spikes.counts @ (1 - spikes.pca_overlaps()))

        return [
            find_bound(name, find, "bayes", (model.prior.name,), proven=False)
            for name, find in (("large_p", best), ("large_p_pca", of_pca))
        ]


@dataclass(frozen=True)
class Spikes:
    """The target's levels of spikes, in units of the least noise.

    Attributes
    ----------
    strengths
        θ, with the missing entries allowed for, as a column.
    noises, shares
        The distinct noise variances, and the share of the coordinates that has each.
    """

    model: EigenspaceModel
    counts: Floats
    strengths: Floats
    noises: Floats
    shares: Floats

    @classmethod
    def of(cls, model: EigenspaceModel) -> "Spikes":
        spectrum, entrywise = model.spectrum, Entrywise.of(model)
        if 2 * spectrum.counts[-1] <= model.p:
            raise Inapplicable(
                "It needs a spiked spectrum, with most eigenvalues equal and lowest."
            )
        if entrywise is None or not isinstance(entrywise.clean, GaussianSample | NoisyMatrix):
            raise Inapplicable("It needs Gaussian rows of mean zero, or a noisy symmetric matrix.")
        if not entrywise.is_even:
            raise Inapplicable("It needs every entry to have the same chance of being seen.")
        clean, levels = entrywise.clean, model.in_target != model.in_target[-1]
        own = clean.bulk_variance(spectrum)
        noises, counts = np.unique(own + entrywise.variances, return_counts=True)
        if len(noises) ** (1 + clean.symmetric) * levels.sum() > _MAX_TERMS or noises[0] < 1e-100:
            raise Inapplicable("The noise variances are too many, or too small.")
        scale = (entrywise.chances[0] / noises[0]) ** (0.5 if clean.symmetric else 1)
        heights = spectrum.values[levels, None] - spectrum.values[-1]
        strengths = (scale * heights).clip(1e-50, 1e50)
        sizes = spectrum.counts[levels].astype(float)
        return cls(model, sizes, strengths, noises / noises[0], counts / counts.sum())

    def _ratios(self, overlaps: Floats) -> Floats:
        """Each coordinate's signal-to-noise ratio, if the others are known with these overlaps."""
        model, theta = self.model, self.strengths
        if model.observation.symmetric:
            precisions = 2 / np.add.outer(self.noises, self.noises)
            return np.asarray(theta**2 / model.p * ((overlaps * self.shares) @ precisions))
        scores = theta * (overlaps @ (self.shares / self.noises))[:, None]
        return np.asarray(theta * scores / (1 + scores) * model.n / model.p / self.noises)

    def best_overlaps(self) -> Floats:
        """The largest fixed point of the state evolution."""
        overlaps = np.ones((len(self.counts), len(self.noises)))
        for _ in range(_MAX_STEPS):
            ratios = self._ratios(overlaps)
            overlaps, before = ratios / (1 + ratios), overlaps
            if (before - overlaps).max() < 1e-12:
                break
        return overlaps @ self.shares

    def sparse_overlaps(self) -> Floats:
        """For a Bernoulli–Gaussian spike: of the fixed points, the one of the highest potential."""
        model = self.model
        assert isinstance(model.prior, Sparse)
        if model.spectrum.above_bulk > 1 or len(self.noises) > 1:
            raise Inapplicable("Under the sparse prior it needs one spike and equal noise.")
        density, grid = model.prior.support / model.p, special.expit(np.linspace(-14, 14, 400))
        ratios = self._ratios(grid[:, None])[:, 0]
        surplus = _sparse_overlap(ratios, density) - grid
        potential = np.cumsum((surplus[1:] + surplus[:-1]) * np.diff(ratios))
        if potential.max() <= 0:
            return np.zeros(1)
        overlap = grid[1:][[potential.argmax()]]
        for _ in range(30):
            overlap = _sparse_overlap(self._ratios(overlap[:, None])[:, 0], density)
        return np.asarray(overlap)

    def pca_overlaps(self) -> Floats:
        model, theta = self.model, self.strengths
        if model.observation.symmetric:
            has_floor = model.spectrum.values[-1] and type(model.observation) in CHANNELS
            if len(self.noises) > 1 or has_floor:
                raise Inapplicable("For a symmetric matrix it needs equal noise, and noise=0.")
            return np.asarray(1 - model.p / np.maximum(theta[:, 0] ** 2, model.p))
        # The covariance's own spike ℓ lies above the largest noise, where θ·mean 1/(ℓ − ψ) = 1.
        below = self.noises[-1] - self.noises
        low, high = theta * self.shares[-1], theta
        for _ in range(60):
            middle = (low + high) / 2
            higher = (theta / (middle + below) @ self.shares)[:, None] > 1
            low, high = np.where(higher, middle, low), np.where(higher, high, middle)
        weights, gamma = theta / (high + below), model.p / model.n
        leaks = self.noises / (high + below)
        sampled = (1 - gamma * leaks**2 @ self.shares).clip(0) / (1 + gamma * leaks @ self.shares)
        return np.asarray(sampled / (weights**2 @ self.shares))


def _sparse_overlap(ratios: Floats, density: float) -> Floats:
    """E[x·E(x | y)] for y = √ratio·x + N(0, 1), where x is 0 or, rarely, N(0, 1/density)."""
    logs = np.linspace(-10, 2.25, 400)
    normal, gain = np.exp(logs), ratios[:, None] / density
    odds = special.logit(density) - np.log1p(gain) / 2 + normal**2 * gain / 2
    weights = normal**3 * np.exp(-(normal**2) / 2)
    found = special.expit(odds) @ weights / weights.sum()
    return np.asarray(found * gain[:, 0] / (1 + gain[:, 0]))
