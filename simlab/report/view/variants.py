"""An estimator with values for its parameters: what it is called, and which of those are axes."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from simlab.base.errors import unknown
from simlab.report.view.frames import Record, records
from simlab.report.view.labels import shortened
from simlab.report.view.words import in_words
from simlab.study.request.grid import is_list

BEST = " (best)"
SPELLINGS = ["name", "label", "estimator", "method"]
"""The columns by which a user may name an estimator's rows."""


class Variant(NamedTuple):
    """`won` lists the tuned values of a winner, and `values` holds the other parameters."""

    method: str
    values: dict[str, Any]
    won: str

    @classmethod
    def of(cls, row: Record) -> "Variant":
        given = json.loads(row["parameters"] or "{}")
        values = {key: "None" if value is None else value for key, value in given.items()}
        tuned = row["tuned"].split(",") if row["role"] == "best" else []
        won = {key: values.pop(key) for key in tuned if key in values}
        return cls(row["method"], values, _listed(won))


def chosen_methods(rows: pd.DataFrame, estimators: Sequence[str] | None) -> pd.DataFrame:
    """The rows of these estimators, in their order, each with its short name as `method`.

    By default the standard estimator comes first, and so has the same colour in every study.
    """
    rows = rows.assign(method=shortened(rows["name"]))
    place = (rows["label"] != rows["reference"]).astype(float)
    if estimators is not None:
        place[:] = float("nan")
        for position, given in enumerate(estimators if is_list(estimators) else [estimators]):
            wanted = str(getattr(given, "__name__", given))
            if not (found := matching(rows, wanted)).any():
                raise unknown("estimator", wanted, rows["method"].unique())
            place[found] = position
    rows = rows.assign(place=place).dropna(subset="place")
    return rows.sort_values("place", kind="stable")


def matching(rows: pd.DataFrame, name: str) -> "pd.Series[bool]":
    """Which rows are those of the estimator that a user calls so."""
    return rows.filter(SPELLINGS).eq(name).any(axis="columns")


def asked_for(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The estimators as a study's runs list them. The longest list leads, and then the latest."""
    given = [sweep.get("estimators") or [] for run in reversed(runs) for sweep in run["settings"]]
    lists = sorted((each if is_list(each) else [each] for each in given), key=len, reverse=True)
    names = (
        str(entry.get("name", entry.get("use")) if isinstance(entry, Mapping) else entry)
        for entries in lists
        for entry in entries
    )
    return list(dict.fromkeys(names))


def in_order(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The rows of these estimators first, in this order."""
    place = pd.Series(len(names), rows.index)
    for position, name in enumerate(names):
        place[matching(rows, name)] = position
    return rows.assign(place=place).sort_values("place", kind="stable")


def without_rivals(rows: pd.DataFrame, is_asked: Callable[[str], bool]) -> pd.DataFrame:
    """A tuned estimator's winner, or its candidates if it has none or one is asked about."""
    asked = [keys for keys in rows["tuned"].unique() if any(map(is_asked, keys.split(",")))]
    decided = rows["method"].isin(rows["method"][rows["role"] == "best"])
    hidden = (decided & ~rows["tuned"].isin(asked)).map({True: "candidate", False: "best"})
    return rows[rows["role"] != hidden]


def with_names(
    rows: pd.DataFrame, is_asked: Callable[[str], bool] | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows with their `name`, `won` and `title`, and each one's values on the axes.

    The axes are the swept parameters of one estimator: the first of which one is asked about, or
    else the first that has any. Without `is_asked` there are none.
    """
    # Many rows share one variant, so each is read once.
    numbers = rows.groupby(["method", "role", "tuned", "parameters"], sort=False).ngroup()
    variants = list(map(Variant.of, records(rows[~numbers.duplicated()])))
    taken: dict[str, dict[str, set[Any]]] = defaultdict(lambda: defaultdict(set))
    for variant in variants:
        for key, value in variant.values.items():
            taken[variant.method][key].add(value)
    axes: list[str] = []
    if is_asked:
        swept = ([key for key in keys if len(keys[key]) > 1] for keys in taken.values())
        axes = max(swept, key=lambda keys: (any(map(is_asked, keys)), bool(keys)), default=[])

    def names(method: str, values: dict[str, Any], won: str) -> tuple[str, str, str]:
        if any(key in taken[method] and key not in values for key in axes):
            method += " (default)"
        fixed = {key: value for key, value in values.items() if key not in axes}
        title = _called(method, values) + (won and f" (best: {won})")
        return _called(method, fixed) + (won and BEST), won, title

    named = pd.DataFrame([names(*each) for each in variants], columns=["name", "won", "title"])
    points = pd.DataFrame([variant.values for variant in variants]).reindex(columns=axes)
    for key in points.select_dtypes(exclude="number").columns:
        points[key] = points[key].map(_text, na_action="ignore")
    rows = rows.assign(**{key: numbers.map(named[key]) for key in named.columns})
    return rows, points.loc[numbers].set_axis(rows.index)


def most_tuned(candidates: pd.DataFrame) -> str | None:
    """Of one estimator's tuned parameters, that with the most values, if it has several."""
    values = pd.DataFrame(map(json.loads, candidates["parameters"].unique()))
    counts = values.filter(candidates["tuned"].iloc[0].split(",")).nunique()
    return str(counts.idxmax()) if counts.max() > 1 else None


def with_winners(name: str, won: Iterable[str]) -> str:
    """
    >>> with_winners("mine (best)", ["clip=3", "clip=6", "clip=3"])
    'mine (best: clip=3 or clip=6)'
    """
    return name.replace(BEST, f" (best: {in_words(list(dict.fromkeys(won)), 4, 'or')})")


def tuned_names(won: "pd.Series[str]") -> str:
    return ", ".join(dict.fromkeys(re.findall(r"(\w+)=", " ".join(won.unique()))))


def tuned_values(won: "pd.Series[str]") -> "pd.Series[str]":
    return won.str.replace(r"\w+=", "", regex=True)


def _called(method: str, values: Mapping[str, Any]) -> str:
    return f"{method}({_listed(values)})" if values else method


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={_text(values[key])}" for key in sorted(values))


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
