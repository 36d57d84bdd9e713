"""The rows of a user's model: draw the truth, draw the data, estimate and score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import ReplicateFailed, Unsupported
from simlab.montecarlo.protocol import ERROR, MOST_WEIGHT, Columns
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.fits import Fit, Scorer, reps_to_meet
from simlab.problems.parametric.estimation import LEAST_FAVOURABLE, PRIOR, WORST
from simlab.problems.parametric.laws.outcomes import listed
from simlab.problems.parametric.numerics.batches import distinct, records, show
from simlab.problems.parametric.simulate import outliers, rare
from simlab.problems.parametric.simulate.estimators import Estimator
from simlab.problems.parametric.simulate.risk_functions import RiskFunction
from simlab.problems.parametric.solve import chains, peaks
from simlab.problems.parametric.solved import Solved


@dataclass(frozen=True)
class ModelTrial:
    """One estimator under one truth, which is `theta` if that is given."""

    solved: Solved
    estimator: Estimator
    scorer: Scorer
    truth: str
    theta: Floats | None

    @property
    def brackets(self) -> bool:
        """Whether its columns bracket the Bayes risk."""
        return self.truth == PRIOR and self.estimator.name == "bayes"

    def run(self, chunk: Chunk) -> Columns:
        estimation, estimator = self.solved.estimation, self.estimator
        key = (self.solved.key, *chunk.tuning.get("theta", ()))
        thetas, targets, data, tilted = chunk.shared(key, lambda: self._draw(chunk))
        ends = {}
        if self.brackets and estimator.rule:
            fit, (first, which) = estimator(data, chunk), distinct(data)
            ends["lower"], ends["upper"] = estimator.rule.posterior_risks(data[first])[:, which]
        elif self.brackets:
            estimates, ends["lower"], ends["upper"] = chains.bracket(
                estimation, thetas, data, chunk.tuning, chunk.rng("estimator")
            )
            fit = Fit(estimates, risk=ends["upper"])
        elif estimator.name == "mle":
            fit = chunk.shared((*key, "mle"), lambda: estimator(data, chunk, thetas))
        else:
            fit = estimator(data, chunk, thetas)
        loss = estimation.loss.between(fit.values, targets)
        errors = estimation.errors(fit.values, targets).T
        ends |= {ERROR + name: own for name, own in zip(estimation.places, errors, strict=True)}
        shown = fit._replace(values=estimation.present(fit.values))
        columns = self.scorer.columns(chunk, shown, estimation.present(targets), loss) | ends
        return outliers.weighted(columns, tilted) if tilted else columns

    def tune(self, pilot: Pilot) -> dict[str, Any]:
        """Find how many replicates meet the rare draws, and whatever else the truth needs."""
        estimation, estimator = self.solved.estimation, self.estimator
        if self.truth == PRIOR and (refusal := self.solved.optimum.refusal):
            raise Unsupported(refusal)
        tuning: dict[str, Any] = {}
        if estimation.prior and estimator.name == "bayes" and not estimator.rule:
            rtol, rng = pilot.rtol or 0.01, pilot.chunk("plan", 1).rng()
            steps = estimator.steps
            plan = {"steps": steps} if steps else chains.plan_for(estimation, rtol, rng)
            tuning = plan | {"detail": ", ".join(f"{count} {name}" for name, count in plan.items())}
        elif self.truth != PRIOR or self._sums_are_quick:
            tuning = self._from_risk_function(pilot)
        if "min_reps" not in tuning and self.truth != LEAST_FAVOURABLE:
            tuning["min_reps"] = self._reps_for_rare_draws(pilot, tuning)
        if self._outliers(tuning):
            details = filter(None, [tuning.get("detail"), "importance sampling"])
            tuning["detail"] = ", ".join(details)
        return tuning

    def _outliers(self, tuning: Mapping[str, Any]) -> outliers.Outliers | None:
        if self.truth == LEAST_FAVOURABLE:
            return None
        theta = tuning.get("theta", self.theta)
        return outliers.outliers_of(self.solved.estimation, None if theta is None else tuple(theta))

    def _reps_for_rare_draws(self, pilot: Pilot, tuning: dict[str, Any]) -> int:
        """Without sums to tell, look for a seldom met peak and for seldom met data."""
        estimation, theta = self.solved.estimation, tuning.get("theta", self.theta)

        def estimate(data: Floats) -> Floats:
            return self.estimator(data, pilot.chunk("rare", len(data), tuning)).values

        try:
            rarity = rare.rarity(estimation, theta, estimate)
        except (ReplicateFailed, Unsupported):
            rarity = 1.0  # The data at fault may never arise under this row's truth.
        if mixture := self._outliers(tuning):
            rarity /= MOST_WEIGHT
        if mixture and mixture.covers:
            far = mixture.worth.rarity
        elif theta is not None and outliers.finds_far_peaks(estimation):
            far = 1.0
        else:
            far = peaks.rarity(estimation, theta)
        return max(
            reps_to_meet(far, "those data point to a far, wrong θ"),
            reps_to_meet(rarity, "nearly all the other draws give the same counts"),
        )

    @property
    def _sums_are_quick(self) -> bool:
        """Whether the data under the prior are listed, and either they or θ are discrete."""
        outcomes, continuous = self.solved.optimum.outcomes, self.solved.estimation.continuous
        return outcomes is not None and not (continuous and outcomes.way == "quadrature")

    def _from_risk_function(self, pilot: Pilot) -> dict[str, Any]:
        """The risk function for the report, its worst θ and, if it is exact, `min_reps`."""
        estimation, weights = self.solved.estimation, np.ones(1)
        if self.theta is not None:
            if not listed(estimation.likelihood, points := self.theta[None], estimation.probes):
                return {}
        elif rule := self.estimator.rule if self.truth == WORST else self.solved.rule:
            points, weights = rule.atoms, rule.weights
        else:
            points = estimation.cover
        is_shown = self.truth in (LEAST_FAVOURABLE, WORST)
        try:
            curve = RiskFunction(
                estimation,
                self.estimator,
                points,
                pilot,
                searched=self.truth == WORST,
                only_exact=not is_shown,
            )
        except (ReplicateFailed, Unsupported):
            if self.truth == WORST:
                raise
            return {}  # It is too costly, or the data at fault may never arise under this truth.

        tuning: dict[str, Any] = {}
        if is_shown:
            tuning["risk_function"] = records(points, risk=curve.risks, se=curve.errors)
        if self.truth == WORST:
            theta = curve.worst()
            tuning |= {"theta": theta.tolist(), "detail": f"θ = {show(theta)}"}
            weights = np.eye(1, len(points), int(curve.risks.argmax()))[0]
        if curve.outcomes.exact and (risk := float(weights @ curve.risks)) > 0:
            rarity = risk / float(weights @ curve.squares / risk)
            tuning["min_reps"] = reps_to_meet(rarity, f"by sums it is {risk:.6g}")
        return tuning

    def _draw(self, chunk: Chunk) -> tuple[Floats, Floats, Floats, outliers.Draws | None]:
        """Each replicate's θ, its target and its data, and their weights if they have any."""
        estimation, rng = self.solved.estimation, chunk.rng("truth")
        if estimation.prior and self.truth == PRIOR:
            points, picks = estimation.prior.random(chunk.size, rng), np.arange(chunk.size)
        elif self.truth == LEAST_FAVOURABLE and (rule := self.solved.rule):
            drawn = rng.choice(len(rule.atoms), chunk.size, p=rule.weights)
            used, picks = np.unique(drawn, return_inverse=True)
            points = rule.atoms[used]
        else:
            points = np.array([chunk.tuning.get("theta", self.theta)])
            picks = np.zeros(chunk.size, dtype=int)
        data = estimation.likelihood.draw(points, picks, chunk.rng("data"))
        if not (mixture := self._outliers(chunk.tuning)):
            return points[picks], estimation.targets(points)[picks], data, None
        draws = mixture.tilt(points[picks], data, chunk.rng("outliers"))
        if self.truth == PRIOR:
            points = draws.thetas
        return draws.thetas, estimation.targets(points)[picks], draws.data, draws
