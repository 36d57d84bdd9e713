"""The best of a bound over its free choices: the gap between hypotheses, their number, a prior."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats

_STEPS = np.linspace(0, 1, 49)


class Between(NamedTuple):
    """A free choice between two positive ends, which is a count if `whole`."""

    low: float
    high: float
    whole: bool = False

    def grid(self) -> Floats:
        if self.whole and self.high - self.low < len(_STEPS):
            return np.arange(self.low, self.high + 1, dtype=float)
        points = np.minimum(self.low * (self.high / self.low) ** _STEPS, self.high)
        return np.unique(points.round()) if self.whole else points


def optimise(
    bound: Callable[..., ArrayLike], *choices: Between | Sequence[Any] | np.ndarray[Any, Any]
) -> tuple[float, list[Any]]:
    """Maximise a bound on ever finer log-spaced grids.

    Every choice gives a true bound, so a peak that the grids miss costs sharpness only.

    Parameters
    ----------
    bound
        Takes one array for each choice. They broadcast against each other, as from `np.ix_`.
    choices
        Each is a range, or a list of numbers that are all tried. Ties go to the last.

    Returns
    -------
    The largest value, and the choices that give it.

    Examples
    --------
    >>> from simlab.inequalities import le_cam_kl
    >>> def le_cam(gap):
    ...     return le_cam_kl(separation=gap**2, kl=gap**2 / 2)
    >>> value, (gap,) = optimise(le_cam, Between(0.01, 100))
    >>> round(value, 4), round(gap**2, 3)
    (0.046, 2.0)
    """
    ranges = {at: each for at, each in enumerate(choices) if isinstance(each, Between)}
    for _ in range(4):
        grids = [
            ranges[at].grid() if at in ranges else np.asarray(each)
            for at, each in enumerate(choices)
        ]
        values = np.broadcast_to(bound(*np.ix_(*grids)), [len(grid) for grid in grids])
        best = np.unravel_index(values.size - 1 - np.argmax(values.ravel()[::-1]), values.shape)
        for at, each in ranges.items():
            near = grids[at][max(best[at] - 1, 0) : best[at] + 2]
            ranges[at] = Between(near[0], near[-1], each.whole)
        if all(each.whole and each.high - each.low <= 2 for each in ranges.values()):
            break
    return float(values[best]), [grid[at].item() for grid, at in zip(grids, best, strict=True)]
