"""The table of a paper: a row for each cell, and a column for each method."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from simlab.base.errors import BadInput, unknown
from simlab.report.tables import sheet
from simlab.report.tables.digits import RowDigits
from simlab.report.tables.sheet import MOST_ROWS, Column, Sheet
from simlab.report.view import flags
from simlab.report.view.frames import among, beside, pooled
from simlab.report.view.labels import loss_label, symbol, what_the_optimum_knows
from simlab.report.view.points import Z
from simlab.report.view.variants import (
    BEST,
    SPELLINGS,
    asked_for,
    in_order,
    tuned_names,
    tuned_values,
    with_winners,
)
from simlab.report.view.view import View
from simlab.study.results import zero_filled


def comparison(
    view: View,
    metric: str | None = None,
    *,
    in_full: bool = False,
    digits: int | None = None,
    unseen: bool = False,
    rename: Callable[[str], str] = str,
) -> Sheet:
    """Unless `in_full`, the bound and the optimum come once, and the latter stands for `bayes`.

    `rename` gives a user's words for the names in the note.
    """
    if digits is not None and (type(digits) is not int or not 0 <= digits <= 12):
        raise BadInput(f"digits={digits!r} is no number of decimals. Give one from 0 to 12.")
    keys = view.keys if in_full else view.keys[:MOST_ROWS]
    cells = keys.index.to_frame(index=False)
    columns = [replace(key, header=symbol(key.header)) for key in sheet.parameters(keys)]
    rows = values_of(view, metric, view.summary if in_full else view.competitors)
    rows = rows[among(rows, cells)]
    if not unseen:
        rows = rows.assign(flag=rows["flag"].replace(flags.UNSEEN, ""))
    best = rows[:0] if metric else _best(view, rows)
    means = pooled(rows, "name")
    notations = _row_digits(view, cells, means, digits, with_floors=not metric)
    columns += [] if metric else _floors(view, cells, notations, repeated=in_full)
    for _, own in means.groupby("name", sort=False):
        columns += _method(beside(cells, own), notations, best, columns)

    loss = loss_label(view.cells)
    note = f"Mean {rename(metric)}" if metric else "Risk" + (loss and f" ({loss})")
    note += ", with standard errors in brackets."
    if (rows["flag"] == flags.SEARCHED).any():
        note += f" {flags.SEARCHED_NOTE}"
    if len(best):
        note += " Bold: the least, and any within 1.96 paired standard errors of it."
    note += _fallback_note(view.summary[among(view.summary, rows, "name")], rename)
    risks = view.results.risks
    shown = risks[among(risks, rows.assign(cell=rows["cell"].map(view.origins)), "label")]
    note = " ".join([note, *zero_filled(shown, rename)])
    if not metric and len(view.optimal):
        note += what_the_optimum_knows(view.cells)
    return Sheet(metric or "Risks", columns, len(view.cells), note)


def _fallback_note(risks: pd.DataFrame, rename: Callable[[str], str]) -> str:
    """A column that is partly another method's must say so."""
    backed = pooled(risks, "name").groupby("name", sort=False)["fallbacks"].agg(["min", "max"])
    shares = [
        f"{'up to ' * (least < most)}{100 * most:.3g}% for {rename(str(name))}"
        for name, least, most in backed[backed["max"] > 0].itertuples()
    ]
    return f" Replicates scored by a fallback: {', '.join(shares)}." if shares else ""


def _row_digits(
    view: View, cells: pd.DataFrame, means: pd.DataFrame, decimals: int | None, with_floors: bool
) -> list[RowDigits]:
    """For each cell. A bound decides them only in a row that has no risks."""
    found: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    tables = [(means, "value"), *([(view.mean_optimal, "risk")] if with_floors else [])]
    for table, value in tables:
        for cell, mean, se in table[["cell", value, "se"]].to_numpy():
            found[cell].append((mean, se))
    for cell, bound in view.floors[["cell", "quoted"]].to_numpy() if with_floors else ():
        found.setdefault(cell, [(bound, 0.0)])
    return [RowDigits.of(found[cell], decimals) for cell in cells["cell"]]


def values_of(view: View, metric: str | None, risks: pd.DataFrame) -> pd.DataFrame:
    """The rows of this metric or else these risks, with a `value`, in the order asked for."""
    order = [] if view.estimators else asked_for(view.results.runs)
    if metric:
        if (name := view.metric_name(metric)) not in view.metrics:
            raise unknown("metric", metric, view.metrics)
        return in_order(view.metrics[name], order)
    uncovered = (risks["verdict"] == "not_comparable") & risks["optimal"].isna()
    uncovered &= among(risks, view.judged) & (risks["flag"] == "")
    marked = risks["flag"].mask(uncovered, flags.UNCOVERED)
    return in_order(risks.assign(value=risks["risk"], flag=marked), order)


def _floors(
    view: View, cells: pd.DataFrame, notations: list[RowDigits], repeated: bool
) -> Iterator[Column]:
    """The best bound and the optimum, `repeated` along estimators' axes or not, and the claims."""

    def column(header: str, name: str, bounds: pd.DataFrame) -> Column:
        write = RowDigits.lower_bound if name == "bound" else partial(RowDigits.__call__, se=0)
        entries = list(map(write, notations, bounds["quoted"]))
        return Column(header, entries, numeric=True, names=(name, header)).marked(bounds["flag"])

    shown = cells if repeated else cells[~cells["cell"].map(view.origins).duplicated()]
    header = "Cramér–Rao bound" if set(view.floors["bound"]) == {"cramer_rao"} else "lower bound"
    yield column(header, "bound", beside(shown, view.floors).reindex(cells.index))
    yield sheet.optima(beside(shown, view.mean_optimal).reindex(cells.index), notations)
    for name, own in view.bounds[view.bounds["claim"]].groupby("name"):
        kind = "upper claim" if any(own["above"]) else "claim"
        yield column(f"{name} ({kind})", str(name), beside(cells, own.drop_duplicates("cell")))


def _method(
    rows: pd.DataFrame, notations: list[RowDigits], best: pd.DataFrame, earlier: list[Column]
) -> list[Column]:
    """An estimator's column and, if its winning values differ, one for those."""
    name, won = rows["name"].dropna().iloc[0], rows["won"]
    column = sheet.means(name, rows["value"], rows["se"], rows["flag"], notations)
    names = tuple(rows.reindex(columns=SPELLINGS).dropna(how="all").iloc[0].dropna())
    column = replace(column, names=names, bold=set(rows.index[among(rows, best, "name")]))
    if won.nunique() == 1:
        return [replace(column, header=with_winners(name, won.dropna()))]
    header = f"best {tuned_names(won.dropna())}"
    if any(other.header == header for other in earlier):
        header += f" of {name.removesuffix(BEST)}"
    return [column, replace(sheet.texts(header, tuned_values(won)), names=names)]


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
