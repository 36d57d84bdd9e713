"""An estimator's risk at many θ at once, for the report and for the search of its worst case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.search import worst_of
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.outcomes import Outcomes, listed, simulated_table
from simlab.problems.parametric.rule import Rule
from simlab.problems.parametric.search import ascend
from simlab.users.estimator import Extras


@dataclass(frozen=True)
class Estimator:
    """An estimator of many data sets at once.

    Attributes
    ----------
    run
        From data sets, and the chunk that they are for, to the estimates and any extras.
    built_in
        Whether it sees the data only through the likelihood.
    rule
        Set for `bayes` only. It returns the rule, or None if that needs Markov chains.
    """

    run: Callable[[Floats, Chunk], tuple[Floats, Sequence[Extras]]]
    built_in: bool = True
    random: bool = False
    rule: Callable[[], Rule | None] | None = None


class RiskFunction:
    """The risk at some points: exact if the outcomes can be listed, and otherwise simulated.

    Attributes
    ----------
    squares
        If it is exact, the mean squared loss at each point.
    """

    def __init__(
        self, estimation: Estimation, estimator: Estimator, points: Floats, pilot: Pilot
    ) -> None:
        self.estimation, self.estimator, self.pilot = estimation, estimator, pilot
        self.points, likelihood = points, estimation.likelihood
        # This takes no more calls of the estimator than its row will.
        self.size = int(np.clip(pilot.reps or 0.25 / (pilot.rtol or 0.01) ** 2, 256, 4096))
        outcomes = listed(likelihood, points, estimation.probes)
        if outcomes and (losses := self._exactly(outcomes)):
            table = outcomes.probabilities(likelihood, points)
        else:
            rng = pilot.chunk("risk function", self.size).rng("data")
            size = min(self.size, 2**22 // likelihood.width)
            outcomes, table = simulated_table(likelihood, points, None, size, rng)
            losses = self._losses(outcomes.data, "risk function")
        self.outcomes, self.losses = outcomes, losses
        values = losses(estimation.targets(points))
        terms = table * values
        self.risks, self.squares = terms.sum(axis=1), (terms * values).sum(axis=1)
        variances = np.maximum((terms**2).sum(axis=1) - self.risks**2 / terms.shape[1], 0)
        self.errors = np.sqrt(variances) * (not outcomes.exact)

    def records(self) -> list[dict[str, Any]]:
        order = np.lexsort(self.points.T[::-1])
        return [
            coordinates(self.points[at]) | {"risk": self.risks[at], "se": self.errors[at]}
            for at in order.tolist()
        ]

    def worst(self) -> Floats:
        """The θ with the largest risk that a search finds."""
        estimation, likelihood = self.estimation, self.estimation.likelihood
        highest = self.points[np.argsort(-self.risks, kind="stable")]

        def exact(_: object, points: Floats) -> Floats:
            table = self.outcomes.probabilities(likelihood, points)
            risks: Floats = (table * self.losses(estimation.targets(points))).sum(axis=1)
            return np.nan_to_num(risks, nan=-np.inf)

        def drawn(point: Floats, chunk: Chunk) -> Floats:
            data = likelihood.draw(point[None], np.zeros(chunk.size, dtype=int), chunk.rng("data"))
            estimates, _ = self.estimator.run(data, chunk)
            return estimation.loss.between(estimates, estimation.targets(point[None]))

        if not self.outcomes.exact:
            return worst_of(list(highest[:16]), drawn, self.pilot, budget=4 * self.size)
        frames = [estimation.steps / 4] if estimation.continuous else []
        peaks, heights = ascend(
            exact, highest[:8], frames, estimation.space.project, tolerance=0, rounds=6
        )
        peak: Floats = peaks[heights.argmax()]
        return peak

    def _exactly(self, outcomes: Outcomes) -> Callable[[Floats], Floats] | None:
        """The losses on these outcomes, if they give this estimator's risk."""
        estimator, data = self.estimator, outcomes.data
        if rule := estimator.rule and estimator.rule():
            decisions = np.vstack(
                [rule.decider.decide(rule.posterior(b)) for b in rule.blocks(data)]
            )
            return lambda targets: rule.decider.losses(decisions, targets)
        if len(data) > 2 * max(self.size, 2048 * estimator.built_in):
            return None
        if estimator.built_in:
            return self._losses(data, "outcomes")
        if outcomes.way != "sum" or estimator.random:
            return None
        first, second = (self._losses(data, label) for label in ("outcomes", "outcomes again"))
        targets = self.estimation.targets(self.estimation.probes[:2])
        return first if np.array_equal(first(targets), second(targets)) else None

    def _losses(self, data: Floats, label: str) -> Callable[[Floats], Floats]:
        estimates, _ = self.estimator.run(data, self.pilot.chunk(label, len(data)))
        between = self.estimation.loss.between
        return lambda targets: np.array([between(estimates, target) for target in targets])


def coordinates(point: Floats) -> dict[str, float]:
    """
    >>> coordinates(np.array([0.5, 2.0]))
    {'theta_1': 0.5, 'theta_2': 2.0}
    """
    return {f"theta_{index}": value for index, value in enumerate(point.tolist(), start=1)}
