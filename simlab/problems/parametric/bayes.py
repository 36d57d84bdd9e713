"""The Bayes risk under a prior that is discrete or has one dimension, by sums over θ."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Optimal
from simlab.problems.parametric.estimation import PRIOR, Estimation, rng_for
from simlab.problems.parametric.outcomes import listed, outcomes_of
from simlab.problems.parametric.priors import Prior
from simlab.problems.parametric.rule import Optimum, Rule, risks_of

_AGREEMENT = 3e-4
_RARE = 1e-9
_HEAVY_TAILS = (
    "part of the risk lies so far in the prior's tails that a simulation would miss it, and it may "
    "be infinite; by sums the Bayes risk is about {:.3g} or more. Take a lighter prior, or a "
    "target such as log θ"
)


def solve(estimation: Estimation, prior: Prior) -> Optimum:
    """The Bayes rule if sums over θ give it, and the Bayes risk if sums over the data do too.

    A quadrature over θ is trusted only if one with twice the nodes agrees with it.
    """
    likelihood, rng = estimation.likelihood, rng_for("bayes")
    pilot = likelihood.draw(prior.random(256, rng), np.arange(256), rng)
    risks: Floats | float = np.inf
    for fineness in (1, 2, 4):
        if (rule := _rule(estimation, prior, fineness)) is None:
            break
        previous = risks
        if outcomes := listed(likelihood, rule.atoms, estimation.probes):
            table = outcomes.probabilities(likelihood, rule.atoms)
            decisions, least = rule.on_table(table)
            shares = rule.weights * risks_of(
                table, rule.decider.losses(decisions, rule.decider.targets)
            )
            lower, risks = float(least.sum()), float(shares.sum())
            if shares[rule.weights < _RARE].sum() > _AGREEMENT * risks:
                return Optimum(refusal=_HEAVY_TAILS.format(lower))
        else:
            risks = rule.posterior_risks(pilot)[1]
        upper, changes = float(np.mean(risks)), 0 if prior.discrete else risks - previous
        change = abs(float(np.mean(changes)))
        # Large changes for single data sets may cancel in their mean by chance.
        agrees = (
            max(change, np.mean(np.abs(changes)) / 10)
            <= (1 if outcomes else 10) * _AGREEMENT * upper
        )
        if agrees and (upper > 0 or prior.discrete):
            if outcomes is None:
                return Optimum(rule)
            margin = change + outcomes.error * upper
            return Optimum(rule, Optimal(lower - margin, upper + margin, (PRIOR,)), outcomes)
    return Optimum()


def _rule(estimation: Estimation, prior: Prior, fineness: int) -> Rule | None:
    with np.errstate(all="ignore"):
        if (nodes := outcomes_of(prior.product, 4096, fineness=fineness)) is None:
            return None
        weights = np.exp(prior.log_density(nodes.data) + nodes.log_weights)
    if abs(weights.sum() - 1) > 1e-5:
        return None
    return Rule.of(estimation, nodes.data[weights > 0], weights[weights > 0] / weights.sum())
