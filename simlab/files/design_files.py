"""A design: a table with a setting in each column and a cell of the study on each row."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.errors import BadInput
from simlab.files.delimited import read_sheet
from simlab.files.tabular import PARQUET, reading, some

_REMARKS = re.compile(r"(remark|comment|note|description)s?")
_CHOICES = ("model", "spectrum", "prior", "target", "loss", "at")


def read_design(path: str | Path) -> tuple[list[dict[str, Any]], list[str]]:
    """The settings on each row, None where empty, and notes on how the file was read."""
    path = Path(path).expanduser()
    with reading(path):
        frame = pd.read_parquet(path) if path.suffix.lower() in PARQUET else _from_text(path)
    frame = frame.dropna(how="all").rename(columns=lambda name: str(name).strip().lower())
    remarks = list(filter(_REMARKS.fullmatch, frame.columns))
    frame = frame.drop(columns=["", *remarks], errors="ignore")
    for key in frame.columns[frame.columns.duplicated()]:
        raise BadInput(f"{path} has two columns named {key!r}. Remove one.")
    if frame.empty:
        raise BadInput(f"{path} has no rows under its header. Add some.")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    notes = [f"The column {key!r} of {path} holds remarks, and was ignored." for key in remarks]
    notes += [
        f"{key} is empty in {path}, row {some([str(at + 1) for at in np.flatnonzero(empty)])}. "
        "If it applies there, it takes the value set for the whole study, or else its default."
        for key, empty in frame.isna().items()
        if empty.any()
    ]
    return [{str(key): _setting(key, value) for key, value in row.items()} for row in rows], notes


def _from_text(path: Path) -> pd.DataFrame:
    lines, text, values = read_sheet(path)
    filled, numbers = (text != "") | ~np.isnan(values), ~np.isnan(values)
    names = filled.sum(axis=1) * ~numbers.any(axis=1)
    top = int(names[:50].argmax())
    if not names[top] or (filled[:top].sum(axis=1) >= names[top]).any():
        raise BadInput(f"{path} has no header above its rows. Name every column first.")
    body = (lines > lines[top]) & (text != text[top]).any(axis=1)
    # Only pandas' index, the first column, goes without a name.
    for row, column in np.argwhere(body[:, None] & filled[:, 1:] & ~filled[top, 1:])[:1]:
        raise BadInput(
            f"{path}, line {lines[row]}: {text[row, column + 1]!r} is under no header. Name its "
            "column, or put quotation marks around a value that holds the separator."
        )
    cells = np.where(numbers, values, np.where(filled, text, None))
    return pd.DataFrame(cells[body], columns=text[top], dtype=object)


def _setting(key: object, value: Any) -> Any:
    """Whole numbers as integers, and choices in lower case, which spreadsheets capitalise."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    word = value.lower() if isinstance(value, str) and value.isidentifier() else ""
    return {"true": True, "false": False}.get(word, word if word and key in _CHOICES else value)
