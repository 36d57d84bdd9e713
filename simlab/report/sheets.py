"""Tables for people to read, on the page or in a paper: few columns, and rounded numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simlab.report import points
from simlab.report.labels import short_names, shortened
from simlab.report.layout import is_numeric
from simlab.report.words import is_blank, number, with_error
from simlab.study.results import Results

MOST_ROWS = 2000
VERDICTS = ("holds", "tight", "inconclusive", "violated", "not_comparable")
MARKS = {points.UNCONVERGED: "†", points.BRACKETED: "‡", points.TRUNCATED: "§"}
_FOOTNOTES = {
    "†": "The optimal risk has not converged, and is known only between its two ends.",
    "‡": "The optimal risk is known only between two proven ends.",
    "§": "The optimal risk is that of a truncation, and so a lower end for the whole problem.",
}


@dataclass(frozen=True)
class Column:
    """Entries that are `numeric` were formatted here. Any others may be users' text."""

    header: str
    entries: list[str]
    numeric: bool = False


@dataclass(frozen=True)
class Sheet:
    """The first rows of a table of `total` rows."""

    name: str
    title: str
    columns: list[Column]
    total: int

    @classmethod
    def of(cls, name: str, title: str, columns: Iterable[Column], total: int) -> "Sheet":
        return cls(name, title, [column for column in columns if any(column.entries)], total)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.entries for column in self.columns), strict=True))

    @property
    def footnotes(self) -> list[str]:
        ends = {entry[-1:] for column in self.columns if column.numeric for entry in column.entries}
        return [f"{mark} {note}" for mark, note in _FOOTNOTES.items() if mark in ends]


def texts(header: str, values: Iterable[Any]) -> Column:
    return Column(header, ["" if is_blank(value) else str(value) for value in values])


def numbers(header: str, values: Iterable[Any]) -> Column:
    return Column(header, [number(value) for value in values], numeric=True)


def estimates(
    header: str, values: Iterable[float], errors: Iterable[float], flags: Iterable[str] = ()
) -> Column:
    entries = [with_error(*pair) for pair in zip(values, errors, strict=True)]
    return _marked(Column(header, entries, numeric=True), flags)


class Sheets:
    """A study's readable tables. `cells` holds the parameters by which to name a cell."""

    def __init__(self, results: Results, cells: pd.DataFrame) -> None:
        self.results, self.cells = results, cells

    def __iter__(self) -> Iterator[Sheet]:
        sheets = (
            *(self._summary(), self._optimal(), self._bounds(), self._claims()),
            *(self._verdicts(), self._violated(), self._failures(), self._not_run()),
        )
        return (sheet for sheet in sheets if sheet.total)

    def _summary(self) -> Sheet:
        rows = self.results.summary[:MOST_ROWS]
        flags = points.with_optimal_flag(rows, self.results)
        columns = [
            texts("estimator", shortened(rows["label"])),
            estimates("risk", rows["risk"], rows["se"]),
            estimates("optimal risk", rows["optimal"], rows["optimal_se"], flags),
            estimates("efficiency", rows["efficiency"], rows["efficiency_se"], flags),
            numbers("best bound", rows["bound_value"]),
            texts("from", rows["bound"]),
            texts("verdict", rows["verdict"].str.replace("_", " ")),
        ]
        return self._sheet("summary", "Risks, with standard errors", self.results.summary, columns)

    def _optimal(self) -> Sheet:
        rows = self.results.optimal[:MOST_ROWS]
        columns = [
            estimates("optimal risk", rows["risk"], rows["se"], points.optimal_flags(rows)),
            *(numbers(f"{end} end", rows[end]) for end in ("lower", "upper")),
            texts("under", rows["truth"].str.replace("_", " ")),
            numbers("replicates", rows["reps"].where(~rows["exact"])),
        ]
        return self._sheet("optimal", "The optimal risk", self.results.optimal, columns)

    def _bounds(self) -> Sheet:
        bounds = self.results.bounds[self.results.bounds["reason"] == ""]
        cells = bounds.drop_duplicates("cell")[["cell"]]
        roles = bounds["applies_to"].replace("bayes", "Bayes").mask(~bounds["proven"], "no bound")
        roles = roles.mask(bounds["claim"], "claim")
        names = short_names(bounds["bound"].unique())
        columns = []
        for (name, role), own in bounds.groupby([bounds["bound"], roles], sort=False):
            values = cells["cell"][:MOST_ROWS].map(own.set_index("cell")["value"])
            plain = role == "minimax" and not (roles == "Bayes").any()
            columns.append(numbers(names[str(name)] + ("" if plain else f" ({role})"), values))
        return self._sheet("bounds", "Lower bounds", cells, columns)

    def _claims(self) -> Sheet:
        rows = self.results.claims
        constants = estimates("largest constant", rows["constant"], rows["constant_se"])
        # Without the optimal risk in every cell, the constant is only limited from above.
        signs = np.where(rows["with_optimal"] < rows["cells"], "≤ ", "")
        entries = [
            entry and sign + entry for sign, entry in zip(signs, constants.entries, strict=True)
        ]
        columns = [
            texts("claim", shortened(rows["bound"])),
            numbers("cells", rows["cells"]),
            numbers("refuted", rows["violated"]),
            numbers("undecided", rows["inconclusive"]),
            numbers("with the optimal risk", rows["with_optimal"]),
            replace(constants, entries=entries),
        ]
        return Sheet.of("claims", "Claims", columns, len(rows))

    def _verdicts(self) -> Sheet:
        verdicts = self.results.verdicts
        verdicts = verdicts[verdicts["proven"] | verdicts["claim"]]
        counts = verdicts.groupby(["claim", "bound", "verdict"]).size().unstack(fill_value=0)
        rows = counts.reindex(columns=VERDICTS, fill_value=0).reset_index()
        columns = [
            texts("bound", shortened(rows["bound"])),
            texts("kind", rows["claim"].map({True: "claim", False: "proven"})),
            *(numbers(verdict.replace("_", " "), rows[verdict]) for verdict in VERDICTS),
        ]
        return Sheet.of("verdicts", "Comparisons of a risk with a bound", columns, len(rows))

    def _violated(self) -> Sheet:
        verdicts = self.results.verdicts
        violated = verdicts[verdicts["verdict"] == "violated"].sort_values("risk", kind="stable")
        violated = violated.drop_duplicates(["cell", "bound"]).sort_index()
        violated = violated.sort_values(["claim", "bound"], kind="stable")
        rows = violated[:MOST_ROWS]
        flags = points.with_optimal_flag(rows, self.results).where(rows["estimator"] == "optimal")
        columns = [
            texts("bound", shortened(rows["bound"])),
            texts("kind", rows["claim"].map({True: "claim", False: "proven"})),
            numbers("value", rows["value"]),
            texts("refuted by", shortened(rows["label"])),
            estimates("risk", rows["risk"], rows["se"], flags),
        ]
        return self._sheet("violated", "Where a bound or a claim fails", violated, columns)

    def _failures(self) -> Sheet:
        rows = self.results.failures[:MOST_ROWS]
        columns = [
            texts("estimator", rows["label"]),
            *(texts(k, rows[k]) for k in ("reason", "replay")),
        ]
        return self._sheet("failures", "Failed rows", self.results.failures, columns)

    def _not_run(self) -> Sheet:
        risks, bounds = self.results.risks, self.results.bounds.rename(columns={"bound": "label"})
        refused = pd.concat([table[["label", "reason", "cell"]] for table in (risks, bounds)])
        counts = refused[refused["reason"] != ""].groupby(["label", "reason"])["cell"].nunique()
        rows = counts.reset_index()[:MOST_ROWS]
        columns = [
            texts("name", shortened(rows["label"])),
            numbers("cells", rows["cell"]),
            texts("reason", rows["reason"]),
        ]
        return Sheet.of("not_run", "Estimators and bounds that do not apply", columns, len(counts))

    def _sheet(self, name: str, title: str, table: pd.DataFrame, columns: list[Column]) -> Sheet:
        """With each row's cell, and its seed if there are several, in front."""
        cells = self.cells.loc[table["cell"][:MOST_ROWS]]
        place = [(numbers if is_numeric(cells[k]) else texts)(str(k), cells[k]) for k in cells]
        if "seed" in table and table["seed"].nunique() > 1:
            place.append(texts("seed", table["seed"][:MOST_ROWS]))
        return Sheet.of(name, title, [*place, *columns], len(table))


def _marked(column: Column, flags: Iterable[str]) -> Column:
    entries = list(column.entries)
    for position, flag in enumerate(flags):
        if entries[position] and flag in MARKS:
            entries[position] += MARKS[flag]
    return replace(column, entries=entries)
