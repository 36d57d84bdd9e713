"""A text file or one sheet of a workbook, as a grid of cells."""

from dataclasses import dataclass, replace
from typing import Any

from simlab.base.arrays import Floats, Integers


@dataclass(frozen=True)
class FileGrid:
    """A file's non-empty rows.

    Attributes
    ----------
    text, values
        `values` is NaN where a cell is no number, and `text` says what it is instead. Far down a
        long file, numbers have no text.
    widths
        How many cells each row was written with. Far down a long file, only spaces show that.
    name
        The sheet's name, in a workbook.
    spaced
        Whether spaces separate the cells, so that an empty cell cannot be seen.
    comments
        The lines that were skipped as comments.
    """

    lines: Integers
    text: Any
    values: Floats
    widths: Integers
    name: str = ""
    spaced: bool = False
    comments: tuple[int, ...] = ()

    def rows(self, chosen: Any) -> "FileGrid":
        parts = ("lines", "text", "values", "widths")
        return replace(self, **{part: getattr(self, part)[chosen] for part in parts})
