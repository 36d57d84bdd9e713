"""numba kernels, with a disk cache that cannot go stale."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_dir

from simlab.base.digest import digest

Function = TypeVar("Function", bound=Callable[..., Any])

_versions: dict[str, str] = {}


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. Import other files' kernels by name.

    numba's own cache misses an edit to a callee in another file. So each module is cached in a
    folder named after its source and that of every kernel that it imports.
    """
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered and fused, so that its loops use SIMD."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: Function, **options: Any) -> Function:
    module = function.__module__
    if module not in _versions:
        imported = {
            value.__module__
            for value in function.__globals__.values()
            if numba.extending.is_jitted(value)
        }
        callees = [_versions.get(name) for name in sorted(imported)]
        _versions[module] = digest(Path(function.__code__.co_filename).read_bytes(), callees)

    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    configured = numba.config.CACHE_DIR
    folder = Path(configured or user_cache_dir("simlab"), _versions[module])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return cast(Function, compiled)  # With nowhere to write, compile in every process.
    if os.access(folder, os.W_OK):
        numba.config.CACHE_DIR = str(folder)
        compiled.enable_caching()
        numba.config.CACHE_DIR = configured
    return cast(Function, compiled)
