"""The report: one page that needs no other file, and its figures and tables beside it."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from simlab.report.answer import answer, imprecise_rows
from simlab.report.figures.canvas import figure_files
from simlab.report.figures.gallery import Gallery, Illustration
from simlab.report.folder import PAGE, replace_report, require_replaceable
from simlab.report.tables.comparison import comparison
from simlab.report.tables.sheet import Sheet, texts
from simlab.report.tables.sheets import all_sheets
from simlab.report.tables.tex import latex_table
from simlab.report.view.labels import shared_settings
from simlab.report.view.view import View
from simlab.report.view.words import counted, with_powers
from simlab.study.results import Results

ROWS_SHOWN = 300
MOST_RUNS = 20
MOST_NOTES = 20
_PAGE_ONLY = {"failures", "not_run"}
_LONG = ("risks", "verdicts", "risk_functions")
_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


@dataclass(frozen=True)
class Conclusion:
    """An experiment's claim, and what its checks found.

    Attributes
    ----------
    checks
        A row for each, with the columns `check`, `outcome` and `finding` at least.
    """

    title: str
    claim: str
    checks: pd.DataFrame
    illustrations: Sequence[Illustration]

    @property
    def passed(self) -> bool:
        return bool(self.checks["outcome"].isin(["passed", "not checked"]).all())


def write_report(
    results: Results,
    folder: str | Path | None = None,
    *,
    conclusion: Conclusion | None = None,
    compact: bool = False,
) -> Path:
    """Write `report.html`, `figures/` and `tables/`.

    Only the files of an earlier report are replaced. If another is in the way, nothing is written.

    Parameters
    ----------
    results
        What `run` or `load` returned.
    folder
        The study's own by default. Results that were made without `out` live in a temporary
        folder, so name one to keep their report.
    conclusion
        An experiment's checked claim, from `conclude`.
    compact
        For a repository: link the figures instead of holding them, and leave out the longest
        tables and the figures of the bounds' tightness.

    Returns
    -------
    pathlib.Path
        The page.

    Examples
    --------
    >>> import simlab
    >>> write_report(simlab.run(model="gaussian_mean", estimators=[])).name
    'report.html'
    """
    out = results.out if folder is None else Path(folder).expanduser()
    view, gallery = View(results, flat=True), Gallery(results)
    sheets, tables = all_sheets(view), dict(results.tables)
    if len(view.summary):
        sheets["summary"] = comparison(gallery.view)
    sheets |= _numbered("metric", [comparison(gallery.view, name) for name in view.metrics])
    kinds = gallery.for_the_page(compact)
    if conclusion and len(checks := conclusion.checks):
        columns = [texts(name, checks[name]) for name in ("check", "outcome", "finding")]
        sheets["checks"], tables["checks"] = Sheet("Checks", columns, len(checks)), checks
        kinds["check"] = list(conclusion.illustrations)
    figures = {kind: _numbered(f"figures/{kind}", each) for kind, each in kinds.items()}
    illustrations = {stem: each for named in figures.values() for stem, each in named.items()}

    files, left_out = {}, _LONG if compact else ()
    for name in sorted(tables.keys() - left_out):
        if len(tables[name]):
            files[f"tables/{name}.csv"] = _csv(tables[name]).encode()
    for name in sorted(sheets.keys() - left_out - _PAGE_ONLY):
        files[f"tables/{name}.tex"] = latex_table(sheets[name]).encode()
    pictures = [f"{stem}.{extension}" for stem in illustrations for extension in ("pdf", "png")]
    require_replaceable(out, [PAGE, *files, *pictures])

    inches = {}
    for stem, illustration in illustrations.items():
        figure = illustration.draw()
        files |= {f"{stem}.{extension}": data for extension, data in figure_files(figure).items()}
        inches[stem] = figure.get_figwidth()
    title = "Lower bounds and risks" if len(results.risks) else "Lower bounds"
    page = _template().render(
        title=conclusion.title if conclusion else title,
        setting=f"{counted(len(view.cells), 'cell')}. {shared_settings(view.cells)}".rstrip(),
        conclusion=conclusion,
        alarms=_alarms(results),
        answer=answer(view),
        contradicted=len(results.violations),
        compared=len(view.judged.query("verdict != 'not_comparable'")),
        lead=gallery.lead,
        figures=figures,
        inches=inches,
        sheets=sheets,
        rows_shown=ROWS_SHOWN,
        compact=compact,
        files=files,
        notes=_notes(results),
        **_provenance(results.runs),
    )
    replace_report(out, files | {PAGE: page.encode()})
    return out / PAGE


def _numbered(stem: str, items: Sequence[Any]) -> dict[str, Any]:
    """
    >>> _numbered("risk", "ab")
    {'risk': 'a', 'risk-2': 'b'}
    """
    return {f"{stem}-{place + 1}" if place else stem: item for place, item in enumerate(items)}


def _csv(table: pd.DataFrame) -> str:
    """Full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=lambda name: re.sub(_FORMULA, "'", str(name)))
    for name in safe.columns:
        if safe[name].dtype.kind == "O":
            safe[name] = safe[name].astype("string").str.replace(_FORMULA, "'", regex=True)
    return safe.to_csv(index=False, lineterminator="\n")


def _alarms(results: Results) -> list[str]:
    """What a reader must know before any number."""
    failed = counted(len(results.failures), "row")
    missing = [f"Failed, and so missing from the figures and tables: {failed}."]
    return (missing if len(results.failures) else []) + results.status.sentences()


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simlab.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["powers"] = with_powers
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("page.html")


def _notes(results: Results) -> list[str]:
    skipped = [f"Skipped {reason}" for reason in results.skipped]
    notes = [*imprecise_rows(results), *results.notes, *skipped]
    more = len(notes) - MOST_NOTES
    return notes[:MOST_NOTES] + ([f"… and {more:,} more."] if more > 0 else [])


def _provenance(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each command and each environment once: resumed runs and shards repeat them."""
    commands = {run.get("command") or _python_call(run["settings"]): run["started"] for run in runs}
    environments = [
        ", ".join(f"{name} {version}" for name, version in run["versions"].items())
        + f"; source {run['source']}; {run['machine']}"
        for run in runs
    ]
    return {
        "commands": list(commands.items())[-MOST_RUNS:],
        "earlier_commands": max(len(commands) - MOST_RUNS, 0),
        "environments": list(dict.fromkeys(environments)),
    }


def _python_call(sweeps: Sequence[dict[str, Any]]) -> str:
    calls = (", ".join(f"{key}={value!r}" for key, value in sweep.items()) for sweep in sweeps)
    return "\n".join(f"simlab.run({arguments})" for arguments in calls)
