"""Chains for models in which the coordinates matter: missing entries, unequal noise, sparsity.

A state is the r eigenvectors above the lowest level, as rows (r, p). The posterior mean has no
known eigenvectors, so it is a full matrix, written in the data's own coordinates.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Booleans, Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.incomplete.entrywise import CHANNELS, Entrywise
from simlab.problems.eigenspace.incomplete.estimators.missing import pairwise_matrix, seen_entries
from simlab.problems.eigenspace.incomplete.estimators.sparse import largest, truncated_power
from simlab.problems.eigenspace.incomplete.priors import Sparse
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.optimal.chains import Average, Chains
from simlab.problems.eigenspace.sampling import eigen
from simlab.problems.eigenspace.sampling.data import Data


@dataclass(frozen=True, eq=False)
class CoordinateSampler(Chains):
    """A sampler on the draws of `source`, which other estimators see too."""

    source: type[Data] = Data

    @abstractmethod
    def kernel(self) -> Callable[..., None]:
        """The compiled function that advances one chain.

        Its last arguments are a replicate's `statistics` and then the `constants`.
        """

    @abstractmethod
    def statistics(self, data: Data) -> tuple[Floats, ...]: ...

    @abstractmethod
    def constants(self) -> tuple[Any, ...]: ...

    @property
    def rank(self) -> int:
        return self.model.spectrum.above_bulk

    @property
    def support(self) -> int:
        prior = self.model.prior
        return prior.support if isinstance(prior, Sparse) else self.model.p

    @cached_property
    def strengths(self) -> Floats:
        """θ: how far each of the r eigenvalues lies above the lowest."""
        spectrum = self.model.spectrum
        return np.repeat(spectrum.values[:-1] - spectrum.values[-1], spectrum.counts[:-1])

    @cached_property
    def entrywise(self) -> Entrywise:
        entrywise = Entrywise.of(self.model)
        assert entrywise is not None
        return entrywise

    @property
    def route(self) -> Route:
        return replace(self.source.route(self.model, False), name="posterior")

    @property
    def memory(self) -> float:
        matrices = self.route.largest_chunk * self.model.p**2
        return self.source.memory(self.model) + costs.array_bytes(matrices, copies=8)

    @property
    def setup_seconds(self) -> float:
        """Drawing the data, and a first guess from them."""
        rows = self.model.n * self.model.p * (type(self.model.observation) in CHANNELS)
        return super().setup_seconds + rows * (costs.NORMAL_DRAW + 2 * costs.ENTRY)

    def _move_seconds(self) -> float:
        """The cost of one sweep's moves of the eigenvectors."""
        p, k, r = self.model.p, self.support, self.rank
        row_turns = min(r + 1, 3) * k * (costs.ANGLE_DRAW + 2 * r * r * costs.STEP)
        column_turns = r * r * (30 + p) * costs.STEP
        swaps = k * p * costs.ENTRY if k < p else 0
        return row_turns + column_turns + 3 * costs.product(k, p, r) + swaps

    def _blocks(self, chunk: Chunk) -> Iterator[Data]:
        model = self.model
        return self.source.blocks(model, chunk, False, prior=model.prior, exact_frames=True)

    def _drawn(self, chunk: Chunk) -> list[Floats]:
        """The true states and then the `statistics`, for the whole chunk."""

        def draw() -> list[Floats]:
            parts = [
                (self._true_states(data), *self.statistics(data)) for data in self._blocks(chunk)
            ]
            return [np.ascontiguousarray(np.concatenate(part)) for part in zip(*parts, strict=True)]

        key = [type(self).__name__, self.source.__name__, self.model.observation.law]
        return self.model.prior.shared(chunk, key, draw)

    def _true_states(self, data: Data) -> Floats:
        axes = np.eye(self.rank, self.model.p)
        states = data.truths.turn(np.broadcast_to(axes, (data.chunk.size, *axes.shape)))
        # Turning leaves rounding errors outside the support.
        return states * self._occupied(states)[:, None, :]

    def frames(self, chunk: Chunk) -> Frames:
        return Frames.of(np.concatenate([data.truths.matrices for data in self._blocks(chunk)]))

    def basis(self, chunk: Chunk) -> Floats:
        return self.frames(chunk).matrices.mT

    def truths(self, chunk: Chunk) -> Floats:
        return self._drawn(chunk)[0].copy()

    def guesses(self, chunk: Chunk) -> Floats:
        """PCA with the noise made equal, on a support that the truncated power method finds."""
        roots = np.sqrt(self.entrywise.noises(self.model))
        matrices = np.concatenate([pairwise_matrix(data) for data in self._blocks(chunk)])
        if not self.model.observation.symmetric:
            matrices /= np.outer(roots, roots)
        kept = np.nonzero(self._guessed_support(matrices))[1].reshape(len(matrices), -1)
        at = np.arange(len(matrices))[:, None]
        blocks = matrices[at[:, None], kept[:, :, None], kept[:, None, :]]
        columns = np.zeros((len(matrices), self.model.p, self.rank))
        vectors = roots[kept, None] * eigen.leading_vectors(blocks, self.rank)
        columns[at, kept] = np.linalg.qr(vectors)[0]
        return np.ascontiguousarray(columns.mT)

    def _guessed_support(self, matrices: Floats) -> Booleans:
        """The best of the supports reached from the variances, from PCA and from thresholding."""
        k, p = self.support, self.model.p
        diagonals = np.diagonal(matrices, axis1=1, axis2=2)
        if k == p:
            return np.ones(diagonals.shape, dtype=bool)
        excess = matrices - np.median(diagonals, axis=1)[:, None, None] * np.eye(p)
        cut = math.sqrt(math.log(p)) * excess.std(axis=(1, 2), keepdims=True)
        starts = [largest(diagonals, k).astype(float)]
        for matrix in (excess, excess - 0.99 * excess.clip(-cut, cut)):
            leading = eigen.leading_vectors(matrix, 1)[:, :, 0]
            starts.append(leading * largest(np.abs(leading), k))
        found = np.array([truncated_power(matrices, start, k) for start in starts])
        best = np.vecdot(np.matvec(matrices, found), found).argmax(axis=0)
        return largest(np.abs(found[best, np.arange(len(matrices))]), k)

    def _occupied(self, states: Floats) -> Booleans:
        return largest((states**2).sum(axis=1), self.support)

    @cached_property
    def heights(self) -> Floats:
        """The r weights, measured from the lowest level's."""
        return np.asarray(self.weights[: self.rank] - self.weights[-1])

    def _control_weights(self, outward: Floats, inward: Floats) -> tuple[Floats, Floats]:
        """For `add_control`: each turn's effect on the target, over its rough information."""
        effects = np.subtract.outer(self.heights, self.heights)
        return self.heights[:, None] / (outward + self.model.p), effects / (inward + 4)

    def _less_diagonal(self, matrices: Floats) -> Floats:
        steps = np.arange(self.rank)
        matrices[:, steps, steps] -= self.heights
        return matrices

    def offsets(self, states: Floats) -> Floats:
        return self._less_diagonal(states.mT @ (self.heights[:, None] * states))

    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        # The order in which a sweep visits the support must not depend on the state.
        places = np.nonzero(self._occupied(states))[1].reshape(len(states), -1)
        places = np.ascontiguousarray(rng.permuted(places, axis=1))
        sums = np.zeros((len(states), 2, self.model.p, self.model.p))
        kernel, constants, heights = self.kernel(), self.constants(), self.heights
        samples = zip(*self._drawn(chunk)[1:], strict=True)
        for state, own, total, sample in zip(states, places, sums, samples, strict=True):
            kernel(state, own, total, heights, sweeps, rng, *sample, *constants)
        sums /= sweeps
        return Average(self._less_diagonal(sums[:, 0]), sums[:, 1] + sums[:, 1].mT)


class FactorSampler(CoordinateSampler):
    """For rows with missing entries or unequal noise: it also draws each row's scores."""

    usual_sweeps = 256

    def seconds(self, sweeps: int) -> float:
        n, p, r = self.model.n, self.model.p, self.rank
        solving = costs.product(r, p, r + 1) + costs.product(r, r, r)
        scores = 2 * costs.NUMPY_CALL + n * (2 * p * costs.STEP + solving + r * costs.NORMAL_DRAW)
        return costs.PYTHON_CALL + sweeps * (scores + self._move_seconds())

    def kernel(self) -> Callable[..., None]:
        from simlab.problems.eigenspace.incomplete.optimal.factor_kernel import sweep_factors

        return sweep_factors

    def statistics(self, data: Data) -> tuple[Floats, ...]:
        precisions = seen_entries(data) / self.entrywise.noises(self.model)
        return data.rows(), precisions

    def constants(self) -> tuple[Any, ...]:
        model, entrywise, strengths = self.model, self.entrywise, self.strengths
        df = float(entrywise.clean.tail_df) if entrywise.clean.has_t_rows else 0.0
        # The information is that given the scores, which is what the control's noise follows.
        outward = model.n * entrywise.share_seen * strengths[:, None] / entrywise.noises(model)
        ratios = strengths[:, None] / strengths
        inward = model.n * (ratios + 1 / ratios - 2)
        return strengths, df, *self._control_weights(outward, inward)


class SupportSampler(CoordinateSampler):
    """For sparse spikes in complete Gaussian data, which matter only through one matrix."""

    usual_sweeps = 256

    def seconds(self, sweeps: int) -> float:
        pulls = 3 * self.rank * self.support**2 * costs.STEP
        return costs.PYTHON_CALL + sweeps * (pulls + self._move_seconds())

    def kernel(self) -> Callable[..., None]:
        from simlab.problems.eigenspace.incomplete.optimal.support_kernel import sweep_supports

        return sweep_supports

    def statistics(self, data: Data) -> tuple[Floats, ...]:
        return (data.matrix() - self.model.spectrum.values[-1] * np.eye(self.model.p),)

    def constants(self) -> tuple[Any, ...]:
        clean, bulk = self.entrywise.clean, self.model.spectrum.values[-1]
        if sigma := clean.matrix_noise:
            return (self.strengths / sigma / sigma / 2,)
        return (clean.n / 2 * self.strengths / (self.strengths + bulk) / bulk,)


class ImputingSampler(CoordinateSampler):
    """For a symmetric matrix with missing entries or unequal noise: it also draws a clean one."""

    usual_sweeps = 1024

    def seconds(self, sweeps: int) -> float:
        entry = costs.NORMAL_DRAW / 2 + 3 * self.rank * costs.STEP
        imputing = costs.NUMPY_CALL + self.model.p**2 * entry
        return costs.PYTHON_CALL + sweeps * (imputing + self._move_seconds())

    def kernel(self) -> Callable[..., None]:
        from simlab.problems.eigenspace.incomplete.optimal.imputed_kernel import sweep_imputed

        return sweep_imputed

    def _noise(self) -> tuple[float, Floats]:
        """The least noise off the diagonal, as a deviation, and each precision in its units."""
        noises = self.entrywise.noises(self.model)
        return math.sqrt(noises.min()), 2 * noises.min() / np.add.outer(noises, noises)

    def statistics(self, data: Data) -> tuple[Floats, ...]:
        unit, precisions = self._noise()
        signals = data.matrix() - self.model.spectrum.values[-1] * np.eye(self.model.p)
        return signals / unit, seen_entries(data) * precisions

    def constants(self) -> tuple[Any, ...]:
        unit, precisions = self._noise()
        strengths, shares = (
            self.strengths / unit,
            self.entrywise.share_seen * precisions.mean(axis=1),
        )
        inward = np.subtract.outer(strengths, strengths) ** 2 * shares.mean()
        return strengths, *self._control_weights(np.outer(strengths**2, shares), inward)
