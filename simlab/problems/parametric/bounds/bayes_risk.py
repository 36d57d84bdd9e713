"""Lower confidence limits for the Bayes risk itself, where no sum over the data gives it.

It is the mean of the least posterior loss, which is nonnegative, so its mean can be certified.
"""

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.montecarlo.certify import FALSE_CERTIFICATE, lower_limit
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.solve.chains import Metropolis
from simlab.problems.parametric.solve.confusions import Confusions
from simlab.problems.parametric.solve.measuring import cost_of_draw
from simlab.problems.parametric.solve.rule import AtomicRule

_SCREEN = 32
"""The atoms of the coarse rule that looks for doubtful data."""
_STEPS = 64


def by_rule(estimation: Estimation, rule: AtomicRule) -> Found:
    """From the posteriors on the rule's atoms.

    Near a threshold, rare data that point to two distant θ carry much of the risk. So the mean is
    split in two. A coarse rule picks the doubtful data out of a large sample, and a small sample
    serves for the rest. Any split is valid.
    """
    if found := by_confusions(estimation, rule):
        return found
    likelihood, rng, atoms = estimation.likelihood, rng_for("Bayes risk"), len(rule.atoms)

    def draw(size: int) -> Floats:
        return likelihood.draw(rule.atoms, rng.choice(atoms, size, p=rule.weights), rng)

    def least(data: Floats, by: AtomicRule = rule) -> Floats:
        return np.asarray(by.posterior_risks(data)[0] if len(data) else np.zeros(0))

    most = 2**22 // likelihood.width
    size = min(int(np.clip(2e7 / atoms / likelihood.cost, 1024, 2**17)), most)
    many = int(min(4e7 / _SCREEN / likelihood.cost, 3 * 2**18))
    if atoms > 4 * _SCREEN and many > 2 * size:
        pilot = draw(min(size, 2048))
        # Data of probability 1/n, which n draws may miss, can add about 1/n of the blind risk.
        blind = float(rule.decider.least(rule.weights[:, None])[0])
        many = int(min(16_000 * blind / max(least(pilot[:512]).mean(), 1e-300), many))
    if atoms <= 4 * _SCREEN or many <= 2 * size:
        return Found(lower_limit(least(draw(size))), f"{size:,} posteriors")

    middles = np.searchsorted(rule.weights.cumsum(), (np.arange(_SCREEN) + 0.5) / _SCREEN)
    coarse = AtomicRule.of(estimation, rule.atoms[middles], np.full(_SCREEN, 1 / _SCREEN))
    cut = np.quantile(least(pilot, coarse), 1 - size / many)
    usual = draw(size)
    usual_terms, rare_terms = least(usual) * (least(usual, coarse) <= cut), np.zeros(many)
    for block in blocks(many, min(most, 2**17)):
        data = draw(len(rare_terms[block]))
        doubtful = least(data, coarse) > cut
        rare_terms[block][doubtful] = least(data[doubtful])
    value = sum(lower_limit(terms, FALSE_CERTIFICATE / 2) for terms in (usual_terms, rare_terms))
    return Found(value, f"{many:,} data sets")


def by_confusions(estimation: Estimation, rule: AtomicRule) -> Found | None:
    """For a test in an exponential family, from the data on which it is likely to err."""
    if not (confusions := Confusions.of(estimation, rule.atoms, rule.weights)):
        return None
    size = int(np.clip(2e7 / cost_of_draw(estimation, len(rule.atoms)), 1024, 2**16))
    tables = confusions.simulated(size, rng_for("Bayes risk"))
    terms = size * np.concatenate([rule.on_table(table)[1] for _, table in tables])
    return Found(lower_limit(terms), f"{size:,} weighted posteriors")


def by_chains(estimation: Estimation) -> Found:
    """From chains that start at the true θ, so that every state is a draw from the posterior.

    The least average loss over a chain's states has a mean below the Bayes risk, however it mixes.
    """
    likelihood, prior, rng = estimation.likelihood, estimation.prior, rng_for("Bayes risk")
    if not prior or prior.discrete:
        raise Inapplicable("the prior is partly discrete, with too many points to list")
    if not likelihood.quick or likelihood.width * len(prior.support.low) > 4096:
        raise Inapplicable("it needs Markov chains, which are too slow for this model")
    truths = prior.random(size := 1024, rng)
    data = likelihood.draw(truths, np.arange(size), rng)
    draws, loss = Metropolis(estimation, data, rng).targets(truths, _STEPS, rng), estimation.loss
    terms = loss.between(loss.best(draws)[:, None], draws).mean(axis=1)
    return Found(lower_limit(terms), f"{size:,} chains")
