"""A cell's optimal risk: computed by its problem, or simulated by one of its rows."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from simlab.montecarlo.protocol import Optimal
from simlab.montecarlo.risk import Mean
from simlab.montecarlo.verdicts import TIGHT, Risk
from simlab.study.gather import YOURS, StoredCell
from simlab.study.means import judged_risk, mean
from simlab.study.store import Record
from simlab.study.stored import StoredRow

# A bracket this narrow, relative to the risk, has converged even if the error is smaller still.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Bracket:
    """An optimal risk's `values` in the table `optimal`, and the row that simulated it, if any."""

    values: Record
    risk: Risk
    row: StoredRow | None = None
    built_from: tuple[str, ...] = ()


def brackets(cell: StoredCell) -> dict[int, Bracket]:
    """The narrowest bracket on the optimal risk, for each seed that has one."""
    found = defaultdict(list)
    for row in cell.rows:
        if is_optimal(row) and (cell.older or row.mark in ("", YOURS)):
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


def _simulated(row: StoredRow) -> Bracket:
    middle, lower, upper = (mean(row, name) for name in ("optimal", "lower", "upper"))
    low, high = max(lower.low, 0.0), upper.high
    values = {"risk": middle.value, "se": middle.se, "ci_low": low, "ci_high": high}
    values |= {
        "lower": lower.value,
        "lower_se": lower.se,
        "upper": upper.value,
        "upper_se": upper.se,
    }
    values |= {"reps": row.result["reps"], "converged": has_converged(row), "exact": False}
    # Only a real estimator's losses can refute a bound, so the evidence is the row's own losses.
    risk = replace(judged_risk(row), low=low, high=high, traits=row.plan["traits"])
    return Bracket(values, risk, row)


def _computed(optimal: Optimal) -> Bracket:
    lower, upper, se = optimal.lower, optimal.upper, optimal.se
    low, high = lower - 2 * se, upper + 2 * se
    converged = math.isclose(lower, upper, rel_tol=TIGHT if se else NEGLIGIBLE)
    values = {"risk": (lower + upper) / 2, "se": se, "ci_low": low, "ci_high": high}
    values |= {"lower": lower, "lower_se": se, "upper": upper, "upper_se": se}
    values |= {"reps": optimal.reps, "converged": converged, "exact": not se}
    sample = Mean(upper, se, upper - 2 * se, high)
    risk = Risk(low, high, optimal.truths, optimal.traits, None, not se, sample, optimal.reps)
    return Bracket(values, risk, built_from=optimal.built_from)
