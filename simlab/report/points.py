"""The tables as points to draw: one row for each cell and curve, with seeds pooled.

Every frame has the columns `cell`, `kind`, `name`, `value`, `low`, `high` and `flag`. A cell's
parameters are kept apart from them, since users may give theirs any name.
"""

import numpy as np
import pandas as pd

from simlab.report.labels import short_names, shortened
from simlab.study.results import Results
from simlab.study.tables import COLUMNS

UNCONVERGED = "optimal risk not converged"
BRACKETED = "optimal risk known only within its band"
TRUNCATED = "optimal risk of a truncation, a lower end"
UNCOVERED = "bound and risk not comparable"
VIOLATED = "violated"
UNJUDGED = "not judged"

KINDS = ("estimator", "optimal", "bound", "claim", "limit")
BEST = " (best)"
Z = 1.96


def optimal_flags(optimal: pd.DataFrame) -> "pd.Series[str]":
    """For rows of the table `optimal`, what must be said wherever the number shows."""
    unsettled = ~optimal["converged"]
    reasons = [unsettled & ~optimal["exact"], unsettled, optimal["upper"].isna()]
    return pd.Series(np.select(reasons, [UNCONVERGED, BRACKETED, TRUNCATED], ""), optimal.index)


def with_optimal_flag(rows: pd.DataFrame, results: Results) -> "pd.Series[str]":
    """The flag of the optimal risk that belongs to each row's cell and seed."""
    optimal = results.optimal
    flags = optimal_flags(optimal).set_axis(_pairs(optimal, "seed"))
    return flags.reindex(_pairs(rows, "seed"), fill_value="").set_axis(rows.index)


def verdict_flags(rows: pd.DataFrame, results: Results) -> "pd.Series[str]":
    flags = with_optimal_flag(rows, results).where(rows["estimator"] == "optimal", "")
    return flags.mask(rows["verdict"] == "violated", VIOLATED)


def judged(results: Results) -> pd.DataFrame:
    """The verdicts that compare a proven bound with a risk that it bounds."""
    verdicts = results.verdicts
    return verdicts[verdicts["proven"] & (verdicts["verdict"] != "not_comparable")]


def against_best_bound(results: Results) -> pd.DataFrame:
    """For each risk, the optimal one too, its verdict on the largest bound that covers it."""
    ordered = judged(results).sort_values("value", ascending=False, kind="stable")
    return ordered.drop_duplicates(["cell", "label", "seed"]).sort_index()


def best_bounds(results: Results) -> pd.DataFrame:
    """A verdict for each cell: of its risks' best bounds the least, which lies below them all."""
    return against_best_bound(results).sort_values("value", kind="stable").drop_duplicates("cell")


def competitors(results: Results) -> pd.DataFrame:
    """The summary's rows that are worth a curve, each with its `name`. Left out are a swept
    estimator's rows but its winner, and the Bayes rule if the optimal risk speaks for it."""
    rows = winners(results.summary)
    bayes = rows["label"] == "bayes"
    if (rows["optimal"].notna() & rows["converged"])[bayes].all() and not bayes.all():
        rows = rows[~bayes]
    return rows[[*COLUMNS["summary"], "cell"]].assign(name=_names(results))


def risk_points(results: Results) -> pd.DataFrame:
    """Bounds, optimal risks and estimators.

    One more column, `minor`, marks what a crowded figure may leave out: a bound that is not its
    cell's best, and an estimator that `competitors` leaves out.
    """
    optimal = results.optimal
    optima = _points(optimal, "optimal", "optimal risk", "risk", optimal_flags(optimal))
    parts = [_estimators(results), _pooled(optima, bracket=True), _bounds(results)]
    points = pd.concat(parts, ignore_index=True)
    return points.assign(minor=points["minor"].eq(True))


def efficiency_points(results: Results) -> pd.DataFrame:
    """The optimal risk over each estimator's."""
    rows = competitors(results).dropna(subset="efficiency")
    flags = with_optimal_flag(rows, results)
    points = _points(
        rows, "estimator", rows["name"], "efficiency", flags, Z * rows["efficiency_se"]
    )
    ends = results.optimal.set_index(["cell", "seed"]).reindex(_pairs(rows, "seed"))
    slack = (1 - ends["lower"] / ends["risk"]).where(~ends["converged"], 0).to_numpy()
    points["low"] -= slack * points["value"]
    points["high"] += slack * points["value"]
    return _pooled(points)


def guaranteed_points(results: Results) -> pd.DataFrame:
    """The best proven bound over each estimator's risk: its efficiency is at least that."""
    rows = competitors(results)
    rows = rows[rows["ratio"] > 0]
    return _pooled(_inverse_ratios(rows, "estimator", rows["name"], ""))


def tightness_points(results: Results) -> pd.DataFrame:
    """Each proven bound over the optimal risk or, lacking that, the least risk that it covers."""
    rows = judged(results)
    rows = rows[rows["ratio"] > 0].assign(other=lambda rows: rows["estimator"] != "optimal")
    rows = rows.sort_values(["other", "risk"]).drop_duplicates(["cell", "bound", "seed"])
    return _pooled(_inverse_ratios(rows, "bound", rows["bound"], verdict_flags(rows, results)))


def tuning_points(results: Results) -> dict[tuple[str, str], pd.DataFrame]:
    """For each swept estimator and its most varied parameter, the risks, with that as `x`."""
    sweeps: dict[str, list[dict[str, object]]] = {}
    settings: dict[str, list[dict[str, object]]] = {}
    parametrised = (results.summary["label"] != results.summary["estimator"]).any()
    for cell in results.findings if parametrised else ():
        for row in cell.rows:
            request, result = row.request, row.result
            if result and request.parameters and request.role == "plain":
                measured = {key: result[key] for key in ("risk", "ci_low", "ci_high")}
                sweeps.setdefault(request.estimator, []).append({"cell": cell.id} | measured)
                settings.setdefault(request.estimator, []).append(dict(request.parameters))
    found = {}
    for estimator, brief in short_names(sweeps).items():
        rows = pd.DataFrame(sweeps[estimator])
        values = pd.DataFrame(settings[estimator]).convert_dtypes()
        counts = values.groupby(rows["cell"]).nunique(dropna=False).max()
        if counts.max() > 1:
            x = str(counts.idxmax())
            others = values.drop(columns=x).loc[:, counts.drop(x) > 1].to_dict("index").values()
            names = [", ".join(f"{k}={v}" for k, v in other.items()) or brief for other in others]
            points = _points(rows, "estimator", pd.Series(names), "risk", "")
            numeric = values[x].dtype.kind in "if" and values[x].notna().all()
            points["x"] = values[x].astype(float) if numeric else values[x].map(str)
            found[brief, x] = _pooled(points, "x")
    return found


def _estimators(results: Results) -> pd.DataFrame:
    rows = results.summary
    some_covered = rows["cell"].isin(judged(results)["cell"])
    uncovered = some_covered & (rows["verdict"] == "not_comparable")
    points = _points(
        rows, "estimator", _names(results), "risk", uncovered.map({True: UNCOVERED, False: ""})
    )
    points["minor"] = ~rows.index.isin(competitors(results).index)
    # The standard estimator comes first, and so has the same colour in every study.
    standard = rows["label"].isin(results.risks["reference"])
    return _pooled(pd.concat([points[standard], points[~standard]]))


def _bounds(results: Results) -> pd.DataFrame:
    bounds = results.bounds[results.bounds["reason"] == ""]
    verdicts, pairs = results.verdicts, _pairs(bounds, "bound")
    quoted = {(c.id, b.name): c.quoted(b) for c in results.findings for b in c.bounds + c.claims}
    named = zip(bounds["cell"], bounds["bound"], strict=True)
    bounds = bounds.assign(value=pd.Series([quoted[pair] for pair in named], bounds.index, float))
    beside_risks = bounds["proven"] & bounds["cell"].isin(verdicts["cell"])
    violated = pairs.isin(_pairs(verdicts[verdicts["verdict"] == "violated"], "bound"))
    # A minimax bound may cover an equivariant estimator, and yet lie above a Bayes risk.
    covering = judged(results)
    decisive = (covering["label"] == "optimal") | ~covering["cell"].isin(results.optimal["cell"])
    uncovered = beside_risks & ~pairs.isin(_pairs(covering[decisive], "bound"))
    flags = pd.Series(np.select([violated, uncovered], [VIOLATED, UNCOVERED], ""), bounds.index)
    kinds = np.select([bounds["claim"], bounds["proven"]], ["claim", "bound"], "limit")
    points = _points(
        bounds, pd.Series(kinds, bounds.index), shortened(bounds["bound"]), "value", flags, 0.0
    )
    best = pairs.isin(_pairs(best_bounds(results), "bound"))
    return points.assign(minor=beside_risks & ~best & ~violated)


def _names(results: Results) -> "pd.Series[str]":
    """For the summary's rows. A winner's parameters differ between cells, but it is one curve."""
    rows = results.summary
    return shortened(rows["label"].mask(rows["estimator"].str.endswith(BEST), rows["estimator"]))


def winners(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the rows among which a winner was chosen."""
    as_winner = pd.MultiIndex.from_arrays([rows["cell"], rows["estimator"] + BEST])
    return rows[~as_winner.isin(_pairs(rows, "estimator"))]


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
    flag: "pd.Series[str] | str",
    margin: "pd.Series[float] | float | None" = None,
) -> pd.DataFrame:
    value = rows[column]
    ends = (rows["ci_low"], rows["ci_high"]) if margin is None else (value - margin, value + margin)
    points = {"cell": rows["cell"], "kind": kind, "name": name, "value": value, "flag": flag}
    return pd.DataFrame(points | {"low": ends[0], "high": ends[1]})


def _pooled(points: pd.DataFrame, *keys: str, bracket: bool = False) -> pd.DataFrame:
    """The mean over seeds. Errors shrink with their number, but a bracket's width does not."""
    groups = ["cell", "kind", "name", *keys]
    if not points.duplicated(groups).any():
        return points
    squares = {end: (points[end] - points["value"]) ** 2 for end in ("low", "high")}
    grouped = points.assign(**squares).groupby(groups, sort=False)
    pooled = grouped.agg(
        {"value": "mean", "low": "mean", "high": "mean", "flag": "max"}
        | dict.fromkeys({"minor"} & set(points), "min")
    )
    shrink = grouped.size().where((pooled["flag"] == "") & (not bracket), 1)
    pooled["low"] = pooled["value"] - np.sqrt(pooled["low"] / shrink)
    pooled["high"] = pooled["value"] + np.sqrt(pooled["high"] / shrink)
    return pooled.reset_index()


def _pairs(rows: pd.DataFrame, second: str) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["cell", second]])
