"""A study's figures, each with its caption."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simlab.base.errors import BadInput, unknown
from simlab.report import points as sources
from simlab.report.drawing import Panel, Styles, draw_cloud, draw_curves, draw_ladders
from simlab.report.labels import counted, in_words, shared_settings, shortened, symbol
from simlab.report.layout import (
    Chart,
    cell_table,
    charts,
    chosen_parameters,
    is_numeric,
    telling_parameters,
)
from simlab.report.style import BEST_BOUND, styles
from simlab.study.grid import is_list
from simlab.study.results import Results

Kind = Literal["risk", "efficiency", "bounds", "tuning", "overview"]

FEW_BOUNDS = 3
MOST_LADDERS = 6
MOST_TUNINGS = 4
MOST_TUNING_PANELS = 6
_BANDS = "Bands are 95% intervals."


@dataclass(frozen=True)
class Illustration:
    """A figure that is drawn only when it is wanted."""

    caption: str
    draw: Callable[[], Figure]
    cells: int = 0


def plot(results: Results, kind: Kind = "risk", *, x: str | None = None, **where: Any) -> Figure:
    """Draw a study, on axes and panels chosen to suit it.

    Parameters
    ----------
    kind
        `risk`: bounds, the optimal risk and estimators. `efficiency`: the optimal risk over each
        estimator's. `bounds`: how much of the risk each bound reaches. `tuning`: a swept estimator
        against its parameter. `overview`: every cell's risks over its best bound.
    x
        The parameter to put along the axis.
    where
        The cells to draw, as in `alpha=1` or `d=[2, 4]`.

    Examples
    --------
    >>> import simlab
    >>> figure = plot(simlab.run(model="gaussian_mean", n=[10, 100, 1000], reps=500, n_jobs=1))
    >>> figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()
    ('n', 'log')
    """
    gallery = Gallery(results, x, where)
    if kind not in gallery.kinds:
        raise unknown("kind of figure", kind, gallery.kinds)
    first = next(gallery.kinds[kind](), None)
    if first is None:
        raise BadInput(f"These results have nothing to draw as {kind!r}: {_NEEDS[kind]}.")
    if kind in ("risk", "efficiency", "bounds") and first.cells < len(gallery.cells):
        warnings.warn(
            f"This figure shows {first.cells:,} of {len(gallery.cells):,} cells. Choose others by "
            f"their parameters: {', '.join(telling_parameters(gallery.cells, gallery.chosen))}.",
            stacklevel=2,
        )
    return first.draw()


_NEEDS = {
    "risk": "no bound or risk is finished",
    "efficiency": "it needs an estimator, and the optimal risk or a bound that covers it",
    "bounds": "it needs a sweep, and proven bounds beside a risk that they cover",
    "tuning": "it needs an estimator with a swept parameter, as in {'use': f, 'k': [1, 2]}",
    "overview": "it needs risks and proven bounds that cover them",
}


class Gallery:
    """The figures of each kind, the one with the most cells first."""

    def __init__(
        self, results: Results, x: str | None = None, where: dict[str, Any] | None = None
    ) -> None:
        self.results = results
        self.cells = _select(cell_table(results), where or {})
        self.chosen = chosen_parameters(results, self.cells)
        self.points = sources.risk_points(results)
        self.charts = charts(self.cells, self.chosen, x)
        if x is not None and self.charts[0].x != x:
            swept = [
                n for n in self.cells if is_numeric(self.cells[n]) and self.cells[n].nunique() > 1
            ]
            raise BadInput(
                f"No curve runs along x={x!r} here. The numbers that vary are: "
                f"{', '.join(map(str, swept)) or 'none'}."
            )
        self.kinds: dict[str, Callable[[], Iterator[Illustration]]] = {
            "risk": self.risks,
            "efficiency": self.efficiencies,
            "bounds": self.tightness,
            "tuning": self.tunings,
            "overview": self.overview,
        }

    def styles(self, cells: pd.DataFrame) -> Styles:
        """Alike in all figures of these cells' models. The main curves get the first colours."""
        related = self.cells.index[self.cells["model"].isin(cells["model"])]
        points = self.points[self.points["cell"].isin(related)]
        return styles(points.sort_values("minor", kind="stable"))

    @property
    def shows_every_cell(self) -> bool:
        return all(len(_thinned(chart).cells) == len(chart.cells) for chart in self.charts)

    def risks(self) -> Iterator[Illustration]:
        for chart in self.charts:
            points = _within(self.points, chart)
            lead = "Bounds and risks." if self.results.verdicts.size else "Bounds."
            if chart.x:
                points, remark = _uncrowded(points)
                lead += remark
            yield from self._illustrate(chart, points, "risk", lead + self._bayes_bounds(points))

    def efficiencies(self) -> Iterator[Illustration]:
        exact = sources.efficiency_points(self.results)
        assured = sources.guaranteed_points(self.results)
        competitors = sources.competitors(self.results)
        for chart in self.charts:
            points, label = _within(exact, chart), "efficiency"
            lead = "Efficiency: the optimal risk over the estimator's risk."
            if 2 * points["cell"].nunique() < _within(assured, chart)["cell"].nunique():
                points, label = _within(assured, chart), "best bound / risk"
                lead = "The best proven bound over the risk: the efficiency is at least this."
            rivals = _within(competitors, chart)["name"]
            if missing := list(rivals[~rivals.isin(points["name"])].unique()):
                lead += f" Not comparable, and not drawn: {in_words(missing)}."
            yield from self._illustrate(chart, points, label, lead, level=1)

    def tightness(self) -> Iterator[Illustration]:
        ratios = sources.tightness_points(self.results)
        for chart in self.charts:
            points = _within(ratios, chart)
            if chart.x and points["name"].nunique() > 1:
                optimal = points["cell"].isin(self.results.optimal["cell"]).all()
                risk = "optimal risk" if optimal else "least risk"
                lead = f"Each proven bound over the {risk} that it covers. At 1 it is attained."
                yield from self._illustrate(chart, points, f"bound / {risk}", lead, level=1)

    def tunings(self) -> Iterator[Illustration]:
        sweeps = sources.tuning_points(self.results)
        for (estimator, parameter), points in list(sweeps.items())[:MOST_TUNINGS]:
            cells = self.cells[self.cells.index.isin(points["cell"])]
            if len(cells):
                whole = Chart(cells, None, telling_parameters(cells, self.chosen))
                chart = whole.thinned(MOST_TUNING_PANELS)
                panels = [
                    Panel(title, points[points["cell"].isin(own.index)])
                    for title, own in chart.panels()
                ]
                draw = partial(draw_curves, panels, styles(points), (parameter, "risk"))
                lead = f"The risk of {estimator} against its parameter {parameter}. {_BANDS}"
                yield Illustration(_caption(lead, chart, whole), draw, len(chart.cells))

    def overview(self) -> Iterator[Illustration]:
        rows = sources.against_best_bound(self.results)
        rows = rows[rows["cell"].isin(self.cells.index) & (rows["ratio"] > 0)]
        optimal = rows["estimator"] == "optimal"
        names = shortened(rows["estimator"])
        points = pd.DataFrame(
            {
                "kind": np.where(optimal, "optimal", "estimator"),
                "name": names.mask(optimal, "optimal risk"),
                "x": rows["value"],
                "value": rows["ratio"],
                "flag": sources.verdict_flags(rows, self.results),
            }
        )
        if len(points):
            labels = ("best proven bound", "risk / best proven bound")
            draw = partial(
                draw_cloud, points, {**styles(points), **self.styles(self.cells)}, labels
            )
            cells = rows["cell"].nunique()
            caption = f"Every risk that a bound covers, in {cells:,} cells."
            if (points["value"] < 1).any():
                caption += " Errors are not drawn: a ratio under 1 is a violation only if crossed."
            yield Illustration(caption, draw, cells)

    def _illustrate(
        self, whole: Chart, points: pd.DataFrame, label: str, lead: str, level: float | None = None
    ) -> Iterator[Illustration]:
        """One figure, unless there is nothing to draw."""
        whole = Chart(whole.cells[whole.cells.index.isin(points["cell"])], whole.x, whole.facets)
        if not len(whole.cells):
            return
        chart, looks = _thinned(whole), self.styles(whole.cells)
        if chart.x:
            points = points.assign(x=points["cell"].map(chart.cells[chart.x]).astype(float))
        panels = [Panel(t, points[points["cell"].isin(own.index)]) for t, own in chart.panels()]
        if chart.x:
            options: dict[str, Any] = {"columns": chart.columns(), "level": level}
            draw = partial(draw_curves, panels, looks, (symbol(chart.x), label), **options)
        else:
            draw = partial(draw_ladders, panels, looks, label)
        if (points["high"] > points["low"]).any():
            lead += f" {_BANDS}" if chart.x else " Bars are 95% intervals."
        if (seeds := self.results.summary["seed"].nunique()) > 1:
            lead += f" Risks are means over up to {seeds} seeds."
        yield Illustration(_caption(lead, chart, whole), draw, len(chart.cells))

    def _bayes_bounds(self, points: pd.DataFrame) -> str:
        """Say which bounds are which, where bounds on two different risks share a figure."""
        bounds = self.results.bounds
        drawn = bounds["cell"].isin(points["cell"]) & bounds["bound"].isin(points["name"])
        bounds = bounds[drawn & bounds["proven"]]
        if bounds.groupby("cell")["applies_to"].nunique().max() != 2:
            return ""
        names = in_words(list(bounds["bound"][bounds["applies_to"] == "bayes"].unique()))
        return f" Bounds on the Bayes risk: {names}. The others bound the minimax risk."


def _select(cells: pd.DataFrame, where: dict[str, Any]) -> pd.DataFrame:
    for name, wanted in where.items():
        if name not in cells:
            raise unknown("parameter", name, cells.columns)
        matching = cells[name].isin(wanted if is_list(wanted) else [wanted])
        if not matching.any():
            present = in_words([str(value) for value in cells[name].dropna().unique()], most=12)
            raise BadInput(f"No cell has {name}={wanted!r}. Its values are: {present}.")
        cells = cells[matching]
    return cells


def _within(points: pd.DataFrame, chart: Chart) -> pd.DataFrame:
    return points[points["cell"].isin(chart.cells.index)]


def _thinned(chart: Chart) -> Chart:
    return chart.thinned() if chart.x else chart.thinned(MOST_LADDERS)


def _uncrowded(points: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The points worth a curve, and a sentence on the bounds if they are not all among them."""
    bounds = points[points["kind"] == "bound"]
    others = points[(points["kind"] != "bound") & ~points["minor"]]
    kept = bounds[bounds["flag"] != sources.UNCOVERED]
    if kept["name"].nunique() > FEW_BOUNDS:
        kept = kept[~kept["minor"]]
        if others["kind"].isin(["estimator", "optimal"]).any():
            largest = kept["value"] == kept.groupby("cell")["value"].transform("max")
            violated = kept["flag"] == sources.VIOLATED
            kept = kept[violated | kept.index.isin(kept[largest].drop_duplicates("cell").index)]
    names = list(kept["name"].unique())
    if len(names) > 1 and kept["cell"].is_unique:
        merged = pd.concat([others, kept.assign(name=BEST_BOUND)])
        return merged, f" The best proven bound is the largest of {in_words(names)}."
    left_out = list(bounds["name"][~bounds["name"].isin(names)].unique())
    remark = f" Weaker or inapplicable, and not drawn: {in_words(left_out, most=12)}."
    return pd.concat([others, kept]), remark if left_out else ""


def _caption(lead: str, chart: Chart, whole: Chart) -> str:
    sentences = [lead]
    if shared := shared_settings(chart.cells):
        sentences.append(f"Here {shared}.")
    if chart.x and (tied := chart.tied):
        sentences.append(f"Also varying: {in_words([symbol(name) for name in tied])}.")
    if len(chart.cells) < len(whole.cells):
        sentences.append(f"Shown: {len(chart.cells):,} of {counted(len(whole.cells), 'cell')}.")
    return " ".join(sentences)
