"""Many of Nelder and Mead's searches at once, which SciPy can only make one by one.

The simplex stretches along a kink or a cliff in any direction, where fixed directions would jam.
Spare corners and a long reflection keep it from flattening against a cliff, as in Box's "A New
Method of Constrained Optimization and a Comparison With Other Methods".
"""

from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers

Height = Callable[[Integers, Floats], Floats]
"""Each numbered search's log-likelihood at its point, or -inf."""

_REFLECTION = 1.15


def crawl(height: Height, corners: Floats, first: Floats, tolerance: float, rounds: int) -> Floats:
    """Each simplex's highest corner, once its corners' heights agree to `tolerance`.

    `corners` is (searches, d + 1 or more, d), and `first` is the height at each first corner.

    Examples
    --------
    >>> def wedge(searches, points):
    ...     return np.where(points[:, 1] >= abs(points[:, 0] - 1), -points[:, 1], -np.inf)
    >>> corners = np.array([[[0.0, 3], [1, 3], [0, 4]]])
    >>> crawl(wedge, corners, np.array([-3.0]), 1e-6, 200).round(3)
    array([[1., 0.]])
    """
    count, size, dimension = corners.shape
    corners, live = corners.copy(), np.arange(count)

    def at_others(rows: Integers) -> Floats:
        others = corners[rows, 1:].reshape(-1, dimension)
        return height(np.repeat(rows, size - 1), others).reshape(-1, size - 1)

    heights = np.column_stack([first, at_others(live)])
    for remaining in range(rounds, -1, -1):
        order = live[:, None], np.argsort(-heights[live], axis=1, kind="stable")
        corners[live], heights[live] = corners[order], heights[order]
        live = live[heights[live, -1] < heights[live, 0] - tolerance]
        if not (len(live) and remaining):
            break
        stuck = live[~_replace_lowest(height, live, corners, heights)]
        if len(stuck):
            corners[stuck] = (corners[stuck] + corners[stuck, :1]) / 2
            heights[stuck, 1:] = at_others(stuck)
    return corners[:, 0]


def _replace_lowest(height: Height, live: Integers, corners: Floats, heights: Floats) -> Booleans:
    """Move each lowest corner on its line through the others' centre. Tell where that gained."""
    centres = corners[live, :-1].mean(axis=1)
    away = centres - corners[live, -1]
    best, next_lowest, lowest = heights[live][:, [0, -2, -1]].T
    lengths, found = np.full(len(live), _REFLECTION), height(live, centres + _REFLECTION * away)

    further = np.select([found > best, found > next_lowest, found > lowest], [2.3, 0, 0.5], -0.5)
    if len(rows := np.flatnonzero(further)):
        again = height(live[rows], centres[rows] + further[rows, None] * away[rows])
        higher = again > found[rows]
        lengths[rows[higher]], found[rows[higher]] = further[rows[higher]], again[higher]

    gained = (found > lowest) & ((lengths != _REFLECTION) | (found > next_lowest))
    corners[live[gained], -1] = (centres + lengths[:, None] * away)[gained]
    heights[live[gained], -1] = found[gained]
    return np.asarray(gained)
