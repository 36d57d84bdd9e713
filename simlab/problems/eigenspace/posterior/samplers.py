"""Markov chains on V = ÛᵀU, the true eigenvectors in the frame of the sample's.

The posterior is exp(Σ s_k β_i V_ki² + hp·tr ÛV). A sampler estimates the posterior mean of
V diag(ω) Vᵀ, and reports its *offset* from diag(ω), which keeps its digits when it is tiny.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.frames import Identity
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.posterior.schedule import schedule


@dataclass(frozen=True)
class Average:
    """Chains' mean offsets, (size, p) if diagonal or else (size, p, p), and a term of mean zero."""

    plain: Floats
    control: Floats

    def corrected(self, coefficient: float) -> Floats:
        return self.plain + coefficient * self.control


@dataclass(frozen=True, eq=False)
class Sampler(ABC):
    """The two chains of the bracket, for one model and one vector of weights ω."""

    model: Model
    weights: Floats
    usual_sweeps: ClassVar[int]
    """The length that a pilot typically chooses for an error of 1%."""

    @staticmethod
    @abstractmethod
    def seconds(model: Model, sweeps: int) -> float:
        """The rough cost of one chain, from the parameters alone."""

    @abstractmethod
    def offsets(self, states: Floats) -> Floats:
        """V diag(ω) Vᵀ − diag(ω), or its diagonal."""

    @abstractmethod
    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        """Move the states in place, and average over the sweeps."""

    def truths(self, chunk: Chunk) -> Floats:
        """The true states, as a new array."""
        return draws.decomposition(self.model, chunk).vectors.copy()

    def guesses(self, chunk: Chunk) -> Floats:
        """States that depend on the data alone: the sample's own eigenvectors."""
        return np.tile(np.eye(self.model.p), (chunk.size, 1, 1))

    def from_truth(self, chunk: Chunk, sweeps: int) -> Average:
        """Unbiased for the posterior mean, since the truth is a posterior draw. No estimator."""
        return self._average(self.truths(chunk), chunk, sweeps, chunk.rng("chain from truth"))

    def from_data(self, chunk: Chunk, sweeps: int) -> Average:
        """An estimator of the posterior mean, after a burn-in of a quarter of the length."""
        states, rng = self.guesses(chunk), chunk.rng("chain from data")
        self._average(states, chunk, -(-sweeps // 4), rng)
        return self._average(states, chunk, sweeps, rng)

    def _average(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        if sweeps:
            average = self.advance(states, chunk, sweeps, rng)
        else:
            offsets = self.offsets(states)
            average = Average(offsets, np.zeros_like(offsets))
        if self.model.h is None and self._rank < self.model.p:
            _average_null_space(average.plain, self.weights, self._rank)
            _average_null_space(average.control, np.zeros(self.model.p), self._rank)
        return average

    @property
    def _rank(self) -> int:
        return min(self.model.n, self.model.p) if self.model.sigma is None else self.model.p

    @cached_property
    def _betas(self) -> Floats:
        eigenvalues, sigma = self.model.spectrum.eigenvalues, self.model.sigma
        return -0.5 / eigenvalues if sigma is None else (eigenvalues - eigenvalues[-1]) / sigma / 2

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
        """Call a kernel on a few chains at a time, so that an interrupt is heard."""
        values = draws.decomposition(self.model, chunk).values / (self.model.sigma or 1)
        batches = (states, values, average.plain, average.control, *data)
        step = max(1, int(0.2 / self.seconds(self.model, sweeps)))
        for at in range(0, chunk.size, step):
            kernel(*(batch[at : at + step] for batch in batches), *constants, sweeps, rng)
        return average


class ColumnSampler(Sampler):
    """Gaussian data under Haar: rotates the pairs of true eigenvectors that matter."""

    usual_sweeps = 16

    @staticmethod
    def seconds(model: Model, sweeps: int) -> float:
        p, d = model.p, model.d
        return (d * (p - d) + sweeps * min(p * p / 2, 4 * p)) * (6e-8 + 6e-10 * p)

    def offsets(self, states: Floats) -> Floats:
        differences = self.weights[:, None] - self.weights
        diagonals: Floats = np.einsum("cik,cik,ik->ck", states, states, differences)
        return diagonals

    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        from simlab.problems.eigenspace.kernels.diagonal_sweeps import sweep_columns

        start = Average(self.offsets(states), np.zeros((chunk.size, self.model.p)))
        constants = (self._betas, self.weights, schedule(self.model, sweeps))
        return self._launch(
            sweep_columns, states, chunk, start, constants=constants, sweeps=sweeps, rng=rng
        )


class SpikeSampler(Sampler):
    """Gaussian data under Haar, with r spikes over a flat bulk: tracks r columns of V alone."""

    usual_sweeps = 4

    @staticmethod
    def suits(model: Model) -> bool:
        """Whether the bulk is large, and the spikes' weights 1 − Σ V_ki² keep enough digits."""
        bulk = int(model.spectrum.counts[-1])
        information = model.information(np.array([0]), np.array([-1]))[0]
        full_rank = model.sigma is not None or model.n >= model.p - bulk
        return bool(bulk > model.p / 2 and full_rank and information < 1e10)

    @property
    def spikes(self) -> int:
        return self.model.p - int(self.model.spectrum.counts[-1])

    @staticmethod
    def seconds(model: Model, sweeps: int) -> float:
        spikes = model.p - int(model.spectrum.counts[-1])
        return sweeps * model.p * (spikes + 1) * (8e-8 + 2e-9 * spikes)

    def truths(self, chunk: Chunk) -> Floats:
        return draws.decomposition(self.model, chunk).vectors[:, : self.spikes].mT.copy()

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

        start = Average(self.offsets(states), np.zeros((chunk.size, self.model.p)))
        constants = [vector[: self.spikes] - vector[-1] for vector in (self._betas, self.weights)]
        return self._launch(
            sweep_rows, states, chunk, start, constants=constants, sweeps=sweeps, rng=rng
        )


class MatrixSampler(Sampler):
    """The trace prior, t rows or both: rotates every pair, and averages a full matrix."""

    usual_sweeps = 64

    @staticmethod
    def seconds(model: Model, sweeps: int) -> float:
        p, n = model.p, 0 if model.df is None else model.n
        rotation = (7e-8 if model.h is None else 1.5e-7) + 2e-9 * p
        return sweeps * (2e-6 + p * p / 2 * rotation + n * (3e-8 + 1.5e-10 * p * p))

    def guesses(self, chunk: Chunk) -> Floats:
        if self.model.h is None:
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

        model, absent = self.model, np.empty((chunk.size, 0, self.model.p))
        pulls = absent if model.h is None else model.h * model.p * self._eigenvectors(chunk)
        return self._launch(
            sweep_matrices,
            states,
            chunk,
            Average(np.zeros_like(states), np.zeros_like(states)),
            data=(pulls, absent if model.df is None else self._rows(chunk)),
            constants=(self._betas, self.weights, float(model.df or 0), self._rank),
            sweeps=sweeps,
            rng=rng,
        )

    def _eigenvectors(self, chunk: Chunk) -> Floats:
        """Û, as a statistician would see it."""
        truths = draws.frames(self.model, chunk).matrices
        return truths @ draws.decomposition(self.model, chunk).vectors

    def _rows(self, chunk: Chunk) -> Floats:
        """XÛ, exactly zero on the null space."""
        samples = draws.rows(
            self.model, chunk, range(chunk.size), Identity(chunk.size, self.model.p)
        )
        rows: Floats = samples @ draws.decomposition(self.model, chunk).vectors
        rows[:, :, self._rank :] = 0
        return rows


def choose_sampler(model: Model) -> type[Sampler]:
    if model.h is not None or model.df is not None:
        return MatrixSampler
    return SpikeSampler if SpikeSampler.suits(model) else ColumnSampler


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
