"""A study: validated as a whole before anything runs, then run into a store."""

import shutil
import tempfile
import uuid
import weakref
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.limits import MAX_ROWS, require_memory
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Bound
from simlab.study import followups, grid
from simlab.study.bulk import without_collection
from simlab.study.cells import Cell, KeyUse, build_cells
from simlab.study.claims import evaluate_claim
from simlab.study.jobs import Job, plan_job
from simlab.study.options import ROW_KEYS, RUN_KEYS, RunOptions, read_precision, read_seeds
from simlab.study.provenance import environment, plain
from simlab.study.replay import replay as replay_job
from simlab.study.results import Results
from simlab.study.scheduler import Progress, Scheduler
from simlab.study.shards import take_shard
from simlab.study.slots import slots
from simlab.study.store import Store
from simlab.study.tables import RESERVED
from simlab.study.workers import Workers

# A row with its dozen verdicts, while the tables are built.
BYTES_PER_ROW = 15_000


class Study:
    """One or more sweeps, which share the first one's run options.

    Pass a `KeyUse` to check the keys of several studies together afterwards.
    """

    def __init__(self, sweeps: Sequence[Mapping[str, Any]], use: KeyUse | None = None) -> None:
        self.sweeps = [grid.flatten(sweep) for sweep in sweeps]
        self.options = RunOptions.read(self.sweeps[0])
        self._store = None if self.options.out is None else Store(self.options.out)
        self._cells: dict[str, Cell] = {}
        self._jobs: dict[str, Job] = {}
        self._seeds: dict[str, list[int]] = {}
        self._claims: dict[str, dict[str, Bound]] = {}
        self._versions: dict[str, str] = {}
        keys = use or KeyUse()
        already_skipped = len(keys.skipped)
        for sweep in self.sweeps:
            self._add(sweep, keys)
        self.skipped = keys.skipped[already_skipped:]
        if use is None:
            require_runnable([self], keys)
        self._slots = slots(self._cells.values())
        self.id = digest(sorted(self._cells), sorted(self._jobs))
        self.cells, self.jobs = take_shard(
            list(self._cells.values()),
            list(self._jobs.values()),
            self.options.shard,
            self.options.shards,
        )

    @without_collection()
    def _add(self, sweep: dict[str, Any], use: KeyUse) -> None:
        precision, seeds = read_precision(sweep), read_seeds(sweep)
        settings = {key: sweep[key] for key in sweep if key not in ROW_KEYS + RUN_KEYS}
        cells = build_cells(settings, use)
        rows = len(self._jobs) + len(seeds) * sum(len(cell.methods) for cell in cells)
        if rows > MAX_ROWS:
            raise BadInput(
                f"Cells × estimators × seeds make {rows:,} rows, and the limit is {MAX_ROWS:,}. "
                "Run the study in parts."
            )
        tables = BYTES_PER_ROW * (rows + len(cells))
        require_memory(tables, f"Tabulating {rows:,} rows", "Run the study in parts.")
        for cell in cells:
            if clash := RESERVED.intersection(cell.problem.parameters):
                raise BadInput(f"The tables use the name {min(clash)!r}. Rename that parameter.")
            self._cells[cell.id] = cell
            self._seeds[cell.id] = sorted({*self._seeds.get(cell.id, ()), *seeds})
            for claim in cell.claims:
                bound = evaluate_claim(claim, cell.problem)
                self._claims.setdefault(cell.id, {})[claim.name] = bound
                self._versions[claim.name] = claim.version
            for method in cell.methods:
                if method.code:
                    self._versions[method.name] = method.code.version
                for seed in seeds:
                    job = plan_job(cell, method, seed, precision, store=self._store)
                    self._jobs[job.request.row] = job

    def run(
        self, progress: Progress = lambda *_: None, about: Mapping[str, Any] | None = None
    ) -> Results:
        """Compute what the store lacks and write the tables. `about` is kept with the run."""
        options = self.options
        store = self._open_store()
        run = uuid.uuid4().hex
        asked = self._record(store, run, about or {})
        models = {cell.model for cell in self.cells if isinstance(cell.model, UserCode)}
        ending = "interrupted"
        try:
            with Workers(options.n_jobs, options.backend, options.scheduler, models) as workers:
                scheduler = Scheduler(store, workers, options.time_limit, progress)
                scheduler.compute_facts(self.cells)
                scheduler.simulate(self.jobs)
                self._follow_up(store, scheduler, asked)
            ending = "finished"
        finally:
            # The tables too, so that an interrupted run leaves none that is stale.
            store.put("end", run, ending)
            store.flush()
            results = Results(store, asked, self.skipped)
            if options.out is not None:
                results.save()
        return results

    def _follow_up(self, store: Store, scheduler: Scheduler, asked: set[str]) -> None:
        best = list(followups.winners(store, self.jobs))
        asked |= _request(store, best)
        scheduler.simulate(best)

        claims = {cell: list(named.values()) for cell, named in self._claims.items()}
        doubted = self.jobs + best
        while longer := list(followups.evidence(store, doubted, claims)):
            _request(store, longer)
            scheduler.simulate(longer)
            extended = {
                job.request.source for job in longer if store.has("result", job.request.key)
            }
            doubted = [job for job in doubted if job.request.source in extended]

    def collect(self) -> Results:
        """This study's results, after other processes have run it."""
        store = self._open_store()
        asked = {cell.id for cell in self.cells} | {job.request.row for job in self.jobs}
        asked |= {job.request.row for job in followups.winners(store, self.jobs)}
        asked |= {f"{cell}/{name}" for cell, named in self._claims.items() for name in named}
        results = Results(store, asked, self.skipped)
        results.save()
        return results

    def estimate(self) -> pd.DataFrame:
        """Each cell with rough CPU seconds and bytes for what the store lacks. Nothing runs."""
        blank = {"rows": 0, "stored": 0, "seconds": 0.0, "memory": 0.0}
        costs: dict[str, dict[str, Any]] = {cell.id: cell.parameters | blank for cell in self.cells}
        for job in self.jobs:
            cost = costs[job.cell.id]
            cost["rows"] += 1
            cost["stored"] += job.finished
            cost["seconds"] += 0 if job.finished else job.total_seconds / (job.stripe or (0, 1))[1]
            cost["memory"] = max(cost["memory"], job.request.memory)
        return pd.DataFrame(costs.values(), columns=None if costs else list(blank))

    def replay(self, replicate: int | str) -> float:
        """One replicate's loss, with nothing caught. `fresh:N` is a re-measured winner's."""
        jobs = [job for job in self.jobs if not job.request.reason]
        if len(jobs) != 1:
            raise BadInput(
                f"replay needs one cell, estimator and seed, and these settings make {len(jobs)} "
                "rows. Use the command in the failure's message."
            )
        job, number = jobs[0], str(replicate).removeprefix("fresh:")
        if number != str(replicate):
            job = plan_job(
                job.cell, job.recipe.method, job.request.seed, job.pilot_precision, "best"
            )
        return replay_job(job, Settings({"replay": number}).integer("replay", minimum=0))

    def _open_store(self) -> Store:
        if self._store is None:
            store = Store(Path(tempfile.mkdtemp(prefix="simlab-")))
            weakref.finalize(store, shutil.rmtree, store.folder.parent, ignore_errors=True)
            return store
        try:
            self._store.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(
                f"Cannot write to out={self.options.out}: {error.strerror}. Choose another."
            ) from None
        self._store.refresh()
        return self._store

    @without_collection()
    def _record(self, store: Store, run: str, about: Mapping[str, Any]) -> set[str]:
        """Store what is asked for, and return its names."""
        description = {
            "study": self.id,
            "shard": self.options.shard,
            "shards": self.options.shards,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "settings": plain(self.sweeps),
        }
        store.put("run", run, description | environment() | dict(about))
        for name, version in self._versions.items():
            store.put("code", name, version)
        asked = set()
        for cell in self.cells:
            record: dict[str, Any] = {
                "parameters": cell.parameters,
                "notes": cell.notes,
                "truncated": cell.problem.truncated,
                "seeds": self._seeds[cell.id],
                "facts": cell.facts_key,
                "slots": self._slots[cell.id],
            }
            store.put("cell", cell.id, record)
            for slot in record["slots"]:
                store.put("slot", slot, cell.id)
            asked.add(cell.id)
            for name, bound in self._claims.get(cell.id, {}).items():
                store.put(
                    "claim", f"{cell.id}/{name}", vars(bound) | {"code": self._versions[name]}
                )
                asked.add(f"{cell.id}/{name}")
        return asked | _request(store, self.jobs)


def require_runnable(studies: Sequence[Study], use: KeyUse) -> None:
    """The checks that concern a whole command: some cell is valid, and every key is used."""
    if not any(study._cells for study in studies):
        others = len(use.skipped) - 1
        more = f" The other {others} cells are invalid too." if others else ""
        raise BadInput(use.skipped[0] + more)
    use.require_all_read()


def run(**settings: Any) -> Results:
    """Run a sweep and return its tables.

    The settings are the command line's, with `spectrum.alpha` written `alpha`. A list is an
    axis. Estimators, claims, spectra, losses and models may be given as Python objects. With
    `out`, work is stored and resumed there; without, it lasts as long as the results do.

    >>> results = run(model="gaussian_mean", n=[10, 100], estimators=[])
    >>> results.bounds.query("bound == 'van_trees'")["value"].round(3).tolist()
    [0.1, 0.01]
    """
    return Study([settings]).run()


def replay(*, replay: int | str, **settings: Any) -> float:
    """Run one replicate of one row alone, as a failure's message suggests, and return its loss."""
    return Study([settings]).replay(replay)


def _request(store: Store, jobs: list[Job]) -> set[str]:
    for job in (job for job in jobs if not job.finished):
        store.put("request", job.request.row, job.request.to_json())
        if store.has("failure", job.request.key):
            store.put("failure", job.request.key, None)  # It is about to be tried again.
    return {job.request.row for job in jobs}
