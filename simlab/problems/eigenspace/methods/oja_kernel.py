"""Oja's rule, whose steps cannot be batched."""

import math

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel


@vector_kernel
def oja_pass(rows: Floats, vectors: Floats, step: float) -> None:
    """Update orthonormal `vectors`, (size, k, p), in place by w += (step/t)·x xᵀw for each row."""
    size, n, p = rows.shape
    for replicate in range(size):
        for t in range(n):
            for k in range(vectors.shape[1]):
                _add(vectors[replicate, k], rows[replicate, t], step / (t + 1))
                for earlier in range(k):
                    _add(vectors[replicate, k], vectors[replicate, earlier], -1.0)
                length = 0.0
                for j in range(p):
                    length += vectors[replicate, k, j] ** 2
                scale = 1 / math.sqrt(length)
                for j in range(p):
                    vectors[replicate, k, j] *= scale


@vector_kernel
def _add(vector: Floats, direction: Floats, weight: float) -> None:
    """vector += weight·⟨vector, direction⟩·direction."""
    product = 0.0
    for j in range(len(vector)):
        product += vector[j] * direction[j]
    for j in range(len(vector)):
        vector[j] += weight * product * direction[j]
