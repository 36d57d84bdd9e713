"""A study's long tables, with a row for each risk, bound, claim or failure. The view is flat."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from simlab.report.tables.sheet import (
    MOST_ROWS,
    Column,
    Sheet,
    estimates,
    means,
    numbers,
    optima,
    parameters,
    texts,
)
from simlab.report.view import flags
from simlab.report.view.frames import among, beside
from simlab.report.view.labels import shortened
from simlab.report.view.view import View, standing

VERDICTS = (
    "holds",
    "tight",
    "inconclusive",
    "biased",
    "contradicted",
    "violated",
    "not_comparable",
)


def all_sheets(view: View) -> dict[str, Sheet]:
    """Those that have rows, by name."""
    makers = (risks, coordinates, optimal, bounds, claims, verdicts, violated, failures, not_run)
    return {make.__name__: sheet for make in makers if (sheet := make(view)).total}


def ladder(view: View) -> Sheet:
    """One cell: from the weakest bound, through the optimal risk, to the worst estimator.

    Risks of another problem come last, apart from the others.
    """
    floors = view.bounds.sort_values("value", kind="stable")
    rows, best = view.summary.sort_values(["other_problem", "risk"]), view.optimal
    risk, *others, verdict = _risk_columns(view, rows)
    estimators = [f"on {other}" if other else "estimator" for other in rows["other_problem"]]
    kinds = [*_roles(floors), *["optimal risk"] * len(best), *estimators]
    values = numbers("", floors["value"]).entries + optima(best).entries + risk.entries
    blank = [""] * (len(floors) + len(best))
    against = [name and f" ({name})" for name in rows["bound"]]
    columns = [
        texts("", kinds),
        texts("name", [*floors["name"], *_under(best), *rows["title"]]),
        Column("value", values, numeric=True),
        *(replace(column, entries=blank + column.entries) for column in others),
        texts("verdict (best bound)", [*blank, *map(str.__add__, verdict.entries, against)]),
    ]
    return Sheet("Bounds and risks", columns, len(kinds))


def risks(view: View, candidates: bool = True) -> Sheet:
    whole = view.summary if candidates else view.summary.query("role != 'candidate'")
    rows = whole[:MOST_ROWS]
    certified = among(rows, view.bounds.dropna(subset="certified"), "bound")
    numerical = among(rows, view.bounds.query("numerical"), "bound")
    kinds = [among(rows, view.unbiased_bounds, "bound"), certified, numerical]
    marks = np.select(kinds, [flags.UNBIASED_ONLY, flags.CERTIFIED, flags.NUMERICAL], "")
    columns = [
        numbers("best bound", rows["bound_value"]).marked(marks),
        texts("from", rows["bound"]),
        optima(beside(rows.dropna(subset="optimal"), view.optimal, "seed").reindex(rows.index)),
        texts("estimator", rows["title"]),
        *_risk_columns(view, rows),
    ]
    return _by_cell(view, "Every risk, with its standard error", whole, columns)


def coordinates(view: View) -> Sheet:
    rows = view.coordinates[:MOST_ROWS]
    bounds = {"Cramér–Rao sd": rows["cramer_rao_sd"], "Barankin sd": rows["barankin_sd"]}
    marks = [flags.UNBIASED_ONLY] * len(rows)
    columns = [
        texts("estimator", rows["title"]),
        texts("coordinate", rows["coordinate"]),
        *(estimates(name, rows[name], rows[f"{name}_se"]) for name in ("bias", "sd", "rmse")),
        *(numbers(header, values).marked(marks) for header, values in bounds.items()),
    ]
    return _by_cell(view, "Each coordinate of the target", view.coordinates, columns)


def optimal(view: View) -> Sheet:
    rows = view.optimal[:MOST_ROWS]
    columns = [
        optima(rows),
        *(estimates(f"{end} end", rows[end], rows[f"{end}_se"]) for end in ("lower", "upper")),
        texts("kind", _under(rows)),
        texts("found by", rows["found_by"]),
        texts("upper end from", rows["upper_from"]),
        numbers("replicates", rows["reps"].mask(rows["exact"] | (rows["reps"] == 0))),
    ]
    return _by_cell(view, "The optimal risk", view.optimal, columns)


def bounds(view: View) -> Sheet:
    lower = view.bounds[view.bounds["above"] == ""]
    whole = lower[["cell"]].drop_duplicates()
    cells = whole[:MOST_ROWS]
    roles = _roles(lower).str.replace(" bound", "").str.replace("limit, no", "no bound")
    roles = roles.str.replace(r" \((.*)\)", r", \1", regex=True)
    columns = []
    for (name, role), own in lower.groupby([lower["name"], roles], sort=False):
        plain = role == "minimax" and not (roles == "Bayes").any()
        columns.append(
            numbers(str(name) if plain else f"{name} ({role})", beside(cells, own)["value"])
        )
    columns.append(optima(beside(cells, view.optimal.drop_duplicates("cell"))))
    return _by_cell(view, "All the bounds", whole, columns)


def claims(view: View) -> Sheet:
    rows = view.results.claims
    upper = rows["above"] != ""
    constants = estimates("best constant", rows["constant"], rows["constant_se"])
    # Without the optimal risk in every cell, a lower bound's constant is only limited from above.
    signs = np.where((rows["with_optimal"] < rows["cells"]) & ~upper, "≤ ", "")
    columns = [
        texts("claim", shortened(rows["bound"])),
        texts("above", shortened(rows["above"])),
        numbers("cells", rows["cells"]),
        numbers("refuted", rows["violated"]),
        numbers("undecided", rows["inconclusive"]),
        numbers("with the optimal risk", rows["with_optimal"].mask(upper)),
        _signed(constants, signs),
    ]
    return Sheet("Claims", columns, len(rows))


def verdicts(view: View) -> Sheet:
    rows = view.verdicts[view.verdicts["kind"] != "limit"]
    status = _status(rows).mask(among(rows, view.unbiased_bounds, "bound"), "if unbiased")
    counts = rows.groupby([status, "bound", "verdict"]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=VERDICTS, fill_value=0).reset_index()
    shown = [verdict for verdict in VERDICTS if verdict != "biased" or len(view.unbiased_bounds)]
    columns = [
        texts("bound", shortened(counts["bound"])),
        texts("kind", counts["status"]),
        *(numbers(verdict.replace("_", " "), counts[verdict]) for verdict in shown),
    ]
    return Sheet("Comparisons of a risk with a bound", columns, len(counts))


def violated(view: View) -> Sheet:
    """For each cell and bound, the risk that is furthest on its wrong side."""
    whole = view.refuted.sort_values("ratio", key=lambda ratio: np.minimum(ratio, 1 / ratio))
    whole = whole.drop_duplicates(["cell", "bound"]).sort_index()
    whole = whole.sort_values(["claim", "bound"], kind="stable")
    rows = whole[:MOST_ROWS]
    columns = [
        texts("bound", shortened(rows["bound"])),
        texts("kind", _status(rows)),
        numbers("value", rows["value"]),
        texts("refuted by", rows["title"]),
        estimates("risk", rows["risk"], rows["se"]),
        texts("verdict", rows["verdict"]),
    ]
    return _by_cell(view, "Where a bound or a claim fails", whole, columns)


def failures(view: View) -> Sheet:
    whole = view.results.failures
    headers = {"estimator": "label", "reason": "reason", "replay": "replay"}
    columns = [texts(header, whole[name][:MOST_ROWS]) for header, name in headers.items()]
    return _by_cell(view, "Failed rows", whole, columns)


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
    return Sheet("Estimators and bounds that do not apply", columns, len(counts))


def _risk_columns(view: View, rows: pd.DataFrame) -> list[Column]:
    """The risk first, and the verdict last."""
    references = shortened(rows["reference"][rows["reference"] != ""]).unique()
    rounding = rows["diff"].abs() + rows["diff_se"] < 1e-10 * rows["risk"]
    difference = rows["diff"].mask(rounding, 0).mask(rows["label"] == rows["reference"])
    difference = difference.mask(rows["diff_se"].isna())
    marked = rows["flag"].replace(flags.UNSEEN, "")  # That has a column of its own.
    efficiency = estimates("efficiency", rows["efficiency"], rows["efficiency_se"], _ratio)
    at_least = (rows["optimal_flag"] == flags.LOWER_END) & (rows["other_problem"] == "")
    efficiency = _signed(efficiency, np.select([at_least, rows["searched"]], ["≥ ", "≤ "], ""))
    metrics = {name: beside(rows, own, "label", "seed") for name, own in view.metrics.items()}
    return [
        means("risk", rows["risk"], rows["se"], marked),
        numbers("unseen", [float(f"{each:.2g}") for each in rows["unseen"]]),
        estimates(f"minus {' or '.join(references)}", difference, rows["diff_se"] * ~rounding),
        efficiency.marked(rows["optimal_flag"]),
        *(means(name, own["value"], own["se"], own["flag"]) for name, own in metrics.items()),
        texts("verdict", rows["verdict"].str.replace("_", " ")),
    ]


def _signed(column: Column, signs: Iterable[str]) -> Column:
    """With a sign such as "≥ " before each entry that is not blank."""
    pairs = zip(signs, column.entries, strict=True)
    return replace(column, entries=[entry and sign + entry for sign, entry in pairs])


def _ratio(value: float, se: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f} ± {se:.3f}"


def _roles(bounds: pd.DataFrame) -> "pd.Series[str]":
    """What each row of a view's `bounds` is, with its prior if that is not the cell's."""
    roles = bounds["applies_to"].replace("bayes", "Bayes") + " bound"
    roles = roles.mask(bounds["certified"].notna(), "certified " + roles)
    roles = roles.mask(bounds["numerical"], "numerical " + roles)
    roles = roles.mask(bounds["flag"] == flags.UNBIASED_ONLY, "numerical bound if unbiased")
    roles = roles.mask(bounds["kind"] == "limit", "limit, no bound")
    prior = bounds["other_prior"].str.replace("_", " ")
    roles = roles.mask(prior != "", roles + " (" + prior + ")")
    return roles.mask(bounds["claim"], "claim").mask(bounds["above"] != "", "upper claim")


def _under(optimal: pd.DataFrame) -> "pd.Series[str]":
    """An optimum is the minimax risk only if its prior is least favourable."""
    kinds = optimal["minimax"].map({True: "minimax", False: "Bayes"})
    kinds = kinds.mask(optimal["flag"] == flags.LOWER_END, "lower end").astype(str)
    return kinds + " (" + optimal["truth"].str.replace("_", " ") + ")"


def _status(rows: pd.DataFrame) -> "pd.Series[str]":
    return standing(rows).mask(rows["claim"], "claim").rename("status")


def _by_cell(view: View, title: str, rows: pd.DataFrame, own: list[Column]) -> Sheet:
    """With each row's cell, and its seed if there are several, in front."""
    keys = parameters(view.cells.loc[rows["cell"][:MOST_ROWS], view.telling])
    if "seed" in rows and rows["seed"].nunique() > 1:
        keys.append(replace(texts("seed", rows["seed"][:MOST_ROWS]), is_key=True))
    return Sheet(title, keys + own, len(rows))
