"""Writing into a user's folder, where only what simlab wrote may be replaced."""

import os
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

from simlab.base.errors import BadInput


def refuse_foreign(paths: Iterable[Path], is_ours: Callable[[Path], bool]) -> None:
    """Raise `BadInput` if one of these files exists and simlab did not write it."""
    taken = [path for path in paths if os.path.lexists(path)]
    if foreign := [str(path) for path in taken if not (path.is_file() and is_ours(path))]:
        them = "it" if len(foreign) == 1 else "them"
        raise BadInput(
            f"simlab would replace {', '.join(foreign)}, but did not write {them}, or someone has "
            f"edited {them} since. Move {them} away, or choose another folder."
        )


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that readers see either the old content or the new.

    The temporary file's name starts with a dot, so Parquet dataset readers skip it.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
