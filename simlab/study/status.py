"""How far a running or interrupted study has come."""

from dataclasses import dataclass

import pandas as pd

from simlab.study.store import Store


@dataclass(frozen=True)
class Status:
    """Counts of rows, and what is known to be missing.

    Attributes
    ----------
    missing_shards
        For each unfinished sharded command: its number of shards, and those that have not ended.
    damaged
        Files of the store that failed their checksum.
    """

    finished: int
    failed: int
    unsupported: int
    pending: int
    missing_shards: list[tuple[int, list[int]]]
    damaged: list[str]

    @property
    def complete(self) -> bool:
        return not self.pending and not self.missing_shards

    def sentences(self) -> list[str]:
        """What a reader of the tables must know, if anything."""
        said = []
        if self.pending:
            said.append(f"{self.pending:,} rows are unfinished. Run the command again.")
        for shards, missing in self.missing_shards:
            said.append(f"Missing shards, of {shards}: {', '.join(map(str, missing))}.")
        if self.damaged:
            said.append(
                f"Damaged files in the store are ignored, and a run redoes their work: "
                f"{', '.join(self.damaged)}."
            )
        return said


def status(store: Store, tables: dict[str, pd.DataFrame]) -> Status:
    pending = len(tables["pending"])
    return Status(
        finished=len(tables["summary"]),
        failed=len(tables["failures"]),
        unsupported=len(tables["risks"]) - len(tables["summary"]),
        pending=pending,
        missing_shards=_missing_shards(store, stuck=pending > 0),
        damaged=store.damaged,
    )


def _missing_shards(store: Store, stuck: bool) -> list[tuple[int, list[int]]]:
    """A command is whole once all the shards of any one division have ended."""
    divisions: dict[str, dict[int, set[int]]] = {}
    latest: dict[str, int] = {}
    for key, run in store.items("run"):
        ended = divisions.setdefault(run["study"], {}).setdefault(run["shards"], set())
        latest[run["study"]] = run["shards"]
        if store.get("end", key) == "finished":
            ended.add(run["shard"])
    missing = []
    for study, shards in latest.items():
        whole = any(len(ended) == count for count, ended in divisions[study].items())
        absent = sorted(set(range(shards)) - divisions[study][shards])
        if shards > 1 and absent and (stuck or not whole):
            missing.append((shards, absent))
    return missing
