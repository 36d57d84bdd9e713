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
    size = int(np.clip(2e4 / likelihood.cost, 16, 256))
    pilot = likelihood.draw(prior.random(size, rng), np.arange(size), rng)
    previous: Floats | float = np.inf
    for fineness in (1, 2, 4):
        if (rule := _rule(estimation, prior, fineness)) is None:
            break
        if outcomes := listed(likelihood, rule.atoms, estimation.probes):
            table = outcomes.probabilities(likelihood, rule.atoms)
            losses, least = rule.on_table(table)
            shares = rule.weights * risks_of(table, losses(rule.decider.targets))
            lower, upper = float(least.sum()), float(shares.sum())
            if shares[rule.weights < _RARE].sum() > _AGREEMENT * upper:
                return Optimum(refusal=_HEAVY_TAILS.format(lower))
            change = 0.0 if prior.discrete else abs(upper - float(np.mean(previous)))
            if prior.discrete or (upper > 0 and change <= _AGREEMENT * upper):
                margin = change + outcomes.error * upper
                return Optimum(rule, Optimal(lower - margin, upper + margin, (PRIOR,)), outcomes)
            previous = upper
        else:
            risks = rule.posterior_risks(pilot)[1]
            # Large changes for single data sets may cancel in their mean by chance.
            change = max(abs(np.mean(risks - previous)), np.mean(abs(risks - previous)) / 10)
            if prior.discrete or change < 10 * _AGREEMENT * risks.mean():
                return Optimum(rule)
            previous = risks
    return Optimum()


def _rule(estimation: Estimation, prior: Prior, fineness: int) -> Rule | None:
    with np.errstate(all="ignore"):
        if (nodes := outcomes_of(prior.product, 4096, fineness=fineness)) is None:
            return None
        weights = np.exp(prior.log_density(nodes.data) + nodes.log_weights)
    if abs(weights.sum() - 1) > 1e-5:
        return None
    return Rule.of(estimation, nodes.data[weights > 0], weights[weights > 0] / weights.sum())
