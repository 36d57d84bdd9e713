"""Three ways to draw points: curves along an axis, one cell's ladder, and a cloud of all cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from simlab.base.arrays import Floats
from simlab.report.canvas import WIDTH, Target, brief, canvas, wrapped
from simlab.report.labels import rounded
from simlab.report.layout import is_numeric
from simlab.report.points import KINDS
from simlab.report.style import FLAGS, Style, flag_style, legend_label, scale_for, set_ticks
from simlab.report.view import BEST, tuned_names, tuned_values, with_winners

Styles = Mapping[tuple[str, str], Style]

MOST_MARKERS = 20
MOST_RUNGS = 40
MOST_LEGEND_ENTRIES = 24
_ALLOWED: Style = {"facecolor": "#00000010", "edgecolor": "#00000050", "linewidth": 0.5}
_DASH: Style = {"marker": "_", "markersize": 18, "markeredgewidth": 1.5}
_RUNG_MARKERS = {"optimal": "D", "bound": ">", "claim": ">", "limit": "d"}


@dataclass(frozen=True)
class Panel:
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
    shading: str = "allowed",
    ax: Target = None,
) -> Figure:
    """Curves with their error bands. `level` is a value to rule a line at, such as 1 for ratios."""
    count = len(panels)
    columns = columns or (count if count < 4 else 2 if count == 4 else 3 if count < 10 else 4)
    rows = math.ceil(count / columns)
    everything = pd.concat([panel.points for panel in panels])
    size = (WIDTH if columns > 1 else 4.8, rows * (2.5, 2.0, 1.7, 1.45)[columns - 1] + 0.6)
    legend: dict[str, Artist] = {}
    with canvas(size, count, columns, legend, ax) as (figure, grid):
        shaded = {shading: Patch(**_ALLOWED)} if any(panel.allowed for panel in panels) else {}
        legend |= _curve_legend(everything, styles) | shaded | _flag_legend(everything)
        heights = [_heights(panel, level) for panel in panels]
        shared = level is not None or _similar(heights)
        # Panels that have their own axes still agree on the kind of scale.
        log_y = logarithmic or (not shared and any(map(_is_wide, heights)))
        for place, (axes, panel) in enumerate(zip(grid, panels, strict=True)):
            _draw_panel(axes, panel, styles, level)
            _draw_winners(axes, panel.points, styles, everything)
            axes.set_title(wrapped(panel.title, 90 // max(columns, 2)))
            _set_x(axes, panel.points["x"], 7 if columns < 3 else 5, logarithmic)
            _set_y(axes, np.concatenate(heights) if shared else heights[place], log_y, level)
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
            axes.set_title(wrapped(panel.title, 64))
        grid[-1].set_xlabel(label)
    return figure


def draw_cloud(
    points: pd.DataFrame, styles: Styles, labels: tuple[str, str], ax: Target = None
) -> Figure:
    """One mark for each cell and curve, above a line at 1."""
    legend: dict[str, Artist] = {}
    with canvas((4.8, 3.3), 1, 1, legend, ax) as (figure, (axes,)):
        axes.axhline(1, color="black", linewidth=0.6)
        crowded = len(points) > 300
        for (kind, name), own in _curves(points):
            look: Style = {"marker": "x"} | styles[kind, name] | {"linestyle": "none"}
            legend[with_winners(name, own["won"])] = Line2D([], [], **look)
            faint: Style = {"markersize": 2.2, "alpha": 0.55, "rasterized": True} if crowded else {}
            axes.plot(own["x"], own["value"], **(look | faint))
        _draw_flags(axes, points, "x", "value")
        axes.set_xscale(**scale_for(points["x"].to_numpy()))
        set_ticks(axes.xaxis)
        _set_y(axes, np.append(points["value"], 1))
        axes.set(xlabel=labels[0], ylabel=labels[1])
        legend |= _flag_legend(points)
    return figure


def _curves(points: pd.DataFrame) -> list[tuple[tuple[str, str], pd.DataFrame]]:
    groups = points.groupby(["kind", "name"], sort=False)
    return [((str(kind), str(name)), own) for (kind, name), own in groups]


def _draw_panel(axes: Axes, panel: Panel, styles: Styles, level: float | None) -> None:
    points = panel.points
    named = not is_numeric(points["x"])
    points = _placed(points)
    for key, own in _curves(points.sort_values("x", kind="stable")):
        look = styles[key]
        if named or len(own) == 1 or own["x"].duplicated().any():
            look = _DASH if "marker" not in look else {}
            look = styles[key] | look | {"linestyle": "none"}
            axes.vlines(own["x"], own["low"], own["high"], color=look["color"], linewidth=0.8)
        elif (own["high"] > own["low"]).any():
            shade: Style = {"color": look["color"], "alpha": 0.2, "linewidth": 0}
            axes.fill_between(own["x"], own["low"], own["high"], **shade)
        every = 1 if look.get("linestyle") == "none" else math.ceil(len(own) / MOST_MARKERS)
        axes.plot(own["x"], own["value"], markevery=every, **look)
    _draw_flags(axes, points, "x", "value")
    if level is not None:
        axes.axhline(level, color="black", linewidth=0.6, zorder=2)
    for allowed in panel.allowed:
        axes.fill_between(allowed["x"], allowed["from"], allowed["to"], **_ALLOWED)


def _placed(points: pd.DataFrame) -> pd.DataFrame:
    """Names along the axis become positions, where the estimators stand side by side."""
    if is_numeric(points["x"]):
        return points
    rank = pd.Series(pd.factorize(points["name"])[0], points.index)
    rank = rank.where(points["kind"] == "estimator")
    shift = (rank - rank.max() / 2) * min(0.06, 0.4 / (rank.max() + 1))
    return points.assign(x=points["x"].cat.codes + shift.fillna(0))


def _draw_winners(axes: Axes, points: pd.DataFrame, styles: Styles, whole: pd.DataFrame) -> None:
    """Winning values stand at their points, unless the legend gives the only one."""
    for key, own in _curves(_placed(points)):
        if BEST in key[1] and whole["won"][whole["name"] == key[1]].nunique() > 1:
            look: Style = {"color": styles[key]["color"], "fontsize": 6.5, "ha": "center"}
            look["bbox"] = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.4}
            for x, y, text in zip(own["x"], own["value"], tuned_values(own["won"]), strict=True):
                axes.annotate(text, (x, y), (0, 5), textcoords="offset points", zorder=7, **look)


def _draw_flags(axes: Axes, points: pd.DataFrame, x: str, y: str) -> None:
    for flag, own in points[points["flag"] != ""].groupby("flag"):
        axes.plot(own[x], own[y], **flag_style(str(flag)))


def _set_x(axes: Axes, x: "pd.Series[float]", most: int, logarithmic: bool) -> None:
    if not is_numeric(x):
        names = x.cat.categories
        slanted: Style = {"rotation": 25, "ha": "right"} if len("  ".join(names)) > 6 * most else {}
        axes.set_xticks(range(len(names)), map(brief, names), parse_math=False, **slanted)
        axes.set_xlim(-0.5, len(names) - 0.5)
        return
    axes.set_xscale(
        **({"value": "log"} if logarithmic else scale_for(np.asarray(x, float), swept=True))
    )
    set_ticks(axes.xaxis, x, most)


def _heights(panel: Panel, level: float | None) -> Floats:
    """The values to keep in view. Limits and hopeless bounds may leave it."""
    points = panel.points
    main = points[points["kind"] != "limit"]
    main = main if len(main) else points
    largest = main.groupby("x", observed=True)["value"].transform("max")
    main = main[(main["kind"] != "bound") | (main["value"] >= 1e-4 * largest)]
    # An interval that reaches down to zero must not flatten a logarithmic axis.
    lows = main["low"].where(main["low"] > main["value"] / 2, main["value"])
    marks = [allowed[end] for allowed in panel.allowed for end in ("from", "to")]
    heights: Floats = np.concatenate(
        [main["value"], lows, main["high"], *marks, [level or np.nan]]
    ).astype(float)
    return heights[np.isfinite(heights)]


def _is_wide(heights: Floats) -> bool:
    return bool(scale_for(heights)["value"] == "log")


def _similar(heights: Sequence[Floats]) -> bool:
    """Whether one vertical axis suits all panels: each still fills a good part of it."""
    whole = np.concatenate(heights)
    if _is_wide(whole):
        heights, whole = [np.log(h[h > 0]) for h in heights], np.log(whole[whole > 0])
    return all(len(own) and np.ptp(own) >= 0.6 * np.ptp(whole) for own in heights)


def _set_y(
    axes: Axes, heights: Floats, logarithmic: bool = False, level: float | None = None
) -> None:
    positive = heights[heights > 0]
    # Fractions of a level read best on a linear axis, unless most of them are tiny.
    fractions = level is not None and np.quantile(heights, 0.75) > 0.1 * heights.max()
    if len(positive) and not fractions and (logarithmic or _is_wide(heights)):
        axes.set_yscale("log", nonpositive="mask")
        margin = max(float(positive.max() / positive.min()) ** 0.05, 1.05)
        axes.set_ylim(positive.min() / margin, positive.max() * margin)
    elif len(heights):
        low, high = heights.min(), heights.max()
        margin = 0.06 * ((high - low) or abs(high) or 1)
        axes.set_ylim(0 if 0 <= low < 0.4 * high else low - margin, high + margin)
    set_ticks(axes.yaxis)


def _draw_ladder(axes: Axes, rungs: pd.DataFrame, styles: Styles) -> None:
    risks = rungs[rungs["kind"].isin(["estimator", "optimal"])]["value"].to_numpy()
    scale = scale_for(risks if len(risks) else rungs["value"].to_numpy())
    axes.set_xscale(**scale)
    for rung in rungs.to_dict("records"):
        kind, style = rung["kind"], styles[rung["kind"], rung["name"]]
        colour = style["color"] if kind == "estimator" else "black" if kind == "optimal" else "0.35"
        face = "white" if kind in ("claim", "limit") else colour
        marker = _RUNG_MARKERS.get(kind) or style["marker"]
        look: Style = {"color": colour, "marker": marker, "markerfacecolor": face, "markersize": 5}
        axes.hlines(rung["y"], rung["low"], rung["high"], color=colour, linewidth=1.2)
        axes.plot(rung["value"], rung["y"], clip_on=False, zorder=3, **look)
        if kind == "optimal":
            axes.axvline(rung["value"], color="black", linewidth=0.6, zorder=1)
    _draw_flags(axes, rungs, "value", "y")
    if scale["value"] == "linear" and rungs["value"].min() >= 0:
        axes.set_xlim(left=0)
    set_ticks(axes.xaxis, most=8)
    names = [
        brief(legend_label(kind, with_winners(name, pd.Series([won]))))
        for kind, name, won in rungs[["kind", "name", "won"]].to_numpy()
    ]
    axes.set_yticks(rungs["y"], names, parse_math=False)
    axes.set_ylim(-0.7, len(rungs) - 0.3)
    numbers = axes.secondary_yaxis("right")
    numbers.set_yticks(rungs["y"], [rounded(value) for value in rungs["value"]])
    for side in (axes, numbers):
        side.tick_params(axis="y", length=0, pad=6)
        side.spines[["left", "right"]].set_visible(False)


def _curve_legend(points: pd.DataFrame, styles: Styles) -> dict[str, Artist]:
    drawn = set(zip(points["kind"], points["name"], strict=True))
    keys = sorted(
        (key for key in styles if key in drawn and key[1]), key=lambda k: KINDS.index(k[0])
    )
    alike = all(kind == "bound" for kind, _ in keys)

    def label(kind: str, name: str) -> str:
        if BEST not in name:
            return name if alike else legend_label(kind, name)
        won = points["won"][points["name"] == name]
        marked = f" (best {tuned_names(won)}, as marked)"
        return with_winners(name, won) if won.nunique() == 1 else name.replace(BEST, marked)

    entries: dict[str, Artist] = {label(*key): Line2D([], [], **styles[key]) for key in keys}
    if len(entries) <= MOST_LEGEND_ENTRIES:
        return entries
    # Estimators come first, and are the ones that can be this many.
    kept = dict(list(entries.items())[-MOST_LEGEND_ENTRIES + 1 :])
    return kept | {f"and {len(entries) - len(kept)} more": Line2D([], [], linestyle="none")}


def _flag_legend(points: pd.DataFrame) -> dict[str, Artist]:
    present = set(points["flag"])
    return {flag: Line2D([], [], **flag_style(flag)) for flag in FLAGS if flag in present}
