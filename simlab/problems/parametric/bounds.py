"""Every bound of a user's model, with the truths that it covers."""

import functools
from collections.abc import Callable

from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.certify import FALSE_CERTIFICATE
from simlab.montecarlo.protocol import Bound
from simlab.problems.parametric import van_trees
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.minimax import Solution
from simlab.problems.parametric.testing import Hypotheses

PRIOR, LEAST_FAVOURABLE, WORST, MINIMAX = "prior", "least_favourable", "worst", "minimax"
"""The truths. Only the bracket itself stands for `MINIMAX`, since the others may fall short."""

_TESTING = ("chapman_robbins", "le_cam", "fano", "assouad")


def bayes_bounds(estimation: Estimation) -> list[Bound]:
    def find() -> Found:
        van_trees.require_regular(estimation)
        return van_trees.certified(estimation, estimation.probes[0])

    reason = "it bounds the minimax risk over a space, and this model has a prior"
    return [
        find_bound("van_trees", find, "bayes", (PRIOR,), certified=FALSE_CERTIFICATE),
        *(Bound.refused(name, reason) for name in _TESTING),
    ]


def minimax_bounds(estimation: Estimation, solution: Solution | None) -> list[Bound]:
    hypotheses = Hypotheses(estimation, solution)
    outcomes = hypotheses.outcomes
    summed = estimation.continuous and van_trees.can_sum(estimation, outcomes)

    def by_scores() -> Found:
        van_trees.require_regular(estimation)
        centre = hypotheses.points[hypotheses.hardest_pair()].mean(axis=0)
        if summed and outcomes:
            return van_trees.summed(estimation, outcomes, centre)
        return van_trees.certified(estimation, centre)

    def bound(name: str, find: Callable[[], Found], exact: bool) -> Bound:
        value, detail = find()
        if not value > 0:
            raise Inapplicable("it is zero for all the hypotheses that were tried")
        covers: tuple[str, ...] = (MINIMAX, WORST)
        # A bound on the minimax risk holds under a prior only if that prior is hard enough.
        if solution and min(value, solution.bracket.upper / 1.001) <= solution.bracket.lower:
            covers += (LEAST_FAVOURABLE,)
        certified = None if exact else FALSE_CERTIFICATE
        return Bound(name, float(value), "minimax", covers, detail=detail, certified=certified)

    ways = [("van_trees", by_scores, summed)]
    ways += [(name, getattr(hypotheses, name), outcomes is not None) for name in _TESTING]
    return [find_bound(way[0], functools.partial(bound, *way)) for way in ways]
