"""Finding and seeding the random generators that users' code keeps, as in a module's `RNG`."""

import functools
import inspect
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from simlab.base.folders import is_installed

Generator = np.random.Generator | np.random.RandomState | random.Random

# A longer list or dictionary holds data, and looking through it for each chunk would be slow.
_MOST_ENTRIES = 64


def generators_of(target: Any) -> list[Generator]:
    """The generators in the globals, closures, defaults and attributes that the code reaches."""
    found: list[Generator] = []
    seen, waiting = {}, [target]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if not isinstance(value, Generator):
            waiting.extend(_reached_from(value))
        elif not isinstance(value, random.SystemRandom):
            found.append(value)
    return found


def state_of(generator: Generator) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate()


def restore(generator: Generator, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.setstate(state)


def reseed(generator: Generator, seed: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(seed)
    else:
        kind = getattr(np.random, state_of(generator)["bit_generator"])
        restore(generator, kind(seed).state)


def _reached_from(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple | dict):
        entries = value.values() if isinstance(value, dict) else value
        return entries if len(entries) <= _MOST_ENTRIES else ()
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if inspect.ismethod(value) or inspect.isbuiltin(value):
        return value.__self__, getattr(value, "__func__", None)
    if inspect.isfunction(value):
        return _used_by(value)
    if inspect.isclass(value):
        return () if _is_library(value) else [*vars(value).values(), *value.__bases__]
    if inspect.ismodule(value):
        return ()
    if _is_library(type(value)):
        return [_attribute(value, "random_state")]  # As SciPy's distributions have.
    return [type(value), *(_attribute(value, "__dict__") or {}).values()]


def _used_by(function: Any) -> Iterator[Any]:
    yield vars(function)  # With what a decorator has wrapped.
    if _is_installed(function.__code__.co_filename):
        return
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The enclosing function has not set this variable.
            continue
    names = list(_names(function.__code__))
    for name in names:
        yield (value := function.__globals__.get(name))
        if inspect.ismodule(value) and not _is_library(value):
            yield from map(vars(value).get, names)


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names, with those of the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(kind: Any) -> bool:
    """Whether a class or a module is built in or installed."""
    module = inspect.getmodule(kind)
    if module is None or module.__name__ == "__main__":
        return False
    file = getattr(module, "__file__", None)
    return file is None or _is_installed(file)


@functools.cache
def _is_installed(file: str) -> bool:
    return is_installed(Path(file))


def _attribute(value: Any, name: str) -> Any:
    """An attribute or None, without asking a `__getattr__`, which could do anything."""
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return None
