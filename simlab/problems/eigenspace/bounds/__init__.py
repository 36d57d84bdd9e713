"""Lower bounds for eigenspace estimation, as numbers. docs/bounds.md derives each.

Start at `family.py`, which gathers a cell's bounds. `catalogue.py` lists the proven ones, and
`certified.py` those found by simulation.
"""

from simlab.problems.eigenspace.bounds.catalogue import all_bounds
from simlab.problems.eigenspace.bounds.classical.corollaries import (
    Rate,
    corollary1,
    corollary2,
    corollary3_exponential,
    corollary3_polynomial,
    lemma8,
    theorem2,
)
from simlab.problems.eigenspace.bounds.classical.windows import theorem1_sum

__all__ = [
    "Rate",
    "all_bounds",
    "corollary1",
    "corollary2",
    "corollary3_exponential",
    "corollary3_polynomial",
    "lemma8",
    "theorem1_sum",
    "theorem2",
]
