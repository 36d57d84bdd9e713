"""Losses, and the Bayes rule that each has under a prior with finitely many atoms.

A `table` holds probabilities (parameters, outcomes), and a `posterior` is such a table whose
columns add up to 1. A rule's `decisions` have a row for each outcome.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.problems.parametric.numerics.climb import Slope, climb

_TINY = 1e-300


class Loss(ABC):
    """A loss, with the way to minimise its posterior mean.

    Attributes
    ----------
    triangle
        The C in loss(a, b) ≤ C·(loss(a, c) + loss(b, c)), if it is known.
    tolerance
        The relative width to which an exact bracket is closed.
    effort
        How many times longer its least favourable weights take than those of squared error.
    most_coordinates
        The longest target for which it can be minimised.
    """

    triangle: float | None = None
    tolerance, effort = 5e-4, 50
    most_coordinates = math.inf

    @abstractmethod
    def between(self, estimates: Floats, targets: Floats) -> Floats:
        """The loss, for arrays that broadcast and have the coordinates on their last axis."""

    @abstractmethod
    def decider(self, targets: Floats) -> "Decider":
        """The Bayes rule's form, for atoms with these targets."""

    @abstractmethod
    def best(self, draws: Floats) -> Floats:
        """The estimate with the least average loss over each row of (rows, draws, k)."""


class Decider(ABC):
    """Turns posteriors over fixed atoms into decisions.

    Attributes
    ----------
    softness
        Estimates whose expected losses differ by about this much count as tied.
    """

    softness = 0.0

    def __init__(self, loss: Loss, targets: Floats) -> None:
        self.loss, self.targets = loss, targets

    @abstractmethod
    def decide(self, posterior: Floats) -> Floats: ...

    @abstractmethod
    def least(self, posterior: Floats) -> Floats:
        """For each outcome, the least expected loss that any estimate has."""

    @abstractmethod
    def hardest(self, table: Floats, tolerance: float, offsets: Floats | float = 0) -> Floats:
        """The least favourable weights, if the risks are those of the table plus `offsets`."""

    def losses(self, decisions: Floats, targets: Floats) -> Floats:
        """The expected loss of each decision at each target: (targets, outcomes)."""
        total: Any = sum(
            self.loss.between(decisions[None, :, [k]], targets[:, None, [k]])
            for k in range(targets.shape[1])
        )
        return np.asarray(total)

    def own(self, posterior: Floats) -> Floats:
        """For each outcome, the expected loss of this decider's own decision."""
        losses: Floats = (posterior * self.losses(self.decide(posterior), self.targets)).sum(axis=0)
        return losses

    def estimates(self, decisions: Floats, rng: np.random.Generator) -> Floats:
        return decisions


def posterior_of(weights: Floats, table: Floats) -> tuple[Floats, Floats]:
    """The posterior, and each outcome's probability. An impossible outcome keeps the prior."""
    joint = weights[:, None] * (table + _TINY)
    marginal = np.maximum(joint.sum(axis=0), _TINY * 1e-8)
    return joint / marginal, marginal


class Squared(Loss):
    triangle, tolerance, effort = 2, 1e-4, 1

    def between(self, estimates: Floats, targets: Floats) -> Floats:
        losses: Floats = ((estimates - targets) ** 2).sum(axis=-1)
        return losses

    def decider(self, targets: Floats) -> Decider:
        return MeanDecider(self, targets)

    def best(self, draws: Floats) -> Floats:
        means: Floats = np.mean(draws, axis=1)
        return means


class MeanDecider(Decider):
    def decide(self, posterior: Floats) -> Floats:
        centre: Floats = self.targets.mean(axis=0)
        return centre + posterior.T @ (self.targets - centre)

    def least(self, posterior: Floats) -> Floats:
        return self.own(posterior)

    def errors(self, weights: Floats, table: Floats, marginal: Floats) -> list[Floats]:
        """For each coordinate, the targets less the decisions: (atoms, outcomes)."""
        centred = self.targets - self.targets.mean(axis=0)
        means = (weights * centred.T) @ table / marginal
        return [own[:, None] - mean for own, mean in zip(centred.T, means, strict=True)]

    def hardest(self, table: Floats, tolerance: float, offsets: Floats | float = 0) -> Floats:
        # Arithmetic on subnormal numbers is a hundred times slower.
        table = np.where(table > 1e-60, table, 0)

        def slope_at(weights: Floats) -> Slope:
            marginal = np.maximum(weights @ table, _TINY)
            errors = self.errors(weights, table, marginal)
            pulls = [table * error for error in errors]
            risks = sum(np.einsum("gj,gj->g", *pair) for pair in zip(pulls, errors, strict=True))

            def curvature() -> Any:
                bends = (pull * np.sqrt(2 / marginal) for pull in pulls)
                return sum(bend @ bend.T for bend in bends)

            return Slope(np.asarray(risks + offsets), curvature)

        return climb(slope_at, np.full(len(table), 1 / len(table)), tolerance)


class SoftChoice(Decider):
    """Chooses among listed actions, at random where their expected losses nearly tie.

    Under a least favourable prior several actions often tie, and only the right mixture of them is
    minimax. Softening the choice by `softness` finds it, and makes the Bayes risk smooth.

    Attributes
    ----------
    costs
        For each part of the loss that has its own action, a matrix (actions, atoms).
    """

    costs: list[Floats]

    def chances(self, posterior: Floats, costs: Floats) -> Floats:
        """The chance of each action for each outcome: (actions, outcomes)."""
        expected = costs @ posterior
        excess = expected - (least := expected.min(axis=0))
        softness = self.softness or np.maximum(1e-12 * least, _TINY)
        odds = np.exp(-np.minimum(excess, 60 * softness) / softness)
        chances: Floats = odds / odds.sum(axis=0)
        return chances

    def hardest(self, table: Floats, tolerance: float, offsets: Floats | float = 0) -> Floats:
        weights, share = np.full(len(table), 1 / len(table)), 0.5
        while share > tolerance:
            share = max(share / 4, tolerance)
            posterior, marginal = posterior_of(weights, table)
            floor = 1e-9 * max(float(np.ptp(costs)) for costs in self.costs)
            self.softness = share * max(abs(float(marginal @ self.least(posterior))), floor, _TINY)
            weights = self.levelled(table, weights, share, offsets)
        return weights

    def levelled(
        self, table: Floats, weights: Floats, tolerance: float, offsets: Floats | float = 0
    ) -> Floats:
        """The least favourable weights at the present softness, climbing from the given ones."""
        table = np.where(table > 1e-60, table, 0)

        def slope_at(weights: Floats) -> Slope:
            posterior, marginal = posterior_of(weights, table)
            posterior[posterior < 1e-60] = 0
            parts = [(costs, self.chances(posterior, costs)) for costs in self.costs]
            risks = sum(
                ((table @ chances.T) * costs.T).sum(axis=1)
                - self.softness * table @ special.entr(chances).sum(axis=0)
                for costs, chances in parts
            )

            def curvature() -> Any:
                bends = (self._bends(table, posterior, marginal, *part) for part in parts)
                return sum(bend @ bend.T for bend in bends)

            return Slope(np.asarray(risks + offsets), curvature)

        return climb(slope_at, weights, tolerance, rounds=40)

    def _bends(
        self, table: Floats, posterior: Floats, marginal: Floats, costs: Floats, chances: Floats
    ) -> Floats:
        """B with B·Bᵀ the curvature: a column for each of the choices that are most in doubt."""
        doubts = (chances * (1 - chances) * (marginal > 1e-60)).ravel()
        chosen = np.flatnonzero(doubts > 1e-5)
        if len(chosen) > (most := 2**20 // len(table)):
            order = doubts[chosen] * table.max(axis=0)[chosen % len(marginal)]
            chosen = chosen[np.argpartition(-order, most)[:most]]
        actions, outcomes = np.divmod(chosen, len(marginal))
        changes = costs[actions].T - (costs.T @ chances)[:, outcomes]
        changes -= (changes * posterior[:, outcomes]).sum(axis=0)
        scales = np.sqrt(chances[actions, outcomes] / marginal[outcomes] / self.softness)
        bends: Floats = table[:, outcomes] * scales * changes
        return bends


class Absolute(Loss):
    triangle = 1

    def between(self, estimates: Floats, targets: Floats) -> Floats:
        losses: Floats = abs(estimates - targets).sum(axis=-1)
        return losses

    def decider(self, targets: Floats) -> Decider:
        return PosteriorMedian(self, targets)

    def best(self, draws: Floats) -> Floats:
        medians: Floats = np.median(draws, axis=1)
        return medians


class PosteriorMedian(SoftChoice):
    """Each coordinate's median. The loss is convex, so tied actions are averaged, not drawn."""

    def __init__(self, loss: Loss, targets: Floats) -> None:
        super().__init__(loss, targets)
        self.actions = [np.unique(column) for column in targets.T]
        self.costs = [abs(a[:, None] - t) for a, t in zip(self.actions, targets.T, strict=True)]

    def decide(self, posterior: Floats) -> Floats:
        if not self.softness:
            return (
                self._quantiles(posterior, 0.5 - 1e-12) + self._quantiles(posterior, 0.5 + 1e-12)
            ) / 2
        parts = zip(self.actions, self.costs, strict=True)
        return np.column_stack([acts @ self.chances(posterior, costs) for acts, costs in parts])

    def least(self, posterior: Floats) -> Floats:
        losses = self.losses(self._quantiles(posterior, 0.5), self.targets)
        least: Floats = (posterior * losses).sum(axis=0)
        return least

    def _quantiles(self, posterior: Floats, level: float) -> Floats:
        """(outcomes, coordinates)."""
        columns = []
        for column in self.targets.T:
            order = np.argsort(column, kind="stable")
            below = (posterior[order[:-1]].cumsum(axis=0) < level).sum(axis=0)
            columns.append(column[order[below]])
        return np.column_stack(columns)
