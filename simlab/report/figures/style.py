"""How figures look. No two curves differ in colour alone, and no text is read as mathtext."""

import itertools
from collections.abc import Mapping
from typing import Any

import pandas as pd

from simlab.report.view.flags import (
    AT_MOST,
    BRACKETED,
    LOWER_END,
    NO_ERROR,
    OTHER_PROBLEM,
    SEARCHED,
    UNCONVERGED,
    UNJUDGED,
    VIOLATED,
)
from simlab.report.view.labels import IF_UNBIASED

Style = dict[str, Any]
Styles = Mapping[tuple[str, str], Style]

BEST_BOUNDS = [
    f"best {' or '.join(kinds)} bound"
    for count in (1, 2, 3)
    for kinds in itertools.combinations(("proven", "numerical", "certified"), count)
]
LOWER_END_CURVE = "lower end for the optimal risk"

# Okabe and Ito's palette for estimators, and Paul Tol's for the rest.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#555555", "#332288", "#999933"),
)
BOUND_COLOURS = (
    *("#882255", "#117733", "#332288", "#999933", "#44AA99"),
    *("#CC6677", "#88CCEE", "#AA4499", "#DDCC77", "#777777"),
)
CLAIM_COLOURS = ("#6A3D9A", "#8C510A", "#CC3311", "#009988")
LIMIT_COLOURS = ("#888888", "#DDAA33", "#44AA99")
MARKERS = "os^vDP<>ph"
DASHES = ((5, 2), (10, 2), (3, 1.5), (6, 4))
OPTIMAL: Style = {"color": "black", "linewidth": 1.9, "zorder": 3}
FLAGS: dict[str, Style] = {
    UNCONVERGED: {"marker": "o", "markersize": 9, "markerfacecolor": "none"},
    BRACKETED: {"marker": "s", "markersize": 6, "markerfacecolor": "none"},
    LOWER_END: {"marker": "^", "markersize": 8, "markerfacecolor": "none"},
    NO_ERROR: {"marker": "D", "markersize": 7, "markerfacecolor": "none"},
    OTHER_PROBLEM: {"marker": "v", "markersize": 8, "markerfacecolor": "none"},
    SEARCHED: {"marker": "2", "markersize": 12},
    AT_MOST: {"marker": "1", "markersize": 12},
    UNJUDGED: {"marker": "o", "markersize": 4.4, "markerfacecolor": "white", "color": "#777777"},
    VIOLATED: {"marker": "x", "markersize": 7, "markeredgewidth": 1.4},
}

HOUSE_STYLE = {
    "text.parse_math": False,
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.7,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 3,
    "figure.labelsize": 8.5,
    "figure.dpi": 200,
    "figure.constrained_layout.hspace": 0.06,
    "figure.constrained_layout.wspace": 0.04,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.h_pad": 0.06,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
}


def styles(points: pd.DataFrame) -> Styles:
    """A look for each kind and name, to keep through a study's figures."""
    found = {("bound", name): _style("bound", 0) for name in BEST_BOUNDS}
    found["optimal", LOWER_END_CURVE] = OPTIMAL
    for kind, names in points.groupby("kind")["name"]:
        for position, name in enumerate(names.unique()):
            found[str(kind), name] = _style(str(kind), position)
    return found


def legend_label(kind: str, name: str) -> str:
    says_so = name in BEST_BOUNDS or name.endswith(IF_UNBIASED)
    return f"{name} (bound)" if kind == "bound" and not says_so else name


def _style(kind: str, position: int) -> Style:
    marker = MARKERS[position % len(MARKERS)]
    if kind == "optimal":
        return OPTIMAL
    if kind == "estimator":
        return {"color": COLOURS[position % len(COLOURS)], "marker": marker, "zorder": 4}
    if kind == "bound":
        colour = BOUND_COLOURS[position % len(BOUND_COLOURS)]
        return {"color": colour, "linestyle": (0, DASHES[position % len(DASHES)]), "zorder": 3.5}
    if kind == "claim":
        hollow = {"marker": marker, "markerfacecolor": "white", "linestyle": "-.", "zorder": 3.5}
        return {"color": CLAIM_COLOURS[position % len(CLAIM_COLOURS)], **hollow}
    dots = {"linestyle": (0, (0.01, 1.8 + position % 3)), "dash_capstyle": "round"}
    return {"color": LIMIT_COLOURS[position % 3], "linewidth": 1.8, "zorder": 4.5, **dots}
