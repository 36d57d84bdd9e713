"""Bounds on the minimax risk from finitely many hypotheses, under a uniform prior on them.

Each needs the mean of a nonnegative function of the posterior. That mean is a sum or a quadrature
where the outcomes are listed. Otherwise the hypotheses are chosen on pilot draws, and the mean is
replaced by a lower confidence limit from fresh ones.
"""

import itertools
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from simlab import inequalities
from simlab.base.arrays import Floats, Integers
from simlab.inequalities.optimiser import optimise
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.problems.parametric.bounds.means import Summand, at_least, mean
from simlab.problems.parametric.bounds.twins import twins
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws.outcomes import simulated_table
from simlab.problems.parametric.losses.builtin import Squared
from simlab.problems.parametric.losses.wrapped import Wrapped
from simlab.problems.parametric.losses.zero_one import ZeroOne
from simlab.problems.parametric.model import defines
from simlab.problems.parametric.numerics.batches import show
from simlab.problems.parametric.solve import features
from simlab.problems.parametric.solve.rule import Optimum
from simlab.problems.parametric.spaces import Box

_MOST_SIGNS = 6


def _overlap(posterior: Floats) -> Floats:
    """Its mean is 1 − TV."""
    overlaps: Floats = 2 * posterior.min(axis=0)
    return overlaps


def _doubt(posterior: Floats) -> Floats:
    """Its mean is 1 − χ²(P, M), for M the mixture of the two laws."""
    doubts: Floats = 4 * posterior[0] * posterior[1]
    return doubts


def _entropy(posterior: Floats) -> Floats:
    entropies: Floats = special.entr(posterior).sum(axis=0)
    return entropies


class Hypotheses:
    """Candidate hypotheses all over a space, and the bounds that the best of them give."""

    def __init__(self, estimation: Estimation, optimum: Optimum) -> None:
        self.estimation, self.outcomes = estimation, optimum.outcomes
        likelihood, rule = estimation.likelihood, optimum.rule
        self.points = rule.atoms if rule else _clouds(estimation)
        self.targets = rule.decider.targets if rule else estimation.targets(self.points)
        if self.outcomes:
            self.table = self.outcomes.probabilities(likelihood, self.points)
        else:
            size = int(np.clip(4e7 / len(self.points) / likelihood.cost, 1024, 8192))
            _, self.table = simulated_table(
                likelihood, self.points, estimation.probes, size, rng_for("hypotheses")
            )
        roots = np.sqrt(np.where(self.table > 1e-60, self.table, 0))
        self.affinities = np.clip(roots @ roots.T, 1e-300, 1)

    @cached_property
    def separations(self) -> Floats:
        if self.estimation.loss.triangle is None:
            raise Inapplicable("it needs a triangle inequality, and none is known for this loss")
        return np.array([self.estimation.loss.between(t, self.targets) for t in self.targets])

    @cached_property
    def _pairs(self) -> Integers:
        """Pairs that no other beats in both separation and likeness, the most promising first."""
        pairs = np.column_stack(np.triu_indices(len(self.points), 1))
        pairs = pairs[np.argsort(-self.affinities[*pairs.T], kind="stable")]
        apart = self.separations[*pairs.T]
        front = pairs[np.diff(np.maximum.accumulate(apart), prepend=-1) > 1e-6 * apart]
        guesses = self.separations[*front.T] * self.affinities[*front.T] ** 2
        best: Integers = front[np.argsort(-guesses, kind="stable")[:128]]
        return best

    def hardest_pair(self, summand: Summand = _overlap) -> Integers:
        def value(index: int) -> float:
            pair = self._pairs[index]
            return float(self.separations[*pair] * mean(self.table[pair], summand))

        _, (index,) = optimise(np.vectorize(value, [float]), range(len(self._pairs)))
        pair: Integers = self._pairs[index]
        return pair

    def le_cam(self) -> Found:
        value, detail = self._two_point(inequalities.le_cam_tv)
        # No answer lies halfway between two others, so a wrong test costs the whole separation.
        return Found(value * (2 if isinstance(self.estimation.loss, ZeroOne) else 1), detail)

    def chapman_robbins(self) -> Found:
        """With Δ² the separation, the average risk is at least Δ²/4·(1 − χ²(P, M))."""
        loss = self.estimation.loss
        if not (isinstance(loss, Squared) or (isinstance(loss, Wrapped) and loss.power == 2)):
            raise Inapplicable("it bounds the squared error only")
        pair = self.hardest_pair(_doubt)
        value = self.separations[*pair] / 4 * self._at_least(self.points[pair], _doubt)
        return Found(value, self._describe(pair))

    def fano(self) -> Found:
        pair = self.hardest_pair()
        order = np.argsort(-self.affinities[pair].prod(axis=0), kind="stable")
        scales = self.separations[*pair] * 0.6 ** np.arange(-3, 10)
        packings = [self._packing(order, scale) for scale in scales]
        families = [
            p[:count] for p in packings for count in (3, 4, 5, 7, 10, 16, 32) if len(p) >= count
        ]

        def value(family: Integers, entropy: float) -> float:
            apart = self.separations[np.ix_(family, family)][np.triu_indices(len(family), 1)]
            return float(
                inequalities.fano(
                    separation=apart.min(),
                    information=max(math.log(len(family)) - entropy, 0),
                    log_count=math.log(len(family)),
                    triangle=self.estimation.loss.triangle or 1,
                )
            )

        guesses = np.array([0, *(value(f, mean(self.table[f], _entropy)) for f in families)])
        if not guesses.any():
            raise Inapplicable("no three hypotheses with distinct targets are hard to tell apart")
        best = families[int(guesses.argmax()) - 1]
        entropy = self._at_least(self.points[best], _entropy)
        return Found(
            value(best, entropy), f"{len(best)} hypotheses near {show(self.points[best[0]])}"
        )

    def assouad(self) -> Found:
        """One sign for each coordinate of a box, or for each two categories of a simplex."""
        estimation, space = self.estimation, self.estimation.space
        if isinstance(estimation.loss, ZeroOne):
            raise Inapplicable("the loss is no sum over coordinates")
        pair = self.hardest_pair()
        if len(estimation.axes) < 2:
            return self._two_point(inequalities.assouad)
        if defines(estimation.model, "target"):
            raise Inapplicable("the loss is a sum over θ's coordinates only if θ is the target")
        taken = np.zeros(len(space.low), dtype=bool)
        moves: list[Floats] = []
        for step in sorted(estimation.steps, key=lambda step: -abs(step).max()):
            if not taken[step != 0].any() and len(moves) < _MOST_SIGNS:
                taken |= step != 0
                moves.append(step)
        signs = np.array(list(itertools.product((-1, 1), repeat=len(moves))))
        centres = [self.points[pair].mean(axis=0), space.project((space.low + space.high) / 2)]

        def cube(which: int, scale: float) -> tuple[Floats, Summand]:
            centre, halves = centres[which], scale * np.array(moves)
            room = (space.high - space.low) / 2 if isinstance(space, Box) else centre
            for half in halves:
                half *= min(1, *(room[half != 0] / abs(half[half != 0])))
            if isinstance(space, Box):
                reach = abs(halves).sum(axis=0)
                centre = np.clip(centre, space.low + reach, space.high - reach)
            worth = inequalities.assouad(
                separation=estimation.loss.between(halves, -halves),
                tv=0,
                triangle=estimation.loss.triangle or 1,
            )

            def summand(posterior: Floats) -> Floats:
                # Each sign is a test between the two halves of the cube.
                sides = np.array([(side == signs.T) @ posterior for side in (-1, 1)])
                return np.asarray(worth @ _overlap(sides))

            return space.project(centre + signs @ halves), summand

        guess = np.vectorize(lambda *choice: self._at_least(*cube(*choice), pilot=True), [float])
        _, best = optimise(guess, [0, 1], [0.5, 0.7, 1, 1.4, 2])
        return Found(self._at_least(*cube(*best)), f"{len(moves)} signs")

    def _two_point(self, inequality: Callable[..., object]) -> Found:
        pair = self.hardest_pair()
        value = inequality(
            separation=self.separations[*pair],
            tv=max(1 - self._at_least(self.points[pair], _overlap), 0),
            triangle=self.estimation.loss.triangle,
        )
        return Found(float(np.asarray(value)), self._describe(pair))

    def _describe(self, pair: Integers) -> str:
        return "θ = " + " against ".join(map(show, self.points[pair]))

    def _packing(self, order: Integers, separation: float) -> Integers:
        """Up to 32 points that are this far apart, taken greedily in the order given."""
        chosen: list[int] = []
        while len(order) and len(chosen) < 32:
            chosen.append(order[0])
            order = order[1:][self.separations[order[0], order[1:]] >= separation]
        return np.array(chosen)

    def _at_least(self, points: Floats, summand: Summand, pilot: bool = False) -> float:
        return at_least(self.estimation, self.outcomes, points, summand, pilot=pilot)


def _clouds(estimation: Estimation) -> Floats:
    """In a space too large for a grid, points within a few standard errors of several centres.

    Hard pairs may also lie far apart, or on the two sides of a jump.
    """
    space, steps, rng = estimation.space, estimation.steps, rng_for("clouds")
    if not estimation.continuous:
        return estimation.cover
    centres = np.vstack([space.project((space.low + space.high) / 2), estimation.probes[:4]])
    moves = rng.standard_normal((len(centres), 48, len(steps))) @ steps
    points = space.project(centres[:, None] + 2 / math.sqrt(len(steps)) * moves)
    others = np.vstack([twins(estimation), features.in_space(estimation)[:96]])
    return np.vstack([points.reshape(-1, centres.shape[1]), np.unique(others, axis=0)])
