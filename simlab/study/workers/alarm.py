"""Interrupting a call that has passed its time limit."""

import signal
import threading
import time
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

# An interrupted import or compilation leaves a library broken for the rest of the process's life.
LOADERS = ("importlib", "numba")
LONGEST_LOAD_SECONDS = 60.0
TICK_SECONDS = 0.05


class OutOfTime(BaseException):
    """Not an Exception, so that users' code cannot swallow it."""


class Alarm:
    """The clock of one call. Under a limit, it leaves out the ticks that find code being loaded."""

    def __init__(self, limit: float | None) -> None:
        self._limit = limit
        self._start = self._last_tick = time.perf_counter()
        self._loading = 0.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start - self._loading

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the function. Without signals, the limit is checked between chunks only."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        if (limit := self._limit) is None or not in_main_thread or not hasattr(signal, "SIGALRM"):
            return function(*arguments)

        def tick(_: int, frame: FrameType | None) -> None:
            before, self._last_tick = self._last_tick, time.perf_counter()
            if self._loading < LONGEST_LOAD_SECONDS and _is_loading(frame):
                self._loading += self._last_tick - before
            elif self.seconds >= limit:
                raise OutOfTime
            signal.setitimer(signal.ITIMER_REAL, TICK_SECONDS)

        previous = signal.signal(signal.SIGALRM, tick)
        try:
            signal.setitimer(signal.ITIMER_REAL, min(max(limit, 1e-3), TICK_SECONDS))
            return function(*arguments)
        finally:
            signal.signal(signal.SIGALRM, lambda *_: None)  # A last tick would set the timer again.
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)


def _is_loading(innermost: FrameType | None) -> bool:
    """Whether the timed call is inside a loader. The frames outside that call do not count."""
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_code is Alarm.call.__code__:
            break
        if str(frame.f_globals.get("__name__")).partition(".")[0] in LOADERS:
            return True
    return False
