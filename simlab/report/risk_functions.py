"""Risk functions, above the least favourable prior."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simlab.report.canvas import WIDTH, Target, canvas, wrapped
from simlab.report.drawing import Styles
from simlab.report.layout import Chart
from simlab.report.points import Z
from simlab.report.style import Style, set_ticks
from simlab.report.view import View

MOST_CELLS = 3
_BAYES: Style = {"color": "black", "linewidth": 1.9}
_LEVEL: Style = {"color": "0.45", "linewidth": 0.8, "linestyle": (0, (4, 2)), "zorder": 1}


def has_scalar_theta(priors: pd.DataFrame) -> "pd.Series[bool]":
    """For each cell that has a prior, whether θ is one number."""
    return priors.set_index("cell").filter(like="theta_").count(axis=1).groupby("cell").max() == 1


def draw_risk_functions(
    view: View, chart: Chart, styles: Styles, label: str, ax: Target = None
) -> Figure:
    """A column for each cell. For a vector θ, only the prior, by its first two coordinates."""
    panels = chart.panels()
    functions = view.risk_functions[view.risk_functions["cell"].isin(chart.cells.index)]
    scalar = bool(has_scalar_theta(view.priors)[chart.cells.index].all())
    rows, columns = 1 + (scalar and len(functions) > 0), len(panels)
    size = (WIDTH if columns > 1 else 4.8, 3.7 if rows == 2 else 2.6)
    legend: dict[str, Artist] = {}
    ratios = [2.4, 1][:rows]
    with canvas(size, rows * columns, columns, legend, ax, height_ratios=ratios) as (figure, grid):
        for place, (title, cells) in enumerate(panels):
            top, bottom, cell = grid[place], grid[place - columns], cells.index[0]
            _draw_prior(bottom, view.priors[view.priors["cell"] == cell], scalar)
            if rows == 2:
                level = view.optimal["risk"][view.optimal["cell"] == cell].mean()
                legend |= _draw_risks(top, functions[functions["cell"] == cell], level, styles)
                bottom.sharex(top)
                top.tick_params(labelbottom=False)
            top.set_title(wrapped(title, 90 // max(columns, 2)))
        grid[0].set_ylabel(label)
        grid[-columns].set_ylabel("least favourable\nprior" if scalar else "θ₂")
    return figure


def _draw_prior(axes: Axes, atoms: pd.DataFrame, scalar: bool) -> None:
    axes.update_datalim(np.c_[atoms["theta_1"], atoms["weight"]], updatey=False)
    atoms = atoms[atoms["weight"] > 0.005 * atoms["weight"].max()]
    if scalar:
        axes.vlines(atoms["theta_1"], 0, atoms["weight"], color="black", linewidth=1)
        axes.plot(atoms["theta_1"], atoms["weight"], "o", color="black", markersize=2.5)
        axes.set_ylim(0, 1.15 * atoms["weight"].max())
    else:
        weights = atoms.groupby(["theta_1", "theta_2"])["weight"].sum().reset_index()
        # With many atoms the discs shrink, so that together they cover the same area.
        areas = weights["weight"] * min(200 / weights["weight"].max(), 3000)
        axes.scatter(weights["theta_1"], weights["theta_2"], areas, "black", alpha=0.6, linewidth=0)
        axes.margins(0.1)
    axes.set_xlabel("θ" if scalar else "θ₁")
    set_ticks(axes.yaxis, most=4)


def _draw_risks(axes: Axes, rows: pd.DataFrame, level: float, styles: Styles) -> dict[str, Artist]:
    legend: dict[str, Artist] = {}
    for name, own in rows.groupby("name", sort=False):
        curve = own.groupby("theta_1")[["risk", "se"]].mean()
        look = _BAYES if name == "bayes" else styles["estimator", str(name)]
        low, high = (curve["risk"] + side * Z * curve["se"] for side in (-1, 1))
        axes.fill_between(curve.index, low, high, color=look["color"], alpha=0.2, linewidth=0)
        (line,) = axes.plot(curve["risk"], markevery=0.12, **look)
        legend["minimax rule" if name == "bayes" else str(name)] = line
    axes.axhline(level, **_LEVEL)
    axes.set_ylim(bottom=0)
    set_ticks(axes.yaxis)
    return legend | {"minimax risk": Line2D([], [], **_LEVEL)}
