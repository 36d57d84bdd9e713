"""Every bound of a user's model, with the truths that it covers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.certify import FALSE_CERTIFICATE, lower_limit
from simlab.montecarlo.protocol import Bound
from simlab.problems.parametric.bounds import van_trees
from simlab.problems.parametric.bounds.testing import Hypotheses
from simlab.problems.parametric.estimation import (
    LEAST_FAVOURABLE,
    MINIMAX,
    PRIOR,
    WORST,
    Estimation,
    rng_for,
)
from simlab.problems.parametric.losses.users import UsersLoss
from simlab.problems.parametric.solve.rule import Optimum

_TESTING = ("chapman_robbins", "le_cam", "fano", "assouad")


def bayes_bounds(estimation: Estimation) -> list[Bound]:
    def find() -> Found:
        van_trees.require_regular(estimation)
        found = van_trees.certified(estimation, estimation.probes[0])
        if not found.value > 0:
            raise Inapplicable("the target's mean slope is too small to tell from zero")
        return found

    reason = "it bounds the minimax risk over a space, and this model has a prior"
    return [
        find_bound("van_trees", find, "bayes", (PRIOR,), certified=FALSE_CERTIFICATE),
        *(Bound.refused(name, reason) for name in (*_TESTING, LEAST_FAVOURABLE)),
    ]


def minimax_bounds(estimation: Estimation, optimum: Optimum) -> list[Bound]:
    if not estimation.space.bounded:
        names = ("van_trees", *_TESTING, LEAST_FAVOURABLE)
        return [Bound.refused(name, "the space is unbounded") for name in names]
    hypotheses, outcomes, ends = Hypotheses(estimation, optimum), optimum.outcomes, optimum.bracket
    summed = estimation.continuous and van_trees.can_sum(estimation, outcomes)

    def by_scores() -> Found:
        van_trees.require_regular(estimation)
        centre = hypotheses.points[hypotheses.hardest_pair()].mean(axis=0)
        if summed and outcomes:
            return van_trees.summed(estimation, outcomes, centre)
        return van_trees.certified(estimation, centre)

    def bound(name: str, find: Callable[[], Found]) -> Bound:
        value, detail = find()
        if not value > 0:
            raise Inapplicable("it is zero for all the hypotheses that were tried")
        covers: tuple[str, ...] = (MINIMAX, WORST)
        # A bound on the minimax risk holds under a prior only if that prior is hard enough.
        if ends and min(value, ends.upper / 1.001) <= ends.lower:
            covers += (LEAST_FAVOURABLE,)
        exact = summed if name == "van_trees" else outcomes is not None
        certified = None if exact else FALSE_CERTIFICATE
        bound = Bound(name, float(value), "minimax", covers, detail=detail, certified=certified)
        return replace(bound, numerical=exact and _integrated(optimum))

    finders = {"van_trees": by_scores} | {name: getattr(hypotheses, name) for name in _TESTING}
    return [
        *(find_bound(name, partial(bound, name, find)) for name, find in finders.items()),
        find_bound(LEAST_FAVOURABLE, lambda: _bayes_risk(estimation, optimum)),
    ]


def _bayes_risk(estimation: Estimation, optimum: Optimum) -> Bound:
    """The least favourable prior's Bayes risk: its sum, or a confidence limit from fresh draws."""
    rule, likelihood = optimum.rule, estimation.likelihood
    if not (rule and optimum.bracket):
        raise Inapplicable(estimation.why_no_rule)
    if isinstance(estimation.loss, UsersLoss):
        raise Inapplicable("the best estimate under a user's loss is searched, not proven")
    value, certified = optimum.bracket.lower, None
    if not optimum.outcomes:
        rng = rng_for("Bayes risk")
        size = int(np.clip(2e7 / len(rule.atoms) / likelihood.cost, 1024, 2**16))
        picks = rng.choice(len(rule.atoms), min(size, 2**22 // likelihood.width), p=rule.weights)
        least, _ = rule.posterior_risks(likelihood.draw(rule.atoms, picks, rng))
        value, certified = lower_limit(least), FALSE_CERTIFICATE
    if not value > 0:
        raise Inapplicable("it is too small to tell from zero")
    covers, detail = (MINIMAX, WORST, LEAST_FAVOURABLE), "the prior in the table priors"
    bound = Bound(LEAST_FAVOURABLE, value, "minimax", covers, detail=detail, certified=certified)
    return replace(bound, numerical=_integrated(optimum))


def _integrated(optimum: Optimum) -> bool:
    return optimum.outcomes is not None and optimum.outcomes.way == "quadrature"
