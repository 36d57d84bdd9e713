"""Which cells are numbers, and whether their decimal mark is a point or a comma."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput
from simlab.files.options import FileOptions

TYPOGRAPHY = str.maketrans("−–\u00a0\u202f’", "--  '", "\x1a\ufeff")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+| ?%)?"
    )
    for mark, group in (".,", ",.")
}


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def tidy(cells: pd.DataFrame) -> Any:
    """The cells as text, with plain signs and single spaces."""
    plain = np.frompyfunc(lambda cell: " ".join(str(cell).translate(TYPOGRAPHY).split()), 1, 1)
    return plain(cells.to_numpy(object, na_value=""))


def to_numbers(text: Any, mark: str) -> Floats:
    """The cells' values under this decimal mark, or NaN."""
    spelling = _SPELLINGS[mark]
    plain = str.maketrans(dict.fromkeys(".,' ") | {mark: ".", "%": "e-2"})
    numbers = (cell.translate(plain) if spelling.fullmatch(cell) else "nan" for cell in text.flat)
    return np.fromiter(map(float, numbers), float).reshape(text.shape)


def decimal_mark(
    path: Path, text: Any, lines: Integers, options: FileOptions, points_may_group: bool = False
) -> str:
    """Find the decimal mark from an unambiguous cell. Raise if there are only some like `1,234`."""
    if options.decimal:
        return "." if options.decimal == "point" else ","
    # 1.204 in a column with 987 may well be 1204. Among other decimals it hardly is.
    hundreds = np.frompyfunc(lambda cell: len(cell) == 3 and cell.isdigit(), 1, 1)(text)
    may_group = hundreds.astype(bool).any(axis=0) | points_may_group
    if not may_group.any() and "," not in "".join(text.flat):
        return "."
    examples: dict[str, str] = {}
    for (row, column), cell in np.ndenumerate(text):
        marks = "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell))
        if len(marks) == 1 or (marks and ("," in cell or ("." in cell and may_group[column]))):
            examples.setdefault(marks, f"{cell!r} on line {lines[row]}")
    keys = "decimal=point or decimal=comma"
    if "." in examples and "," in examples:
        raise BadInput(
            f"{path} mixes decimal marks: {examples['.']} and {examples[',']}. "
            + options.advice("Use only one", keys)
        )
    if list(examples) == [".,"]:
        raise BadInput(
            f"{path}: the mark in {examples['.,']} may be decimal or may group thousands. "
            + options.advice("Save the numbers without grouping or with one more decimal", keys)
        )
    return "," if "," in examples else "."
