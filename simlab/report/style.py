"""How figures look. No two curves differ in colour alone, and no text is read as mathtext."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from simlab.base.arrays import Floats
from simlab.report.labels import as_power, typeset
from simlab.report.points import BRACKETED, LOWER_END, UNCONVERGED, UNJUDGED, VIOLATED

Style = dict[str, Any]

BEST_BOUNDS = [f"best {kind} bound" for kind in ("proven", "certified", "proven or certified")]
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
FLAGS: dict[str, Style] = {
    UNCONVERGED: {"marker": "o", "markersize": 9, "markerfacecolor": "none"},
    BRACKETED: {"marker": "s", "markersize": 6, "markerfacecolor": "none"},
    LOWER_END: {"marker": "^", "markersize": 8, "markerfacecolor": "none"},
    UNJUDGED: {"marker": "o", "markersize": 4.4, "markerfacecolor": "white", "color": "#777777"},
    VIOLATED: {"marker": "x", "markersize": 7, "markeredgewidth": 1.4},
}

_SETTINGS = {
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


class Plot(Figure):
    """A figure that a notebook shows although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


def styles(points: pd.DataFrame) -> dict[tuple[str, str], Style]:
    """A look for each kind and name, to keep through a study's figures."""
    found = {("bound", name): _style("bound", 0) for name in BEST_BOUNDS}
    found["optimal", LOWER_END_CURVE] = _style("optimal", 0)
    for kind, names in points.groupby("kind")["name"]:
        for position, name in enumerate(names.unique()):
            found[str(kind), name] = _style(str(kind), position)
    return found


def legend_label(kind: str, name: str) -> str:
    return f"{name} (bound)" if kind == "bound" and name not in BEST_BOUNDS else name


def flag_style(flag: str) -> Style:
    return {"linestyle": "none", "color": "black", "zorder": 6} | FLAGS[flag]


def scale_for(values: Floats, *, swept: bool = False) -> dict[str, Any]:
    """Logarithmic for values that span a wide range or, if `swept`, that grow by even factors."""
    distinct = np.unique(values[np.isfinite(values)])
    positive = distinct[distinct > 0]
    if len(positive) < 2 or distinct[0] < 0 or positive[-1] < (5 if swept else 12) * positive[0]:
        return {"value": "linear"}
    if swept and len(positive) > 2 and _unevenness(positive) < _unevenness(np.log(positive)):
        return {"value": "linear"}
    if swept and distinct[0] == 0:
        return {"value": "symlog", "linthresh": positive[0], "linscale": 0.5}
    return {"value": "log"}


def set_ticks(axis: Axis, values: Iterable[float] = (), most: int = 6) -> None:
    """Plain-text ticks: at the swept values if they are few and round, or else at round numbers."""
    low, high = axis.get_view_interval()
    swept = sorted(set(values))
    longest = max((len(typeset(value)) for value in swept), default=0)
    if swept and len(swept) <= most and longest * len(swept) <= 4 * most and _apart(axis, swept):
        axis.set_ticks(swept, [typeset(value) for value in swept])
        axis.set_minor_locator(NullLocator())
        return
    if axis.get_scale() == "linear":
        whole = bool(swept) and all(value == round(value) for value in swept)
        axis.set_major_locator(MaxNLocator(most - bool(swept), steps=[1, 2, 5, 10], integer=whole))
    elif axis.get_scale() == "log" and high < 4 * low:
        axis.set_major_locator(MaxNLocator(most - 1, steps=[1, 2, 5, 10]))
    elif axis.get_scale() == "log":
        decades = math.log10(high / low)
        steps = next(
            s for s in ((1, 2, 5), (1, 3), (1,)) if decades * len(s) < most + 0.5 or s == (1,)
        )
        axis.set_major_locator(LogLocator(subs=steps, numticks=most + 1 if steps == (1,) else 99))
    axis.set_minor_locator(NullLocator())
    logarithmic = axis.get_scale() == "log"
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, low, high, logarithmic)))


def _apart(axis: Axis, values: list[float]) -> bool:
    steps = np.diff(axis.get_transform().transform(np.array(values)))
    return bool((steps >= 0.09 * steps.sum()).all())


def _tick(value: float, low: float, high: float, logarithmic: bool) -> str:
    """One notation along a whole axis, and enough digits to tell close ticks apart."""
    if high - low < 1e-2 * abs(high):
        return f"{value:.10g}"
    value = float(f"{value:.6g}") if logarithmic or abs(value) > 1e-12 * (high - low) else 0
    wide = logarithmic and high > 300 * low and (low < 3e-4 or high >= 1e4)
    return as_power(value) if wide else typeset(value)


def _style(kind: str, position: int) -> Style:
    marker = MARKERS[position % len(MARKERS)]
    if kind == "optimal":
        return {"color": "black", "linewidth": 1.9, "zorder": 3}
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


def _unevenness(values: Floats) -> float:
    steps = np.diff(values)
    return float(steps.std() / steps.mean())
