"""The tables as Parquet files, stamped with the state of the store that they came from."""

from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from simlab.base.digest import digest
from simlab.base.outputs import refuse_foreign, write_atomically
from simlab.study.store.store import Store, parquet_bytes, read_parquet
from simlab.study.tables.schema import NAMES
from simlab.study.versions import source_version

if TYPE_CHECKING:
    import pandas as pd

_STAMP = b"simlab"


def require_replaceable(store: Store) -> None:
    """Refuse a folder in which a table's name belongs to a file that simlab did not write."""

    def is_ours(path: Path) -> bool:
        stamp = _stamp_of(path)
        return bool(stamp) or (stamp is None and bool(store.keys("end")))

    refuse_foreign((_path(store, name) for name in NAMES), is_ours)


def write_tables(store: Store, tables: dict[str, "pd.DataFrame"]) -> None:
    require_replaceable(store)
    stamp = _stamp(store)
    for name, frame in tables.items():
        table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        table = table.replace_schema_metadata(table.schema.metadata | {_STAMP: stamp})
        path = _path(store, name)
        if path.exists() and _stamp_of(path) is None:
            # It is most likely a damaged table. In case it is not, it is kept.
            path.replace(path.with_suffix(f".damaged-{digest(path.read_bytes())[:8]}"))
        write_atomically(path, parquet_bytes(table, write_page_checksum=True))


def current_tables(store: Store) -> dict[str, "pd.DataFrame"] | None:
    """The tables on disk, if they are what deriving them again would give."""
    stamp, paths = _stamp(store), {name: _path(store, name) for name in NAMES}
    if any(_stamp_of(path) != stamp for path in paths.values()):
        return None
    try:
        return {name: read_parquet(path.read_bytes()).to_pandas() for name, path in paths.items()}
    except (OSError, pa.ArrowException):
        return None


def _stamp_of(path: Path) -> bytes | None:
    """A file's stamp, which is empty for someone else's table. None if it holds no table."""
    try:
        with path.open("rb") as file:
            schema = pq.read_schema(file)
    except (OSError, pa.ArrowException):
        return None
    return (schema.metadata or {}).get(_STAMP, b"") if schema.names else None


def _stamp(store: Store) -> bytes:
    return digest(store.state(ignoring=("run", "end")), source_version("study")).encode()


def _path(store: Store, name: str) -> Path:
    return store.folder.parent / f"{name}.parquet"
