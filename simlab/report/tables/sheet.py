"""A table for people to read, in the terminal, on the page or in a paper."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import pandas as pd

from simlab.report.view.flags import (
    FAILED,
    FOOTNOTES,
    LOWER_END,
    MARKS,
    NO_ERROR,
    NO_MEAN,
    SEARCHED,
)
from simlab.report.view.frames import Record, is_numeric, records
from simlab.report.view.labels import unset_label
from simlab.report.view.words import is_blank, number, with_error

MOST_ROWS = 2000
UNRELIABLE = "unreliable"
"""Stands in place of a mean that cannot be trusted."""

Notation = Callable[[float, float], str]
_PLUS_MINUS: Iterable[Notation] = repeat(with_error)


@dataclass(frozen=True)
class Column:
    """Entries that are `numeric` were formatted here. Any others may be users' text.

    `names` are what a user may call it when choosing columns.
    """

    header: str
    entries: list[str]
    numeric: bool = False
    bold: Collection[int] = ()
    is_key: bool = False
    names: tuple[str, ...] = ()

    def marked(self, flags: Iterable[str]) -> "Column":
        both = zip(self.entries, flags, strict=True)
        return replace(
            self, entries=[entry and entry + MARKS.get(flag, "") for entry, flag in both]
        )


@dataclass
class Sheet:
    """The first rows of a table of `total` rows, without its empty columns."""

    title: str
    columns: list[Column]
    total: int
    note: str = ""

    def __post_init__(self) -> None:
        self.columns = [column for column in self.columns if any(column.entries)]

    @property
    def keys(self) -> list[Column]:
        """The first columns, which say which row it is."""
        return [column for column in self.columns if column.is_key]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.entries for column in self.columns), strict=True))

    @property
    def footnotes(self) -> list[str]:
        text = "".join("".join(column.entries) for column in self.columns if column.numeric)
        notes = [note for flag, note in FOOTNOTES.items() if MARKS[flag] in text]
        return [self.note, *notes] if self.note else notes


def texts(header: str, values: Iterable[Any]) -> Column:
    return Column(header, ["" if is_blank(value) else str(value) for value in values])


def numbers(header: str, values: Iterable[Any]) -> Column:
    return Column(header, list(map(number, values)), numeric=True)


def estimates(
    header: str, values: Iterable[float], errors: Iterable[float], notation: Notation = with_error
) -> Column:
    return Column(header, list(map(notation, values, errors)), numeric=True)


def means(
    header: str,
    values: Iterable[float],
    errors: Iterable[float],
    flags: Collection[str],
    notations: Iterable[Notation] = _PLUS_MINUS,
) -> Column:
    """Estimates with their flags' marks, and with words in place of what a heavy tail spoils."""

    def entry(value: float, se: float, flag: str, notation: Notation) -> str:
        if flag == FAILED:
            return FAILED
        if flag == NO_ERROR:
            return f"{value:.3g} ± ?"
        if flag == SEARCHED:
            return f"≥ {notation(value, se)}"
        return UNRELIABLE if flag == NO_MEAN else notation(value, se)

    entries = list(map(entry, values, errors, flags, notations))
    return Column(header, entries, numeric=True).marked(flags)


def parameters(cells: pd.DataFrame) -> list[Column]:
    """A key for each. A cell that lacks one is described in words, where there are any."""
    columns = []
    for name in cells.columns:
        values, unset = cells[name], unset_label(name)
        if values.isna().any() and not unset.startswith("default "):
            columns.append(texts(name, [number(value) or unset for value in values]))
        else:
            columns.append((numbers if is_numeric(values) else texts)(name, values))
    return [replace(column, is_key=True, names=(column.header,)) for column in columns]


def optima(rows: pd.DataFrame, notations: Iterable[Notation] = _PLUS_MINUS) -> Column:
    """Rows of `optimal`: each a value, a lower end, or a bracket's ends with their errors."""

    def entry(row: Record, notation: Notation) -> str:
        value = notation(row["risk"], row["se"])
        lower, upper = (notation(row[end], row[f"{end}_se"]) for end in ("lower", "upper"))
        if row["flag"] == LOWER_END:
            return f"≥ {value if row['converged'] else lower}"
        return value and (value if row["converged"] else f"[{lower}, {upper}]")

    entries = list(map(entry, records(rows), notations))
    return Column("optimal risk", entries, numeric=True, names=("optimal", "optimal risk")).marked(
        rows["flag"]
    )
