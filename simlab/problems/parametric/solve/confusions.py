"""Importance sampling for a test, whose errors may be too rare for plain draws.

A test errs on data that lie between two hypotheses with different answers. In an exponential family
they can be drawn from the law midway between the two. Pairs are picked by their affinities.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.likelihood import FromLaw
from simlab.problems.parametric.laws.midway import Exponential
from simlab.problems.parametric.laws.outcomes import Outcomes
from simlab.problems.parametric.losses.zero_one import ZeroOne
from simlab.problems.parametric.numerics.batches import blocks

_PLAIN = 0.25
"""The share of draws that come from the hypotheses themselves, which bounds every weight."""
_LEAST_AFFINITY = 1e-18
"""Below this, the rounding in a rule's chances would count among its errors."""


@dataclass(frozen=True)
class Confusions:
    """A mixture of the laws at some points, and of those midway between them.

    Attributes
    ----------
    chances
        How often a draw comes from each pair. The law midway between one and itself is that law.
    factors
        The mixture has the density Σ factors[i, j]·√(p_i·p_j).
    """

    likelihood: FromLaw
    points: Floats
    laws: Exponential
    chances: Floats
    factors: Floats

    @classmethod
    def of(cls, estimation: Estimation, points: Floats, shares: Floats) -> "Confusions | None":
        """None unless this is a test in an exponential family. `shares` weigh the points."""
        likelihood, loss = estimation.likelihood, estimation.loss
        if not (isinstance(loss, ZeroOne) and isinstance(likelihood, FromLaw)):
            return None
        if any(likelihood.flats) or not (laws := Exponential.of(likelihood, points)):
            return None
        targets, affinities = estimation.targets(points), np.exp(laws.log_affinities(laws))
        np.fill_diagonal(affinities, 1)
        differ = np.array([loss.between(target, targets) for target in targets])
        factors = differ * (affinities > 0) * np.sqrt(np.outer(shares, shares))
        if not (total := (factors * affinities).sum()) > _LEAST_AFFINITY:
            return None
        factors = _PLAIN * np.diag(shares) + (1 - _PLAIN) * factors / total
        return cls(likelihood, points, laws, factors * affinities, factors)

    def simulated(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Outcomes, Floats]]:
        """Independent draws in blocks, each with its probabilities (points, outcomes)."""
        count = len(self.points)
        for block in blocks(size, 2**18 // max(count, self.likelihood.width // 16)):
            data = self._draw(len(range(size)[block]), rng)
            logs = self.likelihood.crossed(self.points, data)
            peaks = logs.max(axis=0)
            # Arithmetic on subnormal numbers is a hundred times slower.
            roots = np.exp(np.maximum(logs - peaks, -300) / 2)
            weights = 1 / size / (roots * (self.factors @ roots)).sum(axis=0)
            outcomes = Outcomes(data, np.log(weights) - peaks, "simulation", np.ones(len(data)))
            yield outcomes, roots**2 * weights

    def _draw(self, size: int, rng: np.random.Generator) -> Floats:
        pairs = rng.choice(self.chances.size, size, p=self.chances.ravel())
        first, second = np.divmod(pairs, len(self.chances))
        return self.laws[first].draw_midway(self.laws[second], rng)
