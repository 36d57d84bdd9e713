"""The peaks of a likelihood or a posterior, and what a far one does to a risk.

One search, from the best point of the cover, is enough for most models. A pilot looks for further
peaks. If it finds any, every data set gets several searches. A simulation's true θ checks them.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.errors import Unsupported
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.priors import Prior
from simlab.problems.parametric.numerics.batches import blocks, distinct
from simlab.problems.parametric.numerics.newton import maximise
from simlab.problems.parametric.numerics.search import ascend, local_maxima
from simlab.problems.parametric.spaces import Box

_FEW, _MANY, _MOST = 8, 64, 256
"""The numbers of searches that a model with several peaks may get."""
_HIGHER = 0.05
"""Peaks whose log-likelihoods differ by less than this count as equally high."""
_NEARLY_ALWAYS = 0.97
_SELDOM = 0.005
"""If at most this share of the data sets miss their truth's peak, they alone get more searches."""


class Peaks:
    """Searches on each data set's likelihood or, given a prior, its posterior density.

    There are `count` from points of the cover, and then one from each of the `truths`, if given.

    Attributes
    ----------
    points, heights
        Where the searches ended, (data sets, searches, d), and the log-density there.
    """

    def __init__(
        self,
        estimation: Estimation,
        data: Floats,
        prior: Prior | None,
        count: int,
        truths: Floats | None = None,
    ) -> None:
        self.estimation, self.data, self.prior = estimation, data, prior
        starts = np.empty((len(data), 0, len(estimation.space.low)))
        if count:
            cover = estimation.cover if prior else _starting_points(estimation, count)
            parts = blocks(len(data), 2**21 // len(cover))
            starts = np.vstack([self._starts(cover, data[part], count) for part in parts])
        if truths is not None:
            starts = np.concatenate([starts, truths[:, None]], axis=1)
        self.count = starts.shape[1]
        points, heights = self._search(np.concatenate(starts))
        self.points, self.heights = points.reshape(starts.shape), heights.reshape(len(data), -1)

    def highest(self, heights: Floats | None = None) -> Floats:
        """Each data set's highest point, by its own heights or by these."""
        best = (self.heights if heights is None else heights).argmax(axis=1)
        points: Floats = self.points[np.arange(len(best)), best]
        return points

    def apart_from(self, points: Floats, depth: float = 1) -> Booleans:
        """Which searches ended beyond a valley this deep, seen from each data set's point."""
        # This is off the middle, where evenly spaced peaks would have another.
        between = np.concatenate(0.55 * self.points + 0.45 * points[:, None])
        valleys = self._height(np.arange(len(between)), between).reshape(self.heights.shape)
        own = self.estimation.log_posterior(points, self.data, self.prior)
        return valleys < np.minimum(self.heights, own[:, None]) - depth

    def _search(self, starts: Floats) -> tuple[Floats, Floats]:
        """A prior or a simplex sets the peaks' scale. In a box each search must find its own."""
        estimation, space = self.estimation, self.estimation.space
        # A singular prior fills only a part of its box, and has fewer axes.
        if not self.prior and isinstance(space, Box) and len(estimation.axes) == len(space.low):
            return maximise(self._height, starts, space, abs(estimation.steps).max(axis=0))
        frames, tolerance = estimation.search_frames, 1e-2 if self.prior else 1e-5
        return ascend(self._height, starts, frames, space.project, tolerance=tolerance)

    def _height(self, searches: Integers, points: Floats) -> Floats:
        log_posterior, rows = self.estimation.log_posterior, searches // self.count
        parts = blocks(len(rows), 2**22 // self.data.shape[1])
        return np.hstack(
            [log_posterior(points[at], self.data[rows[at]], self.prior) for at in parts]
        )

    def _starts(self, cover: Floats, data: Floats, count: int) -> Floats:
        """The best points of the cover for half the searches, then the best of its local maxima."""
        logs = self.estimation.likelihood.crossed(cover, data)
        if self.prior:
            logs = logs + self.prior.log_density(cover)[:, None]
        if count == 1:
            return np.asarray(cover[logs.argmax(axis=0), None])
        order = np.argsort(-logs, axis=0, kind="stable")
        tops, _ = local_maxima(cover / np.ptp(cover, axis=0), logs, 4 * len(self.estimation.spread))
        preferred = np.take_along_axis(tops, order, axis=0)
        preferred[: count // 2] = True
        order = np.take_along_axis(order, np.argsort(~preferred, axis=0, kind="stable"), axis=0)
        return np.asarray(cover[order[np.arange(count) % len(cover)].T])


@functools.lru_cache(maxsize=128)
def _starting_points(estimation: Estimation, count: int) -> Floats:
    """The cover, and more for many searches. A generous box adds points of every magnitude."""
    space, rng, points = estimation.space, rng_for("starts"), [estimation.cover]
    if not estimation.continuous:
        return estimation.cover
    if count >= _MANY:
        points.append(estimation.domain.random(32 * count, rng))
    if not estimation.prior and isinstance(space, Box) and (estimation.too_large or count > 1):
        points.append(space.of_every_magnitude(max(16 * count, 256), rng))
    return np.unique(np.vstack(points), axis=0)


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
    few = Peaks(estimation, data, prior, _FEW, truths)
    # Only a fine grid sees the peaks' heights, so elsewhere any second peak may mislead one search.
    coarse, top = estimation.prior or estimation.too_large, few.highest()
    beaten = few.heights[:, 0] < few.heights.max(axis=1) - _HIGHER
    if not few.apart_from(top, _HIGHER)[beaten, 0].any() and not (
        coarse and few.apart_from(top).any()
    ):
        return Survey(1)
    reached = few.heights[:, :_FEW] >= few.heights.max(axis=1, keepdims=True) - _HIGHER
    if not prior and (reached.sum(axis=1) > 1).mean() > 0.9:  # The top is easy to find.
        return Survey(_FEW)
    many = Peaks(estimation, data, prior, _MANY, truths)
    for count, peaks in ((_FEW, few), (_MANY, many)):
        if prior:
            found = (peaks.heights > peaks.heights[:, -1:] - 1) & ~peaks.apart_from(
                peaks.points[:, -1]
            )
        else:
            found = peaks.heights >= many.heights.max(axis=1, keepdims=True) - _HIGHER
        if found[:, :count].any(axis=1).mean() > _NEARLY_ALWAYS:
            return Survey(count)
    return Survey(_FEW, enough=False)


def most_likely(estimation: Estimation, data: Floats, truths: Floats | None = None) -> Floats:
    """Where in the space each data set's likelihood is largest.

    No search for an estimate starts at the `truths`, which would flatter it. They only show that a
    peak was missed, and then more searches are made or `Unsupported` is raised.
    """
    count, enough = survey(estimation, None)
    if not enough:
        raise Unsupported("the likelihood has too many peaks for a search to find the highest")
    first, which = distinct(data)
    floors = np.full(len(first), np.finfo(float).min)
    if truths is not None:
        np.maximum.at(floors, which, _near_truths(estimation, data, truths, count) - _HIGHER)
    data = data[first]
    if truths is None and len(data) == 1:  # A single data set can afford more.
        count = _MANY if count > 1 else _FEW

    peaks = Peaks(estimation, data, None, count)
    points, heights = peaks.highest(), peaks.heights.max(axis=1)
    for more in (_FEW, _MANY, _MOST):
        missed = np.flatnonzero(heights < floors)
        if more <= count or not len(missed):
            continue
        rows = missed
        if len(missed) > _SELDOM * len(data):
            some = missed[:16]
            if (
                np.mean(Peaks(estimation, data[some], None, more).heights.max(1) < floors[some])
                > 0.5
            ):
                continue
            # Peaks far from the truth are missed as often, unseen, so every data set gets more.
            rows = np.arange(len(data))
        peaks = Peaks(estimation, data[rows], None, more)
        higher = peaks.heights.max(axis=1) > heights[rows]
        points[rows[higher]] = peaks.highest()[higher]
        heights[rows[higher]] = peaks.heights.max(axis=1)[higher]
    if heights.min() == -np.inf:
        raise Unsupported("the search found no θ at which the data are possible; shrink the space")
    if (heights < floors).any():
        raise Unsupported(
            "the search cannot find the highest peak of the likelihood, which is higher near the "
            "true θ than at the estimate; shrink the space, or write an estimator of your own"
        )
    return points[which]


def _near_truths(estimation: Estimation, data: Floats, truths: Floats, count: int) -> Floats:
    """A log-likelihood that each estimate must reach: that at the true θ, or atop its peak.

    Where one search is thought to be enough, only the first few of these peaks are climbed.
    """
    heights = estimation.likelihood.paired(truths, data)
    climbed = np.s_[: len(data) if count > 1 else min(1 + 1024 // truths.shape[1] ** 2, 32)]
    heights[climbed] = Peaks(estimation, data[climbed], None, 0, truths[climbed]).heights[:, 0]
    return heights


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
    peaks = Peaks(estimation, data, prior, _FEW, truths)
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
