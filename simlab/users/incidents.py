"""Noting the replicates in which a user's estimator warned, or needed its fallback."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import FELL_BACK, WARNED
from simlab.montecarlo.streams import Chunk

_LONGEST_MESSAGE = 200


class Incident(NamedTuple):
    """What one call raised, and the first warning that it gave. Each is empty if there is none."""

    failure: str = ""
    warning: str = ""


_incidents: ContextVar[dict[int, Incident]] = ContextVar("incidents")
_heard: ContextVar[list[str]] = ContextVar("heard")
_needed: ContextVar[frozenset[int] | None] = ContextVar("needed", default=None)
_listening, _listeners, _hook = threading.Lock(), 0, ExitStack()


@contextmanager
def noting_incidents() -> Iterator[dict[int, Incident]]:
    """Collect, by replicate, what `note` is told in this thread meanwhile."""
    token = _incidents.set({})
    try:
        yield _incidents.get()
    finally:
        _incidents.reset(token)


def note(chunk: Chunk, incidents: list[Incident]) -> None:
    """A replicate's first call counts. Later ones serve a control or a tilt, on other data."""
    noted = _incidents.get({})
    for replicate, incident in enumerate(incidents, chunk.start):
        noted.setdefault(replicate, incident)


def incident_columns(chunk: Chunk, noted: dict[int, Incident]) -> dict[str, Floats]:
    """For each kind that occurred, 1 where it did. The column's name ends in its first message."""
    columns = {}
    if any(map(any, noted.values())):
        incidents = (noted.get(chunk.start + at, Incident()) for at in range(chunk.size))
        for prefix, messages in zip((FELL_BACK, WARNED), zip(*incidents, strict=True), strict=True):
            if first := next(filter(None, messages), ""):
                name = prefix + " ".join(first.split())[:_LONGEST_MESSAGE]
                columns[name] = np.array(list(map(bool, messages)), float)
    return columns


@contextmanager
def standing_in(failed: Iterable[int]) -> Iterator[None]:
    """Have a fallback of the user's called only at these positions of the chunk.

    Elsewhere it would waste time, and might fail where nobody needs it.
    """
    earlier = _needed.get()
    token = _needed.set(frozenset(failed) if earlier is None else earlier.intersection(failed))
    try:
        yield
    finally:
        _needed.reset(token)


@contextmanager
def needed_positions() -> Iterator[frozenset[int] | None]:
    """Where to call the user's code, or None for everywhere. What it calls in turn is not bound."""
    needed, token = _needed.get(), _needed.set(None)
    try:
        yield needed
    finally:
        _needed.reset(token)


@contextmanager
def hearing_warnings() -> Iterator[list[str]]:
    """List this thread's warnings in place of showing them. The user's own filters still apply.

    Python's `catch_warnings` holds for all threads, so the first listener enters it for the rest.
    """
    global _listeners
    with _listening:
        if not _listeners:
            _hook.enter_context(_diverted())
        _listeners += 1
    token = _heard.set([])
    try:
        yield _heard.get()
    finally:
        _heard.reset(token)
        with _listening:
            _listeners -= 1
            if not _listeners:
                _hook.close()


@contextmanager
def _diverted() -> Iterator[None]:
    shown = warnings.showwarning

    def hear(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if (heard := _heard.get(None)) is None:
            shown(message, category, *place, **more)
        else:
            heard.append(f"{category.__name__}: {message}")

    with warnings.catch_warnings():
        # The other actions show a line's warning only once, which would undercount it.
        warnings.filters = [each for each in warnings.filters if each[0] in ("error", "ignore")]
        warnings.simplefilter("always", append=True)
        warnings.showwarning = hear
        yield
