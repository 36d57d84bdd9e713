"""Whether the largest replicates say that their mean, or its standard error, cannot be trusted.

If P(loss > x) falls as x^(−1/k), the variance is infinite from the *shape* k = 1/2 on, and the mean
from k = 1. A sample's mean and error are finite all the same, and look like any others.
"""

import math
from typing import Literal

import numpy as np

from simlab.base.arrays import Floats

Untrusted = Literal["", "error", "mean"]
"""What a tail spoils: nothing, the standard error, or the mean as well. They sort in that order."""

FEWEST, MOST = 10, 1000
"""The range of the number of largest values to which a shape is fitted."""


def spoilt_by(shape: float) -> Untrusted:
    """What a tail spoils whose shape is known, and not fitted."""
    if shape >= 1:
        return "mean"
    return "error" if shape >= 1 / 2 else ""


class Tail:
    """The largest absolute values of a column of replicates, in constant memory."""

    def __init__(self) -> None:
        self._count = 0
        self._largest: Floats = np.empty(0)

    def add(self, values: Floats) -> None:
        self._count += len(values)
        kept = np.concatenate([self._largest, np.abs(values)])
        if len(kept) > MOST + 1:
            kept = np.partition(kept, -MOST - 1)[-MOST - 1 :]
        self._largest = kept

    def untrusted(self, ceiling: float = math.inf) -> Untrusted:
        """What the tail spoils. `ceiling` is the largest loss of a sensible estimate."""
        size = int(min(self._count / 5, 3 * math.sqrt(self._count), MOST))
        largest = np.sort(self._largest)[::-1][: size + 1]
        if size < FEWEST or ceiling / 4 <= largest[0] <= ceiling * (1 + 1e-9):
            return ""  # A tail that ends near the ceiling has been seen whole.
        if not _is_spread_out(largest) or _has_flat_top(largest):
            return ""
        shape, error = _fit(largest)
        if not shape > 1 / 2 + 1.5 * error:
            return ""
        # Rare failures look like a heavy tail too, until only they are left in the fit. A true
        # power law keeps its shape however far out it is fitted.
        while (size := size // 2) >= FEWEST:
            further_out, its_error = _fit(largest[: size + 1])
            if not further_out > max(shape, 1) / 2 - 2 * its_error:
                return ""
        return "error" if shape < 1 - 3 * error else "mean"


def _is_spread_out(largest: Floats) -> bool:
    """Whether descending values fall as a heavy tail's do, and not in clusters as counts do.

    Under the shape k, the i-th gap between their logarithms is exponential with the mean k/i.
    """
    if largest[-1] == 0 or largest[0] <= 2 * largest[FEWEST]:
        return False
    gaps = -np.diff(np.log(largest)) * np.arange(1, len(largest))
    return bool(np.median(gaps) > 0.15)


def _has_flat_top(largest: Floats) -> bool:
    """Whether the few largest are too alike for a heavy tail, as failures of one size are.

    Under the shape 1, the j largest values all lie within a factor 1/s of the next with the
    chance (1 − s)^j.
    """
    excesses = largest[: FEWEST + 1] - largest[-1]
    chances = (1 - excesses[1:] / excesses[0]) ** np.arange(1, FEWEST + 1)
    return bool(chances.min() < 0.002)


def _fit(largest: Floats) -> tuple[float, float]:
    """The generalised Pareto shape of descending values over their last, and its standard error.

    The estimate is that of Zhang and Stephens, "A new and efficient estimation method for the
    generalized Pareto distribution". It is NaN if nearly all the values are tied.
    """
    excesses = largest[largest > largest[-1] * (1 + 1e-9)] - largest[-1]
    count = len(excesses)
    if count < FEWEST:
        return math.nan, math.nan
    excesses = excesses / excesses[0]
    # The likelihood is profiled along the ratio of shape to scale, and averaged over a grid of it.
    points, quartile = 20 + math.isqrt(count), excesses[-round(count / 4)]
    ratios = (np.sqrt(points / (np.arange(points) + 0.5)) - 1) / (3 * quartile) - 1
    shapes = np.log1p(np.outer(ratios, excesses)).mean(axis=1)
    log_likelihoods = count * (np.log(ratios / shapes) - shapes)
    weights = np.exp(log_likelihoods - log_likelihoods.max())
    shape = np.log1p(np.average(ratios, weights=weights) * excesses).mean()
    # The error is (1 + k)/√count, here at the k = 1/2 that is tested.
    return float(shape), 1.5 / math.sqrt(count)
