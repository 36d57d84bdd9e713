"""An estimator's risk at many θ at once, for the report and for the search of its worst case."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.montecarlo.search import worst_of
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.outcomes import Outcomes, listed, simulated_table
from simlab.problems.parametric.numerics import panels
from simlab.problems.parametric.numerics.search import ascend
from simlab.problems.parametric.simulate.estimators import Estimator
from simlab.problems.parametric.solve.rule import Losses, risk_function

_LEAST_SIZE = 256


class RiskFunction:
    """The risk at some points: by a sum or a quadrature if they serve, and otherwise simulated.

    A user's estimator may be slow. Unless its worst θ is `searched` for, this raises `Unsupported`
    where it would take more calls than a row of fixed length, or where only a sum would be of use
    and there is none.

    Attributes
    ----------
    errors
        A simulation's standard errors, a quadrature's estimated errors, or zeros for a sum.
    squares
        Unless it is simulated, the mean squared loss at each point.
    """

    def __init__(
        self,
        estimation: Estimation,
        estimator: Estimator,
        points: Floats,
        pilot: Pilot,
        *,
        searched: bool,
        only_exact: bool,
    ) -> None:
        self.estimation, self.estimator, self.pilot = estimation, estimator, pilot
        self.points, likelihood = points, estimation.likelihood
        self.size = int(np.clip(pilot.reps or 0.25 / (pilot.rtol or 0.01) ** 2, _LEAST_SIZE, 4096))
        spared = pilot.reps if estimator.user and not searched else None
        is_short = spared is not None and spared < _LEAST_SIZE
        outcomes = listed(likelihood, points, estimation.probes)
        if outcomes and spared and is_short and 2 * len(outcomes.data) > spared:
            outcomes = None
        if outcomes and (losses := self._exactly(outcomes)):
            table = outcomes.probabilities(likelihood, points)
        elif is_short or only_exact:
            raise Unsupported("its risk function is not worth simulating")
        else:
            rng = pilot.chunk("risk function", self.size).rng("data")
            size = max(spared // 4, _LEAST_SIZE) if spared else self.size
            size = min(size, self.size, 2**22 // likelihood.width)
            outcomes, table = simulated_table(likelihood, points, None, size, rng)
            losses = self._losses(outcomes.data, "risk function")
        self.outcomes, self.losses = outcomes, losses
        values = losses(estimation.targets(points))
        terms = table * values
        self.risks, self.squares = terms.sum(axis=1), (terms * values).sum(axis=1)
        variances = np.maximum((terms**2).sum(axis=1) - self.risks**2 / terms.shape[1], 0)
        self.errors = np.sqrt(variances) * (not outcomes.exact)
        if outcomes.way == "quadrature":
            # The estimate may jump between two nodes.
            most = len(outcomes.edges) + 400
            self.risks, self.errors, _ = panels.integrate(self._parts, outcomes.edges, 1e-3, most)

    def _parts(self, places: Floats) -> Floats:
        """The density times the loss, for data of one number: (points, places)."""
        data, rule, estimation = places[:, None], self.estimator.rule, self.estimation
        losses = rule.on_data(data) if rule else self._losses(data, "outcomes")
        table = np.exp(estimation.likelihood.crossed(self.points, data))
        parts: Floats = table * losses(estimation.targets(self.points))
        return parts

    def worst(self) -> Floats:
        """The θ with the largest risk that a search finds."""
        estimation, likelihood = self.estimation, self.estimation.likelihood
        highest = self.points[np.argsort(-self.risks, kind="stable")]

        def drawn(point: Floats, chunk: Chunk) -> Floats:
            data = likelihood.draw(point[None], np.zeros(chunk.size, dtype=int), chunk.rng("data"))
            estimates = self.estimator(data, chunk).values
            return estimation.loss.between(estimates, estimation.targets(point[None]))

        if not self.outcomes.exact:
            return worst_of(list(highest[:16]), drawn, self.pilot, budget=4 * self.size)
        frames = [estimation.steps / 4] if estimation.continuous else []
        exact = risk_function(estimation, self.outcomes, self.losses)
        peaks, heights = ascend(
            exact, highest[:8], frames, estimation.space.project, tolerance=0, rounds=6
        )
        peak: Floats = peaks[heights.argmax()]
        return peak

    def _exactly(self, outcomes: Outcomes) -> Losses | None:
        """The losses on these outcomes, if they give this estimator's risk."""
        estimator, data = self.estimator, outcomes.data
        if rule := estimator.rule:
            return rule.on_data(data)
        if len(data) > 2 * max(self.size, 0 if estimator.user else 2048):
            return None
        if not estimator.user:
            return self._losses(data, "outcomes")
        # A user's estimator may tell merged outcomes apart, or be random.
        if outcomes.way != "sum" or estimator.user.wants_rng:
            return None
        first, second = (self._losses(data, label) for label in ("outcomes", "outcomes again"))
        targets = self.estimation.targets(self.estimation.probes[:2])
        return first if np.array_equal(first(targets), second(targets)) else None

    def _losses(self, data: Floats, label: str) -> Losses:
        estimates = self.estimator(data, self.pilot.chunk(label, len(data))).values
        between = self.estimation.loss.between
        return lambda targets: np.array([between(estimates, target) for target in targets])
