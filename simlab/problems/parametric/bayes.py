"""The Bayes risk under a prior that is discrete or has one dimension, by sums over θ."""

import numpy as np

from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.losses import posterior_of
from simlab.problems.parametric.outcomes import listed, outcomes_of
from simlab.problems.parametric.rule import Bracket, Rule

_AGREEMENT = 3e-4


def summed(estimation: Estimation) -> tuple[Rule | None, Bracket | None]:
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
            if shares[rule.weights < 1e-9].sum() > _AGREEMENT * upper:
                break  # The tails that the nodes leave out may carry the risk.
        change = 0 if estimation.prior.discrete else abs(upper - previous)
        if change <= (_AGREEMENT if outcomes else 10 * _AGREEMENT) * upper and (
            upper > 0 or estimation.prior.discrete
        ):
            if outcomes is None:
                return rule, None
            margin = change + outcomes.error * upper
            return rule, Bracket(float(lower - margin), float(upper + margin))
        previous = upper
    return None, None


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
