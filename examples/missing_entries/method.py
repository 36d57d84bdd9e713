"""A new estimator for PCA with missing entries, and the rate that we claim for it."""

import numpy as np


def refit(X, d, passes, ridge):
    """Start from the pairwise covariances, then refit scores and loadings on the seen entries.

    `passes` is a design parameter: each one reads the data again. `ridge`, which shrinks the
    scores, is a tuning parameter.
    """
    seen = ~np.isnan(X)
    filled, weights = np.where(seen, X, 0), seen.astype(float)
    pairwise = filled.T @ filled / np.maximum(weights.T @ weights, 1)
    basis = np.linalg.eigh(pairwise)[1][:, -d:]
    for _ in range(passes):
        scores = _regress(filled, weights, basis, ridge)
        basis = np.linalg.qr(_regress(filled.T, weights.T, scores, 1e-9))[0]
    return basis


def _regress(filled, weights, design, ridge):
    """Each row's ridge regression on the design, over the entries that are seen."""
    grams = np.einsum("ij,jk,jl->ikl", weights, design, design) + ridge * np.eye(design.shape[1])
    return np.linalg.solve(grams, (filled @ design)[:, :, None])[:, :, 0]


def rate(eigenvalues, n, p, d, observed):
    """The risk of PCA on complete rows, over the chance of seeing a pair of entries."""
    spike, noise = eigenvalues[d - 1], eigenvalues[d]
    return 2 * d * (p - d) * spike * noise / (spike - noise) ** 2 / (n * observed**2)
