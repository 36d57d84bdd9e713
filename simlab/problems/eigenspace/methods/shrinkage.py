"""PCA's projector, shrunk by overlaps that are estimated from the observed eigenvalues alone."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Columns
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.methods.estimator import Competitor
from simlab.problems.eigenspace.model import Model


class ShrunkPCA(Competitor):
    """Σ w_k û_k û_kᵀ, where w_k estimates û_kᵀ P û_k."""

    models = ("pca", "denoising")
    equivariant = True
    follows_pca = True

    def columns(self, chunk: Chunk, loss: Loss, frames: Floats | None) -> Columns:
        observed = draws.decomposition(self.model, chunk)
        weights = overlaps(self.model, observed.values)
        return {"loss": loss.of_weights(observed.vectors, weights, chunk, frames)}


def overlaps(model: Model, values: Floats) -> Floats:
    """The weights, (size, p), from decreasing observed eigenvalues s. Λ is not used.

    The target's direction k has odds b_kj of lying along û_j outside the target rather than û_k:

        denoising   b_kj = σ²/(s_k − s_j)²
        PCA         b_kj = s_k s_j/(s_k − s_j)² / (n + Σ_(i>k) s_i/(s_k − s_i)),  i outside too

    As n grows this is first-order perturbation theory. As p grows with it, 1/(1 + Σ_j b_kj) tends
    to the squared overlap of a spike over any bulk. Odds are capped at 1, which is right for a tie.
    """
    others = np.delete(np.arange(model.p), model.indices)
    own, other = values[:, model.indices, None], values[:, None, others]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if model.sigma is not None:
            odds = (model.sigma / (own - other)) ** 2
        else:
            ratio = np.minimum(own, other) / np.maximum(own, other)
            pull = np.where(other < own, ratio / (1 - ratio), 0).sum(axis=2, keepdims=True)
            odds = ratio / (1 - ratio) ** 2 / (model.n + pull)
    odds = np.fmin(odds, 1)
    kept = 1 / (1 + odds.sum(axis=2))
    weights = np.empty_like(values)
    weights[:, model.indices] = kept
    weights[:, others] = np.einsum("sk,skj->sj", kept, odds)
    if model.sigma is None and model.n < model.p:
        # Nothing tells the null space's directions apart.
        weights[:, model.n :] = weights[:, model.n :].mean(axis=1, keepdims=True)
    return weights.clip(max=1)
