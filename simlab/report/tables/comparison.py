"""The table of a paper: a row for each cell, and a column for each method."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.errors import unknown
from simlab.report.tables import sheet
from simlab.report.tables.sheet import MOST_ROWS, Column, Sheet
from simlab.report.tables.tex import latex_table
from simlab.report.view import flags
from simlab.report.view.frames import among, beside, pooled
from simlab.report.view.labels import loss_label, symbol
from simlab.report.view.points import Z
from simlab.report.view.variants import BEST, tuned_names, tuned_values, with_winners
from simlab.report.view.view import View
from simlab.report.view.words import bracketed
from simlab.study.results import Results


class PaperTable(pd.DataFrame):
    """A DataFrame whose starred entries a notebook shows in bold."""

    def _repr_html_(self) -> str:
        return re.sub(r"<td>([^<]*)\*</td>", r"<td><b>\1</b></td>", self.to_html(max_rows=60))


def table(
    results: Results,
    metric: str | None = None,
    *,
    estimators: Sequence[str] | None = None,
    numeric: bool = False,
    **where: Any,
) -> pd.DataFrame:
    """A row for each cell and a column for each estimator, after the bound and the optimal risk.

    An estimator's untuned parameters make rows too. Several seeds are pooled.

    Parameters
    ----------
    results
        What `run` or `load` returned.
    metric
        One of the study's `metrics`, to show in place of the risk.
    estimators
        The names to keep, in this order.
    numeric
        Give the estimators' values alone, as floats.
    where
        The cells to keep, as in `alpha=1` or `d=[2, 4]`.

    Returns
    -------
    pandas.DataFrame
        Indexed by the parameters that vary. An entry is text, with the standard error in brackets.
        A star, or bold in a notebook, marks the least risk of a row and any that the paired
        difference cannot tell from it. `attrs["notes"]` explains any other mark.

    Examples
    --------
    >>> import simlab
    >>> results = simlab.run(model="gaussian_mean", n=[1, 10], estimators=["sample_mean"], n_jobs=1)
    >>> table(results).columns.tolist()
    ['lower bound', 'optimal risk', 'sample_mean']
    """
    view = View(results, estimators, where=where)
    if numeric:
        means = pooled(_values(view, metric, view.summary), "name")
        frame = means.pivot(index="cell", columns="name", values="value")
        frame = frame.reindex(view.keys.index, columns=means["name"].unique())
        frame = frame.rename_axis(columns=None).reset_index(drop=True)
    else:
        made = comparison(view, metric, in_full=True)
        frame = PaperTable({c.header: _starred(c) for c in made.columns if not c.is_key})
        frame.attrs["notes"] = made.footnotes
    if len(view.keys.columns):
        frame.index = view.keys.set_index(list(view.keys)).index
    return frame


def latex(
    results: Results,
    metric: str | None = None,
    *,
    estimators: Sequence[str] | None = None,
    **where: Any,
) -> str:
    r"""The same table as `table` gives, for a paper. The optimal risk stands for `bayes`.

    Parameters
    ----------
    results, metric, estimators, where
        As for `table`.

    Returns
    -------
    str
        LaTeX to save in a file of its own. It needs booktabs, and longtable past 45 lines.

    Examples
    --------
    >>> import simlab
    >>> print(latex(simlab.run(model="gaussian_mean", n=[1, 10], n_jobs=1)).splitlines()[0])
    % Risks. Needs booktabs.
    """
    return latex_table(comparison(View(results, estimators, where=where), metric))


def comparison(view: View, metric: str | None = None, in_full: bool = False) -> Sheet:
    """Unless `in_full`, the bound and the optimum come once, and the latter stands for `bayes`."""
    keys = view.keys if in_full else view.keys[:MOST_ROWS]
    cells = keys.index.to_frame(index=False)
    columns = [replace(key, header=symbol(key.header)) for key in sheet.parameters(keys)]
    rows = _values(view, metric, view.summary if in_full else view.competitors)
    rows = rows[among(rows, cells)]
    best = rows[:0] if metric else _best(view, rows)
    columns += [] if metric else _floors(view, cells, repeated=in_full)
    for _, own in pooled(rows, "name").groupby("name", sort=False):
        columns += _method(beside(cells, own), best, columns)

    loss = loss_label(view.cells)
    note = f"Mean {metric}" if metric else "Risk" + (loss and f" ({loss})")
    note += ", with standard errors in brackets."
    if len(best):
        note += " Bold: the least, and any within 1.96 paired standard errors of it."
    return Sheet(metric or "Risks", columns, len(view.cells), note)


def _values(view: View, metric: str | None, risks: pd.DataFrame) -> pd.DataFrame:
    """The rows of this metric or else these risks, each with its `value`."""
    if metric:
        if (name := view.metric_name(metric)) not in view.metrics:
            raise unknown("metric", metric, view.metrics)
        return view.metrics[name]
    uncovered = (risks["verdict"] == "not_comparable") & risks["optimal"].isna()
    uncovered &= among(risks, view.judged) & (risks["flag"] == "")
    return risks.assign(value=risks["risk"], flag=risks["flag"].mask(uncovered, flags.UNCOVERED))


def _floors(view: View, cells: pd.DataFrame, repeated: bool) -> Iterator[Column]:
    """The best bound and the optimum, `repeated` along estimators' axes or not, and the claims."""

    def column(header: str, bounds: pd.DataFrame) -> Column:
        return sheet.numbers(header, bounds["quoted"]).marked(bounds["flag"])

    shown = cells if repeated else cells[~cells["cell"].map(view.origins).duplicated()]
    yield column("lower bound", beside(shown, view.floors).reindex(cells.index))
    yield sheet.optima(beside(shown, view.mean_optimal).reindex(cells.index), bracketed)
    for name, own in view.bounds[view.bounds["claim"]].groupby("name"):
        kind = "upper claim" if any(own["above"]) else "claim"
        yield column(f"{name} ({kind})", beside(cells, own.drop_duplicates("cell")))


def _method(rows: pd.DataFrame, best: pd.DataFrame, earlier: list[Column]) -> list[Column]:
    """An estimator's column and, if its winning values differ, one for those."""
    name, won = rows["name"].dropna().iloc[0], rows["won"]
    column = sheet.means(name, rows["value"], rows["se"], rows["flag"], bracketed)
    column = replace(column, bold=set(rows.index[among(rows, best, "name")]))
    if won.nunique() == 1:
        return [replace(column, header=with_winners(name, won.dropna()))]
    header = f"best {tuned_names(won.dropna())}"
    if any(other.header == header for other in earlier):
        header += f" of {name.removesuffix(BEST)}"
    return [column, sheet.texts(header, tuned_values(won))]


def _best(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """The `cell` and `name` of each least risk that has rivals, and of those that tie with it.

    Only risks of the cell's own problem compete, and only those that have an error.
    """
    competes = (rows["other_problem"] == "") & (rows["untrusted"] == "")
    rows = rows[competes & among(rows, view.competitors, "name")]
    means = pooled(rows, "name")
    means = means[means.duplicated("cell", keep=False)]
    least = means.sort_values("value", kind="stable").drop_duplicates("cell")
    # However two risks are correlated, a gap beyond this is real. The others need their replicates.
    winners = beside(means, least)
    close = means[means["value"] - winners["value"] <= Z * (means["se"] + winners["se"])]
    rivals = rows[among(rows, close, "name") & ~among(rows, least, "name")]
    pairs = rivals.merge(rows[among(rows, least, "name")], on=["cell", "seed"], suffixes=("", "_2"))
    tied = []
    for key, own in pairs.groupby(["cell", "name"]):
        seeds = own[["label", "label_2", "origin", "seed"]].to_numpy()
        gaps, errors = np.transpose([view.results.difference(*each) for each in seeds])
        if gaps.sum() <= Z * np.linalg.norm(errors) + 1e-10 * own["value"].mean():
            tied.append(key)
    return pd.concat([least[["cell", "name"]], pd.DataFrame(tied, columns=["cell", "name"])])


def _starred(column: Column) -> list[str]:
    return [entry + "*" * (place in column.bold) for place, entry in enumerate(column.entries)]
