"""A study's tables, in a notebook and on disk."""

import html
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.study.bulk import without_collection
from simlab.study.findings import Findings, Row, gather
from simlab.study.series import replicates
from simlab.study.status import Status, status
from simlab.study.store import Store
from simlab.study.table_files import current_tables, write_tables
from simlab.study.tables import build_tables


def _table(name: str) -> Any:
    return property(lambda self: self.tables[name], doc=f"The table `{name}`.")


class Results:
    """The tables of a whole folder, or of the rows that one command asked for.

    Attributes
    ----------
    skipped
        The command's invalid cells, each with its reason.
    """

    cells: pd.DataFrame = _table("cells")
    bounds: pd.DataFrame = _table("bounds")
    risks: pd.DataFrame = _table("risks")
    optimal: pd.DataFrame = _table("optimal")
    verdicts: pd.DataFrame = _table("verdicts")
    summary: pd.DataFrame = _table("summary")
    claims: pd.DataFrame = _table("claims")
    failures: pd.DataFrame = _table("failures")
    pending: pd.DataFrame = _table("pending")

    def __init__(
        self, store: Store, only: Collection[str] | None = None, skipped: Collection[str] = ()
    ) -> None:
        self.out = store.folder.parent
        self.skipped = list(skipped)
        self._store, self._only = store, only

    @cached_property
    @without_collection()
    def findings(self) -> list[Findings]:
        return gather(self._store, self._only)

    @cached_property
    @without_collection()
    def tables(self) -> dict[str, pd.DataFrame]:
        current = current_tables(self._store) if self._is_whole() else None
        return current or build_tables(self._store, self.findings)

    @property
    def notes(self) -> list[str]:
        """How the settings were understood, each note once."""
        lines = (line for text in self.cells["notes"].unique() for line in text.splitlines())
        return list(dict.fromkeys(lines))

    @property
    def parameters(self) -> list[str]:
        """The columns that describe a cell."""
        return [name for name in self.cells.columns if name not in ("cell", "notes")]

    @cached_property
    def axes(self) -> list[str]:
        """The parameters that differ between cells."""
        return [name for name in self.parameters if self.cells[name].nunique(dropna=False) > 1]

    @property
    def runs(self) -> list[dict[str, Any]]:
        """Each run's command, settings, versions and machine, oldest first."""
        return [run for _, run in self._store.items("run")]

    @cached_property
    def status(self) -> Status:
        return status(self._store, self.tables)

    @property
    def violations(self) -> pd.DataFrame:
        """The verdicts in which a proven bound failed. There should be none."""
        verdicts = self.verdicts
        return verdicts[verdicts["proven"] & (verdicts["verdict"] == "violated")]

    def losses(self, estimator: str, cell: str | None = None, seed: int | None = None) -> Floats:
        """Per-replicate losses of the one row with this label, cell identifier and seed."""
        result = self._finished_row(estimator, cell, seed).result
        assert result is not None
        return np.concatenate([columns["loss"] for columns in replicates(self._store, result)])

    def tuning(
        self, estimator: str, cell: str | None = None, seed: int | None = None
    ) -> dict[str, Any]:
        """What that row's pilot chose, such as chain lengths or the worst U."""
        request = self._finished_row(estimator, cell, seed).request
        return dict((self._store.get("tuning", request.tuning) or {}).get("own", {}))

    def _finished_row(self, estimator: str, cell: str | None, seed: int | None) -> Row:
        found = [
            row
            for findings in self.findings
            for row in findings.rows
            if row.result
            and row.label == estimator
            and cell in (None, findings.id)
            and seed in (None, row.request.seed)
        ]
        if len(found) != 1:
            raise BadInput(
                f"{len(found)} finished rows match {estimator!r}, cell={cell}, seed={seed}. Give "
                "the `label`, `cell` and `seed` of one row of `risks`."
            )
        return found[0]

    def save(self) -> None:
        """Write the whole folder's tables, as NAME.parquet."""
        store, ended = self._store, None
        # A run that ends meanwhile writes newer tables, which these may have just replaced.
        store.refresh()
        while ended != (now := set(store.keys("end"))):
            ended = now
            if not (tables := current_tables(store)):
                tables = Results(store).tables
                store.flush()
                write_tables(store, tables)
            if self._is_whole():
                self.tables = tables
                vars(self).pop("findings", None)
            store.refresh()

    def _is_whole(self) -> bool:
        keys = (key for kind in ("cell", "request", "claim") for key in self._store.keys(kind))
        return self._only is None or all(
            key in self._only or key.endswith("/evidence") for key in keys
        )

    def overview(self) -> pd.DataFrame:
        """The summary, or else the bounds, without the parameters that all cells share."""
        if self.summary.empty:
            bounds = self.bounds[self.bounds["reason"] == ""]
            return bounds[[*self.axes, "bound", "value", "applies_to", "proven"]]
        shown = ["label", "risk", "se", "bound", "bound_value", "verdict"]
        if self.summary["optimal"].notna().any():
            shown += ["optimal", "converged", "efficiency"]
        seeds = ["seed"] if self.summary["seed"].nunique() > 1 else []
        return self.summary[[*self.axes, *seeds, *shown]]

    def __repr__(self) -> str:
        return f"{self.overview()!r}\n{self._footer()}".rstrip()

    def _repr_html_(self) -> str:
        table = self.overview().to_html(index=False, max_rows=60)
        return f"{table}<p>{html.escape(self._footer())}</p>"

    def _footer(self) -> str:
        counts = {
            "failures": len(self.failures),
            "violations": len(self.violations),
            "skipped": len(self.skipped),
        }
        return " ".join(f"See .{name} ({count})." for name, count in counts.items() if count)


def load(out: str | Path, *, writable: bool = False) -> Results:
    """Open a study's folder, finished or not. Nothing is written unless it is `writable`."""
    store = Store(Path(out), writable=writable)
    if not store.keys("cell") and not store.keys("run"):
        raise BadInput(
            f"{out} holds no study: nothing is stored in {store.folder}. Check the path."
        )
    return Results(store)
