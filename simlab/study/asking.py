"""Recording what a command asks for, so that the tables show it even before it is finished."""

from collections import Counter
from collections.abc import Sequence

from simlab.base.digest import digest
from simlab.study.bulk import without_collection
from simlab.study.cells import Cell, optimal_estimator
from simlab.study.grid import is_list
from simlab.study.migration import find_successors
from simlab.study.provenance import plain
from simlab.study.rows import Row
from simlab.study.store import Record, Store
from simlab.study.stored import StoredRow


@without_collection()
def ask(
    store: Store, cells: Sequence[Cell], rows: Sequence[Row], checked: bool = False
) -> set[str]:
    """Store the cells, their claims and the rows, and return their names.

    Stored work of users' code keeps the versions that it was made with, until it is `checked`.
    """
    latest: dict[tuple[str, str], str] = {}

    def current(versions: dict[str, str]) -> dict[str, str]:
        """Make these the latest versions. A recheck's `+` stays for as long as the text does."""
        for name, version in versions.items():
            if (name, version) not in latest:
                stored = store.get("code", name) or ""
                latest[name, version] = stored if stored.rstrip("+") == version else version
                store.put("code", name, latest[name, version])
        return {name: latest[name, version] for name, version in versions.items()}

    asked, seen = set(), Counter[str]()
    for cell in cells:
        slots = []
        if cell.inputs:
            # The same settings mean another cell once an input is edited, which takes this slot.
            seen[written := digest(cell.parameters["model"], plain(cell.settings))] += 1
            slots.append(f"{written}/{seen[written]}")
            store.put("successor", slots[0], cell.id)
        store.put(
            "cell", cell.id, _describe(cell) | {"slots": slots, "inputs": current(cell.inputs)}
        )
        asked.add(cell.id)
        for name, (claim, versions) in cell.claims.items():
            record = {"claim": vars(claim), "versions": current(versions)}
            store.put("claim", f"{cell.id}/{name}", record)
            asked.add(f"{cell.id}/{name}")
    find_successors(store, ((cell.id, cell.parameters, _lists(cell)) for cell in cells))

    asked |= {row.name for row in rows}
    for row in (row for row in rows if not row.is_stored):
        record = row.record | {"versions": current(row.versions)}
        if stored := store.get("row", row.name):
            if row.runs_users_code and not checked and stored["source"] == record["source"]:
                record["versions"] = stored["versions"]
            earlier = stored.pop("earlier", None)
            if stored["key"] != row.key and StoredRow(store, stored).result:
                earlier = stored
            if earlier and earlier["key"] != row.key:
                record["earlier"] = earlier
        store.put("row", row.name, record)
    return asked


def _describe(cell: Cell) -> Record:
    problem = cell.problem
    return {
        "parameters": cell.parameters,
        "notes": cell.notes,
        "seeds": cell.seeds,
        "facts": cell.facts_key,
        "truncated": problem.truncated,
        "lower_end": problem.lower_end or ("a truncation" if problem.truncated else ""),
        "least_favourable": problem.least_favourable,
        "standard": "" if cell.standard.code else cell.standard.name,
        "optimal_estimator": optimal_estimator(problem) if cell.claims else "",
    }


def _lists(cell: Cell) -> Record:
    return {key: plain(value) for key, value in cell.settings.items() if is_list(value)}
