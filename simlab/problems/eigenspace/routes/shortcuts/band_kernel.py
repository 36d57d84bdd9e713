"""Drawing a spiked model's band matrix, only as far down as its leading eigenvectors reach."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.sampling.banded_kernel import leading_pairs

# The largest share of a vector's weight past the spikes that the band's last quarter may hold.
# The weight falls at least geometrically, so what is cut off is far smaller.
_LAST_QUARTER = 1e-7


@vector_kernel
def reduced_vectors(
    rng: np.random.Generator,
    spikes: Floats,
    p: int,
    n: int,
    pivot_row: int,
    pivots: Floats,
    tolerance: float,
    reduced: Floats,
    outer: Floats,
) -> None:
    """Fill `reduced`, (size, count, 2w), with the leading eigenvectors of models with w spikes.

    A vector keeps its w spike coordinates. The rest is turned into w more, which changes no angle.
    For a sample of size n, `spikes` are standard deviations over the bulk's. With n = 0 they are
    the signal's heights above its bulk, over σ. `outer`, (size, rows, 2), receives the first random
    entries of the diagonal and of the lowest subdiagonal. `pivots`, (size, k, j), replace the
    diagonal entry and the j − 1 to its left, in k rows from `pivot_row` on.
    """
    count, width = reduced.shape[1], len(spikes)
    whole = min(p, n + width) if n else p
    values, planned = np.empty(count), 8.0 * width + 8
    entries, band = np.empty((0, width + 1)), np.empty((0, width + 1))
    for at in range(len(reduced)):
        drawn = 0
        while True:
            length = min(max(int(planned), outer.shape[1]), whole)
            if length > len(band):
                entries, band = _longer(entries, 2 * length), _longer(band, 2 * length)
            for row in range(drawn, length):
                draw_row(rng, entries, row, p, n)
                if 0 <= row - pivot_row < pivots.shape[1]:
                    for k in range(pivots.shape[2]):
                        entries[row, k] = pivots[at, row - pivot_row, k]
                fill_row(entries, band, row, spikes, n > 0)
            drawn, vectors = length, np.empty((count, length))
            leading_pairs(band[:length], values, vectors, tolerance)
            needed = 4 * _reach(vectors, width) / 3 + width
            if needed <= length or length == whole:
                planned = max(1.1 * needed, 0.98 * planned)
                break
            planned = length * (2.5 if needed > 1.3 * length else 1.3)
        _reduce(vectors, width, reduced[at])
        for row in range(outer.shape[1]):
            outer[at, row, 0], outer[at, row, 1] = entries[row, 0], entries[row, width]


@vector_kernel
def _longer(rows: Floats, length: int) -> Floats:
    longer = np.empty((length, rows.shape[1]))
    for row in range(len(rows)):
        for k in range(rows.shape[1]):
            longer[row, k] = rows[row, k]
    return longer


@vector_kernel
def draw_row(rng: np.random.Generator, entries: Floats, row: int, p: int, n: int) -> None:
    """A row of the white factor or of the noise. Entry k is k places left of the diagonal."""
    width = entries.shape[1] - 1
    for k in range(width + 1):
        if k > row or 0 < n <= row - k:
            entries[row, k] = 0
        elif k == width or (k == 0 and n):
            freedom = p - row if k else n - row
            entries[row, k] = np.sqrt(2 * rng.standard_gamma(freedom / 2))
        else:
            entries[row, k] = rng.standard_normal() * (1 if k else np.sqrt(2))


@vector_kernel
def fill_row(entries: Floats, band: Floats, row: int, spikes: Floats, is_factor: bool) -> None:
    width = len(spikes)
    for k in range(width + 1):
        if k > row:
            band[row, k] = 0
        elif is_factor:
            total = 0.0
            for column in range(width + 1 - k):
                total += entries[row, k + column] * entries[row - k, column]
            total *= spikes[row] if row < width else 1
            band[row, k] = total * (spikes[row - k] if row - k < width else 1)
        else:
            band[row, k] = entries[row, k] + (spikes[row] if k == 0 and row < width else 0)


@vector_kernel
def _reach(vectors: Floats, width: int) -> int:
    """The row past which every vector is negligible."""
    reach = 0
    for vector in vectors:
        total, remaining, row = 0.0, 0.0, len(vector)
        for entry in vector[width:]:
            total += entry**2
        while row > reach and remaining <= _LAST_QUARTER * total:
            row -= 1
            remaining += vector[row] ** 2
        reach = max(reach, row)
    return reach + 1


@vector_kernel
def _reduce(vectors: Floats, width: int, reduced: Floats) -> None:
    """Gram–Schmidt on the parts past the spikes, which it overwrites."""
    length = vectors.shape[1]
    for k in range(len(vectors)):
        for j in range(width):
            reduced[k, j], reduced[k, width + j] = vectors[k, j], 0
        for earlier in range(k + 1):
            overlap = 0.0
            for row in range(width, length):
                overlap += vectors[earlier, row] * vectors[k, row]
            if earlier < k:
                for row in range(width, length):
                    vectors[k, row] -= overlap * vectors[earlier, row]
            elif overlap > 0:
                overlap = np.sqrt(overlap)
                for row in range(width, length):
                    vectors[k, row] /= overlap
            reduced[k, width + earlier] = overlap
