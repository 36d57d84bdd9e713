"""PCA's projector, shrunk by overlaps that are estimated from the observed eigenvalues alone."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.model.estimates import Estimates, Weighted
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.sampling.data import Data


class ShrunkPCA(Estimator):
    """PCA's projector, shrunk by estimated overlaps: Σ w_k û_k û_kᵀ, with w_k near û_kᵀ P û_k."""

    name = "shrunk_pca"
    takes_symmetric = True
    equivariant = True
    follows_pca = True

    def check(self) -> None:
        super().check()
        clean = self.model.observation.clean
        if clean.symmetric and not clean.matrix_noise:
            raise Unsupported("on a symmetric matrix it needs the noise level sigma")

    def estimate(self, data: Data) -> Estimates:
        observed = data.eigensystem()
        seen = observed.values.shape[1]
        values = np.pad(observed.values, [(0, 0), (0, self.model.p - seen)])
        weights, shortfalls = overlaps(self.model, values, data.n)
        return Weighted(observed.vectors, weights[:, :seen], weights[:, -1], shortfalls[:, :seen])


def overlaps(model: EigenspaceModel, values: Floats, n: int) -> tuple[Floats, Floats]:
    """The weights w and 1 − w, (size, p), from decreasing observed eigenvalues s. Λ is not used.

    The target's direction k has odds b_kj of lying along û_j outside the target rather than û_k:

        denoising   b_kj = σ²/(s_k − s_j)²
        PCA         b_kj = s_k s_j/(s_k − s_j)² / (n + Σ_(i>k) s_i/(s_k − s_i)),  i outside too

    As n grows this is first-order perturbation theory. As p grows with it, 1/(1 + Σ_j b_kj) tends
    to the squared overlap of a spike over any bulk. Odds are capped at 1, which is right for a tie.
    """
    others = np.delete(np.arange(model.p), model.indices)
    own, other = values[:, model.indices, None], values[:, None, others]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if sigma := model.observation.clean.matrix_noise:
            odds = (sigma / (own - other)) ** 2
        else:
            ratio = np.minimum(own, other) / np.maximum(own, other)
            pull = np.where(other < own, ratio / (1 - ratio), 0).sum(axis=2, keepdims=True)
            odds = ratio / (1 - ratio) ** 2 / (n + pull)
    odds = np.fmin(odds, 1)
    kept = 1 / (1 + odds.sum(axis=2))
    weights = np.empty_like(values)
    weights[:, model.indices] = kept
    weights[:, others] = np.einsum("sk,skj->sj", kept, odds)
    rank = model.p if model.observation.symmetric else min(n, model.p)
    if rank < model.p:
        # Nothing tells the null space's directions apart.
        weights[:, rank:] = weights[:, rank:].mean(axis=1, keepdims=True)
    weights = weights.clip(max=1)
    # At large n a kept weight rounds to 1, while what it gives away still decides the loss.
    shortfalls, seen = 1 - weights, model.indices < rank
    shortfalls[:, model.indices[seen]] = (kept * odds.sum(axis=2))[:, seen]
    return weights, shortfalls
