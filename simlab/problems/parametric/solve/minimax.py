"""The minimax risk, between a prior's Bayes risk and the largest risk of its Bayes rule.

The prior starts on a grid. Its weights climb until the rule's risk is level on the atoms, the
peaks of the risk between them become further atoms, and so on until the two ends meet.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.estimation import MAX_GRID, Estimation, rng_for
from simlab.problems.parametric.laws.outcomes import MAX_ENTRIES, Outcomes, listed, simulated_table
from simlab.problems.parametric.losses.zero_one import ZeroOne
from simlab.problems.parametric.numerics import panels
from simlab.problems.parametric.numerics.batches import distinct
from simlab.problems.parametric.numerics.search import ascend, local_maxima
from simlab.problems.parametric.solve import features
from simlab.problems.parametric.solve.error_rates import minimax_test
from simlab.problems.parametric.solve.expectations import Expected, expect
from simlab.problems.parametric.solve.measuring import WORK, bracket, largest_loss, measure
from simlab.problems.parametric.solve.rule import (
    AtomicRule,
    Losses,
    Optimum,
    found_by,
    risk_function,
    risks_of,
)

_FITTING_WORK = 5e9
"""No further round of fitting starts once a Newton step of each adds up to this many flops."""
_REFITS = 3
_DRIFT = 4e-4
"""A rule is fitted again if the check moves its largest risk by more than this share."""


class _Fitted(NamedTuple):
    """A rule, with its Bayes risk and its risks at some points, on the outcomes that it was fit to.

    The last of the points are the `peaks` of the risk.
    """

    rule: AtomicRule
    lower: float
    points: Floats
    risks: Floats
    peaks: Floats


def solve(estimation: Estimation) -> Optimum:
    """By sums or quadrature if they serve, and otherwise by simulation."""
    line = len(estimation.axes) == 1
    most = MAX_GRID if line or estimation.loss.effort == 1 else 200
    narrow = features.in_space(estimation)
    grid, between = _with(narrow, *estimation.grids(128 if line else 12, most, 1024))
    outcomes = listed(estimation.likelihood, np.vstack([grid, between]), estimation.probes)
    if outcomes and (optimum := _by_sums(estimation, grid, between, outcomes)):
        return optimum
    if isinstance(estimation.loss, ZeroOne):
        return minimax_test(estimation, grid)
    grids = estimation.grids(32 if line else 8, most if line else min(most, 300), 256)
    return _by_simulation(estimation, *_with(narrow, *grids))


def _with(narrow: Floats, grid: Floats, between: Floats) -> tuple[Floats, Floats]:
    """The grid, with the points on narrow features among its own."""
    return np.unique(np.vstack([grid, narrow]), axis=0) if len(narrow) else grid, between


def _by_sums(
    estimation: Estimation, grid: Floats, between: Floats, outcomes: Outcomes
) -> Optimum | None:
    """Fit a rule and check it. If it was fitted to a quadrature's error, fit it on finer panels."""
    tolerance, integrated = estimation.loss.tolerance, outcomes.way == "quadrature"
    how = found_by(estimation, integrated=integrated, searched=estimation.continuous)
    best, least_width = None, np.inf
    for _ in range(1 + _REFITS):
        fitted = _exchange(estimation, grid, between, outcomes, tolerance, 12)
        if not (checked := _checked(estimation, fitted)):
            break
        found, highest = checked
        tails = found.lost * largest_loss(estimation, estimation.targets(fitted.points))
        # The search stops a little short of each peak.
        lower, upper = float(found.least[0]), highest * (1 + tolerance * estimation.continuous)
        if upper + tails - lower < least_width:
            best = Optimum(fitted.rule, bracket(lower, upper + tails, how), outcomes)
            least_width = upper + tails - lower
        if found.edges is None or abs(highest - fitted.risks.max()) <= _DRIFT * highest:
            break
        outcomes = Outcomes.between(panels.joined(outcomes.edges, found.edges))
        work = len(grid) ** 2 * len(outcomes.data) * estimation.loss.effort
        if work > _FITTING_WORK or len(fitted.points) * len(outcomes.data) > MAX_ENTRIES:
            break
    return best


def _checked(estimation: Estimation, fitted: _Fitted) -> tuple[Expected, float] | None:
    """The Bayes risk and some risks, found afresh, and a ceiling on the risk at every point."""
    rule, watched = fitted.rule, np.arange(len(fitted.points))
    if estimation.continuous:
        # Along a continuum, the errors at a few points stand for those of their neighbours.
        order = np.argsort(-fitted.risks, kind="stable")
        high = np.flatnonzero(fitted.risks >= 0.8 * fitted.risks.max())
        watched = np.union1d(order[:16], high[:: 1 + len(high) // 32])
    targets = estimation.targets(fitted.points[watched])
    every = np.vstack([rule.atoms, fitted.points[watched]])
    first, rows = distinct(every)
    rtol = estimation.loss.tolerance / 10
    found = expect(estimation, every[first], lambda table: rule.parts(table[rows], targets), rtol)
    if not found:
        return None
    drift = float(abs(found.values[1:] - fitted.risks[watched]).max())
    others = np.delete(fitted.risks, watched).max(initial=-np.inf) + 1.5 * drift
    return found, float(max(found.most[1:].max(), others))


def _by_simulation(estimation: Estimation, grid: Floats, between: Floats) -> Optimum:
    likelihood, line = estimation.likelihood, len(estimation.axes) == 1
    points, rng = np.vstack([grid, between]), rng_for("minimax")
    affordable = WORK / 8 / len(points) / likelihood.cost
    size = int(np.clip(affordable, 2048, 2**23 // max(len(points), 512)))
    outcomes, _ = simulated_table(likelihood, points, estimation.probes, size, rng)
    rule, *_, peaks = _exchange(estimation, grid, between, outcomes, 2e-3, rounds=1)

    # Those weights have also fitted the noise of a small sample. A large sample measures that
    # noise, the weights are fitted again without it, and a third sample gives the two ends.
    table = outcomes.probabilities(likelihood, rule.atoms)
    others = np.vstack([peaks[:16], between[:: max(len(between) // (6 if line else 32), 1)]])
    noisy = risks_of(table, rule.on_table(table)[0](rule.decider.targets))
    risks, _ = measure(estimation, rule, others[:0], WORK / 3, rng)
    rule = replace(rule, weights=rule.decider.hardest(table, 5e-4, offsets=risks - noisy))
    return Optimum(rule, measure(estimation, rule, others, WORK, rng)[1])


def _exchange(
    estimation: Estimation,
    atoms: Floats,
    between: Floats,
    outcomes: Outcomes,
    tolerance: float,
    rounds: int,
) -> _Fitted:
    """Fit the weights, add the risk's peaks as atoms, and repeat.

    It returns the rule whose largest risk is nearest to its Bayes risk.
    """
    likelihood = estimation.likelihood
    points = np.vstack([atoms, between])
    table, targets = outcomes.probabilities(likelihood, points), estimation.targets(points)
    used, work = np.arange(len(atoms)), 0
    found = []
    for _ in range(rounds):
        decider = estimation.loss.decider(targets[used])
        rule = AtomicRule(
            likelihood, points[used], decider.hardest(table[used], tolerance / 2), decider
        )
        losses, shares = rule.on_table(table[used])
        lower, risks = float(shares.sum()), risks_of(table, losses(targets))
        peaks, heights = _peaks(estimation, losses, outcomes, points, risks, tolerance)
        upper = float(max(risks.max(), heights.max(initial=0)))
        every = np.vstack([points, peaks]), np.concatenate([risks, heights])
        found.append(_Fitted(rule, lower, *every, peaks))

        # The peaks that rise above every atom become atoms, as do the highest points between.
        level = max(risks[used].max(), lower * (1 + tolerance / 2))
        new = np.unique(peaks[heights > level], axis=0)
        work += len(used) ** 2 * (len(used) + table.shape[1]) * estimation.loss.effort
        if upper <= lower * (1 + 2 * tolerance) or not len(new) or work > _FITTING_WORK:
            break
        above = np.argsort(-risks, kind="stable")[: min(np.count_nonzero(risks > level), 64)]
        above = above[~(points[above, None] == new).all(axis=2).any(axis=1)]
        used = np.concatenate([used, above, len(points) + np.arange(len(new))])
        points, targets = np.vstack([points, new]), np.vstack([targets, estimation.targets(new)])
        table = np.vstack([table, outcomes.probabilities(likelihood, new)])
    return min(found, key=lambda one: one.risks.max() - one.lower)


def _peaks(
    estimation: Estimation,
    losses: Losses,
    outcomes: Outcomes,
    points: Floats,
    risks: Floats,
    tolerance: float,
) -> tuple[Floats, Floats]:
    """The local maxima of the risk and their heights, with the highest refined by a search."""
    space = estimation.space
    if not estimation.continuous or risks.max() <= 0:
        return points[:0], risks[:0]
    is_top, reach = local_maxima(points / (space.high - space.low), risks, 2 * len(space.axes))
    tops = np.flatnonzero(is_top)
    tops = tops[np.argsort(-risks[tops], kind="stable")[:96]]
    peaks, heights = points[tops], risks[tops]

    most = 4 if not outcomes.exact else 8 if len(space.axes) == 1 else 64
    searched = np.flatnonzero(heights > 0.9 * heights[0])[:most]
    risk, frame = risk_function(estimation, outcomes, losses), space.axes * reach / 2
    peaks[searched], heights[searched] = ascend(
        risk, peaks[searched], [frame], space.project, tolerance=tolerance * heights[0], rounds=5
    )
    return peaks, heights
