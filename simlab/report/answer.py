"""What a study found, in a few sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from simlab.report import points
from simlab.report.labels import (
    assignments,
    counted,
    in_words,
    records,
    rounded,
    shortened,
    typeset,
)
from simlab.report.words import claim_sentence, is_blank, with_error
from simlab.study.results import Results

MOST_ESTIMATORS = 6


def alarms(results: Results) -> list[str]:
    """What a reader must know before any number."""
    said = []
    if count := len(results.violations):
        names = in_words(list(results.violations["bound"].unique()))
        said.append(
            f"A proven bound is violated in {counted(count, 'comparison')} ({names}). Either the "
            "bound or the simulation is wrong, or an estimator sees the truth."
        )
    if count := len(results.failures):
        said.append(f"Failed, and so missing from the figures and tables: {counted(count, 'row')}.")
    return said + results.status.sentences()


def answer(results: Results, cells: pd.DataFrame) -> list[str]:
    """The finding first. `cells` holds the parameters by which to name a cell."""
    if len(cells) == 1 and results.summary["seed"].nunique() <= 1:
        said = list(_one_cell(results))
    else:
        said = [*_optimum(results, cells), *_estimators(results, cells)]
        said = said or list(_bounds_alone(results, cells))
    said = [*_claims(results), *said] or ["No bound or risk is finished yet."]
    compared = len(points.judged(results))
    if compared and not len(results.violations):
        said.append(f"No proven bound is violated in {counted(compared, 'comparison')}.")
    return said


def _one_cell(results: Results) -> Iterator[str]:
    rows = records(points.competitors(results).sort_values("risk"))
    covering = points.against_best_bound(results)
    if rows:
        covering = covering[covering["label"] == rows[0]["label"]]
    # The largest bound may not cover the risk beside it, so it stands in only if there is none.
    largest = records(covering if len(results.verdicts) else _best_bounds(results))
    clauses = [_bound_clause(results, bound) for bound in largest[:1]]
    flags = points.optimal_flags(results.optimal)
    for optimum, flag in zip(records(results.optimal[:1]), flags, strict=False):
        if not rows or not is_blank(rows[0]["optimal"]):
            clauses.append(_optimal_clause(optimum, flag))
    clauses += [f"{row['label']} gets {with_error(row['risk'], row['se'])}" for row in rows[:1]]
    if clauses:
        sentence = "; ".join(clauses) + "."
        yield sentence if len(clauses) == len(rows[:1]) else sentence[0].upper() + sentence[1:]
    if rows[1:]:
        others = [f"{row['label']} gets {with_error(row['risk'], row['se'])}" for row in rows[1:]]
        yield f"Of the other estimators, {in_words(others, MOST_ESTIMATORS)}."


def _bound_clause(results: Results, row: dict[Any, Any]) -> str:
    (cell,) = results.findings
    bound, where = cell.floor(row["bound"])
    who = " ".join(bound.needs) or "method"
    return f"{where}no {who} can beat {typeset(cell.quoted(bound))} (proven, by {bound.name})"


def _optimal_clause(optimum: dict[Any, Any], flag: str) -> str:
    if flag == points.TRUNCATED:
        return f"the best possible in a truncation is {with_error(optimum['risk'], optimum['se'])}"
    if not flag:
        return f"the best possible is {with_error(optimum['risk'], optimum['se'])}"
    ends = f"above {typeset(optimum['lower'])}"
    if not is_blank(optimum["upper"]):
        ends = f"between {typeset(optimum['lower'])} and {typeset(optimum['upper'])}"
    return f"the best possible lies {ends}" + ("" if optimum["exact"] else " (not converged)")


def _optimum(results: Results, cells: pd.DataFrame) -> Iterator[str]:
    rows = points.against_best_bound(results)
    rows = rows[(rows["estimator"] == "optimal") & (rows["ratio"] > 0)]
    if len(rows):
        span, _, widest = _span(rows, "ratio", cells)
        remarks = _remarks(widest and f"largest at {widest}", *_doubts(results, rows))
        yield f"The optimal risk is {span} times the best proven bound{remarks}."


def _estimators(results: Results, cells: pd.DataFrame) -> Iterator[str]:
    """The ones that ran in most cells first, and among those the best."""
    groups = [own for _, own in points.competitors(results).groupby("name")]
    groups.sort(key=lambda own: (-len(own), own["risk"].sum()))
    for own in groups[:MOST_ESTIMATORS]:
        name = own["name"].iloc[0]
        efficient, bounded = own.dropna(subset="efficiency"), own[own["ratio"] > 0]
        if len(efficient) and 2 * len(efficient) >= len(bounded):
            span, worst, _ = _span(efficient, "efficiency", cells)
            remarks = [_among(efficient, own), worst and f"lowest at {worst}"]
            yield f"{name} has efficiency {span}{_remarks(*remarks, *_doubts(results, efficient))}."
        elif len(bounded):
            span, _, worst = _span(bounded, "ratio", cells)
            remarks = [_among(bounded, own), worst and f"largest at {worst}"]
            yield f"The risk of {name} is {span} times the best proven bound{_remarks(*remarks)}."
        else:
            yield f"The risk of {name} is {_span(own, 'risk', cells)[0]}."
    if len(groups) > MOST_ESTIMATORS:
        yield f"The tables hold {counted(len(groups) - MOST_ESTIMATORS, 'more estimator')}."


def _bounds_alone(results: Results, cells: pd.DataFrame) -> Iterator[str]:
    for risk, best in _best_bounds(results).groupby("applies_to"):
        wins = [
            f"{name} in {counted(n, 'cell')}" for name, n in best["bound"].value_counts().items()
        ]
        kind = "Bayes" if risk == "bayes" else "minimax"
        yield f"The best proven bound on the {kind} risk is {_span(best, 'value', cells)[0]}."
        yield f"It is {in_words(wins)}."


def _claims(results: Results) -> list[str]:
    claims = results.claims.sort_values("violated", ascending=False, kind="stable")
    return [claim_sentence(row) for row in records(claims.assign(bound=shortened(claims["bound"])))]


def _best_bounds(results: Results) -> pd.DataFrame:
    proven = results.bounds[results.bounds["proven"]]
    ordered = proven.sort_values("value", ascending=False, kind="stable")
    return ordered.drop_duplicates(["cell", "applies_to"])


def _span(rows: pd.DataFrame, column: str, cells: pd.DataFrame) -> tuple[str, str, str]:
    """A column's range over the cells, and the cells at its two ends if that is quickly said."""
    values = rows.groupby("cell")[column].mean()
    low, high = rounded(values.min()), rounded(values.max())
    if low == high:
        return low, "", ""
    ends = records(cells.loc[[values.idxmin(), values.idxmax()]])
    first, last = (assignments(cell, cell) for cell in ends)
    brief = max(len(first), len(last)) <= 50
    return f"{low} to {high}", first * brief, last * brief


def _among(some: pd.DataFrame, rows: pd.DataFrame) -> str:
    count, total = some["cell"].nunique(), rows["cell"].nunique()
    return f"known in {count:,} of {total:,} cells" if count < total else ""


def _doubts(results: Results, rows: pd.DataFrame) -> list[str]:
    flagged = rows["cell"].groupby(points.with_optimal_flag(rows, results)).nunique()
    return [f"in {counted(count, 'cell')}, {flag}" for flag, count in flagged.items() if flag]


def _remarks(*remarks: str) -> str:
    said = "; ".join(filter(None, remarks))
    return said and f" ({said})"
