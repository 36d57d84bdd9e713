"""The figure of an `Accuracy`: each component's and subspace's angle to the truth."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from simlab.base.errors import BadInput
from simlab.base.outputs import write_atomically
from simlab.planning import Accuracy
from simlab.report.figures.canvas import WIDTH, Target, canvas, figure_files
from simlab.report.figures.style import COLOURS, Style


def draw_components(result: Accuracy, ax: Target = None) -> Figure:
    """The components on the left, and the subspaces that they span on the right."""
    table = result.angles
    settings: dict[str, Any] = result.parameters
    if table["angle"].isna().all():
        raise BadInput(f"There is nothing to draw. {result.notes[0]}")
    panels = {
        "component": table.query("kind == 'component'"),
        "dimension of the leading subspace": table.query("kind == 'subspace' or k == 1"),
    }
    dot = {"linestyle": "none", "marker": "o", "markersize": 5, "color": COLOURS[0]}
    looks: dict[str, Style] = {
        f"PCA, expected at n = {settings['n']:,}": dot,
        "the same, gap not resolved": dot | {"markerfacecolor": "white"},
        "least for any method": dot | {"marker": "_", "markersize": 13, "color": COLOURS[1]},
        f"{settings['confidence']:.0%} range": {"color": COLOURS[0]},
        "trusted below": {"color": "#555555", "linestyle": "--", "linewidth": 0.8},
    }
    resolved, unresolved, least, span, limit = looks.values()
    with canvas((WIDTH, 2.4), 2, 2, looks, ax) as (figure, both):
        for axes, (name, rows) in zip(both, panels.items(), strict=True):
            k = rows["k"]
            axes.axhline(settings["trusted_angle"], **limit)
            axes.vlines(k, rows["low"], rows["high"], **span)
            axes.plot(k, rows["least"], **least)
            axes.plot(k, rows["angle"].where(rows["resolved"]), **resolved)
            axes.plot(k, rows["angle"].mask(rows["resolved"]), **unresolved)
            axes.set(xlabel=name, xlim=(0.5, len(k) + 0.5), xticks=k[:: len(k) // 12 + 1])
            axes.set_ylim(0, 1.05 * max(table["high"].max(), settings["trusted_angle"]))
        both[0].set_ylabel("largest angle (degrees)")
    return figure


def save_components(result: Accuracy, folder: Path) -> list[Path]:
    """The files are named by the answer's key, so they replace only its own earlier figure."""
    files = figure_files(draw_components(result))
    paths = [folder / f"components-{result.key}.{ending}" for ending in files]
    for path, content in zip(paths, files.values(), strict=True):
        write_atomically(path, content)
    return paths
