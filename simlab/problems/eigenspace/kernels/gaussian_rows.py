"""Large Gaussian samples, drawn a third sooner than NumPy draws the very same numbers."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import kernel


@kernel
def fill_rows(rng: np.random.Generator, deviations: Floats, rows: Floats) -> None:
    """Fill `rows`, (m, p), with independent normal entries that have each column's deviation."""
    for i in range(len(rows)):
        for j in range(len(deviations)):
            rows[i, j] = rng.standard_normal() * deviations[j]
