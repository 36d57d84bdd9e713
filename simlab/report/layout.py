"""Which parameter goes along the axis, and which ones make the panels.

A study is any set of cells: a grid, several grids, tied parameters, a random design. It is covered
greedily by charts whose panels are curves, and what is left over are single cells.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simlab.report.labels import assignments, records, short_names, typeset, unset_label, varying
from simlab.report.words import is_blank
from simlab.study.results import Results

MOST_PANELS = 12
MOST_CHARTS = 8


@dataclass(frozen=True)
class Chart:
    """Cells that are drawn together: a curve along `x` in each panel or, without `x`, one cell."""

    cells: pd.DataFrame
    x: str | None
    facets: list[str]

    @property
    def tied(self) -> list[str]:
        """The parameters that change too, but are named by no axis and no title."""
        return [name for name in varying(self.cells) if name not in (self.x, *self.facets)]

    def panel_numbers(self) -> "pd.Series[int]":
        return _groups(self.cells, self.facets)

    def positions(self) -> "pd.Series[Any]":
        """Each cell's x: a number or, in the cells' order, a name."""
        assert self.x is not None
        values = self.cells[self.x]
        if is_numeric(values) and values.notna().all():
            return values.astype(float)
        names = pd.Series([typeset(value) or unset_label(self.x) for value in values], values.index)
        return names.astype(pd.CategoricalDtype(list(names.unique())))

    def panels(self) -> list[tuple[str, pd.DataFrame]]:
        """Each panel's title and cells."""
        groups = (cells for _, cells in self.cells.groupby(self.panel_numbers()))
        named = [name for name in self.cells.columns if name in self.facets]
        return [(title(records(cells[:1])[0], named), cells) for cells in groups]

    def thinned(self, most: int = MOST_PANELS) -> "Chart":
        """At most so many panels, spread evenly over each facet's values."""
        codes = {name: _groups(self.cells, [name]) for name in self.facets}
        counts = {name: min(int(code.max()) + 1, most) for name, code in codes.items()}
        cells = self.cells
        while _groups(cells, self.facets).nunique() > most:
            kept = [
                codes[name].isin(np.linspace(0, codes[name].max(), count).round())
                for name, count in counts.items()
            ]
            cells = self.cells[np.logical_and.reduce(kept)]
            counts[max(counts, key=counts.__getitem__)] -= 1
        # In a design that is no grid, few cells may have all the values that were kept.
        if 2 * _groups(cells, self.facets).nunique() <= most and len(cells) < len(self.cells):
            groups = _groups(self.cells, self.facets)
            cells = self.cells[groups.isin(np.linspace(0, groups.max(), most).round())]
        return Chart(cells, self.x, self.facets)

    def columns(self) -> int | None:
        """If the panels form a table of two facets or more, its width."""
        if len(self.facets) < 2:
            return None
        width, rows = (
            _groups(self.cells, k).nunique() for k in (self.facets[-1:], self.facets[:-1])
        )
        full = width * rows == _groups(self.cells, self.facets).nunique()
        return width if full and width <= 4 and rows <= 4 else None


def title(cell: dict[str, Any], names: list[str]) -> str:
    """
    >>> title({"p": 8, "df": None, "k": None}, ["p", "df", "k"]), title({"k": None}, ["k"])
    ('p = 8, Gaussian rows', 'default k')
    """
    names = [k for k in names if not (k == "h" and "prior" in names and is_blank(cell[k]))]
    parts = [unset_label(k) if is_blank(cell[k]) else assignments(cell, [k]) for k in names]
    telling = [part for part in parts if not part.startswith("default ")]
    return ", ".join(dict.fromkeys(telling or parts[:1]))


def cell_table(results: Results) -> pd.DataFrame:
    """The parameters, indexed by cell. Text that is all numbers, as a lone spike is, is numeric."""
    cells = results.cells.set_index("cell")[results.parameters]
    for name in cells.select_dtypes(exclude=["number", "bool"]):
        numbers = pd.to_numeric(cells[name], errors="coerce")
        if cells[name].dtype == object and numbers.count() == cells[name].count():
            cells[name] = numbers
        elif any(":" in str(value) for value in cells[name].unique()):
            cells[name] = cells[name].map(short_names(cells[name].dropna().unique()))
    return cells


def chosen_parameters(results: Results, cells: pd.DataFrame) -> set[str]:
    """Those that the user gave values to, as opposed to formulas and what follows from others."""
    sweeps = [sweep for run in results.runs for sweep in run["settings"]]
    designs = [sweep["cells"] for sweep in sweeps if "cells" in sweep]
    if not all(isinstance(design, list) for design in designs):
        return set(cells.columns)  # A file or a DataFrame may have set any of them.
    parts = [part for design in designs for part in design]
    return {"model", "input_version"} | {
        name
        for settings in sweeps + parts
        for name, value in settings.items()
        if name in cells and not (isinstance(value, str) and is_numeric(cells[name]))
    }


def is_numeric(column: "pd.Series[float]") -> bool:
    return column.dtype.kind in "if"


def telling_parameters(cells: pd.DataFrame, chosen: Collection[str]) -> list[str]:
    """The chosen parameters that vary, and as many others as it takes to tell the cells apart."""
    differing = varying(cells)
    names = [name for name in differing if name in chosen]
    for other in differing:
        if _groups(cells, [*names, other]).nunique() > _groups(cells, names).nunique():
            names.append(other)
    return [name for name in differing if name in names]


def charts(cells: pd.DataFrame, chosen: Collection[str], x: str | None = None) -> list[Chart]:
    """Charts that hold every cell, the largest first. One with the single cells may come last."""
    if x and not (is_numeric(cells[x]) and cells[x].notna().all()):
        # Names along the axis, among which may be "not set".
        others = [name for name in telling_parameters(cells, chosen) if name != x]
        return [Chart(cells, x, [k for k in others if _separates(cells, x, k)])]
    found: list[Chart] = []
    for family in _families(cells):
        left = family
        for _ in range(MOST_CHARTS):
            chart = _best_chart(left, {*chosen, x} if x else chosen, x)
            if chart is None:
                break
            left = left.drop(chart.cells.index)
            found.append(_with_crossings(chart, family))
    found = sorted(found, key=lambda chart: -len(chart.cells))[:MOST_CHARTS]
    single = cells.drop([cell for chart in found for cell in chart.cells.index])
    if len(single):
        found.append(Chart(single, None, telling_parameters(single, chosen)))
    return found


def _separates(cells: pd.DataFrame, x: str, name: str) -> bool:
    """Whether this parameter tells apart any cells that x does not."""
    return _groups(cells, [x, name]).nunique() > _groups(cells, [x]).nunique()


def _families(cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The cells of each model, with the parameters that it has."""
    for _, family in cells.groupby(_groups(cells, ["model"] if len(cells) else [])):
        yield family.dropna(axis="columns", how="all")


def _best_chart(cells: pd.DataFrame, chosen: Collection[str], x: str | None) -> Chart | None:
    """The chart with the most cells and then the longest curves, if any cells form a curve."""
    names = telling_parameters(cells, chosen)
    axes = [name for name in names if is_numeric(cells[name]) and x in (None, name)]

    def merit(chart: Chart) -> tuple[int, int, bool]:
        return len(chart.cells), -_groups(chart.cells, chart.facets).nunique(), chart.x == "n"

    best = max((_curves(cells, axis, names) for axis in axes), key=merit, default=None)
    return best if best and len(best.cells) else None


def _curves(cells: pd.DataFrame, x: str, names: list[str]) -> Chart:
    """The cells that lie on curves along x, with the parameters that x drags along left out."""
    cells = cells[np.isfinite(cells[x])]
    others = [name for name in varying(cells) if name in names and name != x]
    facets = others
    for name in sorted(others, key=lambda name: -cells[name].nunique()):
        fewer = [facet for facet in facets if facet != name]
        if _follow(cells, x, fewer, [other for other in others if other not in fewer]):
            facets = fewer
    groups = _groups(cells, facets)
    alone = groups.map(groups.value_counts()) == 1
    # A corner of a grid may have one valid cell, which is best shown beside the other curves.
    if 2 * alone.sum() > groups[~alone].nunique():
        cells = cells[~alone]
    # A title names whatever is fixed in its panel, even if the other facets imply it.
    fixed = cells[others].groupby(groups).nunique(dropna=False).max() == 1
    titles = [name for name in varying(cells[others]) if fixed[name]]
    return Chart(cells, x, sorted(titles, key=lambda name: cells[name].nunique(dropna=False)))


def _follow(cells: pd.DataFrame, x: str, facets: list[str], tied: list[str]) -> bool:
    """Whether, within each panel, x tells the cells apart and the tied ones move steadily."""
    if not all(is_numeric(cells[name]) for name in tied):
        return False
    ordered = cells.sort_values(x)
    groups = _groups(ordered, facets)
    steps = ordered[[x, *tied]].groupby(groups).diff().apply(np.sign)
    return bool((steps[x] != 0).all() and (steps.groupby(groups).nunique() <= 1).all(axis=None))


def _with_crossings(chart: Chart, family: pd.DataFrame) -> Chart:
    """Where two sweeps cross, the cell belongs to both."""
    if chart.tied:
        return chart
    fixed = [name for name in family.columns if name != chart.x]
    groups = _groups(family, fixed)
    crossing = groups.isin(groups[chart.cells.index]) & np.isfinite(family[chart.x])
    return Chart(family[crossing], chart.x, chart.facets)


def _groups(cells: pd.DataFrame, names: list[str]) -> "pd.Series[int]":
    """A number for each combination of these parameters, in their order."""
    if not names:
        return pd.Series(0, index=cells.index)
    return cells.groupby(list(dict.fromkeys(names)), dropna=False).ngroup()
