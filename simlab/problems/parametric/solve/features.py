"""Jumps and narrow features of the target or the law, which a grid of θ would step over."""

from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.estimation import Estimation, rng_for

SCAN = 12_000
"""The steps of the scan if θ has one axis. Many round numbers lie on them."""
_MOST = 24
_DATA_SETS = 5

Values = Callable[[Floats], Floats]
"""From places on a line to a row of numbers for each."""


def in_space(estimation: Estimation) -> Floats:
    """Points on the features that a scan along each axis meets."""
    space, axes = estimation.space, estimation.axes[:6]
    found = [estimation.probes[:0]]
    for axis, share in zip(axes, estimation.resolution, strict=False):
        start, end = space.project(estimation.probes[0] + np.array([-axis, axis]))

        def place(shares: Floats, start: Floats = start, end: Floats = end) -> Floats:
            return space.project(start + shares[:, None] * (end - start))

        count = SCAN if len(axes) == 1 else SCAN // 10 // len(axes)
        stride = max(int(count * min(share / 2, 1 / 128 if len(axes) == 1 else 1 / 12)), 2)
        found.append(place(along(estimation, place, np.arange(count + 1) / count, stride)))
    points: Floats = np.unique(np.vstack(found), axis=0)
    return points


def along(estimation: Estimation, place: Values, ticks: Floats, stride: int) -> Floats:
    """The places at which the model is not as every `stride`-th tick would suggest.

    `place` gives the θ at any places on the line. A jump gets one on either side.
    """
    likelihood, targets = estimation.likelihood, estimation.targets(place(ticks))
    # Changes of the target count in hundredths of its mean change over a stride.
    unit = np.ptp(targets, axis=0).max() * stride / len(ticks) / 100 or 1.0
    found = _rough(lambda at: estimation.targets(place(at)) / unit, ticks, targets / unit, stride)

    # Over strides of many standard errors, every likelihood's own peak would pass for a feature.
    strides = np.linalg.norm(np.diff(place(ticks[::stride]), axis=0), axis=1)
    if strides.min() > 16 * np.linalg.norm(estimation.steps, axis=1).max():
        return found
    thinning = max(int(likelihood.cost // 20), 1) if likelihood.quick else 16
    ticks, sources = ticks[::thinning], estimation.probes[:_DATA_SETS]
    data = likelihood.draw(sources, np.arange(_DATA_SETS), rng_for("features"))
    own = likelihood.paired(sources, data)

    def law(places: Floats) -> Floats:
        ratios = likelihood.crossed(place(places), data) - own
        levels: Floats = 20 * np.arcsinh(np.nan_to_num(ratios).clip(-1e12, 1e12))
        return levels

    stride = max(stride // thinning, 2)
    # Where a support ends, one data set's likelihood jumps. A feature moves most of them.
    return np.union1d(found, _rough(law, ticks, law(ticks), stride, np.median))


def _rough(
    function: Values,
    ticks: Floats,
    values: Floats,
    stride: int,
    pooled: Callable[..., Floats] = np.max,
) -> Floats:
    """The places where the function jumps, or strays from a broken line, by more than 1."""
    steps = pooled(abs(np.diff(values, axis=0)), axis=1)
    beside = np.minimum(np.append(steps[1:], np.inf), np.append(np.inf, steps[:-1]))
    sudden = np.flatnonzero(steps > 1 + 2 * beside)
    sudden = sudden[np.argsort(-steps[sudden], kind="stable")[:_MOST]]
    lows, highs = ticks[sudden], ticks[sudden + 1]
    # Each round keeps the eighth of a step that changes most, down to the precision of floats.
    for _ in range(14 if len(sudden) else 0):
        inner = np.linspace(lows, highs, 9)
        changes = np.diff(function(inner.ravel()).reshape(9, len(sudden), -1), axis=0)
        largest, each = pooled(abs(changes), axis=2).argmax(axis=0), np.arange(len(sudden))
        lows, highs = inner[largest, each], inner[largest + 1, each]

    index = np.arange(len(ticks))
    known, added = np.unique([*index[::stride], index[-1], *sudden, *(sudden + 1)]), []
    for _ in range(_MOST):
        line = np.column_stack([np.interp(ticks, ticks[known], v[known]) for v in values.T])
        strays = pooled(abs(values - line), axis=1)
        if strays.max() <= 1:
            break
        added.append(int(strays.argmax()))
        known = np.union1d(known, added)
    return np.concatenate([lows, highs, ticks[added], ticks[sudden], ticks[sudden + 1]])
