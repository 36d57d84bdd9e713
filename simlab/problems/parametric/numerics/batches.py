"""Splitting, grouping and showing arrays that hold one parameter or data set to a row."""

import itertools
from collections.abc import Iterator

import numpy as np

from simlab.base.arrays import Floats, Integers


def blocks(count: int, most: int) -> list[slice]:
    """Consecutive slices that cover `count` rows, with at least one and at most `most` in each."""
    step = max(most, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def groups(picks: Integers) -> Iterator[tuple[int, Integers]]:
    """Each value in `picks`, with the positions that hold it."""
    order = np.argsort(picks, kind="stable")
    ends = [0, *(np.flatnonzero(np.diff(picks[order])) + 1).tolist(), len(picks)]
    for start, stop in itertools.pairwise(ends):
        yield int(picks[order[start]]), order[start:stop]


def distinct(rows: Floats) -> tuple[Integers, Integers]:
    """The position of one copy of each distinct row, and which of those each row is."""
    keys = np.ascontiguousarray(rows).view(f"V{8 * rows.shape[1]}") if rows.shape[1] > 1 else rows
    _, first, which = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    return first, which


def show(row: Floats) -> str:
    """
    >>> show(np.array([0.5])), show(np.array([1 / 3, 2]))
    ('0.5', '(0.3333, 2)')
    """
    numbers = ", ".join(f"{value:.4g}" for value in row[:6]) + ", …" * (len(row) > 6)
    return numbers if len(row) == 1 else f"({numbers})"


def records(points: Floats, **columns: Floats) -> list[dict[str, float]]:
    """Parameters in increasing order, each with its value in the columns, as lines of a table.

    >>> records(np.array([[0.5, 2.0]]), weight=np.ones(1))
    [{'theta_1': 0.5, 'theta_2': 2.0, 'weight': 1.0}]
    """
    names = [*(f"theta_{index + 1}" for index in range(points.shape[1])), *columns]
    lines = np.column_stack([points, *columns.values()])[np.lexsort(points.T[::-1])]
    return [dict(zip(names, line, strict=True)) for line in lines.tolist()]
