"""The layout of a sheet: its titles, header, columns of numbers and columns of labels."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.arrays import Booleans
from simlab.base.errors import BadInput
from simlab.files.delimited import Sheet, is_number

_MISSING = re.compile(r"|n/?a|nan|null|none|missing|[-+]?inf(inity)?|[-.?]+|#[A-Z/0]+[!?A]", re.I)
_DECORATED = re.compile(r"[$€£(<>~'=\"]* ?[-+]?\.?\d[\d.,' ]*(e[-+]?\d+)? ?[^\d\s]{0,4}", re.I)
_MISTYPED = re.compile(r"^\W*\d\S*( \S{1,3})?$|^\D{0,8}\d+[.,．]\d+\D{0,8}$")
_UNIT = re.compile(r"|[(\[].*[)\]]|%|-|units?|[kmcµ][gms]", re.I)
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.I)
IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?id|id[ _.].*|index|idx|row|obs|no\.?|nr\.?|#|subject|sample|patient|case"
    r"|participant|unnamed: \d+)|.*[a-z]I[Dd]"
)


def as_frame(path: Path, sheet: Sheet, drop: Collection[str]) -> pd.DataFrame:
    """The sheet's table, indexed by line. Columns of labels, and those in `drop`, stay text."""
    header, body = _header_and_body(path, sheet)
    names = [name or f"column {at}" for at, name in enumerate(header, start=1)]
    frame = pd.DataFrame(body.values, body.lines, names, copy=False)
    used = np.ones(len(names), dtype=bool)
    for at in np.flatnonzero(np.isnan(body.values).any(axis=0)):
        column = Sheet(body.lines, body.text[:, at], body.values[:, at])
        if names[at] in drop or not _holds_numbers(path, header[at], column):
            frame.isetitem(int(at), column.text)
            used[at] = bool(header[at] or any(column.text))
    return frame.loc[:, used]


def _header_and_body(path: Path, sheet: Sheet) -> tuple[list[str], Sheet]:
    """The columns' names, empty if there are none, and the rows without titles and footnotes."""
    numbers = ~np.isnan(sheet.values)
    if not numbers.any():
        raise BadInput(
            f"{path} has no column of numbers: line {sheet.lines[-1]} holds "
            f"{max(sheet.text[-1], key=len)[:60]!r}. Give plain numbers, without units."
        )
    numeric = numbers[len(numbers) // 2 :].mean(axis=0) >= 0.5
    numeric = np.asarray(numeric if numeric.any() else numbers.any(axis=0))
    counts, several = numbers[:, numeric].sum(axis=1), bool(numeric.sum() > 1)
    numbered_label = re.sub(r"\d+", "0", sheet.text[counts.argmax(), 0]) or None

    def holds_data(row: int) -> bool:
        cells = list(filter(None, sheet.text[row, numeric]))
        mistyped = not several and any(map(_MISTYPED.search, cells))  # This is no header.
        # A row without values is known by a label like the others', as PC1 above PC2.
        labelled = bool(cells) or re.sub(r"\d+", "0", sheet.text[row, 0]) == numbered_label
        return bool(counts[row] or mistyped or (labelled and all(map(_MISSING.fullmatch, cells))))

    start, stop = int(np.argmax(2 * counts > counts.max())), len(counts)
    while start and holds_data(start - 1):
        start -= 1
    while several and not holds_data(stop - 1):
        stop -= 1
    body, blank = sheet.rows(slice(start, stop)), [""] * len(numeric)
    header = max(sheet.text[:start][::-1].tolist(), key=_likeness, default=blank)
    width = np.flatnonzero(numeric | (body.text[:200] != "").any(axis=0))[-1] + 1
    if any(header) and (repeats := counts[start:stop] == 0).any():
        repeats[repeats] = (body.text[repeats] == header).all(axis=1)
        body = body.rows(~repeats)
    if not all(np.array(header)[numeric][several:]):
        if width > 1 and all(header[: width - 1]) and (width > 2 or not numbers[start, 0]):
            header = ["", *header[:-1]]  # R gives the row names no header.
        elif len(body.lines) > 1 and _is_numbered_header(path, body, numeric):
            header, body = body.text[0].tolist(), body.rows(slice(1, None))
        elif 2 * sum(map(bool, header)) <= width:
            header = blank
    if width > 1 and body.text[0, 0] and not header[0] and all(header[1:width]):
        header[0] = "index"
    return header, body


def _likeness(cells: list[str]) -> tuple[bool, int]:
    """How much a row looks like the header, rather than units, a title or names of groups."""
    return not all(map(_UNIT.fullmatch, cells)), len(set(cells) - {""})


def _is_numbered_header(path: Path, body: Sheet, numeric: Booleans) -> bool:
    """Whether a first row of numbers names the columns, as pandas' 0, 1, 2 or wavelengths do."""
    first, rest = body.values[0, numeric], body.values[1:200, numeric]
    corner, steps = body.text[0, 0], np.diff([first, rest[0]])
    indexed = body.text[1, 0] and all(
        not is_number(cell) or cell.isdigit() for cell in body.text[1:200, 0]
    )
    if numeric[1:].any() and (IDENTIFIER.fullmatch(corner) or (indexed and not corner)):
        return True
    even = np.asarray(((steps > 0) & np.isclose(steps, steps[:, :1])).all(axis=1))
    if len(first) > 4 and even[0] and not even[1]:
        return True
    counts = body.text[0, numeric].tolist() == [str(at) for at in range(len(first))]
    counts &= not any(cell.lstrip("-").isdigit() for cell in body.text[1:200].flat)
    far = (np.abs(first - np.median(rest, axis=0)) > 3 * np.ptp(rest, axis=0)).all()
    whole = (first == first.round()).all() and (rest != rest.round()).mean(axis=0).min() > 0.9
    unlike = len(rest) > 6 and abs(np.sign(steps[0]).sum()) == len(first) - 1 and (far or whole)
    if (counts and rest[0, 0] <= rest[-1, 0]) if len(first) == 1 else (unlike and not counts):
        raise BadInput(
            f"{path}, line {body.lines[0]}: these numbers may name the columns, or be values. Put "
            "a header of words in their place, or above them."
        )
    return bool(counts)


def _holds_numbers(path: Path, name: str, column: Sheet) -> bool:
    """Whether a column holds numbers, perhaps with gaps, or labels. A mixture is refused."""
    (lines, text, values), count = column, np.isfinite(column.values).sum()

    def refuse(row: Any, cause: str) -> BadInput:
        where = f"{path}, line {lines[row]}" + (f", column {name!r}" if name else "")
        return BadInput(f"{where}: {text[row] or str(values[row])!r} {cause}")

    words = [row for row in np.flatnonzero(np.isnan(values)) if not _MISSING.fullmatch(text[row])]
    for row in words[-5:]:
        if _SUMMARY.fullmatch(text[row]) and (text == text[row]).sum() == 1:
            raise refuse(row, "marks a summary of the other rows. Remove that line.")
    if not (name or words) and 0 < count <= min(len(text) / 4, 3):
        raise refuse(np.isfinite(values).argmax(), "is outside the table.")
    nearly = sum(is_number(cell) or bool(_DECORATED.fullmatch(cell)) for cell in text[words])
    labels = count + 2 * nearly < len(words) or IDENTIFIER.fullmatch(name)
    if words and not labels and not all(map(_DATE.fullmatch, text[words])):
        raise refuse(words[0], "is not a plain number. Correct it or remove the line.")
    return bool(count and not words)
