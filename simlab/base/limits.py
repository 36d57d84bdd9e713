"""Stated limits, so that a request that is too big is refused at once."""

import functools
import math
import os
from pathlib import Path

import psutil

from simlab.base.errors import BadInput

MAX_CELLS = 200_000
MAX_ROWS = 1_000_000
MAX_REPS = 10**9
MAX_N = 10**18
MAX_P = 10**9
# The address space that the libraries and their threads take, which `ulimit` counts.
LIBRARY_BYTES = 3 * 2**29


def available_cores() -> int:
    """The cores of the machine, container or Slurm job."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota = _container("cpu.max") or _container("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    if len(quota) == 2:
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    return min(cores, _slurm_cores() or cores)


@functools.cache
def memory_budget() -> int:
    """The bytes that a study may plan to use: 3/4 of the machine, container, job or `ulimit`."""
    limits = [psutil.virtual_memory().total]
    limits += _container("memory.max", "memory/memory.limit_in_bytes")
    by_core = _slurm("MEM_PER_CPU") * max(_slurm_cores(), 1)
    if megabytes := _slurm("MEM_PER_NODE") or by_core:
        limits.append(megabytes * 2**20)
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append(max(limit - LIBRARY_BYTES, limit // 4))
    return int(0.75 * min(limits))


def _container(*names: str) -> list[int]:
    """The numbers in those of these control-group files that exist. No limit gives no number."""
    paths = [Path("/sys/fs/cgroup", name) for name in names]
    words = [word for path in paths if path.exists() for word in path.read_bytes().split()]
    return [int(word) for word in words if word.isdigit()]


def _slurm_cores() -> int:
    """This process's part of a Slurm job, or 0. A batch script has all of it on its node."""
    tasks_on_node = math.ceil(_slurm("STEP_NUM_TASKS", 1) / _slurm("STEP_NUM_NODES", 1))
    return _slurm("CPUS_PER_TASK") or math.ceil(_slurm("CPUS_ON_NODE") / tasks_on_node)


def _slurm(name: str, default: int = 0) -> int:
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdigit() else default


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse work that needs more bytes than the budget."""
    if needed > memory_budget():
        raise BadInput(
            f"{what} needs about {needed / 2**30:,.1f} GiB, and {memory_budget() / 2**30:.1f} GiB "
            f"may be used here. {remedy}"
        )
