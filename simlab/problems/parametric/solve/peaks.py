"""The peaks of a likelihood or a posterior, and what a far one does to a risk.

One search, from the best point of the cover, is enough for most models. A pilot looks for further
peaks. If it finds any, every data set gets several searches. A simulation's true θ checks them.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.errors import BadInput, Unsupported
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.priors import Prior
from simlab.problems.parametric.laws.scores import has_scores, scores
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.numerics.newton import maximise
from simlab.problems.parametric.numerics.search import ascend
from simlab.problems.parametric.solve.starts import FEW, MANY, table
from simlab.problems.parametric.spaces import Box, Space, shortest

HIGHER = 0.05
"""Peaks whose log-likelihoods differ by less than this count as equally high."""
_NEARLY_ALWAYS = 0.97
_FAR = 1e6
"""Searches go at most this many times the width of an unbounded box's bulk."""


def search(
    estimation: Estimation,
    data: Floats,
    prior: Prior | None,
    rows: Integers,
    starts: Floats,
    *,
    scoring: bool = True,
    racing: bool = False,
) -> tuple[Floats, Floats]:
    """The top of the peak near each start, for its row of the data, and the log-density there.

    A prior or a simplex sets the peaks' scale. In a box each search must find its own. If
    `racing`, a search may stop short where another for its row is far higher.
    """
    space, likelihood = estimation.space, estimation.likelihood
    middle, widths = estimation.probes[0], abs(space.axes).max(axis=0, initial=0)

    def parts(searches: Integers) -> list[slice]:
        return blocks(len(searches), max(2**18 // data.shape[1], 32))

    def logs(points: Floats, sets: Floats) -> Floats:
        try:
            return estimation.log_posterior(points, sets, prior)
        except BadInput:
            if prior or space.bounded or (abs(points - middle) <= widths).all():
                raise
        # Far out in an unbounded box the model may overflow.
        if len(points) == 1:
            return np.array([-np.inf])
        return np.hstack(list(map(logs, np.array_split(points, 2), np.array_split(sets, 2))))

    def height(searches: Integers, points: Floats) -> Floats:
        own, points = rows[searches], space.wrap(points)
        return np.hstack([logs(points[at], data[own[at]]) for at in parts(own)])

    def slopes(searches: Integers, stencils: Floats) -> tuple[Floats, Floats]:
        own, stencils = rows[searches], space.wrap(stencils)
        found = [scores(likelihood, stencils[at], data[own[at]]) for at in parts(own)]
        return np.vstack([score for score, _ in found]), np.vstack([bend for _, bend in found])

    # A singular prior fills only a part of its box, and has fewer axes.
    if not prior and isinstance(space, Box) and len(estimation.axes) == len(space.low):
        scoring = scoring and has_scores(likelihood, estimation.probes[:2])
        scales, box = abs(estimation.steps).max(axis=0), searched_box(estimation)
        points, heights = maximise(
            height, starts, box, scales, slopes if scoring else None, rows if racing else None
        )
        return space.wrap(points), heights
    frames, tolerance = estimation.search_frames, 1e-2 if prior else 1e-5
    return ascend(height, starts, frames, space.project, tolerance=tolerance)


def searched_box(estimation: Estimation) -> Box:
    """The space, with room to cross a periodic coordinate's ends, and far ends for infinity."""
    space: Any = estimation.space
    # A θ that is 0 but for rounding says nothing of the units.
    box, far = space.unrolled(), _FAR * np.maximum(space.axes.diagonal(), 1)
    low = np.where(np.isinf(box.low), estimation.probes[0] - far, box.low)
    return Box(low, np.where(np.isinf(box.high), estimation.probes[0] + far, box.high))


def between(space: Space, starts: Floats, ends: Floats, share: float) -> Floats:
    """The points at this share of the shortest way from the starts to the ends."""
    return space.wrap(starts + share * shortest(ends - starts, space.periods))


class Peaks:
    """Searches on each data set's likelihood or, given a prior, its posterior density.

    There are `count` from points of the cover, and then one from each of the `truths`, if given.
    If `lean`, those from hopeless points are left out, and have the height -inf.

    Attributes
    ----------
    points, heights
        Where the searches ended, (data sets, searches, d), and the log-density there.
    tops
        Each data set's greatest height.
    """

    def __init__(
        self,
        estimation: Estimation,
        data: Floats,
        prior: Prior | None,
        count: int,
        truths: Floats | None = None,
        lean: bool = False,
    ) -> None:
        self.estimation, self.data, self.prior, self.lean = estimation, data, prior, lean
        self.points, wanted = table(estimation, prior, count).starts(data, lean)
        if truths is not None:
            self.points = np.concatenate([self.points, truths[:, None]], axis=1)
            wanted = np.column_stack([wanted, np.ones(len(data), bool)])
        self.count, self.heights = wanted.shape[1], np.full(wanted.shape, -np.inf)
        self.points[wanted], self.heights[wanted] = search(
            estimation, data, prior, np.nonzero(wanted)[0], self.points[wanted], racing=lean
        )
        self.tops: Floats = self.heights.max(axis=1)

    def highest(self, heights: Floats | None = None) -> Floats:
        """Each data set's highest point, by its own heights or by these."""
        best = (self.heights if heights is None else heights).argmax(axis=1)
        points: Floats = self.points[np.arange(len(best)), best]
        return points

    def apart_from(self, points: Floats, depth: float = 1) -> Booleans:
        """Which searches ended beyond a valley this deep, seen from each data set's point."""
        # This is off the middle, where evenly spaced peaks would have another.
        ways = between(self.estimation.space, points, self.points.swapaxes(0, 1), 0.55)
        valleys = np.column_stack(
            [self.estimation.log_posterior(way, self.data, self.prior) for way in ways]
        )
        own = self.estimation.log_posterior(points, self.data, self.prior)
        return np.asarray(valleys < np.minimum(self.heights, own[:, None]) - depth)


class Survey(NamedTuple):
    """How many searches each data set gets, and whether they nearly always find what matters:
    the highest peak of a likelihood, or the truth's peak of a posterior."""

    searches: int
    enough: bool = True


@functools.lru_cache(maxsize=128)
def survey(estimation: Estimation, prior: Prior | None) -> Survey:
    if not estimation.continuous:
        return Survey(1)
    truths, _, data = _pilot(estimation, None, 192)
    few = Peaks(estimation, data, prior, FEW, truths)
    top, beaten = few.highest(), few.heights[:, 0] < few.tops - HIGHER
    if not (few.apart_from(top).any() or few.apart_from(top, HIGHER)[beaten, 0].any()):
        return Survey(1)
    reached = few.heights[:, :FEW] >= few.heights.max(axis=1, keepdims=True) - HIGHER
    if not prior and (reached.sum(axis=1) > 1).mean() > 0.9:  # The top is easy to find.
        return Survey(FEW)
    many = Peaks(estimation, data, prior, MANY, truths)
    for count, peaks in ((FEW, few), (MANY, many)):
        if prior:
            found = (peaks.heights > peaks.heights[:, -1:] - 1) & ~peaks.apart_from(
                peaks.points[:, -1]
            )
        else:
            found = peaks.heights >= many.heights.max(axis=1, keepdims=True) - HIGHER
        if found[:, :count].any(axis=1).mean() > _NEARLY_ALWAYS:
            return Survey(count)
    return Survey(FEW, enough=False)


def check_posteriors(estimation: Estimation, data: Floats, truths: Floats | None) -> None:
    """Raise `Unsupported` if Markov chains would not be told of the posteriors' highest peaks."""
    count, enough = survey(estimation, estimation.prior)
    if enough and truths is not None:
        peaks = Peaks(estimation, data, estimation.prior, count, truths)
        heights = peaks.heights
        higher = heights[:, -1] > heights[:, :-1].max(axis=1) + 1
        found = peaks.highest(heights[:, :-1])
        enough = (higher & peaks.apart_from(found)[:, -1]).mean() <= 1 - _NEARLY_ALWAYS
    if not enough:
        raise Unsupported(
            "the posterior has too many peaks, or too narrow a one, for Markov chains to visit"
        )


def rarity(estimation: Estimation, theta: Floats | None) -> float:
    """Roughly the chance of the draws that carry the risk, at `theta` or else under the prior.

    It is small if the data seldom point to a far, wrong peak, and 1 if there is none.
    """
    prior = estimation.prior if theta is None else None
    if survey(estimation, prior).searches == 1:
        return 1.0
    truths, weights, data = _pilot(estimation, theta, 1536 if prior else 192)
    peaks = Peaks(estimation, data, prior, FEW, truths)
    rivals = np.where(peaks.apart_from(peaks.highest()), peaks.heights, -np.inf)
    chances = weights * special.expit(rivals.max(axis=1) - peaks.heights.max(axis=1))

    loss, targets = estimation.loss.between, estimation.targets
    far = loss(targets(peaks.highest()), targets(peaks.highest(rivals)))
    risk = weights @ loss(targets(peaks.points[:, -1]), targets(truths)) + chances @ far
    return float(risk**2 / (chances @ far**2)) if chances @ far > 0.01 * risk else 1.0


def _pilot(
    estimation: Estimation, theta: Floats | None, work: int
) -> tuple[Floats, Floats, Floats]:
    """Truths, their weights and their data. A prior is stretched, so that its tails are seen."""
    likelihood, prior, rng = estimation.likelihood, estimation.prior, rng_for("peaks")
    dimension, scales = len(estimation.spread), np.array([1, 2, 3])
    # Long data sets and many coordinates make each search slow, so they get fewer.
    slowness = dimension**2 * max(likelihood.width / 100, 1 if likelihood.quick else 8)
    size = int(max(work / slowness, np.clip(5e4 / slowness, 3, 24)))
    truths, weights = estimation.domain.random(size, rng), np.full(size, 1 / size)
    if theta is not None:
        truths[:] = theta
    elif prior:
        centre = estimation.space.project(np.median(truths, axis=0))
        lowest = np.median(prior.log_density(truths)) - 20  # Further out the model may overflow.
        truths = centre + np.resize(scales, (size, 1)) * (truths - centre)
        truths = truths[prior.log_density(truths) > lowest]
        logs = np.array([prior.log_density(centre + (truths - centre) / s) for s in scales])
        drawn = special.logsumexp(logs - dimension * np.log(scales)[:, None], axis=0)
        weights = special.softmax(logs[0] - drawn)
    return truths, weights, likelihood.draw(truths, np.arange(len(truths)), rng)
