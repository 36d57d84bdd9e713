"""Delimited text as rows of cells: finding its separator and its decimal mark."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from simlab.base.errors import BadInput

_SEPARATORS = "\t;|, "
_SAMPLE_LINES = 200
_MARKS = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "’": "'", "\ufeff": ""})
_COMMENT = re.compile(r"#(?![,;\t]|[A-Z/0]+[!?A]([,;\t]|$))|sep=.$")  # but not #DIV/0! or #N/A
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """A file's non-empty rows, all of one width, and the decimal mark of its numbers."""

    rows: list[Row]
    mark: str

    def number(self, cell: str) -> float | None:
        if not _SPELLINGS[self.mark].fullmatch(cell):
            return None
        return float(re.sub(rf"[^-+0-9eE{self.mark}]", "", cell).replace(",", "."))


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def read_sheet(path: Path) -> Sheet:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{path}, line {line}: byte {error.object[error.start]:#x} is not UTF-8 text. Save "
            "the file as CSV in UTF-8, as Parquet or as .npy."
        ) from None
    if "\0" in text:
        raise BadInput(f"{path} holds null bytes, so it is not UTF-8 text. Save it as UTF-8 CSV.")
    lines = [line.strip(" \x1a") for line in text.translate(_MARKS).split("\n")]
    lines = ["" if _COMMENT.match(line) else line for line in lines]
    sample = [line for line in lines if line.strip()][:_SAMPLE_LINES]
    separator = _separator(sample)
    if separator == "," and _commas_are_decimal(path, lines):
        separator = "\t"
    try:
        rows = list(_rows(lines, separator))
    except csv.Error as error:
        raise BadInput(f"{path} is not a table: {error}. Check its quotation marks.") from None
    if not rows:
        raise BadInput(f"{path} is empty. Give a file that holds the values.")
    width = max(len(row.cells) for row in rows)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
    return Sheet(rows, _decimal_mark(path, rows, separator))


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(stripped := list(map(str.strip, cells))):
            yield Row(reader.line_num, stripped)


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most digits inside numbers. One column counts as tabbed."""

    def digits(separator: str) -> int:
        total = 0
        for _, cells in _rows(lines, separator):
            numbers = list(filter(is_number, cells))
            joined = "".join(numbers)
            # "PC 1,5" is a label and a 5.
            if separator != " " or "," not in joined or len(numbers) == len(cells):
                total += sum(map(str.isdigit, joined))
        return total

    lines = [line[:20_000] for line in lines]
    later = lines[len(lines) // 2 :]
    present = [each for each in _SEPARATORS if 2 * sum(each in line for line in later) > len(later)]
    return max([*present, "\t"], key=digits)


def _commas_are_decimal(path: Path, lines: list[str]) -> bool:
    """Whether lines such as `3,5` are one column of numbers rather than two."""
    numbered = [(at, line) for at, line in enumerate(lines, start=1) if line.strip(",")]
    first = next((k for k, (_, line) in enumerate(numbered) if is_number(line)), None)
    if first is None or not all(is_number(line) for _, line in numbered[first:]):
        return False
    body = [line for _, line in numbered[first:]]
    if any("," not in line or re.search(r",0[0-9]", line) for line in body):
        return True
    if first and "," in numbered[first - 1][1]:
        return False
    counts = all(line.startswith(f"{k},") for k, line in enumerate(body, body[0][0] == "1"))
    if first and not counts:
        return True
    if len(body) == 1 and body[0].count(",") > 1:
        return False
    at, line = numbered[first]
    raise BadInput(
        f"{path}, line {at}: {line!r} may be two values, or one with a comma in it. Use decimal "
        "points, or put a header above that names each column."
    )


def _decimal_mark(path: Path, rows: list[Row], separator: str) -> str:
    """The mark that some cell proves. Without one, `1,234` is ambiguous."""
    commas = any("," in "".join(cells) for _, cells in rows)
    if not commas and separator != ";":
        return "."
    proof: dict[str, tuple[int, str]] = {}
    doubtful: dict[str, tuple[int, str]] = {}
    for line, cells in rows:
        for cell in cells:
            if ("," in cell and "," not in proof) or ("." in cell and "." not in proof):
                marks = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell)]
                if len(marks) == 1:
                    proof.setdefault(marks[0], (line, cell))
                elif marks and ("," in cell or separator == ";"):
                    doubtful.setdefault("any", (line, cell))
    if len(proof) == 2:
        raise BadInput(
            f"{path} mixes decimal marks: {proof['.'][1]!r} on line {proof['.'][0]} and "
            f"{proof[','][1]!r} on line {proof[','][0]}. Use one of them throughout."
        )
    if doubtful and not proof:
        line, cell = doubtful["any"]
        raise BadInput(
            f"{path}, line {line}: the mark in {cell!r} may be decimal or may group thousands. "
            "Save the numbers without grouping, or with one more decimal place."
        )
    return next(iter(proof), ".")
