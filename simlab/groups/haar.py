"""Uniform draws from SO(p) and from the Stiefel manifold, in batches."""

import numpy as np
from scipy.linalg import lapack

from simlab.base.arrays import Floats

_LAPACK_BLOCK = 32


def haar(p: int, size: int, rng: np.random.Generator) -> Floats:
    """Independent Haar rotations, of shape (size, p, p) and determinant +1.

    >>> np.linalg.det(haar(3, 2, np.random.default_rng(0))).round(12)
    array([1., 1.])
    """
    vectors = _shrinking_gaussians(p, p, size, rng)
    # The determinant is the product of the signs of the vectors' first entries.
    vectors[:, -1, -1] = np.copysign(1, np.diagonal(vectors, axis1=1, axis2=2)[:, :-1]).prod(axis=1)
    return _reflect(vectors)


def stiefel(n: int, k: int, size: int, rng: np.random.Generator) -> Floats:
    """Independent uniform frames of k ≤ n orthonormal columns, of shape (size, n, k)."""
    if k > n:
        raise ValueError(f"There are no {k} orthonormal columns of length {n}. Lower k.")
    return _reflect(_shrinking_gaussians(n, k, size, rng)) if k else np.empty((size, n, 0))


def _shrinking_gaussians(n: int, k: int, size: int, rng: np.random.Generator) -> Floats:
    """Shape (size, k, n), where row j is zero before entry j and standard normal from there."""
    filled = np.broadcast_to(np.arange(n) >= np.arange(k)[:, None], (size, k, n))
    vectors = np.zeros((size, k, n))
    vectors[filled] = rng.standard_normal(size * (k * n - k * (k - 1) // 2))
    return vectors


def _reflect(vectors: Floats) -> Floats:
    """Multiply out the Householder reflections that send each vector to its own axis.

    The QR factorisation of a Gaussian matrix reflects independent vectors with exactly this law.
    Drawing them directly halves both the random numbers and the arithmetic. It overwrites its
    argument.
    """
    first = np.diagonal(vectors, axis1=1, axis2=2).copy()
    lengths = np.copysign(np.sqrt(np.einsum("bkn,bkn->bk", vectors, vectors)), first)
    vectors /= (first + lengths)[:, :, None]
    workspace = _LAPACK_BLOCK * vectors.shape[1]
    for rows, scales in zip(vectors, 1 + first / lengths, strict=True):
        lapack.dorgqr(rows.T, scales, workspace, True)
    vectors *= -np.sign(lengths)[:, :, None]
    return vectors.swapaxes(1, 2)
