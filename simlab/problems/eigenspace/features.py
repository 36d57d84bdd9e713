"""Finding the parts, estimators, shortcuts, solvers and bounds, so that none has to be listed."""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

Kind = TypeVar("Kind")

FEATURES = ("incomplete", "svd")
"""The folders that add to the core. Each names its files or subfolders as the core does."""


def found_in(folder: str, kind: Callable[..., Kind]) -> tuple[type[Kind], ...]:
    """The concrete subclasses of `kind` in a folder of the core, and in each feature's own.

    For "model.losses" these are the files of `model/losses/`, and `svd/losses.py`.
    """
    return _subclasses(folder, kind)


@functools.cache
def _subclasses(folder: str, kind: Any) -> tuple[Any, ...]:
    places = [folder, *(f"{feature}.{folder.rpartition('.')[2]}" for feature in FEATURES)]
    return tuple(
        value
        for place in places
        for name in _modules(f"{__package__}.{place}")
        for value in vars(import_module(name)).values()
        if inspect.isclass(value) and value.__module__ == name
        if issubclass(value, kind) and not inspect.isabstract(value)
    )


def _modules(place: str) -> list[str]:
    """The module of this name, or those in the folder. Kernels are left out, as they load numba."""
    spec = find_spec(place)
    if spec is None or spec.submodule_search_locations is None:
        return [place] if spec else []
    files = pkgutil.iter_modules(spec.submodule_search_locations, f"{place}.")
    return [file.name for file in files if not file.ispkg and not file.name.endswith("_kernel")]
