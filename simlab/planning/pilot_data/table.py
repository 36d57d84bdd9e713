"""Picking a pilot's observations and variables out of its table. An ambiguous one is refused."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, unknown
from simlab.files.matrices import as_matrix
from simlab.files.names import IDENTIFIER
from simlab.files.options import FileOptions
from simlab.files.tabular import Table, read_table, some
from simlab.planning.pilot_data.checks import (
    refuse_codes,
    refuse_deciding_rows,
    refuse_summaries,
    refuse_total_column,
)

MIN_ROWS = 8

_NAMED = "named like a label"
_LABEL = re.compile(
    r"\b(year|yr|date|timestamp|code|zip|postcode|no|nr|class|label|target|group|site|batch|cluster"
    r"|category|type)$|^(time|day|week|month|quarter|sex|gender|region|species)$"
    r"|(?<!ac)(?<!lip)(?<!flu)(?<!sol)(?<!hum)(?<!liqu)id$"
)
# In a table with a row for each gene, such columns describe the gene and are no samples.
_ANNOTATION = re.compile(rf"{_LABEL.pattern}|\b(chr(om)?|start|end|pos(ition)?|length|entrez)\b")
_OBSERVATION = re.compile(
    r"(sample|subj(ect)?|patient|donor|case|obs|cell|rep(licate)?|gsm|[se]rr|s)[ _.-]?\d+.*"
    r"|tcga-.+|[acgt]{12,}.*|x?\d{4}[-/.]\d\d?.*|\d\d?[-/.]\d\d?[-/.]\d{2,4}.*",
    re.I,
)
_VARIABLE = re.compile(
    r"(gene|probe|feature|var(iable)?|protein|metabolite|transcript|otu|asv|snp|rs|ens[a-z]*[gt])"
    r"s?[ _.-]?(\d.*|ids?|names?|symbol)?",
    re.I,
)


class IsCovariance(BadInput):
    """The table is a matrix whose eigenvalues are the spectrum, and so it is no pilot."""


def read_pilot(
    source: Any,
    drop: Sequence[str],
    columns: Sequence[str],
    transpose: bool | None,
    options: FileOptions | None = None,
    keep_outliers: bool = False,
) -> tuple[Table, list[str]]:
    """The observations, with NaN in their gaps, and notes on what was read and left out.

    `columns` names the variables. `["all"]` keeps even the columns that look like labels.
    """
    # Once transposed, `columns` names the file's rows, so all of its columns matter.
    keep = () if transpose and list(columns) != ["all"] else columns
    options = options or FileOptions()
    table = read_table(source, drop, keep, options)
    if len(table.values) > 2 and as_matrix(table) is not None:
        raise IsCovariance(
            f"{table.source} is a symmetric matrix, such as a covariance, and not a table of "
            "observations. Give its file as spectrum=file spectrum.path=FILE."
        )
    if transpose is None and (clue := _sign_of_transposition(table)):
        raise BadInput(
            f"{table.source} may have its variables in rows: {clue}. Set transpose=true if so, "
            "or transpose=false if each row is an observation."
        )
    # A bare matrix has no labels to tell from its measurements.
    is_bare = isinstance(source, np.ndarray | list) or table.source.endswith(".npy")
    table = _named_by_axis(table) if transpose and not is_bare else table
    notes = list(table.notes)
    labels = {} if columns or is_bare else _labels(table, _ANNOTATION if transpose else _LABEL)
    if labels:
        table = table.only(~np.isin(table.names, list(labels)))
        notes.append(f"Left out as labels: {some([*labels.values()])}. To use one, set columns.")
    table = table.transposed() if transpose else table
    chosen = [] if list(columns) == ["all"] else columns
    if refused := set(drop).difference(table.names, table.left_out):
        name = min(refused)
        raise unknown(f"column of {table.source}", name, [*table.left_out, *table.names][:30])
    if refused := set(chosen).difference(table.names):
        name = min(refused)
        raise unknown(f"column of numbers in {table.source}", name, table.names[:30])
    wanted = np.isin(table.names, chosen) if chosen else ~np.isnan(table.values).all(axis=0)
    table = table.only(wanted & ~np.isin(table.names, drop))
    if others := [name for name in table.left_out if name not in labels]:
        notes.append(f"Left out as identifiers, text or dropped: {some(others)}.")
    if list(columns) == ["all"] and (named := list(filter(IDENTIFIER.fullmatch, table.names))):
        notes.append(f"columns=all includes {some(named)}. If that only names the rows, use drop.")
    empty = np.isnan(table.values).all(axis=1)
    if empty.any():
        places = some([table.place(row) for row in np.flatnonzero(empty).tolist()])
        notes.append(f"Left out as empty: {places}.")
        table = table.rows(~np.asarray(empty))
    if len(table.values) < MIN_ROWS:
        raise BadInput(
            f"The pilot has {len(table.values)} rows, too few to say anything about gaps. Give at "
            f"least {MIN_ROWS}, with one observation a row, or set transpose=true if the "
            f"observations are the columns. {' '.join(table.notes)}".strip()
        )
    refuse_summaries(table, options)
    if not (columns or is_bare):
        refuse_total_column(table)
    if not keep_outliers:
        refuse_codes(table)
        refuse_deciding_rows(table)
    return table, notes


def _named_by_axis(table: Table) -> Table:
    """The table with a rising or falling first column, as of wavelengths, for its rows' names."""
    if table.labels or not _has_axis(table):
        return table
    labels = tuple(f"{value:g}" for value in table.values[:, 0])
    return replace(table.only(np.arange(len(table.names)) > 0), labels=labels)


def _has_axis(table: Table) -> bool:
    """Whether the first column is in strict order, and the next is not."""
    in_order = np.abs(np.sign(np.diff(table.values[:, :2], axis=0)).mean(axis=0)) == 1
    return len(table.values) >= MIN_ROWS and in_order.tolist() == [True, False]


def _sign_of_transposition(table: Table) -> str:
    def mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
        return 2 * sum(bool(pattern.fullmatch(name)) for name in names[:200]) > len(names[:200])

    distinct = len(set(table.labels)) > 0.9 * len(table.values)
    if mostly(_OBSERVATION, table.labels) or mostly(_VARIABLE, table.names):
        return ""
    if distinct and (mostly(_VARIABLE, table.labels) or _VARIABLE.fullmatch(table.left_out[0])):
        return f"its rows are named like variables ({some(table.labels, 3)})"
    # S1, S2, … may as well be sensors, unless the rows have names of their own.
    if mostly(_OBSERVATION, table.names) and (distinct or len(table.names[0]) > 4):
        return f"its columns are named like observations ({some(table.names, 3)})"
    values = table.values[:2000][~np.isnan(table.values[:2000]).any(axis=1)]
    if distinct and min(values.shape) > 3:
        between_rows, between_columns = values.mean(axis=1).var(), values.mean(axis=0).var()
        if between_rows > max(0.6 * values.var(), 10 * between_columns):
            return "each named row has a level of its own, while the columns are all alike"
    return ""


def _labels(table: Table, names: re.Pattern[str]) -> dict[str, str]:
    """The columns whose names and values both suggest labels. Raise if only one of the two does."""
    whole = np.count_nonzero(np.abs(table.values - table.values.round()) > 0, axis=0) == 0
    steps = np.diff(table.values, axis=0)
    ordered = np.minimum((steps < 0).sum(axis=0), (steps > 0).sum(axis=0)) == 0
    signs: dict[str, list[str]] = {}
    dated = np.isin(np.char.lower(table.names), ["date", "year"])
    for at in np.flatnonzero(whole | ordered | dated):
        name, column = table.names[at], table.values[:, at]
        column = column[~np.isnan(column)]
        if not len(column) or np.ptp(column) == 0:
            continue
        words = re.sub(r"[_.-]|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        # In a wide table of counts, some columns lie in any range by chance.
        kind = _range_of_labels(column) if whole[at] and whole.sum() <= 50 else ""
        clues = {
            _NAMED: names.search(words),
            f"looks like {kind}": kind,
            "in order": ordered[at] and _log_orders(column) > math.log(1e3 * len(whole)),
        }
        if any(clues.values()):
            signs[name] = [clue for clue, found in clues.items() if found]
    said = {name: f"{name} ({', '.join(found)})" for name, found in signs.items()}
    if not all(len(found) > 1 and _NAMED in found for found in signs.values()):
        axis = ""
        if names is _LABEL and _has_axis(table) and not table.labels:
            axis = (
                f" If {table.names[0]} names the variables, as wavelengths do, set transpose=true."
            )
        raise BadInput(
            f"{table.source} has columns that may be labels, and not measurements: "
            f"{some([*said.values()])}. Leave labels out, as in 'drop=[{','.join([*said][:8])}]', "
            "or name the measurements in columns; columns=all takes all that are not dropped."
            + axis
        )
    return said


def _range_of_labels(column: Floats) -> str:
    low, high = column.min(), column.max()
    if low >= 1850 and high <= 2100:
        return "years"
    # Spreadsheets count days from 1900. Others write 20240131, or count seconds from 1970.
    if any(a <= low and high <= b for a, b in [(25e3, 55e3), (19e6, 21e6), (9e8, 22e8)]):
        return "dates"
    return "codes" if low >= 1e4 and high < 1.5 * low else ""


def _log_orders(column: Floats) -> float:
    """The log of the number of orders in which these values could have come."""
    counts = np.unique(column, return_counts=True)[1]
    return math.lgamma(len(column) + 1) - sum(map(math.lgamma, counts + 1))
