"""Recording what a command asks for, so that the tables show it even before it is finished."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from simlab.base.digest import digest
from simlab.study.provenance import plain
from simlab.study.request.cells import Cell, optimal_estimator
from simlab.study.request.grid import is_list
from simlab.study.run.rows import Row
from simlab.study.store.bulk import without_collection
from simlab.study.store.store import Record, Store
from simlab.study.store.stored import StoredRow
from simlab.study.store.successors import find_successors


@without_collection()
def ask(
    store: Store, cells: Sequence[Cell], rows: Sequence[Row], checked: bool = False
) -> set[str]:
    """Store the cells, their claims and the rows, and return their names.

    Stored work of users' code keeps its recorded versions until a call with `checked`, which
    `recheck` makes once it has rerun some replicates.
    """
    slots = _slots(cells)
    for cell in cells:
        _notice_changes(store, cell, slots[cell.id])
    for cell in cells:
        _ask_for_cell(store, cell, slots[cell.id], checked)
    find_successors(store, ((cell.id, cell.parameters, _lists(cell)) for cell in cells))
    for row in rows:
        _ask_for_row(row, checked)
    claims = (f"{cell.id}/{name}" for cell in cells for name in cell.claims)
    return {*slots, *claims, *(row.name for row in rows)}


def _ask_for_cell(store: Store, cell: Cell, slots: list[str], checked: bool) -> None:
    problem, inputs = cell.problem, _current(store, cell.inputs)
    stored = cell.codes and not checked and store.get("cell", cell.id)
    record = {
        "parameters": cell.parameters,
        "notes": cell.notes,
        "seeds": cell.seeds,
        "facts": cell.facts_key,
        "truncated": problem.truncated,
        "lower_end": problem.lower_end or ("a truncation" if problem.truncated else ""),
        "least_favourable": problem.least_favourable,
        "standard": "" if cell.standard.code else cell.standard.name,
        "optimal_estimator": optimal_estimator(problem) if cell.claims else "",
        "slots": slots,
        "inputs": stored["inputs"] if stored and stored["facts"] == cell.facts_key else inputs,
    }
    store.put("cell", cell.id, record)
    for slot in slots:
        store.put("successor", slot, cell.id)
    for name, (claim, versions) in cell.claims.items():
        record = {"claim": vars(claim), "versions": _current(store, versions)}
        store.put("claim", f"{cell.id}/{name}", record)


def _ask_for_row(row: Row, checked: bool) -> None:
    store = row.store
    record = row.record | {"versions": _current(store, row.versions)}
    if stored := store.get("row", row.name):
        if row.runs_users_code and not checked and stored["source"] == record["source"]:
            record["versions"] = stored["versions"]
        # A finished row stays in the tables until the one that replaces it is finished.
        earlier = stored.pop("earlier", None)
        if stored["key"] != row.key and StoredRow(store, stored).advance():
            earlier = stored
        if earlier and earlier["key"] != row.key:
            record["earlier"] = earlier
    store.put("row", row.name, record)


def _current(store: Store, versions: dict[str, str]) -> dict[str, str]:
    """Record these as the latest versions, and return them with any `+` that `outdate` added."""
    for name, version in versions.items():
        if (store.get("code", name) or "").rstrip("+") != version:
            store.put("code", name, version)
    return {name: store.get("code", name) for name in versions}


def outdate(store: Store, recorded: Record, names: Iterable[str]) -> None:
    """Give code a new version although its text is the same, so that its stored work is marked.

    `recorded` holds the versions behind the work that came out differently. Code whose latest
    version already differs from those is left alone.
    """
    for name in names:
        if name in recorded and recorded[name] == store.get("code", name):
            store.put("code", name, recorded[name] + "+")


def _slots(cells: Sequence[Cell]) -> dict[str, list[str]]:
    """Give each cell that has inputs a slot: a name for its settings as they were written.

    Editing an input can make a new cell from the same settings, which then takes over the slot.
    """
    slots: dict[str, list[str]] = {cell.id: [] for cell in cells}
    seen = Counter[str]()
    for cell in (cell for cell in cells if cell.inputs):
        seen[written := digest(cell.parameters["model"], plain(cell.settings))] += 1
        slots[cell.id] = [f"{written}/{seen[written]}"]
    return slots


def _notice_changes(store: Store, cell: Cell, slots: list[str]) -> None:
    """Outdate unedited code that now gives another cell or claim, as when its data has changed."""
    for holder in {store.get("successor", slot) for slot in slots} - {None, cell.id}:
        inputs = (store.get("cell", holder) or {}).get("inputs", {})
        if {name: version.rstrip("+") for name, version in inputs.items()} == cell.inputs:
            outdate(store, inputs, (code.name for code in cell.codes))
    for name, (claim, versions) in cell.claims.items():
        stored = store.get("claim", f"{cell.id}/{name}")
        if stored and not np.isclose(stored["claim"]["value"], claim.value, 1e-6, 0, True):
            outdate(store, stored["versions"], versions)


def _lists(cell: Cell) -> Record:
    return {key: plain(value) for key, value in cell.settings.items() if is_list(value)}
