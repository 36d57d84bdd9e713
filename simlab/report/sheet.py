"""A table for people to read, in the terminal, on the page or in a paper."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from simlab.report import points
from simlab.report.labels import records, unset_label
from simlab.report.layout import is_numeric
from simlab.report.words import is_blank, number, with_error

MOST_ROWS = 2000
OPTIMAL_MARKS = {points.UNCONVERGED: "†", points.BRACKETED: "‡", points.LOWER_END: "§"}
UNCOVERED, CERTIFIED, REFUTED, UNSEEN = "¶", "ᶜ", "ˣ", "ᵘ"
FOOTNOTES = {
    "†": "The optimal risk has not converged, and is known only between its two ends.",
    "‡": "The optimal risk is known only between two proven ends.",
    "§": "The optimum is that of an easier problem, and so only a lower end.",
    UNCOVERED: "Neither the bound nor the optimum applies to this risk.",
    CERTIFIED: "Certified by simulation, not proven.",
    REFUTED: "A risk contradicts this bound.",
    UNSEEN: "Failures too rare to have been met could add over 10% to this risk.",
}


@dataclass(frozen=True)
class Column:
    """Entries that are `numeric` were formatted here. Any others may be users' text."""

    header: str
    entries: list[str]
    numeric: bool = False
    bold: Collection[int] = ()

    def marked(self, marks: Iterable[str]) -> "Column":
        both = zip(self.entries, marks, strict=True)
        return replace(self, entries=[entry and entry + mark for entry, mark in both])


@dataclass(frozen=True)
class Sheet:
    """The first rows of a table of `total` rows. The first `keys` columns say which row it is."""

    name: str
    title: str
    columns: list[Column]
    total: int
    keys: int = 0
    note: str = ""

    @classmethod
    def of(cls, name: str, title: str, columns: Iterable[Column], total: int) -> "Sheet":
        return cls(name, title, [column for column in columns if any(column.entries)], total)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.entries for column in self.columns), strict=True))

    @property
    def footnotes(self) -> list[str]:
        text = "".join("".join(column.entries) for column in self.columns if column.numeric)
        marks = [f"{mark} {note}" for mark, note in FOOTNOTES.items() if mark in text]
        return [self.note, *marks] if self.note else marks


def texts(header: str, values: Iterable[Any]) -> Column:
    return Column(header, ["" if is_blank(value) else str(value) for value in values])


def numbers(header: str, values: Iterable[Any]) -> Column:
    return Column(header, [number(value) for value in values], numeric=True)


def estimates(
    header: str,
    values: Iterable[float],
    errors: Iterable[float],
    style: Callable[[float, float], str] = with_error,
) -> Column:
    return Column(header, [style(*pair) for pair in zip(values, errors, strict=True)], numeric=True)


def parameters(cells: pd.DataFrame) -> list[Column]:
    """A column for each. A cell that lacks one is described in words, where there are any."""
    columns = []
    for name, values in cells.items():
        unset = unset_label(str(name))
        if values.isna().any() and not unset.startswith("default "):
            columns.append(texts(str(name), [number(value) or unset for value in values]))
        else:
            columns.append((numbers if is_numeric(values) else texts)(str(name), values))
    return columns


def optima(rows: pd.DataFrame, style: Callable[[float, float], str] = with_error) -> Column:
    """Rows of `optimal`: each a value, a lower end, or a bracket's ends with their errors."""
    entries = []
    for row, flag in zip(records(rows), points.optimal_flags(rows), strict=True):
        lower, upper = (style(row[end], row[f"{end}_se"]) for end in ("lower", "upper"))
        value = style(row["risk"], row["se"]) if row["converged"] else f"[{lower}, {upper}]"
        if flag == points.LOWER_END:
            value = f"≥ {value if row['converged'] else lower}"
        entries.append(value + OPTIMAL_MARKS.get(flag, ""))
    return Column("optimal risk", entries, numeric=True)
