"""A long decaying spectrum under Haar: chains on its first K directions alone.

The far directions each take a little weight from the target, and their total is nearly fixed by
the data. So the chains need not move them, and the sample's later eigenvectors are never found.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, lapack

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.optimal.chains import MAX_REPLICATE_SECONDS, Average, Sampler
from simlab.problems.eigenspace.optimal.rules import PosteriorMean
from simlab.problems.eigenspace.optimal.samplers.rotations import ColumnSampler
from simlab.problems.eigenspace.optimal.samplers.spikes import spread_rest
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

_LEAST_P = 128
_MAX_DENSE_P = 2000
# The share of the risk that leaving out the far directions may add to the bracket's width.
_WIDTH = 2e-3
_MAX_COMPANIONS = 64


@dataclass(frozen=True, eq=False)
class HeadSampler(Sampler):
    """The K-dimensional problem's chains, carried over to the sample's first K eigenvectors.

    Given the span of the first K true eigenvectors, what is left is exactly that smaller problem,
    on the data's K×K block. So its chain from the truth leaves the whole posterior invariant. The
    chain from the data runs on the sample's K largest eigenvalues, and is simply an estimator.
    """

    route_name = "head"
    usual_sweeps = 16
    in_pca_basis = True
    least_reps = 32

    count: int

    @classmethod
    def plan(cls, model: EigenspaceModel, weights: Floats) -> Self | None:
        """The shortest head that should keep the bracket narrow, if that is far shorter than p."""
        sampler = cls(model, weights, model.depth + max(model.depth // 2, 8))
        while model.p >= _LEAST_P and sampler._is_usable:
            leaks = sampler._leaks(sampler.count)[model.indices]
            risk = sampler._leaks(model.depth)[model.indices].sum()
            if 2 * leaks.sum() * leaks.max() < _WIDTH * risk:
                return sampler
            sampler = replace(sampler, count=3 * sampler.count // 2)
        return None

    @property
    def _is_usable(self) -> bool:
        """Whether the head is short, and an ordinary eigensolver is accurate enough for it."""
        model = self.model
        is_short = 2 * self.count <= model.p and self.setup_seconds < MAX_REPLICATE_SECONDS
        if not is_short or self._seen < model.depth:
            return False
        last, end = np.searchsorted(np.cumsum(model.spectrum.counts), [model.depth, self.count + 1])
        lowest = -1 if model.observation.symmetric else end
        span, gap = model.information(np.array([0, last]), np.array([lowest, last + 1]))
        # The one measures the range of scales, and the other how small the risk is.
        return bool(span < 1.01e13 and gap < 1.01e9)

    @property
    def _seen(self) -> int:
        """The number of sample eigenvectors that are computed: K, or the rank if that is less."""
        return min(self.count, draws.rank(self.model))

    def _leaks(self, start: int) -> Floats:
        """For each direction up to the target's last, roughly its weight past the first `start`."""
        spectrum = self.model.spectrum
        ends = np.cumsum(spectrum.counts)
        beyond = np.clip(ends - start, 0, spectrum.counts)
        levels = np.searchsorted(ends, np.arange(self.model.depth), side="right")
        information = self.model.information(levels[:, None], np.arange(len(ends)))
        return np.asarray(1 / (4 + information) @ beyond)

    @cached_property
    def _small(self) -> ColumnSampler:
        spectrum = self.model.spectrum
        counts = np.diff(np.minimum(np.cumsum(spectrum.counts), self.count), prepend=0)
        kept = counts > 0
        head = Spectrum(spectrum.values[kept], spectrum.logs[kept], counts[kept])
        return ColumnSampler(replace(self.model, spectrum=head), self.weights[: self.count])

    def finer(self) -> Sampler | None:
        longer = replace(self, count=2 * self.count)
        if longer._is_usable:
            return longer
        return ColumnSampler(self.model, self.weights) if self.model.p <= _MAX_DENSE_P else None

    def seconds(self, sweeps: int) -> float:
        return self._small.seconds(sweeps)

    @property
    def setup_seconds(self) -> float:
        p, rank = self.model.p, draws.rank(self.model)
        gram = 0.8 * p * rank * costs.NORMAL_DRAW + costs.product(rank, p, rank) / 5
        leading = costs.tridiagonalisation(rank) + 6 * costs.product(rank, rank, self._seen)
        return gram + leading + 2 * costs.tridiagonalisation(self.count)

    @property
    def memory(self) -> float:
        entries = self.model.p * max(draws.rank(self.model), self.count)
        return costs.array_bytes(max(entries, 2**19), copies=16)

    @property
    def route(self) -> Route:
        return draws.dense_route(self.model, self.route_name)

    def true_offsets(self, chunk: Chunk) -> Floats:
        weights = self._small.weights @ self._leading(chunk).vectors ** 2
        return spread_rest(weights - self.weights[: self._seen], self.model.p)

    def from_truth(self, chunk: Chunk, sweeps: int) -> Average:
        block, small, p = self._block(chunk), self._small, self.model.p
        average = small.from_truth(block, sweeps)
        overlaps = (small.basis(block).mT @ self._leading(chunk).vectors) ** 2
        plain, control = (
            np.einsum("cl,clk->ck", part, overlaps)
            for part in (small.weights + average.plain, average.control)
        )
        return Average(spread_rest(plain - self.weights[: self._seen], p), spread_rest(control, p))

    def from_data(self, chunk: Chunk, sweeps: int) -> Average:
        seen, p = self._seen, self.model.p
        values = np.pad(self._leading(chunk).values, [(0, 0), (0, self.count - seen)])
        memo: dict[Any, Any] = {"decomposition": draws.Decomposition(values, np.empty(0))}
        average = self._small.from_data(Chunk(chunk.address, chunk.size, memo=memo), sweeps)
        leaks = np.pad(self._leaks(self.count), (0, seen - self.model.depth), "edge")
        plain = (average.plain[:, :seen] - leaks * self.weights[:seen]) / (1 + leaks)
        control = average.control[:, :seen] / (1 + leaks)
        return Average(spread_rest(plain, p), spread_rest(control, p))

    def slack(self, chunk: Chunk) -> Floats | float:
        """‖PRP‖², for the projector R on the later eigenvectors, is at least their Σ w_k²."""
        if self._seen == draws.rank(self.model):
            return 0.0  # The posterior mean really is even on the null space.
        seen = self._leading(chunk).vectors[:, self.model.indices]
        return np.asarray(((np.eye(self.model.d) - seen @ seen.mT) ** 2).sum(axis=(1, 2)))

    def noise(self, chunk: Chunk, sweeps: int, coefficient: float) -> tuple[Floats, Floats]:
        """The smaller problem's risks on these data, less their mean on fresh draws of its own.

        Those risks follow the whole problem's closely, and cost far less.
        """
        small, rule = self._small, PosteriorMean(HilbertSchmidt(self._small.model))
        count = int(min(self.setup_seconds / small.replicate_seconds(sweeps), _MAX_COMPANIONS)) + 1

        def risks(data: Chunk) -> Floats:
            mean = small.from_truth(data, sweeps).corrected(coefficient)
            return np.array([rule.risk(mean, mean), rule.risk(0 * mean, mean)])

        fresh = risks(Chunk([chunk.address, "companions"], chunk.size * count))
        least, standard = risks(self._block(chunk)) - fresh.reshape(2, chunk.size, count).mean(2)
        return least, standard

    def _block(self, chunk: Chunk) -> Chunk:
        """The data's first K×K block, as the draws of the smaller problem."""

        def cut() -> Chunk:
            noisy = self.model.observation.symmetric
            key, draw = ("noise", draws.noise) if noisy else ("white factor", draws.white_factor)
            memo: dict[Any, Floats] = {key: draw(self.model, chunk)[:, : self.count, : self.count]}
            return Chunk([chunk.address, "head"], chunk.size, memo=memo)

        return chunk.shared(("head", self.count), cut)

    def _leading(self, chunk: Chunk) -> draws.Decomposition:
        """The largest eigenvalues, and the first K coordinates of their eigenvectors."""

        def compute() -> draws.Decomposition:
            model, count = self.model, self.count
            if sigma := model.observation.matrix_noise:
                signal = np.diag(model.spectrum.eigenvalues - model.spectrum.values[-1])
                matrices = signal + sigma * draws.noise(model, chunk)
                pairs = [_largest(matrix.T, count) for matrix in matrices]
                values, vectors = map(np.array, zip(*pairs, strict=True))
                return draws.Decomposition(values, vectors[:, :count])
            factors = draws.factor(model, chunk)
            # FᵀF is the smaller matrix, and F takes its eigenvectors to those of FFᵀ.
            pairs = [_largest(blas.dsyrk(1.0, each, trans=1), self._seen) for each in factors]
            values, vectors = map(np.array, zip(*pairs, strict=True))
            return draws.Decomposition(
                values, factors[:, :count] @ vectors / np.sqrt(values[:, None])
            )

        return chunk.shared(("head's eigenpairs", self.count), compute)


def _largest(upper: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, in decreasing order, and their eigenvectors."""
    size = len(upper)
    values, vectors, found, _, failed = lapack.dsyevr(
        upper, range="I", il=size - count + 1, iu=size, lwork=64 * size, overwrite_a=True
    )
    if failed or found < count:
        raise np.linalg.LinAlgError("the leading eigenvectors did not converge")
    return values[count - 1 :: -1], vectors[:, ::-1]
