"""Many local maximisations at once, by function values alone."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from simlab.base.arrays import Booleans, Floats, Integers

_SMALLEST_STEP = 2.0**-13


def local_maxima(points: Floats, values: Floats, neighbours: int) -> tuple[Booleans, float]:
    """Which points have values no lower than their nearest neighbours', and how far those reach.

    `values` has a row for each point, and may have a column for each of many functions.
    """
    distances, near = KDTree(points).query(points, min(neighbours + 1, len(points)))
    tops = np.logical_and.reduce([values >= values[column] for column in near.T])
    return tops, float(np.median(distances[:, -1]))


def ascend(
    function: Callable[[Integers, Floats], Floats],
    starts: Floats,
    frames: Sequence[Floats],
    project: Callable[[Floats], Floats],
    *,
    tolerance: float,
    rounds: int = 100,
) -> tuple[Floats, Floats]:
    """A local maximum near each start, and the value there.

    Each round tries a step both ways along each direction, and the top of the parabolas through
    those values. So a smooth function takes a few rounds, and a kink or a cliff is still found.

    Parameters
    ----------
    function
        `function(searches, points)` gives each numbered search's value at its point, or -inf.
    frames
        Sets of directions, one to a row, about as long as a peak is wide.
    tolerance
        A search ends when the parabolas promise a smaller gain than this.

    Examples
    --------
    >>> def kink(searches, points):
    ...     return -abs(points[:, 0] - 0.3)
    >>> ascend(kink, np.zeros((1, 1)), [np.eye(1)], np.asarray, tolerance=1e-9)[0].round(3)
    array([[0.3]])
    """
    points, steps = starts.copy(), np.ones(len(starts))
    values = function(np.arange(len(starts)), points)
    for _ in range(rounds):
        live = np.flatnonzero(steps > _SMALLEST_STEP)
        if not len(live) or not frames:
            break
        rows, growth, settled = np.arange(len(live)), np.zeros(len(live)), steps[live] <= 1 / 16
        for frame in frames:
            moves = steps[live, None, None] * frame
            wanted = points[live, None] + np.concatenate([moves, -moves], axis=1)
            tried = project(wanted)
            found = function(np.repeat(live, 2 * len(frame)), tried.reshape(-1, starts.shape[1]))
            found = found.reshape(len(live), -1)

            up, down = np.split(found, 2, axis=1)
            cut = abs(tried - wanted).max(axis=-1) > 1e-6 * np.tile(abs(moves).max(axis=-1), 2)
            cut = np.logical_or(*np.split(cut, 2, axis=1))
            with np.errstate(invalid="ignore", divide="ignore"):
                bend = 2 * values[live, None] - up - down
                curved = np.isfinite(bend) & (bend > 0) & ~cut
                shifts = np.where(curved, np.clip((up - down) / (2 * bend), -32, 32), 0)
                # Searches that differ only by rounding then share their points.
                shifts = shifts.round(5)
                gains = np.where(curved, bend * shifts**2 / 2, 0).sum(axis=1)
                rise = found.max(axis=1) - values[live]
            top = project(points[live] + np.einsum("sr,srd->sd", shifts, moves))
            at_top = np.full(len(live), -np.inf)
            if (promising := gains > 0).any():
                at_top[promising] = function(live[promising], top[promising])

            stepped = found.max(axis=1) > np.maximum(values[live], at_top)
            leapt = ~stepped & (at_top > values[live])
            points[live[stepped]] = tried[rows, found.argmax(axis=1)][stepped]
            points[live[leapt]] = top[leapt]
            values[live] = np.max([values[live], found.max(axis=1), at_top], axis=0)
            shrunk = np.where(leapt, np.clip(abs(shifts).max(axis=1) / 4, 1 / 16, 8), 1 / 4)
            growth = np.maximum(growth, np.where(stepped, 1.5, shrunk))
            settled &= (curved | cut).all(axis=1) & (gains < tolerance) & (rise < tolerance)
        steps[live] = np.where(settled, 0, steps[live] * growth)
    return points, values
