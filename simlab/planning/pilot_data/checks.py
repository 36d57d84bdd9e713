"""Finding what is no observation in a pilot, by its numbers alone: summaries, codes, a stray row.

Being far out is no sign of these, since returns and counts often are. Each check asks how
unlikely the pattern would be under any tail, and refuses only at long odds.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import BadInput
from simlab.files.options import FileOptions
from simlab.files.tabular import Table, some

_LOG_ODDS = math.log(3000)
# Summaries are looked for in this many rows at the end. A first subtotal may come anywhere early.
_LAST_ROWS, _EARLY_ROWS = 8, 200
# The extremes that may all be codes, as 97, 98 and 99 are.
_CODES = 3
# The tail's weight is estimated from this many rows behind the farthest.
_TAIL = 12
_KEEP = "keep_outliers=true"


def refuse_summaries(table: Table, options: FileOptions) -> None:
    """Refuse a row that is a statistic of those above it, or a first one of all below."""
    values = table.values[:, :200]
    count = len(values)
    last = range(max(count - _LAST_ROWS, 3), count)
    for row in sorted({0, *range(3, min(count, _EARLY_ROWS)), *last}):
        others = values[:row] if row else values[1:]
        seen = np.maximum((~np.isnan(others)).sum(axis=0), 1)
        total = np.nansum(others, axis=0)
        spread = np.sqrt(np.nansum((others - total / seen) ** 2, axis=0) / seen)
        summaries = {"sum": total}
        if row == 0 or row in last:
            summaries["mean"] = total / seen
            deviation = spread * np.sqrt(seen / np.maximum(seen - 1, 1))
            summaries["standard deviation"] = deviation
            # These are small, so sparse counts would often equal them once rounded.
            if (values[row] % 1 > 0).any():
                summaries["variance"] = deviation**2
                summaries["standard error"] = deviation / np.sqrt(seen)
            summaries |= _order_statistics(values[row], others)
        for name, summary in summaries.items():
            if _agrees(values[row], summary, spread):
                line = table.lines[row]
                key = options.rows_without(line, math.inf if row else line)
                raise BadInput(
                    f"{table.source}, {table.place(row)} holds the {name} of the observations "
                    f"{'before' if row else 'after'} it, so it is a summary. Remove it, or leave "
                    f"it out with {key if line else 'drop'}."
                )


def refuse_total_column(table: Table) -> None:
    """Refuse a column that is the sum of all the others, to well within the least one's spread."""
    values = table.values[:500][~np.isnan(table.values[:500]).any(axis=1)]
    if len(values) < 8 or values.shape[1] < 3:
        return
    spreads = values.std(axis=0)
    errors = np.abs(values.sum(axis=1, keepdims=True) - 2 * values).max(axis=0)
    if (spreads > 0).sum() > 2 and errors.min() < 0.1 * spreads[spreads > 0].min():
        name = table.names[errors.argmin()]
        raise BadInput(
            f"{table.source}: the column {name!r} is the sum of the others, so it is a summary. "
            f"Leave it out with 'drop=[{name}]', or name the measurements in columns."
        )


def _order_statistics(row: Floats, others: Floats) -> dict[str, Floats]:
    """The others' medians and extremes, but NaN where an honest row could easily agree."""
    equal = others == row
    # An observation may be repeated, as in a resample or at the end of a slow drift.
    if 2 * equal.sum(axis=1).max() > len(row):
        return {}
    ranked, seen = np.sort(others, axis=0), (~np.isnan(others)).sum(axis=0)
    ranks = np.array([np.zeros_like(seen), (seen - 1) // 2, seen // 2, seen - 1])
    least, below, above, most = np.take_along_axis(ranked, ranks, axis=0)
    copies = equal.sum(axis=0)
    return {
        "median": np.where(copies <= 1, (below + above) / 2, np.nan),
        "minimum": np.where((copies == 1) & (least == row), least, np.nan),
        "maximum": np.where((copies == 1) & (most == row), most, np.nan),
    }


def _agrees(row: Floats, summary: Floats, spread: Floats) -> bool:
    """Whether most of a row equals a summary to its last digit, beyond what chance would give."""
    decimals = sum((np.abs(row - row.round(k)) > 1e-12).astype(int) for k in range(7))
    slack = np.maximum(10.0**-decimals, 1e-5 * np.abs(row))
    equal = np.abs(row - summary) <= slack * np.where(decimals, 1, 0.5)
    # A row of zeros is the mean of much that is centred.
    if 2 * equal.sum() <= (~np.isnan(row)).sum() or not row[equal].any():
        return False
    log_odds = np.log(np.maximum(spread[equal] / slack[equal], 1)).sum()
    return bool(log_odds > 1.25 * _LOG_ODDS)


class _FarValues(NamedTuple):
    """A column's extremes beyond a wide gap, and the log odds against each that falls on them."""

    column: int
    values: tuple[float, ...]
    cells: Booleans
    log_odds: float


def refuse_codes(table: Table) -> None:
    """Refuse a far value that recurs with nothing near it, as -99 does, or 9 on a scale to 5.

    Under a falling tail, a value beyond a gap of g steps has a chance of at most 1/g to be the
    very one that was seen before.
    """
    width = table.values.shape[1]
    found = defaultdict(list)
    for at in range(width):
        for far in _far_values(at, table.values[:, at]):
            found[far.values[0]].append(far)
    for columns in found.values():
        # A row that is repeated whole, as in a resample, counts once.
        rows = np.flatnonzero(np.any([far.cells for far in columns], axis=0)).tolist()
        rows = list({table.values[row].tobytes(): row for row in rows}.values())
        codes = sorted({value for far in columns for value in far.values})
        log_odds = sum(far.cells[rows].sum() * far.log_odds for far in columns)
        free = len(codes) * max(far.log_odds for far in columns)
        if log_odds - free > _LOG_ODDS + math.log(math.comb(width, len(columns))):
            count = sum(far.cells.sum() for far in columns)
            listed = ",".join(f"{code:.10g}" for code in codes)
            raise BadInput(
                f"{table.source} has {listed} in {count:,} cells, "
                f"far from all other values of {some([table.names[far.column] for far in columns])}"
                f", first on {table.place(min(rows))}. If that is a code for no value, add it to "
                f"missing, as in 'missing=[{listed}]'. If it was measured, set {_KEEP}."
            )


def _far_values(at: int, column: Floats) -> list[_FarValues]:
    distinct, found = np.unique(column[~np.isnan(column)]), []
    if len(distinct) < 3:
        return []
    for outward in (distinct, distinct[::-1]):
        gaps = np.abs(np.diff(outward))
        count = int(gaps[1:][::-1][:_CODES].argmax()) + 1
        gap, far, rest = gaps[-count], outward[-count:], outward[:-count]
        # Zero is the commonest true value that stands apart.
        if 3 * gap < np.ptp(rest) or not far.all():
            continue
        cells = np.isin(column, far)
        # The highest of a few doses stands apart too, but is neither rare nor very far.
        if cells.mean() > 0.15 and gap < 3 * np.ptp(rest):
            continue
        if (steps := gap / gaps[:-count].min() / count) > 1.5:
            values = tuple(far[::-1].tolist())
            found.append(_FarValues(at, values, cells, math.log(steps)))
    return found


def refuse_deciding_rows(table: Table) -> None:
    """Refuse up to three rows that hold most of the variance, far beyond the others' own tail."""
    sample = table.values[:: max(1, len(table.values) // 500)]
    centre = np.nanmedian(np.where(np.isnan(sample).all(axis=0), 0, sample), axis=0)
    blocks = np.array_split(table.values, 20)  # To copy little at a time.
    squares = np.concatenate([np.nansum((block - centre) ** 2, axis=1) for block in blocks])
    ranked = np.unique(squares[squares > 0])[::-1]
    # Under a power tail these spacings are independent and exponential, with one mean (Rényi).
    spacings = -np.diff(np.log(ranked)) * np.arange(1, len(ranked))
    for count in range(1, min(4, len(ranked) - 2)):
        far, behind = squares >= ranked[count - 1], spacings[count : count + _TAIL]
        share = squares[far].sum() / squares.sum()
        log_odds = len(behind) * math.log1p(spacings[count - 1] / behind.sum())
        if share < 0.8 or (log_odds < math.log(1000) and share < 0.9999):
            continue
        row = int(squares.argmax())
        column = int(np.nanargmax(np.abs(table.values[row] - centre)))
        value = f"{table.values[row, column]:.10g}"
        raise BadInput(
            f"{table.source}: {share:.0%} of the variation is on "
            f"{some([table.place(at) for at in np.flatnonzero(far).tolist()])}, as with {value} "
            f"under {table.names[column]!r}, and that would decide the plan. Correct it, leave it "
            f"out with {'rows' if table.lines[row] else 'drop'}, or set "
            f"'missing=[{value}]' if that is a code. If it was measured, set {_KEEP}."
        )
