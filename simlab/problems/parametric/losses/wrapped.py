"""Squared and absolute error for targets on circles, where an error goes the short way round.

`periods` has an entry for each coordinate of the target, which is infinite if it lies on a line.
"""

from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.losses.builtin import Decider, Loss, MeanDecider, SoftChoice
from simlab.problems.parametric.spaces import shortest


class Wrapped(Loss):
    """The sum over the coordinates of |error| to the `power` 1 or 2."""

    def __init__(self, periods: Floats, power: int) -> None:
        self.periods, self.power, self.triangle = periods, power, power

    def between(self, estimates: Floats, targets: Floats) -> Floats:
        losses: Floats = (abs(shortest(estimates - targets, self.periods)) ** self.power).sum(-1)
        return losses

    def decider(self, targets: Floats) -> Decider:
        return (CircularMean if self.power == 2 else CircularMedian)(self, targets)

    def best(self, draws: Floats) -> Floats:
        equal = np.full((draws.shape[1], 1), 1 / draws.shape[1])
        deciders = (self.decider(each) for each in draws)
        return np.vstack([each.best(equal) for each in deciders])  # type: ignore[attr-defined]


class CircularMean(MeanDecider):
    """Each coordinate's mean, once its circle is cut where that leaves the least variance."""

    loss: Wrapped

    def decide(self, posterior: Floats) -> Floats:
        means = super().decide(posterior)
        for k in np.flatnonzero(np.isfinite(self.loss.periods)):
            column, period = self.targets[:, k], self.loss.periods[k]
            middle = (column.min() + column.max()) / 2
            places = shortest(column - middle, period)
            order = np.argsort(places, kind="stable")
            places, chances = places[order], posterior[order]
            # A cut after an atom moves it, and all before it, one period on.
            shifts = period * chances.cumsum(axis=0)
            squares = ((2 * period * places + period**2)[:, None] * chances).cumsum(axis=0)
            centres = places @ chances + shifts
            best = (squares - centres**2).argmin(axis=0)
            means[:, k] = middle + shortest(centres[best, np.arange(len(best))], period)
        return means

    best = decide

    def losses(self, decisions: Floats, targets: Floats) -> Floats:
        return self.loss.between(decisions[None], targets[:, None])

    def errors(self, weights: Floats, table: Floats, marginal: Floats) -> list[Floats]:
        means = self.decide(weights[:, None] * table / marginal)
        return list(np.moveaxis(shortest(self.targets[:, None] - means, self.loss.periods), 2, 0))


class CircularMedian(SoftChoice):
    """The best atom for each coordinate. The loss is not convex, so tied ones are drawn at random.

    A decision holds the chances of the first coordinate's actions, then those of the next.
    """

    loss: Wrapped

    def __init__(self, loss: Wrapped, targets: Floats) -> None:
        super().__init__(loss, targets)
        self.actions = [np.unique(column) for column in targets.T]
        self.costs = self._costs_at(targets)

    def decide(self, posterior: Floats) -> Floats:
        return np.vstack([self.chances(posterior, costs) for costs in self.costs]).T

    def best(self, posterior: Floats) -> Floats:
        parts = zip(self.actions, self.costs, strict=True)
        return np.column_stack([acts[(costs @ posterior).argmin(axis=0)] for acts, costs in parts])

    def least(self, posterior: Floats) -> Floats:
        return np.asarray(sum((costs @ posterior).min(axis=0) for costs in self.costs))

    def losses(self, decisions: Floats, targets: Floats) -> Floats:
        return np.asarray((decisions @ np.vstack(self._costs_at(targets))).T)

    def estimates(self, decisions: Floats, rng: np.random.Generator) -> Floats:
        parts = np.split(decisions, np.cumsum([len(acts) for acts in self.actions])[:-1], axis=1)
        passed = (part.cumsum(axis=1)[:, :-1] < rng.random((len(part), 1)) for part in parts)
        pairs = zip(self.actions, passed, strict=True)
        return np.column_stack([acts[each.sum(axis=1)] for acts, each in pairs])

    def _costs_at(self, targets: Floats) -> list[Any]:
        parts = zip(self.actions, targets.T, self.loss.periods, strict=True)
        return [abs(shortest(acts[:, None] - column, period)) for acts, column, period in parts]
