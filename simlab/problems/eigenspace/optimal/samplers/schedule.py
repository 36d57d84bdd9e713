"""How often each pair of eigenvectors is rotated.

Any schedule that ignores the chain's state leaves the posterior invariant, so a poor one widens
the bracket and never invalidates it.
"""

import functools

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.problems.eigenspace.model.model import EigenspaceModel


@functools.lru_cache(maxsize=16)
def schedule(
    model: EigenspaceModel, sweeps: int, diagonal: tuple[float, ...] | None = None
) -> Integers:
    """Rows (i, j, period) for a chain of this length, by increasing period.

    Every pair that moves the target is rotated at least once. The target is the model's subspace,
    unless a whole matrix's `diagonal` is given.
    """
    level = np.repeat(np.arange(len(model.spectrum.counts)), model.spectrum.counts)
    first, second = np.nonzero(level[:, None] < level)
    information = model.information(level[first], level[second])
    if diagonal is None:
        moves = model.in_target[level[first]] != model.in_target[level[second]]
        rates = _log_rates(model, first, second, information, moves)
    else:
        # A pair's noise is about its gap in the target times the variance of its angle. Visits
        # follow the square root of that, since a rarely rotated pair slows the others' mixing.
        moves = np.ones(len(first), dtype=bool)
        gaps = np.abs(np.take(diagonal, first) - np.take(diagonal, second))
        rates = np.log2((gaps / (4 + information.clip(max=1e100))).clip(1e-300)) / 2

    longest = (sweeps - 1).bit_length()
    # Adding 1e-6 makes every CPU round the same way when rates differ by a whole number.
    doublings = np.maximum(np.floor(rates[moves].max() - rates + 1e-6), 0).astype(int)
    doublings[moves] = np.minimum(doublings[moves], longest)
    kept = np.flatnonzero(doublings <= longest)
    kept = kept[np.argsort(doublings[kept], kind="stable")]
    return np.column_stack([first[kept], second[kept], 2 ** doublings[kept]])


def _log_rates(
    model: EigenspaceModel,
    first: Integers,
    second: Integers,
    information: Floats,
    crosses: Booleans,
) -> Floats:
    """log₂ of a pair's effect on the risk, through whichever member it disturbs more.

    A vector matters as far as it leaks across the boundary. A rotation disturbs it by the mean
    shift in its Rayleigh quotient, over its distance to the boundary. One that crosses the boundary
    also moves the target directly, by the variance of its angle.
    """
    variance = np.maximum(1 / (1 + information / 4), 1e-300)
    leaks = np.bincount(np.append(first, second), np.tile(variance * crosses, 2), model.p)

    eigenvalues = model.spectrum.eigenvalues
    gaps = eigenvalues[first] - eigenvalues[second]
    distances = np.full(model.p, np.inf)
    for ends in (first, second):
        np.minimum.at(distances, ends[crosses], gaps[crosses])
    distances += model.observation.entry_errors(eigenvalues, model.n)

    direct = np.where(crosses, variance, 1e-300)
    effects = [
        np.log2(np.minimum(leaks[ends], 1))
        + np.log2(np.clip(variance * gaps / distances[ends], direct, 1))
        for ends in (first, second)
    ]
    rates: Floats = np.maximum(*effects)
    return rates
