"""PCA in high dimension with any spectrum, drawing only the data that the Lanczos method looks at.

Bartlett's factor may be built in any orthonormal basis, even one that is chosen as its rows are
revealed. After a few coordinate axes, the basis here follows the Lanczos vectors. Each step then
needs one new row, so a replicate costs O(p) rather than O(p²).
"""

import math
from functools import cached_property

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.hilbert import Truncation
from simlab.problems.eigenspace.model.losses.subspace import SubspaceLoss
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.routes.shortcuts.dense import Dense
from simlab.problems.eigenspace.routes.shortcuts.shortcut import Shortcut
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.tilt import MAX_FREEDOM

# Below this the dense route costs little more, and pairs PCA with other estimators and targets.
_LEAST_P = 300


class Lazy(Dense):
    """`Dense` with only the factor's first rows drawn beforehand."""

    valid = Valid(observations=(GaussianSample,))
    order = 1

    @classmethod
    def plan(cls, loss: SubspaceLoss, truncation: Truncation | None) -> Shortcut | None:
        lazy = super().plan(loss, truncation)
        assert isinstance(lazy, Lazy)
        model, count = lazy.loss.model, lazy.count
        if model.p < max(_LEAST_P, 12 * count) or model.n <= count + MAX_FREEDOM:
            return None
        # There is no full matrix to fall back on, so rounding must be far from mattering.
        allowed = 1e-5 * (1 - math.sqrt(count / model.n)) ** 2 * lazy.sampling_error
        return lazy if lazy.rounding < allowed else None

    @cached_property
    def route(self) -> Route:
        largest = min(max(2**19 // (self._rows * self.loss.model.p), 1), 256)
        law = ["lazy", self.count, *draws.law(self.loss.model)]
        return Route("lazy+tail" if self.truncation else "lazy", law, min(16, largest), largest)

    @property
    def seconds(self) -> float:
        steps = 2 * self.count + 10
        return self.loss.model.p * steps * (1.5 * costs.NORMAL_DRAW + steps * costs.STEP)

    @property
    def memory(self) -> float:
        return costs.array_bytes(self.loss.model.p, self.count + 10, copies=30)

    @cached_property
    def is_partial(self) -> bool:
        return True

    def controls(self, chunk: Chunk) -> Floats:
        # The undrawn rows add a χ² to each later diagonal entry. Any such χ² keeps the mean exact.
        model, rows = self.loss.model, self._rows
        rest = np.zeros((chunk.size, 1, model.p))
        halves = chunk.rng("rest").standard_gamma(self.unseen / 2, (chunk.size, model.p - rows))
        rest[:, 0, rows:] = np.sqrt(2 * halves)
        return self.pairs(np.concatenate([self.draw(chunk), rest], axis=1))

    def draw(self, chunk: Chunk) -> Floats:
        model, rng = self.loss.model, chunk.rng("factor")
        return chunk.shared(
            "first rows", lambda: draws.bartlett(rng, chunk.size, model.n, model.p, self._rows)
        )

    @property
    def unseen(self) -> int:
        return self.loss.model.n - self._rows

    def fallback(self, chunk: Chunk) -> draws.Decomposition:
        raise np.linalg.LinAlgError("the Lanczos method did not converge")

    @property
    def _rows(self) -> int:
        return self.count + min(self.count, MAX_FREEDOM)
