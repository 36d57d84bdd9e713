"""Dividing a study among independent processes, the same way in each."""

import heapq
from collections import defaultdict
from dataclasses import replace

from simlab.study.cells import Cell
from simlab.study.jobs import Job

CELL_SECONDS = 1e-3


def take_shard(
    cells: list[Cell], jobs: list[Job], shard: int, shards: int
) -> tuple[list[Cell], list[Job]]:
    """This shard's cells and jobs: whole cells, the costliest first, each to the lightest shard.

    A job with fixed `reps` that would outlast half a shard is shared instead, chunk by chunk.
    """
    if shards == 1:
        return cells, jobs
    half_a_shard = sum(job.total_seconds for job in jobs) / shards / 2
    costs = defaultdict(float, {cell.id: CELL_SECONDS for cell in cells})
    shared, whole = [], []
    for job in jobs:
        reps = job.request.precision.reps or 0
        # A swept parameter's winner is picked from finished rows, so those stay together.
        divisible = job.request.schedule.count(reps) >= 4 * shards and not job.request.parameters
        if divisible and job.total_seconds > half_a_shard:
            shared.append(replace(job, stripe=(shard, shards)))
        else:
            whole.append(job)
            costs[job.cell.id] += job.total_seconds

    loads = [(0.0, number) for number in range(min(shards, len(costs)))]
    mine = set()
    for cell, cost in sorted(costs.items(), key=lambda entry: (-entry[1], entry[0])):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + cost, number))
        if number == shard:
            mine.add(cell)
    touched = mine | {job.cell.id for job in shared}
    return (
        [cell for cell in cells if cell.id in touched],
        shared + [job for job in whole if job.cell.id in mine],
    )
