"""The tables as points to draw: one row for each cell and curve, with seeds pooled.

Every frame has the columns `cell`, `kind`, `name`, `value`, `low`, `high`, `flag` and `won`.
"""

from typing import Any

import numpy as np
import pandas as pd

from simlab.report.view import flags
from simlab.report.view.frames import among, beside, pooled
from simlab.report.view.labels import IF_UNBIASED, limit_label
from simlab.report.view.view import View

KINDS = ("estimator", "optimal", "bound", "claim", "limit")
Z = 1.96


def risk_points(view: View) -> pd.DataFrame:
    """Estimators, optimal risks, bounds, claims and limits.

    `key` is the name by which a user asks for a curve. `misleads` marks an optimum or a bound
    that does not bound the risks of its cell, and so may lie above them.
    """
    risks = pooled(view.competitors.dropna(subset="risk"), "name")
    ends = {
        end: risks["risk"] + (risks[f"ci_{end}"] - risks["risk"]) / np.sqrt(risks["seeds"])
        for end in ("low", "high")
    }
    estimators = as_points(risks, risks["risk"], misleads=False, **ends)

    # A bracket's width does not shrink with the number of seeds.
    rows = view.mean_optimal.assign(kind="optimal", name="optimal risk")
    optima = as_points(rows, rows["risk"], low=rows["ci_low"], high=rows["ci_high"], key="optimal")
    optima["misleads"] = _misleads(optima, view.competitors, view.competitors["optimal"].notna())

    rows, kinds = view.bounds, view.bounds["kind"]
    claims = rows["name"] + np.where(rows["above"] == "", " (claim)", " (claimed upper bound)")
    names = rows["name"].mask(kinds == "claim", claims)
    names = names.mask(kinds == "limit", names.map(limit_label))
    names = names.mask(rows["flag"] == flags.UNBIASED_ONLY, names + IF_UNBIASED)
    own = {"key": rows["name"], "bound": rows["bound"], "proven": rows["proven"]}
    own["numerical"] = rows["numerical"]
    bounds = as_points(rows, rows["quoted"], name=names, **own)
    # A minimax bound may cover an equivariant estimator, and yet lie above a Bayes risk.
    misleads = _misleads(bounds, view.verdicts, view.verdicts["covered"], "bound")
    # A bound for the whole problem may well lie above the risks of its truncation.
    elsewhere = risks[risks["other_problem"] != ""].sort_values("risk").drop_duplicates("cell")
    misleads |= beside(bounds, elsewhere)["risk"] < bounds["value"]
    bounds["misleads"] = misleads & (kinds == "bound")
    return pd.concat([estimators, optima, bounds], ignore_index=True)


def efficiency_points(view: View) -> pd.DataFrame:
    """The optimal risk over each estimator's."""
    rows = view.mean_risks(_of_one_problem(view).dropna(subset="efficiency"))
    margin = Z * rows["efficiency_se"] + rows["slack"] * rows["efficiency"]
    # Between proven ends the error is the whole half-width, and no multiple of it is needed.
    noise = np.minimum(rows["efficiency"] * rows["se"] / rows["risk"], rows["efficiency_se"])
    proven = among(rows, view.optimal.query("upper_from != ''"))
    margin = margin.mask(proven, rows["efficiency_se"] + (Z - 1) * noise)
    flag = rows["optimal_flag"].mask(rows["searched"], flags.AT_MOST)
    return as_points(rows, rows["efficiency"], margin, flag=flag)


def guaranteed_points(view: View) -> pd.DataFrame:
    """The best bound over each estimator's risk: its efficiency is at least that."""
    rows = _of_one_problem(view).query("ratio > 0 and not searched")
    return _bound_over_risk(rows[~among(rows, view.unbiased_bounds, "bound")])


def tightness_points(view: View) -> pd.DataFrame:
    """Each bound over the optimal risk or, lacking that, the least risk that it covers."""
    rows = view.judged[(view.judged["flag"] != flags.LOWER_END) & (view.judged["ratio"] > 0)]
    names = rows["bound"].mask(
        among(rows, view.unbiased_bounds, "bound"), rows["bound"] + IF_UNBIASED
    )
    rows = rows.assign(other=rows["label"] != "optimal", name=names, won="")
    rows = rows.sort_values(["other", "risk"]).drop_duplicates(["cell", "bound", "seed"])
    return _bound_over_risk(rows)


def overview_points(view: View) -> pd.DataFrame:
    """Every seed's risk over its best bound, with that bound as `x`."""
    rows = view.against_best.query("ratio > 0")
    kinds = np.where(rows["label"] == "optimal", "optimal", "estimator")
    own = {name: rows[name] for name in ("proven", "numerical")}
    return as_points(rows, rows["ratio"], kind=kinds, x=rows["value"], **own)


def metric_points(view: View, metric: str) -> pd.DataFrame:
    rows = pooled(view.metrics[metric].dropna(subset="value"), "name")
    return as_points(rows, rows["value"], Z * rows["se"])


def as_points(rows: pd.DataFrame, value: Any, margin: Any = 0.0, **columns: Any) -> pd.DataFrame:
    """Points at `value` ± `margin`. Other columns are as given, or else as in the rows."""
    defaults = {"cell": "", "kind": "estimator", "name": "", "flag": "", "won": ""}
    points = {name: rows.get(name, default) for name, default in defaults.items()}
    points |= {"value": value, "low": value - margin, "high": value + margin}
    return pd.DataFrame(points | columns)


def _of_one_problem(view: View) -> pd.DataFrame:
    """The competitors, less those of another problem in a cell that has risks of its own."""
    rows = view.competitors
    is_own = rows["other_problem"] == ""
    return rows[is_own | ~is_own.groupby(rows["cell"]).transform("any")]


def _bound_over_risk(rows: pd.DataFrame) -> pd.DataFrame:
    rows = pooled(rows, "name")
    return as_points(rows, 1 / rows["ratio"], Z * rows["se"] / rows["risk"] / rows["ratio"])


def _misleads(
    floors: pd.DataFrame, risks: pd.DataFrame, covered: "pd.Series[bool]", *keys: str
) -> "pd.Series[bool]":
    """Whether each floor covers none of the risks beside it, or lies above one that it misses."""
    missed = risks.assign(covered=covered, risk=risks["risk"].mask(covered))
    found = missed.groupby(["cell", *keys]).agg({"covered": "any", "risk": "min"}).reset_index()
    found = beside(floors, found, *keys)
    return found["covered"].eq(False) | (found["risk"] < floors["value"])
