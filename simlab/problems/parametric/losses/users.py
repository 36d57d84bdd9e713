"""A user's own loss, whose Bayes rule is found by trying many actions."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput
from simlab.base.returned import real_array
from simlab.base.usercode import UserCode, explained
from simlab.problems.parametric.losses.builtin import Decider, Loss, SoftChoice
from simlab.problems.parametric.numerics.search import ascend
from simlab.users.measures import estimate_first, require_measure

_TICKS = {1: 769, 2: 31, 3: 10}
"""The estimates that are tried along each axis, by the number of the target's coordinates."""


class UsersLoss(Loss):
    """`f(estimate, truth)`, which gets two numbers or two vectors, and may name the fields."""

    most_coordinates = max(_TICKS)

    def __init__(
        self, code: UserCode, fields: Mapping[str, Any], scalar: bool, is_complex: bool = False
    ) -> None:
        self.name, self.scalar = require_measure(code, "loss").name, scalar
        self.kind = complex if is_complex else float
        named = {name: fields[name] for name in code.names[2:] if name in fields}
        self.function = functools.partial(estimate_first(code), **named)

    def between(self, estimates: Floats, targets: Floats) -> Floats:
        estimates, targets = np.broadcast_arrays(estimates, targets)
        shape = estimates.shape[:-1]
        rows = (np.array(a, dtype=float, order="C").view(self.kind) for a in (estimates, targets))
        pairs = [a.ravel() if self.scalar else a.reshape(-1, a.shape[-1]) for a in rows]
        losses = self._at_once(*pairs) if self.scalar and len(pairs[0]) > 256 else None
        if losses is None:
            losses = self._one_by_one(*pairs)
        if (losses < 0).any():
            # Rounding takes a loss such as eᵈ − d − 1 just below zero where d is tiny.
            close = abs(estimates - targets).max(axis=-1).ravel() <= 1e-6 * abs(targets).max()
            rounding = 1e-10 * np.maximum(losses.max(), close)
            losses = np.where(losses >= -rounding, np.maximum(losses, 0), losses)
        if not (valid := np.isfinite(losses) & (losses >= 0)).all():
            at = int(valid.argmin())
            raise BadInput(
                f"The loss {self.name} is {losses[at]} for the estimate {pairs[0][at]} of "
                f"{pairs[1][at]}. It must be finite and nonnegative."
            )
        return losses.reshape(shape)

    def decider(self, targets: Floats) -> Decider:
        return BestAction(self, targets)

    def best(self, draws: Floats) -> Floats:
        def gain(rows: Integers, estimates: Floats) -> Floats:
            return np.asarray(-self.between(estimates[:, None], draws[rows]).mean(axis=1))

        rows, some = np.arange(len(draws)), draws[:, :: max(draws.shape[1] // 8, 1)]
        starts = some[rows, np.argmax([gain(rows, each) for each in some.swapaxes(0, 1)], axis=0)]
        frame = np.diag(np.median(draws.std(axis=1), axis=0) / 2)
        low, high = draws.min(axis=(0, 1)), draws.max(axis=(0, 1))
        best, _ = ascend(
            gain, starts, [frame], lambda at: at.clip(low, high), tolerance=0, rounds=8
        )
        return best

    def _one_by_one(self, estimates: Floats, targets: Floats) -> Floats:
        try:
            with np.errstate(all="ignore"):
                losses = list(map(self.function, estimates, targets))
            return real_array(losses).reshape(len(estimates))
        except Exception as error:
            raise BadInput(
                f"The loss {self.name} fails: {explained(error)}. Write it as "
                "f(estimate, truth), which returns one number."
            ) from error

    def _at_once(self, estimates: Floats, targets: Floats) -> Floats | None:
        """Most losses of numbers work on whole arrays. Believe that only after a spot check."""
        try:
            with np.errstate(all="ignore"):
                losses = real_array(self.function(estimates.copy(), targets.copy()))
        except Exception:
            return None
        spots = np.random.default_rng(0).integers(len(estimates), size=32)
        singly = self._one_by_one(estimates[spots], targets[spots])
        agree = losses.shape == estimates.shape and np.allclose(losses[spots], singly, 1e-12, 0)
        return losses if agree else None


class BestAction(SoftChoice):
    """For any loss: the atoms' own targets, and a grid over their range, are the actions."""

    def __init__(self, loss: Loss, targets: Floats) -> None:
        super().__init__(loss, targets)
        count, size = _TICKS[targets.shape[1]], targets.shape[1]
        grid = np.array(list(itertools.product(*(_ticks(column, count) for column in targets.T))))
        known = np.unique(targets, axis=0)
        stepped = _has_steps(loss, known)
        self.actions = np.vstack([grid, known, _midpoints(known) if stepped else known[:0]])
        self._rows: dict[bytes, Floats] = {}
        self.costs = [self._costs_at(targets).T]

        right, spread = loss.between(targets, targets), np.ptp(self.costs[0], axis=0)
        if (self.costs[0].min(axis=0) < right - 1e-9 * spread).any():
            raise BadInput(
                "The loss must be least where the estimate equals the truth. To estimate a "
                "function of θ, return it from the model's target(theta)."
            )
        # Under a loss such as 0-1, only the targets themselves are worth choosing.
        nearly = targets + 1e-12 * (targets.mean(axis=0) - targets)
        jumps = (loss.between(nearly, targets) > right + 1e-2 * spread).any()
        always = np.arange(len(grid), len(self.actions) if jumps else len(grid))
        places = np.indices([count] * size).reshape(size, -1)
        self._fine = np.append(np.arange(len(grid)), always)
        self._thinned = [
            np.append(np.flatnonzero((places % 3 == k).all(0)), always) for k in range(3)
        ]
        self._floors: Floats | None = None
        if stepped and size == 1:
            line = np.unique(np.vstack([self.actions, (known[:-1] + known[1:]) / 2]))
            ordered = loss.between(line[:, None, None], targets)
            self._floors = np.minimum(ordered[:-1], ordered[1:])
        elif stepped and not jumps:
            self._floors = self._floors_of_cells(grid.reshape(*[count] * size, size), right)

    def _floors_of_cells(self, grid: Floats, right: Floats) -> Floats:
        """Each atom's least loss at a cell's corners, or at its target if that is in the cell."""
        shape = grid.shape[:-1]
        floors = self.costs[0][: np.prod(shape)].reshape(*shape, -1)
        for axis in range(len(shape)):
            floors = np.minimum(np.delete(floors, 0, axis), np.delete(floors, -1, axis))
        low, high = (grid[(ends,) * len(shape)][..., None, :] for ends in np.s_[:-1, 1:])
        inside = ((low <= self.targets) & (self.targets <= high)).all(axis=-1)
        return np.where(inside, right, floors).reshape(-1, len(right))

    def decide(self, posterior: Floats) -> Floats:
        return self.chances(posterior, self.costs[0]).T

    def least(self, posterior: Floats) -> Floats:
        expected = self.costs[0] @ posterior
        if self._floors is not None:
            # Between two actions, one estimate may be on the good side of every atom's step.
            return np.asarray(np.minimum(expected.min(0), (self._floors @ posterior).min(0)))
        # An action off the grid may do better. For a parabola it gains at most 3/8 of what the
        # grid gains, on average, over the three grids that keep every third tick.
        fine = expected[self._fine].min(axis=0)
        thinned = np.mean([expected[rows].min(axis=0) for rows in self._thinned], axis=0)
        least: Floats = np.minimum(expected.min(axis=0), fine - (thinned - fine) / 2)
        return least

    def losses(self, decisions: Floats, targets: Floats) -> Floats:
        return self._costs_at(targets) @ decisions.T

    def estimates(self, decisions: Floats, rng: np.random.Generator) -> Floats:
        passed = decisions.cumsum(axis=1)[:, :-1] < rng.random((len(decisions), 1))
        drawn: Floats = self.actions[passed.sum(axis=1)]
        return drawn

    def _costs_at(self, targets: Floats) -> Floats:
        """(targets, actions). The user's function is called once for each pair."""
        new = {t.tobytes(): t for t in targets if t.tobytes() not in self._rows}
        if new:
            costs = self.loss.between(self.actions, np.array(list(new.values()))[:, None])
            self._rows |= dict(zip(new, costs, strict=True))
        return np.array([self._rows[target.tobytes()] for target in targets])


def _has_steps(loss: Loss, known: Floats) -> bool:
    """Whether the loss jumps as the estimate moves from a few of the targets to the extremes."""
    some = known[np.linspace(0, len(known) - 1, 7).astype(int)[1:-1], None]
    extremes = np.array([known.min(axis=0), known.max(axis=0)])[:, None, None]
    paths = some + np.linspace(0, 1, 514)[:, None] * (extremes - some)
    losses = loss.between(paths, some)
    steps = abs(np.diff(losses, prepend=losses[..., :1]))
    beside = steps[..., :-2] + steps[..., 2:]
    return bool((steps[..., 1:-1] > 4 * beside + 1e-6 * np.ptp(losses)).any())


def _midpoints(known: Floats) -> Floats:
    """Those of all pairs if the targets are few, or else of neighbours that are whole numbers.

    A loss that forgives errors up to a limit may cover two targets from there alone.
    """
    if len(known) > 32:
        return (known[:-1] + known[1:]) / 2 if (known % 1 == 0).all() else known[:0]
    first, second = np.triu_indices(len(known), 1)
    return np.unique((known[first] + known[second]) / 2, axis=0)


def _ticks(values: Floats, count: int) -> Floats:
    """Points across the range of the values, and closer where the values are dense."""
    known = np.unique(values)
    even = np.linspace(known[0], known[-1], max(len(known), count))
    ticks: Floats = np.quantile(np.append(known, even), np.linspace(0, 1, count))
    return ticks
