"""The large-p limit of the optimal risk for UΛUᵀ or its inverse, at this spectrum and noise.

In the limit, the observed eigenvalues x correspond to the points u of a curve above the real line,
and the eigenvector at x gives the true one at λ a share proportional to w(λ)/|u − λ|². Here w is λ
for a sample (Ledoit and Péché) and 1 for a noisy matrix (Biane). The best estimate along that
eigenvector is the mean of y under those shares, so the risk is the sum of their variances.
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.eigenspace.losses.matrix import MatrixError
from simlab.problems.eigenspace.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.observations.sample import StudentSample

_MAX_LEVELS = 1000
_MAX_ENTRIES = 2**21
_NEWTON_STEPS = 12


def large_p(loss: MatrixError) -> float:
    model, observation = loss.model, loss.model.observation
    if isinstance(observation, StudentSample):
        raise Inapplicable("It needs Gaussian noise.")
    if len(loss.levels) > _MAX_LEVELS:
        raise Inapplicable("The spectrum has too many distinct eigenvalues.")
    values, counts = model.spectrum.values, model.spectrum.counts.astype(float)
    if isinstance(observation, NoisyMatrix):
        values, scales = (values - values[-1]) / observation.sigma, np.ones(len(values))
        shares = counts
    else:
        values = values / values[0]
        scales, shares = values / math.sqrt(model.n), counts * values
    if not (scales > 1e-9 * np.abs(values) + 1e-60).all():
        raise Inapplicable("The noise is too small beside the eigenvalues. See `asymptotic`.")

    # The curve is where Σ pulls/|u − λ|² = 1.
    pulls = counts * scales**2
    real = _grid(values, pulls)
    gaps = real[:, None] - values
    squared_heights = _squared_heights(gaps**2, pulls)
    closeness = 1 / (gaps**2 + squared_heights[:, None])
    if isinstance(observation, NoisyMatrix):
        places, density = real + (gaps * closeness) @ counts, np.sqrt(squared_heights)
    else:
        places = real + (gaps * closeness) @ pulls
        density = model.n * np.sqrt(squared_heights) / (real**2 + squared_heights).clip(1e-300)
    variances = _variances(loss.levels, shares * closeness)

    seen = model.p if observation.symmetric else min(model.n, model.p)
    risk = seen * np.trapezoid(density * variances, places) / np.trapezoid(density, places)
    if seen < model.p:
        null = _variances(loss.levels, counts / (values + _null_depth(values, counts, seen)))
        risk += (model.p - seen) * null
    return float(risk)


def _grid(values: Floats, pulls: Floats) -> Floats:
    """Real parts that resolve the curve's arch over each level, and its whole span."""
    each = int(np.clip(_MAX_ENTRIES // len(values) ** 2, 2, 128))
    reach = np.sqrt(pulls)[:, None] * 1.5 * np.cos(np.linspace(0, math.pi, 2 * (each // 2) + 1))
    whole = math.sqrt(pulls.sum()) * np.linspace(0, 1, 128) ** 2
    ends = values[0] + whole, values[-1] - whole
    return np.unique(np.concatenate([(values[:, None] + reach).ravel(), *ends]))


def _squared_heights(squared_gaps: Floats, pulls: Floats) -> Floats:
    """The h ≥ 0 at which Σ pulls/(gap² + h) falls to 1. Its reciprocal is concave in h."""
    heights: Floats = (pulls - squared_gaps).max(axis=1).clip(0)
    for _ in range(_NEWTON_STEPS):
        closeness = 1 / (squared_gaps + heights[:, None])
        total = closeness @ pulls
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
