"""Matching the cells of a format 1 store to those that the same settings give."""

import hashlib
import json
from collections.abc import Iterable

from simlab.base.digest import digest
from simlab.study.store.store import Record, Store


def find_successors(store: Store, cells: Iterable[tuple[str, Record, Record]]) -> None:
    """Record which format 1 cells these succeed, given their ids, parameters and list settings.

    Format 1 identified a cell by computed floats, so the same settings now give another
    identifier. They are matched by the old cell's first slot, a hash of its parameters and lists.
    """
    if 1 not in store.formats:
        return
    old: dict[str, list[tuple[str, Record]]] = {}
    for key, cell in store.items("cell"):
        if "format_1_slots" in cell:
            old.setdefault(_description(cell["parameters"]), []).append((key, cell))
    for new, parameters, lists in cells:
        for key, cell in old.get(_description(parameters), ()):
            text = json.dumps([cell["parameters"], lists], sort_keys=True)
            if cell["format_1_slots"][0].startswith(hashlib.sha256(text.encode()).hexdigest()[:32]):
                store.put("successor", key, new)


def _description(parameters: Record) -> str:
    return digest({key: value for key, value in parameters.items() if value is not None})
