"""Functions of Monte Carlo means, with their errors, from blocks of consecutive draws."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import Numbers, numbers

BLOCKS = 64
MIN_DRAWS = 1000
MAX_DIMENSION = 500


class Estimate(NamedTuple):
    """A bound that was computed from draws, and its standard error."""

    value: Numbers
    se: Numbers


def require_enough(size: int, dimension: int) -> None:
    """Refuse draws that are too few for the jackknife to remove the bias of an inverse."""
    if dimension > MAX_DIMENSION:
        raise BadInput(
            f"The parameter has {dimension} dimensions, and bounds from draws take at most "
            f"{MAX_DIMENSION}. Use a closed form, or fewer directions."
        )
    if size < (needed := max(MIN_DRAWS, 50 * dimension)):
        raise BadInput(f"{size} draws are too few to judge this bound's error. Bring {needed}.")


def block_means(size: int, summarise: Callable[[slice], Sequence[Floats]]) -> list[Floats]:
    """Stack each of `summarise`'s means over the blocks, whose lengths differ by at most one.

    Blocks are consecutive, so that a Markov chain's correlation mostly stays within them.
    """
    edges = np.linspace(0, size, BLOCKS + 1).astype(int)
    summaries = [summarise(block) for block in map(slice, edges[:-1], edges[1:])]
    return [np.array(column) for column in zip(*summaries, strict=True)]


def jackknife(function: Callable[..., Numbers], *blocks: Floats) -> Estimate:
    """`function` of the overall means, less its bias, which would overstate a convex bound."""
    means = [column.mean(axis=0) for column in blocks]
    pairs = list(zip(means, blocks, strict=True))
    left_out = np.array(
        [
            function(*(mean + (mean - column[block]) / (BLOCKS - 1) for mean, column in pairs))
            for block in range(BLOCKS)
        ]
    )
    value = BLOCKS * function(*means) - (BLOCKS - 1) * left_out.mean(axis=0)
    return Estimate(numbers(value), numbers(np.sqrt((BLOCKS - 1) * left_out.var(axis=0))))
