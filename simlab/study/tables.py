"""The tables, derived from the findings."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.risk import QUANTILES
from simlab.montecarlo.verdicts import Risk, comparable, judge, judged_value
from simlab.study.efficiency import efficiency
from simlab.study.findings import Findings, Optimum, Row
from simlab.study.store import Store

Record = dict[str, Any]

_WHO = {"estimator": str, "label": str, "seed": int}
_RISK = {"risk": float, "se": float, "ci_low": float, "ci_high": float, "reps": int}
_EFFICIENCY = {"efficiency": float, "efficiency_se": float}
COLUMNS: dict[str, dict[str, type]] = {
    "cells": {"notes": str},
    "bounds": {"bound": str, "value": float, "applies_to": str, "proven": bool, "claim": bool}
    | {"certified": float, "detail": str, "reason": str},
    "risks": _WHO
    | _RISK
    | dict.fromkeys(QUANTILES, float)
    | {"diff": float, "diff_se": float, "reference": str}
    | _EFFICIENCY
    | {"truth": str, "precise": bool, "converged": bool, "route": str, "detail": str}
    | {"reason": str, "seconds": float},
    "optimal": {"seed": int}
    | _RISK
    | {"lower": float, "upper": float, "converged": bool, "exact": bool, "truth": str},
    "verdicts": _WHO
    | {"bound": str, "value": float, "risk": float, "se": float, "ratio": float, "verdict": str}
    | {"proven": bool, "claim": bool, "converged": bool},
    "summary": _WHO
    | _RISK
    | {"bound": str, "bound_value": float, "ratio": float, "verdict": str}
    | {"optimal": float, "optimal_se": float, "converged": bool}
    | _EFFICIENCY,
    "failures": _WHO | {"reason": str, "replay": str},
    "pending": _WHO | {"reps": int, "reps_wanted": int},
}
NAMES = (*COLUMNS, "claims")
RESERVED = {"cell"}.union(*COLUMNS.values())
_BLANK: dict[type, Any] = {str: "", float: math.nan, int: 0, bool: False}
_DTYPE: dict[type, Any] = {str: str, float: "float64", int: "int64", bool: "bool"}


def build_tables(store: Store, findings: list[Findings]) -> dict[str, pd.DataFrame]:
    """Every table, in an order that depends on the cells alone."""
    cells = _frame([{"cell": cell.id} | cell.parameters for cell in findings], {"cell": str})
    cells = cells.sort_values([*cells.columns[1:], "cell"])
    findings = [findings[position] for position in cells.index]
    cells = cells.reset_index(drop=True)

    records: dict[str, list[Record]] = {name: [] for name in COLUMNS}
    owners: dict[str, list[int]] = {name: [] for name in COLUMNS}
    for position, cell in enumerate(findings):
        for name, record in _records(store, cell, set(cells.columns)):
            records[name].append(record)
            owners[name].append(position)
    tables = {}
    for name, columns in COLUMNS.items():
        parameters = cells.take(np.array(owners[name], dtype=int)).reset_index(drop=True)
        tables[name] = pd.concat([parameters, _frame(records[name], columns)], axis=1)
    return tables | {"claims": _claims(tables["bounds"], tables["verdicts"])}


def _records(store: Store, cell: Findings, taken: set[str]) -> Iterator[tuple[str, Record]]:
    yield "cells", {"notes": "\n".join(cell.notes)}
    if cell.failure:
        yield "failures", {"reason": f"its bounds failed: {cell.failure['reason']}"}
    elif not cell.facts:
        yield "pending", {"label": "bounds"}
    for bounds, claimed in ((cell.bounds, False), (cell.claims, True)):
        for bound in bounds:
            yield "bounds", _bound(bound, claimed)
    for seed, optimum in cell.optima.items():
        # A truncation's optimal risk is a lower end for the whole problem, and gives no upper one.
        ends = {"upper": math.nan} if cell.truncated else {}
        yield "optimal", optimum.values | ends | {"seed": seed, "truth": _truth(optimum.risk)}
        who = {"estimator": "optimal", "label": "optimal", "seed": seed}
        # A wide bracket's midpoint means nothing; only its upper end can tell against a bound.
        settled = optimum.values["converged"]
        shown = optimum.values | ({} if settled else {"risk": optimum.values["upper"]})
        yield from _verdicts(cell, who | {"converged": settled}, shown, optimum.risk)
    for row in cell.rows:
        yield from _row_records(store, cell, row, taken)


def _row_records(
    store: Store, cell: Findings, row: Row, taken: set[str]
) -> Iterator[tuple[str, Record]]:
    request, result = row.request, row.result
    who: Record = {"estimator": request.estimator, "label": row.label, "seed": request.seed}
    for key, value in request.parameters.items():
        who[f"estimator_{key}" if key in taken or key in RESERVED else key] = value
    if row.reason:
        yield "risks", who | {"reason": row.reason}
    elif row.failure:
        yield "failures", who | {key: row.failure[key] for key in ("reason", "replay")}
    elif not result:
        yield "pending", who | dict(zip(("reps", "reps_wanted"), row.progress, strict=True))
    if not result:
        return
    optimum = cell.optima.get(request.seed)
    ratio, ratio_se = efficiency(store, optimum, row)
    measured = who | {key: result[key] for key in _RISK}
    measured |= {"efficiency": ratio, "efficiency_se": ratio_se}
    own_bracket = result.get("optimal", {}).get("converged", True)
    beside = _beside(optimum, row.risk)
    own_difference = 0.0 if row.label == request.reference else math.nan
    yield (
        "risks",
        measured
        | result["quantiles"]
        | {key: result.get(key, own_difference) for key in ("diff", "diff_se")}
        | {key: result[key] for key in ("precise", "detail", "seconds")}
        | {"reference": request.reference, "route": request.route, "truth": _truth(row.risk)}
        | {"converged": own_bracket and beside["converged"]},
    )
    yield from _verdicts(cell, who | {"converged": own_bracket}, result, row.risk)
    yield "summary", measured | _best_bound(cell, row.risk, result) | beside


def _bound(bound: Bound, claimed: bool) -> Record:
    return {
        "bound": bound.name,
        "value": bound.value,
        "applies_to": bound.applies_to,
        "proven": bound.proven and not bound.reason,
        "claim": claimed,
        "certified": math.nan if bound.certified is None else bound.certified,
        "detail": bound.detail,
        "reason": bound.reason,
    }


def _verdicts(
    cell: Findings, who: Record, measured: Record, risk: Risk
) -> Iterator[tuple[str, Record]]:
    common = who | {"risk": measured["risk"], "se": measured["se"]}
    for bounds, claimed in ((cell.bounds, False), (cell.claims, True)):
        for bound in bounds:
            value = judged_value(bound)
            judged = {
                "bound": bound.name,
                "value": value,
                "ratio": measured["risk"] / value if value > 0 else math.nan,
                "verdict": judge(risk, bound, claimed=claimed),
                "proven": bound.proven and not bound.reason,
                "claim": claimed,
            }
            yield "verdicts", common | judged


def _best_bound(cell: Findings, risk: Risk, measured: Record) -> Record:
    bounds = [b for b in cell.bounds if b.established and comparable(risk, b.covers, b.needs)]
    if not bounds:
        return {"verdict": "not_comparable"}
    best = max(bounds, key=judged_value)
    value = judged_value(best)
    ratio = measured["risk"] / value if value > 0 else math.nan
    return {"bound": best.name, "bound_value": value, "ratio": ratio, "verdict": judge(risk, best)}


def _beside(optimum: Optimum | None, risk: Risk) -> Record:
    if not optimum or not comparable(risk, optimum.risk.truths, optimum.risk.traits):
        return {"converged": True}
    values = optimum.values
    return {"optimal": values["risk"], "optimal_se": values["se"], "converged": values["converged"]}


def _truth(risk: Risk) -> str:
    return next(iter(risk.truths), "")


def _claims(bounds: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """For each claim, the largest constant by which it could be multiplied and still hold."""
    records = []
    for claim in sorted(set(bounds["bound"][bounds["claim"]])):
        rows = verdicts[verdicts["claim"] & (verdicts["bound"] == claim)]
        judged = rows[rows["verdict"] != "not_comparable"]
        # The optimal risk settles a cell; without it, an estimator's only limits the constant.
        optimal = (judged["estimator"] == "optimal") & judged["converged"]
        deciding = judged[optimal | ~judged["cell"].isin(judged["cell"][optimal])]
        failing = judged["cell"][judged["verdict"] == "violated"]
        unsure = deciding["cell"][deciding["verdict"] == "inconclusive"]
        record = {
            "bound": claim,
            "cells": judged["cell"].nunique(),
            "violated": failing.nunique(),
            "inconclusive": unsure[~unsure.isin(failing)].nunique(),
            "with_optimal": judged["cell"][optimal].nunique(),
        }
        if len(ratios := deciding.dropna(subset="ratio")):
            worst = ratios.iloc[int(ratios["ratio"].argmin())]
            record |= {"constant": worst["ratio"], "constant_se": worst["se"] / worst["value"]}
            record |= {"cell": worst["cell"]}
        records.append(record)
    counts = dict.fromkeys(("cells", "violated", "inconclusive", "with_optimal"), int)
    return _frame(
        records, {"bound": str} | counts | {"constant": float, "constant_se": float, "cell": str}
    )


def _frame(records: list[Record], columns: dict[str, type]) -> pd.DataFrame:
    """The fixed columns, typed even when there are no rows, and the parameters' columns."""
    fixed = {
        name: pd.Series([record.get(name, _BLANK[kind]) for record in records], dtype=_DTYPE[kind])
        for name, kind in columns.items()
    }
    shapes = sorted({tuple(record) for record in records}, key=lambda keys: (-len(keys), keys))
    names = dict.fromkeys(name for keys in shapes for name in keys if name not in columns)
    free = {name: _parameter([record.get(name) for record in records]) for name in names}
    return pd.DataFrame(fixed | free)


def _parameter(values: list[Any]) -> "pd.Series[Any]":
    """Parquet takes one type a column, so a mixture of numbers and text becomes text."""
    kinds = set(map(type, values))
    if kinds <= {int, float, type(None)}:
        return pd.Series(values, dtype="int64" if kinds == {int} else "float64")
    if kinds <= {bool, type(None)}:
        return pd.Series(values, dtype="bool" if kinds == {bool} else "boolean")
    return pd.Series([None if value is None else str(value) for value in values])
