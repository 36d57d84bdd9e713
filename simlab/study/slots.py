"""Cells as they are described, as opposed to what they mean.

When a file's values or a user's function change, the same description means a new cell. It takes
the old cell's slot, and so its place in the tables.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from simlab.base.digest import digest
from simlab.base.usercode import is_user_code
from simlab.study.cells import Cell
from simlab.study.grid import is_list
from simlab.study.provenance import plain


def slots(cells: Iterable[Cell]) -> dict[str, list[str]]:
    """Each cell's slots. Cells of one command never share one."""
    seen: Counter[str] = Counter()
    found: dict[str, list[str]] = {}
    for cell in cells:
        descriptions = list(_descriptions(cell))
        seen.update(descriptions)
        found[cell.id] = [f"{description}/{seen[description]}" for description in descriptions]
    return found


def _descriptions(cell: Cell) -> Iterator[str]:
    lists = {key: plain(value) for key, value in cell.settings.items() if is_list(value)}
    yield digest(cell.parameters, lists)
    # A file may also change the columns, such as p.
    if any(map(_is_outside, cell.settings.values())):
        yield digest(cell.model_name, plain(cell.settings))


def _is_outside(value: Any) -> bool:
    return is_user_code(value) or (isinstance(value, str | Path) and bool(Path(value).suffix))
