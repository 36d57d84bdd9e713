"""numba kernels, with a disk cache that cannot go stale and whose faults cost only time.

numba's cache notices an edit to a kernel's own file, but not to a callee in another. So each file's
kernels are cached in a folder that is named for all the source that they are compiled from.
"""

import functools
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core.registry import CPUDispatcher
from platformdirs import user_cache_dir

from simlab.base.digest import digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Without `forceinline`, the process that compiles a kernel calls another copy of its callees than
# those that load it do. The copies order their sums differently, so the last bits would differ.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "forceinline": True}
_REORDERED = ("reassoc", "contract", "nsz")
_versions: dict[str, str] = {}
_choosing_folder = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. Import other files' kernels and constants by name."""
    return _cached_kernel(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered and fused, so that its loops use SIMD."""
    return _cached_kernel(function, fastmath=set(_REORDERED))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """What `numba.njit` returns, but it compiles again where its cache fails."""

    def compile(self, signature: tuple[Any, ...]) -> Any:
        # A damaged file fails the first attempt, and a full disk may fail the second. numba keeps
        # the code that it could not save, so the third needs no disk.
        for _ in range(2):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                compiled = super().compile(signature)
                # Processes that save at once can leave one signature's code under another's name.
                if tuple(signature) in self.signatures:
                    return compiled
            self.discard_cache()
        return super().compile(signature)

    def discard_cache(self) -> None:
        if folder := self.stats.cache_path:
            for file in Path(folder).glob(f"*.{self.py_func.__name__}-*.nb[ic]"):
                with suppress(OSError):
                    file.unlink()


def _cached_kernel(function: Function, **options: Any) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("simlab")
    folder = Path(root, _machine(), _module_version(function))
    compiled = _Kernel(function, targetoptions=_OPTIONS | options)
    # numba reads this setting only while caching is enabled, so users' code keeps its own cache.
    with _choosing_folder, suppress(RuntimeError):  # Raised if no folder at all is writable.
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = users_folder
    if not Path(compiled.stats.cache_path or "").is_relative_to(folder):
        # Ours is not writable, and the folder that numba falls back on could go stale.
        compiled = _Kernel(function, targetoptions=_OPTIONS | options)
    return cast(Function, compiled)


@functools.cache
def _machine() -> str:
    processor = numba.config.CPU_NAME or llvm.get_host_cpu_name()
    return f"{processor}-{digest(sys.version, numba.__version__, np.__version__)[:8]}"


def _module_version(function: Callable[..., Any]) -> str:
    """A digest of the function's file, and of the kernels and constants that the file imports."""
    module = function.__module__
    if module not in _versions:
        values = list(function.__globals__.values())
        imported = {value.__module__ for value in values if isinstance(value, _Kernel)}
        callees = [_versions.get(name) for name in sorted(imported)]
        numbers = [repr(value) for value in values if isinstance(value, int | float | np.number)]
        tables = [value.tobytes() for value in values if isinstance(value, np.ndarray)]
        source = Path(function.__code__.co_filename).read_bytes()
        _versions[module] = digest(source, callees, numbers, tables, _OPTIONS, _REORDERED)[:16]
    return _versions[module]
