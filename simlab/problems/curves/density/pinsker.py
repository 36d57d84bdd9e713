"""Pinsker's estimator for β = 1: it shrinks the sample's cosine coefficients.

In the basis cos(a_k·(x + 1)), with a_k = πk/2, the class lies in the ellipsoid Σ a_k²·θ_k² ≤ 2L².
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.curves.density.model import DensityModel

MAX_TERMS = 10**7
"""The most weights for which the worst case is summed."""
MAX_SIMULATED_TERMS = 1000


def terms(model: DensityModel) -> int:
    """More than the number of weights that are positive."""
    return math.ceil(math.cbrt(96 * model.n * model.holder**2 / math.pi**2)) + 1


def weights(model: DensityModel) -> Floats:
    """(1 − a_k/c)₊ from k = 1, where Σ a_k·(c − a_k)₊ = 4nL²."""
    a = np.pi / 2 * np.arange(1, terms(model) + 1)
    cut = np.min((4 * model.n * model.holder**2 + np.cumsum(a**2)) / np.cumsum(a))
    return np.asarray(1 - a[a < cut] / cut)


def worst_risk(model: DensityModel) -> float:
    """At least its worst case.

    A coefficient's variance is at most (1 + θ_2k)/2n. The ones give Pinsker's risk, and
    Cauchy–Schwarz bounds what the θ_2k add.
    """
    kept = weights(model)
    uneven = np.linalg.norm(kept**2 / (np.pi * np.arange(1, len(kept) + 1)))
    return float(kept.sum() + math.sqrt(2) * model.holder * uneven) / (2 * model.n)
