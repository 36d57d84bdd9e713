"""The tables as Parquet files, stamped with the state of the store that they came from."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simlab.base.digest import digest
from simlab.study.provenance import source_version
from simlab.study.store import Store, parquet_bytes, write_atomically
from simlab.study.tables import NAMES

_STAMP = b"simlab"


def write_tables(store: Store, tables: dict[str, pd.DataFrame]) -> None:
    stamp = _stamp(store)
    for name, frame in tables.items():
        table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        table = table.replace_schema_metadata(table.schema.metadata | {_STAMP: stamp})
        write_atomically(_path(store, name), parquet_bytes(table, write_page_checksum=True))


def current_tables(store: Store) -> dict[str, pd.DataFrame] | None:
    """The tables on disk, if they are what deriving them again would give."""
    stamp, tables = _stamp(store), {}
    for name in NAMES:
        try:
            file = pq.ParquetFile(_path(store, name), page_checksum_verification=True)
            if (file.schema_arrow.metadata or {}).get(_STAMP) != stamp:
                return None
            tables[name] = file.read().to_pandas()
        except (OSError, pa.ArrowException):
            return None
    return tables


def _stamp(store: Store) -> bytes:
    return digest(store.state(ignoring=("run", "end")), source_version("study")).encode()


def _path(store: Store, name: str) -> Path:
    return store.folder.parent / f"{name}.parquet"
