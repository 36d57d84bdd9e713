"""The loss of a test between finitely many targets: 1 for a wrong answer, and 0 for a right one."""

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.problems.parametric.losses.builtin import Decider, Loss, SoftChoice, posterior_of
from simlab.problems.parametric.spaces import shortest

_ROUNDING = 1e-13


class ZeroOne(Loss):
    """An estimate that differs from the target by rounding alone is right."""

    triangle = 1

    def __init__(self, periods: Floats) -> None:
        self.periods = periods

    def between(self, estimates: Floats, targets: Floats) -> Floats:
        errors = abs(shortest(estimates - targets, self.periods)).max(axis=-1)
        right = errors <= _ROUNDING * np.maximum(abs(estimates), abs(targets)).max(axis=-1)
        return np.asarray(~right, dtype=float)

    def decider(self, targets: Floats) -> Decider:
        return PosteriorMode(self, targets)

    def best(self, draws: Floats) -> Floats:
        tallies = (np.unique(row, axis=0, return_counts=True) for row in draws)
        return np.array([values[counts.argmax()] for values, counts in tallies])


class PosteriorMode(SoftChoice):
    """The most probable target, which several atoms may share. Ties are broken at random."""

    def __init__(self, loss: Loss, targets: Floats) -> None:
        super().__init__(loss, targets)
        actions = np.unique(targets, axis=0)
        costs = np.array([loss.between(action, targets) for action in actions])
        # Targets that differ by rounding are one answer.
        first = np.unique(costs.argmin(axis=0))
        self.actions, self.costs = actions[first], [costs[first]]

    def decide(self, posterior: Floats) -> Floats:
        return self.chances(posterior, self.costs[0]).T

    def least(self, posterior: Floats) -> Floats:
        least: Floats = (self.costs[0] @ posterior).min(axis=0)
        return least

    def hardest(self, table: Floats, tolerance: float, offsets: Floats | float = 0) -> Floats:
        """The choice is sharpened only until its softness costs little.

        A sharper one has risks that move in steps, which Newton's method climbs slowly.
        """
        weights = np.full(len(table), 1 / len(table))
        for halvings in range(16):
            self.softness = 0.1 / 2**halvings
            weights = self.levelled(table, weights, max(tolerance, self.softness**2), offsets)
            posterior, marginal = posterior_of(weights, table)
            price = self.softness * marginal @ special.entr(self.decide(posterior)).sum(axis=1)
            if price <= tolerance * (marginal @ self.least(posterior)) + 1e-20:
                break
        return self.levelled(table, weights, tolerance, offsets)

    def losses(self, decisions: Floats, targets: Floats) -> Floats:
        return self.loss.between(self.actions, targets[:, None]) @ decisions.T

    def estimates(self, decisions: Floats, rng: np.random.Generator) -> Floats:
        passed = decisions.cumsum(axis=1)[:, :-1] < rng.random((len(decisions), 1))
        drawn: Floats = self.actions[passed.sum(axis=1)]
        return drawn
