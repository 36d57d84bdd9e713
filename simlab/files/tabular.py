"""Users' tables: text as people and programs save it, workbooks, Parquet and `.npy`.

An untidy file gives the same numbers as a tidy copy would, or raises `BadInput` with the line, the
value and the cause.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.errors import BadInput
from simlab.base.limits import require_memory
from simlab.files.names import IDENTIFIER, ROW_NAMES
from simlab.files.options import NO_KEYS, FileOptions

PARQUET = (".parquet", ".pq")
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_NUMBERING = re.compile(r"comp(onent)?s?|pcs?|factor|mode|axis|dim|rank|number|[ijk]", re.I)


@dataclass(frozen=True)
class Table:
    """The columns of numbers in a file, an array or a DataFrame, with NaN for a missing value.

    `lines` says where each row is in the file, or is 0 once transposed. `labels` is the first
    column of text, if any. `left_out` names that column, and then the others not in `values`.
    `percent` names the columns with percent signs, whose values are fractions. `notes` say which
    part of a file was read, and how.
    """

    source: str
    values: Floats
    names: tuple[str, ...]
    lines: Integers
    labels: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    percent: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def only(self, kept: Booleans) -> "Table":
        """The table with just these columns."""
        names, left_out = tuple(compress(self.names, kept)), compress(self.names, ~kept)
        values = self.values[:, kept]
        return replace(self, values=values, names=names, left_out=(*self.left_out, *left_out))

    def transposed(self) -> "Table":
        names = self.labels or tuple(f"row {at + 1}" for at in range(len(self.values)))
        lines = np.zeros(len(self.names), dtype=int)
        return replace(self, values=self.values.T, names=names, lines=lines, labels=self.names)

    def rows(self, kept: Booleans) -> "Table":
        """The table with just these rows."""
        labels = tuple(compress(self.labels, kept))
        return replace(self, values=self.values[kept], lines=self.lines[kept], labels=labels)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"line {self.lines[row]}" if self.lines[row] else repr(self.labels[row])

    def complete(self) -> Floats:
        """The values, refused if any is missing."""
        if np.isnan(self.values).any():
            row, column = np.argwhere(np.isnan(self.values))[0]
            raise BadInput(
                f"{self.source}, {self.place(row)}: the value under {self.names[column]!r} is "
                "missing or not finite. Correct or remove it."
            )
        return self.values


def read_table(
    source: Any,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    options: FileOptions = NO_KEYS,
) -> Table:
    """Read the numeric columns, leaving out those in `drop`, and identifiers not in `keep`.

    If `keep` names columns, a fault in another does not matter. `["all"]` keeps all identifiers.
    """
    # Imported here, so that a command that reads no file does not wait for pandas.
    import pandas as pd

    from simlab.files import layout, workbooks

    path = Path(source).expanduser() if isinstance(source, str | Path) else None
    suffix, keeps_all = path.suffix.lower() if path else "", list(keep) == ["all"]
    origin, has_cells = str(path or "The data"), bool(path) and suffix not in (".npy", *PARQUET)
    applies = {"sheet": suffix in workbooks.WORKBOOKS, "header": has_cells, "decimal": has_cells}
    if idle := [key for key in options.given if not applies.get(key, True)]:
        raise BadInput(f"{origin} has no {idle[0]} to choose. Remove {idle[0]}.")

    def matters(name: str) -> bool:
        return name not in drop and (keeps_all or not keep or name in keep)

    with reading(path):
        if path and has_cells:
            sheet = layout.read_sheet(path, options)
            frame, percent = layout.as_frame(path, sheet, options, [*drop, *keep], matters)
            table = _from_frame(origin, frame, frame.index.to_numpy())
            notes = _what_was_read(table, sheet.name, sheet.comments, percent)
            table = replace(table, percent=tuple(percent), notes=notes)
        else:
            if path:
                source = np.load(path) if suffix == ".npy" else pd.read_parquet(path)
            if hasattr(source, "columns"):
                table = _from_frame(origin, _parsed(origin, source, options.missing, matters), None)
            else:
                table = _from_array(origin, np.asarray(source))
            table = table.rows(options.chooses(table.lines)) if options.rows else table
    table = _without_codes(table, options.missing)
    if not (has_cells or hasattr(source, "columns")):
        return table

    def identifies(at: int, name: str) -> bool:
        """Whether a column labels the rows: whole numbers under such a name, or 1, 2, 3, …"""
        values = table.values[:, at]
        if name in keep or (keeps_all and name != ROW_NAMES):
            return False
        if name == ROW_NAMES or IDENTIFIER.fullmatch(name):
            return not (values % 1 > 0).any()
        numbering = _NUMBERING.fullmatch(name) or (at == 0 and len(values) > 2 and table.names[1:])
        return bool(numbering and values[:1] in ([0], [1]) and (np.diff(values) == 1).all())

    kept = [name not in drop and not identifies(at, name) for at, name in enumerate(table.names)]
    table = table.only(np.array(kept, dtype=bool))
    if not table.values.size:
        apart = f" apart from labels ({some(table.left_out)})" if table.left_out else ""
        raise BadInput(f"{table.source} has no column of numbers{apart}. Add the values.")
    return table


def read_matrix(path: str | Path) -> Floats:
    """The numbers of `read_table`, none of which may be missing."""
    return read_table(path).complete()


def read_column(path: str | Path) -> Floats:
    """A list of numbers, saved as one column or one row, in the file's order."""
    table = read_table(path)
    if 1 not in table.values.shape:
        raise BadInput(
            f"{path} has {len(table.names)} columns of numbers ({some(table.names)}), so it is "
            "unclear what the list is. Keep one column."
        )
    return table.complete().ravel()


def some(names: Sequence[str], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


@contextmanager
def reading(path: Path | None) -> Iterator[None]:
    """Refuse a file that is too large, and turn each library's own errors into `BadInput`."""
    try:
        require_memory(8 * path.stat().st_size if path else 0, f"Reading {path}", "Shorten it.")
        yield
    except BadInput:
        raise
    except FileNotFoundError:
        raise BadInput(f"Cannot read {path}: there is no such file, from {Path.cwd()}.") from None
    except Exception as error:
        raise BadInput(
            f"Cannot read {path or 'the data'}: {str(error).strip().rstrip('.')}. Give a table as "
            "text, .csv.gz, .xlsx, .parquet or .npy, under that ending."
        ) from error


def _what_was_read(
    table: Table, sheet: str, comments: Sequence[int], percent: Sequence[str]
) -> tuple[str, ...]:
    first, last = table.lines[0], table.lines[-1]
    within = f"the sheet {sheet!r} of " if sheet else ""
    notes = [f"The values are on lines {first} to {last} of {within}{table.source}."]
    if skipped := [str(line) for line in comments if first < line < last]:
        notes.append(f"Left out as comments: lines {some(skipped)}.")
    if percent:
        notes.append(f"Percentages were read as fractions in {some(percent)}.")
    return tuple(notes)


def _without_codes(table: Table, missing: Sequence[str]) -> Table:
    """The table with NaN for the numbers among the codes, also as single precision has them."""
    codes = [float(code) for code in missing if re.fullmatch(r"-?\d*\.?\d+(e[-+]?\d+)?", code)]
    if not codes:
        return table
    coded = np.isin(table.values, [*codes, *np.array(codes, dtype="f4").tolist()])
    names = some(list(compress(table.names, np.asarray(coded.any(axis=0))))) or "no column"
    note = f"Taken as missing: {coded.sum():,} cells with {' or '.join(missing)}, in {names}."
    return replace(table, values=np.where(coded, np.nan, table.values), notes=(*table.notes, note))


def _from_array(source: str, array: Any) -> Table:
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"it holds {array.dtype} values in shape {array.shape}")
    values = np.where(np.isinf(array), np.nan, array).astype(float).reshape(len(array), -1)
    names = tuple(f"column {at + 1}" for at in range(values.shape[1]))
    return Table(source, values, names, np.arange(len(values)) + 1)


def _parsed(source: str, frame: Any, missing: Sequence[str], matters: Callable[[str], bool]) -> Any:
    """The DataFrame with numbers for its decimals stored as text, as one stray word makes them."""
    import pandas as pd

    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
    frame = frame.mask(frame.isin(missing)) if missing else frame.copy(deep=False)
    for at in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        name, cells = str(frame.columns[at]), frame.iloc[:, at].astype(object)
        values = pd.to_numeric(cells.astype(str), errors="coerce").astype(float)
        words = cells[values.isna() & cells.notna() & (cells != "")]
        is_measured = (values % 1 > 0).sum() > words.astype(str).nunique()
        if not (is_measured and matters(name)) or IDENTIFIER.fullmatch(name):
            continue
        if len(words):
            raise BadInput(
                f"{source}, column {name!r}: {words.iloc[0]!r} is not a plain number. Correct it, "
                "drop the column, or add it to missing if it means no value."
            )
        frame.isetitem(at, values)
    return frame


def _from_frame(source: str, frame: Any, lines: Integers | None) -> Table:
    """Without the `lines` of a text file or a workbook, the rows are numbered from 1."""
    from pandas.api.types import infer_dtype

    lines = np.arange(len(frame)) + 1 if lines is None else lines
    if frame.index.inferred_type == "string":
        frame = frame.reset_index(allow_duplicates=True)
    numeric = np.array([dtype.kind in "fiu" for dtype in frame.dtypes], dtype=bool)
    for at in np.flatnonzero(~numeric):
        numeric[at] = infer_dtype(frame.iloc[:, at]) in _NUMERIC
    values = frame.loc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
    values, names = np.where(np.isinf(values), np.nan, values), frame.columns.map(str)
    labels = () if numeric.all() else tuple(map(str, frame.iloc[:, numeric.argmin()]))
    left_out = tuple(names[~numeric])
    return Table(source, values, tuple(names[numeric]), lines, labels, left_out)
