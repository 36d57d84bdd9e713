"""A study's tables, in a notebook and on disk."""

import html
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.montecarlo.protocol import ZERO_FILLED
from simlab.montecarlo.verdicts import REFUTED
from simlab.study.status import Status, status
from simlab.study.store.bulk import without_collection
from simlab.study.store.store import Store
from simlab.study.store.stored import StoredRow
from simlab.study.tables.gather import StoredCell, gather
from simlab.study.tables.means import difference
from simlab.study.tables.table_files import current_tables, write_tables
from simlab.study.tables.tables import build_tables


def _table(name: str) -> Any:
    return property(lambda self: self.tables[name], doc=f"The table `{name}`.")


class Results:
    """The tables of a whole folder, or of the rows that one command asked for.

    Attributes
    ----------
    skipped
        The command's invalid cells, each with its reason.
    reused, rechecked, recomputed
        How many of the command's rows were taken from the store; how many of those rest on users'
        code, and gave the same replicates again; and how many did not, and so were set aside.

    Examples
    --------
    >>> import simlab
    >>> results = simlab.run(model="gaussian_mean", n=[10, 100], reps=50)
    >>> results.axes, results.risks["reps"].tolist()
    (['n'], [50, 50])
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
    metrics: pd.DataFrame = _table("metrics")
    coordinates: pd.DataFrame = _table("coordinates")
    priors: pd.DataFrame = _table("priors")
    risk_functions: pd.DataFrame = _table("risk_functions")

    def __init__(
        self,
        store: Store,
        only: Collection[str] | None = None,
        skipped: Collection[str] = (),
        study: str | None = None,
        counts: tuple[int, int, int] = (0, 0, 0),
    ) -> None:
        self.out = store.folder.parent
        self.skipped = list(skipped)
        self.reused, self.rechecked, self.recomputed = counts
        self._store, self._only, self._study = store, only, study

    @cached_property
    @without_collection()
    def _stored(self) -> list[StoredCell]:
        return gather(self._store, self._only)

    @cached_property
    @without_collection()
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by its name."""
        current = current_tables(self._store) if self._only is None else None
        return current or build_tables(self._stored)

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
        """How many rows are finished, and what is missing."""
        return status(self._store, self.tables, self._study)

    @property
    def violations(self) -> pd.DataFrame:
        """The verdicts against a proven, numerical or certified bound. There should be none."""
        verdicts = self.verdicts
        established = verdicts["proven"] | verdicts["numerical"] | verdicts["certified"].notna()
        return verdicts[established & verdicts["verdict"].isin(REFUTED)]

    def losses(self, estimator: str, cell: str | None = None, seed: int | None = None) -> Floats:
        """One row's loss in each replicate.

        Under importance sampling, these are only the plain half. `replicates` has them all.

        Parameters
        ----------
        estimator, cell, seed
            The row's `label`, `cell` and `seed` in `risks`. Give as many as single it out.
        """
        row = self._finished_row(estimator, cell, seed)
        return np.concatenate(
            [c["loss"][c["tilted"] == 0] if "tilted" in c else c["loss"] for c in row.replicates()]
        )

    def replicates(
        self, estimator: str, cell: str | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Each replicate's `loss`, and its importance `weight` or else 1. See `losses`."""
        chunks = self._finished_row(estimator, cell, seed).replicates()
        frames = (pd.DataFrame({"loss": c["loss"], "weight": c.get("weight", 1.0)}) for c in chunks)
        return pd.concat(frames, ignore_index=True)

    def tuning(
        self, estimator: str, cell: str | None = None, seed: int | None = None
    ) -> dict[str, Any]:
        """What a row's pilot chose, such as chain lengths or the worst U. See `losses`."""
        return self._finished_row(estimator, cell, seed).chosen

    def difference(
        self, first: str, second: str, cell: str | None = None, seed: int | None = None
    ) -> tuple[float, float]:
        """One estimator's risk minus another's.

        Parameters
        ----------
        first, second, cell, seed
            The two rows' labels, and their `cell` and `seed` if there are several.

        Returns
        -------
        tuple of float
            The difference and its standard error, which is paired where the rows share draws.
        """
        return difference(*(self._finished_row(name, cell, seed) for name in (first, second)))

    @cached_property
    def _finished(self) -> dict[tuple[str, str], list[StoredRow]]:
        found: dict[tuple[str, str], list[StoredRow]] = {}
        for cell in self._stored:
            for row in (row for row in cell.rows if row.result):
                for key in ("", cell.id):
                    found.setdefault((row.label, key), []).append(row)
        return found

    def _finished_row(self, estimator: str, cell: str | None, seed: int | None) -> StoredRow:
        rows = self._finished.get((estimator, cell or ""), ())
        found = [row for row in rows if seed in (None, row.record["seed"])]
        if len(found) != 1:
            raise BadInput(
                f"{len(found)} finished rows match {estimator!r}, cell={cell}, seed={seed}. Give "
                "the `label`, `cell` and `seed` of one row of `risks`."
            )
        return found[0]

    def save(self) -> None:
        """Write the whole folder's tables, as NAME.parquet."""
        store, ended, tables = self._store, None, None
        # A run that ends meanwhile writes newer tables, which these may have just replaced.
        store.refresh()
        while ended != (now := set(store.keys("end"))):
            ended = now
            if not (tables := current_tables(store)):
                write_tables(store, tables := Results(store).tables)
            store.refresh()
        if tables and (self._only is None or self._is_whole(self._only, tables)):
            self.tables = tables
            for name in ("_stored", "_finished", "status", "axes"):
                vars(self).pop(name, None)

    def _is_whole(self, asked: Collection[str], tables: dict[str, pd.DataFrame]) -> bool:
        """Whether the folder holds just what was asked for, and no row that awaits replacement."""
        keys = (key for kind in ("cell", "row", "claim") for key in self._store.keys(kind))
        unfinished = len(tables["pending"]) or len(tables["failures"])
        return not unfinished and all(key in asked for key in keys)

    def overview(self) -> pd.DataFrame:
        """The summary, or else the bounds, without the parameters that all cells share.

        Unfinished rows that have a risk so far follow, marked as `partial`.
        """
        partial = self.pending.dropna(subset="risk")
        if self.summary.empty and partial.empty:
            bounds = self.bounds[self.bounds["reason"] == ""]
            return bounds[[*self.axes, "bound", "value", "applies_to", "proven"]]
        shown = ["label", "risk", "se", "bound", "bound_value", "verdict"]
        shown += [name for name in ("untrusted", "other_problem") if any(self.summary[name])]
        if self.summary["optimal"].notna().any():
            shown += ["optimal", "converged", "efficiency"]
        seeds = ["seed"] if self.summary["seed"].nunique() > 1 else []
        shown += [name for name in ("fallbacks", "warnings") if self.summary[name].any()]
        finished = self.summary[[*self.axes, *seeds, *shown]]
        if partial.empty:
            return finished
        partial = partial[[*self.axes, *seeds, "label", "risk", "se"]].assign(partial=True)
        if finished.empty:
            return partial
        return pd.concat([finished.assign(partial=False), partial], ignore_index=True)

    def troubles(self) -> list[str]:
        """A sentence for each row or metric that failed, and each row that only fell back."""

        def rows(table: pd.DataFrame) -> Iterator[tuple[str, dict[Any, Any]]]:
            for row in table.to_dict("records"):
                place = [f"{axis}={row[axis]}" for axis in self.axes if pd.notna(row[axis])]
                yield " at ".join(filter(None, [row["label"], " ".join(place)])), row

        metrics = self.metrics[self.metrics["reason"] != ""]
        fell_back = self.risks[self.risks["fallbacks"] == 1]
        return [
            *(f"Failed: {who}: {row['reason']}" for who, row in rows(self.failures)),
            *(f"Failed: {row['metric']} of {who}: {row['reason']}" for who, row in rows(metrics)),
            *(
                f"{who} is its fallback in every replicate: {row['detail']}"
                for who, row in rows(fell_back)
            ),
        ]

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
            "pending": len(self.pending),
        }
        pointers = [f"See .{name} ({count})." for name, count in counts.items() if count]
        notes = self.notes if len(self.notes) <= 3 else [f"See .notes ({len(self.notes)})."]
        return " ".join([*notes, *zero_filled(self.risks), *pointers])


def zero_filled(risks: pd.DataFrame, rename: Callable[[str], str] = str) -> list[str]:
    """A sentence on the rows that put zeros for missing entries, if any: they are easy to beat."""
    names = risks.loc[[ZERO_FILLED in str(detail) for detail in risks["detail"]], "name"]
    shown = ", ".join(map(rename, names.unique()))
    return [f"{ZERO_FILLED.capitalize()} by {shown}."] if shown else []


def load(out: str | Path) -> Results:
    """Open a study's folder, finished or not. Nothing is written.

    Parameters
    ----------
    out
        The `out` of the commands that filled it.

    Returns
    -------
    Results
        The tables of all that it holds.

    Examples
    --------
    >>> import simlab
    >>> results = simlab.run(model="gaussian_mean", n=[10, 100], reps=100)
    >>> load(results.out).risks["n"].tolist()
    [10, 100]
    """
    store = Store(Path(out).expanduser())
    if not store.keys("cell") and not store.keys("run"):
        raise BadInput(
            f"{out} holds no study: nothing is stored in {store.folder}. Check the path."
        )
    return Results(store)
