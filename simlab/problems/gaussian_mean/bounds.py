"""Every bound on the minimax risk for one draw of N(θ, 1) with |θ| ≤ reach, at its best."""

import functools
import math

import numpy as np

from simlab import inequalities
from simlab.montecarlo.protocol import Bound
from simlab.problems.gaussian_mean.priors import WIDEST, cosine_bound

TRUTH = "least_favourable"

# No test gains from hypotheses that span more than this.
_LONGEST_SPAN = 16.0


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
    gaps = np.linspace(0, min(span, 3), 601)
    separation, tv = gaps**2, inequalities.gaussian_tv(gaps)
    two_point = {
        "le_cam_kl": inequalities.le_cam_kl(separation=separation, kl=separation / 2),
        "le_cam_tv": inequalities.le_cam_tv(separation=separation, tv=tv),
        "assouad": inequalities.assouad(separation=separation, tv=tv),
        "chapman_robbins": inequalities.two_point_chapman_robbins(
            separation=separation, chi2=np.expm1(separation)
        ),
    }
    found = [(name, float(v.max()), 2, float(gaps[v.argmax()])) for name, v in two_point.items()]

    gap = min(span, math.sqrt(2 * math.log(2)))  # Corollary 1 asks for KL ≤ log 2.
    corollary = inequalities.le_cam_kl(separation=gap**2, kl=math.log(2))
    return [*found, ("le_cam_corollary", corollary, 2, gap), ("fano", *_fano(span))]


def _fano(span: float) -> tuple[float, int, float]:
    counts = np.arange(3, 17)[:, None]
    gaps = np.minimum(span / (counts - 1), 2) * np.linspace(0, 1, 201)
    # The capacity of a Gaussian channel bounds the information, given the means' variance.
    information = np.log1p(gaps**2 * (counts**2 - 1) / 12) / 2
    values = inequalities.fano(
        separation=gaps**2, information=information, log_count=np.log(counts)
    )
    row, column = np.unravel_index(values.argmax(), values.shape)
    return float(values[row, column]), int(counts[row, 0]), float(gaps[row, column])
