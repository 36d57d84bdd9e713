"""Oja's rule, whose steps cannot be batched."""

import math

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.kernels.vectors import add, inner, scale

# The most that steps may stretch the vectors before they are made orthonormal again.
_STRETCH = 16.0


@vector_kernel
def oja_pass(rows: Floats, vectors: Floats, step: float, mixing: Floats) -> None:
    """Update orthonormal `vectors`, (size, k, p), in place by w += (step/t)·x xᵀw for each row.

    The steps are linear, so Gram–Schmidt after many gives what it would give after each. Its row
    operations are also applied to `mixing`, (size, k, k), up to a scale.
    """
    size, n, _ = rows.shape
    for replicate in range(size):
        stretch = 1.0
        for t in range(n):
            row, rate = rows[replicate, t], step / (t + 1)
            for vector in vectors[replicate]:
                add(vector, row, rate * inner(vector, row))
            stretch *= 1 + rate * inner(row, row)
            if stretch > _STRETCH or t == n - 1:
                _orthonormalise(vectors[replicate], mixing[replicate])
                stretch = 1.0


@vector_kernel
def _orthonormalise(vectors: Floats, mixing: Floats) -> None:
    for k in range(len(vectors)):
        for earlier in range(k):
            overlap = inner(vectors[k], vectors[earlier])
            add(vectors[k], vectors[earlier], -overlap)
            add(mixing[k], mixing[earlier], -overlap)
        factor = 1 / math.sqrt(inner(vectors[k], vectors[k]))
        scale(vectors[k], factor)
        scale(mixing[k], factor)
    scale(mixing.ravel(), 1 / math.sqrt(inner(mixing.ravel(), mixing.ravel())))
