"""Estimators for noise whose variance differs between coordinates, and is not known.

That noise biases only the covariance's diagonal. With missing entries they all start from `ipw`'s.
"""

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.eigenspace.estimators.estimator import SubspaceMethod
from simlab.problems.eigenspace.incomplete.estimators.missing import (
    RANK,
    STEPS,
    FactorMethod,
    pairwise_matrix,
    ritz_pairs,
)
from simlab.problems.eigenspace.sampling import eigen
from simlab.problems.eigenspace.sampling.data import Data

_VECTOR_TOLERANCE = 1e-6
_DIAGONAL_TOLERANCE = 1e-4
# The gain in log-likelihood at which scikit-learn's FactorAnalysis stops.
_LEAST_GAIN = 1e-2


def _without_diagonal(data: Data) -> Floats:
    return pairwise_matrix(data) * (1 - np.eye(data.model.p))


class DiagonalDeletion(SubspaceMethod):
    """PCA of the covariance with its diagonal set to zero."""

    name = "diagonal_deletion"
    takes_symmetric = True
    equivariant = False
    needs_matrix = True

    def basis(self, data: Data) -> Floats:
        vectors = eigen.leading_vectors(_without_diagonal(data), self.model.depth)
        return vectors[:, :, self.model.indices]


class HeteroPCA(FactorMethod):
    """Delete the diagonal, and refill it again and again from the best approximation of low rank.

    Zhang, Cai and Wu, *Heteroskedastic PCA: algorithm, optimality, and applications*. As there,
    the approximation keeps the eigenvalues that are largest in size, even negative ones.
    """

    name = "hetero_pca"
    declared = (RANK, STEPS.but(default=100))
    takes_symmetric = True

    def basis(self, data: Data) -> Floats:
        from simlab.problems.eigenspace.incomplete.estimators.low_rank_kernel import refine_dominant

        matrices, diagonal = _without_diagonal(data), np.arange(self.model.p)
        values, vectors = np.linalg.eigh(matrices)
        largest = np.argsort(-np.abs(values))[:, : self.rank, None]
        bases, active = np.take_along_axis(vectors.mT, largest, axis=1), np.arange(len(matrices))
        for _ in range(self.steps):
            current, basis = matrices[active], bases[active]
            fitted = (basis * (basis @ current @ basis.mT @ basis)).sum(axis=1)
            change = np.linalg.norm(fitted - current[:, diagonal, diagonal], axis=1)
            matrices[active[:, None], diagonal, diagonal] = current[:, diagonal, diagonal] = fitted
            refine_dominant(current, basis, _VECTOR_TOLERANCE)
            bases[active] = basis
            active = active[change > _DIAGONAL_TOLERANCE * np.linalg.norm(fitted, axis=1)]
            if not len(active):
                break
        return ritz_pairs(matrices, bases)[1][:, :, self.model.indices]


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
