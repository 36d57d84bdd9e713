"""The Bayes risk under a prior that is discrete or has one dimension, by sums over θ."""

from typing import NamedTuple

import numpy as np

from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.losses import posterior_of
from simlab.problems.parametric.outcomes import listed, outcomes_of
from simlab.problems.parametric.rule import Bracket, Rule

_AGREEMENT = 3e-4
_RARE = 1e-9
_HEAVY_TAILS = (
    "part of the risk lies so far in the prior's tails that a simulation would miss it, and it may "
    "be infinite; by sums the Bayes risk is about {:.3g} or more. Take a lighter prior, or a "
    "target such as log θ"
)


class Optimum(NamedTuple):
    """The optimal rule and its risk, as far as they are known without an estimator's row.

    Attributes
    ----------
    refusal
        Why a simulation cannot measure risks under this prior either, if that is known.
    """

    rule: Rule | None = None
    bracket: Bracket | None = None
    refusal: str = ""


def summed(estimation: Estimation) -> Optimum:
    """The Bayes rule if sums over θ give it, and the Bayes risk if sums over the data do too.

    A quadrature over θ is trusted only if one with twice the nodes agrees with it.
    """
    assert estimation.prior is not None
    likelihood, rng = estimation.likelihood, rng_for("bayes")
    pilot = likelihood.draw(estimation.prior.random(256, rng), np.arange(256), rng)
    previous = np.inf
    for fineness in (1, 2, 4):
        if (rule := _rule(estimation, fineness)) is None:
            break
        outcomes = listed(likelihood, rule.atoms, estimation.probes)
        if outcomes is None:
            lower, upper = rule.posterior_risks(pilot).mean(axis=1)
        else:
            table, decider = outcomes.probabilities(likelihood, rule.atoms), rule.decider
            posterior, marginal = posterior_of(rule.weights, table)
            losses = decider.losses(decider.decide(posterior), decider.targets)
            shares = rule.weights * np.einsum("gj,gj->g", table, losses)
            lower, upper = marginal @ decider.least(posterior), shares.sum()
            if shares[rule.weights < _RARE].sum() > _AGREEMENT * upper:
                return Optimum(refusal=_HEAVY_TAILS.format(lower))
        change = 0 if estimation.prior.discrete else abs(upper - previous)
        agrees = change <= (_AGREEMENT if outcomes else 10 * _AGREEMENT) * upper
        if agrees and (upper > 0 or estimation.prior.discrete):
            if outcomes is None:
                return Optimum(rule)
            margin = change + outcomes.error * upper
            return Optimum(rule, Bracket(float(lower - margin), float(upper + margin)))
        previous = upper
    return Optimum()


def _rule(estimation: Estimation, fineness: int) -> Rule | None:
    assert estimation.prior is not None
    with np.errstate(all="ignore"):
        nodes = outcomes_of(estimation.prior.product, 4096, fineness=fineness)
        if nodes is None:
            return None
        weights = np.exp(estimation.prior.log_density(nodes.data) + nodes.log_weights)
    if abs(weights.sum() - 1) > 1e-5:
        return None
    atoms, weights = nodes.data[weights > 0], weights[weights > 0] / weights.sum()
    decider = estimation.loss.decider(estimation.targets(atoms))
    return Rule(estimation.likelihood, atoms, weights, decider)
