"""The data files that users' code opens, which Python's audit hook reports.

A module may read a file once and keep the data for all its functions. So a file counts for every
source file of the user's that was on the stack when it was opened.
"""

import functools
import hashlib
import inspect
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from simlab.base.folders import is_installed

Stamp = tuple[int, ...] | None
"""What a file's metadata say of its version, or None if there is no such file."""
Stamps = dict[Path, Stamp]

MISSING, CHANGING = "missing", "changing"

_SIMLAB = Path(__file__).parents[1]
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_COMPILED_CODE = (".pyc", ".nbi", ".nbc")

_by_source: dict[Path, Stamps] = {}
_in_this_study: Stamps = {}
_written: set[Path] = set()


@functools.cache
def watch_data_files() -> None:
    """Start noting the files. A hook cannot be removed, so this waits for some users' code."""
    sys.addaudithook(_on_event)


def read_by(sources: Iterable[Path]) -> Stamps:
    """The files that code in these source files has opened since it was imported."""
    found: Stamps = {}
    for source in sources:
        found |= _by_source.get(source, {})
    return found


def read_in_this_study() -> Stamps:
    return dict(_in_this_study)


def forget_reads(sources: Iterable[Path]) -> None:
    """Forget what these source files have read, because they are to be imported again."""
    for source in sources:
        _by_source.pop(source, None)


def forget_all_reads() -> None:
    for noted in (_by_source, _in_this_study, _written):
        noted.clear()


def begin_study() -> None:
    """Keep what was read while its cells were built, but no earlier study's edited files."""
    _written.clear()
    for path, stamp in read_in_this_study().items():
        if _stamp(path) != stamp:
            del _in_this_study[path]


def any_edited(stamps: Stamps) -> bool:
    return any(_stamp(path) != stamp for path, stamp in stamps.items())


def versions_as_read(stamps: Stamps) -> dict[str, str]:
    """Each file's version, by a name that stays the same if the working directory is moved."""
    versions = {}
    for path, then in stamps.items():
        now, here = _stamp(path), Path.cwd()
        if then and not now:
            continue  # It was the code's own temporary file.
        name = path.relative_to(here) if path.is_relative_to(here) else path
        versions[name.as_posix()] = _version(path, now) if now == then else CHANGING
    return versions


def current_version(name: str) -> str:
    """A digest of the file's contents, or `MISSING`."""
    path = Path(name).absolute()
    return _version(path, _stamp(path))


@functools.lru_cache(maxsize=4096)
def _version(path: Path, stamp: Stamp) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return MISSING


def _stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int):
        return
    sources, for_simlab = _users_callers()
    if not sources or not (path := _data_path(os.fsdecode(arguments[0]))):
        return
    if arguments[2] & (os.O_WRONLY | os.O_CREAT):
        if for_simlab:  # Its own log or cache is an output, even if it reads that too.
            _written.add(path)
            for stamps in (_in_this_study, *list(_by_source.values())):
                stamps.pop(path, None)
    elif path not in _written:
        stamp = _stamp(path)
        for source in sources:
            _by_source.setdefault(source, {})[path] = stamp
        # The code's own threads have no frame of simlab's below them.
        if for_simlab or threading.current_thread() is not threading.main_thread():
            _in_this_study[path] = stamp


def _users_callers() -> tuple[set[Path], bool]:
    """The user's source files that are opening a file, and whether simlab called them."""
    sources: set[Path] = set()
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name in ("_users_callers", "_on_event"):
        frame = frame.f_back
    while frame:
        file = frame.f_code.co_filename
        if file.startswith("<frozen importlib") and not sources:
            break  # A module is being loaded, or a library is reading its own settings.
        if (source := _source_file(file)) == _SIMLAB:
            return sources, True
        if source:
            sources.add(source)
        frame = frame.f_back
    return sources, False


@functools.cache
def _source_file(name: str) -> Path | None:
    """The path of a user's file, `_SIMLAB` for any of simlab's, and None for a library's."""
    path = Path(name).absolute()
    if path.is_relative_to(_SIMLAB):
        return _SIMLAB
    return None if name.startswith("<frozen") or is_installed(path) else path


def _data_path(name: str) -> Path | None:
    """The file's full path, unless it is code, a library's, or no ordinary file."""
    if name.endswith(_COMPILED_CODE) or name.startswith(_SYSTEM_FOLDERS):
        return None
    try:
        path = Path(name).absolute()
        is_special = path.exists() and not path.is_file()
    except OSError:
        return None
    return None if is_special or is_installed(path) else path
