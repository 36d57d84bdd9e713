"""An axis's scale, range and ticks. All the ticks of one axis are written alike."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, Formatter, Locator, LogLocator, MaxNLocator, NullLocator

from simlab.base.arrays import Floats
from simlab.report.figures.canvas import brief
from simlab.report.view.frames import is_numeric
from simlab.report.view.words import as_power, number


def scale_for(values: Any, *, swept: bool = False) -> dict[str, Any]:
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


def is_wide(values: Floats) -> bool:
    return bool(scale_for(values)["value"] == "log")


def are_similar(heights: Sequence[Floats]) -> bool:
    """Whether one vertical axis suits all these panels: each still fills a good part of it."""
    if is_wide(np.concatenate(heights)):
        heights = [np.log(own[own > 0]) for own in heights]
    return all(len(own) and np.ptp(own) >= 0.6 * np.ptp(np.concatenate(heights)) for own in heights)


def set_x(axes: Axes, x: "pd.Series[Any]", most: int, logarithmic: bool, label: str = "") -> None:
    """For swept numbers, or for names at 0, 1, 2 and so on. Decibels are logarithms already."""
    if is_numeric(x):
        if not label.lower().endswith(("_db", "(db)")):
            axes.set_xscale(**({"value": "log"} if logarithmic else scale_for(x, swept=True)))
        set_ticks(axes.xaxis, x, most)
        return
    names = x.cat.categories
    slanted: Any = {"rotation": 25, "ha": "right"} if len("  ".join(names)) > 6 * most else {}
    axes.set_xticks(range(len(names)), map(brief, names), parse_math=False, **slanted)
    axes.set_xlim(-0.5, len(names) - 0.5)


def set_y(axes: Axes, heights: Floats, logarithmic: bool) -> None:
    """Keep these heights in view."""
    positive = heights[heights > 0]
    if logarithmic and len(positive):
        axes.set_yscale("log", nonpositive="mask")
        margin = max(float(positive.max() / positive.min()) ** 0.05, 1.05)
        axes.set_ylim(positive.min() / margin, positive.max() * margin)
    elif len(heights):
        low, high = heights.min(), heights.max()
        margin = 0.06 * ((high - low) or abs(high) or 1)
        axes.set_ylim(0 if 0 <= low < 0.4 * high else low - margin, high + margin)
    set_ticks(axes.yaxis)


def set_ticks(axis: Axis, values: Iterable[float] = (), most: int = 6) -> None:
    """Plain-text ticks: at the swept values if they are few and short, or else at round numbers."""
    swept = sorted({float(number(value)) for value in values})
    low, high = axis.get_view_interval()
    locator: Locator = axis.get_major_locator()
    if 0 < len(swept) <= most and _have_room(axis, swept, 4 * most):
        locator = FixedLocator(swept)
    elif axis.get_scale() == "linear":
        whole = bool(swept) and all(value.is_integer() for value in swept)
        locator = MaxNLocator(most - bool(swept), steps=[1, 2, 5, 10], integer=whole)
    elif axis.get_scale() == "log" and high < 4 * low:
        locator = MaxNLocator(most - 1, steps=[1, 2, 5, 10])
    elif axis.get_scale() == "log":
        room = (most + 0.5) / math.log10(high / low)  # Ticks in a decade.
        steps = (1, 2, 5) if room > 3 else (1, 3) if room > 2 else (1,)
        locator = LogLocator(subs=steps, numticks=99 if room > 2 else most + 1)
    if not swept and sum(low <= tick <= high for tick in locator.tick_values(low, high)) < 3:
        locator = _finer(axis, most)
    axis.set_major_locator(locator)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(_OneNotation())


def _finer(axis: Axis, most: int) -> Locator:
    """For a range that happens to hold only two round numbers, which do not make a scale."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high >= 10 * low:
        return LogLocator(subs=(1, 2, 3, 5), numticks=99)
    return MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=3)


def tick_labels(values: Sequence[float], linear: bool = False) -> list[str]:
    """Decimals, equally many for even linear steps, unless powers of ten are clearly shorter.

    >>> tick_labels([0, 0.05, 0.1], linear=True), tick_labels([5000, 1e4]), tick_labels([1, 1e4])
    (['0.00', '0.05', '0.10'], ['5000', '10000'], ['10⁰', '10⁴'])
    """
    # A locator's ticks carry rounding errors, and its zero may be 1e-17.
    noise = 1e-12 * min(np.diff(values), default=0)
    values = [float(f"{value:.12g}") if abs(value) > noise else 0.0 for value in values]
    plain = [np.format_float_positional(value, trim="-") for value in values]
    if linear and len(values) > 1 and _unevenness(values) < 1e-3:
        places = max(len(text.partition(".")[2]) for text in plain)
        plain = [f"{value:.{places}f}" for value in values]
    powers = list(map(as_power, values))
    shorter = max(map(len, powers), default=0) + 1 < max(map(len, plain), default=0)
    return [text.replace("-", "−") for text in (powers if shorter else plain)]


class _OneNotation(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_labels([x])[0]

    def format_ticks(self, values: Any) -> list[str]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        shown = [v for v in values if low - 1e-9 * abs(low) <= v <= high + 1e-9 * abs(high)]
        texts = tick_labels(shown, linear=self.axis.get_scale() == "linear")
        labels = dict(zip(shown, texts, strict=True))
        return [labels.get(value) or self(value) for value in values]


def _have_room(axis: Axis, values: list[float], characters: int) -> bool:
    steps = np.diff(axis.get_transform().transform(np.array(values)))
    longest = max(map(len, tick_labels(values)))
    return longest * len(values) <= characters and bool((steps >= 0.09 * steps.sum()).all())


def _unevenness(values: Any) -> float:
    steps = np.diff(values)
    return float(steps.std() / steps.mean())
