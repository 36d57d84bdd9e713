"""The arguments that a model's `law` gives its distributions, at many θ."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from simlab.base.arrays import Floats, Integers
from simlab.problems.parametric.laws.freezing import Deferred
from simlab.problems.parametric.laws.many import AT_ONCE, Many, gathered, unrefused
from simlab.problems.parametric.numerics.batches import blocks


@dataclass(frozen=True)
class Stack:
    """One family, and each of its arguments with θ along the first axis.

    Attributes
    ----------
    count
        The number of θ.
    names
        Those of the last arguments, which were given by name.
    """

    family: Any
    count: int
    names: list[str]
    arrays: list[Any]

    @staticmethod
    def of(laws: Sequence[Any]) -> "Stack | None":
        """None unless the same family is called in the same way at every θ."""
        first = laws[0]
        if not isinstance(first, Deferred) or not all(
            isinstance(law, Deferred)
            and law.dist is first.dist
            and len(law.args) == len(first.args)
            and list(law.kwds) == list(first.kwds)
            for law in laws
        ):
            return None
        columns = zip(*(law.values for law in laws), strict=True)
        return Stack(first.dist, len(laws), list(first.kwds), list(map(np.array, columns)))

    def named(self, *names: str) -> list[Any]:
        """The leading arguments, whether they were named or not. One that is not given is None."""
        unnamed = len(self.arrays) - len(self.names)
        given = dict(zip(names, self.arrays[:unnamed], strict=False))
        given |= dict(zip(self.names, self.arrays[unnamed:], strict=True))
        return [given.get(name) for name in names]

    def agrees(self, picks: Integers, other: "Stack | None") -> bool:
        """Whether the other holds these of its θ, but for rounding."""
        if not other or (other.family, other.names) != (self.family, self.names):
            return False
        return len(self.arrays) == len(other.arrays) and all(
            _close(ours[picks], theirs)
            for ours, theirs in zip(self.arrays, other.arrays, strict=True)
        )


def stacks_of(laws: Sequence[Any]) -> list[Stack | None]:
    """One for each independent part of the data."""
    return [Stack.of(part) for part in parts_of(laws)]


def parts_of(laws: Sequence[Any]) -> list[Sequence[Any]]:
    return list(zip(*laws, strict=True)) if isinstance(laws[0], tuple | list) else [laws]


def at_once(
    law: Callable[[Any], Any],
    singly: Callable[[Floats], list[Any]],
    points: Floats,
    scalar: bool,
    spots: int = 2,
) -> list[Stack] | None:
    """The stacks from one call of `law` for many points, if it can be run so.

    They are believed only if they agree with the laws that come `singly`, at a few `spots` and
    where an argument first fails to be finite.
    """
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="error"), unrefused():
            runs = [_run(law, points[part], scalar) for part in blocks(len(points), AT_ONCE)]
        stacks = [_joined(parts) for parts in zip(*runs, strict=True)]
        sums = sum(
            a.reshape(len(a), -1).sum(axis=1) for s in stacks for a in s.arrays if a.strides[0]
        )
    except Exception:
        return None
    picks = np.linspace(0, len(points) - 1, spots).astype(int)
    picks = np.append(picks, np.flatnonzero(~np.isfinite(sums))[:1])
    try:
        pairs = list(zip(stacks, stacks_of(singly(points[picks])), strict=True))
    except ValueError:
        return None
    return stacks if all(ours.agrees(picks, theirs) for ours, theirs in pairs) else None


def _run(law: Callable[[Any], Any], points: Floats, scalar: bool) -> list[Stack]:
    thetas = Many(points.T.copy())
    found, stacks = law(thetas[0] if scalar else thetas), []
    for (part,) in parts_of([found]):
        family = part.dist
        # Only single calls tell whether such a law is moved by a fraction.
        if isinstance(family, stats.rv_discrete) and (
            len(part.args) > family.numargs or "loc" in part.kwds
        ):
            raise TypeError("The law is shifted.")
        arrays = [
            np.moveaxis(value.values, -1, 0)
            if isinstance(value, Many)
            else np.broadcast_to(value, (len(points), *np.shape(value)))
            for value in map(gathered, part.values)
        ]
        stacks.append(Stack(family, len(points), list(part.kwds), arrays))
    return stacks


def _joined(stacks: Sequence[Stack]) -> Stack:
    count = sum(stack.count for stack in stacks)
    arrays = [
        np.concatenate(column)
        if any(array.strides[0] for array in column)
        else np.broadcast_to(column[0][0], (count, *column[0].shape[1:]))
        for column in zip(*(stack.arrays for stack in stacks), strict=True)
    ]
    return Stack(stacks[0].family, count, stacks[0].names, arrays)


def _close(ours: Any, theirs: Any) -> bool:
    if ours.shape != theirs.shape or "O" in (ours.dtype.kind, theirs.dtype.kind):
        return False
    ours, theirs = (1.0 * array.reshape(len(array), -1) for array in (ours, theirs))
    with np.errstate(all="ignore"):
        sizes = abs(theirs) + 1e-3 * abs(theirs).max(axis=1, keepdims=True)
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        return bool((same | (abs(ours - theirs) / sizes < 1e-10)).all())
