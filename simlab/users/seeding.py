"""Reproducible randomness for users' code, whichever generator it draws from.

Seeding the global generators of NumPy and Python for each replicate is slow, and needs a lock. Most
code never touches them, so a chunk first runs unseeded. If their state then turns out to have
moved, the chunk runs again, seeded and alone among the threads.
"""

import pickle
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from simlab.base.errors import ReplicateFailed
from simlab.base.usercode import UserCode
from simlab.montecarlo.streams import Chunk

Value = TypeVar("Value")

_turn = threading.Condition()
_unseeded_threads: set[int] = set()
_draws_globally: set[str] = set()


def each_replicate(
    chunk: Chunk, code: UserCode, replicate: Callable[[int], Value], purpose: str = "estimator"
) -> list[Value]:
    """List `replicate(position)`, which calls `code`, over the chunk.

    As in `Chunk.each`, a failure is reported with its replicate. A position may run twice, so
    `replicate` must have no side effects. Each `purpose` gets its own global seeds.
    """
    before, known_as = None, code.name + code.version
    if known_as not in _draws_globally and chunk.only is None:
        with _unseeded():
            before = _state()
            try:
                values = chunk.listed(replicate)
                if _state() == before:
                    return values
            except ReplicateFailed:
                if _state() == before:
                    raise
    seeds = chunk.rng("global", purpose).integers(2**32, size=chunk.size).tolist()

    def seeded(position: int) -> Value:
        np.random.seed(seeds[position])  # noqa: NPY002
        random.seed(seeds[position])
        if known_as in _draws_globally:
            return replicate(position)
        # Another thread may have moved the state earlier, so check that this code does.
        fresh, value = _state(), replicate(position)
        if _state() != fresh:
            _draws_globally.add(known_as)
        return value

    with _alone():
        before = before or _state()
        try:
            return chunk.listed(seeded)
        finally:
            np.random.set_state(pickle.loads(before[0]))  # noqa: NPY002
            random.setstate(before[1])


def generators(chunk: Chunk, purpose: str) -> Callable[[int], np.random.Generator]:
    """A function from a position to its own stream, ten times quicker than `chunk.rng`.

    It resets one generator, so each call ends the stream of the call before.
    """
    rng = chunk.rng(purpose)
    words = rng.integers(2**64, size=(chunk.size, 4), dtype=np.uint64)
    state: Any = rng.bit_generator.state

    def at(position: int) -> np.random.Generator:
        state["state"]["state"] = words[position]
        rng.bit_generator.state = state
        return rng

    return at


def _state() -> tuple[bytes, tuple[Any, ...]]:
    return pickle.dumps(np.random.get_state(legacy=False)), random.getstate()  # noqa: NPY002


@contextmanager
def _unseeded() -> Iterator[None]:
    """A shared lock: any number of threads may hold it, but not while one holds `_alone`."""
    with _turn:
        entering = {threading.get_ident()} - _unseeded_threads
        _unseeded_threads.update(entering)
    try:
        yield
    finally:
        with _turn:
            _unseeded_threads.difference_update(entering)
            _turn.notify_all()


@contextmanager
def _alone() -> Iterator[None]:
    with _turn:
        # One user's function may run inside another's loop, and must not wait for itself.
        leaving = {threading.get_ident()} & _unseeded_threads
        _unseeded_threads.difference_update(leaving)
        _turn.wait_for(lambda: not _unseeded_threads)
        try:
            yield
        finally:
            _unseeded_threads.update(leaving)
            _turn.notify_all()
