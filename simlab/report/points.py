"""The tables as points to draw: one row for each cell and curve, with seeds pooled.

Every frame has the columns `cell`, `kind`, `name`, `value`, `low`, `high`, `flag` and `won`. A
cell's parameters are kept apart from them, since users may give theirs any name.
"""

import numpy as np
import pandas as pd

from simlab.report.labels import limit_label, shortened
from simlab.report.view import View, is_bound
from simlab.study.results import Results
from simlab.study.tables import REFUTED as REFUTED

UNCONVERGED = "optimal risk not converged"
BRACKETED = "optimal risk known only within its band"
LOWER_END = "only a lower end for the optimal risk"
VIOLATED = "violated"
UNJUDGED = "not judged"

KINDS = ("estimator", "optimal", "bound", "claim", "limit")
Z = 1.96


def optimal_flags(optimal: pd.DataFrame) -> "pd.Series[str]":
    """For rows of the table `optimal`, what must be said wherever the number shows."""
    unsettled = ~optimal["converged"]
    reasons = [optimal["upper"].isna(), unsettled & ~optimal["exact"], unsettled]
    return pd.Series(np.select(reasons, [LOWER_END, UNCONVERGED, BRACKETED], ""), optimal.index)


def with_optimal_flag(rows: pd.DataFrame, view: View) -> "pd.Series[str]":
    """The flag of the optimal risk that belongs to each row's cell and seed."""
    flags = optimal_flags(view.optimal).set_axis(pairs(view.optimal, "seed"))
    return flags.reindex(pairs(rows, "seed"), fill_value="").set_axis(rows.index)


def verdict_flags(rows: pd.DataFrame, view: View) -> "pd.Series[str]":
    flags = with_optimal_flag(rows, view).where(rows["label"] == "optimal", "")
    return flags.mask(rows["verdict"].isin(REFUTED), VIOLATED)


def covered(study: View | Results) -> "pd.Series[bool]":
    """For each verdict, whether its bound bounds its risk.

    A bound that shares its formula with the optimal risk gets no verdict from it, but bounds it.
    """
    verdicts, bounds, optimal = study.verdicts, study.bounds, study.optimal
    truths = dict(zip(optimal["cell"], optimal["truth"], strict=True))
    under = {
        (cell, name)
        for cell, name, covers, needs in bounds[["cell", "bound", "covers", "needs"]].to_numpy()
        if not needs and truths.get(cell) in covers.split(",")
    }
    both = zip(verdicts["cell"].tolist(), verdicts["bound"].tolist(), strict=True)
    shared = (verdicts["label"] == "optimal") & np.array([pair in under for pair in both], bool)
    return (verdicts["verdict"] != "not_comparable") | shared


def judged(study: View | Results) -> pd.DataFrame:
    """The verdicts on a proven or certified bound and a risk that it bounds."""
    return study.verdicts[is_bound(study.verdicts) & covered(study)]


def against_best_bound(study: View | Results) -> pd.DataFrame:
    """For each risk, the optimal one too, its verdict on the largest bound that covers it."""
    ordered = judged(study).sort_values("value", ascending=False, kind="stable")
    return ordered.drop_duplicates(["cell", "label", "seed"]).sort_index()


def best_bounds(study: View | Results) -> pd.DataFrame:
    """A verdict for each cell: of its risks' best bounds the least, which lies below them all."""
    return against_best_bound(study).sort_values("value", kind="stable").drop_duplicates("cell")


def floors(view: View) -> pd.DataFrame:
    """A row of `bounds` for each cell: the best below all its risks or, with none, the largest."""
    bounds = view.bounds[view.bounds["kind"] == "bound"]
    best = pairs(bounds, "bound").isin(pairs(best_bounds(view), "bound"))
    bounds = bounds[best | ~bounds["cell"].isin(view.verdicts["cell"])]
    return bounds.sort_values("quoted", ascending=False, kind="stable").drop_duplicates("cell")


def bound_kind(bounds: pd.DataFrame) -> str:
    """What these rows of `bounds` or `verdicts` are: "proven", "certified", or either."""
    kinds = bounds["proven"].map({True: "proven", False: "certified"}).unique()
    return " or ".join(sorted(kinds, reverse=True)) or "proven"


def winners(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the rows among which a winner is chosen."""
    return rows[rows["role"] != "candidate"]


def risk_points(view: View) -> pd.DataFrame:
    """Estimators, optimal risks, bounds, claims and limits.

    `key` is the name by which a user asks for a curve. `misleads` marks an optimum or a bound
    that does not bound the risks of its cell, and so may lie above them.
    """
    rows, optimal = view.competitors, view.optimal
    estimators = _pooled(_points(rows, "estimator", rows["name"], "risk"))
    optima = _points(optimal, "optimal", "optimal risk", "risk", optimal_flags(optimal))
    optima = _pooled(optima, bracket=True).assign(key="optimal")
    optima["misleads"] = _misleads(optima["cell"], optima["value"], rows, rows["optimal"].isna())
    points = pd.concat([estimators, optima, _bounds(view)], ignore_index=True)
    return points.assign(misleads=points["misleads"].eq(True))


def efficiency_points(view: View) -> pd.DataFrame:
    """The optimal risk over each estimator's."""
    rows = view.competitors.dropna(subset="efficiency")
    flags, margin = with_optimal_flag(rows, view), Z * rows["efficiency_se"]
    ends = view.optimal.set_index(["cell", "seed"]).reindex(pairs(rows, "seed"))
    slack = (1 - ends["lower"] / ends["risk"]).where(~ends["converged"].eq(True), 0).to_numpy()
    margin += slack * rows["efficiency"]
    return _pooled(_points(rows, "estimator", rows["name"], "efficiency", flags, margin))


def guaranteed_points(view: View) -> pd.DataFrame:
    """The best bound over each estimator's risk: its efficiency is at least that."""
    rows = view.competitors[view.competitors["ratio"] > 0]
    return _pooled(_inverse_ratios(rows, "estimator", rows["name"], ""))


def tightness_points(view: View) -> pd.DataFrame:
    """Each bound over the optimal risk or, lacking that, the least risk that it covers."""
    rows = judged(view)
    rows = rows[verdict_flags(rows, view) != LOWER_END]
    rows = rows[rows["ratio"] > 0].assign(other=lambda rows: rows["label"] != "optimal", won="")
    rows = rows.sort_values(["other", "risk"]).drop_duplicates(["cell", "bound", "seed"])
    return _pooled(_inverse_ratios(rows, "bound", rows["bound"], verdict_flags(rows, view)))


def metric_points(view: View, metric: str) -> pd.DataFrame:
    rows = view.metrics[view.metrics["metric"] == metric].dropna(subset="value")
    return _pooled(_points(rows, "estimator", rows["name"], "value", "", Z * rows["se"]))


def pairs(rows: pd.DataFrame, second: str) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["cell", second]])


def _bounds(view: View) -> pd.DataFrame:
    bounds, verdicts = view.bounds, view.verdicts
    own, keys = pairs(bounds, "bound"), shortened(bounds["bound"])
    violated = own.isin(pairs(verdicts[verdicts["verdict"].isin(REFUTED)], "bound"))
    names = keys.mask(bounds["kind"] == "limit", keys.map(limit_label))
    names = names.mask(bounds["above"] != "", keys + " (claimed upper bound)")
    names = names.mask((bounds["kind"] == "claim") & (bounds["above"] == ""), keys + " (claim)")
    flags = pd.Series("", bounds.index).mask(violated, VIOLATED)
    points = _points(bounds, bounds["kind"], names, "quoted", flags, 0.0)

    # A minimax bound may cover an equivariant estimator, and yet lie above a Bayes risk.
    misleads = _misleads(own, bounds["quoted"], verdicts, ~covered(view), "bound")
    return points.assign(
        key=keys, proven=bounds["proven"], misleads=misleads & (bounds["kind"] == "bound")
    )


def _misleads(
    places: "pd.Series[str] | pd.MultiIndex",
    floor: "pd.Series[float]",
    risks: pd.DataFrame,
    uncovered: "pd.Series[bool]",
    *keys: str,
) -> "pd.Series[bool]":
    """Whether each floor covers none of the risks beside it, or lies above one that it misses."""
    beside = risks.assign(uncovered=uncovered, risk=risks["risk"].where(uncovered))
    found = beside.groupby(["cell", *keys]).agg({"uncovered": "all", "risk": "min"})
    found = found.reindex(places).set_axis(floor.index)
    return found["uncovered"].eq(True) | (found["risk"] < floor)


def _inverse_ratios(
    rows: pd.DataFrame, kind: str, name: "pd.Series[str]", flag: "pd.Series[str] | str"
) -> pd.DataFrame:
    rows = rows.assign(ratio=1 / rows["ratio"])
    return _points(rows, kind, name, "ratio", flag, Z * rows["ratio"] * rows["se"] / rows["risk"])


def _points(
    rows: pd.DataFrame,
    kind: "pd.Series[str] | str",
    name: "pd.Series[str] | str",
    column: str,
    flag: "pd.Series[str] | str" = "",
    margin: "pd.Series[float] | float | None" = None,
) -> pd.DataFrame:
    value = rows[column]
    ends = (rows["ci_low"], rows["ci_high"]) if margin is None else (value - margin, value + margin)
    points = {"cell": rows["cell"], "kind": kind, "name": name, "value": value, "flag": flag}
    return pd.DataFrame(points | {"low": ends[0], "high": ends[1], "won": rows.get("won", "")})


def _pooled(points: pd.DataFrame, bracket: bool = False) -> pd.DataFrame:
    """The mean over seeds. Errors shrink with their number, but a bracket's width does not."""
    groups = ["cell", "kind", "name"]
    if not points.duplicated(groups).any():
        return points
    squares = {end: (points[end] - points["value"]) ** 2 for end in ("low", "high")}
    grouped = points.assign(**squares).groupby(groups, sort=False)
    pooled = grouped.agg({"value": "mean", "low": "mean", "high": "mean", "flag": "max"})
    pooled["won"] = grouped["won"].unique().map(" or ".join)
    shrink = grouped.size().where((pooled["flag"] == "") & (not bracket), 1)
    pooled["low"] = pooled["value"] - np.sqrt(pooled["low"] / shrink)
    pooled["high"] = pooled["value"] + np.sqrt(pooled["high"] / shrink)
    return pooled.reset_index()
