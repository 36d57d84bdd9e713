"""Estimators for noise whose variance differs between coordinates, and is not known.

That noise biases only the covariance's diagonal. With missing entries they all start from `ipw`'s.
"""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.estimators.estimator import SubspaceMethod
from simlab.problems.eigenspace.incomplete.estimators.missing import (
    RANK,
    STEPS,
    FactorMethod,
    Reweighting,
    pairwise_matrix,
    ritz_pairs,
)
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.sampling import eigen
from simlab.problems.eigenspace.sampling.data import Data

SIGNED = Setting.flag(
    "signed", True, "Whether to keep the leading eigenvalues, and not those largest in size."
)
_BLOCK_CONDITION = 4
_VECTOR_TOLERANCE = 1e-6
_DIAGONAL_TOLERANCE = 1e-4
# The gain in log-likelihood at which scikit-learn's FactorAnalysis stops.
_LEAST_GAIN = 1e-2


def _without_diagonal(data: Data) -> Floats:
    return pairwise_matrix(data) * (1 - np.eye(data.model.p))


class DiagonalDeletion(Reweighting, SubspaceMethod):
    """PCA of the covariance with its diagonal set to zero."""

    name = "diagonal_deletion"
    takes_symmetric = True

    def basis(self, data: Data) -> Floats:
        vectors = eigen.leading_vectors(_without_diagonal(data), self.model.depth)
        return vectors[:, :, self.model.indices]


class HeteroPCA(FactorMethod):
    """Delete the diagonal, and refill it again and again from the best approximation of low rank.

    Zhang, Cai and Wu, *Heteroskedastic PCA: algorithm, optimality, and applications*. Deleting the
    diagonal makes negative eigenvalues, which a truncated SVD can keep in place of a weak spike. So
    by default the approximation is the best positive semidefinite one.
    """

    name = "hetero_pca"
    declared = (RANK, STEPS.but(default=100), SIGNED)
    takes_symmetric = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.signed = settings[SIGNED]

    def basis(self, data: Data) -> Floats:
        matrices = _without_diagonal(data)
        bases = _refill(matrices, self.rank, self.steps, signed=self.signed)
        return ritz_pairs(matrices, bases)[1][:, :, self.model.indices]


class DeflatedHeteroPCA(FactorMethod):
    """HeteroPCA at growing ranks, each of which adds a block of eigenvalues of like size.

    Zhou and Chen, *Deflated HeteroPCA: overcoming the curse of ill-conditioning in heteroskedastic
    PCA*.
    """

    name = "deflated_hetero_pca"
    declared = (RANK, STEPS.but(default=100, meaning="The most iterations at each rank."))
    takes_symmetric = True

    def basis(self, data: Data) -> Floats:
        matrices = _without_diagonal(data)
        ranks = self._next_ranks(matrices, 0)
        for rank in range(1, self.rank):
            if (due := ranks == rank).any():
                refilled = matrices[due]
                _refill(refilled, rank, self.steps)
                matrices[due], ranks[due] = refilled, self._next_ranks(refilled, rank)
        bases = _refill(matrices, self.rank, self.steps)
        return ritz_pairs(matrices, bases)[1][:, :, self.model.indices]

    def _next_ranks(self, matrices: Floats, done: int) -> Integers:
        """The last rank that ends a well-conditioned block at a gap, or else the whole rank."""
        if done + 1 == self.rank:
            return np.full(len(matrices), self.rank)
        values = np.linalg.eigvalsh(matrices)[:, ::-1][:, done : self.rank + 1]
        last, following = values[:, :-1], values[:, 1:]
        is_alike = values[:, :1] <= _BLOCK_CONDITION * last
        has_gap = last - following >= last / self.rank
        return np.asarray(self.rank - (is_alike & has_gap)[:, ::-1].argmax(axis=1))


def _refill(matrices: Floats, rank: int, steps: int, *, signed: bool = True) -> Floats:
    """Run HeteroPCA on the matrices in place, and return the rows that span each last fit."""
    from simlab.problems.eigenspace.incomplete.estimators.low_rank_kernel import refine_dominant

    diagonal, active = np.arange(matrices.shape[1]), np.arange(len(matrices))
    values, vectors = np.linalg.eigh(matrices)
    kept = np.argsort(-values if signed else -np.abs(values))[:, :rank, None]
    bases = np.take_along_axis(vectors.mT, kept, axis=1)
    # The power method finds the eigenvalues that are largest in size. Centring the unwanted ones
    # on zero, with room for any fall in the diagonal, makes those the leading ones.
    centres, first = values[:, [0, -rank - 1]].mean(axis=1), matrices[:, diagonal, diagonal]
    for _ in range(steps):
        current = matrices[active]
        values, vectors = ritz_pairs(current, bases[active])
        fitted = np.matvec(vectors**2, values.clip(0) if signed else values)
        change = np.linalg.norm(fitted - current[:, diagonal, diagonal], axis=1)
        matrices[active[:, None], diagonal, diagonal] = fitted
        shifts = (first[active] - fitted).max(axis=1).clip(0) - centres[active]
        current[:, diagonal, diagonal] = fitted + signed * shifts[:, None]
        basis = vectors.mT.copy()
        refine_dominant(current, basis, _VECTOR_TOLERANCE)
        bases[active] = basis
        active = active[change > _DIAGONAL_TOLERANCE * np.abs(values).min(axis=1)]
        if not len(active):
            break
    return bases


class FactorAnalysis(FactorMethod):
    """The maximum-likelihood iteration of scikit-learn's `FactorAnalysis`, on the covariance.

    It centres only if the mean is unknown. It starts from equal noise at the mean variance, where
    scikit-learn starts from 1, so that it does not depend on the units.
    """

    name = "factor_analysis"
    declared = (RANK, STEPS)

    def basis(self, data: Data) -> Floats:
        from simlab.problems.eigenspace.incomplete.estimators.low_rank_kernel import refine_dominant

        matrices = pairwise_matrix(data)
        variances = np.diagonal(matrices, axis1=1, axis2=2)
        units = variances.mean(axis=1, keepdims=True).clip(1e-100)
        noises = units.repeat(self.model.p, axis=1)
        bases = eigen.leading_vectors(matrices, self.rank).mT.copy()
        loadings, active = bases.mT.copy(), np.arange(len(matrices))
        deviances = np.full(len(matrices), np.inf)
        for _ in range(self.steps):
            roots, basis = np.sqrt(noises[active])[:, :, None], bases[active]
            whitened = matrices[active] / (roots * roots.mT)
            refine_dominant(whitened, basis, _VECTOR_TOLERANCE)
            values, vectors = ritz_pairs(whitened, basis)
            # A factor that is no stronger than the noise keeps its direction, at a tiny length.
            loadings[active] = roots * vectors * np.sqrt((values - 1).clip(1e-12))[:, None, :]
            deviance = (np.log(values.clip(1e-300)) - values).sum(axis=1)
            deviance += (variances[active] / noises[active] + np.log(noises[active])).sum(axis=1)
            gains = data.n / 2 * (deviances[active] - deviance)
            bases[active], deviances[active] = basis, deviance
            noises = np.maximum(variances - np.vecdot(loadings, loadings), 1e-12 * units)
            active = active[gains >= _LEAST_GAIN]
            if not len(active):
                break
        return np.linalg.svd(loadings, full_matrices=False)[0][:, :, self.model.indices]
