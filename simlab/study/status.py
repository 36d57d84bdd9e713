"""How far a running or interrupted study has come."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from simlab.base.digest import digest
from simlab.study.options import RUN_KEYS
from simlab.study.store import Record, Store


@dataclass(frozen=True)
class Status:
    """Counts of rows, and what is known to be missing.

    Attributes
    ----------
    pending
        The unfinished rows, with those of shards that have not started.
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
            remedy = "" if self.missing_shards else " Run the command again."
            said.append(f"{self.pending:,} rows are unfinished.{remedy}")
        for shards, missing in self.missing_shards:
            said.append(f"Missing shards, of {shards}: {', '.join(map(str, missing))}.")
        if self.damaged:
            said.append(
                f"Damaged files in the store are ignored, and a run redoes their work: "
                f"{', '.join(self.damaged)}."
            )
        return said


def status(store: Store, tables: dict[str, pd.DataFrame], study: str | None) -> Status:
    """Of the whole folder, or of one study in it."""
    commands: defaultdict[str, list[Record]] = defaultdict(list)
    for key, run in store.items("run"):
        if study in (None, run["study"]):
            written = [{k: v for k, v in s.items() if k not in RUN_KEYS} for s in run["settings"]]
            commands[digest(written)].append(run | {"ended": store.get("end", key) == "finished"})
    pending, missing_shards = len(tables["pending"]), []
    for runs in commands.values():
        # Only runs that agree with the latest on what the cells are can make it whole.
        shards, divisions = runs[-1]["shards"], defaultdict[int, dict[int, Record]](dict)
        for run in (run for run in runs if run["study"] == runs[-1]["study"]):
            earlier = divisions[run["shards"]].get(run["shard"])
            divisions[run["shards"]][run["shard"]] = (
                earlier if earlier and earlier["ended"] else run
            )
        ended = {n: {k for k in own if own[k]["ended"]} for n, own in divisions.items()}
        whole = any(len(done) == count for count, done in ended.items())
        absent = sorted(set(range(shards)) - ended[shards])
        if shards > 1 and absent and (len(tables["pending"]) or not whole):
            missing_shards.append((shards, absent))
        if shards > 1 and not whole:
            started = sum(run.get("own_rows", 0) for run in divisions[shards].values())
            pending += max(runs[-1].get("rows", 0) - started, 0)
    return Status(
        finished=len(tables["summary"]),
        failed=len(tables["failures"]),
        unsupported=len(tables["risks"]) - len(tables["summary"]),
        pending=pending,
        missing_shards=missing_shards,
        damaged=store.damaged,
    )
