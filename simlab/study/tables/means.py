"""Means that combine rows: the optimal risk and differences, with their errors.

The standard estimator's risk is cheap to find precisely, and the optimal rule's losses follow
its losses on the same draws. So the optimal risk is best estimated as a multiple of the standard
risk plus the mean of the gap that is left. The standard errors allow for draws that rows share.
"""

import math

from simlab.montecarlo.moments import Moments
from simlab.montecarlo.risk import GAP, Mean
from simlab.montecarlo.verdicts import Evidence, Risk
from simlab.study.store.stored import StoredRow, stored_result

Terms = list[tuple[float, StoredRow, str]]
"""Stored means that are added up, each as a weight, a row and a name."""

# Within this many errors, an optimal risk above the standard estimator's is put down to chance.
CHANCE = 4


def mean(row: StoredRow, name: str) -> Mean:
    """A row's `risk`, or its `optimal` risk, or the `lower` or `upper` end of that."""
    if untrusted := row.untrusted(name):
        return row.mean(name).without(untrusted)
    terms = _terms(row, name)
    if len(terms) == 1:
        return row.mean(name)
    base, gap = (Mean(*(weight * x for x in source.mean(key))) for weight, source, key in terms)
    value, se, standard = base.value + gap.value, _error(terms), terms[0][1]
    excess = value - standard.mean("risk").value
    competes = set(row.plan["traits"]) <= set(standard.plan["traits"])
    if competes and 0 < excess < CHANCE * _error([*terms, (-1, standard, "risk")]):
        value = standard.mean("risk").value
    # Each side of the interval combines as the errors do.
    scale = se / math.hypot(base.se, gap.se) if se else 0
    below = scale * math.hypot(base.value - base.low, gap.value - gap.low)
    above = scale * math.hypot(base.high - base.value, gap.high - gap.value)
    return Mean(value, se, value - below, value + above)


def judged_risk(row: StoredRow) -> Risk:
    """The row's risk as verdicts see it. Its evidence is from the longest run that was made."""
    found, longer = mean(row, "risk"), row.store.get("longer", row.key)
    longest = (longer and stored_result(row.store, longer)) or row.result
    traits = (*row.plan["traits"], *longest["traits"])
    evidence = Evidence(*longest["evidence"]) if longest["evidence"] else None
    # The evidence is of losses cut at the ceiling, so it holds under any tail. A mean does not.
    sample = None if "risk" in longest.get("untrusted", ()) else Mean(*longest["means"]["risk"])
    truths, reps = row.plan["truths"], longest["reps"]
    return Risk(found.low, found.high, truths, traits, evidence, mean=sample, reps=reps)


def covariance(first: StoredRow, first_name: str, second: StoredRow, second_name: str) -> float:
    """The covariance of two rows' means, as `mean` gives them."""
    return _covariance(_terms(first, first_name), _terms(second, second_name))


def difference(first: StoredRow, second: StoredRow) -> tuple[float, float]:
    """One risk minus another, and its error: paired on shared draws where that is more precise."""
    a, b = mean(first, "risk"), mean(second, "risk")
    if first.untrusted("risk") or second.untrusted("risk"):
        return a.value - b.value, math.nan
    variance = a.se**2 + b.se**2 - 2 * covariance(first, "risk", second, "risk")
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
    """Express a mean through the standard risk and a gap, if the optimal risk is then sharper."""
    if (standard := row.standard) and "optimal" + GAP in row.result["means"]:
        own, base = row.mean("optimal"), (row.slope, standard, "risk")
        # The optimal risk cannot exceed the standard one, so accept a larger error to correct that.
        slack = 1.5 if own.value > standard.mean("risk").value else 1
        if _error([base, (1, row, "optimal" + GAP)]) <= slack * own.se:
            return [base, (1, row, name + GAP)]
    return [(1, row, name)]


def _error(terms: Terms) -> float:
    return math.sqrt(max(_covariance(terms, terms), 0))


def _covariance(first: Terms, second: Terms) -> float:
    """The covariance of two sums of means, from the replicates that their rows share."""
    total = 0.0
    for a_weight, a, a_name in first:
        for b_weight, b, b_name in second:
            if (a.key, a_name) == (b.key, b_name):
                total += a_weight * b_weight * a.mean(a_name).se ** 2
            elif a.plan["draws"] == b.plan["draws"]:
                total += a_weight * b_weight * a.covariance(a_name, b, b_name)
    return total
