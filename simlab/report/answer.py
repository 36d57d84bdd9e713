"""What a study found, in a few sentences. The terminal and the page say the same."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from simlab.montecarlo.verdicts import TIGHT
from simlab.report import points
from simlab.report.labels import counted, in_words, records, rounded, shortened
from simlab.report.layout import title
from simlab.report.view import View, with_winners
from simlab.report.words import is_blank, number, with_error

MOST_ESTIMATORS = 6

Record = dict[Any, Any]


def answer(view: View) -> list[str]:
    """The finding of a flat view, after any contradiction of a bound and any claims."""
    results = view.results
    if len(view.cells) == 1 and view.summary["seed"].nunique() <= 1:
        said = list(_one_cell(view))
    else:
        spread = View(results) if view.summary["parameters"].nunique() > 1 else view
        said = [*_optimum(spread), *_estimators(spread), *_doubts(view)] or list(
            _bounds_alone(view)
        )
    claims = results.claims.sort_values("violated", ascending=False, kind="stable")
    claims = claims.assign(bound=shortened(claims["bound"]), above=shortened(claims["above"]))
    said = [*_contradiction(view), *map(_claim, records(claims)), *said, *_unseen(view)]
    return said or ["No bound or risk is finished yet."]


def unseen_matters(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Whether failures too rare to have been met could add much more than the error bar shows."""
    unseen = rows["unseen"]
    return (unseen > 2 * rows["se"]) & (unseen > 0.1 * rows["risk"]) & (unseen < float("inf"))


def _contradiction(view: View) -> Iterator[str]:
    if len(view.results.violations):
        refuted = points.judged(view).query("verdict in @points.REFUTED")
        worst = records(refuted.sort_values("ratio")[:1])
        place = title(view.keys.loc[worst[0]["cell"]].to_dict(), list(view.keys.columns))
        others = f" It is one of {len(refuted):,} such comparisons." if len(refuted) > 1 else ""
        yield (
            f"Contradiction: {place and f'at {place}, '}{_gets(worst[0])}, under the "
            f"{points.bound_kind(pd.DataFrame(worst))} bound {worst[0]['bound']} = "
            f"{number(worst[0]['value'])}.{others} Either the bound or the simulation is wrong, "
            "or an estimator sees the truth."
        )


def _one_cell(view: View) -> Iterator[str]:
    rows = records(view.competitors.sort_values("risk"))
    where, clauses = _bound_clause(view, rows[0]["label"] if rows else "optimal")
    for optimum in records(view.optimal[:1]):
        if not rows or not is_blank(rows[0]["optimal"]):
            clauses.append(_optimal_clause(optimum, placed=where == "under this prior, "))
    if lead := where + "".join(f"{clause}; " for clause in clauses):
        lead = lead[0].upper() + lead[1:]
    if sentence := (lead + "".join(map(_gets, rows[:1]))).removesuffix("; "):
        yield f"{sentence}."
    if rows[1:]:
        yield f"Of the others, {in_words([_gets(row) for row in rows[1:]], MOST_ESTIMATORS)}."


def _gets(row: Record) -> str:
    return f"{row['title']} gets {with_error(row['risk'], row['se'])}"


def _bound_clause(view: View, label: str) -> tuple[str, list[str]]:
    """Where the bound holds, if that is not plain, and the clause that quotes it, if any does."""
    verdicts = points.judged(view)
    refuted = verdicts["bound"][verdicts["verdict"].isin(points.REFUTED)]
    bounds = view.bounds[(view.bounds["kind"] == "bound") & ~view.bounds["bound"].isin(refuted)]
    bounds = bounds.sort_values("quoted", ascending=False, kind="stable")

    def covering(label: str) -> pd.DataFrame:
        return bounds[bounds["bound"].isin(verdicts["bound"][verdicts["label"] == label])]

    # An equivariant estimator's best bound is a minimax bound, which the optimal risk under an
    # easier prior may well beat.
    quotable = covering(label) if len(view.verdicts) else bounds
    if len(quotable) and len(under_optimum := covering("optimal")):
        quotable = under_optimum
    if not len(quotable):
        return "", []
    best = records(quotable[:1])[0]

    highest = bounds["value"][bounds["applies_to"] == "minimax"].max()
    local = best["applies_to"] == "bayes" or view.optimal["upper"].notna().any()
    drawn = set(view.results.risks["truth"]) - {""}
    if local and best["quoted"] < (1 - TIGHT) * highest:
        where = "under this prior, "
    else:
        where = "" if drawn <= set(best["covers"].split(",")) else "in the worst case, "
    who = best["needs"].replace(",", " ") or "method"
    chance = f"certified, and wrong with probability at most {number(best['certified'])}"
    kind = "proven" if best["proven"] else chance
    return where, [f"no {who} can beat {number(best['quoted'])} ({kind})"]


def _optimal_clause(optimum: Record, placed: bool) -> str:
    lower, upper = (with_error(optimum[end], optimum[f"{end}_se"]) for end in ("lower", "upper"))
    value = with_error(optimum["risk"], optimum["se"])
    if is_blank(optimum["upper"]):
        least = value if optimum["converged"] else lower
        return f"the best possible is at least {least} (a lower end, from {optimum['lower_end']})"
    best = "the best possible" + ("" if optimum["minimax"] or placed else " under this prior")
    if optimum["converged"]:
        return f"{best} is {value}"
    return f"{best} lies between {lower} and {upper}" + " (not converged)" * (not optimum["exact"])


def _optimum(view: View) -> Iterator[str]:
    rows = points.against_best_bound(view)
    rows = rows[(rows["label"] == "optimal") & (rows["ratio"] > 0)]
    rows = rows[points.with_optimal_flag(rows, view) != points.LOWER_END]
    if len(rows):
        rows = _at_one(rows, "ratio", rows["ratio"] < 1, rows["se"] / rows["value"])
        span, _, widest = _span(rows, "ratio", view)
        remarks = _remarks(widest and f"largest at {widest}")
        yield f"The optimal risk is {span} times the best {points.bound_kind(rows)} bound{remarks}."


def _estimators(view: View) -> Iterator[str]:
    """The ones that ran in most cells first, and among those the best."""
    rows = view.competitors.query("label != 'bayes' or optimal.isna()")
    groups = [own for _, own in rows.groupby("name")]
    groups.sort(key=lambda own: (-len(own), own["risk"].sum()))
    verdicts = points.against_best_bound(view)
    for own in groups[:MOST_ESTIMATORS]:
        name = with_winners(own["name"].iloc[0], own["won"])
        efficient, bounded = own.dropna(subset="efficiency"), own[own["ratio"] > 0]
        if len(efficient) and 2 * len(efficient) >= len(bounded):
            above = efficient["efficiency"] > 1
            efficient = _at_one(efficient, "efficiency", above, efficient["efficiency_se"])
            span, worst, _ = _span(efficient, "efficiency", view)
            remarks = [_among(efficient, own), worst and f"lowest at {worst}"]
            if (points.with_optimal_flag(efficient, view) == points.LOWER_END).any():
                span = f"at least {span}"
            yield f"{name} has efficiency {span}{_remarks(*remarks)}."
        elif len(bounded):
            span, _, worst = _span(bounded, "ratio", view)
            said = _remarks(_among(bounded, own), worst and f"largest at {worst}")
            kind = points.bound_kind(verdicts[verdicts["name"].isin(own["name"])])
            yield f"The risk of {name} is {span} times the best {kind} bound{said}."
        else:
            yield f"The risk of {name} is {_span(own, 'risk', view)[0]}."
    if len(groups) > MOST_ESTIMATORS:
        yield f"The tables hold {counted(len(groups) - MOST_ESTIMATORS, 'more estimator')}."


def _bounds_alone(view: View) -> Iterator[str]:
    bounds = view.bounds.query("kind == 'bound'").sort_values("value", ascending=False)
    for risk, best in bounds.drop_duplicates(["cell", "applies_to"]).groupby("applies_to"):
        wins = [
            f"{name} in {counted(n, 'cell')}" for name, n in best["bound"].value_counts().items()
        ]
        yield (
            f"The best {points.bound_kind(best)} bound on the {str(risk).replace('b', 'B')} risk "
            f"is {_span(best, 'value', view)[0]}. It is {in_words(wins)}."
        )


def _claim(claim: Record) -> str:
    name, cells, upper = claim["bound"], claim["cells"], bool(claim["above"])
    name += f", an upper bound on the risk of {claim['above']}," * upper
    settled = upper or claim["with_optimal"] == cells
    if not cells:
        outcome = "was not judged: no risk here is one that it bounds"
    elif claim["violated"]:
        outcome = f"is refuted in {claim['violated']} of {counted(cells, 'cell')}"
    elif claim["inconclusive"]:
        outcome = f"is undecided in {claim['inconclusive']} of {counted(cells, 'cell')}"
    elif not settled:
        outcome = f"is not refuted in {counted(cells, 'cell')}"
    else:
        outcome = f"holds in all {cells} cells" if cells > 1 else "holds"
    constant = with_error(claim["constant"], claim["constant_se"])
    limit = f"The {'least' if upper else 'largest'} constant for which it holds is"
    limit = constant and f"{limit} {'' if settled else 'at most '}{constant}."
    return " ".join(filter(None, [f"{name} {outcome}.", limit, claim["advice"]]))


def _unseen(view: View) -> Iterator[str]:
    rows = view.competitors[unseen_matters(view.competitors)]
    if len(rows):
        most = (rows["unseen"] / rows["risk"]).max()
        names = in_words(list(rows["title"].unique()), most=3)
        risk = f"the risk of {names}"
        effect = f"add up to {most:.0%} to {risk}"
        if most > 2:
            effect = f"make {risk} up to {float(f'{1 + most:.2g}'):,g} times as large"
        yield (
            f"Failures too rare to have been met could {effect} "
            "(`unseen`, at 95%). More replicates would narrow that."
        )


def _at_one(
    rows: pd.DataFrame, column: str, beyond: "pd.Series[bool]", se: "pd.Series[float]"
) -> pd.DataFrame:
    """A ratio that cannot pass 1 is quoted as 1 where only its error takes it past."""
    noise = beyond & ((rows[column] - 1).abs() <= 3 * se)
    return rows.assign(**{column: rows[column].mask(noise, 1.0)})


def _span(rows: pd.DataFrame, column: str, view: View) -> tuple[str, str, str]:
    """A column's range over the cells, and the cells at its two ends if that is quickly said."""
    values = rows.groupby("cell")[column].mean()
    low, high = rounded(values.min()), rounded(values.max())
    if low == high:
        return low, "", ""
    ends = view.keys.loc[[values.idxmin(), values.idxmax()]]
    if rows.groupby("origin")[column].nunique().max() == 1:  # Only repeated along these.
        ends = ends.drop(columns=view.axes, errors="ignore")
    first, last = (title(cell, list(cell)) for cell in records(ends))
    brief = max(len(first), len(last)) <= 50
    return f"{low} to {high}", first * brief, last * brief


def _among(some: pd.DataFrame, rows: pd.DataFrame) -> str:
    count, total = some["cell"].nunique(), rows["cell"].nunique()
    return f"known in {count:,} of {total:,} cells" if count < total else ""


def _doubts(view: View) -> Iterator[str]:
    flagged = view.optimal["cell"].groupby(points.optimal_flags(view.optimal)).nunique()
    for flag, count in flagged.drop("", errors="ignore").items():
        yield f"In {counted(count, 'cell')}: {flag}."


def _remarks(*remarks: str) -> str:
    said = "; ".join(filter(None, remarks))
    return said and f" ({said})"
