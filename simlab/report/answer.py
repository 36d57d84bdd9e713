"""What a study found, in a few sentences. The terminal and the page say the same."""

from collections.abc import Iterator

import pandas as pd

from simlab.montecarlo.protocol import UNBIASED
from simlab.montecarlo.verdicts import TIGHT
from simlab.report.view import flags
from simlab.report.view.frames import Record, among, records
from simlab.report.view.labels import shortened, title
from simlab.report.view.variants import with_winners
from simlab.report.view.view import View, bound_kind
from simlab.report.view.words import counted, in_words, is_blank, number, rounded, with_error
from simlab.study.results import Results

MOST_ESTIMATORS = 6
_UNDER_PRIOR = "under this prior, "
_AUTHORS = {"cramer_rao": "Cramér–Rao", "barankin": "Barankin"}


def answer(view: View) -> list[str]:
    """The finding of a flat view, after any contradiction of a bound and any claims."""
    claims = view.results.claims.sort_values("violated", ascending=False, kind="stable")
    claims = claims.assign(bound=shortened(claims["bound"]), above=shortened(claims["above"]))
    finding = _one_cell(view) if len(view.cells) == 1 and view.seeds <= 1 else _sweep(view)
    said = [*_contradiction(view), *map(_claim, records(claims)), *finding]
    said += [
        *_biased(view),
        *_no_information(view),
        *_searched(view),
        *_heavy_tails(view),
        *_unseen(view),
    ]
    return said or ["No bound or risk is finished yet."]


def imprecise_rows(results: Results) -> list[str]:
    """A warning of the rows that ran out of replicates, if any did."""
    count = int((~results.risks["precise"] & (results.risks["reason"] == "")).sum())
    warning = f"{counted(count, 'row')} reached max_reps before rtol (`precise` is false)."
    return [warning] if count else []


def _contradiction(view: View) -> Iterator[str]:
    refuted = view.refuted[view.refuted["kind"] == "bound"].sort_values("ratio")
    for worst in records(refuted[:1]):
        place = title(view.keys.loc[worst["cell"]].to_dict(), list(view.keys.columns))
        others = f" It is one of {len(refuted):,} such comparisons." if len(refuted) > 1 else ""
        yield (
            f"Contradiction: {place and f'at {place}, '}{_gets(worst)}, under the "
            f"{bound_kind(refuted[:1])} bound {worst['bound']} = {number(worst['value'])}.{others} "
            "Either the bound or the simulation is wrong, or an estimator sees the truth."
        )


def _one_cell(view: View) -> Iterator[str]:
    sound = view.competitors.query("untrusted == ''").sort_values("risk")
    rows = records(sound[sound["other_problem"] == ""])
    labels = [row["label"] for row in rows] or list(view.competitors["label"]) or ["optimal"]
    where, clauses = _bound_clause(view, labels[0])
    clauses += _unbiased_clause(view)
    if len(view.optimal) and not (rows and is_blank(rows[0]["optimal"])):
        clauses.append(_optimal_clause(records(view.optimal)[0], placed=where == _UNDER_PRIOR))
    if clauses:
        lead = where + clauses[0]
        clauses[0] = lead[0].upper() + lead[1:]
    if clauses or rows:
        yield "; ".join([*clauses, *map(_gets, rows[:1])]) + "."
    if rows[1:]:
        yield f"Of the others, {in_words([_gets(row) for row in rows[1:]], MOST_ESTIMATORS)}."
    for other, own in sound[sound["other_problem"] != ""].groupby("other_problem"):
        risks = in_words([_gets(row) for row in records(own)], MOST_ESTIMATORS)
        yield f"On {other}, which is another problem, {risks}."
    bounds = view.results.bounds
    if view.quotable.empty and ((view.bounds["kind"] == "bound").any() or any(bounds["reason"])):
        yield "No lower bound above zero is known here."


def _gets(row: Record) -> str:
    gets = "gets at least" if row["searched"] else "gets"
    return f"{row['title']} {gets} {with_error(row['risk'], row['se'])}"


def _bound_clause(view: View, label: str) -> tuple[str, list[str]]:
    """Where the bound holds, if that is not plain, and the clause that quotes it, if any does."""
    bounds = view.quotable[~view.quotable["flag"].isin([flags.VIOLATED, flags.UNBIASED_ONLY])]
    bounds = bounds.sort_values("quoted", ascending=False, kind="stable")

    def covering(label: str) -> pd.DataFrame:
        return bounds[among(bounds, view.judged[view.judged["label"] == label], "bound")]

    # An equivariant estimator's best bound is a minimax bound, which the optimal risk under an
    # easier prior may well beat.
    quotable = covering(label) if len(view.verdicts) else bounds
    if len(quotable) and len(under_optimum := covering("optimal")):
        quotable = under_optimum
    if not len(quotable):
        return "", []
    best = records(quotable[:1])[0]

    highest = view.bounds.query("kind == 'bound' and applies_to == 'minimax'")["value"].max()
    local = best["applies_to"] == "bayes" or view.optimal["upper"].notna().any()
    drawn = set(view.results.risks["truth"]) - {""}
    if local and best["quoted"] < (1 - TIGHT) * highest:
        where = _UNDER_PRIOR
    else:
        where = "" if drawn <= set(best["covers"].split(",")) else "in the worst case, "
    who = best["needs"].replace(",", " ") or "method"
    chance = f"certified, and wrong with probability at most {number(best['certified'])}"
    kind = "proven" if best["proven"] else "by quadrature" if best["numerical"] else chance
    return where, [f"no {who} can beat {number(best['quoted'])} ({kind})"]


def _unbiased_clause(view: View) -> list[str]:
    """Barankin's bound is quoted beside Cramér–Rao's only where it is higher."""
    quotes = [
        f"{with_error(bound['value'], bound['se'])} ({_AUTHORS.get(bound['bound'], bound['name'])})"
        for bound in records(view.unbiased_bounds.sort_values("value").drop_duplicates("value"))
    ]
    least = ", indeed ".join(quotes)
    return [f"an unbiased estimator's risk at this θ is at least {least}"] if quotes else []


def _biased(view: View) -> Iterator[str]:
    """Why an estimator may lie under a bound."""
    under = view.verdicts[view.verdicts["verdict"] == "biased"]
    under = under.sort_values("value", kind="stable").drop_duplicates(["cell", "label", "seed"])
    if len(under):
        names = list(under["title"].unique())
        bounds = in_words([_AUTHORS.get(name, name) for name in under["bound"].unique()], last="or")
        cells = f" in {counted(under['cell'].nunique(), 'cell')}" if len(view.cells) > 1 else ""
        yield (
            f"The risk of {in_words(names, most=3)} is under the {bounds} bound{cells}. That is no "
            "violation: the bound is for unbiased estimators, so a bias at or near θ explains it."
        )


def _no_information(view: View) -> Iterator[str]:
    bounds = view.results.bounds
    refused = bounds[(bounds["bound"] == "cramer_rao") & (bounds["applies_to"] == UNBIASED)]
    for reason, count in refused["reason"][refused["reason"] != ""].value_counts()[:3].items():
        cells = f" in {counted(count, 'cell')}" if len(view.cells) > 1 else ""
        yield f"There is no Cramér–Rao bound{cells}: {reason}."


def _optimal_clause(optimum: Record, placed: bool) -> str:
    lower, upper = (with_error(optimum[end], optimum[f"{end}_se"]) for end in ("lower", "upper"))
    value = with_error(optimum["risk"], optimum["se"])
    if optimum["flag"] == flags.LOWER_END:
        least = value if optimum["converged"] else lower
        return f"the best possible is at least {least} (a lower end, from {optimum['lower_end']})"
    best = "the best possible" + ("" if optimum["minimax"] or placed else " under this prior")
    how = optimum["found_by"] and f"found by {optimum['found_by']}"
    if optimum["converged"]:
        if how and not optimum["se"]:
            how += f", to within {(optimum['upper'] - optimum['lower']) / 2:.2g}"
        return f"{best} is {value}{_remarks(how)}"
    doubt = "not converged" if optimum["flag"] == flags.UNCONVERGED else ""
    if optimum["upper_from"]:
        how = f"the upper end is proven for {optimum['upper_from']}"
    return f"{best} lies between {lower} and {upper}{_remarks(how, doubt)}"


def _sweep(flat: View) -> Iterator[str]:
    """The optimum, and the estimators: those that ran in most cells first, and then the best.

    A ratio that cannot pass 1 is quoted as 1 where only its error takes it past.
    """
    view = View(flat.results) if flat.summary["parameters"].nunique() > 1 else flat
    optima = view.against_best.query("label == 'optimal' and ratio > 0")
    optima = optima[optima["flag"] != flags.LOWER_END]
    if len(optima):
        noise = optima["ratio"].between(1 - 3 * optima["se"] / optima["value"], 1)
        span, _, widest = _span(optima, optima["ratio"].mask(noise, 1), view)
        remark = _remarks(widest and f"largest at {widest}")
        if (optima["flag"] == flags.BRACKETED).any():
            span = f"at most {span}"
        yield f"The optimal risk is {span} times the best {bound_kind(optima)} bound{remark}."

    ways = flat.optimal[flat.optimal["found_by"] != ""].groupby("found_by")["cell"].nunique()
    for way, count in ways.items():
        yield f"In {counted(count, 'cell')} the optimal risk is found by {way}."

    rows = view.competitors.query("label != 'bayes' or optimal.isna()")
    curves = [own for _, own in rows.groupby(["name", "other_problem"]) if own["se"].notna().any()]
    curves.sort(key=lambda own: (own["other_problem"].iloc[0], -len(own), own["risk"].sum()))
    yield from (_estimator(own, view) for own in curves[:MOST_ESTIMATORS])
    if len(curves) > MOST_ESTIMATORS:
        yield f"The tables hold {counted(len(curves) - MOST_ESTIMATORS, 'more estimator')}."

    doubts = flat.optimal[flat.optimal["flag"] != ""].groupby("flag")["cell"].nunique()
    yield from (f"In {counted(count, 'cell')}: {flag}." for flag, count in doubts.items())
    if optima.empty and rows.empty and doubts.empty:
        yield from _bounds_alone(flat)


def _estimator(rows: pd.DataFrame, view: View) -> str:
    """Its efficiency or, where that is mostly unknown, its ratio to the bound, or else its risk."""
    name = with_winners(rows["name"].iloc[0], rows["won"])
    if other := rows["other_problem"].iloc[0]:
        name += f" on {other}"
    # The middle of a wide bracket says less than the ratio to its lower end does.
    vague = rows["searched"] & (rows["slack"] > TIGHT)
    vague |= among(rows, view.optimal.query("upper_from != '' and not converged"))
    known, bounded = rows[~vague].dropna(subset="efficiency"), rows[rows["ratio"] > 0]
    at_least = "at least " if rows["searched"].any() else ""
    if len(known) and 2 * len(known) >= len(bounded):
        noise = known["efficiency"].between(1, 1 + 3 * known["efficiency_se"])
        span, worst, _ = _span(known, known["efficiency"].mask(noise, 1), view)
        if (known["optimal_flag"] == flags.LOWER_END).any():
            span = f"at least {span}"
        elif at_least:
            span = f"at most {span}"
        remark = _remarks(_share(known, rows), worst and f"lowest at {worst}")
        return f"{name} has efficiency {span}{remark}."
    local = view.judged[among(view.judged, view.unbiased_bounds, "bound")]
    local = local[among(local, bounded, "label", "seed")]
    for bound, author in _AUTHORS.items():
        if len(own := local[local["bound"] == bound]):
            span, _, worst = _span(own, own["ratio"], view)
            remark = _remarks(_share(own, rows), worst and f"largest at {worst}")
            return f"The risk of {name} is {span} times the {author} bound{remark}."
    if len(bounded):
        span, _, worst = _span(bounded, bounded["ratio"], view)
        remark = _remarks(_share(bounded, rows), worst and f"largest at {worst}")
        kind = bound_kind(view.against_best[view.against_best["name"].isin(rows["name"])])
        return f"The risk of {name} is {at_least}{span} times the best {kind} bound{remark}."
    sound = rows[rows["untrusted"] == ""]
    remark = _remarks(_share(sound, rows))
    return f"The risk of {name} is {at_least}{_span(sound, sound['risk'], view)[0]}{remark}."


def _bounds_alone(view: View) -> Iterator[str]:
    bounds = view.bounds.query("kind == 'bound' and value > 0").sort_values(
        "value", ascending=False
    )
    kind = ["applies_to", "other_prior"]
    for (applies_to, prior), best in bounds.drop_duplicates(["cell", *kind]).groupby(kind):
        risks = {"bayes": "Bayes risk", UNBIASED: "risk of unbiased estimators"}
        risk = risks.get(str(applies_to), "minimax risk") + (f" ({prior})" if prior else "")
        wins = [
            f"{name} in {counted(n, 'cell')}" for name, n in best["bound"].value_counts().items()
        ]
        yield (
            f"The best {bound_kind(best)} bound on the {risk} "
            f"is {_span(best, best['value'], view)[0]}. It is {in_words(wins)}."
        )


def _claim(claim: Record) -> str:
    name, cells, upper = claim["bound"], claim["cells"], bool(claim["above"])
    if upper:
        name += f", an upper bound on the risk of {claim['above']},"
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


def _searched(view: View) -> Iterator[str]:
    if names := list(view.competitors.query("searched")["name"].unique()):
        yield f"The worst case of {in_words(names, most=3)} is searched for, and may be higher."


def _heavy_tails(view: View) -> Iterator[str]:
    """What stands in place of the risks that cannot be trusted."""
    for untrusted, rows in view.competitors.query("untrusted != ''").groupby("untrusted"):
        names = in_words(list(rows["title"].unique()), most=3)
        cells = f" in {counted(rows['cell'].nunique(), 'cell')}" if len(view.cells) > 1 else ""
        effect = "may be infinite, and is not given"
        if untrusted == "error":
            effect = "has no standard error, and is not ranked"
        median = f" The median loss is {rounded(rows['median'].iloc[0])}." if len(rows) == 1 else ""
        yield (
            f"The risk of {names}{cells} {effect}: the losses' tail is so heavy that a few of "
            f"them decide the mean.{median} More replicates help only if the tail ends."
        )


def _unseen(view: View) -> Iterator[str]:
    rows = view.competitors.dropna(subset="unseen")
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


def _span(rows: pd.DataFrame, values: "pd.Series[float]", view: View) -> tuple[str, str, str]:
    """The values' range over the cells, and the cells at its two ends if that is quickly said."""
    means = values.groupby(rows["cell"]).mean()
    low, high = rounded(means.min()), rounded(means.max())
    if low == high:
        return low, "", ""
    ends = view.keys.loc[[means.idxmin(), means.idxmax()]]
    if means.groupby(view.origins).nunique().max() == 1:
        ends = ends.drop(columns=view.axes, errors="ignore")  # It is only repeated along these.
    places = [title(cell, list(cell)) for cell in records(ends)]
    first, last = places if max(map(len, places)) <= 50 else ("", "")
    return f"{low} to {high}", first, last


def _share(some: pd.DataFrame, rows: pd.DataFrame) -> str:
    count, total = some["cell"].nunique(), rows["cell"].nunique()
    return f"known in {count:,} of {total:,} cells" if count < total else ""


def _remarks(*remarks: str) -> str:
    said = "; ".join(filter(None, remarks))
    return said and f" ({said})"
