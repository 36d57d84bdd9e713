"""The append-only store: uniquely named Parquet files that land atomically and never change.

A file holds records, each a `kind`, a `key`, a `time` and a JSON `value`; chunks also hold their
per-replicate `numbers`. Of two records with one kind and key the later counts. A file's name
gives the format and a checksum, so readers need no lock and notice any damage.
"""

import json
import re
import threading
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.base.outputs import write_atomically
from simlab.montecarlo.protocol import Columns
from simlab.study.store.bulk import without_collection
from simlab.study.store.migration import upgrade

Record = dict[str, Any]

FORMAT = 2
FLUSH_SECONDS = 1.0
FILE_BYTES = 2**20
_to_json = json.JSONEncoder(default=np.generic.item).encode
_NAME = re.compile(r"v(?P<format>\d+)-[0-9a-f]+-(?P<checksum>[0-9a-f]{8})\.parquet")


def parquet_bytes(table: pa.Table, **options: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return bytes(sink.getvalue())


def read_parquet(content: bytes, columns: list[str] | None = None) -> pa.Table:
    """Read a table from bytes, because pyarrow cannot open every path under every locale."""
    file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    return file.read(columns, use_threads=False)


@dataclass(slots=True)
class _Entry:
    time: int
    text: str
    numbers: Floats | None = None  # Until it is written; from then on, `file` and `row`.
    file: str = ""
    row: int = 0


class Store:
    """The records in a study's folder. What is put is on disk a second later, or after `flush`.

    Attributes
    ----------
    formats
        The format numbers of the files that were read.
    damaged
        The files that failed their checksum. Their work counts as not done.
    """

    def __init__(self, out: Path) -> None:
        self.folder = out / "store"
        self.formats: set[int] = set()
        self.damaged: list[str] = []
        self._records: defaultdict[str, dict[str, _Entry]] = defaultdict(dict)
        self._seen: set[str] = set()
        self._unwritten: list[tuple[str, str, _Entry]] = []
        self._unwritten_bytes = 0
        self._timer: threading.Timer | None = None
        self._write_failed = False
        self._lock = threading.RLock()
        self._numbers_in = lru_cache(maxsize=4)(self._read_numbers)
        self.refresh()

    @without_collection()
    def refresh(self) -> None:
        """Take in the files that other processes have added."""
        with self._lock:
            names = sorted({path.name for path in self.folder.glob("v*.parquet")} - self._seen)
            for name in names:
                self._load(name)
                self._seen.add(name)

    def has(self, kind: str, key: str) -> bool:
        """Whether the latest value is there, and is not None."""
        return key in self._records[kind] and self._records[kind][key].text != "null"

    def get(self, kind: str, key: str) -> Any:
        """The latest value, or None."""
        record = self._records[kind].get(key)
        return record and json.loads(record.text)

    def items(self, kind: str, only: Collection[str] | None = None) -> Iterator[tuple[str, Any]]:
        """The latest value of every key, or of those in `only`, oldest first."""
        records = [item for item in self._records[kind].items() if only is None or item[0] in only]
        records.sort(key=lambda item: item[1].time)
        return ((key, json.loads(record.text)) for key, record in records)

    def keys(self, kind: str) -> Collection[str]:
        return self._records[kind].keys()

    def state(self, ignoring: Collection[str]) -> dict[str, tuple[int, int]]:
        """A summary that changes when a record is added, replaced or lost, unless it is ignored."""
        return {
            kind: (len(records), sum(record.time for record in records.values()))
            for kind, records in self._records.items()
            if records and kind not in ignoring
        }

    def put(self, kind: str, key: str, value: Any, numbers: Floats | None = None) -> None:
        """Append a record, unless it would change nothing."""
        text = _to_json(value)
        previous = self._records[kind].get(key)
        if previous and previous.text == text:
            return
        # Later than what it replaces, even if another machine's clock runs ahead.
        record = _Entry(max(time.time_ns(), previous.time + 1 if previous else 0), text, numbers)
        with self._lock:
            self._records[kind][key] = record
            self._unwritten.append((kind, key, record))
            self._unwritten_bytes += len(text) + (0 if numbers is None else numbers.nbytes)
            if self._write_failed or self._unwritten_bytes > FILE_BYTES:
                self.flush()
            elif self._timer is None:
                self._timer = threading.Timer(FLUSH_SECONDS, self._flush_in_background)
                self._timer.daemon = True
                self._timer.start()

    def has_chunk(self, series: str, index: int | str) -> bool:
        return self.has("chunk", f"{series}/{index}")

    def put_chunk(self, series: str, index: int | str, columns: Columns, seconds: float) -> None:
        value = {"columns": list(columns), "seconds": seconds}
        self.put("chunk", f"{series}/{index}", value, np.concatenate(list(columns.values())))

    def chunk(self, series: str, index: int | str) -> tuple[Columns, float]:
        """A chunk's columns, and the seconds that it took."""
        with self._lock:
            record = self._records["chunk"][f"{series}/{index}"]
            numbers = record.numbers
        if numbers is None:
            offsets, everything = self._numbers_in(record.file)
            numbers = everything[offsets[record.row] : offsets[record.row + 1]]
        value = json.loads(record.text)
        rows = numbers.reshape(len(value["columns"]), -1)
        return dict(zip(value["columns"], rows, strict=True)), value["seconds"]

    def flush(self) -> None:
        """Write what has been put since the last time, as one file."""
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None
            if not self._unwritten:
                return
            content = _encode(self._unwritten)
            name = f"v{FORMAT}-{uuid.uuid4().hex}-{zlib.crc32(content):08x}.parquet"
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / name, content)
            self._seen.add(name)
            for row, (_, _, record) in enumerate(self._unwritten):
                record.file, record.row, record.numbers = name, row, None
            self._unwritten, self._unwritten_bytes, self._write_failed = [], 0, False

    def _flush_in_background(self) -> None:
        with self._lock:
            # If this fails, the next `put` tries again and raises where the caller sees it.
            self._write_failed = True
            with suppress(OSError):
                self.flush()
                self._write_failed = False

    def _load(self, name: str) -> None:
        version = re.match(r"v(\d+)-", name)
        if version and int(version[1]) > FORMAT:
            raise BadInput(
                f"{self.folder} is in format {version[1]}, and this simlab knows formats up to "
                f"{FORMAT}. Upgrade simlab, or choose another `out`."
            )
        match, content = _NAME.fullmatch(name), (self.folder / name).read_bytes()
        if not match or zlib.crc32(content) != int(match["checksum"], 16):
            self.damaged.append(name)
            return
        names = ["kind", "key", "time", "value"]
        table = read_parquet(content, names)
        rows = zip(*(table[column].to_pylist() for column in names), strict=True)
        self.formats.add(int(match["format"]))
        for row, (kind, key, written, text) in enumerate(rows):
            if match["format"] == "1":
                kind, key, text = upgrade(kind, key, text)
            previous = self._records[kind].get(key)
            if previous is None or previous.time < written:
                self._records[kind][key] = _Entry(written, text, file=name, row=row)

    def _read_numbers(self, name: str) -> tuple[Any, Floats]:
        table = read_parquet((self.folder / name).read_bytes(), ["numbers"])
        lists = table["numbers"].combine_chunks()
        return lists.offsets.to_numpy(), lists.values.to_numpy()


def _encode(entries: list[tuple[str, str, _Entry]]) -> bytes:
    kinds, keys, records = zip(*entries, strict=True)
    numbers = [np.empty(0) if record.numbers is None else record.numbers for record in records]
    floats = _array(pa.float64(), np.concatenate(numbers))
    columns = {
        "kind": _texts(kinds),
        "key": _texts(keys),
        "time": _array(pa.int64(), np.array([record.time for record in records], np.int64)),
        "value": _texts([record.text for record in records]),
        "numbers": pa.ListArray.from_arrays(_array(pa.int32(), _offsets(numbers)), floats),
    }
    table = pa.Table.from_arrays(list(columns.values()), list(columns))
    # Random numbers do not compress, and trying costs more than drawing them.
    compression = {"key": "zstd", "value": "zstd"}
    return parquet_bytes(
        table, compression=compression, use_dictionary=["kind"], write_statistics=False
    )


def _array(kind: pa.DataType, values: Any) -> pa.Array:
    """Build an array without `pa.array`, which imports pandas and so would delay the work."""
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def _texts(texts: Sequence[str]) -> pa.Array:
    parts = [text.encode() for text in texts]
    buffers = [None, pa.py_buffer(_offsets(parts)), pa.py_buffer(b"".join(parts))]
    return pa.Array.from_buffers(pa.string(), len(parts), buffers)


def _offsets(parts: Sequence[Sized]) -> Any:
    return np.cumsum([0, *map(len, parts)], dtype=np.int32)
