"""The minimax test between finitely many hypotheses, on simulated data."""

from dataclasses import replace

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.outcomes import simulated_table
from simlab.problems.parametric.losses.zero_one import PosteriorMode
from simlab.problems.parametric.solve.confusions import Confusions
from simlab.problems.parametric.solve.measuring import WORK, cost_of_draw, measure
from simlab.problems.parametric.solve.rule import AtomicRule, Optimum, risks_of

_MOST_FITTED = 100
"""With more hypotheses, each gets too few draws for fitted weights to beat equal ones."""


def minimax_test(estimation: Estimation, atoms: Floats) -> Optimum:
    count, rng, no_others = len(atoms), rng_for("minimax"), atoms[:0]
    # Tests are swept over many signal levels, so a small one gets little work.
    growth = float(np.clip(np.sqrt(count / 8), 1, 3))
    work, tolerance = WORK / 5 * growth, 3e-3 * growth**2
    rule = AtomicRule.of(estimation, atoms, np.full(count, 1 / count))
    if count <= _MOST_FITTED:
        # Most tests are symmetric, and fitted weights would only add noise to equal ones.
        risks, ends = measure(estimation, rule, no_others, work / 4, rng)
        if risks.max() > risks.mean() + 3.5 * ends.se:
            rule = _fitted(estimation, rule, work, tolerance, rng)
    return Optimum(rule, measure(estimation, rule, no_others, work, rng)[1])


def _fitted(
    estimation: Estimation,
    rule: AtomicRule,
    work: float,
    tolerance: float,
    rng: np.random.Generator,
) -> AtomicRule:
    """Weights are fitted on a small sample, and twice again without the noise that it has."""
    atoms, decider = rule.atoms, rule.decider
    assert isinstance(decider, PosteriorMode)
    size = int(np.clip(work / 32 / cost_of_draw(estimation, len(atoms)), 2048, 2**14))
    if confusions := Confusions.of(estimation, atoms, rule.weights):
        table = np.hstack([table for _, table in confusions.simulated(size, rng)])
    else:
        _, table = simulated_table(estimation.likelihood, atoms, estimation.probes, 2 * size, rng)
    rule = replace(rule, weights=decider.hardest(table, tolerance))
    for share in (1 / 6, 1 / 2):
        noisy = risks_of(table, rule.on_table(table)[0](decider.targets))
        risks, _ = measure(estimation, rule, atoms[:0], share * work, rng)
        weights = decider.levelled(table, rule.weights, tolerance / 2, risks - noisy)
        rule = replace(rule, weights=weights)
    return rule
