"""Where searches for peaks begin: the best points of one table, which all the data sets share."""

import functools

import numpy as np
from scipy.spatial import KDTree

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws import geometry
from simlab.problems.parametric.laws.priors import Prior
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.spaces import Box

FEW, MANY, MOST = 8, 64, 256
"""The numbers of searches that a model with several peaks may get."""
CHEAP = 20
"""Below this cost of a log-likelihood, a larger table costs less than a search."""


class Table:
    """The cover, and more for many searches. A generous box adds points of every magnitude."""

    def __init__(self, estimation: Estimation, prior: Prior | None, count: int) -> None:
        self.estimation, self.prior, self.count = estimation, prior, count
        self.points, space, rng = estimation.cover, estimation.space, rng_for("starts")
        if prior or not estimation.continuous:
            return
        points = [self.points]
        if count >= MANY:
            points.append(estimation.domain.random(32 * count, rng))
        elif count > 1 and estimation.likelihood.cost < CHEAP:
            points.append(estimation.domain.random(128 * count, rng))
        if not estimation.prior and isinstance(space, Box) and (estimation.too_large or count > 1):
            points.append(space.of_every_magnitude(max(16 * count, 256), rng))
        self.points = np.unique(np.vstack(points), axis=0)

    def starts(self, data: Floats, lean: bool = False) -> tuple[Floats, Booleans]:
        """`count` points for each data set, and which of them to search from."""
        choose = self._hopeful if lean else self._best
        parts = blocks(len(data), 2**21 // len(self.points))
        picks = np.vstack([choose(self._heights(data[part])) for part in parts])
        return self.points[picks], picks >= 0

    @functools.cached_property
    def _neighbours(self) -> Integers:
        scaled = self.points / np.ptp(self.points, axis=0)
        count = min(4 * len(self.estimation.spread) + 1, len(scaled))
        return np.asarray(KDTree(scaled).query(scaled, count)[1])

    @functools.cached_property
    def _likest(self) -> Integers:
        """Each point's neighbours in standard errors, which follow a ridge and cross glued ends."""
        estimation, space, rng = self.estimation, self.estimation.space, rng_for("information")
        frame = estimation.spread
        bends = geometry.information(
            estimation.likelihood, space, estimation.probes[:8], frame, rng
        )
        values, vectors = np.linalg.eigh(bends)
        metric = np.linalg.pinv(frame) @ vectors * np.sqrt(1 + np.maximum(values, 0))
        turns = np.diag(space.periods)[np.isfinite(space.periods)]
        copies = np.vstack([self.points + turn for turn in (0, *turns, *-turns)])
        count = min(4 * len(frame) + 5, len(self.points))
        _, near = KDTree(copies @ metric).query(self.points @ metric, count)
        return np.asarray(near % len(self.points))

    def _heights(self, data: Floats) -> Floats:
        logs = self.estimation.likelihood.crossed(self.points, data)
        return logs + self.prior.log_density(self.points)[:, None] if self.prior else logs

    def _best(self, logs: Floats) -> Integers:
        """The best points for half the searches, then the best of the local maxima."""
        if self.count == 1:
            return np.asarray(logs.argmax(axis=0)[:, None])
        order = np.argsort(-logs, axis=0, kind="stable")
        tops = np.logical_and.reduce([logs >= logs[near] for near in self._neighbours.T])
        preferred = np.take_along_axis(tops, order, axis=0)
        preferred[: self.count // 2] = True
        order = np.take_along_axis(order, np.argsort(~preferred, axis=0, kind="stable"), axis=0)
        return np.asarray(order[np.arange(self.count) % len(logs)].T)

    def _hopeful(self, logs: Floats) -> Integers:
        """The local maxima that may hide a peak above the best point, and then -1.

        A peak is taken to rise above its point by at most that point's rise above its neighbours.
        """
        logs = np.ascontiguousarray(logs.T)
        kept = min(max(logs.shape[1] // 32, 32, self.count), logs.shape[1])
        best = np.argpartition(logs, -kept, axis=1)[:, -kept:]
        sets = np.arange(len(logs))[:, None]
        own, around = logs[sets, best], logs[sets, np.moveaxis(self._likest[best], -1, 0)]
        with np.errstate(invalid="ignore"):
            hidden = 2 * own - around.min(axis=0) >= own.max(axis=1, keepdims=True)
        hopeful = (own >= around.max(axis=0)) & hidden
        order = np.argsort(np.where(hopeful, -own, np.inf), axis=1)[:, : self.count]
        hopeful[sets, order[:, :1]] = True
        return np.where(hopeful, best, -1)[sets, order]


table = functools.lru_cache(maxsize=128)(Table)
