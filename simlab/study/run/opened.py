"""The data files behind stored work: noted where a step runs, and compared before it is reused."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from simlab.base import data_files
from simlab.base.digest import digest
from simlab.base.sources import imported_sources
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import METRIC
from simlab.study.run.rows import Row
from simlab.study.store.store import Store

Codes = Mapping[str, Sequence[UserCode]]
"""Users' code, by the column of the replicates that it is blamed for."""
Files = list[tuple[str, str, str]]
"""For each file that was opened: such a column, the file's name, and its version."""


class WithFiles(NamedTuple):
    """A step's value, and the files that its code had opened by then."""

    value: Any
    files: Files


def codes_of(row: Row) -> Codes:
    cell, method = row.cell, row.method
    return {
        "loss": [method.code] if method.code else [],
        "reference": [*cell.codes, *([cell.reference.code] if cell.reference.code else [])],
    } | {METRIC + code.name: [code] for code in method.metrics}


def call_noting_files(codes: Codes, call: Callable[..., Any], *arguments: Any) -> WithFiles:
    data_files.watch_data_files()
    return WithFiles(call(*arguments), files_opened(codes))


def files_opened(codes: Codes) -> Files:
    """What the code has opened in this process."""
    return [
        (column, name, version)
        for column, pieces in codes.items()
        for code in pieces
        for name, version in data_files.versions_as_read(_read_by(code)).items()
    ]


def _read_by(code: UserCode) -> data_files.Stamps:
    if code.directory is None:
        # A Python object may share its data with any other, so all the study's files count.
        return data_files.read_in_this_study()
    module = Path(code.name.rpartition(":")[0]).name
    return data_files.read_by(imported_sources(module, code.directory, code.private))


def store_files(row: Row, files: Files) -> None:
    """Each file has a record of its own, so that shards never overwrite one another's."""
    for file in files:
        row.store.put("file", f"{row.record['source']}/{digest(file)}", file)


def stored_files(store: Store) -> defaultdict[str, Files]:
    """The files of each row's source."""
    by_source: defaultdict[str, Files] = defaultdict(list)
    for key, file in store.items("file"):
        by_source[key.partition("/")[0]].append(file)
    return by_source


def edited_columns(files: Files) -> set[str]:
    """The columns whose code read a file that is different now."""
    return {column for column, name, then in files if data_files.current_version(name) != then}


def require_present(files: Files) -> None:
    """A file that has gone may come back, so its rows cannot be checked, but have not changed."""
    for _, name, then in files:
        if then != data_files.MISSING:
            Path(name).stat()
