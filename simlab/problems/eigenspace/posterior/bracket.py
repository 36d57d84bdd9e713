"""The two ends that enclose the optimal risk, and the chain length that brings them together."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.posterior.rules import BestProjection, Decision, Rule
from simlab.problems.eigenspace.posterior.samplers import Average, Sampler

FIRST_SWEEPS = 4
MAX_SWEEPS = 4096
MAX_CHAIN_SECONDS = 2.0
"""Tuning does not lengthen a chain past this estimated cost."""
_AIM = 0.5
"""The half-width sought, as a fraction of the standard error wanted."""


@dataclass(frozen=True, eq=False)
class Bracket:
    """A rule's risk, with one chain started at the truth and one from the data alone.

    The first chain's mean A is unbiased for the posterior mean. So the risk under A of the second
    chain's decision is that estimator's true risk on average, and the least risk under A is on
    average at most the optimal risk, being a concave function of A.
    """

    rule: Rule
    sampler: Sampler

    def run(self, chunk: Chunk, ends: bool) -> Columns:
        """The estimator's loss and its risk given the data and, if `ends`, the bracket."""
        sweeps, coefficient = chunk.tuning["sweeps"], chunk.tuning["coefficient"]
        unbiased = self.sampler.from_truth(chunk, sweeps).corrected(coefficient)
        decision = self.rule.decide(self.sampler.from_data(chunk, sweeps).corrected(coefficient))
        lower, upper = self._ends(unbiased, decision)
        loss = self.rule.risk(decision, self.sampler.offsets(self.sampler.truths(chunk)))
        return {"loss": loss, "estimate": upper} | (
            {"lower": lower, "upper": upper} if ends else {}
        )

    def run_with(self, loss: Loss, chunk: Chunk) -> Columns:
        """The same estimator under a loss for which it is not the Bayes rule."""
        average = self.sampler.from_data(chunk, chunk.tuning["sweeps"])
        decision = self.rule.decide(average.corrected(chunk.tuning["coefficient"]))
        vectors = draws.decomposition(self.rule.model, chunk).vectors
        estimate = self.rule.estimate(decision, vectors)
        return {"loss": loss.of(estimate, chunk, lambda: draws.frames(self.rule.model, chunk))}

    def tune(self, pilot: Pilot, size: int, sweeps: int | None = None) -> dict[str, Any]:
        """Lengthen the chains on pilot draws until the bracket is narrow, unless fixed."""
        chunk, length = (
            pilot.chunk("chains", size),
            self._least(pilot) if sweeps is None else sweeps,
        )
        while True:
            first = self.sampler.from_truth(chunk, length)
            second = self.sampler.from_data(chunk, length)
            coefficient = self._coefficient(first, second)
            if sweeps is not None:
                break
            decision = self.rule.decide(second.corrected(coefficient))
            lower, upper = self._ends(first.corrected(coefficient), decision)
            longer = self._lengthen(length, _shortfall(lower, upper, pilot))
            if longer == length:
                break
            length = longer
        return {"sweeps": length, "coefficient": coefficient, "detail": f"{length} sweeps"}

    def _least(self, pilot: Pilot) -> int:
        """Short chains now and then rank two directions wrongly, too rarely for a pilot to see.
        Near a tie that costs a projection about 5% of its risk, divided by the sweeps."""
        if not isinstance(self.rule, BestProjection):
            return FIRST_SWEEPS
        rtol = pilot.rtol or 0.4 / math.sqrt(pilot.reps or 1)
        return int(np.clip(2 ** math.ceil(math.log2(0.05 / (_AIM * rtol))), FIRST_SWEEPS, 128))

    def _ends(self, unbiased: Floats, decision: Decision) -> tuple[Floats, Floats]:
        upper = self.rule.risk(decision, unbiased)
        return np.minimum(self.rule.risk(self.rule.decide(unbiased), unbiased), upper), upper

    def _coefficient(self, first: Average, second: Average) -> float:
        """The multiple of the control term, in eighths, that brings the two chains closest."""
        weights, inside = self.rule.weights, self.rule.inside
        scale = np.abs(weights - (weights[inside].min() + weights[~inside].max()) / 2)
        if first.plain.ndim == 3:
            scale = np.outer(np.sqrt(scale), np.sqrt(scale))
        error = (first.plain - second.plain) / scale
        control = (first.control - second.control) / scale
        power = np.vdot(control, control)
        best = -np.vdot(error, control) / power if power > 0 else 1.0
        return round(8 * float(np.clip(best, 0, 4))) / 8

    def _lengthen(self, sweeps: int, shortfall: float) -> int:
        """The width falls as 1/sweeps, or faster while a burn-in matters, so check on the way."""
        length = sweeps
        while (
            shortfall > 1
            and length < min(MAX_SWEEPS, 4 * sweeps)
            and self.sampler.seconds(self.rule.model, 2 * length) <= MAX_CHAIN_SECONDS
        ):
            length, shortfall = 2 * length, shortfall / 2.5
        return length


def _shortfall(lower: Floats, upper: Floats, pilot: Pilot) -> float:
    """The pilot's half-width, plus its own standard error, over the half-width sought."""
    unit = np.abs(upper).mean()
    if unit == 0:
        return 0.0
    widths, middles = (upper - lower) / unit / 2, (upper + lower) / unit / 2
    if pilot.reps is None:
        assert pilot.rtol is not None
        wanted = pilot.rtol * middles.mean()
    else:
        wanted = max(middles.std() / math.sqrt(pilot.reps), 1e-3 * middles.mean())
    return float((widths.mean() + widths.std() / math.sqrt(len(widths))) / (_AIM * wanted))
