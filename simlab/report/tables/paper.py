"""`table` and `latex`: the comparison with the columns, words and digits that a user asks for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from simlab.base.errors import BadInput, unknown
from simlab.report.tables.comparison import comparison, values_of
from simlab.report.tables.sheet import Column, Sheet
from simlab.report.tables.tex import latex_table
from simlab.report.view.frames import pooled
from simlab.report.view.labels import KNOWS
from simlab.report.view.renaming import Labels, renamer
from simlab.report.view.variants import matching
from simlab.report.view.view import View
from simlab.study.request.grid import is_list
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
    columns: Sequence[str] | None = None,
    labels: Labels | None = None,
    digits: int | None = None,
    unseen: bool = False,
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
        The names to keep, in this order. By default they are in the order of the run.
    columns
        The columns to keep after the parameters, in this order: `bound`, `optimal`, and the names
        of estimators and claims.
    labels
        Your own words for any name in the table, as in `{"pca": "PCA", "n": "rows"}`.
    digits
        The number of decimals. By default a row has as many as its most precise entry needs.
    unseen
        Mark the risks to which failures too rare to have been met could add over 10%.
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
    view, rename = _shown(results, estimators, columns, where), renamer(labels)
    made = comparison(view, metric, in_full=True, digits=digits, unseen=unseen, rename=rename)
    made = _arranged(made, columns, rename)
    if numeric:
        if others := [n for n in _names(columns or []) if not matching(view.summary, n).any()]:
            raise BadInput(
                f"numeric=True gives the estimators' values alone, and {others[0]!r} is no "
                "estimator. Leave it out of columns, and read it from results.summary."
            )
        means = pooled(values_of(view, metric, view.summary), "name")
        frame = means.pivot(index="cell", columns="name", values="value")
        frame = frame.reindex(view.keys.index, columns=means["name"].unique())
        frame = frame.rename_axis(columns=None).reset_index(drop=True).rename(columns=rename)
        frame = frame if digits is None else frame.round(digits)
    else:
        shown = [column for column in made.columns if not column.is_key]
        # Two columns may have been given one label.
        frame = PaperTable(dict(enumerate(map(_starred, shown))))
        frame.columns = pd.Index([column.header for column in shown])
        frame.attrs["notes"] = made.footnotes
    if len(view.keys.columns):
        keys = view.keys.map(lambda value: rename(value) if isinstance(value, str) else value)
        frame.index = keys.set_index(list(keys)).index.set_names(list(map(rename, keys.columns)))
    return frame


def latex(
    results: Results,
    metric: str | None = None,
    *,
    estimators: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    labels: Labels | None = None,
    digits: int | None = None,
    unseen: bool = False,
    **where: Any,
) -> str:
    r"""The same table as `table` gives, for a paper. The optimal risk stands for `bayes`.

    Parameters
    ----------
    results, metric, estimators, columns, labels, digits, unseen, where
        As for `table`. Labels stay text, so write α and not a LaTeX command.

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
    view, rename = _shown(results, estimators, columns, where), renamer(labels)
    made = comparison(view, metric, digits=digits, unseen=unseen, rename=rename)
    return latex_table(_arranged(made, columns, rename))


def _shown(
    results: Results,
    estimators: Sequence[str] | None,
    columns: Sequence[str] | None,
    where: dict[str, Any],
) -> View:
    """A view of the estimators that are shown, since only those compete."""
    view = View(results, estimators, where=where)
    chosen = [name for name in _names(columns or []) if matching(view.summary, name).any()]
    return View(results, chosen, where=where) if chosen else view


def _arranged(made: Sheet, columns: Sequence[str] | None, rename: Callable[[str], str]) -> Sheet:
    """With the columns that a user chose, after the keys, and in the user's words."""
    kept = made.columns
    if columns is not None:
        kept = made.keys
        for name in _names(columns):
            if not (found := [column for column in made.columns if name in column.names]):
                raise unknown("column", name, dict.fromkeys(c.names[0] for c in made.columns))
            kept += [column for column in found if column not in kept]

    def renamed(column: Column) -> Column:
        entries = column.entries if column.numeric else list(map(rename, column.entries))
        return replace(column, header=rename(column.header), entries=entries)

    note = made.note if "optimal" in {c.names[0] for c in kept} else made.note.replace(KNOWS, "")
    return replace(made, columns=list(map(renamed, kept)), note=note)


def _names(columns: Sequence[str]) -> list[str]:
    given = columns if is_list(columns) else [columns]
    return [str(getattr(name, "__name__", name)) for name in given]


def _starred(column: Column) -> list[str]:
    return [entry + "*" * (place in column.bold) for place, entry in enumerate(column.entries)]
