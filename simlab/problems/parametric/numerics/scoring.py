"""Many local maximisations of smooth log-likelihoods in a box, by Fisher's scoring.

Moves are damped as by Levenberg and Marquardt. Near the top the information is corrected along the
last move, as in BFGS. A search settles only where the true heights confirm its last move.
"""

from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Booleans, Floats, Integers
from simlab.problems.parametric.numerics.evolution import Height
from simlab.problems.parametric.spaces import Box

Scores = Callable[[Integers, Floats], tuple[Floats, Floats]]
"""Each numbered search's score and information, from its point and a step along each axis."""

_STEP = 1e-5
"""The length of a finite difference, in standard errors."""
_GAIN = 1e-4
"""A search may settle after a move that promised less than this."""
_RIDGE = 1e-6
"""Errors in the differences would move the top along a direction with less information."""
_ROUNDS, _TRIES = 60, 8


def climb(
    height: Height,
    scores: Scores,
    starts: Floats,
    box: Box,
    scales: tuple[Floats, Floats],
    races: Integers | None = None,
) -> tuple[Floats, Floats, Booleans]:
    """Where each search ended, its height, and whether it needs no more work.

    Parameters
    ----------
    scales
        A guess at each peak's widths, and the longest move along each axis.
    races
        A number for each search. One that falls hopelessly behind another with its number ends.
    """
    searches = _Searches(height, scores, starts, box, _STEP * scales[0], scales[1])
    live = np.flatnonzero(searches.heights > -np.inf)
    for _ in range(_ROUNDS):
        if not len(live):
            break
        with np.errstate(all="ignore"):
            going, promised = searches.advance(live)
        if races is not None:
            leads = np.full(races.max() + 1, -np.inf)
            np.maximum.at(leads, races, searches.heights)
            searches.settled[live] |= searches.heights[live] + 4 * promised + 3 < leads[races[live]]
        live = live[going & ~searches.settled[live]]
    return searches.points, searches.heights, searches.settled


class _Searches:
    """The state of all the searches. `live` numbers those that a method works on.

    Attributes
    ----------
    moves, slopes, lengths
        Each search's last move, the score before it, and its squared length in standard errors.
    doubts
        How many rounds have failed to confirm what looked like the top.
    """

    def __init__(
        self, height: Height, scores: Scores, starts: Floats, box: Box, steps: Floats, reach: Floats
    ) -> None:
        self.height, self.scores, self.box, self.steps = height, scores, box, steps
        self.reach = reach
        self.points, self.heights = starts.copy(), height(np.arange(len(starts)), starts)
        self.moves, self.slopes = np.zeros((2, *starts.shape))
        self.lengths, self.dampings, self.doubts = np.zeros((3, len(starts)))
        self.settled = np.zeros(len(starts), bool)
        self.lengths[:] = np.nan

    def advance(self, live: Integers) -> tuple[Booleans, Floats]:
        """Make one move. Tell which searches can go on, and the gains that they foresaw."""
        points, before = self.points[live], self.heights[live]
        slopes, bends, units, sound, scaled = self._linearise(live)
        last = self.moves[live] / units
        pushed = _times(bends, last)
        # Where a likelihood creeps up to a limit, its information fades with every move.
        steady = abs(np.vecdot(last, pushed) - self.lengths[live]) <= self.lengths[live] / 4
        corrected = _corrected(bends, last, pushed, self.slopes[live] * units - slopes)
        room = (self.box.low - points) / units, (self.box.high - points) / units
        full = _solve(corrected, slopes, room, np.zeros(len(live)))
        promised = np.vecdot(full, slopes) / 2
        rounding = 1e-9 + 1e-13 * abs(before)

        moves, confirmed = np.zeros_like(points), sound & (promised < rounding)
        rows = np.flatnonzero(sound & ~confirmed)
        for _ in range(_TRIES):
            if not len(rows):
                break
            own, move = live[rows], full[rows]
            damped = rows[is_damped := self.dampings[own] > 0]
            near = room[0][damped], room[1][damped]
            dampings = self.dampings[live[damped]]
            move[is_damped] = _solve(corrected[damped], slopes[damped], near, dampings)
            move, tried = self._within(points[rows], move, units[rows])
            bent = np.vecdot(move, _times(corrected[rows], move))
            found = self.height(own, tried)
            ratios = (found - before[rows]) / (np.vecdot(move, slopes[rows]) - bent / 2)
            # This much damping would about halve the move.
            halving = bent / np.vecdot(move, move)
            eased = self.dampings[own] / np.where(ratios > 0.75, 8, 1)
            eased[eased < halving / 100] = 0
            self.dampings[own] = np.where(ratios > 0.25, eased, 3 * self.dampings[own] + halving)
            higher = found > before[rows]
            self.points[own[higher]], self.heights[own[higher]] = tried[higher], found[higher]
            moves[rows[higher]] = move[higher]
            confirmed[rows] = abs(ratios - 1) < 0.5
            rows = rows[~higher & np.isfinite(halving)]

        self.moves[live], self.slopes[live] = moves * units, slopes / units
        self.lengths[live] = np.vecdot(moves, _times(bends, moves))
        arrived = confirmed & steady & scaled & (promised < _GAIN)
        free = (room[0][arrived] < 0) & (room[1][arrived] > 0)
        self.settled[live[arrived]] = _weakest(bends[arrived], free) > _RIDGE
        self.doubts[live] += (promised < 1e-7) | ~moves.any(axis=1)
        return sound & ~arrived & (self.doubts[live] < 4), np.where(sound, promised, np.inf)

    def _linearise(self, live: Integers) -> tuple[Floats, Floats, Floats, Booleans, Booleans]:
        """The score and the information, in units that give the information a diagonal of ones.

        They come with the units, whether they are numbers, and whether the steps were about right.
        """
        points, dimension = self.points[live], self.points.shape[1]
        steps = self._allowed(self.steps[live], points)
        signed = (points + np.where(points + steps > self.box.high, -steps, steps)) - points
        offsets = signed[:, None] * np.eye(dimension + 1, dimension, -1)
        slopes, bends = self.scores(live, points[:, None] + offsets)
        sizes = np.sqrt(np.diagonal(bends, axis1=1, axis2=2))
        sound = np.asarray(np.isfinite(slopes + sizes).all(axis=1))
        slopes[~sound], bends[~sound] = 0, 0
        seen = sound[:, None] & (sizes > 0)
        sizes = np.where(seen, sizes, _STEP / 1e3)
        self.steps[live] = self._allowed(steps * _STEP / sizes, points)
        # On the boundary an axis may do nothing, as the direction of a source without power.
        on_edge = ((points == self.box.low) | (points == self.box.high)).any(axis=1, keepdims=True)
        scaled = ((seen | on_edge) & (abs(np.log10(self.steps[live] / steps)) < 1.5)).all(axis=1)
        signs = np.sign(signed) / sizes
        bends *= signs[:, None] * signs[:, :, None]
        return slopes * signs, bends, abs(signed) / sizes, sound, scaled

    def _allowed(self, steps: Floats, points: Floats) -> Floats:
        """The nearest steps that rounding does not swallow, and that are small in the box."""
        widths = self.box.high - self.box.low
        kept = np.maximum(np.minimum(steps, 1e-6 * widths), 1e-13 * abs(points) + 1e-300)
        return np.asarray(np.minimum(kept, widths / 2))

    def _within(self, points: Floats, moves: Floats, units: Floats) -> tuple[Floats, Floats]:
        """Each move, cut short where it meets the boundary, and the point to which it leads."""
        ends = np.where(moves > 0, self.box.high, self.box.low)
        shares = np.where(moves == 0, np.inf, (ends - points) / (moves * units))
        share = np.minimum(shares, self.reach / abs(moves * units)).min(1, keepdims=True, initial=1)
        tried = np.where(shares <= share, ends, self.box.project(points + share * moves * units))
        return share * moves, np.where(np.isfinite(tried), tried, points)


def _corrected(bends: Floats, last: Floats, pushed: Floats, fall: Floats) -> Floats:
    """The information, with the bend that the `fall` of the score showed along a short move."""
    expected, seen = np.vecdot(last, pushed), np.vecdot(last, fall)
    usable = (expected < 1) & (seen > expected / 50) & (seen < 50 * expected) & (expected > 1e-9)
    gained = fall[:, None] * (fall / seen[:, None])[:, :, None]
    lost = pushed[:, None] * (pushed / expected[:, None])[:, :, None]
    return np.where(usable[:, None, None], bends + gained - lost, bends)


def _solve(bends: Floats, slopes: Floats, room: tuple[Floats, Floats], dampings: Floats) -> Floats:
    """The move to each damped quadratic's top, along the axes that the boundary leaves free."""
    at_low, at_high, identity = room[0] >= 0, room[1] <= 0, np.eye(slopes.shape[1])
    held = at_low & (slopes < 0) | at_high & (slopes > 0)
    moves, rows = np.zeros_like(slopes), np.arange(len(slopes))
    while len(rows):
        free = ~held[rows]
        matrices = bends[rows] * (free[:, None] & free[:, :, None])
        matrices += (dampings[rows, None, None] + 1e-11) * identity
        moves[rows] = np.linalg.solve(matrices, (free * slopes[rows])[:, :, None])[:, :, 0] * free
        outward = at_low & (moves < 0) | at_high & (moves > 0)
        held |= outward
        rows = np.flatnonzero(outward.any(axis=1))
    return moves


def _weakest(bends: Floats, free: Booleans) -> Floats:
    """The least information in any direction, among the free axes that do something."""
    used = free & (np.diagonal(bends, axis1=1, axis2=2) > 0)
    kept = np.where(used[:, None] & used[:, :, None], bends, np.eye(free.shape[1]))
    return np.asarray(np.linalg.eigvalsh(kept)[:, 0])


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("sij,sj->si", matrices, vectors))
