"""Small operations on the tables."""

from typing import Any

import numpy as np
import pandas as pd

Record = dict[Any, Any]

_POOLING: dict[str, Any] = {
    **dict.fromkeys(("flag", "optimal_flag"), "max"),
    **dict.fromkeys(("converged", "exact"), "all"),
    "won": lambda won: " or ".join(won.unique()),
}


def records(rows: pd.DataFrame) -> list[Record]:
    """As `to_dict("records")`, which is several times slower on a small table."""
    names = list(rows.columns)
    return [dict(zip(names, row, strict=True)) for row in rows.to_numpy(object).tolist()]


def among(rows: pd.DataFrame, others: pd.DataFrame, *keys: str) -> "pd.Series[bool]":
    """For each row, whether one of `others` has the same cell and keys."""
    own, theirs = (
        zip(*(table[key].tolist() for key in ("cell", *keys)), strict=True)
        for table in (rows, others)
    )
    return pd.Series(map(set(theirs).__contains__, own), rows.index, bool)


def beside(rows: pd.DataFrame, others: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """For each row, the one of `others` with the same cell and keys, or else NaN."""
    on = ["cell", *keys]
    return rows[on].merge(others, "left", on=on).set_axis(rows.index)


def pooled(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """The mean over the `seeds` of each cell and keys. Standard errors become those of the mean."""
    on = ["cell", *keys]
    if not rows.duplicated(on).any():
        return rows.assign(seeds=1)
    errors = list(rows.filter(regex="(^|_)se$").columns)
    grouped = rows.assign(**{name: rows[name] ** 2 for name in errors}).groupby(on, sort=False)
    how = {
        name: _POOLING.get(str(name), "mean" if column.dtype.kind == "f" else "first")
        for name, column in rows.drop(columns=on).items()
    }
    means = grouped.agg(how)
    means[errors] = np.sqrt(means[errors] / grouped[errors].count())
    return means.assign(seeds=grouped.size()).reset_index()


def is_numeric(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "if"


def varying(cells: pd.DataFrame) -> list[str]:
    return [name for name in cells.columns if cells[name].nunique(dropna=False) > 1]
