"""Draws that round onto an end of their support where the density is infinite, as a beta's do."""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.problems.parametric.laws.factors import Factor, Stacked, Univariate

MOST_ROUNDED = 1e-4
"""Rounding this share of a beta law costs about 0.2% of the information on its shape."""
_NEAREST = 1e-290
"""A smaller number could still round to 0 when SciPy divides it by the scale."""


@np.errstate(all="ignore")  # At a scale of 0, the support is NaN.
def off_the_ends(factor: Factor, picks: Integers, draws: Floats) -> Floats:
    """The draws, with any that lie on a finite end moved just inside."""
    if not isinstance(factor, Univariate) or not _may_have_ends(factor):
        return draws
    with np.errstate(invalid="ignore"):  # A scale of 0 or ∞ is tried at the ends of a prior.
        ends = factor.support()
    for side, end in enumerate(ends):
        if np.isfinite(end).any():
            gaps = draws - np.where(np.isfinite(end), end, np.nan)[picks]
            if (hit := abs(gaps) < _NEAREST).any():
                draws = np.where(hit, _inside(ends)[side, picks], draws)
    return draws


@np.errstate(all="ignore")
def rounded_share(factor: Factor) -> float:
    """The largest probability, over θ and the coordinates, of the last gap before a pole."""
    if not isinstance(factor, Univariate) or not _may_have_ends(factor):
        return 0.0
    ends = factor.support()
    inside = _inside(ends)
    poles = [factor.own("logpdf", end) == np.inf for end in ends]
    if not np.any(poles):
        return 0.0
    shares = np.array([factor.own("cdf", inside[0]), factor.own("sf", inside[1])])
    return float(np.nan_to_num(shares[np.array(poles)]).max())


def _inside(ends: Floats) -> Floats:
    inside: Floats = np.nextafter(ends + np.reshape([_NEAREST, -_NEAREST], (2, 1, 1)), ends[::-1])
    return inside


def _may_have_ends(factor: Univariate) -> bool:
    if isinstance(factor, Stacked) and np.isinf([factor.family.a, factor.family.b]).all():
        return False
    return not factor.discrete
