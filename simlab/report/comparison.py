"""The table of a paper: a row for each cell, and a column for each method."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.errors import unknown
from simlab.report import points, sheet
from simlab.report.answer import unseen_matters
from simlab.report.labels import loss_label, short_names, shortened, symbol
from simlab.report.sheet import MOST_ROWS, Column, Sheet
from simlab.report.tex import latex_table
from simlab.report.view import BEST, View, tuned_names, tuned_values, with_winners
from simlab.report.words import bracketed
from simlab.study.results import Results


class Table(pd.DataFrame):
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
    values = _pooled(_rows(view, metric, view.summary))
    if numeric:
        wide = values["value"].unstack("name").reindex(view.keys.index)
        frame = wide[values.index.unique("name")].rename_axis(columns=None)
    else:
        made = comparison(view, metric, view.summary, most=len(view.cells))
        own = made.columns[made.keys :]
        frame = Table({column.header: _starred(column) for column in own})
        frame.attrs["notes"] = made.footnotes
    if len(view.keys.columns):
        frame.index = view.keys.set_index(list(view.keys)).index
        return frame
    return frame.set_axis([0]) if numeric else frame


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


def comparison(
    view: View, metric: str | None = None, risks: pd.DataFrame | None = None, most: int = MOST_ROWS
) -> Sheet:
    """For a reader, who needs the bound and the optimum once. Or with these `risks`, in full."""
    cells = view.keys.index[:most]
    rows = _rows(view, metric, view.competitors if risks is None else risks)
    rows = rows[rows["cell"].isin(cells)]
    keys = sheet.parameters(view.keys.loc[cells])
    columns = [] if metric else list(_floors(view, cells))
    if risks is None:
        again = view.origins[cells].duplicated()
        columns[:2] = [
            replace(c, entries=list(np.where(again, "", c.entries))) for c in columns[:2]
        ]
    best = set() if metric else _best(view, rows)
    for name, own in _pooled(rows).groupby("name", sort=False):
        own = own.droplevel("name").reindex(cells)
        column = sheet.estimates(str(name), own["value"], own["se"], bracketed)
        bold = {place for place, cell in enumerate(cells) if (cell, name) in best}
        column = replace(column.marked(own["mark"].fillna("")), bold=bold)
        if own["won"].nunique() == 1:
            columns.append(replace(column, header=with_winners(str(name), own["won"].dropna())))
        else:
            columns += [column, _winning_values(str(name), own["won"].fillna(""), columns)]

    loss = loss_label(view.cells)
    note = f"Mean {metric}" if metric else "Risk" + (loss and f" ({loss})")
    note += ", with standard errors in brackets."
    note += " Bold: the least, and any within 1.96 paired standard errors of it." * bool(best)
    keys = [replace(key, header=symbol(key.header)) for key in keys if any(key.entries)]
    made = Sheet.of("summary", metric or "Risks", keys + columns, len(view.cells))
    return replace(made, keys=len(keys), note=note)


def metric_name(view: View, metric: str) -> str:
    """Its name in the tables, from that or the short one."""
    names = short_names(view.results.tables["metrics"]["metric"].unique())
    for name, brief in names.items():
        if metric in (name, brief):
            return name
    raise unknown("metric", metric, names.values())


def _rows(view: View, metric: str | None, risks: pd.DataFrame) -> pd.DataFrame:
    if metric:
        return view.metrics[view.metrics["metric"] == metric_name(view, metric)].assign(mark="")
    floored = risks["cell"].isin(points.judged(view)["cell"])
    uncovered = floored & (risks["verdict"] == "not_comparable") & risks["optimal"].isna()
    marks = np.select([unseen_matters(risks), uncovered], [sheet.UNSEEN, sheet.UNCOVERED], "")
    return risks.assign(value=risks["risk"], mark=marks)


def _pooled(rows: pd.DataFrame) -> pd.DataFrame:
    """The mean over seeds, by cell and name."""
    grouped = rows.assign(se=rows["se"] ** 2).groupby(["cell", "name"], sort=False)
    pooled = grouped.agg({"value": "mean", "se": "mean", "mark": "max", "won": "first"})
    if rows["seed"].nunique() > 1:
        pooled["won"] = grouped["won"].unique().map(" or ".join)
    return pooled.assign(se=np.sqrt(pooled["se"] / grouped.size()))


def _floors(view: View, cells: pd.Index) -> Iterator[Column]:
    """The best bound, the optimal risk and the claims."""
    refuted = points.pairs(view.verdicts[view.verdicts["verdict"].isin(points.REFUTED)], "bound")

    def column(header: str, bounds: pd.DataFrame) -> Column:
        marks = bounds["certified"].notna().map({True: sheet.CERTIFIED, False: ""})
        wrong = points.pairs(bounds, "bound").isin(refuted)
        bounds = bounds.assign(mark=marks.mask(wrong, sheet.REFUTED))
        bounds = bounds.drop_duplicates("cell").set_index("cell").reindex(cells)
        return sheet.numbers(header, bounds["quoted"]).marked(bounds["mark"].fillna(""))

    yield column("lower bound", points.floors(view))
    grouped = view.optimal[view.optimal["cell"].isin(cells)].groupby("cell")
    optimal = grouped[["risk", "lower", "upper"]].mean()
    optimal[["converged", "exact"]] = grouped[["converged", "exact"]].all()
    for error in ("se", "lower_se", "upper_se"):
        optimal[error] = grouped[error].mean() / np.sqrt(grouped.size())
    entries = pd.Series(sheet.optima(optimal, bracketed).entries, optimal.index, dtype=str)
    yield Column("optimal risk", list(entries.reindex(cells, fill_value="")), numeric=True)
    claims = view.bounds[view.bounds["claim"]]
    for name, own in claims.groupby(shortened(claims["bound"])):
        yield column(f"{name} ({'upper ' * any(own['above'])}claim)", own)


def _best(view: View, rows: pd.DataFrame) -> set[tuple[str, str]]:
    """The cell and name of each least risk, and of those that tie with it."""
    rows = rows[rows.index.isin(view.competitors.index)]
    pooled = _pooled(rows).reset_index()
    least = pooled.sort_values("value", kind="stable").drop_duplicates("cell")
    rivals = pooled.merge(least, on="cell", suffixes=("", "_least"))
    rivals = rivals[rivals.duplicated("cell", keep=False)]
    # However the two are correlated, a gap beyond this is real.
    close = rivals["value"] - rivals["value_least"] <= points.Z * (
        rivals["se"] + rivals["se_least"]
    )
    labels: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for cell, name, seed, label in rows[["cell", "name", "seed", "label"]].to_numpy():
        labels[cell, name][seed] = label

    def ties(cell: str, name: str, winner: str, value: float) -> bool:
        own, best = labels[cell, name], labels[cell, winner]
        differences = [
            view.results.difference(own[seed], best[seed], cell=view.origins[cell], seed=seed)
            for seed in own.keys() & best.keys()
        ]
        gaps, errors = np.reshape(differences, (-1, 2)).T
        return bool(gaps.sum() <= points.Z * np.linalg.norm(errors) + 1e-10 * value)

    columns = ["cell", "name", "name_least", "value"]
    return {
        (cell, name)
        for cell, name, winner, value in rivals[close][columns].to_numpy()
        if name == winner or ties(cell, name, winner, value)
    }


def _winning_values(name: str, won: "pd.Series[str]", columns: list[Column]) -> Column:
    keys = tuned_names(won)
    taken = any(column.header == f"best {keys}" for column in columns)
    header = f"best {keys}" + f" of {name.removesuffix(BEST)}" * taken
    return sheet.texts(header, tuned_values(won))


def _starred(column: Column) -> list[str]:
    return [entry + "*" * (place in column.bold) for place, entry in enumerate(column.entries)]
