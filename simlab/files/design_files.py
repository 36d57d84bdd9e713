"""A design: a table with a setting in each column and a cell of the study on each row."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from simlab.base.errors import BadInput
from simlab.files.layout import read_sheet, refuse_short_rows
from simlab.files.options import NO_KEYS
from simlab.files.sheet import FileGrid
from simlab.files.tabular import PARQUET, reading, some

_REMARKS = re.compile(r"(remark|comment|note|description)s?")
_LISTS = ("spikes", "values", "indices")
_CHOICES = ("model", "spectrum", "prior", "target", "loss", "at")


def read_design(path: str | Path) -> tuple[list[dict[str, Any]], list[str]]:
    """The settings on each row, None where empty, and notes on how the file was read."""
    path = Path(path).expanduser()
    with reading(path):
        sheet = None if path.suffix.lower() in PARQUET else read_sheet(path, NO_KEYS)
        frame = _from_sheet(path, sheet) if sheet else pd.read_parquet(path)
    frame = frame.dropna(how="all").rename(columns=lambda name: str(name).strip().lower())
    remarks = list(filter(_REMARKS.fullmatch, frame.columns))
    frame = frame.drop(columns=["", *remarks], errors="ignore")
    if frame.columns.has_duplicates:
        key = frame.columns[frame.columns.duplicated()][0]
        raise BadInput(f"{path} has two columns named {key!r}. Remove one.")
    if frame.empty:
        raise BadInput(f"{path} has no rows under its header. Add some.")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    notes = [f"The column {key!r} of {path} holds remarks, and was ignored." for key in remarks]
    if sheet and sheet.name:
        notes.append(f"The design was read from the sheet {sheet.name!r} of {path}.")
    notes += [
        f"{key} is empty in {path}, row {some([str(at + 1) for at in np.flatnonzero(empty)])}. "
        "If it applies there, it takes the value set for the whole study, or else its default."
        for key, empty in frame.isna().items()
        if empty.any()
    ]
    return [{str(key): _setting(key, value) for key, value in row.items()} for row in rows], notes


def _from_sheet(path: Path, sheet: FileGrid) -> pd.DataFrame:
    lines, text, values = sheet.lines, sheet.text, sheet.values
    filled, numbers = (text != "") | ~np.isnan(values), ~np.isnan(values)
    names = filled.sum(axis=1) * ~numbers.any(axis=1)
    top = int(names[:50].argmax())
    if not names[top] or (filled[:top].sum(axis=1) >= names[top]).any():
        raise BadInput(f"{path} has no header above its rows. Name every column first.")
    body = (lines > lines[top]) & (text != text[top]).any(axis=1)
    # Markdown rules off its header with dashes.
    body &= [not re.fullmatch(r"[-:]+", "".join(row)) for row in text]
    # Only pandas' index, the first column, goes without a name.
    unnamed = body[:, None] & filled & ~filled[top]
    unnamed[:, filled[top:].any(axis=0).argmax()] = False
    if unnamed.any():
        row, column = np.argwhere(unnamed)[0]
        raise BadInput(
            f"{path}, line {lines[row]}: {text[row, column]!r} is under no header. Name its "
            "column, or put quotation marks around a value that holds the separator."
        )
    if sheet.spaced:
        refuse_short_rows(path, sheet.rows(body), int(names[top]) - 1)
    _refuse_doubtful_marks(path, sheet.rows(body), text[top])
    # R writes NA in an empty cell.
    cells = np.where(numbers, values, np.where(filled & (text != "NA"), text, None))
    return pd.DataFrame(cells[body], lines[body], columns=text[top], dtype=object)


def _refuse_doubtful_marks(path: Path, body: FileGrid, header: Any) -> None:
    """Refuse 2.000, which may be 2000, and 5,3 where it may be a list."""
    text = np.where(np.abs(body.values) < 1000, body.text, "").astype(str)
    points, commas = np.char.count(text, ".") > 0, np.char.count(text, ",") > 0
    round_ = np.char.endswith(text, ".000") & (np.abs(body.values) >= 1)
    # Only a program that gives every number three decimals writes 2.000 for 2.
    beside_whole = np.char.isdigit(text).any(axis=0)
    grouped = round_ & (beside_whole | (points == round_).all())
    takes_list = np.array([name.lower().split(".")[-1] in _LISTS for name in header])
    listed = commas & (not commas[:, ~takes_list].any())
    for doubtful, cause in [
        (grouped, "may be decimal or may group thousands. Write the number without it."),
        (listed, "may be decimal or may part a list. Write [5.3] or [5,3]."),
    ]:
        if doubtful.any():
            row, column = np.argwhere(doubtful)[0]
            raise BadInput(
                f"{path}, line {body.lines[row]}: the mark in {body.text[row, column]!r} {cause}"
            )


def _entries(key: object, value: Any) -> Any:
    """The texts in a list, with its numbers read in decimal."""
    if isinstance(value, list):
        return [_entries(key, each) for each in value]
    if isinstance(value, dict):
        return {name: _entries(key, each) for name, each in value.items()}
    if re.fullmatch(r"[-+]?\d+(_\d{3})*", value):
        return int(value)
    if re.fullmatch(r"[-+]?(\d+(_\d{3})*\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        return float(value)
    if re.fullmatch(r"[-+]?\d[\d.]*[:_][\d.:_]*", value):
        raise BadInput(f"{value} in the design's {key} is no number. Write each out, as in [5,3].")
    return {"null": None, "true": True, "false": False, ".inf": np.inf}.get(value.lower(), value)


def _setting(key: object, value: Any) -> Any:
    """Lists as lists, whole numbers as integers, and choices in lower case."""
    if isinstance(value, str) and value.startswith("["):
        try:
            # BaseLoader gives text alone, so 010 is not taken for octal.
            # NumPy prints an array with spaces alone.
            value = yaml.load(re.sub(r"(?<=[\d.]) +(?=[-\d.])", ",", value), yaml.BaseLoader)
            value = _entries(key, value)
        except yaml.YAMLError:
            raise BadInput(f"{key}={value} in the design is no list. Write it as [5,3].") from None
    if isinstance(value, list | np.ndarray):
        return [_setting(key, each) for each in np.array(value, dtype=object).tolist()]
    if isinstance(value, str) and re.fullmatch(r"-?[\d.]*\d[eE][-+]?\d+", value):
        value = float(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    word = value.lower() if isinstance(value, str) and value.isidentifier() else ""
    return {"true": True, "false": False}.get(word, word if word and key in _CHOICES else value)
