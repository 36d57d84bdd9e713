"""A study's figures, each with its caption."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from simlab.base.errors import BadInput, unknown
from simlab.report.figures.curves import chosen, coincide, informative, relative
from simlab.report.figures.drawing import Panel, draw_cloud, draw_curves, draw_ladders
from simlab.report.figures.layout import MOST_LADDERS, MOST_PANELS, Chart, charts
from simlab.report.figures.risk_functions import MOST_CELLS, draw_risk_functions, has_scalar_theta
from simlab.report.figures.rmse import coordinate_points, is_squared, roots
from simlab.report.figures.style import Styles, styles
from simlab.report.view.flags import UNBIASED_ONLY
from simlab.report.view.frames import among, is_numeric, varying
from simlab.report.view.labels import (
    axis_label,
    loss_label,
    shared_settings,
    symbol,
    what_the_optimum_knows,
    with_model,
)
from simlab.report.view.points import (
    efficiency_points,
    guaranteed_points,
    metric_points,
    overview_points,
    risk_points,
    tightness_points,
)
from simlab.report.view.view import View, bound_kind
from simlab.report.view.words import counted, in_words
from simlab.study.results import Results

MOST_TUNINGS = 4
_ONLY_UNBIASED = " The bounds are for unbiased estimators, and a biased one may lie under them."


class Illustration(NamedTuple):
    """A figure that is drawn only when it is wanted, on its own or into the axes `ax`."""

    caption: str
    draw: Callable[..., Figure]
    cells: int = 0


Figures = Iterator[Illustration]


class Gallery:
    """The figures of each kind, the one with the most cells first. The arguments are `plot`'s."""

    def __init__(
        self,
        results: Results,
        x: str | None = None,
        estimators: Sequence[str] | None = None,
        curves: Sequence[str] | None = None,
        where: dict[str, Any] | None = None,
        coordinate: str | Sequence[str] | None = None,
    ) -> None:
        self._coordinates = [coordinate] if isinstance(coordinate, str) else coordinate
        self.view = view = View(results, estimators, x, where)
        self._curves, self._where = [curves] if isinstance(curves, str) else curves, where
        self._points = risk_points(view)
        swept = varying(view.cells)
        self.charts = charts(view.cells, view.chosen, x if x in swept else None)
        if x is not None and (x not in swept or self.charts[0].x != x):
            raise BadInput(
                f"No curve runs along x={x!r} here. The parameters that vary are: "
                f"{', '.join(swept) or 'none'}."
            )
        self.kinds: dict[str, Callable[[], Figures]] = {
            "risk": self._risks,
            "rmse": self._rmse,
            "ratio": self._ratios,
            "efficiency": self._efficiencies,
            "bounds": self._tightness,
            "tuning": self._tunings,
            "overview": self._overview,
            "prior": self._priors,
        }
        self.metrics = {name: partial(self._metric, name) for name in view.metrics}

    @cached_property
    def lead(self) -> str:
        """The kind that tells the curves apart best."""
        if len(self.view.unbiased_bounds) or self._coordinates:
            return "rmse"
        for chart, points, _ in self._risk_charts[:1]:
            ratios = relative(points)[0].query("kind != 'limit'")["value"]
            if chart.x and len(ratios) and coincide(points):
                # One poor estimator would flatten the others' ratios, but not their efficiencies.
                flattened = ratios.max() > 4 and next(self._efficiencies(), None)
                return "efficiency" if flattened else "ratio"
        return "risk"

    @property
    def shows_every_cell(self) -> bool:
        return all(len(chart.thinned().cells) == len(chart.cells) for chart in self.charts)

    def for_the_page(self, compact: bool) -> dict[str, list[Illustration]]:
        """The kinds that add something. The metrics count as one."""
        spare = {"ratio": self.lead == "risk", "overview": self.shows_every_cell, "bounds": compact}
        spare["rmse"] = self.lead != "rmse" and "snr_db" not in varying(self.view.cells)
        kinds = {kind: list(make()) for kind, make in self.kinds.items() if not spare.get(kind)}
        return kinds | {"metric": [each for make in self.metrics.values() for each in make()]}

    @cached_property
    def _risk_charts(self) -> list[tuple[Chart, pd.DataFrame, str]]:
        """Each chart with the points to draw, and what its caption must say of them."""
        found = []
        for chart in self.charts:
            points, remark = chart.placed(self._points), ""
            if self._curves is not None:
                points = chosen(points, self._curves)
            else:
                if chart.x in self.view.axes:
                    points = points[points["kind"] != "limit"]
                points, remark = informative(points, along_axis=bool(chart.x))
            withheld = chart.placed(self.view.competitors.query("untrusted == 'mean'"))["name"]
            if len(withheld):
                names = in_words(list(withheld.unique()))
                remark += f" Not drawn where a heavy tail leaves no reliable mean: {names}."
            found.append(
                (chart, points.reset_index(drop=True), self._what_is_bounded(points) + remark)
            )
        return found

    def _risks(self) -> Figures:
        lead = "Bounds and risks." if len(self.view.verdicts) else "Bounds."
        for chart, points, remark in self._risk_charts:
            yield from self._illustrate(chart, points, "risk", lead + remark)

    def _rmse(self) -> Figures:
        """Bounds under a prior are on the whole risk. Those at one θ are on each coordinate too."""
        view, known = self.view, list(self.view.coordinates["coordinate"].unique())
        for name in self._coordinates or ():
            if name not in known:
                raise unknown("coordinate", name, known)
        for chart, points, remark in self._risk_charts:
            own = chart.placed(coordinate_points(view))
            names = self._coordinates or list(own["coordinate"].unique())
            several = len(names) > 1 and (own["kind"] == "bound").any()
            if is_squared(chart.cells) and not (several or self._coordinates):
                label = f"RMSE of {names[0]}" if len(names) == 1 else "RMSE"
                lead = f"The root of the mean squared error, and of its bounds.{remark}"
                yield from self._illustrate(chart, roots(points), label, lead, rmse=True)
                continue
            if self._curves is not None:
                own = own[(own["kind"] != "bound") | among(own, points, "name")]
            shown, lead = (
                names[: MOST_PANELS if chart.x else MOST_LADDERS],
                "Each coordinate's RMSE.",
            )
            lead += _ONLY_UNBIASED * bool((own["kind"] == "bound").any())
            if len(shown) < len(names):
                lead += f" These are the first {len(shown)} of {len(names)} coordinates."
            own = own[own["coordinate"].isin(shown)]
            yield from self._illustrate(chart, own, "RMSE", lead, rmse=True, coordinates=shown)

    def _ratios(self) -> Figures:
        for chart, points, remark in self._risk_charts:
            points, unit = relative(points)
            points = points[points["kind"] != "limit"] if self._curves is None else points
            # The unit alone would be a level line.
            points = points[points.groupby("panel")["name"].transform("nunique") > 1]
            if chart.x:
                lead = f"Bounds and risks as multiples of one curve: {unit}.{remark}"
                yield from self._illustrate(chart, points, f"risk / {unit}", lead)

    def _efficiencies(self) -> Figures:
        exact, assured = efficiency_points(self.view), guaranteed_points(self.view)
        for chart in self.charts:
            points, label = chart.placed(exact), "efficiency"
            lead = "Efficiency: the optimal risk over the estimator's risk."
            lead += what_the_optimum_knows(chart.cells)
            if 2 * points["cell"].nunique() < chart.placed(assured)["cell"].nunique():
                points, label = chart.placed(assured), "best bound / risk"
                lead = "The best bound over the risk: the efficiency is at least this."
            rivals = chart.placed(self.view.competitors)["name"]
            if missing := list(rivals[~rivals.isin(points["name"])].unique()):
                lead += f" Not comparable, and not drawn: {in_words(missing)}."
            yield from self._illustrate(chart, points, label, lead, level=1)

    def _tightness(self) -> Figures:
        ratios = tightness_points(self.view)
        for chart in self.charts:
            points = chart.placed(ratios)
            if chart.x and points["name"].nunique() > 1:
                risk = "optimal risk" if among(points, self.view.optimal).all() else "least risk"
                lead = f"Each bound over the {risk} that it covers. At 1 it is attained."
                yield from self._illustrate(chart, points, f"bound / {risk}", lead, level=1)

    def _metric(self, name: str) -> Figures:
        means, lead = metric_points(self.view, name), f"The mean of the metric {name}."
        for chart in self.charts:
            points = chart.placed(means)
            level = 1 if 0.5 < points["value"].max() <= 1 else None  # A share, such as a coverage.
            yield from self._illustrate(chart, points, name, lead, level, loss=False)

    def _tunings(self) -> Figures:
        for estimator, parameter in self.view.tuned()[:MOST_TUNINGS]:
            own = Gallery(self.view.results, parameter, [estimator], [], self._where)
            chart, points, _ = own._risk_charts[0]
            lead = f"The risk of {estimator} against its tuned parameter {parameter}."
            yield from own._illustrate(chart, points, "risk", lead)

    def _overview(self) -> Figures:
        points = overview_points(self.view)
        if cells := points["cell"].nunique():
            bound = f"best {bound_kind(points)} bound"
            caption = f"Every risk that a bound covers, in {cells:,} cells."
            if (points["value"] < 1).any():
                caption += " Errors are not drawn: a ratio under 1 is a violation only if crossed."
            caption += _ONLY_UNBIASED * bool(len(self.view.unbiased_bounds))
            looks = {**styles(points), **self._styles(self.view.cells)}
            draw = partial(draw_cloud, points, looks, (bound, f"risk / {bound}"))
            yield Illustration(caption, draw, cells)

    def _priors(self) -> Figures:
        view, scalar = self.view, has_scalar_theta(self.view.priors)
        for (_, is_scalar), cells in view.cells.groupby(["model", scalar]):
            whole = Chart(cells, None, varying(view.keys.loc[cells.index]))
            chart = whole.thinned(MOST_CELLS)
            titles = {own.index[0]: with_model(t, cells, view.cells) for t, own in chart.panels()}
            label = _with_loss("risk", cells)
            draw = partial(draw_risk_functions, view, titles, self._styles(cells), label)
            lead = "The least favourable prior, under which the Bayes risk is the minimax risk."
            lead += " Atoms too close to tell apart are drawn as one."
            if len(view.risk_functions) and is_scalar:
                lead += " Above it, the risk at each θ. No curve's maximum is below the level line."
            yield Illustration(_caption(lead, chart, whole), draw, len(chart.cells))

    def _illustrate(
        self,
        whole: Chart,
        points: pd.DataFrame,
        label: str,
        lead: str,
        level: float | None = None,
        loss: bool = True,
        rmse: bool = False,
        coordinates: Sequence[str] = (),
    ) -> Figures:
        """One figure, unless there is nothing to draw. Each of the `coordinates` has its panels."""
        if points.empty:
            return
        whole = replace(whole, cells=whole.cells[whole.cells.index.isin(points["cell"])])
        most = (MOST_PANELS if whole.x else MOST_LADDERS) // max(len(coordinates), 1)
        chart, looks = whole.thinned(most), {**styles(points), **self._styles(whole.cells)}
        points, columns = chart.placed(points), chart.columns()
        label = _with_loss(label, chart.cells) if loss and not rmse else label
        panels = [
            Panel(with_model(title, chart.cells, self.view.cells), points[points["panel"] == place])
            for place, (title, _) in enumerate(chart.panels())
        ]
        if coordinates:
            columns = len(panels) if 1 < len(panels) <= 4 else None
            panels = [part for name in coordinates for part in _of_coordinate(name, panels)]
        if chart.x:
            labels = axis_label(chart.x), label
            draw = partial(
                draw_curves, panels, looks, labels, columns=columns, level=level, log_y=rmse
            )
        else:
            draw = partial(draw_ladders, panels, looks, label.replace("\n", " "))
        if (points["high"] > points["low"]).any():
            joined = chart.x and is_numeric(points["x"])
            lead += f" {'Bands' if joined else 'Bars'} are 95% intervals."
        if self.view.seeds > 1:
            lead += f" Values are means over up to {self.view.seeds} seeds."
        yield Illustration(_caption(lead, chart, whole), draw, len(chart.cells))

    def _styles(self, cells: pd.DataFrame) -> Styles:
        """Alike in all figures of these cells' models."""
        related = self.view.cells.index[self.view.cells["model"].isin(cells["model"])]
        return styles(self._points[self._points["cell"].isin(related)])

    def _what_is_bounded(self, points: pd.DataFrame) -> str:
        """Which risk the optimum is, and which the bounds are for if they differ."""
        said, optimal, bounds = "", self.view.optimal, self.view.bounds
        optimal = optimal[among(optimal, points[points["kind"] == "optimal"])]
        if len(optimal) and optimal["upper"].notna().all():
            risk = "the minimax risk" if optimal["minimax"].all() else "the prior's Bayes risk"
            said = f" The optimal risk is {risk}."
        if len(optimal):
            said += what_the_optimum_knows(self.view.cells.loc[optimal["cell"]])
        said += _ONLY_UNBIASED * bool((points["flag"] == UNBIASED_ONLY).any())
        bounds = bounds[among(bounds, points, "name", "kind") & (bounds["kind"] == "bound")]
        if bounds.groupby("cell")["applies_to"].nunique().max() == 2:
            names = in_words(list(bounds["name"][bounds["applies_to"] == "bayes"].unique()))
            said += f" Bounds on the Bayes risk: {names}. The others bound the minimax risk."
        return said


def _of_coordinate(name: str, panels: Sequence[Panel]) -> Iterator[Panel]:
    for title, points, _ in panels:
        if len(own := points[points["coordinate"] == name]):
            yield Panel(name + (title and f", {title}"), own)


def _with_loss(label: str, cells: pd.DataFrame) -> str:
    loss = loss_label(cells)
    return label + (loss and f"\n({loss})")


def _caption(lead: str, chart: Chart, whole: Chart) -> str:
    sentences = [lead]
    if shared := shared_settings(chart.cells):
        sentences.append(f"Here {shared}.")
    if chart.x and (tied := chart.tied):
        sentences.append(f"Also varying: {in_words([symbol(name) for name in tied])}.")
    if len(chart.cells) < len(whole.cells):
        sentences.append(f"Shown: {len(chart.cells):,} of {counted(len(whole.cells), 'cell')}.")
    return " ".join(sentences)
