"""Estimators for samples with missing entries."""

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.estimators.covariance import long_rows, require_finite_stein_risk
from simlab.problems.eigenspace.estimators.estimator import Estimator, SubspaceMethod
from simlab.problems.eigenspace.incomplete.observations.missing import missing_stage
from simlab.problems.eigenspace.model.estimates import Estimates, Matrix
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.sampling import eigen
from simlab.problems.eigenspace.sampling.data import Data

STEPS = Setting.integer("steps", 1000, "The most iterations.", minimum=0, maximum=10**9)
RANK = Setting.integer(
    "rank", None, "The number of factors that are fitted.", unset="the target's last index"
)
SCREEN = Setting.number(
    "screen",
    10,
    "The paper's σ*: a row is left out if it sees the subspace this many times worse than usual.",
    positive=True,
)
_TOLERANCE = 1e-5


def seen_mask(data: Data) -> Booleans:
    """Where `data.rows()` holds an entry that was seen."""
    samples = data.model.observation.clean.shown(np.asarray(data.observed(), dtype=float))
    return np.ascontiguousarray(~np.isnan(samples))


def seen_entries(data: Data) -> Floats:
    """`seen_mask` as ones and zeros."""
    return seen_mask(data).astype(float)


def pairwise_matrix(data: Data) -> Floats:
    """`data.matrix()`, with each entry averaged over only the rows that show both coordinates.

    A symmetric matrix is divided by the share of its entries that were seen, which is spread in
    proportion to their chances.
    """
    matrices, observation = data.matrix(), data.model.observation
    if not observation.is_garbled or (seen := seen_mask(data)).all():
        return matrices
    if observation.symmetric:
        shares, missing = seen.mean(axis=(1, 2), keepdims=True), missing_stage(observation)
        if missing and not missing.function:
            shares = shares * missing.entry_chances() / missing.chances.mean()
        return np.asarray(matrices / shares.clip(1e-300))
    # Single precision is twice as quick, and counts exactly up to 2²⁴.
    ones = seen.astype(np.float32 if seen.shape[1] <= 2**24 else float)
    return np.asarray(matrices * seen.shape[1] / (ones.mT @ ones).clip(1))


class Reweighting(Estimator):
    """An estimator that starts from `pairwise_matrix`."""

    equivariant = False
    needs_matrix = True
    sees_gaps = True

    def check(self) -> None:
        super().check()
        missing = missing_stage(self.model.observation)
        if missing and missing.symmetric and missing.function:
            raise Unsupported(
                "it divides each entry by its chance of being seen, which one matrix does not "
                "reveal; give observed as a number or a list, or use soft_impute"
            )


class InverseProbability(Reweighting, SubspaceMethod):
    """PCA of the covariances of the pairs that were seen: inverse probability weighting."""

    name = "ipw"
    takes_symmetric = True

    def basis(self, data: Data) -> Floats:
        vectors = eigen.leading_vectors(pairwise_matrix(data), self.model.depth)
        return vectors[:, :, self.model.indices]


class InverseProbabilityMatrix(Reweighting):
    """The matrix of pairwise covariances, as an estimate of the whole matrix."""

    name = "ipw"
    targets = ("matrix",)
    takes_symmetric = True

    def check(self) -> None:
        super().check()
        clean = self.model.observation.clean
        if not (clean.has_covariance or clean.symmetric):
            raise Unsupported("it estimates a covariance or a symmetric signal")
        if fault := long_rows(self.loss):
            raise Unsupported(f"{fault}; raise df")
        require_finite_stein_risk(self.loss)

    def estimate(self, data: Data) -> Estimates:
        return Matrix(pairwise_matrix(data))


class FactorMethod(Reweighting, SubspaceMethod):
    """A method that fits `rank` factors in at most `steps` iterations."""

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.rank = settings.read(RANK, default=self.model.depth)
        self.steps = settings[next(s for s in self.declared if s.key == STEPS.key)]
        self.seconds *= 10

    def check(self) -> None:
        super().check()
        depth, p = self.model.depth, self.model.p
        if not depth <= self.rank < p:
            raise Unsupported(
                f"rank={self.rank} must reach the target's last index, {depth}, and be below p={p}"
            )


class ProbabilisticPCA(FactorMethod):
    """The maximum likelihood of Tipping and Bishop's probabilistic PCA, by EM from `ipw`."""

    name = "ppca"
    declared = (RANK, STEPS)
    needs_rows = True

    def basis(self, data: Data) -> Floats:
        from simlab.problems.eigenspace.incomplete.estimators.low_rank_kernel import (
            fit_probabilistic,
        )

        matrices = pairwise_matrix(data)
        vectors = eigen.leading_vectors(matrices, self.rank)
        values = (vectors * (matrices @ vectors)).sum(axis=1)
        total = np.trace(matrices, axis1=1, axis2=2)
        noises = np.maximum(total - values.sum(axis=1), 1e-3 * total) / (self.model.p - self.rank)
        lengths = np.sqrt(np.maximum(values - noises[:, None], 1e-3 * noises[:, None]))
        loadings = np.ascontiguousarray(vectors.mT * lengths[:, :, None])
        rows = np.ascontiguousarray(data.rows())
        fit_probabilistic(rows, seen_entries(data), loadings, noises, self.steps, _TOLERANCE)
        return np.linalg.svd(loadings.mT, full_matrices=False)[0][:, :, self.model.indices]


class PrimePCA(FactorMethod):
    """From `ipw`, fill each row in by least squares on the current subspace, and repeat PCA.

    Zhu, Wang and Samworth, *High-dimensional principal component analysis with heterogeneous
    missingness*.
    """

    name = "prime_pca"
    declared = (RANK, STEPS, SCREEN)
    needs_rows = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.screen = settings[SCREEN]
        self.seconds *= 5

    def basis(self, data: Data) -> Floats:
        from simlab.problems.eigenspace.incomplete.estimators.prime_kernel import fit_prime

        matrices = pairwise_matrix(data)
        bases = eigen.leading_vectors(matrices, self.rank).mT.copy()
        for basis, rows, seen in zip(bases, data.rows(), seen_mask(data), strict=True):
            places = np.flatnonzero(seen)
            starts = np.searchsorted(places, self.model.p * np.arange(len(rows) + 1))
            columns = (places % self.model.p).astype(np.uint32)
            entries = rows.take(places), starts.astype(np.uint32), columns
            fit_prime(*entries, basis, self.screen, self.steps, _TOLERANCE)
        return ritz_pairs(matrices, bases)[1][:, :, self.model.indices]


def ritz_pairs(matrices: Floats, bases: Floats) -> tuple[Floats, Floats]:
    """Decreasing eigenvalues, and eigenvectors as columns, within the span of each basis's rows."""
    values, turns = np.linalg.eigh(bases @ matrices @ bases.mT)
    return values[:, ::-1], bases.mT @ turns[:, :, ::-1]
