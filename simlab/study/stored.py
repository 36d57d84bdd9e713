"""Cells and rows as the store holds them, and which of them belong in the tables."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from simlab.base.digest import digest
from simlab.montecarlo.protocol import METRIC, Bound
from simlab.montecarlo.risk import Mean
from simlab.montecarlo.verdicts import Evidence, Risk
from simlab.study.claims import Claim
from simlab.study.means import Source, mean
from simlab.study.methods import design, label, row_name
from simlab.study.series import Series, find_result, stored_result
from simlab.study.store import Record, Store

# These end a name, so that no curve or pivot mixes rows that are not comparable.
OLDER_CODE, OLDER_INPUT, YOURS = " (older code)", " (older input)", " (yours)"


@dataclass(eq=False)
class StoredRow:
    """A row's record, and its result if it is finished.

    Attributes
    ----------
    longer
        The result of a longer run, made because the row seemed to break a bound.
    mark
        Ends its name in the tables.
    tuned
        If it competes for a winner or is one, the parameters that are tuned.
    """

    store: Store
    record: Record
    result: Record | None
    longer: Record | None = None
    mark: str = ""
    tuned: tuple[str, ...] = ()

    @classmethod
    def read(cls, store: Store, record: Record) -> "StoredRow":
        key = store.get("longer", record["key"])
        return cls(store, record, find_result(store, record), key and stored_result(store, key))

    @property
    def estimator(self) -> str:
        return f"{self.record['estimator']}{' (best)' * self.record['best']}{self.mark}"

    @property
    def label(self) -> str:
        return label(self.estimator, self.record["parameters"])

    @cached_property
    def failure(self) -> Record | None:
        return None if self.result else self.store.get("failure", self.record["key"])

    @property
    def reason(self) -> str:
        """Why the estimator cannot run on this cell, if so."""
        refused = self.failure and self.failure["unsupported"] and self.failure["reason"]
        return self.record["plan"].get("reason") or refused or ""

    def progress(self) -> Record:
        """An unfinished row's replicates so far, and those that it now wants."""
        series = Series(self.store, self.record)
        series.advance()
        return {
            "reps": series.tally.count,
            "reps_wanted": series.wanted * (series.tuning is not None),
        }

    def tuning(self) -> Record:
        """What its pilot chose."""
        return dict((self.store.get("tuning", self.record["plan"]["tuning"]) or {}).get("own", {}))

    @cached_property
    def source(self) -> Source:
        assert self.result is not None
        return Source.of(self.store, self.record, self.result)

    @cached_property
    def mean(self) -> Mean:
        return mean(self.source, "risk")

    @cached_property
    def risk(self) -> Risk:
        plan, longest = self.record["plan"], self.longer or self.result
        assert longest is not None
        return Risk(
            self.mean.low,
            self.mean.high,
            plan["truths"],
            (*plan["traits"], *longest["traits"]),
            Evidence(*longest["evidence"]) if longest["evidence"] else None,
            mean=Mean(*longest["means"]["risk"]),
            reps=longest["reps"],
        )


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
            cell.rows.append(row := StoredRow.read(store, record))
            # A finished row stays until its replacement is finished.
            if only is None and not row.result and record.get("earlier"):
                earlier = StoredRow.read(store, record["earlier"])
                cell.rows += [earlier] if earlier.result else []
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
    return list(cells.values())


def _retire(store: Store, cells: dict[str, StoredCell]) -> None:
    """When a file or code is edited, the same settings mean a new cell, which succeeds the old.

    The old one keeps only the rows that the new one has not finished. If it has no inputs, it
    means the same under another identifier, and hands them over.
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
    """A winner leaves once a later command has edited its estimator, or found better parameters."""
    contests: defaultdict[str, list[StoredRow]] = defaultdict(list)
    for row in cell.rows:
        if (record := row.record)["parameters"]:
            who = record["estimator"], record["seed"], record["tune"], row.mark
            contests[digest(who, design(record))].append(row)
    for rows in contests.values():
        rivals = [row for row in rows if row.result and not row.record["best"]]
        least = min(rivals, key=lambda row: (row.mean.value, row_name(row.record)), default=None)
        for winner in [row for row in rows if row.record["best"]]:
            if not least or least.record["parameters"] != winner.record["parameters"]:
                cell.rows.remove(winner)
                continue
            values = [row.record["parameters"] | row.record["formulas"] for row in rows]
            swept = {k for one in values for k in one if any(v.get(k) != one[k] for v in values)}
            for row in rows:
                row.tuned = tuple(winner.record["tune"] or sorted(swept))
