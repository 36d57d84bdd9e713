"""The eigenvectors and the four ways of losing entries in the primePCA paper's simulations."""

import numpy as np


def halves(p):
    """A constant vector, and one that changes sign halfway."""
    return np.column_stack([np.ones(p), np.where(np.arange(p) < p / 2, 1, -1)])


def h1():
    """One chance for all entries."""
    return 0.05


def h2(rng, n, p):
    """A row's chance times a column's, both drawn afresh for each sample."""
    return rng.uniform(0, 0.2, (n, 1)) * rng.uniform(0.05, 0.95, p)


def h3(p):
    """Columns are seen often and rarely in turn."""
    return np.resize([0.19, 0.01], p)


def h4(n):
    """Rows are seen well and badly in turn."""
    return np.resize([0.18, 0.02], (n, 1))
