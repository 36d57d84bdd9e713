"""Checking stored work of users' code before it is reused.

The code's text may be the same while a data file, a library or the environment has changed. So the
files that it opened are compared, and a few of its replicates are computed again.
"""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from simlab.montecarlo.protocol import METRIC, Columns
from simlab.study.request.cells import Cell
from simlab.study.run.asking import ask, outdate
from simlab.study.run.opened import Files, edited_columns, require_present, stored_files
from simlab.study.run.rows import Row, with_standards
from simlab.study.run.scheduler import Scheduler
from simlab.study.store.store import Record
from simlab.study.store.stored import StoredRow, cut_name
from simlab.study.store.version import Version
from simlab.study.workers.work import Failure, Step

# A whole chunk is recomputed if it took less than this, and is at most an eighth of the row.
WHOLE_CHUNK_SECONDS = 1.0
WHOLE_CHUNK_OF = 8
# Processors and libraries differ by rounding, which must not count as a change.
TOLERANCE = 1e-6
# Bounds, and a built-in reference in single precision, round more coarsely.
COARSE_TOLERANCE = 1e-3
# Under a time limit, a check may take this many times its chunk's stored time besides.
PATIENCE = 10

Counts = tuple[int, int, int]
"""How many rows are `reused`, `rechecked` and `recomputed`. See `Results`."""


def recheck(
    scheduler: Scheduler, cells: Sequence[Cell], rows: list[Row]
) -> tuple[list[Row], Counts]:
    """Check the stored work of users' code, and return the rows, planned anew where it fails."""
    if suspended := [row for row in _checkable(rows) if _version(row).suspended]:
        for row in suspended:
            _revise(row)
        rows = _planned_again(rows)
    holds = _recheck_rows(scheduler, _checkable(rows))
    by_key = {row.key: held for row, held in holds.items()}
    kept = [row for row in rows if by_key.get(row.key, True)]
    reused = [row.key for row in kept if row.result]
    if not all(holds.values()):
        rows = _planned_again(rows)

    cells = [cell for cell in cells if cell.codes]
    failed = {row.cell.id for row, held in holds.items() if not held}
    _recheck_facts(scheduler, cells, trusted={row.cell.id for row in holds} - failed)
    ask(scheduler.store, cells, [row for row in rows if row.runs_users_code], checked=True)
    return rows, (len(reused), sum(key in by_key for key in reused), len(rows) - len(kept))


def _checkable(rows: list[Row]) -> list[Row]:
    return with_standards([row for row in rows if row.runs_users_code and row.can_run])


def _planned_again(rows: list[Row]) -> list[Row]:
    return [replace(row) if row.runs_users_code else row for row in rows]


def _recheck_facts(scheduler: Scheduler, cells: Sequence[Cell], trusted: set[str]) -> None:
    """Compute stored bounds again, unless they are slow and the cell's rows and files have held."""
    store = scheduler.store
    stored = {cell: facts for cell in cells if (facts := store.get("facts", cell.facts_key))}
    doubted = [
        cell
        for cell, facts in stored.items()
        if not (facts["slow"] and cell.id in trusted) or edited_columns(facts["files"])
    ]
    scheduler.compute_facts(doubted)
    for cell in doubted:
        then = _numbers(stored[cell])
        now = _numbers(store.get("facts", cell.facts_key) or stored[cell])
        if len(then) != len(now) or not np.allclose(then, now, COARSE_TOLERANCE, 0, True):
            outdate(store, store.get("cell", cell.id)["inputs"], (c.name for c in cell.codes))


def _recheck_rows(scheduler: Scheduler, rows: Sequence[Row]) -> dict[Row, bool]:
    """For each row with stored work, whether that work still holds. If not, it is set aside."""
    by_key = {row.key: row for row in rows}
    files = stored_files(scheduler.store) if rows else {}
    checks = (_check(scheduler, row, files[row.record["source"]]) for row in rows if row.can_run)
    steps = [step for step in checks if step]
    memory = max((by_key[step.owner].plan["memory"] for step in steps), default=0)
    done = scheduler.perform("checks", steps, may_crash=True, memory=memory)
    changes = {by_key[key]: changed for key, changed, _ in done}
    for row, changed in changes.items():
        if isinstance(changed, Failure):
            # The cause may pass, as a missing file does. So the next run checks the work again.
            _revise(row, suspended=uuid.uuid4().hex)
            _blame(row, {"loss", "reference"})
        elif changed:
            _revise(row, changed=True)
            _blame(row, changed)
    return {row: not changed for row, changed in changes.items()}


def _check(scheduler: Scheduler, row: Row, files: Files) -> Step | None:
    """The step that compares a row with its first stored chunk, if it has one."""
    # Whatever its precision now, the row is checked by the chunks that it last drew.
    store, index = row.store, row.stripe[0] if row.stripe else 0
    pilot = store.get("last_tuning", row.record["source"]) or ""
    last = StoredRow(store, row.record | {"plan": row.plan | {"tuning": pilot}})
    if last.tuning is None:
        return None
    cuts = (cut_name(index, needed) for needed in range(last.schedule.size(index)))
    names: Iterable[int | str] = chain(
        [last.chunk_name(index)], cuts if row.plan.get("cuts") else ()
    )
    if (name := next((n for n in names if store.has_chunk(last.series, n)), None)) is None:
        return None
    stored, seconds = store.chunk(last.series, name)
    long = store.has_chunk(last.series, index + WHOLE_CHUNK_OF - 1)
    whole = not row.method.code or (long and seconds < WHOLE_CHUNK_SECONDS)
    length = len(stored["loss"])
    count = min(8 if seconds < 0.05 * length else 2, max(length // 2, 1))
    few = [] if whole else sorted({*range(count), int(stored["loss"].argmax())})
    call = partial(_changed_columns, row, index, last.tuning, stored, few, files)
    left = scheduler.time_left(row.cell, row.key)
    limit = None if left is None else left + PATIENCE * seconds
    return Step(row.key, call, seconds, limit, (row.plan["draws"], index))


def _changed_columns(
    row: Row,
    index: int,
    tuning: Record,
    stored: Columns,
    few: list[int],
    files: Files,
    memo: dict[Any, Any],
) -> set[str]:
    """The columns that differ from the stored chunk, or else those whose files were edited.

    If the `few` replicates agree, the rest of the chunk is taken to.
    """
    require_present(files)

    def compare(where: int | slice) -> set[str]:
        only, length = where if isinstance(where, int) else None, len(stored["loss"])
        now = row.simulate(index, tuning, memo, only, length % row.schedule.size(index) or None)
        return _changed(now, stored, where, coarse="" if row.cell.reference.code else "reference")

    if few and not any(map(compare, few)):
        return edited_columns(files)
    if not (changed := compare(slice(None))):
        return edited_columns(files)
    # Without a reference to compare with, the cell's code may be the cause as well.
    return changed | {"reference"} if "loss" in changed and "reference" not in stored else changed


def _changed(now: Columns, then: Columns, where: int | slice, coarse: str) -> set[str]:
    def agrees(name: str) -> bool:
        tolerance = COARSE_TOLERANCE if name == coarse else TOLERANCE
        noise = tolerance * np.abs(np.nan_to_num(then[name], posinf=0, neginf=0)).mean()
        return np.allclose(now[name][where], then[name][where], tolerance, noise, True)

    names = (name for name in now if name in ("loss", "reference") or name.startswith(METRIC))
    return {name for name in names if name not in then or not agrees(name)}


def _version(row: Row) -> Version:
    return Version.parse(row.record["source"])


def _revise(row: Row, *, changed: bool = False, suspended: str = "") -> None:
    """Have the row planned under another source from now on, which sets its stored work aside."""
    old = _version(row)
    row.store.put(
        "revision", old.digest, str(Version(old.digest, old.revision + changed, suspended))
    )


def _blame(row: Row, changed: set[str]) -> None:
    """Mark the other stored work of the code that may have changed these columns."""
    blamed = {row.method.shown} if "loss" in changed else set(changed)
    if "reference" in changed or ("loss" in changed and not row.method.code):
        blamed |= {code.name for code in row.cell.codes}
    outdate(row.store, (row.store.get("row", row.name) or {}).get("versions", {}), blamed)


def _numbers(facts: Record) -> list[float]:
    ends = [facts["optimal"][end] for end in ("lower", "upper")] if facts["optimal"] else []
    return [bound["value"] for bound in facts["bounds"]] + ends
