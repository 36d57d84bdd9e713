"""The tables as data frames, derived from the stored cells."""

import math
from collections.abc import Collection
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from simlab.montecarlo.verdicts import REFUTED
from simlab.study.store.store import Record
from simlab.study.tables.gather import StoredCell
from simlab.study.tables.lines import lines
from simlab.study.tables.schema import CLAIMS, COLUMNS, RESERVED

_BLANK: dict[type, Any] = {str: "", float: math.nan, int: 0, bool: False}


def build_tables(stored: list[StoredCell]) -> dict[str, pd.DataFrame]:
    """Every table, in an order that depends on the cells alone."""
    described = [{"cell": cell.id, "free": cell.parameters} for cell in stored]
    cells = pd.DataFrame(_columns(described, {"cell": str}, RESERVED, "model_"))
    if any(cell.older for cell in stored):
        cells["input_version"] = ["older" if cell.older else "current" for cell in stored]
    cells = cells.sort_values([*cells.columns[1:], "cell"])
    stored = [stored[position] for position in cells.index]
    parameters = {str(key): column.array for key, column in cells.items()}

    records: dict[str, list[Record]] = {name: [] for name in COLUMNS}
    owners: dict[str, list[int]] = {name: [] for name in COLUMNS}
    for position, cell in enumerate(stored):
        for name, record in lines(cell):
            records[name].append(record)
            owners[name].append(position)
    tables = {}
    for name, columns in COLUMNS.items():
        rows, taken = np.array(owners[name], dtype=int), RESERVED.union(parameters, columns)
        shared = {"model_" * (key in columns) + key: of[rows] for key, of in parameters.items()}
        own = _columns(records[name], columns, taken, "estimator_")
        tables[name] = pd.DataFrame(shared | own, copy=False)
    deciders = {cell.id: cell.record["optimal_estimator"] for cell in stored}
    return tables | {"claims": _claims(tables, deciders)}


def _claims(tables: dict[str, pd.DataFrame], deciders: dict[str, str]) -> pd.DataFrame:
    """For each claim, the constant by which it could be multiplied and just hold."""
    if not tables["bounds"]["claim"].any():
        return pd.DataFrame(_columns([], CLAIMS))
    bounds, verdicts = (tables[name][tables[name]["claim"]] for name in ("bounds", "verdicts"))
    bracketed = tables["optimal"].query("upper_from != '' and not converged")["cell"]
    records = []
    for name, above in sorted(set(zip(bounds["bound"], bounds["above"], strict=True))):
        own = verdicts[(verdicts["bound"] == name) & (verdicts["above"] == above)]
        judged = own[own["verdict"] != "not_comparable"]
        # The optimal risk settles a cell. Without it, an estimator's only limits the constant.
        optimal = (judged["estimator"] == "optimal") & judged["converged"]
        deciding = judged[optimal | ~judged["cell"].isin(judged["cell"][optimal])]
        failing = set(judged["cell"][judged["verdict"].isin(REFUTED)])
        unsure = set(deciding["cell"][deciding["verdict"] == "inconclusive"]) - failing
        record: Record = {"bound": name, "above": above, "cells": judged["cell"].nunique()}
        record |= {"violated": len(failing), "inconclusive": len(unsure)}
        record["with_optimal"] = judged["cell"][optimal].nunique()
        if len(ratios := deciding.dropna(subset="ratio")):
            worst = ratios.iloc[int((-ratios["ratio"] if above else ratios["ratio"]).argmin())]
            record |= {"constant": worst["ratio"], "constant_se": worst["se"] / worst["value"]}
            record["cell"] = worst["cell"]
        made = bounds[(bounds["bound"] == name) & (bounds["reason"] == "")]
        # A proven bracket confirms a claim below it. No replicates decide one inside it.
        by_ends = judged[(judged["estimator"] == "optimal") & judged["cell"].isin(bracketed)]
        if not failing and (by_ends["verdict"] != "holds").any():
            record["advice"] = "It lies inside the minimax risk's bracket, which cannot decide it."
        elif len(made) and not failing:
            settled = {*judged["cell"][optimal], *by_ends["cell"]}
            open_cells = set() if above else set(made["cell"]) - settled
            lacking = {deciders[cell] for cell in open_cells - set(tables["optimal"]["cell"])}
            truths = tables["risks"]["truth"][tables["risks"]["cell"].isin(own["cell"])]
            record["advice"] = _advice(
                record, made, truths, bool(open_cells), max(lacking, default="")
            )
        records.append(record)
    return pd.DataFrame(_columns(records, CLAIMS))


def _advice(
    claim: Record, made: pd.DataFrame, truths: "pd.Series[str]", is_open: bool, add: str
) -> str:
    """Advice on how to decide an unrefuted claim. `add` names an estimator that is missing."""
    if not claim["above"] and not made["covers"].any():
        return (
            "This prior is not least favourable, so its risks cannot decide a minimax claim. To "
            "claim a bound on the Bayes risk, return a simlab.Bound that covers the risks' truth."
        )
    if add:
        return f"Add {add} to the estimators: only the optimal risk can confirm a lower bound."
    if claim["inconclusive"]:
        return "Lower rtol, or raise reps: some risks are within their error of the claim."
    if not claim["cells"] and (truths == "hypotheses").any():
        return "Set at=worst: the average over a bound's hypotheses cannot decide a minimax claim."
    if not claim["cells"]:
        what = "is averaged over a truth that it covers" if len(truths) else "is finished"
        return f"No risk here {what}. Run an estimator under such a truth."
    if is_open:
        return "The optimal risk is not known closely in every cell, so there it is only unrefuted."
    return ""


def _columns(
    records: list[Record], types: dict[str, type], taken: Collection[str] = (), prefix: str = ""
) -> dict[str, Any]:
    """The fixed columns, typed even when there are no rows, and then the free ones.

    A free one whose name is `taken` gets the prefix.
    """

    def values(name: str, blank: Any) -> list[Any]:
        return list(map(dict.get, records, repeat(name), repeat(blank)))

    columns: dict[str, Any] = {}
    for name, kind in types.items():
        column = values(name, _BLANK[kind])
        columns[name] = (
            pd.Series(column, dtype=str).array if kind is str else np.array(column, kind)
        )
    frees = values("free", {})
    shapes = sorted(set(map(tuple, frees)), key=lambda keys: (-len(keys), keys))
    for name in dict.fromkeys(name for keys in shapes for name in keys):
        columns[prefix * (name in taken) + name] = _free([one.get(name) for one in frees])
    return columns


def _free(values: list[Any]) -> "pd.Series[Any]":
    """Parquet takes one type a column, so a mixture of numbers and text becomes text."""
    kinds = set(map(type, values))
    if kinds <= {int, float, type(None)}:
        return pd.Series(values, dtype="int64" if kinds == {int} else "float64")
    if kinds <= {bool, type(None)}:
        return pd.Series(values, dtype="bool" if kinds == {bool} else "boolean")
    return pd.Series([None if value is None else str(value) for value in values])
