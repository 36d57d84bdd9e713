"""How often each pair of eigenvectors is rotated.

Any schedule that ignores the chain's state leaves the posterior invariant, so a poor one widens
the bracket and never invalidates it.
"""

import functools

import numpy as np

from simlab.base.arrays import Integers
from simlab.problems.eigenspace.model import Model


@functools.lru_cache(maxsize=16)
def schedule(model: Model, sweeps: int) -> Integers:
    """Rows (i, j, period) for a chain of this length, by increasing period.

    A pair's rate is the variance of its angle, times how much either of its members leaks across
    the boundary of the target. Every pair that crosses the boundary is rotated at least once.
    """
    level = np.repeat(np.arange(len(model.spectrum.counts)), model.spectrum.counts)
    first, second = np.nonzero(level[:, None] < level)
    crosses = model.in_target[level[first]] != model.in_target[level[second]]
    variance = 1 / (1 + model.information(level[first], level[second]) / 4)
    leaks = sum(np.bincount(ends, variance * crosses, model.p) for ends in (first, second))
    leaks = np.minimum(leaks, 1)
    with np.errstate(divide="ignore"):
        rates = np.log2(variance) + np.log2(np.maximum(leaks[first], leaks[second]))
    rates = np.maximum(rates, -4000)

    longest = (sweeps - 1).bit_length()
    doublings = np.maximum(np.floor(rates[crosses].max() - rates), 0).astype(int)
    doublings[crosses] = np.minimum(doublings[crosses], longest)
    kept = np.flatnonzero(doublings <= longest)
    kept = kept[np.argsort(doublings[kept], kind="stable")]
    return np.column_stack([first[kept], second[kept], 2 ** doublings[kept]])
