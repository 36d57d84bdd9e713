"""A grid of panels with a legend, in a figure of our own or in a user's axes."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from simlab.base.errors import BadInput
from simlab.report.style import Plot, house_style

Target = Axes | Sequence[Axes] | None

WIDTH = 6.8  # Inches: a page's text.


@contextmanager
def canvas(
    size: tuple[float, float],
    count: int,
    columns: int,
    legend: Mapping[str, Artist],
    ax: Target = None,
    height_ratios: Sequence[float] | None = None,
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Axes to draw on, in the house style. The legend is read when the drawing is done."""
    with house_style():
        if ax is not None:
            grid = _users_axes(ax, count)
            figure = grid[0].get_figure(root=True)
            assert figure is not None
            yield figure, grid
            if legend:
                _name(grid[0].legend(legend.values(), [" "] * len(legend), fontsize=7), legend)
            return
        figure = Plot(size, layout="constrained")
        places = figure.add_gridspec(
            math.ceil(count / columns), columns, height_ratios=height_ratios
        )
        yield figure, [figure.add_subplot(places[place]) for place in range(count)]
        if legend:
            _add_legend(figure, legend)
        # The layout is fixed now, or it would be solved again for each format.
        engine = figure.get_layout_engine()
        assert engine is not None
        engine.execute(figure)
        figure.set_layout_engine(None)


def wrapped(title: str, width: int) -> str:
    """Lines break between assignments, and not within one."""
    joined = re.sub(r"(?<!,) | (?=[\d−-])", "\xa0", title) if " = " in title else title
    return textwrap.fill(joined, width, max_lines=4).replace("\xa0", " ")


def brief(label: str) -> str:
    label = " ".join(label.split())
    return label if len(label) <= 56 else f"{label[:32]}…{label[-23:]}"


def _users_axes(ax: Target, count: int) -> list[Axes]:
    grid = list(np.ravel(np.array(ax, dtype=object)))
    if len(grid) < count or not all(isinstance(axes, Axes) for axes in grid):
        raise BadInput(
            f"This figure has {count} panels, and `ax` must hold matplotlib axes for each. Give "
            "that many, or choose the cells of one panel by their parameters, as in d=2."
        )
    return grid[:count]


def _add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Below the panels, in as few lines as fit."""
    width, height = figure.get_size_inches()
    blank = [" "] * len(entries)
    for lines in range(math.ceil(len(entries) / 5), len(entries) + 1):
        columns = math.ceil(len(entries) / lines)
        legend = figure.legend(entries.values(), blank, loc="outside lower center", ncols=columns)
        _name(legend, entries)
        if columns == 1 or legend.get_window_extent().width <= (width - 0.1) * figure.dpi:
            break
        legend.remove()
    figure.set_size_inches(width, height + 0.17 * lines + 0.1)


def _name(legend: Legend, labels: Mapping[str, Artist]) -> None:
    """Names are set afterwards, since matplotlib drops any that starts with an underscore."""
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(brief(label))
