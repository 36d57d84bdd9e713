"""Three ways to draw points: curves along an axis, one cell's ladder, and a cloud of all cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from simlab.base.arrays import Floats
from simlab.report.figures.canvas import NARROW, WIDTH, Target, brief, canvas, wrapped
from simlab.report.figures.scales import are_similar, is_wide, scale_for, set_ticks, set_x, set_y
from simlab.report.figures.style import FLAGS, Style, Styles, legend_label
from simlab.report.view.flags import AT_MOST, SEARCHED
from simlab.report.view.frames import is_numeric, records
from simlab.report.view.labels import IF_UNBIASED
from simlab.report.view.points import KINDS
from simlab.report.view.variants import BEST, tuned_names, tuned_values, with_winners
from simlab.report.view.words import rounded

MOST_MARKERS = 20
MOST_RUNGS = 40
MOST_LEGEND_ENTRIES = 24
_ALLOWED: Style = {"facecolor": "#00000010", "edgecolor": "#00000050", "linewidth": 0.5}
_ALLOWED_KEY: Style = {"color": "#00000020", "linewidth": 7, "solid_capstyle": "butt"}
_DASH: Style = {"marker": "_", "markersize": 18, "markeredgewidth": 1.5}
_FAINT: Style = {"markersize": 2.2, "alpha": 0.55, "rasterized": True}
_RULE: Style = {"color": "black", "linewidth": 0.6, "zorder": 2}
_SIGNS = {SEARCHED: "≥ ", AT_MOST: "≤ "}
_WINNER: Style = {"fontsize": 6.5, "ha": "center", "va": "center", "zorder": 7}
_WINNER |= {"textcoords": "offset points"}
_WINNER |= {"bbox": {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.4}}
_RUNGS: dict[str, Style] = {
    "optimal": {"marker": "D"},
    "bound": {"marker": ">", "color": "0.35"},
    "claim": {"marker": ">", "color": "0.35"},
    "limit": {"marker": "d", "color": "0.35", "markerfacecolor": "white"},
}


class Panel(NamedTuple):
    """Points with an `x`, and ranges to shade as allowed, each with `x`, `from` and `to`."""

    title: str
    points: pd.DataFrame
    allowed: Sequence[pd.DataFrame] = ()


def draw_curves(
    panels: Sequence[Panel],
    styles: Styles,
    labels: tuple[str, str],
    *,
    columns: int | None = None,
    level: float | None = None,
    logarithmic: bool = False,
    log_y: bool = False,
    shading: str = "allowed",
    ax: Target = None,
) -> Figure:
    """Curves with their error bands. `level` is a value to rule a line at, such as 1 for ratios."""
    count = len(panels)
    columns = columns or (count if count < 4 else 2 if count == 4 else 3 if count < 10 else 4)
    rows = math.ceil(count / columns)
    size = (WIDTH if columns > 1 else NARROW, rows * (2.5, 2.0, 1.7, 1.45)[columns - 1] + 0.6)
    everything = pd.concat([panel.points for panel in panels])
    shaded = {shading: _ALLOWED_KEY} if any(panel.allowed for panel in panels) else {}
    legend = _curve_legend(everything, styles) | shaded | _flag_legend(everything)

    heights = [_heights(panel, level) for panel in panels]
    if shared := level is not None or are_similar(heights):
        heights = [np.concatenate(heights)] * count
    # Panels that have their own axes still agree on the kind of scale.
    log_y = log_y or logarithmic or any(map(is_wide, heights))
    # Fractions of a level read best on a linear axis, unless most of them are tiny.
    if level is not None and np.quantile(heights[0], 0.75) > 0.1 * heights[0].max():
        log_y = False

    with canvas(size, count, columns, legend, ax) as (figure, grid):
        for place, (axes, (title, points, allowed)) in enumerate(zip(grid, panels, strict=True)):
            draw_lines(axes, points, styles)
            if level is not None:
                axes.axhline(level, **_RULE)
            for ends in allowed:
                axes.fill_between(ends["x"], ends["from"], ends["to"], **_ALLOWED)
            axes.set_title(wrapped(title, columns))
            set_x(axes, points["x"], 7 if columns < 3 else 5, logarithmic, labels[0])
            set_y(axes, heights[place], log_y)
            _draw_winners(axes, points, styles, everything)
            if place + columns >= count or ax is not None:
                axes.set_xlabel(labels[0])
            if place % columns and shared and ax is None:
                axes.tick_params(labelleft=False)
        if rows > 1 and ax is None:
            figure.supylabel(labels[1].replace("\n", " "))
        else:
            grid[0].set_ylabel(labels[1])
    return figure


def draw_ladders(panels: Sequence[Panel], styles: Styles, label: str, ax: Target = None) -> Figure:
    """Single cells: from the weakest bound, through the optimal risk, to the worst estimator."""
    ladders = [panel.points.sort_values("value", kind="stable")[:MOST_RUNGS] for panel in panels]
    heights = [0.19 * len(rungs) + 0.3 for rungs in ladders]
    size, legend = (WIDTH, sum(heights) + 0.45 * len(panels)), _flag_legend(pd.concat(ladders))
    with canvas(size, len(panels), 1, legend, ax, heights) as (figure, grid):
        for axes, panel, rungs in zip(grid, panels, ladders, strict=True):
            _draw_ladder(axes, rungs.assign(y=range(len(rungs))), styles)
            axes.set_title(wrapped(panel.title, 1))
        grid[-1].set_xlabel(label)
    return figure


def draw_cloud(
    points: pd.DataFrame, styles: Styles, labels: tuple[str, str], ax: Target = None
) -> Figure:
    """One mark for each cell and curve, above a line at 1."""
    curves = _curves(points)
    looks: Styles = {key: {"marker": "x"} | styles[key] | {"linestyle": "none"} for key in curves}
    legend = {with_winners(key[1], own["won"]): looks[key] for key, own in curves.items()}
    faint = _FAINT if len(points) > 300 else {}
    with canvas((NARROW, 3.3), 1, 1, legend | _flag_legend(points), ax) as (figure, (axes,)):
        axes.axhline(1, **_RULE)
        for key, own in curves.items():
            axes.plot(own["x"], own["value"], **(looks[key] | faint))
        _draw_flags(axes, points, "x", "value")
        axes.set_xscale(**scale_for(points["x"]))
        set_ticks(axes.xaxis)
        heights = np.append(points["value"], 1)
        set_y(axes, heights, is_wide(heights))
        axes.set(xlabel=labels[0], ylabel=labels[1])
    return figure


def draw_lines(axes: Axes, points: pd.DataFrame, styles: Styles) -> None:
    """Each curve in its band or, if its points cannot be joined, with a bar at each."""
    named, points = not is_numeric(points["x"]), _side_by_side(points)
    for key, own in _curves(points.sort_values("x", kind="stable")).items():
        look, x = styles[key], own["x"]
        if named or len(own) == 1 or x.duplicated().any():
            look = look | ({} if "marker" in look else _DASH) | {"linestyle": "none"}
            axes.vlines(x, own["low"], own["high"], color=look["color"], linewidth=0.8)
        else:
            look = look | {"markevery": 0.1 if len(own) > MOST_MARKERS else None}
            if (own["high"] > own["low"]).any():
                axes.fill_between(x, own["low"], own["high"], color=look["color"], alpha=0.2, lw=0)
        axes.plot(x, own["value"], **look)
    _draw_flags(axes, points, "x", "value")


def _curves(points: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    curves = points.groupby(["kind", "name"], sort=False)
    return {(str(kind), str(name)): own for (kind, name), own in curves}


def _side_by_side(points: pd.DataFrame) -> pd.DataFrame:
    """Names along the axis become positions, where the estimators stand beside each other."""
    if is_numeric(points["x"]):
        return points
    rank = pd.Series(pd.factorize(points["name"])[0], points.index)
    rank = rank.where(points["kind"] == "estimator")
    shift = (rank - rank.max() / 2) * min(0.06, 0.4 / (rank.max() + 1))
    return points.assign(x=points["x"].cat.codes + shift.fillna(0))


def _draw_winners(axes: Axes, points: pd.DataFrame, styles: Styles, whole: pd.DataFrame) -> None:
    """Winning values stand at their points, unless the legend gives the only one."""
    points = _side_by_side(points)
    # In typographic points, as the texts' sizes are.
    place = axes.transData + Affine2D().scale(72 / axes.figure.dpi)
    taken = list(place.transform(points[["x", "value"]].to_numpy(float)))
    for key, own in _curves(points).items():
        if whole["won"][whole["name"] == key[1]].nunique() > 1:
            look = _WINNER | {"color": styles[key]["color"]}
            for x, y, text in zip(own["x"], own["value"], tuned_values(own["won"]), strict=True):
                at = place.transform((x, y))
                offset = _free_offset(at, len(text), np.array(taken))
                taken.append(at + offset)
                axes.annotate(text, (x, y), offset, **look)


def _free_offset(at: Floats, letters: int, taken: Floats) -> tuple[float, float]:
    """The nearest place around a marker where a text covers no other, or else the most open."""
    half = np.array([2.1 * letters + 5, 6.5])
    around = [(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (-1, 1), (1, -1), (0, 2), (0, -2)]
    offsets = 1.1 * half * around
    rooms = np.nanmin(np.max(abs((at + offsets)[:, None] - taken) / half, axis=2), axis=1)
    across, up = offsets[np.minimum(rooms, 1).argmax()]
    return float(across), float(up)


def _draw_flags(axes: Axes, points: pd.DataFrame, x: str, y: str) -> None:
    for flag, look in _flag_legend(points).items():
        own = points[points["flag"] == flag]
        axes.plot(own[x], own[y], **look)


def _heights(panel: Panel, level: float | None) -> Floats:
    """The values to keep in view. Limits and hopeless bounds may leave it."""
    main = panel.points[panel.points["kind"] != "limit"]
    main = main if len(main) else panel.points
    largest = main.groupby("x", observed=True)["value"].transform("max")
    main = main[(main["kind"] != "bound") | (main["value"] >= 1e-4 * largest)]
    if (is_risk := main["kind"] == "estimator").any():
        # Where no estimator can be unbiased, Barankin's bound soars above every risk.
        least = main.groupby([is_risk, "x"], observed=True)["value"].transform("min")
        soars = main["value"] > np.maximum(least, 3 * main["value"][is_risk].max())
        main = main[~(soars & main["name"].str.endswith(IF_UNBIASED))]
    # An interval that reaches down to zero must not flatten a logarithmic axis.
    lows = main["low"].where(main["low"] > main["value"] / 2, main["value"])
    marks = [[level], *(ends[end] for ends in panel.allowed for end in ("from", "to"))]
    heights: Floats = np.concatenate([main["value"], lows, main["high"], *marks]).astype(float)
    return heights[np.isfinite(heights)]


def _draw_ladder(axes: Axes, rungs: pd.DataFrame, styles: Styles) -> None:
    risks = rungs[rungs["kind"].isin(["estimator", "optimal"])]
    axes.set_xscale(**scale_for((risks if len(risks) else rungs)["value"]))
    names = []
    for rung in records(rungs):
        kind, name = rung["kind"], rung["name"]
        look: Style = (
            styles[kind, name] | _RUNGS.get(kind, {}) | {"markersize": 5, "clip_on": False}
        )
        axes.hlines(rung["y"], rung["low"], rung["high"], color=look["color"], linewidth=1.2)
        axes.plot(rung["value"], rung["y"], **look)
        if kind == "optimal":
            axes.axvline(rung["value"], **_RULE)
        names.append(brief(legend_label(kind, with_winners(name, [rung["won"]]))))
    _draw_flags(axes, rungs, "value", "y")
    if axes.get_xscale() == "linear" and rungs["value"].min() >= 0:
        axes.set_xlim(left=0)
    set_ticks(axes.xaxis, most=8)
    axes.set_yticks(rungs["y"], names, parse_math=False)
    axes.set_ylim(-0.7, len(rungs) - 0.3)
    numbers = axes.secondary_yaxis("right")
    signed = [_SIGNS.get(rung["flag"], "") + rounded(rung["value"]) for rung in records(rungs)]
    numbers.set_yticks(rungs["y"], signed)
    for side in (axes, numbers):
        side.tick_params(axis="y", length=0, pad=6)
        side.spines[["left", "right"]].set_visible(False)


def _curve_legend(points: pd.DataFrame, styles: Styles) -> dict[str, Style]:
    curves, only_bounds = _curves(points), (points["kind"] == "bound").all()
    entries = {}
    for kind, name in sorted(filter(curves.__contains__, styles), key=lambda k: KINDS.index(k[0])):
        won = curves[kind, name]["won"]
        if won.nunique() > 1:
            label = name.replace(BEST, f" (best {tuned_names(won)}, as marked)")
        else:
            label = name if only_bounds else legend_label(kind, with_winners(name, won))
        entries[label] = styles[kind, name]
    entries.pop("", None)
    if len(entries) <= MOST_LEGEND_ENTRIES:
        return entries
    # Estimators come first, and are the ones that can be this many.
    kept = dict(list(entries.items())[-MOST_LEGEND_ENTRIES + 1 :])
    return kept | {f"and {len(entries) - len(kept)} more": {"linestyle": "none"}}


def _flag_legend(points: pd.DataFrame) -> dict[str, Style]:
    present, mark = set(points["flag"]), {"linestyle": "none", "color": "black", "zorder": 6}
    return {flag: mark | look for flag, look in FLAGS.items() if flag in present}
