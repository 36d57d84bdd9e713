"""Many local maximisations of log-likelihoods in a box, whatever its size and its units.

Each search measures its own scale along each axis, from how much the log-likelihood changes, and
takes Newton's steps in those units. One that ends at a kink or a cliff goes on without derivatives.
Where the scores are known, Fisher's scoring comes first, and leaves only what it cannot settle.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.numerics.evolution import Height, evolve
from simlab.problems.parametric.numerics.scoring import Scores, climb
from simlab.problems.parametric.numerics.search import ascend
from simlab.problems.parametric.spaces import Box

_BEND, _SLOPE = 1e-5, 1e-2
"""The second and first differences of a log-likelihood over a step of the right length."""
_ROUNDS = 100
_RIDGE = 1e-4
"""Differences along the axes cannot measure a bend that is below this share of the largest."""


def maximise(
    height: Height,
    starts: Floats,
    box: Box,
    scales: Floats,
    scores: Scores | None = None,
    races: Integers | None = None,
) -> tuple[Floats, Floats]:
    """A local maximum near each start, and the height there. `scales` guess the peaks' widths.

    `scores` and `races` are those of `scoring.climb`.

    Examples
    --------
    >>> from simlab import Box
    >>> def normal(searches, points):
    ...     return -np.log(points[:, 0]) - 2 / points[:, 0] ** 2
    >>> maximise(normal, np.array([[1e8]]), Box(1e-9, 1e9), np.ones(1))[0].round(3)
    array([[2.]])
    """
    # A ridge on which a product of positive parameters is constant is straight in their logs.
    logged = (box.low > 0) & (box.high > 16 * box.low)

    def logs_of(points: Floats) -> Floats:
        return np.log(points, where=logged, out=points.copy())

    def plain(logs: Floats) -> Floats:
        if not logged.any():
            return box.project(logs)
        points = np.exp(logs, where=logged, out=logs.copy())
        points = np.where(logs <= ends.low, box.low, np.where(logs >= ends.high, box.high, points))
        return box.project(points)

    def in_logs(function: Callable[..., Any], rows: Integers) -> Callable[..., Any]:
        return lambda searches, logs: function(rows[searches], plain(logs))

    ends = Box(logs_of(box.low), logs_of(box.high))
    reach = np.where(logged, 2, (box.high - box.low) / 4)
    guess = np.where(starts == 0, scales, np.minimum(scales, abs(starts)))
    guess[:, logged] /= starts[:, logged]
    points, heights = logs_of(starts), np.empty(len(starts))
    for block in blocks(len(starts), 2**21 // starts.shape[1] ** 3):
        rows = np.arange(*block.indices(len(starts)))
        if scores:
            found, heights[rows], settled = climb(
                in_logs(height, rows),
                in_logs(scores, rows),
                points[rows],
                ends,
                (guess[rows], reach),
                None if races is None else races[rows],
            )
            points[rows[settled]], rows = found[settled], rows[~settled]
        if len(rows):
            searches = _Searches(in_logs(height, rows), points[rows], ends, guess[rows] / 256)
            searches.run(turns=3)
            searches.polish()
            points[rows], heights[rows] = searches.points, searches.heights
    return plain(points), heights


class _Quadratic(NamedTuple):
    """The heights near each point, as slopes·z − z·bends·z/2 for a move of z steps.

    Attributes
    ----------
    cliffs
        For each axis, how many of the two neighbours are impossible.
    """

    slopes: Floats
    bends: Floats
    cliffs: Integers

    @property
    def diagonal(self) -> Floats:
        return np.diagonal(self.bends, axis1=1, axis2=2)

    def top(self, held: Booleans) -> tuple[Floats, Floats, Booleans]:
        """Newton's move, turned uphill where the heights are convex. `held` axes move alone.

        It comes with the bends' principal directions, and whether they form a narrow ridge.
        """
        coupled = ~held[:, :, None] & ~held[:, None] | np.eye(held.shape[1], dtype=bool)
        values, vectors = np.linalg.eigh(self.bends * coupled)
        along = np.einsum("sij,si->sj", vectors, self.slopes)
        shared = abs(vectors).max(axis=1) < 0.99
        ridge = (shared & (abs(values) < _RIDGE * abs(values).max(axis=1, keepdims=True))).any(1)
        values = np.maximum(abs(values), 1e-6 * abs(along) + 1e-8 * _BEND)
        return np.einsum("sij,sj->si", vectors, along / values), vectors, ridge

    def gain(self, moves: Floats) -> Floats:
        bent = np.einsum("si,sij,sj->s", moves, self.bends, moves)
        gains: Floats = (self.slopes * moves).sum(axis=1) - bent / 2
        return gains


class _Searches:
    """The state of all the searches. `live` numbers those that a method works on.

    Attributes
    ----------
    steps
        The lengths of the finite differences, (searches, d). They are powers of 2, so that searches
        which differ only by rounding share their points.
    stalls
        How many rounds have gained next to nothing.
    rough
        Whether a quadratic failed to describe the place where the search ended.
    ridges
        For a search that ended on a narrow ridge, its principal directions as columns; else 0.
    """

    def __init__(self, height: Height, starts: Floats, box: Box, steps: Floats) -> None:
        self.height, self.box, self.points = height, box, starts.copy()
        self.heights = height(np.arange(len(starts)), starts)
        self.steps = self._allowed(steps, starts)
        self.stalls, self.rough = np.zeros(len(starts), int), np.zeros(len(starts), bool)
        self.ridges = np.zeros((*starts.shape, starts.shape[1]))

    def run(self, turns: int) -> None:
        """Take Newton's steps to the end. On a ridge, start again with the axes turned along it."""
        live = np.flatnonzero(self.heights > -np.inf)
        for _ in range(_ROUNDS):
            if not len(live):
                break
            live = live[self.advance(live)]
        self.rough[live] = True
        live = np.flatnonzero(self.ridges.any(axis=(1, 2)))
        self.rough[live] = True  # Unless the turned axes describe it.
        if turns and len(live):
            height, place = self._along_frames(live, self.ridges[live])
            starts = np.zeros_like(self.points[live])
            turned = _Searches(height, starts, Box(starts[0] - np.inf, np.inf), starts + 1)
            turned.run(turns - 1)
            self.points[live] = place(np.arange(len(live)), turned.points)
            self.heights[live], self.rough[live] = turned.heights, turned.rough

    def _along_frames(self, live: Integers, frames: Floats) -> tuple[Height, Height]:
        """The height and the point, as functions of moves along each search's own directions."""
        origins = self.points[live]

        def place(rows: Integers, moves: Floats) -> Floats:
            return self.box.project(origins[rows] + np.einsum("sij,sj->si", frames[rows], moves))

        return lambda rows, moves: self.height(live[rows], place(rows, moves)), place

    def advance(self, live: Integers) -> Booleans:
        """Take one of Newton's steps, and tell which searches go on."""
        points, heights, steps = self.points[live], self.heights[live], self.steps[live]
        at_low, at_high = points - steps < self.box.low, points + steps > self.box.high
        inward = np.where(at_high, -1.0, 1.0)
        local = self._quadratic(live, inward, at_low | at_high)
        self.steps[live] = self._allowed(steps / self._excess(local, heights), points)
        scaled = (abs(np.log2(self.steps[live] / steps)) <= 3).all(axis=1)

        local.slopes[local.cliffs > 0] = 0
        pressed = at_low & (local.slopes < 0) | at_high & (local.slopes > 0)
        moves, directions, ridge = local.top(pressed | (local.cliffs > 0))
        # Rounding may pass for a bend along an axis that is pressed against the boundary.
        moves = np.where(pressed, np.sign(local.slopes), np.round(64 * moves) / 64)
        promised = local.gain((self.box.project(points + moves * steps) - points) / steps)
        arrived = abs(promised) < 1e-7
        self._along(live, moves * steps, promised, arrived)

        gained = self.heights[live] - heights
        arrived |= (gained < 1e-3) & (abs(gained - promised) < 0.05 * promised)
        arrived &= scaled
        self.stalls[live] += gained < 1e-5
        stalled = ~arrived & (self.stalls[live] >= np.where(scaled, 4, 16))
        self.rough[live] = stalled | arrived & local.cliffs.any(axis=1)
        ridge &= scaled & (gained < 0.1) & ~local.cliffs.any(axis=1) & ~(at_low | at_high).any(1)
        self.ridges[live[ridge]] = (steps[:, :, None] * directions)[ridge]
        if points.shape[1] > 1 and arrived.any():  # On a line, the top of a kink is the peak.
            far = 16 * inward * steps
            near = _Quadratic(local.slopes[arrived], local.bends[arrived], local.cliffs[arrived])
            self.rough[live[arrived]] |= self._kinked(
                live[arrived], near, points[arrived], heights[arrived], far[arrived]
            )
        return ~(arrived | stalled | ridge)

    def polish(self) -> None:
        """Go on from the rough places by heights alone."""
        live = np.flatnonzero(self.rough)
        if not len(live):
            return
        if self.points.shape[1] == 1:  # On a line there is no direction to learn.
            along, place = self._along_frames(live, 32 * self.steps[live, None])
            moves, self.heights[live] = ascend(
                along, np.zeros((len(live), 1)), [np.eye(1)], np.asarray, tolerance=1e-6, rounds=40
            )
            self.points[live] = place(np.arange(len(live)), moves)
            return

        def height(rows: Integers, points: Floats) -> Floats:
            # A cloud would lose its way outside the box, if the heights did not fall there.
            inside = self.box.project(points)
            beyond = (abs(points - inside) / self.steps[live[rows]]).sum(axis=1)
            return np.asarray(self.height(live[rows], inside) - _SLOPE * beyond)

        tops = evolve(height, self.points[live], 1024 * self.steps[live], 1e-5)
        self.points[live] = self.box.project(tops)
        self.heights[live] = self.height(live, self.points[live])

    def _rises(self, live: Integers, points: Floats, heights: Floats, moves: Floats) -> Floats:
        """The change in height over each of (searches, moves, d)."""
        tried = self.box.project(points[:, None] + moves).reshape(-1, points.shape[1])
        found = self.height(np.repeat(live, moves.shape[1]), tried)
        return found.reshape(len(live), -1) - heights[:, None]

    def _quadratic(self, live: Integers, inward: Floats, on_edge: Booleans) -> _Quadratic:
        """By finite differences, which on an edge of the box are both taken inward."""
        dimension = inward.shape[1]
        first, second = np.triu_indices(dimension, 1)
        ahead = (inward * self.steps[live])[:, :, None] * np.eye(dimension)
        other = np.where(on_edge, 2, -1)[:, :, None] * ahead
        moves = np.concatenate([ahead, other, ahead[:, first] + ahead[:, second]], axis=1)
        rises = self._rises(live, self.points[live], self.heights[live], moves)
        up, down, across = np.split(rises, [dimension, 2 * dimension], axis=1)

        bends = np.zeros((len(live), dimension, dimension))
        with np.errstate(invalid="ignore", over="ignore"):
            diagonal = np.where(on_edge, 2 * up - down, -up - down)
            mixed = (up[:, first] + up[:, second] - across) * inward[:, first] * inward[:, second]
            cliffs = np.isinf(up).astype(int) + np.isinf(down)
            slopes = inward * np.where(cliffs, np.maximum(up, down), up + diagonal / 2)
        bends[:, first, second] = bends[:, second, first] = mixed
        bends[:, range(dimension), range(dimension)] = diagonal
        slopes, bends = (np.where(abs(part) < 1e300, part, 0) for part in (slopes, bends))
        return _Quadratic(slopes, bends, cliffs)

    @staticmethod
    def _excess(local: _Quadratic, heights: Floats) -> Floats:
        """How many times too long each step is. Large heights need longer ones, for rounding."""
        size = abs(heights[:, None])
        by_bend = np.sqrt(abs(local.diagonal) / (_BEND + 1e-11 * size))
        excess = np.maximum(by_bend, abs(local.slopes) / (_SLOPE + 1e-5 * size))
        least = np.array([1 / 64, 1, 64])[local.cliffs]
        return np.clip(excess, least, 2**12)

    def _allowed(self, steps: Floats, points: Floats) -> Floats:
        """The nearest steps that rounding does not swallow, and that fit in the box."""
        widest = np.minimum((self.box.high - self.box.low) / 64, 1e300)
        kept = np.maximum(np.minimum(steps, widest), 4 * np.spacing(abs(points)) + 1e-300)
        return np.asarray(np.exp2(np.round(np.log2(kept))))

    def _along(self, live: Integers, moves: Floats, promised: Floats, arrived: Booleans) -> None:
        """Make each move: shortened until it gains, or lengthened if it beats its promise."""
        origins, before = self.points[live], self.heights[live]

        def gains(rows: Integers, length: float) -> Booleans:
            tried = self.box.project(origins[rows] + length * moves[rows])
            found = self.height(live[rows], tried)
            higher = found > self.heights[live[rows]]
            if length > 1 and np.isfinite(self.box.axes).all():
                # A likelihood that rises all the way to the boundary looks flat long before it.
                moved = (tried != self.points[live[rows]]).any(axis=1)
                higher |= moved & (found == self.heights[live[rows]])
            self.points[live[rows[higher]]] = tried[higher]
            self.heights[live[rows[higher]]] = found[higher]
            return higher

        whole = gains(np.arange(len(live)), 1) | arrived
        longer = np.flatnonzero(whole & ~arrived & (self.heights[live] - before > 1.1 * promised))
        shorter = np.flatnonzero(~whole)
        for power in range(1, 16):
            if len(longer):
                longer = longer[gains(longer, 2.0 ** (power * (power + 1) // 2))]
            if len(shorter):
                shorter = shorter[~gains(shorter, 2.0 ** (1 - 2 * power))]

    def _kinked(
        self, live: Integers, local: _Quadratic, points: Floats, heights: Floats, far: Floats
    ) -> Booleans:
        """Whether the quadratic fails 16 steps away. A kink looks like a bend at one length."""
        rises = self._rises(live, points, heights, far[:, :, None] * np.eye(far.shape[1]))
        linear, bent = 16 * np.sign(far) * local.slopes, 128 * local.diagonal
        inside = self.box.project(points + far) == points + far
        wrong = abs(rises - linear + bent) > abs(bent) / 2 + abs(linear) / 8 + _BEND
        return np.asarray((wrong & inside).any(axis=1))
