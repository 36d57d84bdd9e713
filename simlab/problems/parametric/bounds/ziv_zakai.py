"""The Ziv–Zakai bound, for any prior and any target.

Let f be the joint density of θ and the data. Take any shift δ, and the θ at which it raises a
coordinate of the target by h or more. No estimate is within h/2 of both values, so the chance of an
error of h/2 or more is at least the integral of min(f(θ), f(θ + δ)) over those θ. A pilot chooses a
shift for each h, which fills the valleys. The integral over h, θ and the data is then taken afresh.
"""

from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Inapplicable
from simlab.montecarlo.certify import lower_limit
from simlab.problems.parametric.bounds.pairs import Pairs, Trial
from simlab.problems.parametric.estimation import rng_for

_SLACK = 1e-6
"""Shifts are this much longer than their h, so that rounding does not leave them short."""


class _Bands(NamedTuple):
    """Ranges of h from `low` to `high`, each for one coordinate, with a guess at its overlap.

    The shift for h is `fixed` + h·`growing`.
    """

    coordinate: Floats
    low: Floats
    high: Floats
    overlap: Floats
    fixed: Floats
    growing: Floats

    def parts(self, power: int) -> Floats:
        """Each band's guessed part of the bound."""
        return self.overlap * ((self.high / 2) ** power - (self.low / 2) ** power)


def ziv_zakai(pairs: Pairs, power: int) -> float:
    """A lower limit for the mean of |error|^power, summed over the target's coordinates."""
    chosen = [
        max((_bands(trial, index, sign) for sign in (1, -1)), key=lambda b: b.parts(power).sum())
        for index, trial in enumerate(pairs.trials)
    ]
    bands = _Bands(*map(np.concatenate, zip(*chosen, strict=True)))
    parts, rng = bands.parts(power), rng_for("Ziv–Zakai")
    if not (total := parts.sum()) > 0:
        raise Inapplicable("no shift that was tried changes the target and leaves the laws alike")
    edges = np.append(0, parts.cumsum() / total)

    def terms(places: Floats) -> Floats:
        """Each h is drawn in proportion to its guessed part, so the terms hardly vary."""
        which = np.searchsorted(edges[1:-1], places[0], side="right")
        band = _Bands(*(field[which] for field in bands))
        share = ((places[0] - edges[which]) * total / parts[which]).clip(0, 1)
        h = (band.low**power + share * (band.high**power - band.low**power)) ** (1 / power)
        walk = pairs.walk(band.fixed + h[:, None] * band.growing, 1, places[1], rng)
        rises = walk.changes[0, np.arange(len(h)), band.coordinate.astype(int)]
        return np.asarray(total * walk.overlaps() * (rises >= h) / band.overlap)

    if pairs.integrated:
        value, error = pairs.integral(terms, pairs.size // 4)
        return float(value - error)
    return lower_limit(terms(rng.random((2, 2 * pairs.size))))


def _bands(trial: Trial, coordinate: int, sign: int) -> _Bands:
    """The best of the pilot's shifts for each h, among those of one sign."""
    walks = trial.forward if sign > 0 else trial.backward
    overlaps = np.array([walk.overlaps() for walk in walks])
    rises = np.array([walk.changes[0, :, coordinate] for walk in walks])
    typical = np.array([np.median(row[row > 0]) for row in rises if (row > 0).any()])
    high = np.unique(typical)
    low = np.append(0, high)[:-1]
    enough = rises >= high[:, None, None] * (1 - _SLACK)
    guesses = (overlaps * enough).mean(axis=2)
    best = guesses.argmax(axis=1)
    shifts = sign * trial.shifts[best]
    # In a valley the next band has the same shift. Elsewhere a shorter one serves a smaller h.
    grows = (np.diff(best, append=-1) != 0) & (low > high / 2)
    growing = shifts * (grows * (1 + _SLACK) / high)[:, None]
    overlap = guesses.max(axis=1, initial=0)
    return _Bands(
        np.full(len(high), coordinate), low, high, overlap, shifts * ~grows[:, None], growing
    )
