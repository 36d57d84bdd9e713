"""The settings that say how a study runs, as opposed to what its cells are."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simlab.base.errors import BadInput
from simlab.base.limits import MAX_REPS
from simlab.base.settings import Settings
from simlab.montecarlo.schedule import Precision
from simlab.study.grid import axis
from simlab.study.workers import BACKENDS

ROW_KEYS = ("reps", "rtol", "max_reps", "seed")
RUN_KEYS = ("out", "n_jobs", "backend", "scheduler", "shard", "shards", "time_limit")


def read_precision(values: Mapping[str, Any]) -> Precision:
    settings = Settings(values)
    rtol = settings.number("rtol", 0.01, minimum=1e-9, maximum=1)
    max_reps = settings.integer("max_reps", 10**6, minimum=2, maximum=MAX_REPS)
    if "reps" in settings:
        return Precision(settings.integer("reps", minimum=2, maximum=MAX_REPS), None)
    return Precision(None, rtol, max_reps)


def read_seeds(values: Mapping[str, Any]) -> list[int]:
    seeds = axis("seed", values.get("seed", 0))
    for seed in seeds:
        if isinstance(seed, bool) or not hasattr(seed, "__index__") or not 0 <= seed < 2**63:
            raise BadInput(f"seed must be a whole number from 0 to 2**63 − 1, got {seed!r}.")
    return list(dict.fromkeys(map(int, seeds)))


@dataclass(frozen=True)
class RunOptions:
    """Where and on what a study runs. None of these changes a number."""

    out: Path | None
    n_jobs: int | None
    backend: str
    scheduler: str | None
    shard: int
    shards: int
    time_limit: float | None

    @classmethod
    def read(cls, values: Mapping[str, Any]) -> "RunOptions":
        settings = Settings(values)
        out, scheduler = settings.get("out"), settings.get("scheduler")
        if not isinstance(out, str | Path | int | None):
            raise BadInput(f"out must be one folder, got {out!r}.")
        backend = settings.choice("backend", BACKENDS, "dask" if scheduler else "auto")
        if (backend == "dask") != bool(scheduler):
            raise BadInput("backend=dask and scheduler=ADDRESS go together. Set just scheduler.")
        if ("shard" in settings) != ("shards" in settings):
            raise BadInput("shard and shards go together, as in shard=0 shards=4. Set both.")
        shards = settings.integer("shards", 1, maximum=10**6)
        every_core = settings.get("n_jobs", -1) == -1
        limited = "time_limit" in settings
        return cls(
            out=None if out is None else Path(str(out)).expanduser().absolute(),
            n_jobs=None if every_core else settings.integer("n_jobs", maximum=4096),
            backend=backend,
            scheduler=scheduler and str(scheduler),
            shard=settings.integer("shard", 0, minimum=0, maximum=shards - 1),
            shards=shards,
            time_limit=settings.number("time_limit", positive=True) if limited else None,
        )
