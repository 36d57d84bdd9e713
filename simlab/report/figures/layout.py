"""Which parameter goes along the axis, and which ones make the panels.

A study is any set of cells: a grid, several grids, tied parameters, a random design. It is covered
greedily by charts whose panels are curves, and what is left over are single cells.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simlab.report.view.cells import groups, separates, telling_parameters
from simlab.report.view.frames import is_numeric, records, varying
from simlab.report.view.labels import title, unset_label
from simlab.report.view.words import typeset

MOST_PANELS = 12
MOST_LADDERS = 6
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

    @property
    def panel_numbers(self) -> "pd.Series[int]":
        return groups(self.cells, self.facets)

    def placed(self, points: pd.DataFrame) -> pd.DataFrame:
        """The points in these cells, each with its `panel`, and its `x`: a number or a name."""
        points = points[points["cell"].isin(self.cells.index)]
        x: pd.Series[Any] = self.cells[self.x] if self.x else pd.Series(0, self.cells.index)
        if self.x and not _is_axis(x):
            names = [typeset(value) or unset_label(self.x) for value in x]
            x = pd.Series(pd.Categorical(names, list(dict.fromkeys(names))), x.index)
        return points.assign(panel=points["cell"].map(self.panel_numbers), x=points["cell"].map(x))

    def panels(self) -> list[tuple[str, pd.DataFrame]]:
        """Each panel's title and cells."""
        named = [name for name in self.cells.columns if name in self.facets]
        panels = self.cells.groupby(self.panel_numbers)
        return [(title(records(cells[:1])[0], named), cells) for _, cells in panels]

    def thinned(self, most: int | None = None) -> "Chart":
        """At most so many panels, spread evenly over each facet's values."""
        most = most or (MOST_PANELS if self.x else MOST_LADDERS)
        panels = self.panel_numbers
        ranks = {name: groups(self.cells, [name]) for name in self.facets}
        counts = {name: min(rank.nunique(), most) for name, rank in ranks.items()}
        kept = np.ones(len(panels), bool)
        while panels[kept].nunique() > most:
            kept = np.all([_evenly(ranks[name], count) for name, count in counts.items()], axis=0)
            counts[max(counts, key=counts.__getitem__)] -= 1
        # In a design that is no grid, few cells may have all the values that were kept.
        if 2 * panels[kept].nunique() <= most:
            kept = _evenly(panels, most)
        return replace(self, cells=self.cells[kept])

    def columns(self) -> int | None:
        """If the panels form a table of two facets or more, its width."""
        if len(self.facets) < 2:
            return None
        width, rows = (
            groups(self.cells, k).nunique() for k in (self.facets[-1:], self.facets[:-1])
        )
        full = width * rows == self.panel_numbers.nunique()
        return width if full and width <= 4 and rows <= 4 else None


def charts(cells: pd.DataFrame, chosen: Collection[str], x: str | None = None) -> list[Chart]:
    """Charts that hold every cell, the largest first. One with the single cells may come last."""
    if x and not _is_axis(cells[x]):
        # Names along the axis, among which may be "not set".
        others = [name for name in telling_parameters(cells, chosen) if name != x]
        return [Chart(cells, x, [name for name in others if separates(cells, [x], name)])]
    found: list[Chart] = []
    for _, family in cells.groupby("model", dropna=False) if len(cells) else ():
        left = family = family.dropna(axis="columns", how="all")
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


def _is_axis(values: "pd.Series[Any]") -> bool:
    return is_numeric(values) and bool(values.notna().all())


def _evenly(ranks: "pd.Series[int]", count: int) -> Any:
    return ranks.isin(np.linspace(0, ranks.max(), count).round()).to_numpy()


def _best_chart(cells: pd.DataFrame, chosen: Collection[str], x: str | None) -> Chart | None:
    """The chart with the most cells and then the longest curves, if any cells form a curve."""
    names = telling_parameters(cells, chosen)
    axes = [name for name in names if is_numeric(cells[name]) and x in (None, name)]

    def merit(chart: Chart) -> tuple[int, int, bool]:
        return len(chart.cells), -chart.panel_numbers.nunique(), chart.x == "n"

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
    panels = groups(cells, facets)
    alone = ~panels.duplicated(keep=False)
    # A corner of a grid may have one valid cell, which is best shown beside the other curves.
    if 2 * alone.sum() > panels[~alone].nunique():
        cells = cells[~alone]
    # A title names whatever is fixed in its panel, even if the other facets imply it.
    fixed = cells[others].groupby(panels).nunique(dropna=False).max() == 1
    titles = [name for name in varying(cells[others]) if fixed[name]]
    return Chart(cells, x, sorted(titles, key=lambda name: cells[name].nunique(dropna=False)))


def _follow(cells: pd.DataFrame, x: str, facets: list[str], tied: list[str]) -> bool:
    """Whether, within each panel, x tells the cells apart and the tied ones move steadily."""
    if not all(is_numeric(cells[name]) for name in tied):
        return False
    ordered = cells.sort_values(x)
    panels = groups(ordered, facets)
    steps = ordered[[x, *tied]].groupby(panels).diff().apply(np.sign)
    return bool((steps[x] != 0).all() and (steps.groupby(panels).nunique() <= 1).all(axis=None))


def _with_crossings(chart: Chart, family: pd.DataFrame) -> Chart:
    """Where two sweeps cross, the cell belongs to both."""
    if chart.tied:
        return chart
    lines = groups(family, [name for name in family.columns if name != chart.x])
    crossing = lines.isin(lines[chart.cells.index]) & np.isfinite(family[chart.x])
    return replace(chart, cells=family[crossing])
