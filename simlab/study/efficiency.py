"""An estimator's efficiency, the optimal risk over its own, with a paired error."""

import math

from simlab.montecarlo.risk import optimal_column, risk_column
from simlab.montecarlo.verdicts import comparable
from simlab.study.findings import Optimum, Row
from simlab.study.series import replicates
from simlab.study.store import Store


def efficiency(store: Store, optimum: Optimum | None, row: Row) -> tuple[float, float]:
    """The ratio and its delta-method error, or NaN if the optimum says nothing about this risk."""
    if not (optimum and row.result and row.result["risk"] > 0):
        return math.nan, math.nan
    if not comparable(row.risk, optimum.risk.truths, optimum.risk.traits):
        return math.nan, math.nan
    risk = row.result["risk"]
    ratio = optimum.values["risk"] / risk
    variance = optimum.values["se"] ** 2 + (ratio * row.result["se"]) ** 2
    if optimum.row and optimum.row.request.draws == row.request.draws:
        variance -= 2 * ratio * _covariance(store, optimum.row, row)
    # The midpoint may be off by half the bracket, which no number of replicates mends.
    half_width = (optimum.values["upper"] - optimum.values["lower"]) / 2
    return ratio, math.sqrt(max(variance, 0) + half_width**2) / risk


def _covariance(store: Store, optimal: Row, row: Row) -> float:
    """Of the two means, through the replicates that they share. It is stored once found."""
    assert optimal.result is not None
    assert row.result is not None
    key = f"{optimal.request.key}/{row.request.key}"
    if not store.has("covariance", key):
        total = 0.0
        pairs = zip(replicates(store, optimal.result), replicates(store, row.result), strict=False)
        for first, second in pairs:
            a = optimal_column(first) - optimal.result["optimal"]["risk"]
            b = risk_column(second) - row.result["risk"]
            total += float((a[: len(b)] * b[: len(a)]).sum())
        counts = optimal.result["reps"], row.result["reps"]
        store.put("covariance", key, total / math.sqrt(math.prod(n * (n - 1) for n in counts)))
    covariance: float = store.get("covariance", key)
    return covariance
