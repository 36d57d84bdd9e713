"""The mean of a nonnegative function of the posterior, under a prior on finitely many points."""

from collections.abc import Callable

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.montecarlo.certify import lower_limit
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.outcomes import TAIL, Outcomes
from simlab.problems.parametric.solve.expectations import expect

Summand = Callable[[Floats], Floats]
"""From a posterior (hypotheses, outcomes) to a nonnegative number for each outcome."""


def at_least(
    estimation: Estimation,
    outcomes: Outcomes | None,
    points: Floats,
    summand: Summand,
    weights: Floats | None = None,
    pilot: bool = False,
) -> float:
    """A lower limit for a summand's mean. With `pilot`, an estimate will do.

    It is a sum or a quadrature if there are `outcomes`, and otherwise a confidence limit. The
    points are equally likely unless they have `weights`.
    """
    likelihood = estimation.likelihood
    odds = np.ones((1, 1)) if weights is None else len(points) * weights[:, None]
    if outcomes and pilot:
        table = outcomes.probabilities(likelihood, points)
        return float(np.nan_to_num(mean(odds * table, summand)))
    if outcomes:
        found = expect(estimation, points, lambda table: _parts(odds * table, summand)[None])
        least = float(found.least[0]) if found else 0.0
        # A smaller mean would be rounded away in 1 − TV.
        return least * (1 - 1e-8) * (least > 1e6 * TAIL)
    rng = rng_for("pilot" if pilot else "certificate")
    most = 1024 if pilot else min(2**17, 2**22 // max(likelihood.width, len(points)))
    size = int(np.clip(2e7 / len(points) / likelihood.cost, min(most, 1024), most))
    data = likelihood.draw(points, rng.choice(len(points), size, p=weights), rng)
    terms = summand(special.softmax(likelihood.crossed(points, data) + np.log(odds), axis=0))
    return float(terms.mean()) if pilot else lower_limit(terms)


def mean(table: Floats, summand: Summand) -> float:
    """On the outcomes of a table whose rows are equally likely."""
    return float(_parts(table, summand).sum())


def _parts(table: Floats, summand: Summand) -> Floats:
    """Each outcome's part of the summand's mean."""
    total = table.sum(axis=0)
    parts: Floats = total * summand(table / np.maximum(total, 1e-300)) / len(table)
    return parts
