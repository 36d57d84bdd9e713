"""The figure of an `Accuracy`: each component's and subspace's angle to the truth."""

from pathlib import Path

from matplotlib.lines import Line2D

from simlab.base.errors import BadInput
from simlab.base.outputs import write_atomically
from simlab.planning import Accuracy
from simlab.report.canvas import WIDTH
from simlab.report.export import figure_files
from simlab.report.style import COLOURS, Plot, Style, house_style


def draw_components(result: Accuracy) -> Plot:
    """The components on the left, and the subspaces that they span on the right."""
    table, settings = result.angles, result.parameters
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
    with house_style():
        figure = Plot((WIDTH, 2.8), layout="constrained")
        both = figure.subplots(1, 2, sharey=True)
        for axes, (name, rows) in zip(both, panels.items(), strict=True):
            axes.axhline(settings["trusted_angle"], **limit)
            axes.vlines(rows["k"], rows["low"], rows["high"], **span)
            axes.plot(rows["k"], rows["least"], **least)
            axes.plot(rows["k"], rows["angle"].where(rows["resolved"]), **resolved)
            axes.plot(rows["k"], rows["angle"].mask(rows["resolved"]), **unresolved)
            axes.set(
                xlabel=name, xlim=(0.5, len(rows) + 0.5), xticks=rows["k"][:: len(rows) // 12 + 1]
            )
        both[0].set(ylabel="largest angle (degrees)", ylim=(0, None))
        handles = [Line2D([], [], **look) for look in looks.values()]
        figure.legend(handles, list(looks), loc="outside lower center", ncols=3)
    return figure


def save_components(result: Accuracy, folder: Path) -> list[Path]:
    """The files are named by the answer's key, so they replace only its own earlier figure."""
    files = figure_files(draw_components(result))
    paths = [folder / f"components-{result.key}.{ending}" for ending in files]
    for path, content in zip(paths, files.values(), strict=True):
        write_atomically(path, content)
    return paths
