"""Lower and upper estimates of the optimal risk, and the tuning of the chains that give them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.optimal.chains import Average, Sampler
from simlab.problems.eigenspace.optimal.rules import BestProjection, Decision, Rule
from simlab.users.measures import metric_columns

FIRST_SWEEPS = 4
MAX_SWEEPS = 4096
MAX_CHAIN_SECONDS = 2.0
"""Tuning does not lengthen a chain past this estimated cost."""
_PILOT_SECONDS = 0.15
_AIM = 0.5
"""The half-width sought, as a fraction of the standard error wanted."""
# Where replicates are this cheap, PCA's risk is found to about 1% whatever `rtol` is.
_CHEAP_SECONDS, _CHEAP_RTOL = 1e-3, 0.01


@dataclass(frozen=True, eq=False)
class Bracket:
    """A rule's risk, with one chain started at the truth and one from the data alone.

    The first chain's mean A is unbiased for the posterior mean. So the risk under A of the second
    chain's decision is that estimator's true risk on average, and the least risk under A is on
    average at most the optimal risk, being a concave function of A.

    Attributes
    ----------
    other_loss
        What the estimator is scored by, if that is not the loss that the rule minimises.
    offered
        Gives the settings that the user's `metrics` may ask for by name.
    """

    rule: Rule
    sampler: Sampler
    other_loss: Loss | None = None
    metrics: tuple[UserCode, ...] = ()
    offered: Callable[[], Mapping[str, Any]] = dict

    def run(self, chunk: Chunk, ends: bool) -> Columns:
        """The loss, the risk given the data, the metrics and, if `ends`, the bracket."""
        rule, sampler = self.rule, self.sampler
        for _ in range(chunk.tuning.get("refinements", 0)):
            sampler = sampler.finer() or sampler
        sweeps, coefficient = chunk.tuning["sweeps"], chunk.tuning["coefficient"]
        decision = rule.decide(sampler.from_data(chunk, sweeps).corrected(coefficient))
        columns = self._written_out(decision, chunk) if self.other_loss or self.metrics else {}
        if self.other_loss:
            return columns

        unbiased = sampler.from_truth(chunk, sweeps).corrected(coefficient)
        noise, pca_noise = sampler.noise(chunk, sweeps, coefficient)
        lower, upper = (end - noise for end in self._ends(unbiased, decision))
        columns |= {"loss": rule.risk(decision, sampler.true_offsets(chunk)), "estimate": upper}
        if ends:
            columns |= {"lower": lower - sampler.slack(chunk), "upper": upper}
        if ends and sampler.in_pca_basis and (pca := rule.pca(unbiased)) is not None:
            columns["standard"] = rule.risk(pca, unbiased) - pca_noise
        return columns

    def _written_out(self, decision: Decision, chunk: Chunk) -> dict[str, Floats]:
        """The columns that need the estimate itself: another loss, and the user's metrics."""
        estimate, columns = self.rule.estimate(decision, self.sampler.basis(chunk)), {}
        if self.other_loss:
            columns["loss"] = self.other_loss.of(
                estimate, chunk, lambda: self.sampler.frames(chunk)
            )
        if self.metrics:
            pair = self.rule.loss.pairs(estimate, chunk, self.sampler.frames(chunk))
            columns |= metric_columns(self.metrics, chunk, pair, self.offered())
        return columns

    def tune(self, pilot: Pilot, sweeps: int | None = None) -> dict[str, Any]:
        """Lengthen the chains on pilot draws until the bracket is narrow, unless they are fixed."""
        sampler = self.sampler
        seconds = sampler.replicate_seconds(sampler.usual_sweeps if sweeps is None else sweeps)
        size = max(min(int(_PILOT_SECONDS / seconds), sampler.route.largest_chunk, 128), 4)
        chunk = pilot.chunk("chains", size)
        if pilot.rtol and seconds < _CHEAP_SECONDS:
            pilot = replace(pilot, rtol=min(pilot.rtol, _CHEAP_RTOL))
        length = self._least(pilot, sampler) if sweeps is None else sweeps
        refinements, before = 0, math.inf
        while True:
            first, second = sampler.from_truth(chunk, length), sampler.from_data(chunk, length)
            coefficient = self._coefficient(first, second)
            if sweeps is not None:
                break
            decision = self.rule.decide(second.corrected(coefficient))
            lower, upper = self._ends(first.corrected(coefficient), decision)
            shortfall = _shortfall(lower - sampler.slack(chunk), upper, pilot)
            longer, finer = _lengthen(sampler, length, shortfall), sampler.finer()
            # If the last lengthening hardly helped, the width comes from the lumped directions.
            if finer and shortfall > 1 and (longer == length or shortfall > 0.7 * before):
                sampler, refinements, before = finer, refinements + 1, math.inf
                length = max(length, self._least(pilot, sampler))
            elif longer > length:
                length, before = longer, shortfall
            else:
                break
        tuning = {"sweeps": length, "coefficient": coefficient, "refinements": refinements}
        return tuning | {"detail": f"{length} sweeps" if sampler.usual_sweeps else "no chain"}

    def _least(self, pilot: Pilot, sampler: Sampler) -> int:
        """The shortest chains to try.

        Short chains now and then rank two directions wrongly, too rarely for a pilot to see. Near
        a tie that costs a projection about 5% of its risk, divided by the sweeps.
        """
        if not isinstance(self.rule, BestProjection):
            return FIRST_SWEEPS if sampler.usual_sweeps else 0
        rtol = pilot.rtol or 0.4 / math.sqrt(pilot.reps or 1)
        needed = min(max(math.ceil(0.05 / (_AIM * rtol)), FIRST_SWEEPS), 128)
        return 1 << (needed - 1).bit_length()

    def _ends(self, unbiased: Floats, decision: Decision) -> tuple[Floats, Floats]:
        upper = self.rule.risk(decision, unbiased)
        return np.minimum(self.rule.risk(self.rule.decide(unbiased), unbiased), upper), upper

    def _coefficient(self, first: Average, second: Average) -> float:
        """The multiple of the control term, in eighths, that brings the two chains closest."""
        scale = self.rule.scales
        if first.plain.ndim == 3:
            scale = np.outer(np.sqrt(scale), np.sqrt(scale))
        error = (first.plain - second.plain) / scale
        control = (first.control - second.control) / scale
        power = np.vdot(control, control)
        best = -np.vdot(error, control) / power if power > 0 else 1.0
        return round(8 * float(np.clip(best, 0, 4))) / 8


def _lengthen(sampler: Sampler, sweeps: int, shortfall: float) -> int:
    """The next length to try. The width falls as 1/sweeps, or faster while a burn-in matters."""
    length = sweeps
    while (
        shortfall > 1
        and 0 < length < min(MAX_SWEEPS, 4 * sweeps)
        and sampler.seconds(2 * length) <= MAX_CHAIN_SECONDS
    ):
        length, shortfall = 2 * length, shortfall / 2.5
    return length


def _shortfall(lower: Floats, upper: Floats, pilot: Pilot) -> float:
    """The pilot's half-width, plus its own standard error, over the half-width sought."""
    unit = np.abs(upper).mean()
    if unit == 0:
        return 0.0
    widths, middles = (upper - lower) / unit / 2, (upper + lower) / unit / 2
    # Widths have a long tail, and one outlier in a small pilot would ask for far too long a chain.
    widths = np.minimum(widths, np.sort(widths)[-2])
    if pilot.reps is None:
        assert pilot.rtol is not None
        wanted = pilot.rtol * middles.mean()
    else:
        wanted = max(middles.std() / math.sqrt(pilot.reps), 1e-3 * middles.mean())
    return float((widths.mean() + widths.std() / math.sqrt(len(widths))) / (_AIM * wanted))
