"""Whether a risk respects a bound: the one place that decides what is comparable."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from simlab.base.limits import MAX_ROWS
from simlab.montecarlo.protocol import SEARCHED, UNBIASED, Bound
from simlab.montecarlo.risk import Mean

Verdict = Literal[
    "holds", "tight", "inconclusive", "biased", "violated", "contradicted", "not_comparable"
]
REFUTED = ("violated", "contradicted")

TIGHT = 0.02
ROUNDING = 1e-8
# Per row, so that the largest sweep allowed raises a false alarm with probability under 1e-3.
FALSE_ALARM = 1e-3 / MAX_ROWS
CONTRADICTING_ERRORS = 8
FEWEST_TO_CONTRADICT = 30
# A row that seems to break a bound is run this long, in case it has missed its large losses.
REPS_TO_CONTRADICT = 4096
# Where no estimator is unbiased this bound soars, and a risk's ratio to it means nothing.
LAST_RESORT = "barankin"
"""It is a risk's best bound only if no other applies."""
_BETS = [0.6**step * 0.95 for step in range(32)]


@dataclass(frozen=True)
class Evidence:
    """The count, mean and standard deviation of losses within a range of width `ceiling`."""

    count: int
    mean: float
    deviation: float
    ceiling: float

    def refutes(self, value: float) -> bool:
        """A finite-sample test of "the expected loss is at least `value`", of Bernstein's type.

        With y = (value − loss)/ceiling ≥ −1 and 0 < b < 1, the product of the 1 + b·y is a
        supermartingale under that hypothesis, so by Ville's inequality it passes 1/δ with
        probability under δ, whenever sampling stops. Its logarithm is at least
        Σ b·y + (b + log(1 − b))·y² (Fan, Grama and Liu). The level is shared among the bets b.
        The product grows with `value`, so one row's bounds share one false alarm.
        """
        if value <= self.mean:
            return False
        gap, needed = (value - self.mean) / self.ceiling, math.log(len(_BETS) / FALSE_ALARM)
        if self.count * gap <= needed:
            return False  # No bet's logarithm can exceed Σ y.
        squares = self.count * gap**2 + (self.count - 1) * (self.deviation / self.ceiling) ** 2
        growth = max(bet * self.count * gap + (bet + math.log1p(-bet)) * squares for bet in _BETS)
        return growth > needed

    def reps_to_refute(self, value: float, risk: float, most: int) -> int | None:
        """How many replicates should refute `value` if the risk is as given, with some to spare."""
        count = self.count
        while (count := 2 * count) <= most:
            if replace(self, count=int(count / 1.5), mean=risk).refutes(value):
                return count
        return None


@dataclass(frozen=True)
class Risk:
    """A risk as verdicts see it.

    Attributes
    ----------
    low, high
        Its 95% interval or, if `certain`, ends that hold surely.
    evidence
        What a finite-sample test needs, if the loss is bounded.
    mean, reps
        Its longest measurement, if it was simulated.
    """

    low: float
    high: float
    truths: Collection[str]
    traits: Collection[str] = ()
    evidence: Evidence | None = None
    certain: bool = False
    mean: Mean | None = None
    reps: int = 0


def judged_value(bound: Bound) -> float:
    """The bound for the problem that is simulated."""
    return bound.value if bound.judged is None else bound.judged


def comparable(risk: Risk, covers: Collection[str], needs: Collection[str]) -> bool:
    """Whether a number that bounds risks under `covers`, given the traits, bounds this one."""
    return not set(covers).isdisjoint(risk.truths) and set(needs).issubset(risk.traits)


def judge(risk: Risk, bound: Bound, *, claimed: bool = False, above: bool = False) -> Verdict:
    """Judge an established or claimed bound. A limit or a rate promises nothing at a finite n.

    With `above`, the bound is an upper one for this very risk.
    """
    value = judged_value(bound)
    if not (claimed or bound.established) or math.isnan(value):
        return "not_comparable"
    if bound.applies_to == UNBIASED and not above:
        return _judge_at_a_point(risk, bound)
    if above:
        risk, value = _mirrored(risk), -value
    elif not comparable(risk, bound.covers, bound.needs):
        return "not_comparable"
    if _is_refuted(risk, value - ROUNDING * abs(value)):
        return "violated"
    if _is_contradicted(risk, value) and (above or not _may_fall_short(risk)):
        return "contradicted"
    return _unrefuted(risk, value)


def _judge_at_a_point(risk: Risk, bound: Bound) -> Verdict:
    """No simulation shows that an estimator is unbiased, so a risk under the bound shows a bias.

    The risk must be about four errors under it, since efficient estimators lie right on it.
    """
    if not comparable(risk, bound.covers, ()):
        return "not_comparable"
    reach = 2 * bound.se
    risk = replace(risk, low=risk.low - reach, high=risk.high + reach)
    verdict = _unrefuted(risk, bound.value)
    is_under = risk.high + (risk.high - risk.low) / 2 < bound.value
    return "biased" if is_under and verdict != "tight" else verdict


def _unrefuted(risk: Risk, value: float) -> Verdict:
    if value - TIGHT * abs(value) <= risk.low and risk.high <= value + TIGHT * abs(value):
        return "tight"
    return "holds" if risk.low >= value - ROUNDING * abs(value) else "inconclusive"


def reps_to_decide(risk: Risk, bound: Bound, most: int, *, above: bool = False) -> int:
    """The replicates that should settle whether a risk breaks a bound.

    It is 0 unless the risk is about four errors on the wrong side, and also if the verdict is
    settled or no run of up to `most` replicates would help.
    """
    verdict, value = judge(risk, bound, claimed=True, above=above), judged_value(bound)
    if above:
        risk, value = _mirrored(risk), -value
    mean = risk.mean
    if verdict in ("not_comparable", "violated") or not mean or value <= 2 * mean.high - mean.value:
        return 0
    if (_may_fall_short(risk) or bound.applies_to == UNBIASED) and not above:
        return 0
    for_test = risk.evidence and risk.evidence.reps_to_refute(value, mean.high, most)
    reps = for_test or min(REPS_TO_CONTRADICT, most)
    return reps if reps > risk.reps else 0


def _may_fall_short(risk: Risk) -> bool:
    """Whether a risk under a bound may only mean that a search missed the worst case."""
    return set(risk.truths) == {SEARCHED}


def _is_refuted(risk: Risk, floor: float) -> bool:
    if risk.certain:
        return risk.high < floor
    return risk.evidence is not None and risk.evidence.refutes(floor)


def _is_contradicted(risk: Risk, value: float) -> bool:
    """Whether the risk is so many errors below the value that chance is no explanation.

    This is no proof, since large losses may be too rare to have been met. But then the risk is
    wrong, which the user must hear too.
    """
    if risk.mean is None or risk.reps < FEWEST_TO_CONTRADICT:
        return False
    mean = risk.mean
    errors = (CONTRADICTING_ERRORS + 400 / risk.reps) * mean.se  # A short run's error is less sure.
    return value - mean.value > max(errors, 4 * (mean.high - mean.value), 1e-3 * abs(value))


def _mirrored(risk: Risk) -> Risk:
    """The risk of minus the loss, for which an upper bound becomes a lower one."""
    mean, cut = risk.mean, risk.evidence
    return replace(
        risk,
        low=-risk.high,
        high=-risk.low,
        mean=mean and Mean(-mean.value, mean.se, -mean.high, -mean.low),
        evidence=cut and replace(cut, mean=-cut.mean),
    )
