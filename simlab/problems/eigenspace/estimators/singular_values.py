"""Estimators for a signal in white noise, which keep its singular vectors and shrink its values.

The formulas are the limits in Benaych-Georges and Nadakuditi, "The singular values and vectors of
low rank perturbations of large rectangular random matrices".
"""

import math
from abc import abstractmethod
from functools import cache

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.estimators.covariance import require_finite_stein_risk
from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.model.estimates import Estimates, Matrix, Rows
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.targets import MATRIX, SIGNAL
from simlab.problems.eigenspace.sampling.data import Data, Given
from simlab.problems.eigenspace.sampling.eigen import (
    carries_target,
    leading_vectors,
    require_precision,
)
from simlab.problems.eigenspace.spectra import spike_limits

RANK = Setting.integer(
    "rank", None, "The number of singular values kept.", unset="those above the lowest level"
)
LEVEL = Setting.choice(
    "level",
    "known",
    "Whether σ is `known`, or is estimated from the `median` singular value.",
    options=("known", "median"),
)
# A singular value that crosses the threshold now and then makes the loss jump, and a short run
# could miss every such jump. From this many σ away, they are too rare to matter.
_RARELY_CROSSED, _REPS_NEAR_THRESHOLD = 3.2, 2048


class SingularValueMethod(Estimator):
    """Σ f_k·y_k·û_k·v̂_kᵀ, where the factors f depend on the singular values y."""

    targets = (SIGNAL, MATRIX)
    takes_symmetric = True
    equivariant = True

    @abstractmethod
    def factors(self, values: Floats, longer: int) -> Floats:
        """f for decreasing singular values, (size, k), of matrices whose sides are k ≤ `longer`."""

    def check(self) -> None:
        _noise_level(self.model)
        require_precision(self.model, squares=False)
        require_finite_stein_risk(self.loss)

    def estimate(self, data: Data) -> Estimates:
        rows = data.rows()
        tall = rows if rows.shape[1] >= rows.shape[2] else rows.mT
        shrunk = self.shrunk(tall, tall.shape[1])
        if self.model.observation.symmetric:
            return Matrix(shrunk)
        return as_signal(shrunk if tall is rows else shrunk.mT, data)

    def shrunk(self, tall: Floats, longer: int) -> Floats:
        """Shrink the singular values of `tall`, (size, ≥ k, k).

        `longer` is the number of rows in the original data, which `tall` may be a reduction of.
        """
        if not carries_target(self.model, squares=True):
            _, values, axes = np.linalg.svd(tall, full_matrices=False)
            factors, vectors = self.factors(values, longer), axes.mT
        else:
            gram = tall.mT @ tall
            factors = self.factors(np.sqrt(np.linalg.eigvalsh(gram)[:, ::-1].clip(0)), longer)
            vectors = leading_vectors(gram, max(int(factors.any(axis=0).sum()), 1))
        return np.asarray((tall @ vectors * factors[:, None, : vectors.shape[2]]) @ vectors.mT)


class TruncatedSVD(SingularValueMethod):
    """The best approximation of a given rank."""

    name = "truncated_svd"
    declared = (RANK,)

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.rank = settings.read(RANK, default=self.model.d)

    def factors(self, values: Floats, longer: int) -> Floats:
        return np.ones_like(values) * (np.arange(values.shape[1]) < self.rank)


class _NeedsNoiseLevel(SingularValueMethod):
    declared = (LEVEL,)

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.level = settings[LEVEL]

    def in_noise_units(self, values: Floats, longer: int) -> Floats:
        if self.level == "known":
            return values / _noise_level(self.model)
        typical = math.sqrt(longer * marchenko_pastur_median(values.shape[1] / longer))
        return np.asarray(values * typical / np.median(values, axis=1, keepdims=True).clip(1e-300))


class HardThreshold(_NeedsNoiseLevel):
    """Gavish and Donoho, "The optimal hard threshold for singular values is 4/√3"."""

    name = "hard_threshold"

    def check(self) -> None:
        super().check()
        model = self.model
        p, q = model.p, model.p if model.observation.symmetric else model.n
        # A singular value has a standard deviation under σ. Below √pq, s² shows as √pq would.
        squares = np.maximum((model.spectrum.values / _noise_level(model)) ** 2, math.sqrt(p * q))
        typical = np.sqrt(squares + p + q + p * q / squares)
        if np.abs(typical - _threshold(*sorted([p, q]))).min() < _RARELY_CROSSED:
            self.min_reps = _REPS_NEAR_THRESHOLD

    def factors(self, values: Floats, longer: int) -> Floats:
        threshold = _threshold(values.shape[1], longer)
        return (self.in_noise_units(values, longer) > threshold).astype(float)


class OptimalShrinker(_NeedsNoiseLevel):
    """Gavish and Donoho, "Optimal shrinkage of singular values", for the Frobenius loss."""

    name = "optimal_shrinker"

    def factors(self, values: Floats, longer: int) -> Floats:
        observed, sides = self.in_noise_units(values, longer), (values.shape[1], longer)
        strengths = spike_limits.strengths(observed, *sides)
        left, right = (1 - spike_limits.missed(strengths, *pair) for pair in (sides, sides[::-1]))
        return np.asarray(strengths * np.sqrt(left * right) / observed.clip(1e-300))


def as_signal(rows: Floats, data: Data) -> Rows:
    """Wrap estimates of the signal. Refuse them if `corrupt` has changed the data's shape."""
    if isinstance(data, Given) or rows.shape[1:] != (data.model.n, data.model.p):
        raise Unsupported("with target=matrix in model=svd, corrupt must return a p×q matrix")
    return Rows(rows)


@cache
def marchenko_pastur_median(ratio: float) -> float:
    """The median eigenvalue of ZᵀZ/n, for a large n×k standard Gaussian Z with k/n = ratio ≤ 1.

    >>> round(marchenko_pastur_median(1), 4)
    0.6528
    """
    # At the eigenvalue 1 + β − 2√β·cos t, the density in t is proportional to sin²t over it.
    edges = np.linspace(0, math.pi, 4097)
    middles, root = (edges[1:] + edges[:-1]) / 2, math.sqrt(ratio)
    below = np.cumsum(np.sin(middles) ** 2 / (1 + ratio - 2 * root * np.cos(middles)))
    return 1 + ratio - 2 * root * math.cos(np.interp(below[-1] / 2, below, edges[1:]))


def _threshold(shorter: int, longer: int) -> float:
    ratio = shorter / longer
    square = 2 * (ratio + 1) + 8 * ratio / (ratio + 1 + math.sqrt(ratio * ratio + 14 * ratio + 1))
    return math.sqrt(square * longer)


def _noise_level(model: EigenspaceModel) -> float:
    sigma = model.observation.clean.white_noise
    if sigma is None:
        raise Unsupported("it is for a signal in white noise; use model=svd or model=denoising")
    return sigma
