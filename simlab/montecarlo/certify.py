"""Confidence limits for a mean that hold at any sample size, for bounds found by simulation."""

import math

import numpy as np
from numpy.typing import ArrayLike

FALSE_CERTIFICATE = 1e-9
"""The probability that a certified bound is wrong."""

_ODDS = 2.0 ** (np.arange(-32, 16) / 2)
_BETS = _ODDS / (1 + _ODDS)


def lower_limit(values: ArrayLike, level: float = FALSE_CERTIFICATE) -> float:
    """A number below the mean of nonnegative values, except with probability `level`.

    The values must be independent draws from one law, which may have any tail. Choose what to
    draw on other draws than these. How many to draw may depend on them.

    At the true mean μ, the product of the 1 − c + c·X/μ is a nonnegative martingale for each bet c
    in (0, 1), so by Ville's inequality it passes 1/δ with probability under δ. The level is shared
    among a fixed list of bets. The product falls as μ grows, so the limit is where it crosses.

    >>> round(lower_limit(np.tile([0.0, 2.0], 50_000)), 2)
    0.98
    """
    draws = np.asarray(values, dtype=float).ravel()
    if not (np.isfinite(draws) & (draws >= 0)).all():
        raise ValueError("A lower confidence limit needs finite, nonnegative values.")
    if not draws.any():
        return 0.0
    mean = float(draws.mean())
    draws = draws / mean
    needed = math.log(len(_BETS) / level)
    # Every bet gives a valid limit, so only the most promising are tried. The large ones do best
    # where a few huge values inflate the variance.
    spread = float(draws.var()) + 2 * needed / len(draws)
    nearest = int(np.abs(_BETS - math.sqrt(2 * needed / len(draws) / spread)).argmin())
    limit = 0.0
    for bet in _BETS[nearest::2][:4]:
        low, high = limit, 1.0
        if limit and np.log1p(bet * (draws / limit - 1)).sum() < needed:
            break
        for _ in range(20):
            middle = (low + high) / 2
            refuted = np.log1p(bet * (draws / middle - 1)).sum() >= needed
            low, high = (middle, high) if refuted else (low, middle)
        limit = low
    return limit * mean


def upper_limit(values: ArrayLike, ceiling: float, level: float = FALSE_CERTIFICATE) -> float:
    """A number above the mean of values that can never exceed `ceiling`, as in `lower_limit`.

    >>> round(upper_limit(np.tile([0.0, 2.0], 50_000), ceiling=2), 2)
    1.02
    """
    return ceiling - lower_limit(ceiling - np.asarray(values, dtype=float), level)
