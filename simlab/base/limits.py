"""Stated limits, so that a request that is too big is refused at once."""

import functools
import os
from pathlib import Path

import psutil

from simlab.base.errors import BadInput

MAX_CELLS = 200_000
MAX_ROWS = 1_000_000
MAX_REPS = 10**9
MAX_N = 10**18
MAX_P = 10**9


@functools.cache
def memory_budget() -> int:
    """The bytes that a study may plan to use: 3/4 of the machine, container or Slurm job."""
    limits = [psutil.virtual_memory().total]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    cpus = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", per_cpu * cpus)):
        limits.append(megabytes * 2**20)
    return int(0.75 * min(limits))


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse work that needs more bytes than the budget."""
    if needed > memory_budget():
        raise BadInput(
            f"{what} needs about {needed / 2**30:,.1f} GiB, and {memory_budget() / 2**30:.1f} GiB "
            f"may be used here. {remedy}"
        )
