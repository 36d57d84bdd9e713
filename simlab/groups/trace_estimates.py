"""Inequalities and limits for the trace prior's constants, in any dimension.

The numbered results are from Wahl, *Lower bounds for invariant statistical models*.
"""

import math

from simlab.base.errors import BadInput
from simlab.groups.trace_prior import MAX_CONCENTRATION, TracePrior


def overlap_floor(p: int, h: float) -> float:
    """A lower bound on E tr U/p, namely 1 − 1/(4h) − 4/p. It is proved in docs/prior.md.

    >>> overlap_floor(p=4000, h=1)
    0.749
    """
    return max(1 - 1 / (4 * h) - 4 / p, 0.0) if h else 0.0


def prefactor_floor(p: int, overlap: float) -> float:
    """Corollary 5: a lower bound on the prefactor A, given that E tr U/p ≥ `overlap` ≥ 0.

    The printed expression can be negative, and its square is then no bound on A².

    >>> prefactor_floor(p=4, overlap=0.5)
    0.0
    """
    return max(overlap**2 - 2 * (1 - overlap**2) / (p - 1), 0.0)


def concentration_for(p: int, delta: float) -> float:
    """Proposition 4's h_δ in dimension p: the smallest h with E tr U ≥ (1 − δ)p.

    >>> round(concentration_for(p=200, delta=0.1), 2)
    2.49
    """
    if not 1 / MAX_CONCENTRATION <= delta < 1:
        raise BadInput(f"delta must be from {1 / MAX_CONCENTRATION:g} to below 1, got {delta!r}.")
    low, high = 0.0, 1 / delta
    while high - low > 1e-10 * high:
        middle = (low + high) / 2
        enough = TracePrior(p, middle).mean_trace >= (1 - delta) * p
        low, high = (low, middle) if enough else (middle, high)
    return high


def gross_witten_wadia(h: float) -> float:
    """The limit of log Z/p² as p grows, which has a third-order phase transition at h = 1/2.

    >>> round(gross_witten_wadia(1), 4)
    0.4517
    """
    return h**2 / 2 if h <= 1 / 2 else h - math.log(2 * h) / 4 - 3 / 8
