"""Whether a risk respects a bound: the one place that decides what is comparable."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from simlab.base.limits import MAX_ROWS
from simlab.montecarlo.protocol import Bound

Verdict = Literal["holds", "tight", "inconclusive", "violated", "not_comparable"]

TIGHT = 0.02
ROUNDING = 1e-8
# Per row, so that the largest sweep allowed raises a false alarm with probability under 1e-3.
FALSE_ALARM = 1e-3 / MAX_ROWS
_BETS = [0.6**step * 0.95 for step in range(32)]


@dataclass(frozen=True)
class Evidence:
    """The count, mean and standard deviation of losses that lie between 0 and `ceiling`."""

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
        gap = (value - self.mean) / self.ceiling
        squares = self.count * gap**2 + (self.count - 1) * (self.deviation / self.ceiling) ** 2
        growth = max(bet * self.count * gap + (bet + math.log1p(-bet)) * squares for bet in _BETS)
        return growth > math.log(len(_BETS) / FALSE_ALARM)

    def reps_to_refute(self, value: float, risk: float, most: int) -> int | None:
        """How many replicates should refute `value` if the risk is as given, with some to spare."""
        count = self.count
        while (count := 2 * count) <= most:
            if replace(self, count=int(count / 1.5), mean=risk).refutes(value):
                return count
        return None


@dataclass(frozen=True)
class Risk:
    """A risk as verdicts see it. If `certain`, `low` and `high` hold surely, not at 95%."""

    low: float
    high: float
    truths: Collection[str]
    traits: Collection[str] = ()
    evidence: Evidence | None = None
    certain: bool = False


def judged_value(bound: Bound) -> float:
    """The bound for the problem that is simulated."""
    return bound.value if bound.judged is None else bound.judged


def comparable(risk: Risk, covers: Collection[str], needs: Collection[str]) -> bool:
    """Whether a number that bounds risks under `covers`, given the traits, bounds this one."""
    return any(truth in covers for truth in risk.truths) and all(t in risk.traits for t in needs)


def judge(risk: Risk, bound: Bound, *, claimed: bool = False) -> Verdict:
    """Judge a proven or claimed bound. A limit or a rate promises nothing at a finite n."""
    value = judged_value(bound)
    promises = (bound.established or claimed) and not math.isnan(value)
    if not promises or not comparable(risk, bound.covers, bound.needs):
        return "not_comparable"
    floor = value * (1 - ROUNDING)
    if risk.high < floor if risk.certain else risk.evidence and risk.evidence.refutes(floor):
        return "violated"
    if (1 - TIGHT) * value <= risk.low and risk.high <= (1 + TIGHT) * value:
        return "tight"
    return "holds" if risk.low >= floor else "inconclusive"
