"""Every bound on the minimax risk for one draw of N(θ, 1) with |θ| ≤ reach, at its best."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simlab import inequalities
from simlab.base.arrays import Floats
from simlab.inequalities import gaussian_tv
from simlab.inequalities.optimiser import Between, optimise
from simlab.montecarlo.protocol import Bound
from simlab.problems.classical.gaussian_mean.priors import WIDEST, cosine_bound

TRUTH = "least_favourable"

# No test gains from hypotheses that span more than this.
_LONGEST_SPAN = 16.0
_TWO_POINT: dict[str, Callable[[Floats], ArrayLike]] = {
    "le_cam_kl": lambda gap: inequalities.le_cam_kl(separation=gap**2, kl=gap**2 / 2),
    "le_cam_tv": lambda gap: inequalities.le_cam_tv(separation=gap**2, tv=gaussian_tv(gap)),
    "assouad": lambda gap: inequalities.assouad(separation=gap**2, tv=gaussian_tv(gap)),
    "chapman_robbins": lambda gap: inequalities.two_point_chapman_robbins(
        separation=gap**2, chi2=np.expm1(gap**2)
    ),
}


def all_bounds(reach: float, unit: float) -> list[Bound]:
    """The bounds for a sample mean whose standard deviation is `unit`."""
    variance = unit**2
    bounds = [
        Bound(
            "van_trees",
            variance * cosine_bound(reach),
            "minimax",
            covers=(TRUTH,),
            detail="cos² prior" if reach < math.inf else "limit of wide priors",
            judged=variance * cosine_bound(WIDEST) if reach > WIDEST else None,
        )
    ]
    for name, value, count, gap in _testing_bounds(min(2 * reach, _LONGEST_SPAN)):
        detail = f"{count} means, {gap * unit:.3g} apart"
        bounds.append(Bound(name, variance * value, "minimax", covers=(TRUTH,), detail=detail))
    return bounds


@functools.lru_cache(maxsize=1024)
def _testing_bounds(span: float) -> list[tuple[str, float, int, float]]:
    """Each bound's name and value, with the number of means and the gap that attain it."""
    found = []
    for name, bound in _TWO_POINT.items():
        value, (gap,) = optimise(bound, Between(min(span, 0.5), min(span, 3)))
        found.append((name, value, 2, gap))
    gap = min(span, math.sqrt(2 * math.log(2)))  # Corollary 1 asks for KL ≤ log 2.
    found.append(
        ("le_cam_corollary", inequalities.le_cam_kl(separation=gap**2, kl=math.log(2)), 2, gap)
    )

    def fano(count: Floats, share: Floats) -> Any:
        gap = share * np.minimum(span / (count - 1), 2)
        # The capacity of a Gaussian channel bounds the information, given the means' variance.
        information = np.log1p(gap**2 * (count**2 - 1) / 12) / 2
        return inequalities.fano(
            separation=gap**2, information=information, log_count=np.log(count)
        )

    value, (count, share) = optimise(fano, range(3, 17), Between(0.1, 1))
    return [*found, ("fano", value, count, share * min(span / (count - 1), 2))]
