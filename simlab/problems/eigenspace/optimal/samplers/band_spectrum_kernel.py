"""All eigenvalues of a symmetric band matrix, with only the first coordinates of its eigenvectors.

That takes O(p²w), where LAPACK would take O(p³) for the whole eigenvectors. `band[i, k]` is the
entry k places left of the diagonal in row i.
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.optimal.samplers.circle_kernel import rotate
from simlab.problems.eigenspace.routes.shortcuts.band_kernel import draw_row, fill_row

_EPSILON = 2.0**-52


@vector_kernel
def draw_band(rng: np.random.Generator, spikes: Floats, p: int, n: int, length: int) -> Floats:
    """The first rows of a spiked model's band matrix, with the arguments of `reduced_vectors`."""
    entries, band = np.empty((length, len(spikes) + 1)), np.empty((length, len(spikes) + 1))
    for row in range(length):
        draw_row(rng, entries, row, p, n)
        fill_row(entries, band, row, spikes, n > 0)
    return band


@vector_kernel
def band_spectrum(band: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues, in no order, and each eigenvector's first w coordinates as a row."""
    size, width = band.shape[0], band.shape[1] - 1
    work, heads = np.zeros((size, width + 2)), np.zeros((size, width))
    for row in range(size):
        for k in range(width + 1):
            work[row, k] = band[row, k]
    for k in range(width):
        heads[k, k] = 1
    # Each entry that is cleared leaves one outside the band, which is chased off the bottom.
    for first in range(size - 2):
        for k in range(min(width, size - 1 - first), 1, -1):
            row, column = first + k, first
            while row < size:
                _clear(work, heads, row, column)
                row, column = row + width, row - 1
    values, links = np.empty(size), np.zeros(size)
    for row in range(size):
        values[row], links[row - 1] = work[row, 0], work[row, 1]
    _diagonalise(values, links, heads)
    return values, heads


@vector_kernel
def _clear(work: Floats, heads: Floats, row: int, column: int) -> None:
    """Rotate coordinates `row` − 1 and `row`, so that the entry at (`row`, `column`) vanishes."""
    above, reach = row - 1, row - column
    x, y = work[above, reach - 1], work[row, reach]
    if y == 0:
        return
    radius = math.sqrt(x * x + y * y)
    c, s = x / radius, y / radius
    work[above, reach - 1], work[row, reach] = radius, 0.0
    for k in range(1, reach - 1):
        x, y = work[above, k], work[row, k + 1]
        work[above, k], work[row, k + 1] = c * x + s * y, c * y - s * x
    x, y, z = work[above, 0], work[row, 0], work[row, 1]
    moved = s * (s * (y - x) + 2 * c * z)
    work[above, 0], work[row, 0] = x + moved, y - moved
    work[row, 1] = c * s * (y - x) + (c * c - s * s) * z
    for k in range(1, min(work.shape[1] - 1, len(work) - row)):
        x, y = work[row + k, k + 1], work[row + k, k]
        work[row + k, k + 1], work[row + k, k] = c * x + s * y, c * y - s * x
    rotate(heads, above, row, c, s)


@vector_kernel
def _diagonalise(values: Floats, links: Floats, heads: Floats) -> None:
    """Implicit QR steps with Wilkinson's shift, where `links[i]` joins rows i and i + 1."""
    floor = 0.0
    for link in links[len(links) // 2 :]:
        floor = max(floor, abs(link))
    last = len(values) - 1
    while last > 0:
        first = last
        while first and abs(links[first - 1]) > _EPSILON * (floor + abs(values[first])):
            first -= 1
        if first == last:
            last -= 1
            continue
        half, link = (values[last - 1] - values[last]) / 2, links[last - 1]
        shift = values[last] - link * link / (half + math.copysign(math.hypot(half, link), half))
        x, y = values[first] - shift, links[first]
        for at in range(first, last):
            radius = math.sqrt(x * x + y * y)
            c, s = (x / radius, y / radius) if radius > 0 else (1.0, 0.0)
            if at > first:
                links[at - 1] = radius
            turn = s * (values[at + 1] - values[at]) + 2 * c * links[at]
            values[at] += s * turn
            values[at + 1] -= s * turn
            x = links[at] = c * turn - links[at]
            if at + 1 < last:
                y = s * links[at + 1]
                links[at + 1] *= c
            rotate(heads, at, at + 1, c, s)
