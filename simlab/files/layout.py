"""The layout of a sheet: its titles, header, columns of numbers and columns of labels."""

import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simlab.base.arrays import Booleans
from simlab.base.errors import BadInput
from simlab.files.delimited import read_text
from simlab.files.names import IDENTIFIER, ROW_NAMES
from simlab.files.numerals import is_number
from simlab.files.options import FileOptions
from simlab.files.sheet import FileGrid
from simlab.files.workbooks import WORKBOOKS, read_workbook

_MISSING = re.compile(r"|n/?a|nan|null|none|missing|[-+]?inf(inity)?|[-.?]+|#[A-Z/0]+[!?A]", re.I)
_DECORATED = re.compile(
    r"[$€£(<>~'=\"]* ?[-+]?\.?\d[\d.,' ]*(e[-+]?\d+)? ?([^\d\s]{0,4}|± ?[\d.,]+)", re.I
)
_MISTYPED = re.compile(r"^\W*\d\S*( \S{1,3})?$|^\D{0,8}\d+[.,．]\d+\D{0,8}$")
# In a list, a word and a number such as "about 6" may well be a value, and no header.
_HEDGED = re.compile(r"[a-z.]{1,8} \d+")
_UNIT = re.compile(r"|[(\[].*[)\]]|%|-|units?|[kmcµ][gms]", re.I)
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
# A short list's numbers cannot show that its last is a total, so this one word is known.
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.I)


def read_sheet(path: Path, options: FileOptions) -> FileGrid:
    """The cells of delimited text, compressed or not, or of one sheet of a workbook."""
    read = read_workbook if path.suffix.lower() in WORKBOOKS else read_text
    sheet = read(path, options)
    filled = np.asarray(~np.isnan(sheet.values).all(axis=1))
    filled[~filled] = (sheet.text[~filled] != "").any(axis=1)
    if not filled.any():
        where = f" in rows={','.join(options.rows)}" if options.rows else ""
        raise BadInput(f"{path} is empty{where}. Give a file that holds the values.")
    return sheet.rows(filled)


def as_frame(
    path: Path,
    sheet: FileGrid,
    options: FileOptions,
    named: Collection[str],
    matters: Callable[[str], bool],
) -> tuple[pd.DataFrame, list[str]]:
    """The sheet's table, indexed by line, and the names of the columns with percent signs.

    Columns of labels stay text. So does a mixture of words and numbers, which is refused if its
    name `matters`. Of several header rows, the one that has the `named` columns is used.
    """
    if options.missing:
        codes = np.isin(sheet.text, options.missing) & np.isnan(sheet.values)
        sheet = replace(sheet, text=np.where(codes, "NA", sheet.text))
    header, body = _header_and_body(path, sheet, options, named)
    names = [name or f"column {at}" for at, name in enumerate(header, start=1)]
    frame = pd.DataFrame(body.values, body.lines, names, copy=False)
    used = np.ones(len(names), dtype=bool)
    for at in np.flatnonzero(np.isnan(body.values).any(axis=0)):
        if not _holds_numbers(path, header[at], body, int(at), options, matters(names[at])):
            frame.isetitem(int(at), body.text[:, at])
            used[at] = bool(header[at] or any(body.text[:, at]))
    percent = []
    for at in np.flatnonzero(["%" in "".join(column) for column in body.text[:2000].T]):
        rows = np.flatnonzero(np.abs(body.values[:2000, at]) > 0)
        signed = np.array([cell.endswith("%") for cell in body.text[rows, at]], dtype=bool)
        bare = rows[~signed & (body.text[rows, at] != "")]
        if signed.any() and len(bare) and matters(names[at]) and not _by_rows(body, rows[signed]):
            raise BadInput(
                f"{path}, line {body.lines[bare[0]]}: {body.text[bare[0], at]!r} has no percent "
                f"sign, unlike line {body.lines[rows[signed][0]]}. Give it to all or to none."
            )
        percent += [names[at]] if signed.any() and not len(bare) else []
    return frame.loc[:, used], percent


def _by_rows(body: FileGrid, rows: Any) -> bool:
    """Whether these rows hold several percentages and no other number, as a row of shares does."""
    cells = body.text[rows][~np.isnan(body.values[rows])]
    return len(cells) > len(rows) and all(cell.endswith("%") for cell in cells)


def _header_and_body(
    path: Path, sheet: FileGrid, options: FileOptions, named: Collection[str]
) -> tuple[list[str], FileGrid]:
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
    numbered_label = _shape(sheet.text[counts.argmax(), 0]) or None

    def holds_data(row: int) -> bool:
        cells = list(filter(None, sheet.text[row, numeric]))
        mistyped = not several and any(map(_MISTYPED.search, cells))  # This is no header.
        mistyped |= not several and any(map(_HEDGED.fullmatch, cells))
        # Above the numbers, 400nm may be a name. Under a header, <0.1 is a value.
        decorated = [cell for cell in cells if _DECORATED.fullmatch(cell)]
        if row > start or (row and all(cell[0] in "<>" for cell in decorated)):
            mistyped |= several and 2 * len(decorated) > numeric.sum()
        # A row without values is known by a label like the others', as PC1 above PC2.
        labelled = bool(cells) or _shape(sheet.text[row, 0]) == numbered_label
        return bool(counts[row] or mistyped or (labelled and all(map(_MISSING.fullmatch, cells))))

    start, stop = int(np.argmax(2 * counts > counts.max())), len(counts)
    while start and holds_data(start - 1):
        start -= 1
    while several and not holds_data(stop - 1):
        stop -= 1
    body = sheet.rows(slice(start, stop))
    width = int(np.flatnonzero(numeric | (body.text[:200] != "").any(axis=0))[-1]) + 1
    header, written = _header(sheet.rows(slice(start)), width, named)

    if written == width - 1 > 0 and _starts_with_row_names(body, width, numeric):
        header = ["", *header[:-1]]
    elif not all(np.array(header)[numeric][several:]):
        if _is_numbered_header(path, body, numeric, options):
            header, body = body.text[0].tolist(), body.rows(slice(1, None))
        elif 2 * sum(map(bool, header)) <= width:
            header = [""] * len(header)
    elif options.header:
        raise BadInput(
            f"{path} has names above line {body.lines[0]}, and header=true would take that line "
            f"for names too. Remove header or, if that is meant, set rows={body.lines[0]}: as well."
        )
    body = _one_table(path, body, header, numeric, options)
    if width > 1 and body.text[0, 0] and not header[0] and all(header[1:width]):
        header[0] = ROW_NAMES
    if len(body.lines) != numeric.sum():  # A triangle's rows are short.
        refuse_short_rows(path, body, int(np.flatnonzero(numeric)[-1]))
    return header, body


def refuse_short_rows(path: Path, body: FileGrid, last: int) -> None:
    """Refuse a row that ends before the column `last`, since its cells may have moved left."""
    short = np.isnan(body.values[:, last]) & (body.widths <= last)
    short &= ~np.isnan(body.values).all(axis=1) | body.spaced
    # Where many rows are short, a program has left off their empty ends.
    if short.any() and (body.spaced or short.sum() <= min(3, len(short) / 8)):
        raise BadInput(
            f"{path}, line {body.lines[short][0]} has too few cells, so it is unclear which is "
            "empty. Write NA in its place, or remove the line."
        )


def _one_table(
    path: Path, body: FileGrid, header: list[str], numeric: Booleans, options: FileOptions
) -> FileGrid:
    """Refuse a second title or header. Where `rows` spans them, repeats of the header are cut."""
    counts = (~np.isnan(body.values[:, numeric])).sum(axis=1)
    after_a_gap = np.diff(body.lines, prepend=body.lines[0]) > 1
    labels = [_shape(label) for label in body.text[:200, 0]]
    repeats = np.zeros(len(counts), dtype=bool)
    longest = max(header, key=len)
    like_header = (body.text[:, header.index(longest)] == longest) & bool(longest)
    for row in np.flatnonzero((2 * counts < counts.max()) | like_header):
        cells = body.text[row].tolist()
        repeats[row] = any(header) and list(filter(None, cells)) == list(filter(None, header))
        words = not all(map(_MISSING.fullmatch, body.text[row, numeric]))
        is_header = numeric.sum() > 1 and words and not counts[row]
        # A title stands nearly alone after an empty line, and is unlike the rows' labels.
        is_bare = sum(map(bool, cells)) <= 2 and 2 * counts[row] < counts.max()
        is_worded = not (is_number(cells[0]) or _MISSING.fullmatch(cells[0]))
        is_title = is_bare and is_worded and labels.count(_shape(cells[0])) < 3
        if options.rows and repeats[row]:
            continue
        if row and (repeats[row] or is_header or (is_title and after_a_gap[row])):
            key = f"{options.rows_without(body.lines[row - 1] + 1)} for the first"
            key += ", or a list of ranges to join"
            raise BadInput(
                f"{path}, line {body.lines[row]}: {max(cells, key=len)[:60]!r} seems to begin "
                "another table. " + options.advice("Keep one table", key)
            )
    return body.rows(~repeats) if options.rows and repeats.any() else body


def _shape(label: str) -> str:
    return re.sub(r"\d+", "0", label)


def _header(above: FileGrid, width: int, named: Collection[str]) -> tuple[list[str], int]:
    """The row that looks most like the header, and the number of cells that it was written with."""

    def likeness(row: int) -> tuple[int, ...]:
        cells = above.text[row].tolist()
        names = set(cells) - {""}
        is_prose = above.spaced and above.widths[row] > width
        is_units = all(map(_UNIT.fullmatch, cells))
        # Descriptions follow the names. But above one or two columns, a title fills a row too.
        place = -row if width > 2 and not above.spaced else row
        return not is_prose, not is_units, len(names & set(named)), len(names), place

    if not len(above.lines):
        return [""] * above.text.shape[1], 0
    row = max(range(len(above.lines)), key=likeness)
    # Above spaces, the nearest line that fits is the header, however many words a title has.
    if above.spaced and above.widths[-1] == width - 1 > 1 and likeness(len(above.lines) - 1)[1]:
        row = len(above.lines) - 1
    header = above.text[row].tolist()
    return header, sum(map(bool, header)) if all(header[: width - 1]) else 0


def _starts_with_row_names(body: FileGrid, width: int, numeric: Booleans) -> bool:
    """Whether a header that is one name short leaves out the first column's, as R's does."""
    first = body.text[:200, 0]
    if numeric[width - 1]:
        return width > 2 or not numeric[0]
    is_name = [not is_number(cell) or cell.isdigit() for cell in first]
    return all(is_name) and len(set(first)) == len(first) and all(body.text[:200, width - 1])


def _is_numbered_header(
    path: Path, body: FileGrid, numeric: Booleans, options: FileOptions
) -> bool:
    """Whether a first row of numbers names the columns, as pandas' 0, 1, 2 or wavelengths do."""
    if options.header is not None or len(body.lines) < 2:
        return bool(options.header) and len(body.lines) > 1
    first, rest = body.values[0, numeric], body.values[1:200, numeric]
    corner, labels = body.text[0, 0], body.text[1:200, 0]
    indexed = labels[0] and all(not is_number(cell) or cell.isdigit() for cell in labels)
    # A word above dates or other figures is their name.
    heads_figures = corner.isalpha() and all(re.fullmatch(r"\d[\d\W]*", cell) for cell in labels)
    names_labels = IDENTIFIER.fullmatch(corner) or heads_figures or (indexed and not corner)
    if numeric[1:].any() and names_labels and not (corner and _MISSING.fullmatch(corner)):
        return True
    steps = np.diff([first, rest[0]])
    even = np.asarray(((steps > 0) & np.isclose(steps, steps[:, :1])).all(axis=1))
    if len(first) > 4 and even[0] and not even[1]:
        return True
    counts = body.text[0, numeric].tolist() == [str(at) for at in range(len(first))]
    counts &= not any(cell.lstrip("-").isdigit() for cell in body.text[1:200].flat)
    if len(first) == 1:
        doubtful = counts and rest[0, 0] <= rest[-1, 0]
    else:
        far = np.abs(first - np.median(rest, axis=0)) > 3 * np.ptp(rest, axis=0)
        whole = (first == first.round()).all() and (rest != rest.round()).mean(axis=0).min() > 0.9
        in_order = abs(np.sign(steps[0]).sum()) == len(first) - 1
        unlike = whole or far.all() or (far.any() and len(first) > 5)
        doubtful = len(rest) > 6 and in_order and unlike and not counts
    if doubtful:
        raise BadInput(
            f"{path}, line {body.lines[0]}: these numbers may name the columns, or be values. "
            + options.advice(
                "Put words in their place or above them", "header=true or header=false"
            )
        )
    return bool(counts)


def _holds_numbers(
    path: Path, name: str, body: FileGrid, at: int, options: FileOptions, matters: bool
) -> bool:
    """Whether a column holds numbers, perhaps with gaps, or labels. A mixture is refused."""
    text, values = body.text[:, at], body.values[:, at]
    count = np.isfinite(values).sum()

    def refuse(row: Any, cause: str) -> BadInput:
        where = f"{path}, line {body.lines[row]}" + (f", column {name!r}" if name else "")
        return BadInput(f"{where}: {text[row] or str(values[row])!r} {cause}")

    words = [row for row in np.flatnonzero(np.isnan(values)) if not _MISSING.fullmatch(text[row])]
    for row in words[-5:]:
        if _SUMMARY.fullmatch(text[row]) and (text == text[row]).sum() == 1:
            advice = options.advice("Remove that line", options.rows_without(body.lines[row]))
            raise refuse(row, f"marks a summary of the other rows. {advice}")
    if not (name or words) and 0 < count <= min(len(text) / 4, 3):
        raise refuse(np.isfinite(values).argmax(), "is outside the table. Remove it.")
    nearly = sum(is_number(cell) or bool(_DECORATED.fullmatch(cell)) for cell in text[words])
    # Measurements may be mostly one word, such as ND for "not detected".
    is_text = count + 2 * nearly < len(words) and (values % 1 > 0).sum() <= len(set(text[words]))
    labels = is_text or name == ROW_NAMES or IDENTIFIER.fullmatch(name)
    if matters and words and not labels and not all(map(_DATE.fullmatch, text[words])):
        key = f"{shlex.quote(f'missing=[{text[words[0]]}]')} if it means no value"
        if words == [0] and not name:
            key = "header=true if that line names the columns"
        raise refuse(words[0], f"is not a plain number. {options.advice('Correct it', key)}")
    return bool(count and not words)
