"""Bounds on a Bayes risk from pairs of parameters a shift apart, for any prior and any law.

Neither needs a derivative, or a prior that vanishes at its ends. Below, f(θ) is the joint density
of θ and the data, and integrals run over both. The sources are Bell, Steinberg, Ephraim and Van
Trees, *Extended Ziv–Zakai lower bound for vector parameter estimation*, and Weiss and Weinstein,
*A lower bound on the mean-square error in random parameter estimation*.
"""

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.errors import BadInput
from simlab.inequalities.checks import Numbers, finite, numbers, quotient, shaped, within


def ziv_zakai(*, shifts: ArrayLike, overlaps: ArrayLike, power: float = 2) -> float:
    """The mean of |error|^power is at least ∫ V(h) d(h/2)^power, with the valleys filled.

    V(h) is the largest overlap among the shifts of h or more. It bounds the chance of an error of
    h/2 or more. So any list of shifts gives a valid bound, and a finer list a better one.

    Parameters
    ----------
    shifts
        Positive changes h of the estimated number, in any order.
    overlaps
        For each, ∫ min(f(θ), f(θ + h)), or anything smaller, such as
        ∫ min(π(θ), π(θ + h))·(1 − TV) dθ. Other coordinates of θ may move as you like.

    Examples
    --------
    Without data, it gives the variance of a flat prior on [0, 1]:

    >>> h = np.linspace(0, 1, 10_001)[1:]
    >>> round(1 / ziv_zakai(shifts=h, overlaps=1 - h))
    12
    """
    steps = within("shifts", shaped("shifts", shifts, None))
    chances = within("overlaps", shaped("overlaps", overlaps, len(steps)), 0, 1)
    if not finite("power", power) > 0:
        raise BadInput(f"power must be positive, got {power:g}. It is 2 for squared error.")
    order = np.argsort(steps, kind="stable")
    filled = np.maximum.accumulate(chances[order][::-1])[::-1]
    return float(filled @ np.diff((steps[order] / 2) ** power, prepend=0))


def weiss_weinstein(
    *, shift: ArrayLike, affinity: ArrayLike, double_affinity: ArrayLike, inside: ArrayLike = 1
) -> Numbers:
    """The mean squared error is at least (h·ρ(h))² / (2·(m − ρ(2h))). Arguments broadcast.

    Parameters
    ----------
    shift
        h, the change of the estimated number.
    affinity
        ρ(h) = ∫ √(f(θ)·f(θ + h)).
    double_affinity
        ρ(2h) = ∫ √(f(θ − h)·f(θ + h)), over where f(θ) is positive.
    inside
        m, the chance that f(θ + h) is positive, averaged over the two signs of h. It is 1 − h/T
        for a flat prior of width T and a law whose support is fixed. 1 is always valid.

    Examples
    --------
    Without data, under a flat prior on [0, 1]:

    >>> weiss_weinstein(shift=0.5, affinity=0.5, double_affinity=0, inside=0.5)
    0.0625
    """
    gain = finite("shift", shift) * within("affinity", affinity, 0, 1)
    cost = within("inside", inside, 0, 1) - within("double_affinity", double_affinity, 0, 1)
    if ((cost < 0) | ((cost == 0) & (gain != 0))).any():
        raise BadInput(
            "double_affinity must be below inside. If they agree to rounding, take a larger shift."
        )
    return numbers(quotient(gain**2, 2 * cost))
