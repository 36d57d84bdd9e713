"""A cell's optimal risk: computed by its problem, or simulated by one of its rows."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from simlab.montecarlo.protocol import SEARCHED, Optimal
from simlab.montecarlo.risk import Mean
from simlab.montecarlo.verdicts import TIGHT, Risk
from simlab.study.store.stored import StoredRow
from simlab.study.tables.gather import YOURS, StoredCell
from simlab.study.tables.means import covariance, judged_risk, mean

# A bracket this narrow, relative to the risk, has converged even if the error is smaller still.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class OptimalRisk:
    """An optimal risk between two ends, as verdicts see it, and any row that simulated it."""

    middle: Mean
    lower: Mean
    upper: Mean
    risk: Risk
    reps: int
    converged: bool
    row: StoredRow | None = None
    built_from: tuple[str, ...] = ()
    found_by: str = ""
    upper_from: str = ""
    certified: float | None = None

    def efficiency(self, row: StoredRow) -> tuple[float, float]:
        """The optimal risk over a row's, and its error by the delta method."""
        risk = mean(row, "risk")
        if self.upper_from and not self.converged:
            return self._efficiency_between_ends(risk, SEARCHED in row.plan["truths"])
        ratio = self.middle.value / risk.value
        variance = self.middle.se**2 + (ratio * risk.se) ** 2
        if self.row:
            variance -= 2 * ratio * covariance(self.row, "optimal", row, "risk")
        # The midpoint may be off by half the bracket, which no number of replicates mends.
        half_width = (self.upper.value - self.lower.value) / 2
        return ratio, math.sqrt(max(variance, 0) + half_width**2) / risk.value

    def _efficiency_between_ends(self, risk: Mean, searched: bool) -> tuple[float, float]:
        """The middle of what the ends allow, which is never over 1.

        A searched risk may fall short of the worst case, so only the most that they allow holds.
        """
        least, most = (min(end.value / risk.value, 1) for end in (self.lower, self.upper))
        if searched:
            return most, most * risk.se / risk.value if most < 1 else 0.0
        ratio = (least + most) / 2
        return ratio, math.hypot(ratio * risk.se / risk.value, (most - least) / 2)


def brackets(cell: StoredCell) -> dict[int, OptimalRisk]:
    """The narrowest bracket on the optimal risk, for each seed that has one."""
    found = defaultdict(list)
    for row in cell.rows:
        is_current = cell.older or row.mark in ("", YOURS)
        if is_optimal(row) and is_current and not row.untrusted("risk"):
            found[row.record["seed"]].append(_simulated(row))
    if computed := cell.facts and cell.facts["optimal"]:
        for seed in {row.record["seed"] for row in cell.rows} or cell.record["seeds"]:
            found[seed].append(_computed(Optimal(**computed)))
    return {
        seed: min(found[seed], key=lambda b: b.risk.high - b.risk.low) for seed in sorted(found)
    }


def is_optimal(row: StoredRow) -> bool:
    """Whether the row is finished, and brackets the optimal risk."""
    return "optimal" in row.result.get("means", ())


def has_converged(row: StoredRow) -> bool:
    """Whether the row's bracket, if it has one, is narrow beside its error or its `rtol`."""
    if not is_optimal(row):
        return True
    middle, rtol = row.mean("optimal"), row.record["precision"]["rtol"] or NEGLIGIBLE
    half_width = (row.mean("upper").value - row.mean("lower").value) / 2
    return bool(half_width <= max(middle.se, rtol * middle.value))


def _simulated(row: StoredRow) -> OptimalRisk:
    middle, lower, upper = (mean(row, name) for name in ("optimal", "lower", "upper"))
    # Only a real estimator's losses can refute a bound, so the evidence is the row's own losses.
    risk = replace(
        judged_risk(row), low=max(lower.low, 0.0), high=upper.high, traits=row.plan["traits"]
    )
    return OptimalRisk(middle, lower, upper, risk, row.result["reps"], has_converged(row), row)


def _computed(optimal: Optimal) -> OptimalRisk:
    se, ends = optimal.se, (optimal.lower, optimal.upper)
    middle, lower, upper = (Mean(x, se, x - 2 * se, x + 2 * se) for x in (sum(ends) / 2, *ends))
    truths, traits, reps = optimal.truths, optimal.traits, optimal.reps
    risk = Risk(lower.low, upper.high, truths, traits, certain=not se, mean=upper, reps=reps)
    converged = math.isclose(*ends, rel_tol=TIGHT if se else NEGLIGIBLE)
    origin = optimal.built_from, optimal.found_by, optimal.upper_from, optimal.certified
    return OptimalRisk(middle, lower, upper, risk, reps, converged, None, *origin)
