"""Splitting delimited text, compressed or not, into cells.

The separator is the one that parts most numbers, or else CleverCSV's choice.
"""

import csv
import io
import re
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from bs4.dammit import UnicodeDammit

from simlab.base.errors import BadInput
from simlab.files.numerals import TYPOGRAPHY, decimal_mark, is_number, tidy, to_numbers
from simlab.files.options import FileOptions
from simlab.files.sheet import FileGrid

# The first characters, up to this many, are read as text. pandas parses the rest, which is faster.
_HEAD = 1_000_000
# Comments, GROMACS's plotting commands, Excel's hint and code fences, but not #1, #DIV/0! or #N/A.
_COMMENT = re.compile(r"#(?!$|\d*[,;\t|]|\d+ |[A-Z/0]+[!?A]\B|N/A)|@( |$|TYPE)|sep=.?$|```")
# R prints its summary of a PCA with spaces both between the cells and inside these labels.
_R_LABEL = re.compile(r"^(Standard|Proportion|Cumulative) (?:of )?(?=[A-Za-z]+ +\d)")


def read_text(path: Path, options: FileOptions) -> FileGrid:
    with pyarrow.input_stream(path) as stream:
        # This goes by a byte-order mark, and then by this order. Libraries that guess, such as
        # charset-normalizer, take − for âˆ’ in a short file. An empty one would log a warning.
        encoding = UnicodeDammit(
            stream.read() or b"\n", user_encodings=["utf-8", "cp1252"]
        ).original_encoding
    spans, comments = options.spans(), {}

    def cleaned(number: int, line: str) -> str:
        """Lines are emptied, not removed, so that the others keep their numbers."""
        if not any(first <= number <= last for first, last in spans):
            return "\n"
        line = line.translate(TYPOGRAPHY).strip(" \n")
        if _COMMENT.match(line):
            comments[number] = line
            return "\n"
        # A gap in a single column is written as "".
        return ("NA" if line == '""' else _R_LABEL.sub(r"\1_", line)) + "\n"

    with io.TextIOWrapper(pyarrow.input_stream(path), encoding, errors="replace") as file:
        lines, size = (cleaned(*each) for each in enumerate(file, start=1)), 0
        head = []
        for line in lines:
            head.append(line)
            if (size := size + len(line)) > _HEAD:
                break
        separator = _separator(path, [line[:-1] for line in head if line.strip(",;\t\n")])
        _restore_header(head, comments, separator)
        sheet, mark = _parse_head(path, head, separator, options)
        if size > _HEAD:
            sheet = _with_rest(path, sheet, lines, len(head), separator, mark)
    return replace(sheet, spaced=separator == " ", comments=tuple(comments))


def _split(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").lstrip(" ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _restore_header(head: list[str], comments: dict[int, str], separator: str) -> None:
    """If a table starts with numbers, its header is the last comment with a name for each."""
    first = next((at for at, line in enumerate(head) if line.strip()), 0)
    cells: list[str] = next(_split(head[first : first + 1], separator), [])
    if not any(is_number(cell.strip()) for cell in cells):
        return
    for number in sorted((number for number in comments if number <= first), reverse=True):
        line = comments[number].lstrip("# ")
        if not comments[number].startswith("#") or line.count('"') % 2:
            continue
        names: list[str] = next(_split([line], separator), [])
        # Numbers may name columns beside one of labels. Otherwise they mark a remark.
        is_remark = any(map(is_number, names if is_number(cells[0]) else names[:1]))
        distinct = len(set(names)) > 1 or not re.search(r"\d", line)
        if len(names) == len(cells) and distinct and not is_remark:
            head[number - 1] = line + "\n"
            return


def _parse_head(
    path: Path, head: list[str], separator: str, options: FileOptions
) -> tuple[FileGrid, str]:
    """The first lines' cells, and their decimal mark."""
    reader, rows, ends = _split(head, separator), [], [0]
    for row in reader:
        _refuse_open_quote(path, ends[-1] + 1, row, separator)
        rows.append(row)
        ends.append(reader.line_num)
    lines, widths = np.array(ends[:-1], dtype=int) + 1, np.array(list(map(len, rows)), dtype=int)
    # A spare column shows a row further down that has too many cells.
    width = widths.max(initial=0) + 1
    text = tidy(pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object))
    mark = decimal_mark(path, text, lines, options, points_may_group=separator == ";")
    return FileGrid(lines, text, to_numbers(text, mark), widths), mark


def _refuse_open_quote(path: Path, line: int, row: Iterable[Any], separator: str) -> None:
    """A cell may span lines, but not lines of numbers."""
    for cell in row:
        spans_lines = isinstance(cell, str) and "\n" in cell
        if spans_lines and sum(map(is_number, re.split(f"[\n{separator}]", cell))) > 1:
            raise BadInput(
                f"{path}, line {line}: a quotation mark opens here, and takes in the rows below. "
                "Close or remove it."
            )


def _with_rest(
    path: Path, head: FileGrid, lines: Iterable[str], done: int, separator: str, mark: str
) -> FileGrid:
    """The sheet of a long file, of which `done` lines are in `head`."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        file.writelines(lines)
        file.seek(0)
        rest = pd.read_csv(
            file,
            sep=separator.replace(" ", r"\s+"),
            decimal=mark,
            names=range(head.text.shape[1]),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            # Between spaces, NA stays a word, to tell it from a cell that is not there.
            keep_default_na=separator != " ",
            na_values=[""],
        )
    worded = np.array([dtype.kind not in "fiu" for dtype in rest.dtypes])
    for line, row in enumerate(rest.loc[:, worded].to_numpy(object), start=done + 1):
        _refuse_open_quote(path, line, row, separator)
    words, values = np.full(rest.shape, "", dtype="O"), np.empty(rest.shape)
    words[:, worded] = tidy(rest.loc[:, worded])
    values[:, worded], values[:, ~worded] = to_numbers(words[:, worded], mark), rest.loc[:, ~worded]
    return FileGrid(
        np.append(head.lines, done + 1 + np.arange(len(rest))),
        np.vstack([head.text, words]),
        np.vstack([head.values, values]),
        np.append(head.widths, (rest.notna() | (separator != " ")).sum(axis=1)),
    )


def _separator(path: Path, lines: list[str]) -> str:
    """Find the separator, or a tab for one column. Raise if lines such as `3,5` are ambiguous."""
    first = next((at for at, line in enumerate(lines) if is_number(line)), len(lines))
    header, body = "".join(lines[:first][-1:]), lines[first:]
    if body and all(re.fullmatch(r"[1-9]\d*( [1-9]\d*){2,}", line) for line in body):
        return " "  # 120 345 678 could be one number, but hardly on every line.
    if body and all(map(is_number, body)):
        counts = all(line.startswith(f"{k},") for k, line in enumerate(body, body[0][0] == "1"))
        if any("," not in line or re.search(r",0[0-9]", line) for line in body):
            return "\t"
        if "," not in header and (counts or not header) and body[0].count(",") == 1:
            raise BadInput(
                f"{path}: the line {body[0]!r} may be two values, or one with a comma in it. Use "
                "decimal points, or put a header above that names each column."
            )
        return "\t" if header and "," not in header else ","
    sample = [line[:1000] for line in lines[len(lines) // 2 :][:30]]
    # CleverCSV goes by regularity, which misleads it on 1 234,5 and on labels such as a;b;c.
    for separator in "\t" if all("\t" in line for line in sample) else ";|,":
        cells = [cell.strip(' "') for line in sample for cell in line.split(separator)]
        mostly_numbers = 2 * sum(map(is_number, cells)) > len(cells)
        if mostly_numbers and all(separator in line for line in sample):
            return separator
    from clevercsv import Detector

    dialect = Detector().detect(re.sub(" +", " ", "\n".join(sample)), delimiters=list("\t;|, "))
    return (dialect and dialect.delimiter) or "\t"
