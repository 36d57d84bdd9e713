"""A study's figures, each with its caption."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simlab.base.errors import BadInput
from simlab.report import curves as choice
from simlab.report import points as sources
from simlab.report.drawing import Panel, Styles, draw_cloud, draw_curves, draw_ladders
from simlab.report.labels import (
    axis_label,
    counted,
    in_words,
    loss_label,
    shared_settings,
    short_names,
    symbol,
    varying,
)
from simlab.report.layout import Chart, charts, is_numeric
from simlab.report.risk_functions import MOST_CELLS, draw_risk_functions, has_scalar_theta
from simlab.report.style import styles
from simlab.report.view import View
from simlab.study.results import Results

MOST_LADDERS = 6
MOST_TUNINGS = 4


@dataclass(frozen=True)
class Illustration:
    """A figure that is drawn only when it is wanted, on its own or into the axes `ax`."""

    caption: str
    draw: Callable[..., Figure]
    cells: int = 0


class Gallery:
    """The figures of each kind, the one with the most cells first. The arguments are `plot`'s."""

    def __init__(
        self,
        results: Results,
        x: str | None = None,
        estimators: Sequence[str] | None = None,
        curves: Sequence[str] | None = None,
        where: dict[str, Any] | None = None,
    ) -> None:
        self.view = view = View(results, estimators, x, where)
        self.curves, self.where = [curves] if isinstance(curves, str) else curves, where
        self.points = sources.risk_points(view)
        swept = varying(view.cells)
        self.charts = charts(view.cells, view.chosen, x if x in swept else None)
        if x is not None and (x not in swept or self.charts[0].x != x):
            raise BadInput(
                f"No curve runs along x={x!r} here. The parameters that vary are: "
                f"{', '.join(swept) or 'none'}."
            )
        self.kinds: dict[str, Callable[[], Iterator[Illustration]]] = {
            "risk": self.risks,
            "ratio": self.ratios,
            "efficiency": self.efficiencies,
            "bounds": self.tightness,
            "tuning": self.tunings,
            "overview": self.overview,
            "prior": self.priors,
        }
        self.metrics = {
            brief: partial(self.metric, name, brief)
            for name, brief in short_names(view.metrics["metric"].unique()).items()
        }

    def styles(self, cells: pd.DataFrame) -> Styles:
        """Alike in all figures of these cells' models."""
        related = self.view.cells.index[self.view.cells["model"].isin(cells["model"])]
        return styles(self.points[self.points["cell"].isin(related)])

    @cached_property
    def lead(self) -> str:
        """The kind that tells the curves apart best."""
        for chart, points, _ in self._risks[:1]:
            ratios = choice.relative(points)[0].query("kind != 'limit'")["value"]
            if chart.x and len(ratios) and choice.coincide(points):
                # One poor estimator would flatten the others' ratios, but not their efficiencies.
                flattened = ratios.max() > 4 and next(self.efficiencies(), None)
                return "efficiency" if flattened else "ratio"
        return "risk"

    @property
    def shows_every_cell(self) -> bool:
        return all(len(_thinned(chart).cells) == len(chart.cells) for chart in self.charts)

    def risks(self) -> Iterator[Illustration]:
        lead = "Bounds and risks." if len(self.view.verdicts) else "Bounds."
        for chart, points, remark in self._risks:
            yield from self._illustrate(chart, points, "risk", lead + remark)

    def ratios(self) -> Iterator[Illustration]:
        for chart, points, remark in self._risks:
            points, unit = choice.relative(points)
            points = points[points["kind"] != "limit"] if self.curves is None else points
            # The unit alone would be a level line.
            points = points[points.groupby("panel")["name"].transform("nunique") > 1]
            if chart.x:
                lead = f"Bounds and risks as multiples of one curve: {unit}.{remark}"
                yield from self._illustrate(chart, points, f"risk / {unit}", lead)

    def efficiencies(self) -> Iterator[Illustration]:
        exact = sources.efficiency_points(self.view)
        assured = sources.guaranteed_points(self.view)
        for chart in self.charts:
            points, label = _within(exact, chart), "efficiency"
            lead = "Efficiency: the optimal risk over the estimator's risk."
            if 2 * points["cell"].nunique() < _within(assured, chart)["cell"].nunique():
                points, label = _within(assured, chart), "best bound / risk"
                lead = "The best bound over the risk: the efficiency is at least this."
            rivals = _within(self.view.competitors, chart)["name"]
            if missing := list(rivals[~rivals.isin(points["name"])].unique()):
                lead += f" Not comparable, and not drawn: {in_words(missing)}."
            yield from self._illustrate(chart, points, label, lead, level=1)

    def tightness(self) -> Iterator[Illustration]:
        ratios = sources.tightness_points(self.view)
        for chart in self.charts:
            points = _within(ratios, chart)
            if chart.x and points["name"].nunique() > 1:
                optimal = points["cell"].isin(self.view.optimal["cell"]).all()
                risk = "optimal risk" if optimal else "least risk"
                lead = f"Each bound over the {risk} that it covers. At 1 it is attained."
                yield from self._illustrate(chart, points, f"bound / {risk}", lead, level=1)

    def metric(self, name: str, brief: str) -> Iterator[Illustration]:
        points = sources.metric_points(self.view, name)
        for chart in self.charts:
            lead = f"The mean of the metric {brief}."
            own = _within(points, chart)
            level = 1 if 0.5 < own["value"].max() <= 1 else None  # A share, such as a coverage.
            yield from self._illustrate(chart, own, brief, lead, level, loss=False)

    def tunings(self) -> Iterator[Illustration]:
        for estimator, parameter in self.view.tuned[:MOST_TUNINGS]:
            own = Gallery(self.view.results, parameter, [estimator], [], self.where)
            chart, points, _ = own._risks[0]
            lead = f"The risk of {estimator} against its tuned parameter {parameter}."
            yield from own._illustrate(chart, points, "risk", lead)

    def overview(self) -> Iterator[Illustration]:
        rows = sources.against_best_bound(self.view).query("ratio > 0")
        points = rows.assign(
            kind=np.where(rows["label"] == "optimal", "optimal", "estimator"),
            x=rows["value"],
            value=rows["ratio"],
            flag=sources.verdict_flags(rows, self.view),
        )
        if len(points):
            bound = f"best {sources.bound_kind(rows)} bound"
            looks = {**styles(points), **self.styles(self.view.cells)}
            cells = rows["cell"].nunique()
            caption = f"Every risk that a bound covers, in {cells:,} cells."
            if (points["value"] < 1).any():
                caption += " Errors are not drawn: a ratio under 1 is a violation only if crossed."
            draw = partial(draw_cloud, points, looks, (bound, f"risk / {bound}"))
            yield Illustration(caption, draw, cells)

    def priors(self) -> Iterator[Illustration]:
        view, scalar = self.view, has_scalar_theta(self.view.priors)
        for is_scalar, chosen in scalar.groupby(scalar):
            cells = view.cells[view.cells.index.isin(chosen.index)]
            whole = Chart(cells, None, varying(view.keys.loc[cells.index]))
            chart = whole.thinned(MOST_CELLS)
            label = _with_loss("risk", cells)
            draw = partial(draw_risk_functions, view, chart, self.styles(cells), label)
            lead = "The least favourable prior, under which the Bayes risk is the minimax risk."
            if len(view.risk_functions) and is_scalar:
                lead += " Above it, the risk at each θ. No curve's maximum is below the level line."
            yield Illustration(_caption(lead, chart, whole), draw, len(chart.cells))

    @cached_property
    def _risks(self) -> list[tuple[Chart, pd.DataFrame, str]]:
        """Each chart with the points to draw, and what its caption must say of them."""
        found = []
        for chart in self.charts:
            points = _within(self.points, chart)
            points, remark = points.assign(panel=points["cell"].map(chart.panel_numbers())), ""
            if self.curves is None:
                if chart.x in self.view.axes:
                    points = points[points["kind"] != "limit"]
                points, remark = choice.informative(points, along_axis=bool(chart.x))
            else:
                points = choice.chosen(points, self.curves)
            points = points.reset_index(drop=True)
            found.append((chart, points, self._what_is_bounded(points) + remark))
        return found

    def _illustrate(
        self,
        whole: Chart,
        points: pd.DataFrame,
        label: str,
        lead: str,
        level: float | None = None,
        loss: bool = True,
    ) -> Iterator[Illustration]:
        """One figure, unless there is nothing to draw."""
        whole = Chart(whole.cells[whole.cells.index.isin(points["cell"])], whole.x, whole.facets)
        if not len(whole.cells):
            return
        chart, looks = _thinned(whole), self.styles(whole.cells)
        label = _with_loss(label, chart.cells) if loss else label
        if chart.x:
            points = points.assign(x=points["cell"].map(chart.positions()))
        panels = [Panel(t, points[points["cell"].isin(own.index)]) for t, own in chart.panels()]
        if chart.x:
            options: dict[str, Any] = {"columns": chart.columns(), "level": level}
            draw = partial(draw_curves, panels, looks, (axis_label(chart.x), label), **options)
        else:
            draw = partial(draw_ladders, panels, looks, label.replace("\n", " "))
        if (points["high"] > points["low"]).any():
            joined = chart.x and is_numeric(points["x"])
            lead += f" {'Bands' if joined else 'Bars'} are 95% intervals."
        if (seeds := self.view.summary["seed"].nunique()) > 1:
            lead += f" Values are means over up to {seeds} seeds."
        yield Illustration(_caption(lead, chart, whole), draw, len(chart.cells))

    def _what_is_bounded(self, points: pd.DataFrame) -> str:
        """Which risk the optimum is, and which the bounds are for if they differ."""
        said, optimal, bounds = "", self.view.optimal, self.view.bounds
        optimal = optimal[optimal["cell"].isin(points["cell"][points["kind"] == "optimal"])]
        if len(optimal) and optimal["upper"].notna().all():
            risk = "the minimax risk" if optimal["minimax"].all() else "the prior's Bayes risk"
            said = f" The optimal risk is {risk}."
        bounds = bounds[sources.pairs(bounds, "bound").isin(sources.pairs(points, "name"))]
        if bounds.query("kind == 'bound'").groupby("cell")["applies_to"].nunique().max() == 2:
            names = in_words(list(bounds["bound"][bounds["applies_to"] == "bayes"].unique()))
            said += f" Bounds on the Bayes risk: {names}. The others bound the minimax risk."
        return said


def _with_loss(label: str, cells: pd.DataFrame) -> str:
    loss = loss_label(cells)
    return label + (loss and f"\n({loss})")


def _within(points: pd.DataFrame, chart: Chart) -> pd.DataFrame:
    return points[points["cell"].isin(chart.cells.index)]


def _thinned(chart: Chart) -> Chart:
    return chart.thinned() if chart.x else chart.thinned(MOST_LADDERS)


def _caption(lead: str, chart: Chart, whole: Chart) -> str:
    sentences = [lead]
    if shared := shared_settings(chart.cells):
        sentences.append(f"Here {shared}.")
    if chart.x and (tied := chart.tied):
        sentences.append(f"Also varying: {in_words([symbol(name) for name in tied])}.")
    if len(chart.cells) < len(whole.cells):
        sentences.append(f"Shown: {len(chart.cells):,} of {counted(len(whole.cells), 'cell')}.")
    return " ".join(sentences)
