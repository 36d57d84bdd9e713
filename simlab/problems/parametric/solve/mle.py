"""Maximum likelihood: as few searches as will do, and checks that they did."""

from contextlib import suppress

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import BadInput, InvalidCell, Unsupported
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.scores import has_scores
from simlab.problems.parametric.numerics.batches import distinct
from simlab.problems.parametric.solve.peaks import (
    HIGHER,
    Peaks,
    between,
    search,
    searched_box,
    survey,
)
from simlab.problems.parametric.solve.starts import CHEAP, FEW, MANY, MOST

_SELDOM = 0.005
"""If at most this share of the data sets miss their truth's peak, they alone get more searches."""
_OFTEN = 0.1
"""If the best start loses on more than this share of the data sets, the table is too coarse."""
_AUDITED = 64
"""At least this many data sets of a batch, and one in this many, are searched in several ways."""
_OUTLYING, _LEVEL = 10, 1e-4


def most_likely(estimation: Estimation, data: Floats, truths: Floats | None = None) -> Floats:
    """Where in the space each data set's likelihood is largest.

    No search for an estimate starts at the `truths`, which would flatter it. They only show that a
    peak was missed, and then more searches are made or `Unsupported` is raised.
    """
    count, enough = survey(estimation, None)
    if not enough:
        raise Unsupported("the likelihood has too many peaks for a search to find the highest")
    first, which = distinct(data)
    if truths is None and len(first) == 1:  # A single data set can afford more.
        count = MANY if count > 1 else FEW
    unique, floors = data[first], np.full(len(first), np.finfo(float).min)
    audited = truths is not None and estimation.continuous and len(first) > 2 * _AUDITED
    peaks = (
        _audited(estimation, unique, count) if audited else Peaks(estimation, unique, None, count)
    )
    points, heights, done = peaks.highest(), peaks.tops, peaks.count - peaks.lean
    if truths is not None:
        tops = _near_truths(estimation, data, truths, points[which], heights[which])
        np.maximum.at(floors, which, tops - HIGHER)

    for more in (FEW, MANY, MOST):
        rows = missed = np.flatnonzero(heights < floors)
        if more <= done or not len(missed):
            continue
        if len(missed) > _SELDOM * len(unique):
            some = missed[:16]
            if np.mean(Peaks(estimation, unique[some], None, more).tops < floors[some]) > 0.5:
                continue
            # Peaks far from the truth are missed as often, unseen, so every data set gets more.
            rows = np.arange(len(unique))
        peaks = Peaks(estimation, unique[rows], None, more)
        higher = peaks.tops > heights[rows]
        points[rows[higher]], heights[rows[higher]] = peaks.highest()[higher], peaks.tops[higher]
    if heights.min() == -np.inf:
        raise Unsupported("the search found no θ at which the data are possible; shrink the space")
    if (heights < floors).any():
        raise Unsupported(
            "the search cannot find the highest peak of the likelihood, which is higher near the "
            "true θ than at the estimate; shrink the space, or write an estimator of your own"
        )
    if not (estimation.prior or estimation.space.bounded):
        _require_finite(estimation, unique, points, heights)
    return points[which]


def _require_finite(estimation: Estimation, data: Floats, points: Floats, tops: Floats) -> None:
    space, box = estimation.space, searched_box(estimation)
    lost = (points <= box.low) & np.isinf(space.low) | (points >= box.high) & np.isinf(space.high)
    if not lost.any():
        with suppress(BadInput, InvalidCell):  # The model may overflow so far out.
            lost = _stalled(estimation, data, points, tops)
    if lost.any():
        raise Unsupported(
            "for some data the likelihood has no maximum, since it rises for ever along coordinate "
            f"{lost.any(axis=0).argmax() + 1} of θ; give the space a finite end there"
        )


def _stalled(estimation: Estimation, data: Floats, points: Floats, tops: Floats) -> Booleans:
    """The coordinates of estimates that stopped on a ridge which levels off towards infinity.

    They lie far out, the likelihood is as high much further out, and the target there is another.
    """
    space, paired, start = estimation.space, estimation.likelihood.paired, estimation.probes[0]
    endless = np.isinf(np.where(points > 0, space.high, space.low))
    far: Booleans = endless & (abs(points) > _OUTLYING * abs(estimation.probes).max(axis=0))
    if len(rows := np.flatnonzero(far.any(axis=1))):
        found, data, tops = points[rows], data[rows], tops[rows]
        further = np.where(far[rows], 1e3 * found, found)
        level = paired(further, data) > tops - _LEVEL
        climbed = paired(np.where(far[rows], start, found), data) < tops - HIGHER
        same = np.isclose(estimation.targets(further), estimation.targets(found), 0.01, 0)
        far[rows] &= (level & climbed & ~same.all(axis=1))[:, None]
    return far


def _audited(estimation: Estimation, data: Floats, count: int) -> Peaks:
    """The first of ever more thorough plans that finds as much as any, on a sample of the data.

    A plan is a number of searches, and whether it is lean.
    """
    likelihood, size = estimation.likelihood, max(_AUDITED, len(data) // _AUDITED)
    quick = has_scores(likelihood, estimation.probes[:2])
    plans = [(count, True), (count, False)]
    if count == 1:  # A second peak is unlikely, so slow searches get a smaller sample.
        plans = [(1, False), (FEW, False)]
        size = min(size, 2 + (16 if quick else 1) * size // len(estimation.space.low) ** 2)
    elif count == FEW and quick and likelihood.cost < CHEAP:
        plans.append((MANY, True))
    some = data[np.linspace(0, len(data) - 1, size).astype(int)]
    trials = [Peaks(estimation, some, None, searches, lean=lean) for searches, lean in plans]
    floors = np.max([trial.tops for trial in trials], axis=0) - HIGHER
    misses = np.array([np.sum(trial.tops < floors) for trial in trials])
    # Where the best start often loses, the next few do too, more seldom than a sample can show.
    if plans[-1] == (MANY, True) and np.mean(trials[0].heights[:, 0] < floors) > _OFTEN:
        misses[:-1] += 1
    searches, lean = plans[misses.argmin()]
    return Peaks(estimation, data, None, searches, lean=lean)


def _near_truths(
    estimation: Estimation, data: Floats, truths: Floats, points: Floats, tops: Floats
) -> Floats:
    """A log-likelihood that each estimate must reach: that at the true θ, or atop its peak.

    The first few of these peaks are climbed by heights alone, which checks the scores. So is every
    other from which the way to the estimate is not all uphill.
    """
    paired = estimation.likelihood.paired
    heights = paired(truths, data)
    if estimation.continuous:
        way = [paired(between(estimation.space, truths, points, s), data) for s in (0.3, 0.65)]
        with np.errstate(invalid="ignore"):
            rows = np.flatnonzero(~(np.diff([heights, *way, tops], axis=0) > -1e-6).all(axis=0))
        if len(rows):
            heights[rows] = search(estimation, data, None, rows, truths[rows])[1]
    rows = np.arange(min(1 + 1024 // truths.shape[1] ** 2, 32, len(data)))
    climbed = search(estimation, data, None, rows, truths[rows], scoring=False)[1]
    heights[rows] = np.maximum(heights[rows], climbed)
    return heights
