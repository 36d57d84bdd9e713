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
from simlab.problems.eigenspace.model import Model

MAX_FREEDOM = 8
"""Above this, 1/χ²_m has a fourth moment, and plain error bars can be believed."""
# How often each of the last pivots before the boundary is tilted.
_SHARES = (0.1, 0.2, 0.5)


@dataclass(frozen=True)
class Tilt:
    """The `boundary`, the `freedom` of the pivot before it and the `lowest` log χ² that matters."""

    boundary: int
    freedom: int
    lowest: float

    @classmethod
    def of(cls, model: Model) -> "Tilt | None":
        """The tilt for the boundary with the most risk, if swaps there are rare and heavy."""
        if model.sigma is not None or model.df is not None or model.n < model.boundaries[-1]:
            return None
        spectrum, above = model.spectrum, np.flatnonzero(np.diff(model.in_target))
        freedoms = model.n - model.boundaries + 1
        log_ratios = spectrum.logs[above + 1] - spectrum.logs[above]
        worst = int(np.argmax(log_ratios * np.minimum(freedoms / 2, 1) - np.log(freedoms)))
        freedom, level = int(freedoms[worst]), above[worst]
        if freedom > MAX_FREEDOM:
            return None
        weaker = spectrum.counts[level + 1 :] @ np.exp(
            spectrum.logs[level + 1 :] - spectrum.logs[level]
        )
        if weaker > 0.1 * freedom:
            return None
        return cls(int(model.boundaries[worst]), freedom, log_ratios[worst] - 24 / freedom)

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
