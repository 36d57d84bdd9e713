"""How far a running or interrupted study has come."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from simlab.base.digest import digest
from simlab.study.request.options import RUN_KEYS
from simlab.study.store.store import Record, Store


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
    """The status of the whole folder, or of one study in it."""
    runs = [run | {"end": store.get("end", key)} for key, run in store.items("run")]
    # A command's shards count only if they have the same study id as its latest run.
    latest = {_command(run): run for run in runs if study in (None, run["study"])}
    pending, missing_shards = len(tables["pending"]), []
    for last in {run["study"]: run for run in latest.values() if run["shards"] > 1}.values():
        own, shards = [run for run in runs if run["study"] == last["study"]], last["shards"]
        ended = {(run["shards"], run["shard"]) for run in own if run["end"] == "finished"}
        whole = any(n == count for n, count in Counter(n for n, _ in ended).items())
        absent = [shard for shard in range(shards) if (shards, shard) not in ended]
        if absent and (len(tables["pending"]) or not whole):
            missing_shards.append((shards, absent))
        if not whole:
            started = {
                run["shard"]: run.get("own_rows", 0) for run in own if run["shards"] == shards
            }
            pending += last.get("rows", 0) - sum(started.values())
    return Status(
        finished=len(tables["summary"]),
        failed=len(tables["failures"]),
        unsupported=len(tables["risks"]) - len(tables["summary"]),
        pending=pending,
        missing_shards=missing_shards,
        damaged=store.damaged,
    )


def _command(run: Record) -> str:
    """What the user wrote, apart from where and in how many parts to run it."""
    return digest([{k: v for k, v in one.items() if k not in RUN_KEYS} for one in run["settings"]])
