"""Finding, on pilot draws, the truth at which an estimator does worst.

The winner's pilot risk is biased upward, so it is never returned: measure it on fresh draws.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import Chunk, Pilot

Candidate = TypeVar("Candidate")


def in_proportion(pilot: Pilot, most: int) -> int:
    """A search's budget: about twice the replicates that will measure its winner, up to `most`."""
    return min(2 * (pilot.reps or math.ceil(0.25 / (pilot.rtol or 0.01) ** 2)), most)


def worst_of(
    candidates: Sequence[Candidate],
    losses: Callable[[Candidate, Chunk], Floats],
    pilot: Pilot,
    *,
    budget: int,
    largest_chunk: int = 4096,
    label: str = "search",
) -> Candidate:
    """The candidate with the largest mean loss, by successive halving.

    Each round drops the better half and spends an equal share of about `budget` replicates on the
    rest. All candidates see the same draws, so their differences have little noise.
    """
    alive = np.arange(len(candidates))
    totals = np.zeros(len(candidates))
    rounds = math.ceil(math.log2(len(candidates)))
    for stage in range(rounds):
        share = max(budget // (rounds * len(alive)), 1)
        for done in range(0, share, largest_chunk):
            chunk = pilot.chunk(f"{label} {stage} {done}", min(share - done, largest_chunk))
            totals[alive] += [losses(candidates[at], chunk).sum() for at in alive.tolist()]
        alive = alive[np.argsort(-totals[alive], kind="stable")[: (len(alive) + 1) // 2]]
    return candidates[int(alive[0])]
