"""The peaks of a likelihood or a posterior, and what a far one does to a risk.

One search, from the best point of the cover, is enough for most models. A pilot looks for further
peaks. If it finds any, every data set gets several searches.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.errors import Unsupported
from simlab.problems.parametric.batches import blocks
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.priors import Prior
from simlab.problems.parametric.search import ascend, local_maxima

_FEW, _MANY = 8, 64
"""The numbers of searches that a model with several peaks may get."""
_HIGHER = 0.05
"""Peaks whose log-likelihoods differ by less than this count as equally high."""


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
        parts = blocks(len(data), 2**21 // len(estimation.cover))
        starts = np.vstack([self._starts(data[part], count) for part in parts])
        if truths is not None:
            starts = np.concatenate([starts, truths[:, None]], axis=1)
        self.count, frames = starts.shape[1], estimation.search_frames
        tolerance, project = 1e-2 if prior else 1e-5, estimation.space.project
        points, heights = ascend(
            self._height, np.concatenate(starts), frames, project, tolerance=tolerance
        )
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

    def _height(self, searches: Integers, points: Floats) -> Floats:
        log_posterior, rows = self.estimation.log_posterior, searches // self.count
        parts = blocks(len(rows), 2**22 // self.data.shape[1])
        return np.hstack(
            [log_posterior(points[at], self.data[rows[at]], self.prior) for at in parts]
        )

    def _starts(self, data: Floats, count: int) -> Floats:
        """The best points of the cover for half the searches, then the best of its local maxima."""
        cover = self.estimation.cover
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
    many = Peaks(estimation, data, prior, _MANY, truths)
    for count, peaks in ((_FEW, few), (_MANY, many)):
        if prior:
            found = (peaks.heights > peaks.heights[:, -1:] - 1) & ~peaks.apart_from(
                peaks.points[:, -1]
            )
        else:
            found = peaks.heights >= many.heights.max(axis=1, keepdims=True) - _HIGHER
        if found[:, :count].any(axis=1).mean() > 0.97:
            return Survey(count)
    return Survey(_FEW, enough=False)


def most_likely(estimation: Estimation, data: Floats, truths: Floats | None = None) -> Floats:
    """Where in the space each data set's likelihood is largest.

    That depends on the data alone, but among several peaks the `truths` help to find it: the peak
    near a truth is taken if it is clearly higher than all that were found without it.
    """
    count, enough = survey(estimation, None)
    if not enough:
        raise Unsupported("the likelihood has too many peaks for a search to find the highest")
    peaks = Peaks(estimation, data, None, count, truths if count > 1 else None)
    if peaks.heights.max(axis=1).min() == -np.inf:
        raise Unsupported("the search found no θ at which the data are possible")
    return peaks.highest(peaks.heights - _HIGHER * (np.arange(peaks.count) == count))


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
