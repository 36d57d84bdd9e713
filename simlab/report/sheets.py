"""A study's long tables, with a row for each risk, bound, claim or failure."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from simlab.report import points
from simlab.report.answer import unseen_matters
from simlab.report.labels import short_names, shortened
from simlab.report.sheet import (
    CERTIFIED,
    MOST_ROWS,
    OPTIMAL_MARKS,
    Column,
    Sheet,
    estimates,
    numbers,
    optima,
    parameters,
    texts,
)
from simlab.report.view import View, is_bound

VERDICTS = ("holds", "tight", "inconclusive", "contradicted", "violated", "not_comparable")


def all_sheets(view: View) -> Iterator[Sheet]:
    """Those that have rows. The view must be flat."""
    makers = (risks, optimal, bounds, claims, verdicts, violated, failures, not_run)
    return (sheet for make in makers if (sheet := make(view)).total)


def ladder(view: View) -> Sheet:
    """One cell: from the weakest bound, through the optimal risk, to the worst estimator."""
    floors = view.bounds.sort_values("value", kind="stable")
    rows, best = view.summary.sort_values("risk"), view.optimal
    own = _risk_columns(view, rows)
    kinds = [*_roles(floors), *["optimal risk"] * len(best), *["estimator"] * len(rows)]
    values = numbers("", floors["value"]).entries + optima(best).entries + own[0].entries
    blank = [""] * (len(floors) + len(best))
    judged = own[-1].marked(name and f" ({name})" for name in rows["bound"])
    columns = [
        texts("", kinds),
        texts("name", [*shortened(floors["bound"]), *_under(best), *rows["title"]]),
        Column("value", values, numeric=True),
        *(replace(column, entries=blank + column.entries) for column in own[1:-1]),
        texts("verdict (best bound)", blank + judged.entries),
    ]
    return Sheet.of("ladder", "Bounds and risks", columns, len(kinds))


def risks(view: View, candidates: bool = True) -> Sheet:
    whole = view.summary if candidates else points.winners(view.summary)
    rows = whole[:MOST_ROWS]
    best = view.optimal[view.optimal["cell"].isin(rows["cell"])]
    beside = pd.Series(optima(best).entries, points.pairs(best, "seed"), dtype=str)
    beside = beside.reindex(points.pairs(rows, "seed"), fill_value="")
    certified = points.pairs(view.bounds[view.bounds["certified"].notna()], "bound")
    marks = np.where(points.pairs(rows, "bound").isin(certified), CERTIFIED, "")
    columns = [
        numbers("best bound", rows["bound_value"]).marked(marks),
        texts("from", rows["bound"]),
        Column("optimal risk", list(np.where(rows["optimal"].isna(), "", beside)), numeric=True),
        texts("estimator", rows["title"]),
        *_risk_columns(view, rows),
    ]
    return _by_cell(view, "risks", "Every risk, with its standard error", whole, columns)


def optimal(view: View) -> Sheet:
    rows = view.optimal[:MOST_ROWS]
    columns = [
        optima(rows),
        *(estimates(f"{end} end", rows[end], rows[f"{end}_se"]) for end in ("lower", "upper")),
        texts("kind", _under(rows)),
        numbers("replicates", rows["reps"].where(~rows["exact"])),
    ]
    return _by_cell(view, "optimal", "The optimal risk", view.optimal, columns)


def bounds(view: View) -> Sheet:
    rows = view.bounds[view.bounds["above"] == ""]
    cells = rows.drop_duplicates("cell")[["cell"]]
    roles = _roles(rows).str.removesuffix(" bound").replace("limit, no", "no bound")
    names = short_names(rows["bound"].unique())
    columns = []
    for (name, role), own in rows.groupby([rows["bound"], roles], sort=False):
        values = cells["cell"][:MOST_ROWS].map(own.set_index("cell")["value"])
        plain = role == "minimax" and not (roles == "Bayes").any()
        columns.append(numbers(names[str(name)] + ("" if plain else f" ({role})"), values))
    best = view.optimal.drop_duplicates("cell")
    beside = pd.Series(optima(best).entries, best["cell"], dtype=str)
    entries = list(beside.reindex(cells["cell"][:MOST_ROWS], fill_value=""))
    columns.append(Column("optimal risk", entries, numeric=True))
    return _by_cell(view, "bounds", "All the bounds", cells, columns)


def claims(view: View) -> Sheet:
    rows = view.results.claims
    upper = rows["above"] != ""
    constants = estimates("best constant", rows["constant"], rows["constant_se"])
    # Without the optimal risk in every cell, a lower bound's constant is only limited from above.
    signs = np.where((rows["with_optimal"] < rows["cells"]) & ~upper, "≤ ", "")
    entries = [entry and sign + entry for sign, entry in zip(signs, constants.entries, strict=True)]
    columns = [
        texts("claim", shortened(rows["bound"])),
        texts("above", shortened(rows["above"])),
        numbers("cells", rows["cells"]),
        numbers("refuted", rows["violated"]),
        numbers("undecided", rows["inconclusive"]),
        numbers("with the optimal risk", rows["with_optimal"].mask(upper)),
        replace(constants, entries=entries),
    ]
    return Sheet.of("claims", "Claims", columns, len(rows))


def verdicts(view: View) -> Sheet:
    rows = view.verdicts[is_bound(view.verdicts) | view.verdicts["claim"]]
    counts = rows.groupby([_status(rows), "bound", "verdict"]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=VERDICTS, fill_value=0).reset_index()
    columns = [
        texts("bound", shortened(counts["bound"])),
        texts("kind", counts["status"]),
        *(numbers(verdict.replace("_", " "), counts[verdict]) for verdict in VERDICTS),
    ]
    return Sheet.of("verdicts", "Comparisons of a risk with a bound", columns, len(counts))


def violated(view: View) -> Sheet:
    whole = view.verdicts[view.verdicts["verdict"].isin(points.REFUTED)]
    whole = whole.sort_values(
        "ratio", key=lambda ratio: np.minimum(ratio, 1 / ratio)
    ).drop_duplicates(["cell", "bound"])
    whole = whole.sort_index().sort_values(["claim", "bound"], kind="stable")
    rows = whole[:MOST_ROWS]
    columns = [
        texts("bound", shortened(rows["bound"])),
        texts("kind", _status(rows)),
        numbers("value", rows["value"]),
        texts("refuted by", rows["title"]),
        estimates("risk", rows["risk"], rows["se"]),
        texts("verdict", rows["verdict"]),
    ]
    return _by_cell(view, "violated", "Where a bound or a claim fails", whole, columns)


def failures(view: View) -> Sheet:
    whole = view.results.failures
    headers = {"estimator": "label", "reason": "reason", "replay": "replay"}
    columns = [texts(header, whole[name][:MOST_ROWS]) for header, name in headers.items()]
    return _by_cell(view, "failures", "Failed rows", whole, columns)


def not_run(view: View) -> Sheet:
    tables = view.results.risks, view.results.bounds.rename(columns={"bound": "label"})
    refused = pd.concat([table[["label", "reason", "cell"]] for table in tables])
    counts = refused[refused["reason"] != ""].groupby(["label", "reason"])["cell"].nunique()
    rows = counts.reset_index()[:MOST_ROWS]
    columns = [
        texts("name", shortened(rows["label"])),
        numbers("cells", rows["cell"]),
        texts("reason", rows["reason"]),
    ]
    return Sheet.of("not_run", "Estimators and bounds that do not apply", columns, len(counts))


def _risk_columns(view: View, rows: pd.DataFrame) -> list[Column]:
    """The risk first, and the verdict last."""
    marks = points.with_optimal_flag(rows, view).map(OPTIMAL_MARKS).fillna("")
    references = shortened(rows["reference"][rows["reference"] != ""]).unique()
    rounding = rows["diff"].abs() + rows["diff_se"] < 1e-10 * rows["risk"]
    difference = rows["diff"].mask(rounding, 0).mask(rows["label"] == rows["reference"])
    unseen = rows["unseen"].where(unseen_matters(rows))
    columns = [
        estimates("risk", rows["risk"], rows["se"]),
        numbers("unseen", [float(f"{each:.2g}") for each in unseen]),
        estimates(f"minus {' or '.join(references)}", difference, rows["diff_se"] * ~rounding),
        estimates("efficiency", rows["efficiency"], rows["efficiency_se"], _ratio).marked(marks),
    ]
    who = ["cell", "label", "seed"]
    for metric, name in short_names(view.results.metrics["metric"].unique()).items():
        beside = rows[who].merge(view.metrics[view.metrics["metric"] == metric], "left", on=who)
        columns.append(estimates(name, beside["value"], beside["se"]))
    return [*columns, texts("verdict", rows["verdict"].str.replace("_", " "))]


def _ratio(value: float, se: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f} ± {se:.3f}"


def _roles(bounds: pd.DataFrame) -> "pd.Series[str]":
    roles = bounds["applies_to"].replace("bayes", "Bayes") + " bound"
    roles = roles.mask(bounds["certified"].notna(), "certified " + roles)
    roles = roles.mask(bounds["kind"] == "limit", "limit, no bound")
    return roles.mask(bounds["claim"], "claim").mask(bounds["above"] != "", "upper claim")


def _under(optimal: pd.DataFrame) -> "pd.Series[str]":
    """An optimum is the minimax risk only if its prior is least favourable."""
    kinds = optimal["minimax"].map({True: "minimax", False: "Bayes"})
    kinds = kinds.mask(optimal["upper"].isna(), "lower end").astype(str)
    return kinds + " (" + optimal["truth"].str.replace("_", " ") + ")"


def _status(rows: pd.DataFrame) -> "pd.Series[str]":
    kinds = np.select([rows["claim"], rows["proven"]], ["claim", "proven"], "certified")
    return pd.Series(kinds, rows.index, name="status")


def _by_cell(view: View, name: str, title: str, rows: pd.DataFrame, own: list[Column]) -> Sheet:
    """With each row's cell, and its seed if there are several, in front."""
    names = [name for name in view.cells.columns if name in view.keys]
    keys = parameters(view.cells.loc[rows["cell"][:MOST_ROWS], names])
    if "seed" in rows and rows["seed"].nunique() > 1:
        keys.append(texts("seed", rows["seed"][:MOST_ROWS]))
    keys = [column for column in keys if any(column.entries)]
    return replace(Sheet.of(name, title, [*keys, *own], len(rows)), keys=len(keys))
