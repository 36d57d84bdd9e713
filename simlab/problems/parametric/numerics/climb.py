"""The weights that maximise a Bayes risk, which is concave in them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats


class Slope(NamedTuple):
    """A Bayes risk's gradient, which is its rule's risk function, and its curvature.

    The Bayes risk itself is weights·gradient, and `curvature()` is minus its Hessian.
    """

    gradient: Floats
    curvature: Callable[[], Floats]


def climb(
    slope_at: Callable[[Floats], Slope], weights: Floats, tolerance: float, rounds: int = 80
) -> Floats:
    """Climb until no risk exceeds the Bayes risk by more than the relative `tolerance`.

    This is Newton's method with a logarithmic barrier, in primal-dual form. Every weight stays
    positive, so the Bayes rule is defined, and sensible, for all data that any point can produce.
    """
    from scipy.linalg import cho_factor, cho_solve

    count, slope = len(weights), slope_at(weights)
    unit = float(slope.gradient.max())
    if unit <= 0:
        return weights
    slacks = max(1 - float(weights @ slope.gradient) / unit, tolerance) / count / weights
    best, least_gap = weights, np.inf
    for _ in range(rounds):
        gradient = slope.gradient / unit
        value = float(weights @ gradient)
        gap = float(gradient.max()) - value
        if gap < least_gap:
            best, least_gap = weights, gap
        if gap <= tolerance * abs(value):
            break
        barrier = (
            max(float(weights @ slacks) / 5, min(gap, 1e-2) / 30, tolerance * abs(value) / 5)
            / count
        )
        system = slope.curvature() / unit
        system[np.diag_indices(count)] = system.diagonal() * (1 + 1e-13) + slacks / weights
        pull = gradient - value + barrier / weights
        try:
            factor = cho_factor(system, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            break
        free, across = cho_solve(factor, np.column_stack([pull, np.ones(count)])).T
        move = free - across * free.sum() / across.sum()  # The weights keep their sum.
        slack_move = barrier / weights - slacks * (1 + move / weights)

        length = 0.9 / max(0.9, np.max(-move / weights))
        height = value + barrier * np.log(weights).sum()
        for _ in range(20):
            moved = weights + length * move
            slope = slope_at(moved)
            if moved @ slope.gradient / unit + barrier * np.log(moved).sum() >= height - 1e-14:
                break
            length /= 3
        weights = moved
        slacks = slacks + slack_move * 0.9 / max(0.9, np.max(-slack_move / slacks))
    return best / float(best.sum())
