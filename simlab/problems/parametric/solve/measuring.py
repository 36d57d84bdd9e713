"""Both ends of the minimax bracket for a given rule, from fresh draws."""

from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Optimal
from simlab.problems.parametric.estimation import LEAST_FAVOURABLE, MINIMAX, WORST, Estimation
from simlab.problems.parametric.laws.outcomes import simulated
from simlab.problems.parametric.losses.wrapped import Wrapped
from simlab.problems.parametric.losses.zero_one import ZeroOne
from simlab.problems.parametric.solve.confusions import Confusions
from simlab.problems.parametric.solve.rule import AtomicRule, found_by

WORK = 1.5e8
"""The budget of one simulated pass, in the units of `Likelihood.cost`."""
_RELATIVE_ERROR = 1e-3


def bracket(lower: float, upper: float, how: str, se: float = 0.0, reps: int = 0) -> Optimal:
    truths = (LEAST_FAVOURABLE, WORST, MINIMAX)
    # Posteriors give impossible data a tiny probability, which must not lift a risk of zero.
    return Optimal(
        lower if lower > 1e-200 else 0.0, upper, truths, (), se, reps, (LEAST_FAVOURABLE,), how
    )


def largest_loss(estimation: Estimation, targets: Floats) -> float:
    """About the largest loss between two targets."""
    extremes = targets[[*targets.argmin(axis=0), *targets.argmax(axis=0)]]
    if isinstance(estimation.loss, Wrapped):
        return estimation.largest_loss(targets.min(axis=0), targets.max(axis=0))
    return float(estimation.loss.between(extremes, extremes[:, None]).max())


def cost_of_draw(estimation: Estimation, points: int) -> float:
    """At all the points. A test also weighs each answer against each of them."""
    answers = points * isinstance(estimation.loss, ZeroOne)
    return points * (estimation.likelihood.cost + 0.5 + answers / 200)


def measure(
    estimation: Estimation,
    rule: AtomicRule,
    others: Floats,
    budget: float,
    rng: np.random.Generator,
) -> tuple[Floats, Optimal]:
    """On fresh draws, the rule's risks at its atoms and the other points, and the two ends."""
    likelihood, points = estimation.likelihood, np.vstack([rule.atoms, others])
    targets = estimation.targets(points)
    # Half the draws follow the prior, whose heavy atoms decide both ends.
    shares = (np.pad(rule.weights, (0, len(others))) + 1 / len(points)) / 2
    confusions = Confusions.of(estimation, points, shares)
    sums, cost, work = _ControlledSums(), cost_of_draw(estimation, len(points)), 0.0
    size = int(np.clip(WORK / 8 / cost, 1, 2**15))
    while work < budget:
        sizes = np.ceil(min(size, 2**18, 2**22 // likelihood.width) * shares).astype(int)
        size, kept = int(sizes.sum()), 0
        for outcomes, table in (
            confusions.simulated(size, rng)
            if confusions
            else simulated(likelihood, points, estimation.probes, sizes, rng)
        ):
            losses, least = rule.on_table(table[: len(rule.atoms)])
            terms = np.vstack([least, table * losses(targets)])
            sums.add(size * terms, size * table[:: 1 + len(table) // 48], outcomes.counts)
            kept += table.shape[1]
        work += kept * cost + 20 * size * likelihood.cost
        (lower, *risks), (lower_se, *errors) = sums.means()
        upper, se = max((risk + 2 * se, se) for risk, se in zip(risks, errors, strict=True))
        if se <= _RELATIVE_ERROR * upper:
            break
        size = size * size // kept  # Where many draws merge into few, more can be afforded.
    ceiling = largest_loss(estimation, targets)
    if se > 0.1 * upper or (upper < 1e-10 * ceiling and not confusions):
        # The risk lies in draws so rare that others, never met, may carry more of it.
        upper += 6 * ceiling * len(points) / sums.draws
    if isinstance(estimation.loss, ZeroOne):
        upper = min(upper, 1)
    ends = float(lower - 2 * lower_se), float(upper)
    how = found_by(estimation, integrated=False, searched=estimation.continuous)
    return np.array(risks), bracket(*ends, how, float(se), int(sums.draws))


class _ControlledSums:
    """Means of weighted terms, less their regression on likelihood ratios whose means are 1."""

    def __init__(self) -> None:
        self.draws = 0.0
        self._sums: list[Any] = [0.0] * 5

    def add(self, terms: Floats, ratios: Floats, counts: Floats) -> None:
        """Each column is a total over `counts` equal draws."""
        each, controls = terms / counts, ratios - counts
        new = terms.sum(axis=1), controls.sum(axis=1), (terms * each).sum(axis=1)
        products = controls @ each.T, controls @ (controls / counts).T
        self._sums = [old + more for old, more in zip(self._sums, new + products, strict=True)]
        self.draws += counts.sum()

    def means(self) -> tuple[Floats, Floats]:
        """The means and their standard errors."""
        means, drift, squares, cross, gram = (total / self.draws for total in self._sums)
        cross = cross - np.outer(drift, means)
        # With few distinct outcomes the fit could be perfect, which the ridge prevents.
        ridge = 1e-3 * np.trace(gram) / len(gram) + 1e-12
        slopes = np.linalg.solve(gram + ridge * np.eye(len(gram)), cross)
        variances = np.maximum(squares - means**2 - (slopes * cross).sum(axis=0), 0)
        return means - drift @ slopes, np.sqrt(variances / self.draws)
