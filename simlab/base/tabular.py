"""Users' tables: CSV as people and spreadsheets save it, Parquet and `.npy`.

A file gives what its clean form would give, or `BadInput` with the line, the value and the cause.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.delimited import read_sheet
from simlab.base.errors import BadInput, unknown
from simlab.base.layout import IDENTIFIER, Column, text_columns, text_records
from simlab.base.limits import require_memory

_PARQUET = (".parquet", ".pq")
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
        columns = text_columns(path, read_sheet(path), drop)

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
    if numbering and table.values.ravel().tolist() == list(range(1, max(table.values.size, 2) + 1)):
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
        header, body = text_records(path, read_sheet(path))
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
    """Whether a numeric column labels the rows: by its name, or by coming first and rising."""
    if not (values == np.round(values)).all():
        return False
    steps = np.diff(values)
    rises = (steps == 1).all() if len(values) < 8 else (steps > 0).all()
    counts = position == 0 and len(values) > 2 and rises and not _EIGENVALUES.fullmatch(name)
    return bool(counts or IDENTIFIER.fullmatch(name))


def _npy(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise BadInput(f"{path} is not a NumPy array: {error}. Write it with numpy.save.") from None


def _array_columns(path: Path, array: Any) -> list[Column]:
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


def _arrow_columns(table: Any) -> list[Column]:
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
