"""Reproducible randomness for users' code, whichever generator it draws from.

Seeding the global generators of NumPy and Python, and those that the code keeps for itself, is slow
and needs a lock. Most code never touches them, so a chunk first runs unseeded. If their state has
moved after its first replicate or its last, the chunk runs again, seeded and alone among threads.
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
from simlab.users.own_generators import Generator, generators_of, reseed, restore, state_of

Value = TypeVar("Value")
_State = tuple[bytes, tuple[Any, ...]]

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
    return _reproducibly(chunk, code, replicate, purpose, chunk.listed)


def whole_chunk(chunk: Chunk, code: UserCode, run: Callable[[Chunk], Value]) -> Value:
    """`run(chunk)`, for a user's class that draws all the chunk's replicates at once."""
    tried = False

    def attempt(_: int) -> Value:
        nonlocal tried
        if tried:
            chunk.memo.clear()  # It holds the unseeded draws.
        tried = True
        return run(chunk)

    return _reproducibly(Chunk(chunk.address, 1), code, attempt, "model", lambda f: [f(0)])[0]


def _reproducibly(
    chunk: Chunk,
    code: UserCode,
    replicate: Callable[[int], Value],
    purpose: str,
    listed: Callable[[Callable[[int], Value]], list[Value]],
) -> list[Value]:
    before, known_as = None, code.name + code.version
    own = generators_of(code.target)

    def unseeded(position: int) -> Value:
        if position == 1 and _state(own) != before:
            raise ReplicateFailed(position, "it draws from a generator that was not seeded")
        return replicate(position)

    if known_as not in _draws_globally and chunk.only is None:
        with _unseeded():
            before = _state(own)
            try:
                values = listed(unseeded)
                if _state(own) == before:
                    return values
            except ReplicateFailed:
                if _state(own) == before:
                    raise
    seeds = chunk.rng("global", purpose).integers(2**32, size=chunk.size).tolist()

    def seeded(position: int) -> Value:
        seed(seeds[position])
        if known_as in _draws_globally:
            return replicate(position)
        # Another thread may have moved the state earlier, so check that this code does.
        fresh, value = _state(own), replicate(position)
        if _state(own) != fresh:
            _draws_globally.add(known_as)
        return value

    with seeding(own, before) as seed:
        return listed(seeded)


@contextmanager
def seeding(own: list[Generator], before: _State | None = None) -> Iterator[Callable[[int], None]]:
    """Give a function that seeds the global generators and these, and put them back afterwards."""

    def seed(value: int) -> None:
        np.random.seed(value)  # noqa: NPY002
        random.seed(value)
        for count, generator in enumerate(own, 1):
            reseed(generator, value + count * 2**32)

    with _alone():
        before = before or _state(own)
        try:
            yield seed
        finally:
            numpys, *others = pickle.loads(before[0])
            for generator, state in zip(own, others, strict=True):
                restore(generator, state)
            np.random.set_state(numpys)  # noqa: NPY002
            random.setstate(before[1])


def generators(chunk: Chunk, purpose: str) -> Callable[[int], np.random.Generator]:
    """A function from a position to its own stream, ten times quicker than `chunk.rng`.

    It resets one generator, so each call ends the stream of the call before.
    """
    rng = chunk.rng(purpose)
    words = rng.integers(2**64, size=(chunk.size, 4), dtype=np.uint64)
    state: Any = rng.bit_generator.state
    seeds = _ReplicateSeeds(0)
    rng = type(rng)(np.random.SFC64(seeds))

    def at(position: int) -> np.random.Generator:
        seeds.words, seeds.parent = words[position], None
        state["state"]["state"] = words[position]
        rng.bit_generator.state = state
        return rng

    return at


class _ReplicateSeeds(np.random.SeedSequence):
    """Spawns from the current replicate's `words`, whatever other replicates have spawned."""

    words: Any = 0
    parent: np.random.SeedSequence | None = None

    def spawn(self, n_children: int) -> list[Any]:
        self.parent = self.parent or np.random.SeedSequence(self.words)
        return self.parent.spawn(n_children)


def _state(own: list[Generator]) -> _State:
    numpys = np.random.get_state(legacy=False)  # noqa: NPY002
    return pickle.dumps([numpys, *map(state_of, own)]), random.getstate()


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
