"""Users' losses and metrics: functions `f(estimate, truth)` that return a number."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, Unsupported
from simlab.base.returned import checked_array, own_copy
from simlab.base.usercode import UserCode, explained
from simlab.montecarlo.protocol import METRIC
from simlab.montecarlo.streams import Chunk
from simlab.users.arguments import named_settings
from simlab.users.estimator import Extras
from simlab.users.seeding import each_replicate

Pair = Callable[[int], tuple[Any, Any]]
"""From a replicate's position in its chunk to its estimate and its truth."""


def user_losses(
    loss: UserCode,
    chunk: Chunk,
    pair: Pair,
    offered: Mapping[str, Any],
    extras: Sequence[Extras] = (),
) -> Floats:
    """Each replicate's loss. It may name the estimator's extras and the `offered` settings."""
    losses = _measured(loss, chunk, pair, offered, extras)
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

    >>> def covered(estimate, truth, radius, sigma):
    ...     return abs(estimate - truth) <= radius * sigma
    >>> metrics, extras = [UserCode.load(covered)], [{"radius": 1}, {"radius": 3}, {}]
    >>> metric_columns(metrics, Chunk("example", 3), lambda _: (4, 0), {"sigma": 2}, extras)
    {'metric:covered': array([ 0.,  1., nan])}
    """
    return {METRIC + code.name: _measured(code, chunk, pair, offered, extras) for code in metrics}


def require_measure(code: UserCode, role: str) -> UserCode:
    """Refuse, before any work, a loss or metric that cannot be called as `f(estimate, truth)`."""
    try:
        code.signature.bind_partial("estimate", "truth")
    except (TypeError, ValueError) as error:
        raise BadInput(
            f"Cannot call the {role} {code.name}: {error}. Write it as f(estimate, truth)."
        ) from None
    return code


def _measured(
    code: UserCode, chunk: Chunk, pair: Pair, offered: Mapping[str, Any], extras: Sequence[Extras]
) -> Floats:
    names, required = code.names[2:], set(code.required[2:])
    settings = named_settings(code, names, offered)

    def replicate(position: int) -> float:
        known = {**settings, **extras[position]} if extras else settings
        if not required <= known.keys():
            return math.nan
        keywords = {name: own_copy(known[name]) for name in names if name in known}
        estimate, truth = pair(position)
        try:
            output = code.target(own_copy(estimate), own_copy(truth), **keywords)
            return float(checked_array(output, (), (1,)))
        except Exception as error:
            raise BadOutput(f"{code.name} failed: {explained(error)}") from error

    return np.array(each_replicate(chunk, code, replicate, "measure"))
