"""Dividing a study among independent processes, the same way in each."""

import heapq
import math
from collections import defaultdict

from simlab.study.request.cells import Cell
from simlab.study.run.rows import Row

CELL_SECONDS = 1e-3


def take_shard(
    cells: list[Cell], rows: list[Row], shard: int, shards: int
) -> tuple[list[Cell], list[Row]]:
    """This shard's cells and rows: whole cells, the costliest first, each to the lightest shard.

    A row with fixed `reps` that would outlast half a shard is shared instead, chunk by chunk.
    """
    if shards == 1:
        return cells, rows
    half_a_shard = math.fsum(row.seconds for row in rows) / shards / 2
    costs = defaultdict(float, {cell.id: CELL_SECONDS for cell in cells})
    for row in rows:
        # A swept parameter's winner is picked from finished rows, so those stay together.
        long = row.seconds > half_a_shard and not row.method.parameters
        if long and row.schedule.count(row.precision.reps or 0) >= 4 * shards:
            row.stripe = shard, shards
        else:
            costs[row.cell.id] += row.seconds

    loads = [(0.0, number) for number in range(min(shards, len(costs)))]
    mine = set()
    for cell, cost in sorted(costs.items(), key=lambda entry: (-entry[1], entry[0])):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + cost, number))
        if number == shard:
            mine.add(cell)
    rows = [row for row in rows if row.stripe or row.cell.id in mine]
    touched = mine | {row.cell.id for row in rows}
    return [cell for cell in cells if cell.id in touched], rows
