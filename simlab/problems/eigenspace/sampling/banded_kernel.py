"""The leading eigenpairs of a symmetric band matrix, by bisection and Rayleigh quotient iteration.

`band[i, k]` is the entry k places left of the diagonal in row i. Elimination runs from the last
row up: the matrices here decay downward, so the pivots near zero come last and do no harm.
"""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel

_EPSILON = 2.0**-52


@vector_kernel
def leading_pairs(band: Floats, values: Floats, vectors: Floats, tolerance: float) -> None:
    """Fill `values`, decreasing, and the rows of `vectors`, each to an angle near `tolerance`.

    Counting pivots proves which eigenvalue each is, so none can be missed.
    """
    count = len(values)
    factors, previous = np.empty(band.shape), np.empty(len(band))
    radius = 0.0
    for row in range(len(band)):
        for k in range(band.shape[1]):
            radius = max(radius, 2 * band.shape[1] * abs(band[row, k]))
    # Eigenvalue k lies between lows[k] and highs[k].
    lows, highs = np.empty(count + 1), np.empty(count + 1)
    for k in range(count + 1):
        lows[k], highs[k] = -radius, radius

    for k in range(count):
        while (lows[k] < highs[k + 1] or (k and highs[k] > lows[k - 1])) and not _is_point(
            lows[k], highs[k]
        ):
            _probe(band, (lows[k] + highs[k]) / 2, factors, lows, highs)
        low, high, vector = lows[k], highs[k], vectors[k]
        for row in range(len(band)):
            vector[row] = 1 / (1.0 + row + 0.3 * ((row * (k + 2)) % 7))
        shift, spare = (low + high) / 2, 3
        while spare:
            _probe(band, shift, factors, lows, highs)
            correction, residual = _inverse_step(factors, vectors, k, previous)
            shift += correction
            if residual <= tolerance * (high - low) and low <= shift <= high:
                break
            if not lows[k] < shift < highs[k]:
                shift = (lows[k] + highs[k]) / 2
            if _is_point(lows[k], highs[k]) or abs(correction) <= _EPSILON * abs(shift):
                spare -= 1
        values[k] = shift


@vector_kernel
def _is_point(low: float, high: float) -> bool:
    return not high - low > 2 * _EPSILON * (abs(low) + abs(high)) + 1e-130


@vector_kernel
def _probe(band: Floats, shift: float, factors: Floats, lows: Floats, highs: Floats) -> None:
    """Factor band − shift, with reciprocal pivots in column 0, and narrow the brackets."""
    size, width = band.shape[0], band.shape[1] - 1
    smallest, above = _EPSILON * abs(shift) + 1e-140, 0
    if width == 1:
        taken = 0.0
        for row in range(size - 1, -1, -1):
            pivot = band[row, 0] - shift - taken
            inverse = 1 / (pivot if pivot != 0 else smallest)
            factors[row, 0], factors[row, 1] = inverse, band[row, 1] * inverse
            taken = band[row, 1] * factors[row, 1]
            above += inverse > 0
    else:
        source, flat, stride = band.ravel(), factors.ravel(), np.uint64(width + 1)
        for at in range(len(flat)):
            flat[at] = source[at]
        for row in range(size - 1, -1, -1):
            pivot = factors[row, 0] - shift
            inverse = 1 / (pivot if pivot != 0 else smallest)
            factors[row, 0] = inverse
            above += inverse > 0
            # Unsigned positions spare numba its test for negative ones.
            start, end = np.uint64(row) * stride, np.uint64(min(width, row) + 1)
            for k in range(np.uint64(1), end):
                multiplier, other = flat[start + k] * inverse, start - k * stride - k
                for column in range(k, end):
                    flat[other + column] -= multiplier * flat[start + column]
                flat[start + k] = multiplier
    for k in range(len(lows)):
        if k < above:
            lows[k] = max(lows[k], shift)
        else:
            highs[k] = min(highs[k], shift)


@vector_kernel
def _inverse_step(
    factors: Floats, vectors: Floats, k: int, previous: Floats
) -> tuple[float, float]:
    """Improve vector k. Return its Rayleigh quotient, less the shift, and its residual."""
    vector, size = vectors[k], len(previous)
    for row in range(size):
        previous[row] = vector[row]
    _solve(factors, vector)
    for earlier in range(k):
        overlap = 0.0
        for row in range(size):
            overlap += vectors[earlier, row] * vector[row]
        for row in range(size):
            vector[row] -= overlap * vectors[earlier, row]

    square, along = 0.0, 0.0
    for row in range(size):
        square += vector[row] ** 2
        along += vector[row] * previous[row]
    correction, scale, across = along / square, 1 / np.sqrt(square), 0.0
    for row in range(size):
        across += (previous[row] - correction * vector[row]) ** 2
        vector[row] *= scale
    return correction, np.sqrt(across) * scale


@vector_kernel
def _solve(factors: Floats, vector: Floats) -> None:
    size, width = factors.shape[0], factors.shape[1] - 1
    if width == 1:
        carried = 0.0
        for row in range(size - 1, -1, -1):
            entry = vector[row] - carried
            vector[row], carried = entry * factors[row, 0], entry * factors[row, 1]
        entry = 0.0
        for row in range(size):
            entry = vector[row] - factors[row, 1] * entry
            vector[row] = entry
        return
    for row in range(size - 1, -1, -1):
        here, entry = np.uint64(row), vector[row]
        for k in range(np.uint64(1), np.uint64(min(width, row) + 1)):
            vector[here - k] -= factors[here, k] * entry
    for row in range(size):
        here, entry = np.uint64(row), vector[row] * factors[row, 0]
        for k in range(np.uint64(1), np.uint64(min(width, row) + 1)):
            entry -= factors[here, k] * vector[here - k]
        vector[row] = entry
