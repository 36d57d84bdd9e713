"""The sums and integrals over the data that are reported, each with its error.

A search may use one list of outcomes for every θ and every rule. What it finds is computed again
here, on outcomes that are chosen for these very parameters and this very quantity.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.likelihood import FromLaw
from simlab.problems.parametric.laws.outcomes import TAIL, densities, line_of, listed, panel_edges
from simlab.problems.parametric.numerics import panels
from simlab.problems.parametric.numerics.batches import blocks

Integrand = Callable[[Floats], Floats]
"""From a table (points, outcomes) to each outcome's part of some quantities: (quantities,
outcomes). Scaling a column of the table must scale its parts alike."""


class Expected(NamedTuple):
    """Some quantities, and how far off each may be on the data that were covered.

    Attributes
    ----------
    lost
        The most probability that any of the points gives to other data.
    edges
        Those of a quadrature's panels.
    """

    values: Floats
    errors: Floats
    lost: float
    edges: Floats | None = None

    @property
    def least(self) -> Floats:
        return self.values - self.errors

    @property
    def most(self) -> Floats:
        return self.values + self.errors


def expect(
    estimation: Estimation, points: Floats, integrand: Integrand, rtol: float = 1e-6
) -> Expected | None:
    """By a sum or a quadrature, or None if the data allow neither at these points."""
    likelihood = estimation.likelihood
    if not isinstance(likelihood, FromLaw):
        return None
    size = 2**19 // max(len(points), 256)
    product = likelihood.product(points)
    if (line := line_of(product)) is None:
        if not (outcomes := listed(likelihood, points, estimation.probes)):
            return None
        table = outcomes.probabilities(likelihood, points)
        parts = np.hstack([integrand(table[:, block]) for block in blocks(table.shape[1], size)])
        errors = outcomes.error * abs(parts).sum(axis=1)
        return Expected(parts.sum(axis=1), errors, max(outcomes.lost, 2 * TAIL))

    # The total probabilities are integrated too: they show what the panels have missed.
    weighed = slice(None, None, 1 + len(points) // 32)

    def at(places: Floats) -> Floats:
        columns = []
        for block in blocks(len(places), size):
            table = densities(product, places[block])
            columns.append(np.vstack([integrand(table), table[weighed]]))
        return np.hstack(columns)

    with np.errstate(all="ignore"):
        edges = panel_edges(line, most=160)
    found, count = panels.confirmed(at, edges, rtol), len(points[weighed])
    lost = float((abs(1 - found.values) - found.errors)[-count:].max())
    values, errors = found.values[:-count], found.errors[:-count]
    return Expected(values, errors + rtol * abs(values), max(lost, 2 * TAIL), found.edges)
