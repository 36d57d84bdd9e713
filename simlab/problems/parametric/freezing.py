"""Calling users' code that builds SciPy distributions, without paying for them.

`stats.binom(10, theta)` takes half a millisecond, nearly all of it to format docstrings. A solver
makes many thousands. Inside `deferred()` that call only records its arguments, so that the
arguments of many θ can be stacked and given to SciPy at once.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

_PATCHING = threading.RLock()


class Deferred:
    """A distribution's family and arguments. Any other use builds the distribution itself."""

    def __init__(self, freeze: Callable[..., Any], dist: Any, *args: Any, **kwds: Any) -> None:
        self.freeze, self.dist, self.args, self.kwds = freeze, dist, args, kwds
        # The user may fill the same array or list again for the next θ.
        self.values = [
            np.array(value) if isinstance(value, np.ndarray | list | tuple) else value
            for value in (*args, *kwds.values())
        ]

    @functools.cached_property
    def built(self) -> Any:
        named = dict(zip(self.kwds, self.values[len(self.args) :], strict=True))
        return self.freeze(self.dist, *self.values[: len(self.args)], **named)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "built":
            raise AttributeError(name)
        return getattr(self.built, name)


@contextmanager
def deferred() -> Iterator[None]:
    """Within this block, freezing a common SciPy distribution returns a `Deferred`."""
    from scipy import stats

    with _PATCHING, ExitStack() as undo:
        for family, name in (
            (stats.rv_continuous, "freeze"),
            (stats.rv_discrete, "freeze"),
            (type(stats.multinomial), "__call__"),
            (type(stats.multivariate_normal), "__call__"),
        ):
            original = getattr(family, name)
            undo.callback(setattr, family, name, original)
            setattr(family, name, _recorder(original))
        yield


def _recorder(freeze: Callable[..., Any]) -> Callable[..., Deferred]:
    return lambda dist, *args, **kwds: Deferred(freeze, dist, *args, **kwds)
