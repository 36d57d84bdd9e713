"""A command's results, in the terminal."""

from typing import Any

import pandas as pd

from simlab.cli.terminal import print_table, say, say_some
from simlab.report.words import claim_sentence, describe, is_blank, number, with_error
from simlab.study.results import Results

UNCONVERGED = " (not converged)"

Record = dict[Any, Any]


def show_results(results: Results) -> None:
    cells = results.cells
    if len(cells):
        shared = [name for name in results.parameters if name not in results.axes]
        say(describe(_records(cells[:1])[0], shared), "bold")
    if len(cells) == 1 and results.risks["seed"].nunique() <= 1:
        _show_ladder(results)
    elif len(results.summary):
        _show_risks(results)
    elif len(cells):
        _show_bounds(results)
    _show_claims(results)
    _show_caveats(results)
    show_troubles(results)


def show_troubles(results: Results) -> None:
    """Violations and failures, which decide the exit status, and unfinished work."""
    violations = [
        f"VIOLATED: {_where(results, row)}{row['label']} has risk "
        f"{with_error(row['risk'], row['se'])}, below the proven bound {row['bound']} = "
        f"{number(row['value'])}."
        for row in _records(results.violations)
    ]
    say_some(violations, "bold red", error=True)
    failures = [
        f"Failed: {_where(results, row)}{row['label']}: {row['reason']}".replace(": : ", ": ")
        + (f"\n  Replay it with: {row['replay']}" if row["replay"] else "")
        for row in _records(results.failures)
    ]
    say_some(failures, "red", most=1000, error=True)
    say_some(results.status.sentences(), "yellow")


def show_estimate(estimate: pd.DataFrame) -> None:
    """A dry run."""
    costs = ["rows", "stored", "seconds", "memory"]
    parameters = [name for name in estimate if name not in costs]
    axes = [name for name in parameters if estimate[name].nunique(dropna=False) > 1] or parameters
    rows = (
        [
            *(number(row[name]) for name in [*axes, "rows", "stored"]),
            f"{row['seconds']:.2g}",
            f"{row['memory'] / 2**20:,.0f}",
        ]
        for row in _records(estimate)
    )
    header = [*map(str, axes), "rows", "stored", "CPU seconds", "MiB"]
    print_table(header, rows, len(estimate), most=len(estimate))
    say(
        f"{len(estimate):,} cells: roughly {estimate['seconds'].sum():,.1f} CPU seconds, and "
        f"{max(estimate['memory'], default=0) / 2**20:,.0f} MiB a worker beyond Python's own. "
        "Users' code is not timed. Nothing was run."
    )


def _show_ladder(results: Results) -> None:
    """One cell: from the weakest bound, through the optimal risk, to the worst estimator."""
    bounds = results.bounds[results.bounds["reason"] == ""].sort_values("value", kind="stable")
    rows = [[_kind(row), row["bound"], number(row["value"]), "", ""] for row in _records(bounds)]
    for row in _records(results.optimal):
        rows.append(["optimal risk", row["truth"], _optimal(row), "", ""])
    for row in _records(results.summary.sort_values("risk")):
        verdict = row["verdict"] + (f" ({row['bound']})" if row["bound"] else "")
        rows.append(["estimator", row["label"], _risk(row), _efficiency(row), verdict])
    print_table(["", "name", "value", "efficiency", "verdict (best bound)"], rows)

    compared = results.summary[results.summary["bound"] != ""]
    if len(compared):
        shown = compared[compared["label"] != "bayes"]
        best = _records((shown if len(shown) else compared).sort_values("risk"))[0]
        (cell,) = results.findings
        bound, where = cell.floor(best["bound"])
        who = " ".join(bound.needs) or "method"
        sentence = f"{where}no {who} can beat {number(cell.quoted(bound))} (proven)".capitalize()
        if not is_blank(best["optimal"]) and best["converged"] and not cell.truncated:
            sentence += f"; the best possible is {with_error(best['optimal'], best['optimal_se'])}"
        say(f"{sentence}; {best['label']} gets {_risk(best)}.", "bold")


def _show_risks(results: Results) -> None:
    summary = results.summary
    keys = [*results.axes, *(["seed"] if summary["seed"].nunique() > 1 else [])]
    optima = {(row["cell"], row["seed"]): _optimal(row) for row in _records(results.optimal[:1000])}
    rows, previous = [], None
    for row in _records(summary[:1000]):
        place = [number(row[key]) for key in keys]
        optimal = "" if is_blank(row["optimal"]) else optima.get((row["cell"], row["seed"]), "")
        limits = [*place, f"{number(row['bound_value'])} {row['bound']}".strip(), optimal]
        own = [row["label"], _risk(row), _efficiency(row), row["verdict"]]
        rows.append([*([""] * len(limits) if limits == previous else limits), *own])
        previous = limits
    header = [*keys, "best bound", "optimal risk", "estimator", "risk", "efficiency", "verdict"]
    print_table(header, rows, len(summary))


def _show_bounds(results: Results) -> None:
    bounds = results.bounds
    names = list(dict.fromkeys(bounds["bound"]))
    values = bounds.set_index(["cell", "bound"])["value"].to_dict()
    unproven = set(bounds["bound"][~bounds["proven"] & (bounds["reason"] == "")])
    optima = {row["cell"]: _optimal(row) for row in _records(results.optimal)}
    rows = (
        [
            *(number(cell[axis]) for axis in results.axes),
            *(number(values.get((cell["cell"], name))) for name in names),
            optima.get(cell["cell"], ""),
        ]
        for cell in _records(results.cells)
    )
    header = [f"{name} (unproven)" if name in unproven else name for name in names]
    print_table([*results.axes, *header, "optimal risk"], rows, len(results.cells))


def _show_claims(results: Results) -> None:
    verdicts = results.verdicts
    for claim in _records(results.claims):
        say(claim_sentence(claim), "bold")
        failing = verdicts[
            (verdicts["bound"] == claim["bound"]) & (verdicts["verdict"] == "violated")
        ]
        failing = failing.drop_duplicates("cell")
        if len(failing):
            rows = (
                [
                    *(number(row[axis]) for axis in results.axes),
                    number(row["value"]),
                    row["label"],
                    with_error(row["risk"], row["se"]),
                ]
                for row in _records(failing)
            )
            print_table([*results.axes, "claimed", "refuted by", "risk"], rows, len(failing))


def _show_caveats(results: Results) -> None:
    risks = results.risks
    bounds = results.bounds
    never = bounds[~bounds["bound"].isin(bounds["bound"][bounds["reason"] == ""])]
    refusals = _records(never.drop_duplicates("bound"))
    say_some([f"No {row['bound']} bound: {row['reason']}" for row in refusals], "dim", most=6)
    say_some([f"Note: {note}" for note in results.notes], most=5)
    say_some([f"Skipped {reason}" for reason in results.skipped], "yellow")
    refused = _records(risks[risks["reason"] != ""])
    say_some([f"Not run: {_where(results, r)}{r['label']}: {r['reason']}" for r in refused], most=8)
    if capped := int((~risks["precise"] & (risks["reason"] == "")).sum()):
        say(f"{capped} rows reached max_reps before rtol (`precise` is false).", "yellow")
    if not results.summary["converged"].all():
        say("?: the optimal risk is known only within a bracket, and this uses its midpoint.")


def _records(frame: pd.DataFrame) -> list[Record]:
    return frame.to_dict("records")


def _where(results: Results, row: Record) -> str:
    place = describe(row, results.axes)
    return f"{place}: " if place else ""


def _kind(bound: Record) -> str:
    if bound["claim"]:
        return "claim"
    return f"{bound['applies_to']} bound" if bound["proven"] else "limit, no bound"


def _risk(row: Record) -> str:
    return with_error(row["risk"], row["se"])


def _optimal(row: Record) -> str:
    if row["converged"]:
        return _risk(row)
    return f"{number(row['lower'])} to {number(row['upper'])}" + (
        "" if row["exact"] else UNCONVERGED
    )


def _efficiency(row: Record) -> str:
    if is_blank(row["efficiency"]):
        return ""
    return f"{row['efficiency']:.3f} ± {row['efficiency_se']:.3f}" + (
        "" if row["converged"] else "?"
    )
