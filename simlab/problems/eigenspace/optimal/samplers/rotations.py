"""Markov chains on V = ÛᵀU, the true eigenvectors in the basis of the sample's.

With s the sample's eigenvalues, the posterior is exp(Σ s_k β_i V_ki² + hp·tr ÛV).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Identity
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.priors.trace import Trace
from simlab.problems.eigenspace.optimal.chains import Average, Chains
from simlab.problems.eigenspace.optimal.samplers.schedule import schedule
from simlab.problems.eigenspace.sampling import draws


def is_diagonal(model: EigenspaceModel) -> bool:
    """Whether the posterior mean is diagonal in the sample's eigenvectors."""
    return type(model.observation) in (GaussianSample, NoisyMatrix) and type(model.prior) is Haar


@dataclass(frozen=True, eq=False)
class DenseSampler(Chains):
    """Chains on the dense draws, which other estimators see too.

    Attributes
    ----------
    every_pair
        Whether the target is a whole matrix, which the rotation of any pair moves.
    """

    in_pca_basis = True

    every_pair: bool = False

    def basis(self, chunk: Chunk) -> Floats:
        return draws.decomposition(self.model, chunk).vectors

    def values(self, chunk: Chunk) -> Floats:
        """s, (size, p). A noisy matrix's are in units of σ."""
        return draws.decomposition(self.model, chunk).values / self._unit

    def truths(self, chunk: Chunk) -> Floats:
        return self.basis(chunk).copy()

    def guesses(self, chunk: Chunk) -> Floats:
        return np.tile(np.eye(self.model.p), (chunk.size, 1, 1))

    def average(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        average, rank = super().average(states, chunk, sweeps, rng), draws.rank(self.model)
        if isinstance(self.model.prior, Haar) and rank < self.model.p:
            _average_null_space(average.plain, self.weights, rank)
            _average_null_space(average.control, np.zeros(self.model.p), rank)
        return average

    @property
    def _unit(self) -> float:
        return self.model.observation.matrix_noise or 1.0

    @cached_property
    def _betas(self) -> Floats:
        eigenvalues = self.model.spectrum.eigenvalues
        if self.model.observation.has_covariance:
            return -0.5 / eigenvalues
        return np.asarray((eigenvalues - eigenvalues[-1]) / self._unit / 2)

    def _schedule(self, sweeps: int) -> Integers:
        return schedule(self.model, sweeps, tuple(self.weights) if self.every_pair else None)


class ColumnSampler(DenseSampler):
    """Gaussian data under Haar: rotates the pairs of true eigenvectors that matter."""

    @property
    def usual_sweeps(self) -> int:
        return 8 if self.every_pair else 16

    def seconds(self, sweeps: int) -> float:
        p, d = self.model.p, self.model.d
        some, every = d * (p - d) + sweeps * min(p * p / 2, 4 * p), p * p / 2 * (1 + sweeps / 3)
        return (every if self.every_pair else some) * (0.75 * costs.ANGLE_DRAW + costs.rotation(p))

    def offsets(self, states: Floats) -> Floats:
        differences = self.weights[:, None] - self.weights
        diagonals: Floats = np.einsum("cik,cik,ik->ck", states, states, differences)
        return diagonals

    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        from simlab.problems.eigenspace.optimal.samplers.diagonal_kernel import sweep_columns

        sums = Average.without_control(self.offsets(states))
        constants = self._betas, self.weights, self._schedule(sweeps)
        self.launch(sweep_columns, (states, self.values(chunk), *sums), constants, sweeps, rng)
        return sums


class SpikeSampler(DenseSampler):
    """Gaussian data under Haar, with r spikes over a flat bulk: tracks r columns of V alone."""

    usual_sweeps = 4

    @staticmethod
    def suits(model: EigenspaceModel) -> bool:
        """Whether the bulk is large, and the spikes' weights 1 − Σ V_ki² keep enough digits."""
        bulk = int(model.spectrum.counts[-1])
        information = model.information(np.array([0]), np.array([-1]))[0]
        full_rank = draws.rank(model) >= model.p - bulk
        return bool(bulk > model.p / 2 and full_rank and information < 1.01e10)

    @property
    def spikes(self) -> int:
        return self.model.spectrum.above_bulk

    def seconds(self, sweeps: int) -> float:
        rotation = costs.ANGLE_DRAW + 2 * self.spikes * costs.STEP
        return sweeps * self.model.p * (self.spikes + 1) * rotation

    def truths(self, chunk: Chunk) -> Floats:
        return self.basis(chunk)[:, : self.spikes].mT.copy()

    def guesses(self, chunk: Chunk) -> Floats:
        return np.tile(np.eye(self.model.p, self.spikes), (chunk.size, 1, 1))

    def offsets(self, states: Floats) -> Floats:
        above = self.weights - self.weights[-1]
        diagonals: Floats = states**2 @ above[: self.spikes] - above
        return diagonals

    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        from simlab.problems.eigenspace.optimal.samplers.diagonal_kernel import sweep_rows

        sums = Average.without_control(self.offsets(states))
        constants = [vector[: self.spikes] - vector[-1] for vector in (self._betas, self.weights)]
        self.launch(sweep_rows, (states, self.values(chunk), *sums), constants, sweeps, rng)
        return sums


class MatrixSampler(DenseSampler):
    """The trace prior, t rows or both: rotates every pair, and averages a full matrix."""

    usual_sweeps = 64

    @property
    def setup_seconds(self) -> float:
        is_heavy = self.model.observation.has_t_rows
        return super().setup_seconds + is_heavy * draws.dense_seconds(self.model)

    def seconds(self, sweeps: int) -> float:
        p = self.model.p
        n = self.model.n if self.model.observation.has_t_rows else 0
        angles = 2 if isinstance(self.model.prior, Trace) else 1
        rotation = angles * costs.ANGLE_DRAW + 2 * p * costs.STEP
        row_scales = n * costs.GAMMA_DRAW + 1.5 * costs.product(n, p, p)
        return sweeps * (2 * costs.NUMPY_CALL + p * p / 2 * rotation + row_scales)

    def guesses(self, chunk: Chunk) -> Floats:
        if isinstance(self.model.prior, Haar):
            return super().guesses(chunk)
        # Take the signs that the prior prefers. No rotation changes det U, so make it +1.
        observed = self._eigenvectors(chunk)
        diagonal = np.diagonal(observed, axis1=1, axis2=2)
        signs = np.where(diagonal < 0, -1.0, 1.0)
        determinants = np.sign(np.linalg.det(observed)) * signs.prod(axis=1)
        signs[np.arange(chunk.size), np.abs(diagonal).argmin(axis=1)] *= determinants
        return signs[:, :, None] * np.eye(self.model.p)

    def offsets(self, states: Floats) -> Floats:
        return ((self.weights[:, None] - self.weights) * states).mT @ states

    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        from simlab.problems.eigenspace.optimal.samplers.matrix_kernel import sweep_matrices

        model, prior, observation = self.model, self.model.prior, self.model.observation
        pulls = rows = np.empty((chunk.size, 0, model.p))
        df = 0.0
        if isinstance(prior, Trace):
            pulls = prior.h * model.p * self._eigenvectors(chunk)
        if observation.has_t_rows:
            rows, df = self._rows(chunk), float(observation.tail_df)
        sums = Average.without_control(np.zeros_like(states))
        batches = states, self.values(chunk), *sums, pulls, rows
        constants = self._betas, self.weights, df, draws.rank(model)
        self.launch(sweep_matrices, batches, constants, sweeps, rng)
        return sums

    def _eigenvectors(self, chunk: Chunk) -> Floats:
        """Û in the data's coordinates, rather than in the true frame."""
        return self.frames(chunk).matrices @ self.basis(chunk)

    def _rows(self, chunk: Chunk) -> Floats:
        """XÛ, exactly zero on the null space."""
        samples = draws.rows(
            self.model, chunk, range(chunk.size), Identity(chunk.size, self.model.p)
        )
        rows: Floats = samples @ self.basis(chunk)
        rows[:, :, draws.rank(self.model) :] = 0
        return rows


def dense_sampler(
    model: EigenspaceModel, weights: Floats, every_pair: bool = False
) -> DenseSampler:
    """The quickest of these samplers that is valid for the model."""
    diagonal = SpikeSampler if SpikeSampler.suits(model) else ColumnSampler
    return (diagonal if is_diagonal(model) else MatrixSampler)(model, weights, every_pair)


def _average_null_space(offsets: Floats, weights: Floats, rank: int) -> None:
    """Average, in place, over the rotations of the null space, which Haar leaves uniform."""
    null = np.arange(rank, len(weights))
    diagonal = offsets[:, null] if offsets.ndim == 2 else offsets[:, null, null]
    shared = diagonal.mean(axis=1, keepdims=True) + (weights[null].mean() - weights[null])
    if offsets.ndim == 2:
        offsets[:, null] = shared
    else:
        offsets[:, rank:] = offsets[:, :, rank:] = 0
        offsets[:, null, null] = shared
