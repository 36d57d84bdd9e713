"""A command's results, in the terminal."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from simlab.cli.terminal import print_table, say, say_some
from simlab.report.answer import answer, imprecise_rows
from simlab.report.tables import sheets
from simlab.report.tables.sheet import Sheet
from simlab.report.view.frames import Record, records, varying
from simlab.report.view.view import View, standing
from simlab.report.view.words import counted, describe, number, with_error
from simlab.study.results import Results, zero_filled

WIDE = 120


def show_results(results: Results) -> None:
    """Print the main table, then its caveats and failures, and then the answer in words."""
    if not len(results.cells):
        show_troubles(results)
        return
    view = View(results, flat=True)
    shared = [name for name in results.parameters if name not in results.axes]
    say(describe(records(results.cells[:1])[0], shared), "bold")
    if len(view.cells) == 1 and view.seeds <= 1:
        _show(sheets.ladder(view))
    elif len(view.summary):
        _show_risks(sheets.risks(view, candidates=False))
    else:
        _show(sheets.bounds(view))
    if (results.risks["truth"] == "theta").any() and len(view.coordinates):
        _show(sheets.coordinates(view))
    if results.claims["violated"].any():
        _show(sheets.violated(view))
    _show_caveats(view)
    show_troubles(results)
    for position, sentence in enumerate(answer(view)):
        say(sentence, "" if position else "bold red" if len(results.violations) else "bold")


def show_troubles(results: Results) -> None:
    """Print the violations, the failures and any unfinished work."""
    violations = [
        f"{row['verdict'].upper()}: {_where(results, row)}{row['label']} has risk "
        f"{with_error(row['risk'], row['se'])}, below the "
        f"{kind} bound {row['bound']} = "
        f"{number(row['value'])}."
        for row, kind in zip(records(results.violations), standing(results.violations), strict=True)
    ]
    say_some(violations, "bold red", error=True)
    failures = [
        f"Failed: {_where(results, row)}{row['label']}: {row['reason']}".replace(": : ", ": ")
        + (f"\n  Replay it with: {row['replay']}" if row["replay"] else "")
        for row in records(results.failures)
    ]
    say_some(failures, "red", most=1000, error=True)
    say_some(results.troubles()[len(failures) :], "red", error=True)
    say_some(results.status.sentences(), "yellow")


def show_estimate(estimate: pd.DataFrame) -> None:
    """Print a dry run's cells, with their estimated time and memory."""
    parameters = estimate.drop(columns=["rows", "stored", "seconds", "memory"])
    axes = varying(parameters) or list(parameters.columns)
    rows = (
        [
            *(number(row[name]) for name in [*axes, "rows", "stored"]),
            f"{row['seconds']:.2g}",
            f"{row['memory'] / 2**20:,.0f}",
        ]
        for row in records(estimate)
    )
    header = [*axes, "rows", "stored", "CPU seconds", "MiB"]
    print_table(header, rows, len(estimate), most=len(estimate))
    say(
        f"{len(estimate):,} cells: roughly {estimate['seconds'].sum():,.1f} CPU seconds, and "
        f"{max(estimate['memory'], default=0) / 2**20:,.0f} MiB a worker beyond Python's own. "
        "Users' code is not timed. Nothing was run."
    )


def _show_risks(sheet: Sheet) -> None:
    """Print the risks. If the table is too wide, bounds and optimal risks get a separate one."""
    columns = sheet.columns
    own = [column.header for column in columns].index("estimator")
    width = sum(max(map(len, [column.header, *column.entries])) + 3 for column in columns)
    if width > WIDE and own > len(sheet.keys):
        floors = list(dict.fromkeys(row[:own] for row in sheet.rows))
        print_table([column.header for column in columns[:own]], floors, len(floors))
        columns, own = sheet.keys + columns[own:], len(sheet.keys)
    _show(replace(sheet, columns=columns), repeated=own, notes=sheet.footnotes)


def _show(sheet: Sheet, repeated: int = 0, notes: Sequence[str] = ()) -> None:
    """The first `repeated` columns are left blank where they are as in the row above."""
    rows = sheet.rows
    lines = (
        [""] * repeated + list(row[repeated:]) if row[:repeated] == above[:repeated] else row
        for above, row in zip([(), *rows], rows, strict=False)
    )
    if rows:
        print_table([column.header for column in sheet.columns], lines, sheet.total)
        say_some(notes or sheet.footnotes)


def _show_caveats(view: View) -> None:
    results, risks = view.results, view.results.risks
    if view.quotable.empty:
        refusals = records(results.bounds.query("reason != ''").drop_duplicates("bound"))
        say_some([f"No {row['bound']} bound: {row['reason']}" for row in refusals], "dim", most=6)
    say_some([f"Note: {note}" for note in results.notes], most=5)
    say_some([f"Skipped {reason}" for reason in results.skipped], "yellow")
    refused = records(risks[risks["reason"] != ""])
    say_some([f"Not run: {_where(results, r)}{r['label']}: {r['reason']}" for r in refused], most=8)
    say_some(zero_filled(risks))
    say_some(imprecise_rows(results), "yellow")
    eventful = records(risks[(risks["fallbacks"] > 0) | (risks["warnings"] > 0)])
    say_some([f"{_where(results, r)}{r['label']}: {_incidents(r)}" for r in eventful], most=8)
    if results.reused:
        checked = (
            f" In the {results.rechecked:,} that use your code, its files are unchanged and a few "
            "replicates came out the same again."
        )
        say(
            f"Reused {counted(results.reused, 'stored row')}.{checked if results.rechecked else ''}"
        )
    if results.recomputed:
        stale = counted(results.recomputed, "stored row")
        say(f"Set {stale} aside, because your code's files or values have changed.", "yellow")


def _incidents(row: Record) -> str:
    shares = {"fell back": row["fallbacks"], "warned": row["warnings"]}
    said = [f"{verb} in {100 * share:.3g}%" for verb, share in shares.items() if share]
    return f"{' and '.join(said)} of replicates; {row['detail']}"


def _where(results: Results, row: Record) -> str:
    place = describe(row, results.axes)
    return f"{place}: " if place else ""
