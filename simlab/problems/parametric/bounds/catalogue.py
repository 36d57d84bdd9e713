"""Every bound of a user's model, with the truths that it covers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.certify import FALSE_CERTIFICATE, lower_limit
from simlab.montecarlo.protocol import Bound
from simlab.problems.parametric.bounds import bayes_risk, van_trees
from simlab.problems.parametric.bounds.answers import Answers
from simlab.problems.parametric.bounds.pairs import Pairs
from simlab.problems.parametric.bounds.testing import Hypotheses
from simlab.problems.parametric.bounds.weiss_weinstein import weiss_weinstein
from simlab.problems.parametric.bounds.ziv_zakai import ziv_zakai
from simlab.problems.parametric.estimation import (
    LEAST_FAVOURABLE,
    MINIMAX,
    PRIOR,
    WORST,
    Estimation,
    rng_for,
)
from simlab.problems.parametric.losses.builtin import Absolute, Squared
from simlab.problems.parametric.losses.users import UsersLoss
from simlab.problems.parametric.losses.wrapped import Wrapped
from simlab.problems.parametric.losses.zero_one import ZeroOne
from simlab.problems.parametric.solve.bayes import BAYES_RISK
from simlab.problems.parametric.solve.rule import Optimum

_TESTING = ("chapman_robbins", "le_cam", "fano", "assouad")
_SHIFTED = ("ziv_zakai", "weiss_weinstein")
_HAS_A_PRIOR = "it bounds the minimax risk over a space, and this model has a prior"
_SEARCHED = "the best estimate under a user's loss is searched, not proven"


def bayes_bounds(estimation: Estimation, optimum: Optimum) -> list[Bound]:
    def by_scores() -> Found:
        van_trees.require_regular(estimation)
        found = van_trees.certified(estimation, estimation.probes[0])
        if not found.value > 0:
            raise Inapplicable("the target's mean slope is too small to tell from zero")
        return found

    def by_answers(name: str) -> Bound:
        if name not in ("le_cam", "fano") or not isinstance(estimation.loss, ZeroOne):
            return Bound.refused(name, _HAS_A_PRIOR)
        found = getattr(Answers(estimation, optimum), name)()
        return _under_prior(name, found, optimum.outcomes is None, _integrated(optimum))

    pairs = cache(partial(_pairs, estimation))
    return [
        find_bound("van_trees", by_scores, "bayes", (PRIOR,), certified=FALSE_CERTIFICATE),
        *(
            find_bound(name, partial(_by_shifts, name, estimation, pairs), "bayes")
            for name in _SHIFTED
        ),
        find_bound(BAYES_RISK, partial(_own_bayes_risk, estimation, optimum), "bayes"),
        *(find_bound(name, partial(by_answers, name), "bayes") for name in _TESTING),
        Bound.refused(LEAST_FAVOURABLE, _HAS_A_PRIOR),
    ]


def _under_prior(name: str, found: Found, simulated: bool, integrated: bool) -> Bound:
    if not found.value > 0:
        raise Inapplicable("it is too small to tell from zero")
    bound = Bound(name, float(found.value), "bayes", (PRIOR,), detail=found.detail)
    if simulated:
        return replace(bound, certified=FALSE_CERTIFICATE)
    return replace(bound, numerical=integrated)


def _pairs(estimation: Estimation) -> Pairs:
    if not (estimation.prior and estimation.continuous):
        raise Inapplicable("θ is discrete, so it cannot be shifted by any amount")
    return Pairs(estimation, estimation.prior)


def _by_shifts(name: str, estimation: Estimation, pairs: Callable[[], Pairs]) -> Bound:
    squared = isinstance(estimation.loss, Squared)
    if isinstance(estimation.loss, Wrapped):
        raise Inapplicable("it bounds errors on a line, and the target has a period")
    if name == "weiss_weinstein" and not squared:
        raise Inapplicable("it bounds the squared error only")
    if not (squared or isinstance(estimation.loss, Absolute)):
        raise Inapplicable("it bounds the squared and the absolute error only")
    value = ziv_zakai(pairs(), 1 + squared) if name == "ziv_zakai" else weiss_weinstein(pairs())
    return _under_prior(name, Found(value), not pairs().integrated, integrated=True)


def _own_bayes_risk(estimation: Estimation, optimum: Optimum) -> Bound:
    """Under the user's prior: the lower end of its sum, or a confidence limit."""
    if isinstance(estimation.loss, UsersLoss):
        raise Inapplicable(_SEARCHED)
    if optimum.refusal:
        raise Inapplicable("part of it lies too far in the prior's tails")
    if ends := optimum.bracket:
        return _under_prior(BAYES_RISK, Found(ends.lower), False, bool(ends.found_by))
    rule = optimum.rule
    found = bayes_risk.by_rule(estimation, rule) if rule else bayes_risk.by_chains(estimation)
    # A quadrature over θ has an estimated error, so the limit's own chance is not the whole story.
    integrated = rule is not None and estimation.continuous
    return _under_prior(BAYES_RISK, found, simulated=not integrated, integrated=integrated)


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
    if isinstance(estimation.loss, ZeroOne):
        finders["fano"] = lambda: Answers(estimation, optimum).fano()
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
        raise Inapplicable(_SEARCHED)
    value, certified = optimum.bracket.lower, None
    if not optimum.outcomes and (found := bayes_risk.by_confusions(estimation, rule)):
        value, certified = found.value, FALSE_CERTIFICATE
    elif not optimum.outcomes:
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
