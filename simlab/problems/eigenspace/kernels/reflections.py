"""A few Householder reflections applied to many rows, each while it is in the cache."""

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel


@vector_kernel
def reflect(
    normals: Floats, weights: Floats, signs: Floats, inverse: bool, rows: Floats, images: Floats
) -> None:
    """Set each of `images`, (size, m, p), to U or its inverse times that of `rows`.

    U = H_1⋯H_k·diag(signs, Id), where H = Id − weight·normal·normalᵀ and `normals` is (size, k, p).
    """
    size, count, p = normals.shape
    for at in range(size):
        for i in range(rows.shape[1]):
            for j in range(p):
                images[at, i, j] = rows[at, i, j]
            for k in range(0 if inverse else count):
                images[at, i, k] *= signs[at, k]
            for step in range(count):
                k, along = step if inverse else count - 1 - step, 0.0
                for j in range(p):
                    along += images[at, i, j] * normals[at, k, j]
                along *= weights[at, k]
                for j in range(p):
                    images[at, i, j] -= along * normals[at, k, j]
            for k in range(count if inverse else 0):
                images[at, i, k] *= signs[at, k]
