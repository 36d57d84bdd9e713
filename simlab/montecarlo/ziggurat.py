"""The normal numbers that NumPy draws from SFC64, bit for bit, about four times sooner.

NumPy calls its generator through a pointer and branches on each number's random sign. Here the
generator's state stays in registers, and the sign comes from a table.
"""

import math

import numpy as np
from numba.np.random import _constants as tables
from numpy.typing import NDArray

from simlab.base.arrays import Floats
from simlab.base.compiled import kernel

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

# A word's lowest 8 bits pick one of 256 layers under the density, and the ninth picks the sign.
_SIGNED_WIDTHS = np.concatenate([tables.wi_double, -tables.wi_double])
_SURELY_UNDER, _HEIGHTS = tables.ki_double, tables.fi_double
_TAIL, _INVERSE_TAIL = tables.ziggurat_nor_r, tables.ziggurat_nor_inv_r


@kernel
def _next_word(state: State) -> tuple[np.uint64, State]:
    a, b, c, count = state
    word = a + b + count
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    b, c = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3))
    return word, (b, c, rotated + word, count + np.uint64(1))


@kernel
def _next_uniform(state: State) -> tuple[float, State]:
    word, state = _next_word(state)
    return float(word >> np.uint64(11)) * 2.0**-53, state


@kernel
def _from_tail(state: State) -> tuple[float, State]:
    while True:
        first, state = _next_uniform(state)
        second, state = _next_uniform(state)
        excess = -_INVERSE_TAIL * math.log1p(-first)
        if -2 * math.log1p(-second) > excess * excess:
            return _TAIL + excess, state


@kernel
def _fill_while_sure(
    state: State, values: Floats, at: np.uint64
) -> tuple[State, np.uint64, np.uint64]:
    """Stop at the first value, about one in 70, that may lie outside the density."""
    word = np.uint64(0)
    while at < np.uint64(len(values)):
        word, state = _next_word(state)
        position = (word >> np.uint64(9)) & np.uint64(2**52 - 1)
        values[at] = np.int64(position) * _SIGNED_WIDTHS[word & np.uint64(511)]
        if position >= _SURELY_UNDER[word & np.uint64(255)]:
            break
        at += np.uint64(1)
    return state, at, word


@kernel
def fill_normal(words: NDArray[np.uint64], values: Floats) -> None:
    """Fill the vector `values`, and advance the generator whose state is the four `words`."""
    state, at = (words[0], words[1], words[2], words[3]), np.uint64(0)
    while True:
        state, at, word = _fill_while_sure(state, values, at)
        if at == np.uint64(len(values)):
            break
        layer = np.int64(word & np.uint64(255))
        if layer == 0:
            size, state = _from_tail(state)
            values[at] = -size if word & np.uint64(2**17) else size
        else:
            share, state = _next_uniform(state)
            low, high = _HEIGHTS[layer], _HEIGHTS[layer - 1]
            if (high - low) * share + low >= math.exp(-0.5 * values[at] * values[at]):
                continue
        at += np.uint64(1)
    words[0], words[1], words[2], words[3] = state
