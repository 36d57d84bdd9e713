"""A chunk's samples, and the places where the loss is taken."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.density.model import POINT, BumpFamily
from simlab.problems.curves.density.splines import Curve
from simlab.problems.curves.hypotheses import settled
from simlab.problems.univariate import generous_count, quadrature, smallest_uniforms

Family = BumpFamily | Curve


@dataclass(frozen=True)
class BumpSample:
    """The true signs, (size, bumps), and the observations, (size, count).

    Each has an `owner` among the bumps, which adds `excess` to the density 1/2 at its magnitude.
    It is positive if its uniform coin falls below that sum.
    """

    family: BumpFamily
    signs: Floats
    magnitudes: Floats
    coins: Floats
    owner: Integers
    excess: Floats

    @cached_property
    def points(self) -> Floats:
        return np.copysign(self.magnitudes, 0.5 + self.excess - self.coins)

    def truths(self, nodes: Floats) -> Floats:
        return self.family.density(self.signs, nodes)


class CurveSample(NamedTuple):
    """The observations from one density, (size, count)."""

    family: Curve
    points: Floats

    def truths(self, nodes: Floats) -> Floats:
        return np.tile(self.family(nodes), (len(self.points), 1))


Sample = BumpSample | CurveSample


def sample(family: Family, chunk: Chunk, reach: float | None) -> Sample:
    """All n observations or, given a reach, at least those that near the point."""
    n = family.model.n
    if isinstance(family, Curve) and reach is not None:
        reach = float(np.diff(family.mass_below(POINT + np.array([-reach, 0, reach]))).max())
    if reach is None:
        magnitudes, coins = chunk.shared("sample", lambda: chunk.rng().random((2, chunk.size, n)))
    else:
        magnitudes, coins = _nearest(n, chunk, reach)
    if isinstance(family, Curve):
        # The uniform numbers are turned round a circle, so that those near 1/2 fall near the point.
        chances = (magnitudes + (family.mass_below(np.array(POINT)) - POINT)) % 1
        return CurveSample(family, family.quantiles(chances))
    signs = family.draw(chunk.rng("truth"), chunk.size)
    owner, heights = family.locate(magnitudes)
    own = signs if family.bumps == 1 else np.take_along_axis(signs, owner, axis=1)
    return BumpSample(family, signs, magnitudes, coins, owner, own * heights)


def nearest_count(n: int, reach: float) -> int:
    return generous_count(n, settled(reach / POINT))


def _nearest(n: int, chunk: Chunk, reach: float) -> tuple[Floats, Floats]:
    """A longer reach extends the same draws."""
    count = nearest_count(n, reach)
    while True:
        distances = POINT * smallest_uniforms(chunk.rng("distances"), n, count, chunk.size)
        if count == n or distances[-1].min() >= reach:
            break
        count = min(2 * count, n)
    magnitudes = POINT + np.copysign(distances, chunk.rng("sides").random(distances.shape) - 0.5)
    return magnitudes.T, chunk.rng("coins").random(distances.shape).T


def places(family: Family, bandwidth: float) -> tuple[Floats, Floats]:
    """Increasing nodes and their weights, so that the loss is Σ weight·error(node)².

    Under the L² loss the rule is exact for the family's members, so every bound holds for it.
    """
    if family.model.loss == "pointwise":
        return np.array([POINT]), np.ones(1)
    if isinstance(family, Curve):
        edges = np.linspace(-1, 1, math.ceil(settled(2 / min(bandwidth, 1 / 16))) + 1)
        edges = np.union1d(edges.round(13), family.splines.knots.round(13))
    else:
        per_bump = math.ceil(family.width / min(family.width / 2, bandwidth, 1 / 16))
        edges = np.linspace(-1, 1, 2 * family.bumps * per_bump + 1)
    # The error changes within a bandwidth of the ends. An unknown one may be of any size.
    margins = np.array([bandwidth]) if bandwidth < math.inf else (edges[1] + 1) / 4 ** np.r_[1:5]
    margins = margins[margins < 2]
    return quadrature(
        np.sort(np.r_[edges, margins - 1, 1 - margins]), max(2 * family.model.order + 1, 5)
    )
