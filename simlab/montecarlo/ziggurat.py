"""The normal numbers that NumPy draws from SFC64, bit for bit, about four times sooner.

NumPy calls its generator through a pointer and branches on each number's random sign. Here the
generator's state stays in registers, and the sign comes from a table.
"""

import math

import numpy as np
from numpy.typing import NDArray

from simlab.base.arrays import Floats
from simlab.base.compiled import kernel

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

# A word's lowest 8 bits pick one of 256 layers of equal area under the density, the ninth picks the
# sign, and the next 52 a position in the layer. Layer 0 is the base, which includes the tail.
_LAYERS, _POSITIONS = 256, 2**52


def _steps() -> Floats:
    """The distance between neighbouring positions in each layer, as NumPy rounds it.

    The recursion for equal areas gives these to 14 digits only, and a row must not depend on which
    code drew it. So NumPy is shown the word for position 1 of each layer, and returns the step.
    """
    words = np.random.SFC64(0)
    generator, state = np.random.Generator(words), words.state
    steps = np.empty(_LAYERS)
    for layer in range(_LAYERS):
        # SFC64's next word is the sum of its first, second and fourth.
        state["state"]["state"] = np.array([2**9 + layer, 0, 0, 0], np.uint64)
        words.state = state
        steps[layer] = generator.standard_normal()
    return steps


_STEPS = _steps()
_SIGNED_WIDTHS = np.concatenate([_STEPS, -_STEPS])
_EDGES = _STEPS * _POSITIONS
_TAIL = float(_EDGES[-1])
_INVERSE_TAIL = 1 / _TAIL
# A point is surely under the density if it is within the edge of the layer above. The top has none.
_SURELY_UNDER = (np.r_[_TAIL, 0, _EDGES[1:-1]] / _STEPS).astype(np.uint64)
_HEIGHTS = np.array([1, *(math.exp(-0.5 * edge * edge) for edge in _EDGES[1:])])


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
