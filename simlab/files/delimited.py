"""A text file or a workbook as a grid of cells, and which of those cells are numbers.

CleverCSV finds the separator and pandas reads the cells. The decimal mark is chosen here, from a
cell that can be read in only one way.
"""

import io
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput

# The first characters, up to this many, are read as text. pandas parses the rest, which is faster.
_HEAD = 1_000_000
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f’", "--  '", "\n\x1a\ufeff")
# Comments, GROMACS's plotting commands, Excel's hint and code fences, but not #DIV/0! or #N/A.
_COMMENT = re.compile(r"#(?!$|[,;\t]|[A-Z/0]+[!?A]\B|N/A)|@( |$|TYPE)|sep=.?$|```")
# R prints its summary of a PCA with spaces both between the cells and inside these labels.
_R_LABEL = re.compile(r"^(Standard|Proportion|Cumulative) (?:of )?(?=[A-Za-z]+ +\d)")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}


class Sheet(NamedTuple):
    """A file's non-empty rows. `values` is NaN where a cell is no number, and `text` says what it
    is instead. Far down a long file, numbers have no text.
    """

    lines: Integers
    text: Any
    values: Floats

    def rows(self, chosen: Any) -> "Sheet":
        return Sheet(*(part[chosen] for part in self))


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def read_sheet(path: Path) -> Sheet:
    """The cells of delimited UTF-8 text, compressed or not, or of a workbook's first table."""
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        book = pd.read_excel(path, None, header=None, engine="calamine", na_filter=False, dtype=str)
        texts = list(map(_tidy, book.values()))
        text = next((text for text in texts if any(map(is_number, text.flat))), texts[0])
        values = _numbers(text, _decimal_mark(path, text))
    else:
        text, values = _read_text(path)
    filled = np.asarray(~np.isnan(values).all(axis=1))
    filled[~filled] = (text[~filled] != "").any(axis=1)
    if not filled.any():
        raise BadInput(f"{path} is empty. Give a file that holds the values.")
    return Sheet(np.arange(len(text)) + 1, text, values).rows(filled)


def _read_text(path: Path) -> tuple[Any, Floats]:
    with io.TextIOWrapper(pyarrow.input_stream(path), encoding="utf-8-sig") as file:
        head, is_long = file.readlines(_HEAD), bool(file.read(1))
    lines = [_R_LABEL.sub(r"\1_", line.translate(_TYPOGRAPHY).strip(" ")) for line in head]
    lines = ["" if _COMMENT.match(line) else line for line in lines]
    lines = ["NA" if line == '""' else line for line in lines]  # A gap in a single column.
    separator = _separator(path, [line for line in lines if line.strip(",;\t")])
    # A spare column shows a row further down that has too many cells.
    names = range(max((line.count(separator) for line in lines), default=0) + 2)
    read: Any = partial(
        pd.read_csv, sep=separator.replace(" ", r"\s+"), names=names, index_col=False
    )
    read = partial(read, skipinitialspace=True, skip_blank_lines=False, low_memory=False)
    text = _tidy(read(io.StringIO("\n".join([*lines, ""])), dtype=object, na_filter=False))
    mark = _decimal_mark(path, text, points_may_group=separator == ";")
    if not is_long:
        return text, _numbers(text, mark)
    rest = read(path, skiprows=len(text), decimal=mark)
    worded = np.array([dtype.kind not in "fiu" for dtype in rest.dtypes])
    words, values = np.full(rest.shape, "", dtype="O"), np.empty(rest.shape)
    words[:, worded] = _tidy(rest.loc[:, worded])
    values[:, worded], values[:, ~worded] = _numbers(words[:, worded], mark), rest.loc[:, ~worded]
    return np.vstack([text, words]), np.vstack([_numbers(text, mark), values])


def _tidy(cells: pd.DataFrame) -> Any:
    tidy = np.frompyfunc(lambda cell: str(cell).translate(_TYPOGRAPHY).strip(), 1, 1)
    return tidy(cells.to_numpy(object, na_value=""))


def _numbers(text: Any, mark: str) -> Floats:
    spelling, plain = _SPELLINGS[mark], str.maketrans(dict.fromkeys(".,' ") | {mark: "."})
    numbers = (cell.translate(plain) if spelling.fullmatch(cell) else "nan" for cell in text.flat)
    return np.fromiter(map(float, numbers), float).reshape(text.shape)


def _separator(path: Path, lines: list[str]) -> str:
    """Find the separator, or a tab for one column. Raise if lines such as `3,5` are ambiguous."""
    first = next((at for at, line in enumerate(lines) if is_number(line)), len(lines))
    header, body = "".join(lines[:first][-1:]), lines[first:]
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
    from clevercsv import Detector

    sample = "\n".join(line[:1000] for line in lines[len(lines) // 2 :][:30])
    dialect = Detector().detect(re.sub(" +", " ", sample), delimiters=list("\t;|, "))
    return (dialect and dialect.delimiter) or "\t"


def _decimal_mark(path: Path, text: Any, points_may_group: bool = False) -> str:
    """Find the decimal mark from an unambiguous cell. Raise if there are only some like `1,234`."""
    if not points_may_group and "," not in "".join(text.flat):
        return "."
    examples: dict[str, str] = {}
    for (row, _), cell in np.ndenumerate(text):
        marks = "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell))
        if len(marks) == 1 or (marks and ("," in cell or ("." in cell and points_may_group))):
            examples.setdefault(marks, f"{cell!r} on line {row + 1}")
    if "." in examples and "," in examples:
        raise BadInput(
            f"{path} mixes decimal marks: {examples['.']} and {examples[',']}. Use only one."
        )
    if list(examples) == [".,"]:
        raise BadInput(
            f"{path}: the mark in {examples['.,']} may be decimal or may group thousands. Save "
            "the numbers without grouping, or with one more decimal place."
        )
    return "," if "," in examples else "."
