"""Importance sampling for the rare large losses of a steep spectrum with n close to d.

The last direction before a boundary is seen through one χ²_m variable, the square of its pivot in
the Bartlett factor, where m is the number of observations left. The loss is near 1/χ²_m until
that direction is swapped for a weaker one, so for small m most of the risk can lie in draws that
no run would meet. So that pivot is often drawn uniformly in its logarithm, as are the two before
it, through which the same swap happens more rarely.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import GaussianSample, StudentSample

MAX_FREEDOM = 8
"""For m above this, 1/χ²_m has a fourth moment, so plain standard errors are reliable."""
# How often each of the last pivots before the boundary is tilted.
_SHARES = (0.1, 0.2, 0.5)


@dataclass(frozen=True)
class Tilt:
    """How to draw the last pivots before a boundary.

    Attributes
    ----------
    freedom
        The degrees of freedom of the last pivot.
    lowest
        The least log χ² that matters.
    log_chance
        Roughly the log of the chance of a swap.
    """

    boundary: int
    freedom: int
    lowest: float
    log_chance: float

    @classmethod
    def of(cls, loss: Loss) -> "Tilt | None":
        """The tilt for the boundary with the most risk, if swaps there are rare and heavy."""
        model = loss.model
        if type(model.observation.clean) not in (GaussianSample, StudentSample):
            return None
        if loss.weighs_levels:
            # Losing any strong direction is costly, even if n < d or a weak one comes after it.
            boundary = min(model.n, model.d)
            places = range(boundary, max(boundary - len(_SHARES), 0), -1)
            tilts = filter(None, (cls._for_swaps(model, place, boundary) for place in places))
            return min(tilts, key=lambda tilt: tilt.lowest, default=None)
        if model.n < model.boundaries[-1]:
            return None
        above, logs = np.flatnonzero(np.diff(model.in_target)), model.spectrum.logs
        freedoms = model.n - model.boundaries + 1
        risks = (logs[above + 1] - logs[above]) * np.minimum(freedoms / 2, 1) - np.log(freedoms)
        boundary = int(model.boundaries[np.argmax(risks)])
        return cls._for_swaps(model, boundary, boundary)

    @classmethod
    def _for_swaps(cls, model: EigenspaceModel, place: int, boundary: int) -> "Tilt | None":
        """For swaps of direction `place`, counted from 1, with those after the boundary."""
        freedom, logs = model.n - place + 1, model.spectrum.logs
        if freedom > MAX_FREEDOM:
            return None
        ends = np.cumsum(model.spectrum.counts)
        own, first = np.searchsorted(ends, [place, boundary + 1])
        counts = np.minimum(model.spectrum.counts, ends - boundary)[first:]
        if counts @ np.exp(logs[first:] - logs[own]) > 0.1 * freedom:
            return None
        drop = float(logs[first] - logs[own])
        return cls(boundary, model.n - boundary + 1, drop - 24 / freedom, drop * freedom / 2)

    def draw(
        self, chunk: Chunk, impose: Callable[[Chunk, int, Floats], object]
    ) -> tuple[Chunk, Floats]:
        """New draws, on which `impose` has set the pivots, and their weights, of mean 1."""

        def draw() -> tuple[Chunk, Floats]:
            rng, shares = chunk.rng("pivots"), np.array(_SHARES[-self.boundary :])
            freedoms, size = self.freedom + np.arange(len(shares))[::-1], (chunk.size, len(shares))
            highest = np.log(freedoms)
            logs = np.where(
                rng.random(size) < shares,
                rng.uniform(self.lowest, highest, size),
                np.log(rng.chisquare(freedoms, size)),
            )
            constants = [math.lgamma(freedom / 2) for freedom in freedoms]
            true = np.exp(freedoms / 2 * (logs - math.log(2)) - np.exp(logs) / 2 - constants)
            flat = ((self.lowest <= logs) & (logs <= highest)) / (highest - self.lowest)
            tilted = Chunk([chunk.address, "tilted"], chunk.size)
            impose(tilted, self.boundary - len(shares), np.exp(logs / 2))
            return tilted, (true / ((1 - shares) * true + shares * flat)).prod(axis=1)

        return chunk.shared(self, draw)
