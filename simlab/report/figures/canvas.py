"""A grid of panels with a legend, in a figure of our own or in a user's axes, and its files."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter
from PIL import Image

from simlab.base.errors import BadInput
from simlab.report.figures.style import HOUSE_STYLE, Style

Target = Axes | Sequence[Axes] | None

WIDTH, NARROW = 6.8, 4.8  # Inches: a page's text, and a single panel.


class Plot(Figure):
    """A figure that a notebook shows although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


@contextmanager
def canvas(
    size: tuple[float, float],
    count: int,
    columns: int,
    legend: Mapping[str, Style],
    ax: Target = None,
    height_ratios: Sequence[float] | None = None,
) -> Iterator[tuple[Figure, list[Axes]]]:
    """So many axes to draw on in the house style, which are those in `ax` if it is given."""
    with matplotlib.style.context(["default", HOUSE_STYLE]):
        if ax is not None:
            grid = _users_axes(ax, count)
            figure = grid[0].get_figure(root=True)
            assert figure is not None
            if legend:
                grid[0].legend(*_entries(legend), fontsize=7)
            yield figure, grid
            return
        figure = Plot(size, layout="constrained")
        rows = math.ceil(count / columns)
        places = figure.add_gridspec(rows, columns, height_ratios=height_ratios)
        yield figure, [figure.add_subplot(places[place]) for place in range(count)]
        if legend:
            lines = _fit_legend(figure, *_entries(legend))
            figure.set_figheight(size[1] + 0.17 * lines + 0.1)
        _fix_layout(figure)


def relabel(figure: Figure, rename: Callable[[str], str], ax: Target = None) -> None:
    """Rename what a drawn figure shows or, in a user's figure, what the axes `ax` do."""
    with matplotlib.style.context(["default", HOUSE_STYLE]):
        grid = figure.axes if ax is None else _users_axes(ax, np.size(np.array(ax, dtype=object)))
        texts = list(figure.texts) if ax is None else []
        for axes in grid:
            legend = axes.get_legend()
            texts += [axes.title, axes.xaxis.label, axes.yaxis.label]
            texts += legend.get_texts() if legend else []
            for axis in (axes.xaxis, axes.yaxis):
                if isinstance(axis.get_major_formatter(), FuncFormatter):  # It shows names.
                    axis.set_ticklabels([rename(tick.get_text()) for tick in axis.get_ticklabels()])
        for text in texts:
            text.set_text(rename(text.get_text()))
        if ax is None:
            for legend in list(figure.legends):
                names = [rename(text.get_text()) for text in legend.get_texts()]
                legend.remove()
                _fit_legend(figure, legend.legend_handles, names)
            _fix_layout(figure)


def _fix_layout(figure: Figure) -> None:
    """Solve it once, and not again for each format."""
    figure.set_layout_engine("constrained")
    engine = figure.get_layout_engine()
    assert engine is not None
    engine.execute(figure)
    figure.set_layout_engine(None)


def figure_files(figure: Figure) -> dict[str, bytes]:
    """A PDF and a PNG, by extension. The same figure gives the same bytes."""
    pdf, pixels, png = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(["default", HOUSE_STYLE]):
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(pixels, format="tiff")
    # A palette makes the file a third of the size.
    indexed = Image.open(pixels).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    indexed.save(png, format="png", dpi=(figure.dpi, figure.dpi))
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}


def wrapped(title: str, columns: int) -> str:
    """A title for one of so many panels. Lines break between assignments, and not within one."""
    joined = re.sub(r"(?<!,) | (?=[\d−-])", "\xa0", title) if " = " in title else title
    width = 80 // columns if columns > 1 else 60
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


def _entries(legend: Mapping[str, Style]) -> tuple[list[Line2D], list[str]]:
    return [Line2D([], [], **look) for look in legend.values()], list(map(brief, legend))


def _fit_legend(figure: Figure, marks: Sequence[Any], names: Sequence[str]) -> int:
    """Put a legend below the panels in as few lines as fit, and return their number."""
    for lines in range(math.ceil(len(names) / 5), len(names) + 1):
        columns = math.ceil(len(names) / lines)
        legend = figure.legend(marks, names, loc="outside lower center", ncols=columns)
        room = (figure.get_figwidth() - 0.1) * figure.dpi
        if columns == 1 or legend.get_window_extent().width <= room:
            break
        legend.remove()
    return lines
