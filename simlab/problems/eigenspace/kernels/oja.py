"""Oja's rule, whose steps cannot be batched."""

import math

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel

# The most that steps may stretch the vectors before they are made orthonormal again.
_STRETCH = 16.0


@vector_kernel
def oja_pass(rows: Floats, vectors: Floats, step: float) -> None:
    """Update orthonormal `vectors`, (size, k, p), in place by w += (step/t)·x xᵀw for each row.

    The steps are linear, so Gram–Schmidt after many gives what it would give after each.
    """
    size, n, _ = rows.shape
    for replicate in range(size):
        stretch = 1.0
        for t in range(n):
            row = rows[replicate, t]
            for k in range(vectors.shape[1]):
                _add(vectors[replicate, k], row, step / (t + 1))
            stretch *= 1 + step / (t + 1) * _square(row)
            if stretch > _STRETCH or t == n - 1:
                _orthonormalise(vectors[replicate])
                stretch = 1.0


@vector_kernel
def _orthonormalise(vectors: Floats) -> None:
    for k in range(len(vectors)):
        for earlier in range(k):
            _add(vectors[k], vectors[earlier], -1.0)
        scale = 1 / math.sqrt(_square(vectors[k]))
        for j in range(vectors.shape[1]):
            vectors[k, j] *= scale


@vector_kernel
def _square(vector: Floats) -> float:
    total = 0.0
    for j in range(len(vector)):
        total += vector[j] ** 2
    return total


@vector_kernel
def _add(vector: Floats, direction: Floats, weight: float) -> None:
    """vector += weight·⟨vector, direction⟩·direction."""
    product = 0.0
    for j in range(len(vector)):
        product += vector[j] * direction[j]
    for j in range(len(vector)):
        vector[j] += weight * product * direction[j]
