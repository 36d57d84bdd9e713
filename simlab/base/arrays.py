"""Names for the array types in signatures, and the memory behind arrays."""

import functools

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc reuse one chunk's arrays for the next, which saves up to a third of the time.

    It keeps spare memory up to twice the largest block, under 32 MiB, that has been freed so far.
    The rest goes back to the system, and each page of the next array then faults.
    """
    np.empty(30 * 2**20, np.uint8)
