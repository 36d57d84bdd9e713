"""The rows of a user's model: draw the truth, draw the data, estimate and score."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import ReplicateFailed, Unsupported, unknown
from simlab.base.settings import Setting
from simlab.montecarlo.protocol import Columns, Method
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.parametric import chains
from simlab.problems.parametric.bounds import LEAST_FAVOURABLE, PRIOR, WORST
from simlab.problems.parametric.likelihood import distinct, show
from simlab.problems.parametric.outcomes import listed
from simlab.problems.parametric.risk_functions import Estimator, RiskFunction
from simlab.problems.parametric.solved import Solved, scalar_target
from simlab.users.estimator import Extras, UserEstimator
from simlab.users.measures import metric_columns

STEPS = Setting.integer(
    "steps", None, "The length of the Markov chains.", unset="chosen by a pilot", maximum=10**6
)
# How many of the draws that carry the risk a row must expect to meet.
_RARE_DRAWS = 100
# A single data set can afford a long chain.
_FOR_ONE = {"steps": 8192}


def estimator_of(solved: Solved, method: Method, fields: Mapping[str, Any]) -> Estimator:
    """`mle`, `bayes` or the user's own. Raises `Unsupported` if there is no such Bayes rule."""
    estimation = solved.estimation
    if method.code:
        size = estimation.targets(estimation.probes[:1]).shape[1]
        user = UserEstimator(method, ["data"], fields, [(size,), ()] if size == 1 else [(size,)])

        def users(data: Floats, chunk: Chunk) -> tuple[Floats, Sequence[Extras]]:
            shown = estimation.likelihood.one_by_one(data)
            estimates, extras = user.outputs(chunk, lambda position: [shown[position]])
            return np.array(estimates), extras

        return Estimator(users, built_in=False, random=user.wants_rng)

    def mle(data: Floats, chunk: Chunk) -> tuple[Floats, Sequence[Extras]]:
        first, which = distinct(data)
        return estimation.targets(estimation.mode(data[first]))[which], ()

    def bayes(data: Floats, chunk: Chunk) -> tuple[Floats, Sequence[Extras]]:
        rng = chunk.rng("estimator")
        if solved.rule:
            return solved.rule.estimates(data, rng), ()
        (draws,) = chains.posterior_draws(estimation, data, chunk.tuning or _FOR_ONE, rng)
        return estimation.loss.best(draws), ()

    if method.name == "mle":
        method.settings()
        return Estimator(mle)
    if method.name != "bayes":
        raise unknown("estimator", method.name, ["mle", "bayes"], "your own as module:function")
    method.settings(*[STEPS] * bool(estimation.prior)).optional(STEPS)
    if estimation.why_no_rule:
        raise Unsupported(estimation.why_no_rule)
    if estimation.prior and estimation.prior.discrete and not solved.rule:
        raise Unsupported("the prior is partly discrete, and its points are too many to list")
    return Estimator(bayes, rule=lambda: solved.rule)


@dataclass(frozen=True)
class Row:
    """One estimator under one truth, which is `theta` if that is given."""

    solved: Solved
    method: Method
    fields: Mapping[str, Any]
    estimator: Estimator
    truth: str
    theta: Floats | None

    @property
    def brackets(self) -> bool:
        """Whether this row's columns bracket the Bayes risk."""
        return self.truth == PRIOR and self.estimator.rule is not None

    def run(self, chunk: Chunk) -> Columns:
        estimation, rule = self.solved.estimation, self.brackets and self.solved.rule
        key = (self.solved.key, *chunk.tuning.get("theta", ()))
        thetas, targets, data = chunk.shared(key, lambda: self._draw(chunk))
        columns: dict[str, Floats] = {}
        extras: Sequence[Extras] = ()
        if self.brackets and not rule:
            rng = chunk.rng("estimator")
            estimates, lower, upper = chains.bracket(estimation, thetas, data, chunk.tuning, rng)
            columns = {"lower": lower, "upper": upper, "estimate": upper}
        elif self.method.code or self.estimator.rule:
            estimates, extras = self.estimator.run(data, chunk)
        else:
            estimates, extras = chunk.shared((*key, "mle"), lambda: self.estimator.run(data, chunk))
        if rule:
            first, which = distinct(data)
            columns["lower"], columns["upper"] = rule.posterior_risks(data[first])[:, which]
        columns["loss"] = estimation.loss.between(estimates, targets)
        if self.method.metrics:
            pairs = np.stack([estimates, targets], axis=1)
            shown = pairs[..., 0].tolist() if scalar_target(estimation) else pairs
            columns |= metric_columns(
                self.method.metrics, chunk, lambda at: tuple(shown[at]), self.fields, extras
            )
        return columns

    def tune(self, pilot: Pilot) -> dict[str, Any]:
        """Choose the chains' length, or else find the risk function, its worst θ and `min_reps`."""
        estimation, rule = self.solved.estimation, None
        if self.truth == PRIOR and (refusal := self.solved.optimum.refusal):
            raise Unsupported(refusal)
        if self.estimator.rule and estimation.prior and not self.solved.rule:
            steps = self.method.settings(STEPS).optional(STEPS)
            rng = pilot.chunk("plan", 1).rng()
            plan = (
                {"steps": steps} if steps else chains.plan_for(estimation, pilot.rtol or 0.01, rng)
            )
            return plan | {"detail": ", ".join(f"{count} {name}" for name, count in plan.items())}
        if self.truth == PRIOR:
            return {}
        if self.truth == LEAST_FAVOURABLE or (self.truth == WORST and self.estimator.rule):
            rule = self.solved.rule
        if self.theta is None:
            points = rule.atoms if rule else estimation.cover
        elif not listed(estimation.likelihood, points := self.theta[None], estimation.probes):
            return {}
        try:
            curve = RiskFunction(estimation, self.estimator, points, pilot)
        except ReplicateFailed:
            if self.truth == WORST:
                raise
            return {}  # The data at fault may never arise under this row's truth.

        tuning: dict[str, Any] = {"risk_function": curve.records()} if self.theta is None else {}
        weights = rule.weights if rule else np.ones(1)
        if self.truth == WORST:
            theta = curve.worst()
            tuning |= {"theta": theta.tolist(), "detail": f"θ = {show(theta)}"}
            weights = np.eye(1, len(points), int(curve.risks.argmax()))[0]
        if curve.outcomes.exact and (risk := float(weights @ curve.risks)) > 0:
            rarity = risk / float(weights @ curve.squares / risk)
            if rarity < 1e-4:
                raise Unsupported(
                    f"the risk lies in about one draw in {1 / rarity:.0e}, which a simulation "
                    f"would miss; by sums it is {risk:.6g}"
                )
            tuning["min_reps"] = math.ceil(_RARE_DRAWS / rarity)
        return tuning

    def _draw(self, chunk: Chunk) -> tuple[Floats, Floats, Floats]:
        """Each replicate's θ, its target and its data."""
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
        return points[picks], estimation.targets(points)[picks], data
