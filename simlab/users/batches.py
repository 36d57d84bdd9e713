"""Users' estimators `f(batch)`, which get many data sets along the first axis of an array."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simlab.base.errors import BadOutput, NotFinite, ReplicateFailed, Unsupported
from simlab.base.returned import checked_array, own_copy
from simlab.base.usercode import UserCode
from simlab.montecarlo.streams import Chunk
from simlab.users.incidents import hearing_warnings
from simlab.users.seeding import each_replicate

BATCH = "batch"
_MOST = 256
"""The data sets in one call. More would only push the user's arrays out of the cache."""
_COMPARED = 7


class Answers(NamedTuple):
    """The estimates along the first axis of an array, and each one's extras if there are any."""

    estimates: Any
    extras: list[dict[str, Any]]


class Batches(NamedTuple):
    """One chunk's calls of a user's function.

    Attributes
    ----------
    callee
        For each batch's number, the function with all its arguments but the batch.
    shapes
        Those that one estimate may have. With none, any will do.
    """

    chunk: Chunk
    code: UserCode
    callee: Callable[[int], Callable[[Any], Any]]
    shapes: Sequence[tuple[int, ...]]
    is_complex: bool

    def answers(self, data: Any) -> Answers | None:
        """`data` is an array, or a tuple of them.

        It gives None if a call raised, warned or gave NaN. Calls on single data sets must then
        tell which are at fault.
        """
        chunk = self.chunk

        def call(number: int) -> Answers | None:
            rows = range(chunk.size)[number * _MOST :][:_MOST]
            try:
                found = self._answer(number, data, rows)
                if not chunk.start + number:
                    self._require_independent(data, found.estimates)
            except Exception as error:
                if isinstance(error, BadOutput) and not isinstance(error, NotFinite):
                    raise
                return None
            return found

        numbers = Chunk([chunk.address, BATCH], -(-chunk.size // _MOST))
        try:
            with hearing_warnings() as heard:
                calls = each_replicate(numbers, self.code, call)
        except ReplicateFailed as failure:
            position = chunk.start + failure.replicate * _MOST
            raise ReplicateFailed(position, str(failure.__cause__)) from failure.__cause__
        found = [each for each in calls if each is not None]
        if heard or len(found) < len(calls):
            return None
        extras = [row for each in found for row in each.extras or [{}] * len(each.estimates)]
        estimates = np.concatenate([each.estimates for each in found])
        return Answers(estimates, extras if any(each.extras for each in found) else [])

    def _answer(self, number: int, data: Any, rows: range) -> Answers:
        part = slice(rows.start, rows.stop)
        batch = tuple(a[part].copy() for a in data) if type(data) is tuple else data[part].copy()
        estimates, extras = split(self.callee(number)(batch), len(rows))
        if self.shapes:
            shapes = [(len(rows), *shape) for shape in self.shapes]
            estimates = checked_array(estimates, *shapes, is_complex=self.is_complex)
        return Answers(estimates, extras)

    def _require_independent(self, data: Any, estimates: Any) -> None:
        """A forgotten `axis` lets an estimate learn from the other data sets, and flatters it."""
        few = range(min(_COMPARED, len(estimates) // 2))
        if not few:
            return
        alone = self._answer(0, data, few).estimates
        if not np.array_equal(alone, self._answer(1, data, few).estimates):
            return  # The estimator is random.
        first = estimates[: len(few)]
        allowed = 1e-2 * np.median(abs(first - first[::-1])) + 1e-6 * abs(first)
        if (abs(alone - first) > allowed).reshape(len(few), -1).any(axis=1).mean() > 0.5:
            raise BadOutput(
                "its estimate for one data set changes with the others in the batch; give each "
                "sum, mean or maximum an `axis` other than the first"
            )


def split(output: Any, count: int) -> Answers:
    """A function's output for `count` data sets. An extra is one value, or one for each."""
    extras: Mapping[str, Any] = {}
    if type(output) is tuple and len(output) == 2 and isinstance(output[1], Mapping):
        output, extras = output
    estimates = np.asanyarray(output)
    if count == 1 and estimates.shape[:1] != (1,):
        estimates = estimates[None]  # The function squeezes its output.
    if estimates.shape[:1] != (count,):
        raise BadOutput(
            f"it returned shape {estimates.shape} for a batch of {count} data sets; return an "
            "estimate for each, along the first axis"
        )
    columns = {key: np.asarray(own_copy(value)) for key, value in extras.items()}
    if wrong := [key for key, each in columns.items() if each.shape[:1] not in ((), (count,))]:
        raise BadOutput(f"its extra {wrong[0]} is neither one number nor one for each data set")
    rows = range(count if extras else 0)
    return Answers(
        estimates.copy(),
        [{key: each[at if each.ndim else ()] for key, each in columns.items()} for at in rows],
    )


def on_one(function: Callable[..., Any], sample: Any, *shared: Any) -> Any:
    """The function's output for a batch of one data set, as if it took no batches."""
    (estimate,), extras = split(function(stacked([sample]), *shared), 1)
    return (estimate, extras[0]) if extras else estimate


def stacked(samples: Sequence[Any]) -> Any:
    """Data sets along a new first axis, of one array or of each in a tuple."""
    if type(samples[0]) is tuple:
        return tuple(map(stacked, zip(*samples, strict=True)))
    plain = all(isinstance(each, np.generic) or type(each) is np.ndarray for each in samples)
    if not plain or len({each.shape for each in samples}) > 1:
        raise Unsupported("a batch needs plain arrays of one shape; rename the argument `batch`")
    return np.stack(samples)
