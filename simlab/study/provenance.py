"""What produced a number: the code, the libraries and the machine."""

import functools
import platform
import re
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from simlab.base.digest import digest
from simlab.study.request.grid import is_list

_PACKAGE = Path(__file__).parents[1]
_SHARED = ("base", "montecarlo", "users")
_NUMERICAL_LAYERS = (*_SHARED, "groups", "inequalities", "problems")
# A layer, or one problem's folder or shared file, as an import names it.
_IMPORTED = re.compile(r"(?:from|import) simlab\.(problems\.\w+|\w+)(?: import \(?([\w, \n]+))?")
_LIBRARIES = ("simlab", "numpy", "scipy", "numba", "scikit-learn", "joblib", "pandas", "pyarrow")


@functools.cache
def problem_version(kind: type | None) -> str:
    """A digest of the source of a built-in problem's folder, and of the layers that it imports.

    A user's problem, given as None, may import anything, so it gets the digest of all the layers.
    """
    if kind is None:
        return source_version()[:16]
    texts: dict[str, str] = {}
    waiting = [*_SHARED, ".".join(kind.__module__.split(".")[1:3])]
    while waiting:
        if (part := waiting.pop()) not in texts:
            texts[part] = _texts(part)
            for found, names in _IMPORTED.findall(texts[part]):
                inner = [f"problems.{name}" for name in re.findall(r"\w+", names)]
                if found.partition(".")[0] in _NUMERICAL_LAYERS:
                    waiting += inner if found == "problems" else [found]
    return digest({part: own.encode() for part, own in texts.items() if own})[:16]


@functools.cache
def source_version(*further_layers: str) -> str:
    """A digest of all the source that a number can depend on, and of any further layers."""
    return digest([_texts(layer).encode() for layer in _NUMERICAL_LAYERS + further_layers])


@functools.cache
def _texts(part: str) -> str:
    path = _PACKAGE.joinpath(*part.split("."))
    files = [*sorted(path.rglob("*.py")), *path.parent.glob(f"{path.name}.py")]
    return "\0".join(file.read_text(encoding="utf-8") for file in files)


@functools.cache
def environment() -> dict[str, Any]:
    versions = {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }
    return {
        "versions": versions | {"python": platform.python_version()},
        "source": source_version()[:16],
        "machine": f"{platform.system()} {platform.machine()}",
    }


def plain(value: Any) -> Any:
    """Settings as JSON values, for the record."""
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if is_list(value):
        return [plain(entry) for entry in value]
    if isinstance(value, str | int | float | None):
        return value
    return getattr(value, "__name__", str(value))
