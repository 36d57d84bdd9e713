"""A text file or a workbook as a grid of cells, and which of those cells are numbers.

The separator is the one that parts most numbers, or else CleverCSV's choice. The decimal mark is
chosen from a cell that can be read in only one way.
"""

import csv
import io
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from bs4.dammit import UnicodeDammit

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput, unknown
from simlab.files.options import FileOptions

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

# The first characters, up to this many, are read as text. pandas parses the rest, which is faster.
_HEAD = 1_000_000
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f’", "--  '", "\x1a\ufeff")
# Comments, GROMACS's plotting commands, Excel's hint and code fences, but not #1, #DIV/0! or #N/A.
_COMMENT = re.compile(r"#(?!$|\d*[,;\t|]|\d+ |[A-Z/0]+[!?A]\B|N/A)|@( |$|TYPE)|sep=.?$|```")
# R prints its summary of a PCA with spaces both between the cells and inside these labels.
_R_LABEL = re.compile(r"^(Standard|Proportion|Cumulative) (?:of )?(?=[A-Za-z]+ +\d)")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+| ?%)?"
    )
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class Sheet:
    """A file's non-empty rows.

    Attributes
    ----------
    text, values
        `values` is NaN where a cell is no number, and `text` says what it is instead. Far down a
        long file, numbers have no text.
    widths
        How many cells each row was written with, empty ones included near the top.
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

    def rows(self, chosen: Any) -> "Sheet":
        parts = ("lines", "text", "values", "widths")
        return replace(self, **{part: getattr(self, part)[chosen] for part in parts})


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def read_sheet(path: Path, options: FileOptions) -> Sheet:
    """The cells of delimited text, compressed or not, or of one sheet of a workbook."""
    read = _read_workbook if path.suffix.lower() in WORKBOOKS else _read_text
    sheet = read(path, options)
    filled = np.asarray(~np.isnan(sheet.values).all(axis=1))
    filled[~filled] = (sheet.text[~filled] != "").any(axis=1)
    if not filled.any():
        where = f" in rows={','.join(options.rows)}" if options.rows else ""
        raise BadInput(f"{path} is empty{where}. Give a file that holds the values.")
    return sheet.rows(filled)


def _read_workbook(path: Path, options: FileOptions) -> Sheet:
    book = pd.read_excel(path, None, header=None, engine="calamine", na_filter=False, dtype=str)
    texts = {str(name): _tidy(cells) for name, cells in book.items()}
    name = _sheet_name(path, texts, options)
    text, lines = texts[name], np.arange(len(texts[name])) + 1
    text[~options.chooses(lines)] = ""
    values = _numbers(text, _decimal_mark(path, text, lines, options))
    return Sheet(lines, text, values, np.full(len(text), text.shape[1]), name)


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


def _read_text(path: Path, options: FileOptions) -> Sheet:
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
        line = line.translate(_TYPOGRAPHY).strip(" \n")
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
) -> tuple[Sheet, str]:
    """The first lines' cells, and their decimal mark."""
    reader, rows, ends = _split(head, separator), [], [0]
    for row in reader:
        _refuse_open_quote(path, ends[-1] + 1, row, separator)
        rows.append(row)
        ends.append(reader.line_num)
    lines, widths = np.array(ends[:-1], dtype=int) + 1, np.array(list(map(len, rows)), dtype=int)
    # A spare column shows a row further down that has too many cells.
    width = widths.max(initial=0) + 1
    text = _tidy(pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object))
    mark = _decimal_mark(path, text, lines, options, points_may_group=separator == ";")
    return Sheet(lines, text, _numbers(text, mark), widths), mark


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
    path: Path, head: Sheet, lines: Iterable[str], done: int, separator: str, mark: str
) -> Sheet:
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
    words[:, worded] = _tidy(rest.loc[:, worded])
    values[:, worded], values[:, ~worded] = _numbers(words[:, worded], mark), rest.loc[:, ~worded]
    return Sheet(
        np.append(head.lines, done + 1 + np.arange(len(rest))),
        np.vstack([head.text, words]),
        np.vstack([head.values, values]),
        np.append(head.widths, rest.notna().sum(axis=1)),
    )


def _tidy(cells: pd.DataFrame) -> Any:
    tidy = np.frompyfunc(lambda cell: " ".join(str(cell).translate(_TYPOGRAPHY).split()), 1, 1)
    return tidy(cells.to_numpy(object, na_value=""))


def _numbers(text: Any, mark: str) -> Floats:
    spelling = _SPELLINGS[mark]
    plain = str.maketrans(dict.fromkeys(".,' ") | {mark: ".", "%": "e-2"})
    numbers = (cell.translate(plain) if spelling.fullmatch(cell) else "nan" for cell in text.flat)
    return np.fromiter(map(float, numbers), float).reshape(text.shape)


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


def _decimal_mark(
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
