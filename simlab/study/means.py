"""Means that combine rows: the optimal risk, efficiencies and differences, with their errors.

The standard estimator's risk is cheap to find precisely, and the optimal rule's losses differ
little from its losses on the same draws. So the optimal risk is best found as the one plus the
mean of that gap. Rows may share draws, which the errors allow for.
"""

import math
from dataclasses import dataclass, replace

from simlab.montecarlo.moments import Moments
from simlab.montecarlo.risk import GAP, Mean
from simlab.study.series import covariances, find_result, replicates
from simlab.study.store import Record, Store

# Within this many errors, an optimal risk above the standard estimator's is put down to chance.
CHANCE = 4


@dataclass(frozen=True)
class Source:
    """A finished row as a source of means. They go through its `standard`, if it has one."""

    store: Store
    record: Record
    result: Record
    standard: "Source | None" = None

    @classmethod
    def of(cls, store: Store, record: Record, result: Record) -> "Source":
        """It has a `standard` wherever that makes its optimal risk more precise."""
        direct = cls(store, record, result)
        row = record.get("standard")
        found = row and "optimal" + GAP in result["means"] and find_result(store, row)
        if not (row and found) or record["plan"]["truths"][0] not in row["plan"]["truths"]:
            return direct
        combined = replace(direct, standard=cls(store, row, found))
        own = mean(direct, "optimal")
        # An optimum above the standard risk is surely off, so a little precision may go to mend it.
        slack = 1.5 if own.value > found["means"]["risk"][0] else 1
        return combined if mean(combined, "optimal").se <= slack * own.se else direct

    def terms(self, name: str) -> list[tuple["Source", str]]:
        """The stored means that add up to this one."""
        return [(self.standard, "risk"), (self, name + GAP)] if self.standard else [(self, name)]


def mean(source: Source, name: str) -> Mean:
    """A row's `risk`, or its `optimal` risk, or the `lower` or `upper` end of that."""
    if source.standard is None:
        return Mean(*source.result["means"][name])
    base, gap = (Mean(*row.result["means"][key]) for row, key in source.terms(name))
    competes = set(source.record["plan"]["traits"]) <= set(source.standard.record["plan"]["traits"])
    value = base.value + (0 if competes and 0 < gap.value < CHANCE * gap.se else gap.value)
    se = math.sqrt(max(_covariance(source, name, source, name), 0))
    # Each side of the interval combines as the errors do.
    scale = se / math.hypot(base.se, gap.se) if se else 0
    below = scale * math.hypot(base.value - base.low, gap.value - gap.low)
    above = scale * math.hypot(base.high - base.value, gap.high - gap.value)
    return Mean(value, se, value - below, value + above)


def efficiency(optimum: Record, optimal: Source | None, row: Source) -> tuple[float, float]:
    """The optimal risk over a row's, and its error by the delta method."""
    risk = mean(row, "risk")
    ratio = optimum["risk"] / risk.value
    variance = optimum["se"] ** 2 + (ratio * risk.se) ** 2
    if optimal:
        variance -= 2 * ratio * _covariance(optimal, "optimal", row, "risk")
    # The midpoint may be off by half the bracket, which no number of replicates mends.
    half_width = (optimum["upper"] - optimum["lower"]) / 2
    return ratio, math.sqrt(max(variance, 0) + half_width**2) / risk.value


def difference(first: Source, second: Source) -> tuple[float, float]:
    """One risk minus another, and its error: paired on shared draws where that is more precise."""
    a, b = mean(first, "risk"), mean(second, "risk")
    variance = a.se**2 + b.se**2 - 2 * _covariance(first, "risk", second, "risk")
    found = [(math.sqrt(max(variance, 0)), a.value - b.value)]
    if first.record["plan"]["draws"] == second.record["plan"]["draws"]:
        moments = Moments()
        both = (replicates(row.store, row.result) for row in (first, second))
        for chunks in zip(*both, strict=False):
            x, y = (chunk.get("paired", chunk["loss"]) for chunk in chunks)
            moments.add(x[: len(y)] - y[: len(x)])
        found.append((moments.se, moments.mean))
    for row, other, sign in ((first, second, 1), (second, first, -1)):
        same = row.record["reference"] == other.record["reference"]
        if same and other.record["is_reference"] and "diff" in row.result["means"]:
            value, se, *_ = row.result["means"]["diff"]
            found.append((se, sign * value))
    se, value = min(found)
    return value, se


def _covariance(first: Source, first_name: str, second: Source, second_name: str) -> float:
    pairs = ((a, b) for a in first.terms(first_name) for b in second.terms(second_name))
    return sum(_between(*a, *b) for a, b in pairs)


def _between(a: Source, a_name: str, b: Source, b_name: str) -> float:
    """The covariance of two stored means, through the replicates that they share."""
    if a.record["plan"]["draws"] != b.record["plan"]["draws"]:
        return 0.0
    if (a.record["key"], a_name) == (b.record["key"], b_name):
        return float(a.result["means"][a_name][1] ** 2)
    stored = a.store.get("covariance", f"{a.record['key']}/{b.record['key']}") or {}
    if (name := f"{a_name}/{b_name}") not in stored:
        stored = covariances(a.store, a.result, b.result)
    return float(stored[name])
