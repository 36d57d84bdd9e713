"""Users' tables: CSV as people and spreadsheets save it, Parquet and `.npy`.

A file gives what its clean form would give, or `BadInput` with the line, the value and the cause.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.delimited import Row, Sheet, is_number, read_sheet
from simlab.base.errors import BadInput, unknown
from simlab.base.limits import require_memory

_PARQUET = (".parquet", ".pq")
_MISSING = re.compile(r"|n/?a|nan|null|none|missing|[-+]?inf(inity)?|[-.?]+|#.+", re.I)
_DECORATED = re.compile(r"[$€£(<>~'=\"]* ?[-+]?\.?\d[\d.,' ]*(e[-+]?\d+)? ?[^\d\s]{0,4}", re.I)
_MISTYPED = re.compile(r"^\W*\d\S*( \S{1,3})?$|^\D{0,8}\d+[.,．]\d+\D{0,8}$")
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.I)
_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?id|id[ _.].*|index|idx|row|obs|no\.?|nr\.?|#|subject|sample|patient|case"
    r"|participant|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[Dd]"
)
_EIGENVALUES = re.compile(r"eigen ?values?|lambdas?|λ", re.I)
_NUMBERING = re.compile(r"component|pc|rank|index|id|[ijk]", re.I)
_MULTIPLICITY = re.compile(r"mult|count|freq|times|repeat", re.I)


@dataclass(frozen=True)
class Table:
    """A file's measurements, their columns' names, and the names of the columns left out."""

    values: Floats
    names: tuple[str, ...]
    left_out: tuple[str, ...] = ()


def read_table(source: Any, drop: Collection[str] = ()) -> Table:
    """The numeric columns of a file, an array or a DataFrame, without identifiers and `drop`."""
    path = _existing(source) if isinstance(source, str | Path) else Path("The data")
    is_frame = hasattr(source, "columns")
    is_array = path.suffix.lower() == ".npy" or not (is_frame or isinstance(source, str | Path))
    if is_array:
        columns = _array_columns(path, _npy(path) if path.suffix else np.asarray(source))
    elif is_frame:
        import pyarrow

        columns = _arrow_columns(pyarrow.table(source))
    elif path.suffix.lower() in _PARQUET:
        columns = _arrow_columns(_parquet(path))
    else:
        columns = _text_columns(path, read_sheet(path), drop)

    names = [name or f"column {at}" for at, (name, _) in enumerate(columns, start=1)]
    for name in set(drop) - set(names):
        raise unknown(f"column of {path}", name, names[:30])
    numeric = {at: values for at, (_, values) in enumerate(columns) if values is not None}
    kept = [at for at in numeric if names[at] not in drop]
    if len(kept) > 1 and not is_array:
        kept = [at for at in kept if not _identifies(columns[at][0], numeric[at], at)] or kept[-1:]
    if not kept or not len(numeric[kept[0]]):
        raise BadInput(f"{path} has no column of numbers. Give a file that holds the values.")
    values = np.column_stack([numeric[at] for at in kept])
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise BadInput(
            f"{path}, row {row + 1} of {names[kept[column]]!r}: {values[row, column]} is not a "
            "finite number. Correct it or remove the row."
        )
    left_out = tuple(names[at] for at in sorted(set(range(len(names))) - set(kept)))
    return Table(values, tuple(names[at] for at in kept), left_out)


def read_matrix(path: str | Path) -> Floats:
    """The numbers of `read_table`, one row a line."""
    return read_table(path).values


def read_column(path: str | Path) -> Floats:
    """A list of eigenvalues, saved as one column or one row, in the file's order."""
    table = read_table(path)
    counted = any(map(_MULTIPLICITY.match, table.names))
    named = [at for at, name in enumerate(table.names) if _EIGENVALUES.fullmatch(name)]
    if len(named) == 1 and not counted:
        return table.values[:, named[0]].copy()
    numbering = table.left_out or _NUMBERING.fullmatch(table.names[0])
    if numbering and _identifies("", table.values[:, 0], 0) and len(table.names) == 1:
        raise BadInput(
            f"{path} has no numbers but {table.names[0]!r}, which counts the lines. Add the "
            "values, under the header 'eigenvalue'."
        )
    if 1 in table.values.shape and not counted:
        return table.values.ravel()
    shown = ", ".join(table.names[:5]) + (", …" if len(table.names) > 5 else "")
    raise BadInput(
        f"{path} has {len(table.names)} columns of numbers ({shown}), so it is unclear what the "
        "list is. Keep one column, headed 'eigenvalue', with a line for each repeat of a value."
    )


def read_records(path: str | Path) -> list[dict[str, Any]]:
    """One dictionary a row, under the lower-cased header: numbers, text, or None where empty."""
    path = _existing(path)
    if path.suffix.lower() in _PARQUET:
        table = _parquet(path)
        header, body = table.column_names, [list(row.values()) for row in table.to_pylist()]
    else:
        header, body = _text_records(path, read_sheet(path))
    keys = [name.strip().lower() for name in header]
    for key in keys:
        if key and keys.count(key) > 1:
            raise BadInput(f"{path} has two columns named {key!r}. Remove one.")
    if not body:
        raise BadInput(f"{path} has no rows under its header. Add some.")
    kept = [at for at, key in enumerate(keys) if key and not key.startswith("__index_level")]
    return [{keys[at]: row[at] for at in kept} for row in body]


def _existing(path: str | Path) -> Path:
    path = Path(str(path)).expanduser()
    try:
        path.open("rb").close()
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}. Give a file's path, absolute or from "
            f"{Path.cwd()}."
        ) from None
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".npz", ".gz", ".zip"):
        raise BadInput(f"{path} is a {path.suffix} file. Save it as CSV, Parquet or .npy.")
    require_memory(12 * path.stat().st_size, f"Reading {path}", "Keep fewer rows.")
    return path


def _identifies(name: str, values: Floats, position: int) -> bool:
    """Whether a numeric column labels the rows: by its name, or by coming first and counting."""
    if not (values == np.round(values)).all():
        return False
    counts = position == 0 and len(values) > 2 and (np.diff(values) == 1).all()
    return bool(counts or _IDENTIFIER.fullmatch(name))


# A column's name, and its values if they are numbers.
_Column = tuple[str, Floats | None]


def _npy(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise BadInput(f"{path} is not a NumPy array: {error}. Write it with numpy.save.") from None


def _array_columns(path: Path, array: Any) -> list[_Column]:
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2):
        raise BadInput(
            f"{path} holds {array.dtype} values in shape {array.shape}. Give real numbers, as a "
            "vector or a matrix."
        )
    return [("", column) for column in np.atleast_2d(array.astype(float).T)]


def _parquet(path: Path) -> Any:
    import pyarrow.parquet

    try:
        return pyarrow.parquet.read_table(path)
    except (pyarrow.ArrowException, OSError) as error:
        raise BadInput(f"{path} is not a Parquet file ({error}). Write it again.") from None


def _arrow_columns(table: Any) -> list[_Column]:
    from pyarrow import float64, types

    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    kinds = (types.is_integer, types.is_floating, types.is_decimal)
    numeric = {
        at: column.cast(float64(), safe=False).to_numpy()
        for at, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True))
        if any(kind(column.type) for kind in kinds) and name not in index
    }
    filled = np.any([~np.isnan(values) for values in numeric.values()], axis=0)
    return [
        (name, numeric[at][filled] if at in numeric else None)
        for at, name in enumerate(table.column_names)
    ]


def _text_columns(path: Path, sheet: Sheet, drop: Collection[str]) -> list[_Column]:
    header, body = _header_and_body(path, sheet)
    lines = [row.line for row in body]
    columns: list[_Column] = []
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
    if len(first) > 1 and (_IDENTIFIER.fullmatch(first[0]) or (not first[0] and body[1].cells[0])):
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
    if labels or _IDENTIFIER.fullmatch(name):
        return None
    if not name and 2 * cells.count("") > len(cells):
        raise refuse(next(at for at, cell in enumerate(cells) if cell), "is outside the table.")
    raise refuse(values.index(None), "is not a plain number. Correct it or remove the line.")


def _text_records(path: Path, sheet: Sheet) -> tuple[list[str], list[list[Any]]]:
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
