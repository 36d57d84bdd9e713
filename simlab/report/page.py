"""The report: one page that needs no other file, and its figures and tables beside it."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from simlab.report.answer import alarms, answer
from simlab.report.export import csv_text, figure_files, latex_table
from simlab.report.figures import Gallery, Illustration
from simlab.report.labels import counted, shared_settings
from simlab.report.layout import telling_parameters
from simlab.report.sheets import Sheet, Sheets
from simlab.study.results import Results
from simlab.study.store import write_atomically

ROWS_SHOWN = 300
MOST_RUNS = 20
MOST_NOTES = 20
_PAGE_ONLY = ("failures", "not_run")
_LONG = ("risks", "verdicts")
# What an earlier report may have left, as opposed to a user's own files in the same folders.
_OURS = re.compile(
    r"(risk|efficiency|bounds|tuning|overview|check)(-\d+)?\.(pdf|png)"
    r"|(cells|bounds|risks|optimal|verdicts|summary|claims|failures|pending|violated|checks)\.(csv|tex)"
)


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
    passed: bool
    checks: pd.DataFrame
    sheet: Sheet
    illustrations: Sequence[Illustration]


def write_report(
    results: Results,
    folder: str | Path | None = None,
    *,
    conclusion: Conclusion | None = None,
    compact: bool = False,
) -> Path:
    """Write `report.html`, `figures/` and `tables/`, and return the page's path.

    They go to `folder`, or else to the study's own. Results that were made without `out` live in a
    temporary folder, so name one to keep their report. A `compact` report, for a repository, links
    its figures instead of holding them, and leaves out the two longest CSV files and the figures
    of the bounds' tightness.
    """
    out = results.out if folder is None else Path(folder).expanduser()
    gallery = Gallery(results)
    cells = gallery.cells[telling_parameters(gallery.cells, gallery.chosen)]
    sheets = {sheet.name: sheet for sheet in Sheets(results, cells)}
    tables = {name: t for name, t in results.tables.items() if not (compact and name in _LONG)}
    needless = {"overview": gallery.shows_every_cell, "bounds": compact}
    illustrations = {
        kind: list(make()) for kind, make in gallery.kinds.items() if not needless.get(kind)
    }
    if conclusion and len(conclusion.checks):
        illustrations["check"] = list(conclusion.illustrations)
        sheets["checks"], tables["checks"] = conclusion.sheet, conclusion.checks

    files = {f"tables/{name}.csv": csv_text(t).encode() for name, t in tables.items() if len(t)}
    for name, sheet in sheets.items():
        if name not in _PAGE_ONLY:
            files[f"tables/{name}.tex"] = latex_table(sheet).encode()
    figures = {kind: _draw(kind, each, files) for kind, each in illustrations.items()}
    page = _template().render(
        title=conclusion.title if conclusion else _title(results),
        setting=f"{counted(len(cells), 'cell')}. {shared_settings(gallery.cells)}".rstrip(),
        conclusion=conclusion,
        alarms=alarms(results),
        answer=answer(results, cells),
        figures=figures,
        sheets=sheets,
        rows_shown=ROWS_SHOWN,
        compact=compact,
        files=files,
        notes=_notes(results),
        **_provenance(results.runs),
    )
    _replace(out, files | {"report.html": page.encode()})
    return out / "report.html"


def _draw(
    kind: str, illustrations: Iterable[Illustration], files: dict[str, bytes]
) -> list[dict[str, Any]]:
    """Add each figure's files, and return what the page needs of it."""
    drawn = []
    for position, illustration in enumerate(illustrations, start=1):
        stem = f"figures/{kind}" + (f"-{position}" if position > 1 else "")
        figure = illustration.draw()
        files |= {f"{stem}.{extension}": data for extension, data in figure_files(figure).items()}
        drawn.append(
            {
                "stem": stem,
                "caption": illustration.caption,
                "inches": figure.get_figwidth(),
                "png": base64.b64encode(files[f"{stem}.png"]).decode(),
            }
        )
    return drawn


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simlab.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")


def _title(results: Results) -> str:
    return "Lower bounds and risks" if len(results.risks) else "Lower bounds"


def _notes(results: Results) -> list[str]:
    risks = results.risks
    notes = [*results.notes, *(f"Skipped {reason}" for reason in results.skipped)]
    if capped := int((~risks["precise"] & (risks["reason"] == "")).sum()):
        notes.insert(
            0, f"{counted(capped, 'row')} reached max_reps before the precision asked for."
        )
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


def _replace(out: Path, files: dict[str, bytes]) -> None:
    """Write the files, and remove those of an earlier report that would now mislead."""
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out / name, content)
    for path in [*out.glob("figures/*"), *out.glob("tables/*")]:
        if _OURS.fullmatch(path.name) and f"{path.parent.name}/{path.name}" not in files:
            path.unlink(missing_ok=True)
