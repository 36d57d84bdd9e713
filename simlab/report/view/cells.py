"""The cells' parameters: which of them vary, which the user chose, and which name a cell."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from simlab.base.errors import BadInput, unknown
from simlab.report.view.frames import is_numeric, varying
from simlab.report.view.labels import short_names
from simlab.report.view.words import in_words
from simlab.study.request.grid import is_list
from simlab.study.results import Results


def cell_table(results: Results) -> pd.DataFrame:
    """The parameters, indexed by cell. Text that is all numbers, as a lone spike is, is numeric."""
    cells = results.cells.set_index("cell")[results.parameters]
    for name in cells.select_dtypes(exclude=["number", "bool"]):
        numbers = pd.to_numeric(cells[name], errors="coerce")
        if cells[name].dtype == object and numbers.count() == cells[name].count():
            cells[name] = numbers
        elif any(":" in str(value) for value in cells[name].unique()):
            cells[name] = cells[name].map(short_names(cells[name].dropna().unique()))
    return cells


def chosen_parameters(results: Results, cells: pd.DataFrame) -> set[str]:
    """Those that the user gave values to, as opposed to formulas and what follows from others."""
    sweeps = [sweep for run in results.runs for sweep in run["settings"]]
    designs = [sweep["cells"] for sweep in sweeps if "cells" in sweep]
    if not all(isinstance(design, list) for design in designs):
        return set(cells.columns)  # A file or a DataFrame may have set any of them.
    parts = [part for design in designs for part in design]
    return {"model", "input_version"} | {
        name
        for settings in sweeps + parts
        for name, value in settings.items()
        if name in cells and not (isinstance(value, str) and is_numeric(cells[name]))
    }


def telling_parameters(cells: pd.DataFrame, chosen: Collection[str]) -> list[str]:
    """The chosen parameters that vary, and as many others as it takes to tell the cells apart."""
    differing = varying(cells)
    names = [name for name in differing if name in chosen]
    for other in differing:
        if other not in names and separates(cells, names, other):
            names.append(other)
    return [name for name in differing if name in names]


def separates(cells: pd.DataFrame, names: Sequence[str], other: str) -> bool:
    """Whether the other parameter tells apart any cells that these do not."""
    return groups(cells, [*names, other]).nunique() > groups(cells, names).nunique()


def groups(cells: pd.DataFrame, names: Sequence[str]) -> "pd.Series[int]":
    """A number for each combination of these parameters, in their order."""
    if not names:
        return pd.Series(0, index=cells.index)
    return cells.groupby(list(names), dropna=False).ngroup()


def select(cells: pd.DataFrame, where: Mapping[str, Any]) -> pd.DataFrame:
    """The cells with these values, or with any in a list of them."""
    for name, wanted in where.items():
        if name not in cells:
            raise unknown("parameter", name, cells.columns)
        values = list(wanted) if is_list(wanted) else [wanted]
        values += short_names(value for value in values if isinstance(value, str)).values()
        matching = cells[name].isin(values) | (cells[name].isna() & (None in values))
        if not matching.any():
            present = in_words([str(value) for value in cells[name].dropna().unique()], most=12)
            raise BadInput(f"No cell has {name}={wanted!r}. Its values are: {present}.")
        cells = cells[matching]
    return cells
