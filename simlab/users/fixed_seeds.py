"""Noticing a fixed seed in users' code that draws data, which would freeze what should vary.

The output cannot show it: `X + default_rng(0).normal(size=X.shape)` is a function of X alone, and
so is rounding. So a few calls are watched, as a debugger would, for the generators that they make.
"""

import gc
import pickle
import random
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from simlab.base.errors import ReplicateFailed
from simlab.montecarlo.streams import Chunk, stream
from simlab.users.own_generators import Generator, generators_of, state_of
from simlab.users.seeding import seeding

FIXED_SEED = (
    "uses a fixed seed, so every replicate would get the same random numbers. Draw from a "
    "parameter rng, and pass it on as random_state=rng. If some draws are meant to stay fixed, "
    "make them once: outside the function, or in one with @functools.cache"
)

# A seed that comes up so many times in a row was not drawn at random.
_LOOKS = 64
# Finding the owner of a seed means a pass over all of Python's objects.
_MOST_SEARCHES = 4
_SOURCES = Generator | np.random.BitGenerator | np.random.SeedSequence

_cleared: WeakValueDictionary[int, Any] = WeakValueDictionary()

Draw = Callable[[np.random.Generator], Any]


def require_no_fixed_seed(chunk: Chunk, part: Any, name: str, target: Any, draw: Draw) -> None:
    """Fail the chunk if a part of a model has a fixed seed. Each `part` is watched only once."""
    if id(part) not in _cleared:
        if has_fixed_seed(target, draw):
            raise ReplicateFailed(chunk.start, f"{name} {FIXED_SEED}")
        _cleared[id(part)] = part


def has_fixed_seed(target: Any, draw: Draw) -> bool:
    """Whether `draw(rng)`, which calls the user's `target`, has a generator that ignores `rng`.

    >>> def fixed(rng):
    ...     return rng.random() + np.random.default_rng(0).random()
    >>> def derived(rng):
    ...     return np.random.default_rng(rng.integers(1000)).random()
    >>> has_fixed_seed(fixed, fixed), has_fixed_seed(derived, derived)
    (True, False)
    """
    own, watcher = generators_of(target), _Watcher()
    recurring: set[bytes] = set()
    with seeding(own) as seed:
        for look in range(_LOOKS):
            seed(look)
            made = watcher.made_by(draw, stream("look for a fixed seed", look))
            shared = [np.random.get_state(), random.getstate()]  # noqa: NPY002
            states = set(map(pickle.dumps, [*shared, *map(_state, [*own, *made])]))
            recurring = recurring & states if look else states
            if not recurring:
                return False
    return True


class _Watcher:
    """Collects the generators and seeds that pass through Python's functions."""

    def __init__(self) -> None:
        self.seen: dict[int, Any] = {}
        self.searches = 0

    def made_by(self, draw: Draw, rng: np.random.Generator) -> list[Any]:
        """Those of this call that no earlier call had."""
        earlier, debugger, self.searches = len(self.seen), sys.gettrace(), 0
        sys.settrace(self._trace)
        try:
            with suppress(Exception):  # The replicate that meets a failure reports it.
                draw(rng)
        finally:
            sys.settrace(debugger)
        return list(self.seen.values())[earlier:]

    def _trace(self, frame: FrameType, event: str, returned: Any) -> Any:
        frame.f_trace_lines = False
        if event == "return":
            for value in [returned, *frame.f_locals.values()]:
                # A decorator holds its function's arguments in a tuple.
                for entry in value[:2] if type(value) is tuple else [value]:
                    self._note(entry)
        return self._trace

    def _note(self, value: Any) -> None:
        kind = type(value)
        if not issubclass(kind, _SOURCES) or kind is random.SystemRandom or id(value) in self.seen:
            return
        self.seen[id(value)] = value
        # `RandomState(0).randn()` shows only a long seed from the system, which its bit generator
        # then discards.
        entropy = value.entropy if kind is np.random.SeedSequence else None
        if isinstance(entropy, int) and entropy > 2**64 and self.searches < _MOST_SEARCHES:
            self.searches += 1
            for owner in gc.get_referrers(value):
                self._note(owner)


def _state(source: Any) -> Any:
    if isinstance(source, np.random.SeedSequence):
        return source.pool
    if isinstance(source, np.random.BitGenerator):
        return source.state
    return state_of(source)
