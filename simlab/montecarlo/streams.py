"""Randomness with an address: the seed, the law of the data, the chunk and the purpose."""

import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadOutput, ReplicateFailed, Unsupported
from simlab.base.returned import real_array

Value = TypeVar("Value")

# The kernel repays its call from _FEW numbers on, and the loading of numba after _MANY in all.
_FEW, _MANY = 2**11, 2**25


class _Stream(np.random.Generator):
    """NumPy's generator, with a quicker way to the very same standard normal numbers."""

    drawn: ClassVar[int] = 0

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if size is None or dtype is not np.float64 or out is not None:
            return super().standard_normal(size, dtype, out)
        values = np.empty(size)
        _Stream.drawn += values.size
        if values.size < _FEW or ("numba" not in sys.modules and _Stream.drawn < _MANY):
            return super().standard_normal(out=values)
        from simlab.montecarlo.ziggurat import fill_normal

        # Users' threads may share a generator, and must not start from the same state.
        with self.bit_generator.lock:
            state: Any = self.bit_generator.state
            fill_normal(state["state"]["state"], values.reshape(-1))
            self.bit_generator.state = state
        return values


def stream(*address: Any) -> np.random.Generator:
    """The generator at an address. Different addresses give independent draws."""
    return _Stream(np.random.SFC64(int(digest(*address), 16)))


@dataclass(frozen=True)
class Chunk:
    """A batch of replicates to simulate, and the source of all their randomness.

    Attributes
    ----------
    address
        Names the draws. It never depends on the estimator, so comparisons are paired.
    size
        The number of replicates.
    tuning
        What the simulation's `tune` returned.
    start
        The number of replicates in earlier chunks.
    only
        When one replicate is replayed, its position in this chunk.
    needed
        If a run ends within this chunk, how many of its replicates count. The draws are those of
        the whole chunk, and the columns may hold any numbers at the other positions.

    Examples
    --------
    >>> chunk = Chunk("example", 3)
    >>> chunk.rng("noise").random() == chunk.rng("noise").random() != chunk.rng("truth").random()
    True
    """

    address: Any
    size: int
    tuning: Mapping[str, Any] = field(default_factory=dict)
    start: int = 0
    only: int | None = None
    memo: dict[Hashable, Any] = field(default_factory=dict)
    needed: int | None = None

    def rng(self, *purpose: str | int) -> np.random.Generator:
        """A new generator, at the start of this chunk's stream for the purpose."""
        return stream(self.address, *purpose)

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute once for all the estimators and cells that run on these draws.

        The value must follow from the route's law and the key alone. Never write to it.
        """
        if key not in self.memo:
            self.memo[key] = compute()
        value: Value = self.memo[key]
        return value

    def each(self, replicate: Callable[[int], Any]) -> Floats:
        """Stack `replicate(i)` over the chunk. Call users' code in here: a failure is then
        reported with its replicate, which can be replayed alone.

        A replay or a run's end skips some positions, so draw from `rng(purpose, i)` inside.
        """
        return np.array(self.listed(lambda position: real_array(replicate(position))))

    def listed(self, replicate: Callable[[int], Value]) -> list[Value]:
        """As `each`, for values of any kind."""
        if self.only is not None:
            return [replicate(self.only)] * self.size
        results = []
        for position in range(self.needed or self.size):
            try:
                results.append(replicate(position))
            except Unsupported:
                raise
            except (Exception, SystemExit) as error:
                kind = "" if isinstance(error, BadOutput) else f"{type(error).__name__}: "
                raise ReplicateFailed(self.start + position, f"{kind}{error}") from error
        return results + results[-1:] * (self.size - len(results))


@dataclass(frozen=True)
class Pilot:
    """Draws for tuning, independent of those that measure the risk.

    `rtol` and `reps` give the precision asked for: one of them is set if the simulation has
    `tunes_to_precision`, and neither otherwise.
    """

    address: Any
    rtol: float | None = None
    reps: int | None = None

    def chunk(self, label: str | int, size: int, tuning: Mapping[str, Any] | None = None) -> Chunk:
        """The same label and size give the same draws."""
        return Chunk([self.address, "pilot", label, size], size, tuning or {})
