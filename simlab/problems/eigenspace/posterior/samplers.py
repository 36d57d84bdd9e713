"""Markov chains on V = ÛᵀU, the true eigenvectors in the basis of the sample's.

With s the sample's eigenvalues, the posterior is exp(Σ s_k β_i V_ki² + hp·tr ÛV).
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.frames import Identity
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.observations.sample import GaussianSample, StudentSample
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.posterior.chains import Average, Sampler
from simlab.problems.eigenspace.posterior.schedule import schedule
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace

DIAGONAL = Valid(observations=(GaussianSample, NoisyMatrix), priors=(Haar,))
"""Where the posterior mean is diagonal in the sample's eigenvectors."""


class DenseSampler(Sampler):
    """Chains on the dense draws, which other estimators see too."""

    in_pca_basis = True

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
        observation = self.model.observation
        return observation.sigma if isinstance(observation, NoisyMatrix) else 1.0

    @cached_property
    def _betas(self) -> Floats:
        eigenvalues = self.model.spectrum.eigenvalues
        if self.model.observation.has_covariance:
            return -0.5 / eigenvalues
        return np.asarray((eigenvalues - eigenvalues[-1]) / self._unit / 2)

    def _launch(
        self,
        kernel: Callable[..., None],
        states: Floats,
        chunk: Chunk,
        average: Average,
        *,
        data: Sequence[Floats] = (),
        constants: Sequence[Any],
        sweeps: int,
        rng: np.random.Generator,
    ) -> Average:
        """Call a kernel on a few chains at a time, so that Ctrl-C takes effect promptly."""
        batches = (states, self.values(chunk), average.plain, average.control, *data)
        step = max(1, int(0.2 / self.seconds(sweeps)))
        for at in range(0, chunk.size, step):
            kernel(*(batch[at : at + step] for batch in batches), *constants, sweeps, rng)
        return average


class ColumnSampler(DenseSampler):
    """Gaussian data under Haar: rotates the pairs of true eigenvectors that matter."""

    usual_sweeps = 16

    def seconds(self, sweeps: int) -> float:
        p, d = self.model.p, self.model.d
        return (d * (p - d) + sweeps * min(p * p / 2, 4 * p)) * (6e-8 + 6e-10 * p)

    def schedule(self, sweeps: int) -> Integers:
        """Rows (i, j, period): the pairs to rotate, by increasing powers of two."""
        return schedule(self.model, sweeps)

    def offsets(self, states: Floats) -> Floats:
        differences = self.weights[:, None] - self.weights
        diagonals: Floats = np.einsum("cik,cik,ik->ck", states, states, differences)
        return diagonals

    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        from simlab.problems.eigenspace.kernels.diagonal_sweeps import sweep_columns

        start = Average.without_control(self.offsets(states))
        constants = (self._betas, self.weights, self.schedule(sweeps))
        return self._launch(
            sweep_columns, states, chunk, start, constants=constants, sweeps=sweeps, rng=rng
        )


class SpikeSampler(DenseSampler):
    """Gaussian data under Haar, with r spikes over a flat bulk: tracks r columns of V alone."""

    usual_sweeps = 4

    @staticmethod
    def suits(model: Model) -> bool:
        """Whether the bulk is large, and the spikes' weights 1 − Σ V_ki² keep enough digits."""
        bulk = int(model.spectrum.counts[-1])
        information = model.information(np.array([0]), np.array([-1]))[0]
        full_rank = draws.rank(model) >= model.p - bulk
        return bool(bulk > model.p / 2 and full_rank and information < 1.01e10)

    @property
    def spikes(self) -> int:
        return self.model.spectrum.above_bulk

    def seconds(self, sweeps: int) -> float:
        return sweeps * self.model.p * (self.spikes + 1) * (8e-8 + 2e-9 * self.spikes)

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
        from simlab.problems.eigenspace.kernels.diagonal_sweeps import sweep_rows

        start = Average.without_control(self.offsets(states))
        constants = [vector[: self.spikes] - vector[-1] for vector in (self._betas, self.weights)]
        return self._launch(
            sweep_rows, states, chunk, start, constants=constants, sweeps=sweeps, rng=rng
        )


class MatrixSampler(DenseSampler):
    """The trace prior, t rows or both: rotates every pair, and averages a full matrix."""

    usual_sweeps = 64

    def seconds(self, sweeps: int) -> float:
        p, n = (
            self.model.p,
            self.model.n if isinstance(self.model.observation, StudentSample) else 0,
        )
        rotation = (1.5e-7 if isinstance(self.model.prior, Trace) else 7e-8) + 2e-9 * p
        return sweeps * (2e-6 + p * p / 2 * rotation + n * (3e-8 + 1.5e-10 * p * p))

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
        from simlab.problems.eigenspace.kernels.matrix_sweeps import sweep_matrices

        model, prior, observation = self.model, self.model.prior, self.model.observation
        pulls = rows = np.empty((chunk.size, 0, model.p))
        df = 0.0
        if isinstance(prior, Trace):
            pulls = prior.h * model.p * self._eigenvectors(chunk)
        if isinstance(observation, StudentSample):
            rows, df = self._rows(chunk), float(observation.df)
        return self._launch(
            sweep_matrices,
            states,
            chunk,
            Average(np.zeros_like(states), np.zeros_like(states)),
            data=(pulls, rows),
            constants=(self._betas, self.weights, df, draws.rank(model)),
            sweeps=sweeps,
            rng=rng,
        )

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


def dense_sampler(model: Model, weights: Floats) -> DenseSampler:
    """The quickest of these samplers that is valid for the model."""
    if not DIAGONAL.accepts(model.observation, model.prior, "hs", "subspace"):
        return MatrixSampler(model, weights)
    return (SpikeSampler if SpikeSampler.suits(model) else ColumnSampler)(model, weights)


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
