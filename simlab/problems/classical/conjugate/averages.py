"""Ghosh's bounds for Dirichlet posteriors, averaged exactly over the counts.

With posterior shapes 2 + w and their total T, the information is (T − 1)(T − 2) times
diag(1/w) + 11ᵀ/w_K. If some w ≤ 0 it is infinite, and those counts add nothing to the bound.
Every prior shape is above 1, so that takes a count of 0.
"""

import itertools
import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Inapplicable

MAX_SMALL_SHAPES = 10
MAX_COUNTS = 300_000


def others(values: Floats) -> Floats:
    """For each entry, the sum of the rest, without the cancellation of a subtraction."""
    sums: Floats = (1 - np.eye(len(values))) @ values
    return sums


def inverse_information(shapes: Floats, n: int) -> Floats:
    """The mean of the diagonal of J⁻¹, which is w·(Σw − w) / (Σw·(T − 1)(T − 2))."""
    from scipy.special import betaln

    small = np.flatnonzero(shapes <= 2)
    if len(small) > MAX_SMALL_SHAPES:
        raise Inapplicable(
            f"{len(small)} shapes are at most 2, and the exact average handles {MAX_SMALL_SHAPES}"
        )
    if n < len(small):
        return np.zeros(len(shapes))

    # Include and exclude the sets of categories that stay empty. The rest is Dirichlet again.
    products = np.zeros(len(shapes))
    for size in range(min(len(small), len(shapes) - 1) + 1):
        for empty in itertools.combinations(small, size):
            open_shapes = shapes.copy()
            open_shapes[list(empty)] = 0
            kept, lost = open_shapes.sum(), shapes[list(empty)].sum()
            chance = math.exp(betaln(kept + n, lost) - betaln(kept, lost)) if size else 1
            share, rest = open_shapes / kept, others(open_shapes) / kept
            variances = n * share * rest * (kept + n) / (kept + 1)
            means = shapes - 2 + n * share
            products += (-1) ** size * chance * (means * others(means) - variances)
    total = shapes.sum() + n
    return np.maximum(products, 0) / float((np.sum(shapes - 2) + n) * (total - 1) * (total - 2))


def inverse_trace(shapes: Floats, n: int, costs: Floats) -> float:
    """The mean of 1 / ((T − 1)(T − 2)·S), where S = Σ costs / w.

    Write 1/S = ∫ exp(−tS) dt. The integrand is a product over categories, and the counts are
    independent negative binomials given their sum, so each t takes one convolution a category.
    """
    from scipy.fft import irfft, next_fast_len, rfft

    if n * len(shapes) > MAX_COUNTS:
        raise Inapplicable(
            f"n times the number of categories is {n * len(shapes):,}, and the exact average "
            f"handles {MAX_COUNTS:,}; ghosh_matrix is never smaller"
        )
    if n < np.sum(shapes <= 2):
        return 0.0
    smallest = np.sqrt(costs).sum() ** 2 / (np.sum(shapes - 2) + n)
    largest = np.sum(costs / np.where(shapes > 2, shapes - 2, shapes - 1))
    # The trapezoid rule in log t, over the range of 1/S, is good to 9 digits. t = 0 normalises.
    step = 0.4
    times = np.append(0, np.exp(np.arange(-22 - math.log(largest), 3.5 - math.log(smallest), step)))

    counts, length = np.arange(n + 1), next_fast_len(2 * n + 1, real=True)
    odds = n / (n + shapes.sum())  # The sum then has mean n, far above the transforms' rounding.
    factors = []
    for shape, cost in zip(shapes, costs, strict=True):
        logs = np.append(0, np.cumsum(np.log(odds * (shape + counts[:-1]) / counts[1:])))
        masses, excess = np.exp(logs - logs.max()), shape - 2 + counts
        factors.append((masses / masses.sum(), excess > 0, cost / np.where(excess > 0, excess, 1)))

    def transform(time: float) -> float:
        first, *middle, last = (
            masses * finite * np.exp(-time * terms) if time else masses
            for masses, finite, terms in factors
        )
        for factor in middle:
            first = irfft(rfft(first, length) * rfft(factor, length), length)[: n + 1]
        return float(first @ last[::-1])

    values = np.array([transform(time) for time in times])
    total = shapes.sum() + n
    return max(float(step * times @ values / values[0] / ((total - 1) * (total - 2))), 0.0)
