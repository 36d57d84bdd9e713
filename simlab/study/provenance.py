"""What produced a number: the code, the libraries and the machine."""

import functools
import platform
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from simlab.study.request.grid import is_list
from simlab.study.versions import source_version

_LIBRARIES = ("simlab", "numpy", "scipy", "numba", "scikit-learn", "joblib", "pandas", "pyarrow")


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
