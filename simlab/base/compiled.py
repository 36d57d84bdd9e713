"""numba kernels, with a disk cache that cannot go stale and whose faults cost only time."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, runtime, serialize
from platformdirs import user_cache_dir

from simlab.base.digest import digest
from simlab.base.outputs import write_atomically

Function = TypeVar("Function", bound=Callable[..., Any])

_CHECKSUM_BYTES = 32
_versions: dict[str, str] = {}


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. Import other files' kernels by name."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered and fused, so that its loops use SIMD."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


def _module_version(function: Callable[..., Any]) -> str:
    """A digest of the function's file, and of the kernels and constants that the file imports."""
    module = function.__module__
    if module not in _versions:
        names = function.__globals__
        imported = {
            value.__module__ for value in names.values() if numba.extending.is_jitted(value)
        }
        callees = [_versions.get(name) for name in sorted(imported)]
        constants = [repr(value) for value in names.values() if isinstance(value, int | float)]
        source = Path(function.__code__.co_filename).read_bytes()
        _versions[module] = digest(module, source, callees, constants)
    return _versions[module]


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One checksummed file for each kernel, signature and kind of processor.

    numba's own cache misses an edit to a callee in another file, fails on a full disk or a damaged
    file, and has an index on which processes race.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._version = _module_version(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature, context).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        # Loading needs only numba's allocator. Its whole compiler takes far longer to import.
        runtime.rtsys.initialize(context)
        try:
            return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        except (ImportError, AttributeError):
            return None  # It names code that has moved since.

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return  # It holds addresses of this process.
        payload = serialize.dumps(result._reduce())
        path = self._path(signature, result.target_context)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any, context: Any) -> Path:
        function = self._function
        machine = digest(
            context.codegen().magic_tuple(), sys.version, numba.__version__, np.__version__
        )
        enclosed = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        name = digest(self._version, function.__code__.co_firstlineno, str(signature), enclosed)
        root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("simlab")
        return Path(root, machine[:16], f"{function.__name__}-{name}")
