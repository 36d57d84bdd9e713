"""The one adapter for users' estimators: functions, classes and scikit-learn objects."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, NotFinite, Unsupported
from simlab.base.returned import checked_array, own_copy
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.users.arguments import named_settings
from simlab.users.batches import BATCH, Answers, Batches, on_one, stacked
from simlab.users.incidents import Incident, hearing_warnings, needed_positions, note
from simlab.users.objects import Blueprint
from simlab.users.seeding import each_replicate, generators

Arguments = Callable[[int], Sequence[Any]]
"""From a replicate's position in its chunk to the arguments that the estimator gets."""
Extras = Mapping[str, Any]
"""What an estimator returned beside its estimate, as in `return estimate, {"radius": r}`."""
_CHECKED_EVERY = 16
_UNEVENTFUL = Incident()


class UserEstimator:
    """A user's estimator, whose signature is checked once and whose output is checked always.

    It runs on a copy of its data, with global and module-level generators seeded if it draws from
    them. A failure ends the row, and names its replicate, unless the method has a `fallback`.
    A function whose first argument is named `batch` gets many replicates' data at once.

    Parameters
    ----------
    method
        The estimator, with its parameters.
    data
        The names of the arguments that every call passes by position, such as `("X",)`.
    offered
        What a function may also ask for by name, beside `rng` and the method's parameters.
    shapes
        The shapes that an estimate may have, as finite real numbers. One of the same size as the
        first is reshaped to it. With none, the output is not checked.
    fit
        Without it, only functions are accepted. `fit(estimator, *data)` fits a new object of the
        user's class, or a clone of their instance, and returns the estimate.
    required
        Parameters that such an object is always given, such as `n_components`.

    Examples
    --------
    >>> from simlab.base.usercode import UserCode
    >>> method = Method("mine", code=UserCode.load(lambda X, scale: X.min() - scale))
    >>> user = UserEstimator(method, ["X"], offered={"n": 2, "scale": 1}, shapes=[()])
    >>> user.estimates(Chunk("example", 3), lambda position: [np.array([position, 5])]).tolist()
    [-1.0, 0.0, 1.0]
    """

    is_complex = False
    """Set it where the estimates may be complex."""

    def __init__(
        self,
        method: Method,
        data: Sequence[str],
        offered: Mapping[str, Any],
        shapes: Sequence[tuple[int, ...]] = (),
        *,
        fit: Callable[..., Any] | None = None,
        required: Mapping[str, Any] | None = None,
    ) -> None:
        assert method.code is not None
        self.code, self.shapes, self.fit = method.code, tuple(shapes), fit
        self.may_fail = method.fallback is not None
        self.blueprint: Blueprint | None = None
        self.keywords: dict[str, Any] = {}
        self.named: list[str] = []
        self.wants_rng = self.batched = False
        usage = (
            f"Write it as a function f({', '.join(data)}) that returns the estimate. "
            f"It may also name any of: {', '.join(['rng', *offered])}."
        )
        if self.code.is_object and fit:
            if refused := method.parameters.keys() & (required or {}):
                key = min(refused)
                raise BadInput(f"{key} of {method.name} follows from the target. Set d instead.")
            self.blueprint = Blueprint(self.code, {**(required or {}), **method.parameters})
            return
        if self.code.is_object:
            raise BadInput(f"{method.name} is a class, which this problem cannot run. {usage}")
        try:
            names = self.code.names[len(data) :]
            self.named = [name for name in names if name not in method.parameters]
            self.keywords = named_settings(self.code, self.named, offered) | dict(method.parameters)
            self.wants_rng, self.batched = "rng" in names, BATCH in self.code.names[:1]
            self.code.signature.bind(*data, **self.keywords, **dict.fromkeys({"rng"} & {*names}))
        except BadInput:
            raise
        except (TypeError, ValueError) as error:
            raise BadInput(f"Cannot call {method.name}: {error}. {usage}") from None

    def estimates(self, chunk: Chunk, data: Arguments) -> Floats:
        """Stack the estimates from `data(position)`, the arguments of each replicate."""
        if self.may_fail:
            raise Unsupported("this problem cannot score a fallback; catch the failure yourself")
        estimates = self.outputs(chunk, data)[0]
        return chunk.each(estimates.__getitem__)

    def outputs(
        self,
        chunk: Chunk,
        data: Arguments,
        shapes: Sequence[tuple[int, ...]] = (),
        offered: Mapping[str, Any] | None = None,
    ) -> tuple[list[Any], list[Extras]]:
        """The estimates, whose shapes may vary, and their extras.

        An estimate is None where the method's `fallback` must stand in for it, or where this is
        a fallback that is not needed. `data` may have no side effects. `shapes` and `offered`
        replace, for this chunk, those that the constructor was given.
        """
        if self.batched:
            samples, *others = zip(*map(data, range(chunk.size)), strict=True)
            if not all(np.array_equal(each, same[0]) for same in others for each in same):
                raise Unsupported("a data set here is several arguments, which make no `batch`")
            shared = [same[0] for same in others]
            if found := self.at_once(chunk, stacked(samples), shapes, offered, shared):
                return list(found.estimates), list(found.extras or [{}] * chunk.size)
        return self._one_by_one(chunk, data, shapes or self.shapes, offered or {})

    def at_once(
        self,
        chunk: Chunk,
        data: Any,
        shapes: Sequence[tuple[int, ...]] = (),
        offered: Mapping[str, Any] | None = None,
        shared: Sequence[Any] = (),
    ) -> Answers | None:
        """For `f(batch)`, given all the chunk's data. None if only `outputs` can tell."""
        callees = self._callees(chunk, offered or {})

        def callee(number: int) -> Callable[[Any], Any]:
            return lambda batch: callees(number)(batch, *map(own_copy, shared))

        shapes = shapes or self.shapes
        return Batches(chunk, self.code, callee, shapes, self.is_complex).answers(data)

    def _one_by_one(
        self,
        chunk: Chunk,
        data: Arguments,
        shapes: Sequence[tuple[int, ...]],
        offered: Mapping[str, Any],
    ) -> tuple[list[Any], list[Extras]]:
        callee = self._callees(chunk, offered)

        def answer(position: int, given: Sequence[Any]) -> tuple[Any, Extras]:
            arguments, watched = _copies(given)
            call = partial(on_one, callee(position)) if self.batched else callee(position)
            estimate, extras = call(*arguments), {}
            # A change to a copy can harm no result, so only a sample of the calls is checked.
            if position % _CHECKED_EVERY == 0 and any(
                copied != original for copied, original in watched
            ):
                raise BadOutput("it changed its input; make it work on a copy")
            if type(estimate) is tuple and len(estimate) == 2 and isinstance(estimate[1], Mapping):
                estimate, extras = estimate[0], {k: own_copy(v) for k, v in estimate[1].items()}
            if not shapes:
                return own_copy(estimate), extras
            return checked_array(estimate, *shapes, is_complex=self.is_complex), extras

        def replicate(position: int) -> tuple[Any, Extras, Incident]:
            if needed is not None and position not in needed:
                return None, {}, _UNEVENTFUL
            given = data(position)
            heard.clear()
            try:
                estimate, extras = answer(position, given)
            except Exception as error:
                if not (self.may_fail and _is_failure_to_estimate(error)):
                    raise
                kind = "" if isinstance(error, NotFinite) else f"{type(error).__name__}: "
                return None, {}, Incident(f"{kind}{error}", *heard[:1])
            return estimate, extras, Incident("", heard[0]) if heard else _UNEVENTFUL

        with hearing_warnings() as heard, needed_positions() as needed:
            calls = each_replicate(chunk, self.code, replicate)
        estimates, extras, incidents = map(list, zip(*calls, strict=True))
        note(chunk, incidents)
        return estimates, extras

    def _callees(
        self, chunk: Chunk, offered: Mapping[str, Any]
    ) -> Callable[[int], Callable[..., Any]]:
        """For each position, the user's code with all its arguments but the data."""
        blueprint, fit = self.blueprint, self.fit
        if blueprint and fit:
            seeds = chunk.rng("estimator").integers(2**32, size=chunk.size).tolist()
            return lambda position: partial(fit, blueprint.make(seeds[position]))
        function = self.code.target
        given = self.keywords | {name: offered[name] for name in self.named if name in offered}
        streams = generators(chunk, "estimator") if self.wants_rng else None

        def callee(position: int) -> Callable[..., Any]:
            keywords = {name: own_copy(value) for name, value in given.items()}
            if streams:
                keywords["rng"] = streams(position)
            return partial(function, **keywords)

        return callee


def _is_failure_to_estimate(error: Exception) -> bool:
    """A wrong shape is a mistake in the code, and a lack of memory depends on the machine."""
    return isinstance(error, NotFinite) or not isinstance(
        error, BadOutput | Unsupported | MemoryError
    )


def _copies(data: Sequence[Any]) -> tuple[list[Any], list[tuple[bytearray, memoryview]]]:
    """Copies of the data, and each array's bytes beside the original's.

    Comparing bytes afterwards shows a change, and lets NaN equal NaN.
    """
    copies, watched = [], []
    for value in data:
        if type(value) is np.ndarray and value.dtype.kind in "fiubc":
            original = np.ascontiguousarray(value).data
            copied = bytearray(original)
            copies.append(np.ndarray(value.shape, value.dtype, copied))
            watched.append((copied, original))
        else:
            copies.append(own_copy(value))
    return copies, watched
