"""Noticing replicates that repeat each other, as when every worker runs one copy of a generator."""

import math

import numpy as np

from simlab.base.arrays import Floats

_FALSE_ALARMS = 1e-12


def first_repeat(losses: Floats) -> int | None:
    """The replicate that starts a stretch of losses which has occurred before, if chance cannot.

    A discrete law repeats its values, so the stretch must be long. If no value has a share above
    q, independent replicates match over L places with a chance of at most N²q^L.

    >>> draws = np.random.default_rng(0).random(100)
    >>> first_repeat(draws), first_repeat(draws.round()), first_repeat(np.r_[draws, draws[:30]])
    (None, None, 100)
    """
    count = len(losses)
    _, labels, tallies = np.unique(losses, return_inverse=True, return_counts=True)
    if tallies.max(initial=1) in (1, count):
        return None
    needed = math.log(count**2 / _FALSE_ALARMS) / math.log(count / tallies.max())
    # Label the stretches of one length by those of the length before, which at most doubles.
    length = 1
    while length < needed:
        step = min(length, math.ceil(needed) - length)
        if step >= len(labels):
            return None
        labels = np.unique(labels[:-step] * count + labels[step:], return_inverse=True)[1]
        length += step
    firsts = np.unique(labels, return_index=True)[1]
    repeats = np.flatnonzero(firsts[labels] < np.arange(len(labels)))
    return int(repeats[0]) if len(repeats) else None
