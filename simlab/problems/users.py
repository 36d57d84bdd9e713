"""Running a user's estimator on one replicate at a time, whatever the problem."""

import functools
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, Unsupported
from simlab.base.usercode import checked_array
from simlab.montecarlo.protocol import Method, Route
from simlab.montecarlo.streams import Chunk

MAX_SAMPLE = 2**25
# Threads would otherwise seed it under each other.
_GLOBAL_GENERATOR = threading.RLock()


class UserEstimator:
    """A user's function, whose signature is checked once and whose output is checked always.

    Parameters
    ----------
    data
        The names of the arguments that every call passes by position, such as `("X",)`.
    offered
        What the function may also ask for by name, beside `rng` and the method's parameters.
    shapes
        The shapes that an estimate may have. It is reshaped to the first.
    """

    def __init__(
        self,
        method: Method,
        data: Sequence[str],
        offered: Mapping[str, Any],
        shapes: Sequence[tuple[int, ...]],
    ) -> None:
        assert method.code is not None
        self.code = method.code
        self.shapes = shapes
        usage = (
            f"Write it as a function f({', '.join(data)}) that returns the estimate. "
            f"It may also name any of: {', '.join(['rng', *offered])}."
        )
        if inspect.isclass(self.code.target):
            raise BadInput(f"{method.name} is a class, which this problem cannot run. {usage}")
        try:
            names = list(self.code.signature.parameters)[len(data) :]
            wanted = {name: offered[name] for name in names if name in offered}
            self.keywords = wanted | dict(method.parameters)
            self.wants_rng = "rng" in names
            self.code.signature.bind(*data, **self.keywords, **dict.fromkeys({"rng"} & {*names}))
        except (TypeError, ValueError) as error:
            raise BadInput(f"Cannot call {method.name}: {error}. {usage}") from None

    def estimates(self, chunk: Chunk, data: Callable[[int], Sequence[Any]]) -> Floats:
        """Stack the estimates from `data(position)`, the arguments of each replicate."""
        return self.each(chunk, lambda position: self.estimate(chunk, position, *data(position)))

    def each(self, chunk: Chunk, replicate: Callable[[int], Any]) -> Floats:
        """`chunk.each`, with NumPy's global generator seeded too, for code that draws from it."""
        seeds = chunk.rng("global").integers(2**32, size=chunk.size).tolist()

        def seeded(position: int) -> Any:
            np.random.seed(seeds[position])  # noqa: NPY002
            return replicate(position)

        with _GLOBAL_GENERATOR:
            state = np.random.get_state()  # noqa: NPY002
            try:
                return chunk.each(seeded)
            finally:
                np.random.set_state(state)  # noqa: NPY002

    def estimate(self, chunk: Chunk, position: int, *data: Any) -> Floats:
        """One replicate's estimate. Call it inside `each`, which reports failures."""
        # Copies keep one estimator from spoiling the draws that the others share.
        arguments = [_own(value) for value in data]
        keywords = {name: _own(value) for name, value in self.keywords.items()}
        if self.wants_rng:
            keywords["rng"] = chunk.rng("estimator", position)
        output = self.code.target(*arguments, **keywords)
        for before, after in zip(data, arguments, strict=True):
            if after is not before and not np.array_equal(after, before):
                raise BadOutput("it changed its input; make it work on a copy")
        return checked_array(output, *self.shapes).reshape(self.shapes[0])


def sufficient_route(law: Any, sample_size: int = 0) -> Route:
    """The route of a problem that draws a sufficient statistic, and builds samples from it.

    `sample_size` counts the numbers in a sample, if the estimator needs one. Long samples are
    slow, and so get short chunks.
    """
    if sample_size > MAX_SAMPLE:
        raise Unsupported(
            f"a sample would hold {sample_size:,} numbers, and users' estimators are given at "
            f"most {MAX_SAMPLE:,}. Lower n"
        )
    if sample_size <= 1000:
        return Route("sufficient", law, first_chunk=256, largest_chunk=16384)
    return Route("sample", law, first_chunk=8, largest_chunk=max(2**24 // sample_size, 8))


def in_blocks(
    chunk: Chunk, sample_size: int, build: Callable[[slice, np.random.Generator], Floats]
) -> Callable[[int], list[Floats]]:
    """The `data` for `estimates`, from `build(positions, rng)`, which stacks many samples at once.

    Short samples cost far less that way, and one replicate can still be replayed alone.
    """
    length = max(2**15 // sample_size, 1)

    @functools.lru_cache(maxsize=1)
    def block(index: int) -> Floats:
        return build(slice(index * length, (index + 1) * length), chunk.rng("samples", index))

    return lambda position: [block(position // length)[position % length]]


def _own(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value
