"""Building whole samples for users' estimators, in problems that draw a sufficient statistic."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk

MAX_SAMPLE = 2**25


def sufficient_route(law: Any, sample_size: int = 0) -> Route:
    """The route of a problem that draws a sufficient statistic, and builds samples from it.

    `sample_size` counts the numbers in a sample, if the estimator needs one. Long samples are
    slow, and so get short chunks.
    """
    if sample_size > MAX_SAMPLE:
        raise Unsupported(
            f"a sample would hold {sample_size:,} numbers, and users' estimators are given at "
            f"most {MAX_SAMPLE:,}. Lower n"
        )
    if sample_size <= 1000:
        return Route("sufficient", law, first_chunk=256, largest_chunk=16384)
    return Route("sample", law, first_chunk=8, largest_chunk=max(2**24 // sample_size, 8))


def in_blocks(
    chunk: Chunk, sample_size: int, build: Callable[[slice, np.random.Generator], Floats]
) -> Callable[[int], list[Floats]]:
    """The `data` for `estimates`, from `build(positions, rng)`, which stacks many samples at once.

    Short samples cost far less that way, and one replicate can still be replayed alone.
    """
    length = max(2**15 // sample_size, 1)

    @functools.lru_cache(maxsize=1)
    def block(index: int) -> Floats:
        return build(slice(index * length, (index + 1) * length), chunk.rng("samples", index))

    return lambda position: [block(position // length)[position % length]]
