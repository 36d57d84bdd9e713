"""Users' tables: text as people and programs save it, workbooks, Parquet and `.npy`.

An untidy file gives the same numbers as a tidy copy would, or raises `BadInput` with the line, the
value and the cause.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.base.errors import BadInput
from simlab.base.limits import require_memory

PARQUET = (".parquet", ".pq")
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_NUMBERING = re.compile(r"comp(onent)?s?|pcs?|factor|mode|axis|dim|rank|number|[ijk]", re.I)


@dataclass(frozen=True)
class Table:
    """The columns of numbers in a file, an array or a DataFrame, with NaN for a missing value.

    `lines` says where each row is in the file, or is 0 once transposed. `labels` is the first
    column of text, if any. `left_out` names that column, and then the others not in `values`.
    """

    source: str
    values: Floats
    names: tuple[str, ...]
    lines: Integers
    labels: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    def only(self, kept: Booleans) -> "Table":
        """The table with just these columns."""
        names, left_out = tuple(compress(self.names, kept)), compress(self.names, ~kept)
        values = self.values[:, kept]
        return replace(self, values=values, names=names, left_out=(*self.left_out, *left_out))

    def transposed(self) -> "Table":
        names = self.labels or tuple(f"row {at + 1}" for at in range(len(self.values)))
        lines = np.zeros(len(self.names), dtype=int)
        return Table(self.source, self.values.T, names, lines, self.names, self.left_out)

    def complete(self) -> Floats:
        """The values, refused if any is missing."""
        for row, column in np.argwhere(np.isnan(self.values))[:1]:
            place = f"line {self.lines[row]}" if self.lines[row] else repr(self.labels[row])
            raise BadInput(
                f"{self.source}, {place}: the value under {self.names[column]!r} is missing or "
                "not finite. Correct or remove it."
            )
        return self.values


def read_table(source: Any, drop: Collection[str] = (), keep: Collection[str] = ()) -> Table:
    """Read the numeric columns, leaving out those in `drop`, and identifiers not in `keep`."""
    # Imported here, so that a command that reads no file does not wait for pandas.
    import pandas as pd

    from simlab.files import delimited, layout

    path = Path(source).expanduser() if isinstance(source, str | Path) else None
    lines = None
    with reading(path):
        if path and path.suffix.lower() == ".npy":
            source = np.load(path)
        elif path and path.suffix.lower() in PARQUET:
            source = pd.read_parquet(path)
        elif path:
            source = layout.as_frame(path, delimited.read_sheet(path), drop)
            lines = source.index.to_numpy()
        if not hasattr(source, "columns"):
            return _from_array(str(path or "The data"), np.asarray(source))
        table = _from_frame(str(path or "The data"), source, lines)

    def identifies(at: int, name: str) -> bool:
        """Whether a column labels the rows: whole numbers under such a name, or 1, 2, 3, …"""
        values = table.values[:, at]
        if layout.IDENTIFIER.fullmatch(name):
            return not (values % 1 > 0).any()
        numbering = _NUMBERING.fullmatch(name) or (at == 0 and len(values) > 2 and table.names[1:])
        return bool(numbering and values[0] in (0, 1) and (np.diff(values) == 1).all())

    kept = [
        name not in drop and (name in keep or not identifies(at, name))
        for at, name in enumerate(table.names)
    ]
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
            "UTF-8 text, .csv.gz, .xlsx, .parquet or .npy, under that ending."
        ) from error


def _from_array(source: str, array: Any) -> Table:
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"it holds {array.dtype} values in shape {array.shape}")
    values = np.where(np.isinf(array), np.nan, array).astype(float).reshape(len(array), -1)
    names = tuple(f"column {at + 1}" for at in range(values.shape[1]))
    return Table(source, values, names, np.arange(len(values)) + 1)


def _from_frame(source: str, frame: Any, lines: Integers | None) -> Table:
    """Without the `lines` of a text file or a workbook, the rows are numbered from 1."""
    from pandas.api.types import infer_dtype

    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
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
