"""The zigzag prior on a line, and the bound that a simulation of its Bayes risk certifies.

Its paths have the slope ±L throughout, where cones with independent signs waste half of it. The
steps are proved in `docs/regression_proofs.md`.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.montecarlo.certify import lower_limit
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.hypotheses import settled
from simlab.problems.curves.regression.model import RegressionModel

CHANCES = np.array([0.02, 0.03, 0.05, 0.07, 0.1, 0.14, 0.18, 0.22])
"""The chance of turning after 1, 2, … blocks in one direction. The last goes on for ever."""
BLOCK = 0.25
"""A block's width, in units of (σ²/nL²)^(1/3)."""
STARTS = 256
"""The number of heights at which a path may start."""
MOST_BLOCKS = 256
"""Of a longer path only a stretch of this length is simulated, whose ends are given away."""
MARGIN = 32
"""The blocks at each end of a stretch in which no loss is counted."""
_PARTS = 16
"""A random design's points are counted in so many parts of each block."""
_DROPPED = 1e-7
"""At most what the levels that the pass drops can add to a variance, in squared rises."""
_CHUNK = 128


@dataclass(frozen=True)
class Zigzag:
    """Paths along the first axis, which may turn only between blocks."""

    model: RegressionModel

    def __str__(self) -> str:
        return f"a random zigzag on {self.blocks} blocks"

    @cached_property
    def points(self) -> float:
        """The observations in a block. On a lattice that is a whole number."""
        model = self.model
        width = min(BLOCK * (model.n * model.snr) ** (-1 / 3), 1 / 8)
        if model.side:
            return max(round(settled(model.n * width)), 1)
        return model.n / min(math.ceil(settled(1 / width)), 8 * model.n)

    @property
    def blocks(self) -> int:
        return math.ceil(self.model.n / self.points * (1 - 1e-12))

    @property
    def rise(self) -> float:
        return self.model.lipschitz * self.points / self.model.n

    @property
    def peaks(self) -> Floats:
        return np.empty((0, self.model.d))

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        """The heights at the ends of the blocks, from 0."""
        directions, _ = _paths(rng, size, self.blocks)
        steps = self.rise * (2 * directions - 1)
        return np.asarray(np.cumulative_sum(steps, axis=1, include_initial=True))

    def values(self, coefficients: Floats, points: Floats) -> Floats:
        along = points[..., 0] * (self.model.n / self.points)
        block = np.minimum(along.astype(np.int64), self.blocks - 1)
        start, end = (np.take_along_axis(coefficients, block + side, axis=1) for side in (0, 1))
        return np.asarray(start + (end - start) * (along - block))

    def posterior_risks(self, chunk: Chunk) -> Floats:
        """Independent, nonnegative values whose mean is at most the Bayes risk."""
        from simlab.problems.curves.regression.zigzag_kernel import posterior_risk

        rng, blocks = chunk.rng(), min(self.blocks, MOST_BLOCKS)
        directions, ages = _paths(rng, chunk.size, blocks)
        starts = STARTS if blocks == self.blocks else 1
        levels = rng.integers(starts, size=(chunk.size, 1)) + directions.cumsum(axis=1) - directions
        counted = self._on_lattice(blocks) if self.model.side else self._drawn(chunk, blocks)
        information, weights = (np.full((chunk.size, blocks, 3), each) for each in counted)
        information *= (self.rise / self.model.sigma) ** 2
        if blocks < self.blocks:
            # The middle of the stretch stands for every whole block of the path.
            weights[:, :MARGIN] = weights[:, -MARGIN:] = 0
            weights *= (self.blocks - 1) / (blocks - 2 * MARGIN)
        normals = rng.standard_normal((chunk.size, blocks, 2))

        forward = np.empty((blocks, starts + blocks, 2, len(CHANCES)))
        first, last = np.zeros_like(forward[0]), np.ones_like(forward[0])
        first[:starts] = _steady_ages()
        risks = np.empty(chunk.size)
        for row, path in enumerate(zip(levels, directions, strict=True)):
            if blocks < self.blocks:
                for known, at in ((first, 0), (last, -1)):
                    known[:] = 0
                    known[levels[row, at], directions[row, at], ages[row, at]] = 1
            data = information[row], normals[row], weights[row]
            risks[row] = posterior_risk(*path, *data, CHANCES, first, last, forward)
        return self.rise**2 * risks

    def _on_lattice(self, blocks: int) -> tuple[Floats, Floats]:
        """The sums of 1, u and u² over each block's points, and under the loss.

        The first block starts half a step before the first point.
        """
        n, points = self.model.n, self.points
        room = n - points * np.arange(blocks)

        def sums(count: Floats, discrete: bool) -> Floats:
            mean, variance = (count / points - 1) / 2, (count**2 - discrete) / (12 * points**2)
            return np.column_stack([count, count * mean, count * (mean**2 + variance)])

        of_points = sums(np.minimum(room, points), discrete=True)
        of_line = sums(np.minimum(room - 0.5, points), discrete=False)
        return of_points, (of_points if self.model.loss == "empirical" else of_line) / n

    def _drawn(self, chunk: Chunk, blocks: int) -> tuple[Floats, Floats]:
        """As `_on_lattice`, for data that tell at least as much as a random design does."""
        n, parts = self.model.n, blocks * _PARTS
        shares = np.r_[np.full(parts, 1 / (self.blocks * _PARTS)), 0]  # The last takes the rest.
        counts = chunk.rng("design").multinomial(n, shares, chunk.size)[:, :parts]
        middles = (np.arange(_PARTS) + 0.5) / _PARTS - 0.5
        sums = counts.reshape(-1, blocks, _PARTS) @ np.vander(middles, 3, increasing=True)
        # A point is within `half` of its part's middle, and (a + b)² ≤ (1 + t)·a² + (1 + 1/t)·b².
        half = 0.5 / _PARTS
        t = 0.3 * half
        information = (1 + t) * sums
        information[..., 2] += (1 + 1 / t) * half**2 * sums[..., 0]
        if self.model.loss == "empirical":
            return information, sums / n
        return information, np.array([1, 0, 1 / 12]) / self.blocks


@lru_cache(maxsize=32)
def zigzag_bound(model: RegressionModel, certify: bool | None) -> Found:
    """A lower confidence limit for the zigzag's Bayes risk. `certify` asks for more draws."""
    if model.d > 1:
        raise Inapplicable("a zigzag has the minimax rate only on a line")
    prior = Zigzag(model)
    count = (4096 if prior.blocks < 100 else 2048) * (4 if certify else 1)
    chunks = (Chunk(["zigzag", at], _CHUNK) for at in range(count // _CHUNK))
    risks = np.concatenate([prior.posterior_risks(chunk) for chunk in chunks])
    limit = max(lower_limit(risks) - _DROPPED * prior.rise**2, 0)
    return Found(limit, f"{prior}; {count} draws with the mean {risks.mean():.4g}")


def _steady_ages() -> Floats:
    """The law of the age in a path that has always been running."""
    reached = np.cumprod(np.r_[1, 1 - CHANCES[:-1]])
    reached[-1] /= CHANCES[-1]
    return np.asarray(reached / reached.sum())


def _paths(rng: np.random.Generator, size: int, blocks: int) -> tuple[Integers, Integers]:
    """The direction and the age in each block."""
    from simlab.problems.curves.regression.zigzag_kernel import walk

    directions, ages = np.empty((2, size, blocks), np.int64)
    directions[:, 0] = rng.integers(2, size=size)
    ages[:, 0] = rng.choice(len(CHANCES), size, p=_steady_ages())
    walk(rng.random((size, blocks)), CHANCES, directions, ages)
    return directions, ages
