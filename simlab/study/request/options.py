"""The settings that every study has, whatever its model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simlab.base.errors import BadInput
from simlab.base.limits import MAX_REPS
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.schedule import Precision
from simlab.study.request.grid import axis
from simlab.study.workers.workers import BACKENDS

DEFAULT_MODEL = "pca"

MODEL = Setting.value(
    "model",
    DEFAULT_MODEL,
    "One of the [models](#models), or [your own](#your-own-model) as `module:callable`.",
)
ESTIMATORS = Setting.value(
    "estimators",
    None,
    "Names, `module:callable`, or `{use:NAME,k:[5,10]}` with parameters that sweep; `[]` gives "
    "bounds only. In the braces, `name` renames an estimator, `fallback` names one to score where "
    "yours fails, and `tune:[k]` lists the parameters "
    "that its best is chosen over. `bayes` also gives the optimal risk.",
    unset="the standard one, and `bayes` if the problem is small",
)
REFERENCE = Setting.value(
    "reference",
    None,
    "The estimator that others are compared with, on the same draws. One that you name also gets "
    "a row.",
    unset="the standard one",
)
METRICS = Setting.value(
    "metrics", None, "Further measures of each estimate, as a list of `module:callable`."
)
CLAIMS = Setting.value(
    "claims",
    None,
    "Your [conjectured bounds](claims.md), as a list of `module:callable`. One may be written "
    "`{use:module:callable,c:[1,2]}` with parameters, and with `above:NAME` if it is an upper "
    "bound on that estimator's risk.",
)
CERTIFY = Setting.flag(
    "certify",
    None,
    "Whether to add [bounds found by simulation](certified.md), which can take seconds a cell.",
    unset="where the proven ones may be loose and it is quick, in small studies",
)
CELLS = Setting.value("cells", None, "A [design](#sweeps) with one cell a row: a file, or a list.")

RTOL = Setting.number(
    "rtol", 0.01, "Stop when the standard error is under `rtol` × risk.", minimum=1e-9, maximum=1
)
MOST_REPS = Setting.integer(
    "max_reps", 10**6, "The cap on replicates under `rtol`.", minimum=2, maximum=MAX_REPS
)
REPS = Setting.integer(
    "reps", None, "A fixed number of replicates, in place of `rtol`.", minimum=2, maximum=MAX_REPS
)
SEED = Setting.value("seed", 0, "One seed, or a list.")

OUT = Setting.value(
    "out",
    None,
    "The folder of the tables and the stored work. In Python, the default is a temporary one.",
    unset="`results/default`, or `results/EXPERIMENT`",
)
N_JOBS = Setting.integer("n_jobs", None, "The number of workers.", unset="every core", maximum=4096)
BACKEND = Setting.choice(
    "backend",
    "auto",
    "What the [workers](clusters.md#on-one-machine) are. `loky` means processes.",
    options=BACKENDS,
)
SCHEDULER = Setting.value("scheduler", None, "The address of a [Dask](clusters.md#dask) scheduler.")
SHARD = Setting.integer(
    "shard", None, "The part of a [job array](clusters.md#job-arrays) to do, from 0.", minimum=0
)
SHARDS = Setting.integer("shards", None, "The number of such parts.", maximum=10**6)
TIME_LIMIT = Setting.number(
    "time_limit", None, "The seconds of work that each cell may take.", positive=True
)
DRY_RUN = Setting.flag("dry_run", False, "List the cells and their cost, and run nothing.")
REPLAY = Setting.value(
    "replay",
    None,
    "Run one replicate of one row, with its traceback. A failure's message gives the command.",
)

_CELL: tuple[Setting[Any], ...] = (MODEL, ESTIMATORS, REFERENCE, METRICS, CLAIMS, CERTIFY, CELLS)
_ROW = (RTOL, MOST_REPS, REPS, SEED)
_RUN = (OUT, N_JOBS, BACKEND, SCHEDULER, SHARD, SHARDS, TIME_LIMIT)
CELL_KEYS, ROW_KEYS, RUN_KEYS = (tuple(each.key for each in of) for of in (_CELL, _ROW, _RUN))
WHAT_TO_TRY = (*_CELL, *_ROW)
HOW_IT_RUNS: tuple[Setting[Any], ...] = (*_RUN, DRY_RUN, REPLAY)


def read_precision(values: Mapping[str, Any]) -> Precision:
    settings = Settings(values)
    rtol, max_reps, reps = settings[RTOL], settings[MOST_REPS], settings.optional(REPS)
    return Precision(reps, None) if reps else Precision(None, rtol, max_reps)


def read_seeds(values: Mapping[str, Any]) -> list[int]:
    seeds = axis(SEED.key, values.get(SEED.key, SEED.default))
    for seed in seeds:
        if isinstance(seed, bool) or not hasattr(seed, "__index__") or not 0 <= seed < 2**63:
            raise BadInput(f"seed must be a whole number from 0 to 2**63 − 1, got {seed!r}.")
    return list(dict.fromkeys(map(int, seeds)))


class RunOptions:
    """Where and on what a study runs. None of these changes a number."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        settings = Settings(values)
        out, scheduler = settings.optional(OUT), settings.optional(SCHEDULER)
        if not isinstance(out, str | Path | int | None):
            raise BadInput(f"out must be one folder, got {out!r}.")
        self.out = None if out is None else Path(str(out)).expanduser().absolute()
        self.scheduler = str(scheduler) if scheduler else None
        self.backend = settings.read(BACKEND, "dask" if scheduler else BACKEND.default)
        if (self.backend == "dask") != bool(scheduler):
            raise BadInput("backend=dask and scheduler=ADDRESS go together. Set just scheduler.")
        if (SHARD in settings) != (SHARDS in settings):
            raise BadInput("shard and shards go together, as in shard=0 shards=4. Set both.")
        self.shards = settings.read(SHARDS, 1)
        self.shard = settings.read(SHARD.but(maximum=self.shards - 1), 0)
        self.n_jobs = None if settings.get(N_JOBS.key) == -1 else settings.optional(N_JOBS)
        self.time_limit = settings.optional(TIME_LIMIT)
