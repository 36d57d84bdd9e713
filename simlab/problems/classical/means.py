"""The simulation of a model whose parameter is the mean of one observation.

The sample mean is sufficient, so only it is drawn. Users' estimators get a whole sample, which is
drawn given that mean, and so all estimators are paired.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Columns, Method, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.fits import Fit, Scorer, built_in_name, with_fallback
from simlab.users.estimator import UserEstimator

MAX_SAMPLE = 2**25

Rule = Callable[[Floats], Floats]
"""A built-in estimator, as a function of the sample means."""


class MeanModel(ABC):
    """n observations of mean θ, under the loss Σ weights·(estimate − θ)².

    Batches of parameters, of sample means and of estimates have shape (replicates, `columns`).

    Attributes
    ----------
    columns
        The number of entries in one observation.
    weights
        One for each coordinate that is scored. These are the first columns.
    offered
        The settings that users' code may name.
    """

    n: int
    columns = 1
    weights: Floats = np.ones(1)
    offered: Mapping[str, Any]

    @abstractmethod
    def draw(self, chunk: Chunk) -> tuple[Floats, Floats]:
        """The parameters, and the sample mean under each."""

    @abstractmethod
    def samples(self, means: Floats, rng: np.random.Generator) -> Floats:
        """Samples, (replicates, n, columns), given their means."""

    def plan(
        self,
        method: Method,
        rules: Mapping[str, Rule],
        route: Route | None,
        law: Any,
        **fields: Any,
    ) -> Simulation:
        """Simulate one of the `rules` or the user's estimator. `fields` go to the `Simulation`."""
        estimator = with_fallback(functools.partial(self._estimator, rules), method)
        scorer, shown = Scorer(method.metrics, self.offered), self._shown
        sample_size = self.n * self.columns * bool(method.code)

        def run(chunk: Chunk) -> Columns:
            truths, means = chunk.shared("draws", lambda: self.draw(chunk))
            fit = estimator(chunk, means)
            errors = (fit.values.reshape(truths.shape) - truths)[:, : len(self.weights)]
            return scorer.columns(chunk, fit, truths[:, shown], errors**2 @ self.weights)

        best = _route(law, sample_size)
        return Simulation(
            route or best,
            run=run,
            seconds=self.columns * costs.LOOKUP
            + bool(method.code or method.metrics) * costs.PYTHON_CALL
            + sample_size * (costs.NORMAL_DRAW + costs.ENTRY),
            memory=costs.array_bytes(sample_size + self.columns * best.largest_chunk, copies=6),
            **fields,
        )

    @property
    def _shown(self) -> int | slice:
        """Users' code gets a single column without its axis."""
        return 0 if self.columns == 1 else slice(None)

    def _estimator(
        self, rules: Mapping[str, Rule], method: Method
    ) -> Callable[[Chunk, Floats], Fit]:
        shown = self._shown
        if built_in_name(method, rules):
            method.settings()
            return lambda _, means: Fit(rules[method.name](means)[:, shown])
        user = UserEstimator(method, ["X"], self.offered)

        def fit(chunk: Chunk, means: Floats) -> Fit:
            sample, shape = self._sampler(chunk, means), means[0, shown].shape
            return Fit.by_user(user, chunk, lambda at: [sample(at)[:, shown]], *shape)

        return fit

    def _sampler(self, chunk: Chunk, means: Floats) -> Callable[[int], Floats]:
        """Each position's sample. Short ones are drawn in blocks, which costs far less, and one
        replicate can still be replayed alone."""
        length = max(2**15 // (self.n * self.columns), 1)

        @functools.lru_cache(maxsize=1)
        def block(index: int) -> Floats:
            own = means[index * length : (index + 1) * length]
            return self.samples(own, chunk.rng("samples", index))

        return lambda position: block(position // length)[position % length]


def recentred(noise: Floats, means: Floats) -> Floats:
    """Normal samples with these means. Their residuals are independent of the mean."""
    samples: Floats = noise + (means - noise.mean(axis=1))[:, None]
    return samples


def _route(law: Any, sample_size: int) -> Route:
    """Long samples are slow, and so get short chunks."""
    if sample_size > MAX_SAMPLE:
        raise Unsupported(
            f"a sample would hold {sample_size:,} numbers, and users' estimators are given at "
            f"most {MAX_SAMPLE:,}. Lower n"
        )
    if sample_size <= 1000:
        return Route("sufficient", law, first_chunk=256, largest_chunk=16384)
    return Route("sample", law, first_chunk=8, largest_chunk=max(2**24 // sample_size, 8))
