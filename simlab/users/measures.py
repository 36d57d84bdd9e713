"""Users' losses and metrics: functions `f(estimate, truth)` that return a number."""

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, NotFinite, Unsupported
from simlab.base.returned import checked_array, own_copy
from simlab.base.usercode import UserCode, explained
from simlab.montecarlo.protocol import METRIC
from simlab.montecarlo.streams import Chunk
from simlab.users.arguments import named_settings
from simlab.users.estimator import Extras
from simlab.users.seeding import each_replicate

Pair = Callable[[int], tuple[Any, Any]]
"""From a replicate's position in its chunk to its estimate and its truth."""

_TRUTH = re.compile(r"(.*_)?(true|truth|actual)(_.*)?", re.IGNORECASE)
_ESTIMATE = re.compile(
    r"(.*_)?(est|estimated?|pred|predicted|prediction|.*hat)(_.*)?", re.IGNORECASE
)


def user_losses(
    loss: UserCode,
    chunk: Chunk,
    pair: Pair,
    offered: Mapping[str, Any],
    extras: Sequence[Extras] = (),
) -> Floats:
    """Each replicate's loss. It may name the estimator's extras and the `offered` settings."""
    losses = _measured(loss, chunk, pair, offered, extras, may_fail=False)
    if np.isnan(losses).any():
        absent = ", ".join(name for name in loss.required[2:] if name not in offered)
        raise Unsupported(
            f"the loss {loss.name} names {absent}, which this estimator does not return as an "
            f"extra and which is none of: {', '.join(offered)}"
        )
    return losses


def metric_columns(
    metrics: Sequence[UserCode],
    chunk: Chunk,
    pair: Pair,
    offered: Mapping[str, Any],
    extras: Sequence[Extras] = (),
) -> dict[str, Floats]:
    """A column `metric:NAME` for each metric, with NaN where it names an extra that is absent.

    Where the metric itself gives NaN the column is infinite, which fails that metric alone.

    >>> def covered(estimate, truth, radius, sigma):
    ...     return abs(estimate - truth) <= radius * sigma
    >>> metrics, extras = [UserCode.load(covered)], [{"radius": 1}, {"radius": 3}, {}]
    >>> metric_columns(metrics, Chunk("example", 3), lambda _: (4, 0), {"sigma": 2}, extras)
    {'metric:covered': array([ 0.,  1., nan])}
    """
    return {
        METRIC + code.name: _measured(code, chunk, pair, offered, extras, may_fail=True)
        for code in metrics
    }


def require_measure(code: UserCode, role: str) -> UserCode:
    """Refuse, before any work, a loss or metric that cannot be called as `f(estimate, truth)`."""
    try:
        code.signature.bind_partial("estimate", "truth")
    except (TypeError, ValueError) as error:
        raise BadInput(
            f"Cannot call the {role} {code.name}: {error}. Write it as f(estimate, truth)."
        ) from None
    return code


def estimate_first(code: UserCode) -> Callable[..., Any]:
    """The function as `f(estimate, truth)`, even if its names say that it takes the truth first.

    >>> forms = [lambda a, b: a, lambda y_true, y_pred: y_pred, lambda theta, estimate: estimate]
    >>> {estimate_first(UserCode.load(form))("estimate", "truth") for form in forms}
    {'estimate'}
    """
    first, second, *_ = (
        bool(_TRUTH.fullmatch(name)) - bool(_ESTIMATE.fullmatch(name))
        for name in [*code.names, "", ""]
    )
    function: Callable[..., Any] = code.target
    return functools.partial(_truth_first, function) if first > second else function


def _truth_first(function: Callable[..., Any], estimate: Any, truth: Any, /, **named: Any) -> Any:
    return function(truth, estimate, **named)


def _measured(
    code: UserCode,
    chunk: Chunk,
    pair: Pair,
    offered: Mapping[str, Any],
    extras: Sequence[Extras],
    *,
    may_fail: bool,
) -> Floats:
    names, required = code.names[2:], set(code.required[2:])
    function, settings = estimate_first(code), named_settings(code, names, offered)

    def replicate(position: int) -> float:
        known = {**settings, **extras[position]} if extras else settings
        if not required <= known.keys():
            return math.nan
        keywords = {name: own_copy(known[name]) for name in names if name in known}
        estimate, truth = pair(position)
        try:
            output = function(own_copy(estimate), own_copy(truth), **keywords)
            return float(checked_array(output, (), (1,)))
        except Exception as error:
            if may_fail and isinstance(error, NotFinite):
                return math.inf
            raise BadOutput(f"{code.name} failed: {explained(error)}") from error

    return np.array(each_replicate(chunk, code, replicate, "measure"))
