"""Limits of the optimal risk for UΛUᵀ or its inverse: as the noise vanishes, and as p grows.

As p grows, the observed eigenvalues x correspond to the points u of a curve above the real line,
and the eigenvector at x gives the true one at λ a share proportional to w(λ)/|u − λ|². Here w is λ
for a sample (Ledoit and Péché) and 1 for a noisy matrix (Biane). The best estimate along that
eigenvector is the mean of y under those shares, so the risk is the sum of their variances.
"""

import math
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.eigenspace.bounds.networks.nodes import Nodes, tail_factor
from simlab.problems.eigenspace.model.losses.matrix import MatrixError
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.sampling import draws

_MAX_LEVELS = 512
_NEWTON_STEPS, _MAX_HALVINGS = 50, 400
# The gap between the upper and lower sums, as a share of the risk. The error is under half of it.
_TOLERANCE = 0.004


def asymptotic(model: EigenspaceModel, nodes: Nodes) -> float:
    """The leading term as the noise vanishes: the sum of 2(y_k − y_l)²/I_kl over unequal pairs."""
    if not nodes.is_level.all():
        raise Inapplicable("The spectrum has too many distinct eigenvalues.")
    first, second = np.triu_indices(len(nodes.counts), 1)
    with np.errstate(divide="ignore", over="ignore"):
        terms = (nodes.target[first] - nodes.target[second]) ** 2 / nodes.information[first, second]
    return float(2 * (nodes.counts[first] * nodes.counts[second]) @ terms) / tail_factor(model)


def large_p(loss: MatrixError) -> float:
    """The limit as p grows, at this spectrum and noise."""
    model, curve = loss.model, _Curve.of(loss)
    values, span = curve.values, math.sqrt(curve.pulls.sum())
    between = (values[1:] + values[:-1]) / 2
    real = np.unique([*values, *between, values[0] + span, values[-1] - span])
    above, variances = curve.at(real)
    for _ in range(_MAX_HALVINGS):
        risk = -np.trapezoid(variances, above)
        errors = np.abs(np.diff(above) * np.diff(variances))
        if errors.sum() <= _TOLERANCE * risk:
            break
        rough = np.flatnonzero(errors >= errors.mean())
        added = (real[rough] + real[rough + 1]) / 2
        real, above, variances = np.insert(
            [real, above, variances], rough + 1, [added, *curve.at(added)], axis=1
        )
    else:
        raise Inapplicable("The spectrum's range is too wide for it to be computed.")
    if (seen := draws.rank(model)) < model.p:
        depth = _null_depth(values, curve.counts, seen)
        risk += (model.p - seen) * _variances(loss.levels, curve.counts / (values + depth))
    return float(risk)


@dataclass(frozen=True)
class _Curve:
    """The points u above the real line where Σ pulls/|u − values|² = 1, and the line elsewhere."""

    loss: MatrixError
    values: Floats
    counts: Floats
    pulls: Floats

    @classmethod
    def of(cls, loss: MatrixError) -> "_Curve":
        spectrum, observation = loss.model.spectrum, loss.model.observation
        if observation.has_t_rows:
            raise Inapplicable("It needs Gaussian noise.")
        if len(loss.levels) > _MAX_LEVELS:
            raise Inapplicable("The spectrum has too many distinct eigenvalues.")
        if sigma := observation.matrix_noise:
            values = (spectrum.values - spectrum.values[-1]) / sigma
            scales = np.ones(len(values))
        else:
            values = spectrum.values / spectrum.values[0]
            scales = values / math.sqrt(observation.n)
        if not (scales > 1e-9 * values + 1e-60).all():
            raise Inapplicable("The noise is too small beside the eigenvalues. See `asymptotic`.")
        return cls(loss, values, spectrum.counts.astype(float), spectrum.counts * scales**2)

    def at(self, real: Floats) -> tuple[Floats, Floats]:
        """By u's real part: how many observed eigenvalues are larger, and the variance of y.

        That number comes from the integral of their Stieltjes transform. Unlike their density, it
        is never singular.
        """
        model, gaps = self.loss.model, real[:, None] - self.values
        squared_heights = _squared_heights(gaps**2, self.pulls)
        heights = np.sqrt(squared_heights)
        shares = self.counts / (gaps**2 + squared_heights[:, None])
        angles = np.arctan2(heights[:, None], gaps) @ self.counts
        if model.observation.symmetric:
            angles -= heights * (gaps * shares).sum(axis=1)
        else:
            shares *= self.values
            spare = (model.n - model.p) * ((heights > 0) | (model.p > model.n))
            angles += spare * np.arctan2(heights, real) - heights * shares.sum(axis=1)
        return angles / math.pi, _variances(self.loss.levels, shares)


def _squared_heights(squared_gaps: Floats, pulls: Floats) -> Floats:
    """The h ≥ 0 at which Σ pulls/(gap² + h) falls to 1. Its reciprocal is concave in h."""
    heights: Floats = (pulls - squared_gaps).max(axis=1).clip(0)
    for _ in range(_NEWTON_STEPS):
        closeness = 1 / (squared_gaps + heights[:, None])
        total = closeness @ pulls
        if total.max() < 1 + 1e-13:
            break
        heights += (total * (total - 1) / (closeness**2 @ pulls)).clip(0)
    return heights


def _null_depth(values: Floats, counts: Floats, n: int) -> float:
    """The t > 0 with Σ λ/(λ + t) = n, by bisection on its log. The null space has u = −t."""
    low, high = math.log(values[-1] / n), math.log(counts @ values / n)
    for _ in range(60):
        middle = (low + high) / 2
        is_low = counts @ (values / (values + math.exp(middle))) > n
        low, high = (middle, high) if is_low else (low, middle)
    return math.exp(low)


def _variances(target: Floats, shares: Floats) -> Floats:
    shares = shares / shares.sum(axis=-1, keepdims=True)
    variances: Floats = (shares * (target - (shares @ target)[..., None]) ** 2).sum(axis=-1)
    return variances
