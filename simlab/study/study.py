"""A study: validated as a whole before anything runs, then run into a store."""

import inspect
import shutil
import tempfile
import textwrap
import uuid
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simlab.base.catalogue import KEYS_HELP
from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.limits import MAX_ROWS, require_memory
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode
from simlab.study.interactive import is_watched, progress_line, warn_of_troubles
from simlab.study.provenance import environment, plain
from simlab.study.request import grid
from simlab.study.request.cells import CERTIFIED_CELLS, Cell, KeyUse, build_cells
from simlab.study.request.options import ROW_KEYS, RUN_KEYS, RunOptions, read_precision, read_seeds
from simlab.study.run import followups
from simlab.study.run.asking import ask
from simlab.study.run.recheck import Counts, recheck
from simlab.study.run.replay import replay_row
from simlab.study.run.rows import Row, with_standards
from simlab.study.run.scheduler import Progress, Scheduler
from simlab.study.run.shards import take_shard
from simlab.study.store.bulk import without_collection
from simlab.study.store.store import Store
from simlab.study.tables.table_files import require_replaceable
from simlab.study.workers.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

    from simlab.study.results import Results

# The memory that a row and its dozen verdicts take while the tables are built.
BYTES_PER_ROW = 15_000


class Study:
    """One or more sweeps, which share the first one's run options.

    Pass a `KeyUse` to check the keys of several studies together afterwards.

    Attributes
    ----------
    cells, rows
        The cells and rows that this shard computes.
    skipped
        The invalid cells, each with its reason.
    """

    def __init__(self, sweeps: Sequence[Mapping[str, Any]], use: KeyUse | None = None) -> None:
        self.sweeps = [grid.flatten(sweep) for sweep in sweeps]
        self.options = options = RunOptions(self.sweeps[0])
        self._store = Store(options.out or Path(tempfile.mkdtemp(prefix="simlab-")))
        if options.out is None:
            weakref.finalize(self._store, shutil.rmtree, self._store.folder.parent, True)
        require_replaceable(self._store)
        self._cells: dict[str, Cell] = {}
        self._rows: dict[str, Row] = {}
        keys = use or KeyUse()
        already_skipped = len(keys.skipped)
        for sweep in self.sweeps:
            self._add(sweep, keys)
        self.skipped = keys.skipped[already_skipped:]
        if use is None:
            require_runnable([self], keys)
        self.id = digest(sorted(self._cells), sorted(self._rows))
        everything = list(self._cells.values()), list(self._rows.values())
        self.cells, self.rows = take_shard(*everything, options.shard, options.shards)

    @without_collection()
    def _add(self, sweep: dict[str, Any], use: KeyUse) -> None:
        precision, seeds = read_precision(sweep), read_seeds(sweep)
        cells = build_cells({k: v for k, v in sweep.items() if k not in ROW_KEYS + RUN_KEYS}, use)
        rows = len(self._rows) + len(seeds) * sum(len(cell.methods) for cell in cells)
        if rows > MAX_ROWS:
            raise BadInput(
                f"Cells × estimators × seeds make {rows:,} rows, and the limit is {MAX_ROWS:,}. "
                "Run the study in parts."
            )
        tables = BYTES_PER_ROW * (rows + len(cells))
        require_memory(tables, f"Tabulating {rows:,} rows", "Run the study in parts.")
        for cell in cells:
            if same := self._cells.get(cell.id):
                cell.seeds, cell.claims = same.seeds, same.claims | cell.claims
            cell.seeds = sorted({*cell.seeds, *seeds})
            self._cells[cell.id] = cell
            for method in cell.methods:
                for seed in seeds:
                    row = Row(self._store, cell, method, seed, precision)
                    self._rows[row.name] = row

    def run(
        self, progress: Progress = lambda *_: None, about: Mapping[str, Any] | None = None
    ) -> "Results":
        """Compute what the store lacks and write the tables. `about` is kept with the run."""
        options, store, run = self.options, self._open_store(), uuid.uuid4().hex
        if len(self._cells) > CERTIFIED_CELLS:
            for cell in {*self.cells, *(row.cell for row in self.rows)}:
                cell.leave_out_slow_bounds()
        store.put("run", run, self._description() | environment() | dict(about or {}))
        asked = ask(store, self.cells, self.rows)
        models = {cell.model for cell in self.cells if isinstance(cell.model, UserCode)}
        ending, counts, interrupt = "interrupted", (0, 0, 0), None
        try:
            with Workers(options.n_jobs, options.backend, options.scheduler, models) as workers:
                workers.load_everywhere(self._users_code())
                scheduler = Scheduler(store, workers, options.time_limit, progress)
                new = [cell for cell in self.cells if not store.has("facts", cell.facts_key)]
                self.rows, counts = recheck(scheduler, self.cells, self.rows)
                scheduler.compute_facts(new)
                rows = with_standards(self.rows)
                # An optimal risk stops sooner if the standard estimator's risk is there first.
                scheduler.simulate(row for row in rows if "standard" not in row.record)
                scheduler.simulate(row for row in rows if "standard" in row.record)
                asked |= followups.follow_up(scheduler, self.rows)
            ending = "finished"
        except KeyboardInterrupt as error:
            interrupt = error
            raise
        finally:
            # An interrupted run also writes the tables, so that it leaves no stale ones.
            store.put("end", run, ending)
            results = self._results(asked, counts)
            if interrupt:
                vars(interrupt)["results"] = results
                interrupt.add_note(f"The risks so far:\n{results!r}")
        return results

    def collect(self) -> "Results":
        """This study's results, after other processes have run it. What they left is pending."""
        store = self._open_store()
        for cell in self.cells:
            if not store.has("facts", cell.facts_key):
                cell.leave_out_slow_bounds()  # A job with many cells will have done so too.
        rows = [replace(row) for row in self.rows]  # Their rechecks may have changed the sources.
        rows += followups.winners(rows)
        return self._results(ask(store, self.cells, rows))

    def estimate(self) -> "pd.DataFrame":
        """Each cell with rough CPU seconds and bytes for what the store lacks. Nothing runs."""
        import pandas as pd

        blank = {"rows": 0, "stored": 0, "seconds": 0.0, "memory": 0.0}
        costs: dict[str, dict[str, Any]] = {cell.id: cell.parameters | blank for cell in self.cells}
        for row in self.rows:
            cost, stored = costs[row.cell.id], bool(row.result)
            cost["rows"] += 1
            cost["stored"] += stored
            cost["seconds"] += 0 if stored else row.seconds / (row.stripe or (0, 1))[1]
            cost["memory"] = max(cost["memory"], row.plan.get("memory", 0))
        return pd.DataFrame(costs.values(), columns=None if costs else list(blank))

    def replay(self, replicate: int | str) -> float:
        """One replicate's loss, with nothing caught. `fresh:N` is a re-measured winner's."""
        rows = [row for row in self.rows if row.can_run]
        if len(rows) != 1:
            raise BadInput(
                f"replay needs one cell, estimator and seed, and these settings make {len(rows)} "
                "rows. Use the command in the failure's message."
            )
        row, number = rows[0], str(replicate).removeprefix("fresh:")
        if number != str(replicate):
            row = replace(row, fresh=True)
        return replay_row(row, Settings({"replay": number}).integer("replay", minimum=0))

    def _users_code(self) -> set[UserCode]:
        estimators = {each.code for row in self.rows for each in row.method.chain if each.code}
        return estimators.union(*(cell.codes for cell in self.cells))

    def _open_store(self) -> Store:
        try:
            self._store.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(
                f"Cannot write to out={self.options.out}: {error.strerror}. Choose another."
            ) from None
        self._store.refresh()
        return self._store

    def _description(self) -> dict[str, Any]:
        own = [row for row in self.rows if not row.stripe or self.options.shard == 0]
        return {
            "study": self.id,
            "shard": self.options.shard,
            "shards": self.options.shards,
            "rows": len(self._rows) or len(self._cells),
            "own_rows": len(own) if self._rows else len(self.cells),
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "settings": plain(self.sweeps),
        }

    def _results(self, asked: set[str], counts: Counts = (0, 0, 0)) -> "Results":
        self._store.flush()
        from simlab.study.results import Results

        results = Results(self._store, asked, self.skipped, self.id, counts)
        if self.options.out is not None:
            results.save()
        return results


def require_runnable(studies: Sequence[Study], use: KeyUse) -> None:
    """The checks that concern a whole command: some cell is valid, and every key is used."""
    if not any(study._cells for study in studies):
        others = len(use.skipped) - 1
        more = f" The other {others} cells are invalid too." if others else ""
        raise BadInput(use.skipped[0] + more)
    use.require_all_read()


def run(*, progress: bool | None = None, **settings: Any) -> "Results":
    """Run a sweep and return its tables.

    Failed rows give a `StudyWarning`. If the run is interrupted, the `KeyboardInterrupt` shows the
    risks so far, and holds them as its attribute `results`.

    Parameters
    ----------
    progress
        Whether to show a progress bar. By default a terminal or a notebook gets one.
    **settings
        The command line's, with `spectrum.alpha` written `alpha`. A list is an axis. Estimators,
        claims, metrics, spectra, losses and models may be Python objects. With `out`, work is
        stored and resumed there; without, it lasts as long as the results do.

    Returns
    -------
    Results
        The tables of the rows that these settings ask for.

    Examples
    --------
    >>> results = run(model="gaussian_mean", n=[10, 100], estimators=[])
    >>> results.bounds.query("bound == 'van_trees'")["value"].round(3).tolist()
    [0.1, 0.01]
    """
    study = Study([settings])
    with progress_line(is_watched() if progress is None else progress) as update:
        results = study.run(update)
    warn_of_troubles(results)
    return results


_KEYS = textwrap.indent(KEYS_HELP.read_text(encoding="utf-8"), "  ")
run.__doc__ = (
    f"{inspect.getdoc(run)}\n\nNotes\n-----\nThe keys, as the command lists them::\n\n{_KEYS}"
)


def replay(*, replay: int | str, **settings: Any) -> float:
    """Run one replicate alone, as a failure's message suggests, and let its exception through.

    Parameters
    ----------
    replay
        The replicate's number, from 0.
    **settings
        As in `run`. They must make one cell, estimator and seed.

    Returns
    -------
    float
        The replicate's loss.

    Examples
    --------
    >>> settings = {"model": "gaussian_mean", "reps": 10}
    >>> replay(replay=3, **settings) == float(run(**settings).losses("sample_mean")[3])
    True
    """
    return Study([settings]).replay(replay)
