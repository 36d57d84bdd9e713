"""From an experiment's results to its part of the report."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simlab.experiments.checks import read_checks
from simlab.experiments.outcomes import Outcome, run_check
from simlab.experiments.quantities import quantities
from simlab.report.figures.drawing import Panel, draw_curves
from simlab.report.figures.gallery import Illustration
from simlab.report.figures.layout import MOST_PANELS
from simlab.report.figures.style import styles
from simlab.report.page import Conclusion
from simlab.report.view.flags import UNJUDGED
from simlab.report.view.labels import assignments, axis_label, shared_settings, symbol, with_model
from simlab.report.view.points import Z
from simlab.report.view.view import View
from simlab.study.results import Results

_COLUMNS = ["check", "outcome", "least", "greatest", "from", "to", "finding"]


def conclude(results: Results, experiment: Mapping[str, Any] | None = None) -> Conclusion | None:
    """Check these results against an experiment's claim, for `write_report` or for a look.

    The experiment is the one that last ran in their folder, unless its `title`, `claim` and
    `check` are given. If there is none, there is no conclusion.
    """
    if experiment is None:
        experiment = next((run for run in reversed(results.runs) if "experiment" in run), None)
    if experiment is None:
        return None
    view = View(results, flat=True)
    cells, known = view.cells.to_dict("index"), quantities(view)
    places = {str(cell): assignments(row, view.telling) for cell, row in cells.items()}
    outcomes = [run_check(check, known, places) for check in read_checks(experiment.get("check"))]
    drawn = [outcome for outcome in outcomes if outcome.check.draw and len(outcome.values) > 1]
    return Conclusion(
        title=str(experiment.get("title", experiment.get("experiment", "An experiment"))),
        claim=" ".join(str(experiment.get("claim", "")).split()),
        checks=pd.DataFrame(map(_record, outcomes), columns=_COLUMNS),
        illustrations=[_illustration(outcome, view.cells) for outcome in drawn],
    )


def _record(outcome: Outcome) -> list[Any]:
    taken = outcome.taken
    ends = [taken["value"].min(), taken["value"].max(), taken["from"].min(), taken["to"].max()]
    return [outcome.check.says, outcome.result, *ends, outcome.finding]


def _illustration(outcome: Outcome, study: pd.DataFrame) -> Illustration:
    """A curve for each formula or, if `by` makes several, a panel for each."""
    check, values = outcome.check, outcome.values
    assert check.x is not None
    cells = study[study.index.isin(values["cell"])]
    several = len(check.values) > 1
    margin = Z * values["se"] + values["bias"]
    unnamed = {name: symbol(name) for name, formula in check.values.items() if name == formula}
    formulas = values["name"].replace(unnamed)
    judged = values["x"][values["judged"]]
    # Beside the shaded range, a cell that is only drawn would look like a failure.
    spared = ~values["judged"] & values["x"].between(judged.min(), judged.max())
    points = values.assign(
        flag=values["flag"].mask(spared & (values["flag"] == ""), UNJUDGED),
        kind="estimator",
        won="",
        name=formulas if several and not check.by else values["curve"],
        low=values["value"] - margin,
        high=values["value"] + margin,
    )[np.isfinite(values["x"])]
    titles = formulas if check.by and several else pd.Series("", points.index)
    panels = [
        Panel(
            with_model(str(title), cells, study),
            own,
            _allowed(own) if check.take != "slope" else [],
        )
        for title, own in points.groupby(titles, sort=False)
    ][:MOST_PANELS]
    labels = axis_label(check.x), check.label or ("value" if several else formulas.iloc[0])
    shading = "allowed" if check.take == "each" else f"allowed for the {check.take}"
    is_slope = check.take == "slope"
    draw = partial(
        draw_curves, panels, styles(points), labels, logarithmic=is_slope, shading=shading
    )
    definitions = [f"{symbol(name)} = {symbol(text)}" for name, text in check.let.items()]
    here = [*definitions, shared_settings(cells)]
    sentences = [check.says.rstrip(".") + ".", outcome.finding, f"Here {'; '.join(here)}."]
    return Illustration(" ".join(sentences), draw)


def _allowed(points: pd.DataFrame) -> list[pd.DataFrame]:
    """The range along the judged cells: one for all the curves, or else one for each."""
    judged = points[points["judged"]].sort_values("x")
    whole = judged.drop_duplicates(["x", "from", "to"])
    if whole["x"].is_unique:
        return [whole] if len(whole) > 1 else []
    return [own for _, own in judged.groupby("name")]
