"""Means that combine rows: the optimal risk, efficiencies and differences, with their errors.

The standard estimator's risk is cheap to find precisely, and the optimal rule's losses differ
little from its losses on the same draws. So the optimal risk is best estimated as the standard risk
plus the mean of that gap. The standard errors allow for draws that rows share.
"""

import math

from simlab.montecarlo.moments import Moments
from simlab.montecarlo.risk import GAP, Mean
from simlab.montecarlo.verdicts import Evidence, Risk
from simlab.study.store import Record
from simlab.study.stored import StoredRow, stored_result

Terms = list[tuple[StoredRow, str]]
"""Stored means that are added up, each as a row and a name."""

# Within this many errors, an optimal risk above the standard estimator's is put down to chance.
CHANCE = 4


def mean(row: StoredRow, name: str) -> Mean:
    """A row's `risk`, or its `optimal` risk, or the `lower` or `upper` end of that."""
    terms = _terms(row, name)
    if len(terms) == 1:
        return row.mean(name)
    base, gap = (source.mean(key) for source, key in terms)
    competes = set(row.plan["traits"]) <= set(terms[0][0].plan["traits"])
    value = base.value + (0 if competes and 0 < gap.value < CHANCE * gap.se else gap.value)
    se = math.sqrt(max(_covariance(terms, terms), 0))
    # Each side of the interval combines as the errors do.
    scale = se / math.hypot(base.se, gap.se) if se else 0
    below = scale * math.hypot(base.value - base.low, gap.value - gap.low)
    above = scale * math.hypot(base.high - base.value, gap.high - gap.value)
    return Mean(value, se, value - below, value + above)


def judged_risk(row: StoredRow) -> Risk:
    """The row's risk as verdicts see it. Its evidence is from the longest run that was made."""
    found, longer = mean(row, "risk"), row.store.get("longer", row.record["key"])
    longest = (longer and stored_result(row.store, longer)) or row.result
    traits = (*row.plan["traits"], *longest["traits"])
    evidence = Evidence(*longest["evidence"]) if longest["evidence"] else None
    sample = {"mean": Mean(*longest["means"]["risk"]), "reps": longest["reps"]}
    return Risk(found.low, found.high, row.plan["truths"], traits, evidence, **sample)


def efficiency(optimum: Record, optimal: StoredRow | None, row: StoredRow) -> tuple[float, float]:
    """The optimal risk over a row's, and its error by the delta method."""
    risk = mean(row, "risk")
    ratio = optimum["risk"] / risk.value
    variance = optimum["se"] ** 2 + (ratio * risk.se) ** 2
    if optimal:
        variance -= 2 * ratio * _covariance(_terms(optimal, "optimal"), _terms(row, "risk"))
    # The midpoint may be off by half the bracket, which no number of replicates mends.
    half_width = (optimum["upper"] - optimum["lower"]) / 2
    return ratio, math.sqrt(max(variance, 0) + half_width**2) / risk.value


def difference(first: StoredRow, second: StoredRow) -> tuple[float, float]:
    """One risk minus another, and its error: paired on shared draws where that is more precise."""
    a, b = mean(first, "risk"), mean(second, "risk")
    variance = a.se**2 + b.se**2 - 2 * _covariance(_terms(first, "risk"), _terms(second, "risk"))
    found = [(math.sqrt(max(variance, 0)), a.value - b.value)]
    if first.plan["draws"] == second.plan["draws"]:
        moments = Moments()
        for chunks in zip(first.replicates(), second.replicates(), strict=False):
            x, y = (chunk.get("paired", chunk["loss"]) for chunk in chunks)
            moments.add(x[: len(y)] - y[: len(x)])
        found.append((moments.se, moments.mean))
    for row, other, sign in ((first, second, 1), (second, first, -1)):
        same = row.record["reference"] == other.record["reference"]
        if same and other.record["is_reference"] and "diff" in row.result["means"]:
            found.append((row.mean("diff").se, sign * row.mean("diff").value))
    se, value = min(found)
    return value, se


def _terms(row: StoredRow, name: str) -> Terms:
    """Express a mean as the standard risk plus a gap, if that makes the optimal risk sharper."""
    if (standard := row.standard) and "optimal" + GAP in row.result["means"]:
        own, through = row.mean("optimal"), [(standard, "risk"), (row, "optimal" + GAP)]
        # The optimal risk cannot exceed the standard one, so accept a larger error to correct that.
        slack = 1.5 if own.value > standard.mean("risk").value else 1
        if _covariance(through, through) <= (slack * own.se) ** 2:
            return [(standard, "risk"), (row, name + GAP)]
    return [(row, name)]


def _covariance(first: Terms, second: Terms) -> float:
    """The covariance of two sums of means, from the replicates that their rows share."""
    total = 0.0
    for a, a_name in first:
        for b, b_name in second:
            if (a.record["key"], a_name) == (b.record["key"], b_name):
                total += a.mean(a_name).se ** 2
            elif a.plan["draws"] == b.plan["draws"]:
                total += a.covariance(a_name, b, b_name)
    return total
