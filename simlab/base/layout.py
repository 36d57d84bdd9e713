"""The layout of a sheet: its titles, header, columns of numbers and columns of labels."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.delimited import Row, Sheet, is_number
from simlab.base.errors import BadInput

_MISSING = re.compile(r"|n/?a|nan|null|none|missing|[-+]?inf(inity)?|[-.?]+|#.+", re.I)
_DECORATED = re.compile(r"[$€£(<>~'=\"]* ?[-+]?\.?\d[\d.,' ]*(e[-+]?\d+)? ?[^\d\s]{0,4}", re.I)
_MISTYPED = re.compile(r"^\W*\d\S*( \S{1,3})?$|^\D{0,8}\d+[.,．]\d+\D{0,8}$")
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.I)
IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?id|id[ _.].*|index|idx|row|obs|no\.?|nr\.?|#|subject|sample|patient|case"
    r"|participant|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[Dd]"
)

# A column's name, and its values if they are numbers.
Column = tuple[str, Floats | None]


def text_columns(path: Path, sheet: Sheet, drop: Collection[str]) -> list[Column]:
    header, body = _header_and_body(path, sheet)
    lines = [row.line for row in body]
    columns: list[Column] = []
    for at, cells in enumerate(zip(*(row.cells for row in body), strict=True)):
        name = header[at]
        if (name or f"column {len(columns) + 1}") in drop:
            columns.append((name, None))
        elif any(cells):
            columns.append((name, _numbers(path, sheet, name, cells, lines)))
        elif name:
            columns.append((name, None))
    return columns


def _header_and_body(path: Path, sheet: Sheet) -> tuple[list[str], list[Row]]:
    """The columns' names, empty if there are none, and the rows without titles and footnotes."""
    rows = sheet.rows
    width = len(rows[0].cells)
    later = rows[len(rows) // 2 :][:50]
    numeric = [
        at for at in range(width) if 2 * sum(is_number(r.cells[at]) for r in later) >= len(later)
    ] or [at for at in range(width) if any(is_number(row.cells[at]) for row in rows)]
    if not numeric:
        line, cells = rows[-1]
        raise BadInput(
            f"{path} has no column of numbers: line {line} holds {max(cells, key=len)[:60]!r}. "
            "Give plain numbers, without units."
        )

    def holds_data(row: Row) -> bool:
        cells = [row.cells[at] for at in numeric if row.cells[at]]
        if len(numeric) == 1 and cells and _MISTYPED.search(cells[0]):
            return True  # A mistyped first value must not pass for a header.
        missing = cells and all(map(_MISSING.fullmatch, cells))
        return bool(missing) or any(map(is_number, cells))

    def is_full(row: Row) -> bool:
        return 2 * sum(is_number(row.cells[at]) for at in numeric) > len(numeric)

    start = next((at for at, row in enumerate(rows) if is_full(row)), len(rows))
    while start and holds_data(rows[start - 1]):
        start -= 1
    above, body = [row.cells for row in rows[:start]], rows[start:]
    header = max(reversed(above), key=lambda cells: sum(map(bool, cells)), default=[""] * width)
    if not all(header[at] for at in numeric[1:] or numeric):
        if width > 1 and all(header[:-1]) and (width > 2 or not is_number(body[0].cells[0])):
            header = ["", *header[:-1]]  # R gives the row names no header.
        elif _is_numbered_header(path, sheet, body, numeric):
            header, body = body[0].cells, body[1:]
        elif 2 * sum(map(bool, header)) <= width:
            _refuse_outlying_first_row(path, sheet, body, numeric)
            header = [""] * width
    if above and any(header):
        body = [row for row in body if row.cells != header]
    while len(numeric) > 1 and len(body) > 1 and not holds_data(body[-1]):
        body = body[:-1]
    if width > 1 and body[0].cells[0] and not header[0] and all(header[1:]):
        header = ["index", *header[1:]]
    return header, body


def _is_numbered_header(path: Path, sheet: Sheet, body: list[Row], numeric: list[int]) -> bool:
    """Whether a first row of numbers names the columns, as pandas' 0, 1, 2 or wavelengths do."""
    if len(body) < 2:
        return False
    line, first = body[0]
    if len(first) > 1 and (IDENTIFIER.fullmatch(first[0]) or (not first[0] and body[1].cells[0])):
        return True

    def evenly_rising(cells: list[str]) -> bool:
        steps = np.diff(np.array([sheet.number(cells[at]) for at in numeric], dtype=float))
        return bool(steps[0] > 0 and np.allclose(steps, steps[0]))

    if len(numeric) > 4:
        return evenly_rising(first) and not evenly_rising(body[1].cells)
    if first != [str(at) for at in range(len(first))]:
        return False
    if any(cell.lstrip("-").isdigit() for row in body[1:] for cell in row.cells):
        return False
    values = [sheet.number(row.cells[0]) or 0 for row in body]
    if len(first) == 1 and values == sorted(values):
        raise BadInput(
            f"{path}, line {line}: '0' may be a value or the header that pandas writes. Make it "
            "0.0, or a name."
        )
    return True


def _refuse_outlying_first_row(
    path: Path, sheet: Sheet, body: list[Row], numeric: list[int]
) -> None:
    """Numbers that name columns, such as wavelengths, would otherwise pass for an observation."""
    if len(numeric) < 2 or len(body) < 8:
        return
    table = np.array([[sheet.number(row.cells[at]) for at in numeric] for row in body[:200]], float)
    first, rest = table[0], table[1:]
    ordered = (np.diff(first) > 0).all() or (np.diff(first) < 0).all()
    far = (np.abs(first - np.median(rest, axis=0)) > 3 * np.ptp(rest, axis=0)).all()
    whole = not (first % 1).any() and (rest % 1 != 0).mean(axis=0).min() > 0.9
    if ordered and (far or whole):
        raise BadInput(
            f"{path}, line {body[0].line}: these numbers are unlike the rest, so they may name the "
            "columns or be an observation. Give the columns names that are not numbers."
        )


def _numbers(
    path: Path, sheet: Sheet, name: str, cells: Sequence[str], lines: list[int]
) -> Floats | None:
    """A column's values, or None if it holds labels."""
    if re.fullmatch(rf"[-+{sheet.mark}0-9eE]*", "".join(cells)):
        try:
            return np.array([float(cell.replace(",", ".")) for cell in cells])
        except ValueError:
            pass  # The loop below finds the cell.
    values = [sheet.number(cell) for cell in cells]
    if None not in values:
        return np.array(values, dtype=float)

    def refuse(at: int, cause: str) -> BadInput:
        where = f"{path}, line {lines[at]}" + (f", column {name!r}" if name else "")
        return BadInput(f"{where}: {repr(cells[at]) if cells[at] else 'an empty cell'} {cause}")

    for at, cell in enumerate(cells):
        if _SUMMARY.fullmatch(cell):
            raise refuse(at, "marks a summary of the other rows. Remove that line.")
    present = [cell for cell in cells if not _MISSING.fullmatch(cell)]
    numeric = [cell for cell in present if is_number(cell) or _DECORATED.fullmatch(cell)]
    labels = 2 * len(numeric) < len(present) or all(map(_DATE.fullmatch, present))
    if labels or IDENTIFIER.fullmatch(name):
        return None
    if not name and 2 * cells.count("") > len(cells):
        raise refuse(next(at for at, cell in enumerate(cells) if cell), "is outside the table.")
    raise refuse(values.index(None), "is not a plain number. Correct it or remove the line.")


def text_records(path: Path, sheet: Sheet) -> tuple[list[str], list[list[Any]]]:
    def value(cell: str) -> float | str | None:
        number = sheet.number(cell)
        if number is None:
            return cell or None
        return int(cell) if cell.lstrip("+-").isdigit() else number

    def names(row: Row) -> int:
        return 0 if any(map(is_number, row.cells)) else sum(map(bool, row.cells))

    top = max(sheet.rows[:50], key=names)
    if not names(top):
        raise BadInput(f"{path} has no header. Name the columns on its first line.")
    body = [row for row in sheet.rows if row.line > top.line and row.cells != top.cells]
    for line, cells in sheet.rows:
        if line < top.line and sum(map(bool, cells)) >= names(top):
            raise BadInput(f"{path}, line {line} comes before the header. Name every column first.")
    for line, cells in body:
        # Only pandas' index, the first column, goes without a name.
        for name, cell in zip(top.cells[1:], cells[1:], strict=True):
            if cell and not name:
                raise BadInput(
                    f"{path}, line {line}: {cell!r} is under no header. Name its column, or put "
                    "quotation marks around a value that holds the separator."
                )
    return top.cells, [[value(cell) for cell in row.cells] for row in body]
