"""Compiled weighted averages of the points near each place, found through a grid of cells.

A replicate's points are held as a `table` sorted by cell, whose rows are three coordinates (0
beyond the dimension), the signal and the noise. `runs` lists the stretches of it near a place.
"""

import math

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import kernel, vector_kernel

RIDGE = 0.01
"""The penalty on a local line's slope, in squared bandwidths. Without it the risk is infinite."""

_TIE = 1 + 1e-9


@kernel
def _sort_into_cells(
    points: Floats, signal: Floats, noise: Floats, sides: Integers, table: Floats, ends: Integers
) -> None:
    count, d = points.shape
    cells = np.zeros(count, np.int64)
    ends[:] = 0
    for i in range(count):
        for axis in range(d):
            cell = min(int(points[i, axis] * sides[axis]), sides[axis] - 1)
            cells[i] = cells[i] * sides[axis] + cell
        ends[cells[i] + 2] += 1
    for cell in range(2, len(ends)):
        ends[cell] += ends[cell - 1]
    for i in range(count):
        slot = ends[cells[i] + 1]
        ends[cells[i] + 1] += 1
        for axis in range(d):
            table[3 - d + axis, slot] = points[i, axis]
        table[3, slot], table[4, slot] = signal[i], noise[i]


@kernel
def _span(centre: float, radius: float, side: int) -> tuple[int, int]:
    first = int(max(centre - radius, 0.0) * side)
    return min(first, side - 1), min(int(min(centre + radius, 1.0) * side), side - 1) + 1


@kernel
def _find_runs(at: Floats, radius: float, sides: Integers, ends: Integers, runs: Integers) -> int:
    found = 0
    for a in range(*_span(at[0], radius, sides[0])):
        gap_a = max(abs(at[0] - (a + 0.5) / sides[0]) - 0.5 / sides[0], 0.0)
        for b in range(*_span(at[1], radius, sides[1])):
            gap_b = max(abs(at[1] - (b + 0.5) / sides[1]) - 0.5 / sides[1], 0.0)
            left = _TIE * radius**2 - gap_a**2 - gap_b**2
            if left >= 0:
                first, last = _span(at[2], math.sqrt(left), sides[2])
                row = (a * sides[1] + b) * sides[2]
                runs[found, 0], runs[found, 1] = ends[row + first], ends[row + last]
                found += 1
    return found


@vector_kernel
def _add_up(
    table: Floats, runs: Integers, at: Floats, radius: float, fall: float, tilt: Floats, out: Floats
) -> bool:
    """Weigh points within the radius by (radius − fall·distance)·(1 − tilt·offset), if any."""
    total = signal = noise = squares = moment = 0.0
    x0, y0, z0, tilt_x, tilt_y, tilt_z = at[0], at[1], at[2], tilt[0], tilt[1], tilt[2]
    for run in range(len(runs)):
        first, last = runs[run, 0], runs[run, 1]
        xs, ys, zs = table[0, first:last], table[1, first:last], table[2, first:last]
        signals, noises = table[3, first:last], table[4, first:last]
        for i in range(last - first):
            x, y, z = xs[i] - x0, ys[i] - y0, zs[i] - z0
            distance = math.sqrt(x * x + y * y + z * z)
            weight = radius - fall * distance if distance < radius else 0.0
            weight *= 1 - tilt_x * x - tilt_y * y - tilt_z * z
            total += weight
            signal += weight * signals[i]
            noise += weight * noises[i]
            squares += weight * weight
            moment += abs(weight) * distance
    out[0], out[1], out[2] = signal / total, noise / total, squares / total**2
    out[3], out[4] = moment / total, radius
    return total > 0


@vector_kernel
def _fit_tilt(table: Floats, runs: Integers, at: Floats, radius: float, tilt: Floats) -> None:
    """Solve (Σ K·δδᵀ + ridge)·tilt = Σ K·δ over the offsets δ, as a local line's weights need."""
    sx = sy = sz = xy = xz = yz = 0.0
    xx = yy = zz = RIDGE * min(radius, 1.0) ** 2 * radius
    x0, y0, z0 = at[0], at[1], at[2]
    for run in range(len(runs)):
        first, last = runs[run, 0], runs[run, 1]
        xs, ys, zs = table[0, first:last], table[1, first:last], table[2, first:last]
        for i in range(last - first):
            x, y, z = xs[i] - x0, ys[i] - y0, zs[i] - z0
            distance = math.sqrt(x * x + y * y + z * z)
            weight = radius - distance if distance < radius else 0.0
            sx, sy, sz = sx + weight * x, sy + weight * y, sz + weight * z
            xx, yy, zz = xx + weight * x * x, yy + weight * y * y, zz + weight * z * z
            xy, xz, yz = xy + weight * x * y, xz + weight * x * z, yz + weight * y * z
    yy, yz, zz = yy - xy * xy / xx, yz - xy * xz / xx, zz - xz * xz / xx
    sy, sz = sy - xy * sx / xx, sz - xz * sx / xx
    tilt[2] = (sz - yz * sy / yy) / (zz - yz * yz / yy)
    tilt[1] = (sy - yz * tilt[2]) / yy
    tilt[0] = (sx - xy * tilt[1] - xz * tilt[2]) / xx


@kernel
def _gather(table: Floats, runs: Integers, at: Floats, radius: float, squares: Floats) -> int:
    """Collect the squared distances that are within the radius."""
    found = 0
    for run in range(len(runs)):
        for i in range(runs[run, 0], runs[run, 1]):
            x, y, z = table[0, i] - at[0], table[1, i] - at[1], table[2, i] - at[2]
            squares[found] = x * x + y * y + z * z
            found += squares[found] <= radius * radius
    return found


@kernel
def _select(values: Floats, rank: int) -> float:
    """Hoare's selection, which compiles in a fraction of the time of `np.partition`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < rank else low), (j if rank < i else high)
    return float(values[rank])


@kernel
def smooth(
    points: Floats,
    signal: Floats,
    noise: Floats,
    places: Floats,
    sides: Integers,
    radius: float,
    neighbours: int,
    linear: bool,
) -> Floats:
    """Apply a smoother's weights w, which sum to 1, at each place.

    With `neighbours` it averages that many nearest points and those tied with the last, and
    `radius` is a guess at their distance. Otherwise it fits a constant or a line under the
    triangular kernel of that radius, and takes the nearest neighbour where no point is within it.

    Returns
    -------
    (size, places, 5): Σ w·signal, Σ w·noise, Σ w², Σ |w|·distance, and the radius that it used.
    """
    size, count, d = points.shape
    out = np.empty((size, places.shape[1], 5))
    table, squares = np.zeros((5, count)), np.zeros(count + 1)
    ends = np.zeros(sides[0] * sides[1] * sides[2] + 2, np.int64)
    runs = np.zeros((sides[0] * sides[1], 2), np.int64)
    at, tilt, level = np.zeros(3), np.zeros(3), np.zeros(3)
    for row in range(size):
        _sort_into_cells(points[row], signal[row], noise[row], sides[3 - d :], table, ends)
        for place in range(places.shape[1]):
            for axis in range(d):
                at[3 - d + axis] = places[row, place, axis]
            done = False
            if not neighbours:
                near = runs[: _find_runs(at, radius, sides, ends, runs)]
                if linear:
                    _fit_tilt(table, near, at, radius, tilt)
                done = _add_up(table, near, at, radius, 1.0, tilt, out[row, place])
            reach, wanted = radius, max(neighbours, 1)
            while not done:
                near = runs[: _find_runs(at, reach * _TIE, sides, ends, runs)]
                found = _gather(table, near, at, reach, squares)
                done = found >= wanted
                if done:
                    last = math.sqrt(_select(squares[:found], wanted - 1)) * _TIE + 1e-14
                    _add_up(table, near, at, last, 0.0, level, out[row, place])
                reach *= 1.3
    return out
