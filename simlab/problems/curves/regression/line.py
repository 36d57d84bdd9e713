"""The triangular kernel's averages on a line, from one pass over points that need no sorting.

The places and the ends of their windows cut the line into bins, within which every weight is
linear. So a few sums for each bin stand for all its points.
"""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import kernel

_CELLS_PER_BIN = 16


def smooth_line(
    points: Floats, signal: Floats, noise: Floats, places: Floats, radius: float
) -> Floats:
    """What `smooth` gives for a constant fit, if every place has many points within the radius."""
    out = np.empty((len(points), places.shape[1], 5))
    for row, at in enumerate(places[..., 0]):
        windows = at[:, None] + [-radius, 0, radius]
        edges = np.unique(np.append(windows.clip(0, 2), [0, 2]))
        cells = _CELLS_PER_BIN * len(edges)
        # Half a cell early, so that rounding cannot start a search past its bin.
        starts = np.searchsorted(edges[1:], (np.arange(cells + 1) - 0.5) / cells)
        sums = np.zeros((len(edges), 7))
        _sum_bins(points[row].ravel(), signal[row], noise[row], edges, starts, sums)
        bins = np.searchsorted(edges, windows.clip(0, 2))
        _weigh_bins(sums, edges, bins, at.copy(), radius, out[row])
    return out


@kernel
def _sum_bins(
    points: Floats, signal: Floats, noise: Floats, edges: Floats, starts: Integers, sums: Floats
) -> None:
    """Add up 1, u, u², signal, u·signal, noise and u·noise, for u measured from the bin's edge."""
    for i in range(len(points)):
        at = starts[int(points[i] * (len(starts) - 1))]
        while edges[at + 1] <= points[i]:
            at += 1
        u = points[i] - edges[at]
        for k, term in enumerate((1.0, u, u * u, signal[i], u * signal[i], noise[i], u * noise[i])):
            sums[at, k] += term


@kernel
def _weigh_bins(
    sums: Floats, edges: Floats, bins: Integers, places: Floats, radius: float, out: Floats
) -> None:
    for place in range(len(places)):
        total = signal = noise = squares = 0.0
        for at in range(bins[place, 0], bins[place, 2]):
            # The weight is level + slope·u.
            level = radius - abs(edges[at] - places[place])
            slope = 1.0 if at < bins[place, 1] else -1.0
            total += level * sums[at, 0] + slope * sums[at, 1]
            squares += level * (level * sums[at, 0] + 2 * slope * sums[at, 1]) + sums[at, 2]
            signal += level * sums[at, 3] + slope * sums[at, 4]
            noise += level * sums[at, 5] + slope * sums[at, 6]
        out[place, 0], out[place, 1] = signal / total, noise / total
        out[place, 2], out[place, 3] = squares / total**2, radius - squares / total
        out[place, 4] = radius
