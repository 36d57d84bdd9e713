"""What produced a number: the code, the libraries and the machine."""

import functools
import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from simlab.base.digest import digest
from simlab.base.usercode import UserCode
from simlab.study.grid import is_list

_NUMERICAL_LAYERS = ("base", "groups", "inequalities", "montecarlo", "problems")
_LIBRARIES = ("simlab", "numpy", "scipy", "numba", "scikit-learn", "joblib", "pandas", "pyarrow")


def algorithm_version(model: str | UserCode) -> str:
    """Changes with any source that a number depends on, so that stale work is never reused."""
    return digest(source_version(), getattr(model, "version", None))[:16]


@functools.cache
def source_version(*further_layers: str) -> str:
    package, layers = Path(__file__).parents[1], _NUMERICAL_LAYERS + further_layers
    files = sorted(path for layer in layers for path in (package / layer).rglob("*.py"))
    return digest([path.read_text(encoding="utf-8") for path in files])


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
