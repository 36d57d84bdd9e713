"""Choosing a sheet of a workbook, and reading its cells."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.errors import BadInput, unknown
from simlab.files.numerals import decimal_mark, is_number, tidy, to_numbers
from simlab.files.options import FileOptions
from simlab.files.sheet import FileGrid

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_workbook(path: Path, options: FileOptions) -> FileGrid:
    book = pd.read_excel(path, None, header=None, engine="calamine", na_filter=False, dtype=str)
    texts = {str(name): tidy(cells) for name, cells in book.items()}
    name = _sheet_name(path, texts, options)
    text, lines = texts[name], np.arange(len(texts[name])) + 1
    text[~options.chooses(lines)] = ""
    values = to_numbers(text, decimal_mark(path, text, lines, options))
    return FileGrid(lines, text, values, np.full(len(text), text.shape[1]), name)


def _sheet_name(path: Path, texts: dict[str, Any], options: FileOptions) -> str:
    """The sheet asked for, or else the first with a table, unless a later one is larger."""
    if options.sheet is not None:
        names = {str(at): name for at, name in enumerate(texts, start=1)}
        names |= {name.lower(): name for name in texts}
        if options.sheet.lower() not in names:
            raise unknown(f"sheet of {path}", options.sheet, texts)
        return names[options.sheet.lower()]
    counts = {name: sum(map(is_number, text.flat)) for name, text in texts.items()}
    largest = max(counts, key=counts.__getitem__)
    # A cover sheet may hold a version and a year.
    first = next((name for name in counts if counts[name] > 2), largest)
    if first != largest:
        raise BadInput(
            f"{path} has {counts[first]:,} numbers in the sheet {first!r} and {counts[largest]:,} "
            f"in {largest!r}, so it is unclear which to read. "
            + options.advice("Save that sheet alone", f"sheet, as in 'sheet={largest}'")
        )
    return first
