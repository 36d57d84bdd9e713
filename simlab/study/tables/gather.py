"""Which of the store's cells, claims and rows belong in the tables, and under what names."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from simlab.base.digest import digest
from simlab.montecarlo.protocol import METRIC, Bound
from simlab.study.request.claims import Claim
from simlab.study.request.methods import design, label, row_name
from simlab.study.store.store import Record, Store
from simlab.study.store.stored import StoredRow

# Suffixes for names, so that no curve or pivot mixes rows that are not comparable.
OLDER_CODE, OLDER_INPUT, YOURS = " (older code)", " (older input)", " (yours)"


@dataclass(eq=False)
class StoredCell:
    """A cell's record with its bounds, claims and rows. It is `older` if an input has changed."""

    id: str
    record: Record
    facts: Record | None
    failure: Record | None
    older: bool
    claims: dict[str, Claim] = field(default_factory=dict)
    rows: list[StoredRow] = field(default_factory=list)

    @cached_property
    def bounds(self) -> list[Bound]:
        return [Bound(**bound) for bound in self.facts["bounds"]] if self.facts else []

    @property
    def parameters(self) -> Record:
        return dict(self.record["parameters"] | (self.facts["details"] if self.facts else {}))


def gather(store: Store, only: Collection[str] | None = None) -> list[StoredCell]:
    """Every cell in the store, or else the cells, claims and rows whose names are in `only`."""
    versions = dict(store.items("code"))

    def changed(recorded: Record) -> list[str]:
        return [
            name for name, version in recorded.items() if versions.get(name, version) != version
        ]

    cells = {}
    for key, record in store.items("cell", only):
        if all(store.get("slot", slot) == key for slot in record.get("format_1_slots", ())):
            facts = store.get("facts", record["facts"])
            failure = None if facts else store.get("failure", record["facts"])
            cells[key] = StoredCell(key, record, facts, failure, bool(changed(record["inputs"])))
    for key, record in store.items("claim", only):
        if cell := cells.get(key.partition("/")[0]):
            claim = Claim(**record["claim"])
            mark = OLDER_CODE if changed(record["versions"]) else ""
            cell.claims[key.partition("/")[2]] = replace(claim, name=claim.name + mark)
    for _, record in store.items("row", only):
        if cell := cells.get(record["cell"]):
            cell.rows.append(row := StoredRow(store, record))
            if not row.advance() and only is None and record.get("earlier"):
                earlier = StoredRow(store, record["earlier"])
                cell.rows += [earlier] if earlier.advance() else []
    if only is None:
        _retire(store, cells)

    rows = [row.record for cell in cells.values() for row in cell.rows]
    built_in = {row["estimator"] for row in rows if not row["own_name"]}
    built_in |= {cell.record["standard"] for cell in cells.values()}
    for cell in cells.values():
        for row in cell.rows:
            name = row.record["estimator"]
            old = [key for key in changed(row.record["versions"]) if not key.startswith(METRIC)]
            row.mark = YOURS if row.record["own_name"] and name in built_in else ""
            row.mark += OLDER_CODE if name in old else OLDER_INPUT if old or cell.older else ""
        _keep_true_winners(cell)
        cell.rows.sort(key=_order)
    return list(cells.values())


def _order(row: StoredRow) -> tuple[str, str]:
    record = row.record
    name = row.estimator if record["best"] else label(record["estimator"], record["parameters"])
    return f"{record['seed']}/{name}", row.label


def _retire(store: Store, cells: dict[str, StoredCell]) -> None:
    """Drop the rows of old cells that a newer cell, their heir, has computed again.

    An heir has the same settings under another identifier. If a file or code was edited, the old
    cell stays, as `older`, with the rows that are left. A format 1 cell without such inputs differs
    only in its identifier, so its rows move to the heir.
    """
    successors = {
        cell: cells[heir]
        for cell in cells.values()
        for slot in cell.record["slots"]
        if (heir := store.get("successor", slot)) != cell.id and heir in cells
    }
    for cell, heir in successors.items():
        done = {row_name(row.record | {"cell": ""}) for row in heir.rows if row.result}
        left = [row for row in cell.rows if row_name(row.record | {"cell": ""}) not in done]
        cell.rows, cell.older = [row for row in left if row.result], True
        if not cell.record["inputs"]:
            heir.rows, heir.claims = heir.rows + cell.rows, cell.claims | heir.claims
        if not (cell.record["inputs"] and cell.rows):
            del cells[cell.id]


def _keep_true_winners(cell: StoredCell) -> None:
    """Drop each `(best)` row whose estimator has since been edited, or has better parameters.

    For a winner that stays, set `tuned` on it and on its rivals.
    """
    contests: defaultdict[str, list[StoredRow]] = defaultdict(list)
    for row in cell.rows:
        if (record := row.record)["parameters"]:
            who = record["estimator"], record["seed"], record["tune"], row.mark
            contests[digest(who, design(record))].append(row)
    for rows in contests.values():
        rivals = [row for row in rows if row.result and not row.record["best"]]
        least = min((row.mean("risk").value for row in rivals), default=None)
        winning = [row.record["parameters"] for row in rivals if row.mean("risk").value == least]
        for winner in [row for row in rows if row.record["best"]]:
            if winner.record["parameters"] not in winning:
                cell.rows.remove(winner)
                continue
            values = [row.record["parameters"] | row.record["formulas"] for row in rows]
            swept = {k for k in set().union(*values) if len({one.get(k) for one in values}) > 1}
            for row in rows:
                row.tuned = tuple(winner.record["tune"] or sorted(swept))
