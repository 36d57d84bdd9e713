"""Before stored work of users' code is reused, a few of its replicates are computed again.

The code's text may be the same while a data file, a library or the environment has changed.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from simlab.montecarlo.protocol import METRIC, Columns, Problem
from simlab.study.asking import ask, outdate
from simlab.study.cells import Cell
from simlab.study.rows import Row, with_standards
from simlab.study.scheduler import Scheduler
from simlab.study.store import Record, Store
from simlab.study.stored import StoredRow, stored_result
from simlab.study.work import Failure, Step

# A whole chunk is recomputed if it took less than this, and is at most an eighth of the row.
WHOLE_CHUNK_SECONDS = 1.0
WHOLE_CHUNK_OF = 8
# Processors and libraries differ by rounding, which must not count as a change.
TOLERANCE = 1e-6
FACTS_TOLERANCE = 1e-3


def reuse(
    store: Store, scheduler: Scheduler, cells: Sequence[Cell], rows: Sequence[Row]
) -> Counter[str]:
    """Check which stored work is still valid, and compute the bounds that are missing or in doubt.

    Rows whose work is not valid are planned again, under another source. Returns the counts of
    rows that are `reused`, `rechecked` and `recomputed`.
    """
    users = [row for row in rows if row.runs_users_code]
    checked = {row.key: row for row in with_standards(users) if row.can_run}
    holds = _recheck(store, scheduler, checked)
    kept = [row for row in rows if holds.get(row.key, True)]
    reused = [row.key for row in kept if row.is_stored or stored_result(store, row.key)]
    rechecked = sum(key in holds for key in reused)
    if not all(holds.values()):
        users = [row.plan(store) for row in users]

    trusted = {checked[key].cell.id for key in holds if holds[key]}
    trusted -= {checked[key].cell.id for key in holds if not holds[key]}
    known = {cell for cell in cells if store.has("facts", cell.facts_key)}
    doubted = {cell: store.get("facts", cell.facts_key) for cell in known if cell.codes}
    doubted = {c: facts for c, facts in doubted.items() if not (facts["slow"] and c.id in trusted)}
    scheduler.compute_facts(cell for cell in cells if cell not in known or cell in doubted)
    for cell, facts in doubted.items():
        then, now = _numbers(facts), _numbers(store.get("facts", cell.facts_key) or facts)
        if len(then) != len(now) or not np.allclose(then, now, FACTS_TOLERANCE, 0, True):
            outdate(store, store.get("cell", cell.id)["inputs"], (c.name for c in cell.codes))
    ask(store, [cell for cell in cells if cell.codes], users, checked=True)
    # Stored solutions are loaded only now. A check that used a stale one would not detect it.
    for cell in {row.cell for row in rows if type(row.cell.problem).resume is not Problem.resume}:
        if solution := (store.get("facts", cell.facts_key) or {}).get("solution"):
            cell.problem.resume(solution)
    return Counter(reused=len(reused), rechecked=rechecked, recomputed=len(rows) - len(kept))


def _recheck(store: Store, scheduler: Scheduler, by_key: dict[str, Row]) -> dict[str, bool]:
    """For each row with stored work, whether that work still holds. If not, it is set aside."""
    steps = []
    for key, row in by_key.items():
        # Whatever its precision now, the row is checked by the chunks that it last drew.
        plan = row.record["plan"] | {"tuning": store.get("last_tuning", row.record["source"]) or ""}
        last = StoredRow(store, row.record | {"plan": plan})
        index = row.stripe[0] if row.stripe else 0
        if last.tuning is not None and store.has_chunk(last.series, index):
            stored, seconds = store.chunk(last.series, index)
            long = store.has_chunk(last.series, index + WHOLE_CHUNK_OF - 1)
            whole = not row.method.code or (long and seconds < WHOLE_CHUNK_SECONDS)
            count = 8 if seconds < 0.05 * len(stored["loss"]) else 2
            few = [] if whole else [*range(len(stored["loss"]))[:count], stored["loss"].argmax()]
            call = partial(_changed_columns, row, index, last.tuning, stored, list(map(int, few)))
            left, draws = scheduler.time_left(row.cell, key), row.record["plan"]["draws"]
            steps.append(Step(key, call, seconds, left, draws, index))
    memory = max((by_key[step.owner].record["plan"]["memory"] for step in steps), default=0)
    done = scheduler.perform_all("checks", steps, may_crash=True, memory=memory)
    changes = {key: {"loss", "reference"} if isinstance(v, Failure) else v for key, v, _ in done}
    for key, changed in changes.items():
        if changed:
            _set_aside(store, by_key[key], changed)
    return {key: not changed for key, changed in changes.items()}


def _changed_columns(
    row: Row, index: int, tuning: Record, stored: Columns, few: list[int], memo: dict[Any, Any]
) -> set[str]:
    """The columns that differ from the stored chunk. If the `few` replicates agree, none do."""
    if few and not any(_changed(row.simulate(index, tuning, memo, at), stored, at) for at in few):
        return set()
    changed = _changed(row.simulate(index, tuning, memo), stored, slice(None))
    # Without a reference to compare with, the cell's code may be the cause as well.
    return changed | {"reference"} if "loss" in changed and "reference" not in stored else changed


def _changed(now: Columns, then: Columns, where: int | slice) -> set[str]:
    def agrees(name: str) -> bool:
        noise = TOLERANCE * np.abs(np.nan_to_num(then[name])).mean()
        return np.allclose(now[name][where], then[name][where], TOLERANCE, noise, True)

    names = (name for name in now if name in ("loss", "reference") or name.startswith(METRIC))
    return {name for name in names if name not in then or not agrees(name)}


def _set_aside(store: Store, row: Row, changed: set[str]) -> None:
    """Give the row a new source, and mark the other work of the code that may be the cause."""
    store.put("revision", row.record["origin"], row.record["source"] + "+")
    blamed = {row.method.shown} if "loss" in changed else set(changed)
    if "reference" in changed or ("loss" in changed and not row.method.code):
        blamed |= {code.name for code in row.cell.codes}
    outdate(store, (store.get("row", row.name) or {}).get("versions", {}), blamed)


def _numbers(facts: Record) -> list[float]:
    ends = [facts["optimal"][end] for end in ("lower", "upper")] if facts["optimal"] else []
    return [bound["value"] for bound in facts["bounds"]] + ends
