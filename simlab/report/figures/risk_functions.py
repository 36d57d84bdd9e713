"""Risk functions, above the least favourable prior."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simlab.base.arrays import Floats
from simlab.report.figures.canvas import NARROW, WIDTH, Target, canvas, wrapped
from simlab.report.figures.drawing import draw_lines
from simlab.report.figures.scales import set_ticks
from simlab.report.figures.style import OPTIMAL, Style, Styles
from simlab.report.view.frames import pooled
from simlab.report.view.points import Z, as_points
from simlab.report.view.view import View

MOST_CELLS = 3
_LEVEL: Style = {"color": "0.45", "linewidth": 0.8, "linestyle": (0, (4, 2)), "zorder": 1}


def has_scalar_theta(priors: pd.DataFrame) -> "pd.Series[bool]":
    """For each cell that has a prior, whether θ is one number."""
    return priors.set_index("cell").filter(like="theta_").count(axis=1).groupby("cell").max() == 1


def draw_risk_functions(
    view: View, titles: dict[str, str], styles: Styles, label: str, ax: Target = None
) -> Figure:
    """A column for each titled cell. A vector θ gets only its prior, in two coordinates."""
    scalar = bool(has_scalar_theta(view.priors)[list(titles)].all())
    risks = view.risk_functions[view.risk_functions["cell"].isin(titles) & scalar]
    rows, columns = 2 if len(risks) else 1, len(titles)
    styles = {**styles, ("estimator", "bayes"): OPTIMAL}
    legend = {
        "minimax rule" if name == "bayes" else name: styles["estimator", name]
        for name in risks["name"].unique()
    }
    if legend:
        legend["minimax risk"] = _LEVEL
    levels = view.mean_optimal.set_index("cell")["risk"]
    size = (WIDTH if columns > 1 else NARROW, 3.7 if rows == 2 else 2.6)
    with canvas(size, rows * columns, columns, legend, ax, [2.4, 1][:rows]) as (figure, grid):
        for place, (cell, title) in enumerate(titles.items()):
            top, bottom = grid[place], grid[place - columns]
            top.set_title(wrapped(title, columns))
            if rows == 2:
                own = pooled(risks[risks["cell"] == cell], "name", "theta_1")
                draw_lines(
                    top, as_points(own, own["risk"], Z * own["se"], x=own["theta_1"]), styles
                )
                top.axhline(levels[cell], **_LEVEL)
                top.set_ylim(bottom=0)
                set_ticks(top.yaxis)
                top.tick_params(labelbottom=False)
                bottom.sharex(top)
            _draw_prior(bottom, view.priors[view.priors["cell"] == cell], scalar)
        grid[0].set_ylabel(label)
        grid[-columns].set_ylabel("least favourable\nprior" if scalar else "θ₂")
    return figure


def merged_atoms(places: Floats, weights: Floats, most: int) -> tuple[Floats, Floats]:
    """The heaviest atoms, at most so many along a coordinate, which share their neighbours' weight.

    >>> places, weights = merged_atoms(np.array([[0], [0.02], [1]]), np.array([1, 3, 5]), 10)
    >>> places.ravel().tolist(), weights.tolist()
    ([1.0, 0.02], [5.0, 4.0])
    """
    scaled = most * places / np.ptp(places, axis=0).clip(1e-300)
    kept, nearness, free = [], [], weights > 0.005 * weights.max()
    while free.any():
        kept.append(np.argmax(weights * free))
        nearness.append((1 - np.linalg.norm(scaled - scaled[kept[-1]], axis=1)).clip(0))
        free &= nearness[-1] == 0
    return places[kept], nearness / np.sum(nearness, axis=0).clip(1e-300) @ weights


def _draw_prior(axes: Axes, atoms: pd.DataFrame, scalar: bool) -> None:
    theta = atoms[["theta_1"] if scalar else ["theta_1", "theta_2"]].to_numpy()
    places, weights = merged_atoms(theta, atoms["weight"].to_numpy(), 30 if scalar else 12)
    axes.update_datalim(theta[:, [0, -1]], updatey=not scalar)
    if scalar:
        axes.vlines(places[:, 0], 0, weights, color="black", linewidth=0.8)
        axes.plot(places[:, 0], weights, "o", color="black", markersize=2.2)
        axes.set_ylim(0, 1.15 * weights.max())
    else:
        axes.scatter(
            places[:, 0], places[:, 1], 60 * weights / weights.max(), "k", alpha=0.7, linewidth=0
        )
        axes.margins(0.1)
    axes.set_xlabel("θ" if scalar else "θ₁")
    set_ticks(axes.xaxis, most=4)
    set_ticks(axes.yaxis, most=4)
