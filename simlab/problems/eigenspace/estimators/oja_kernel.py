"""Oja's rule, whose steps cannot be batched."""

import math

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.sampling.vectors_kernel import inner, scale

# The most that steps may stretch the vectors before they are made orthonormal again.
_STRETCH = 16.0


@vector_kernel
def oja_pass(rows: Floats, vectors: Floats, step: float, mixing: Floats) -> None:
    """Update orthonormal `vectors`, (size, k, p), in place by w += (step/t)·x xᵀw for each row.

    The steps are linear, so Gram–Schmidt after many gives what it would give after each. Its row
    operations are also applied to `mixing`, (size, k, k), up to a scale.
    """
    size, n, p = rows.shape
    for at in range(size):
        sample, basis, stretch = rows[at], vectors[at], 1.0
        for t in range(n):
            rate, square = step / (t + 1), 0.0
            for j in range(p):
                square += sample[t, j] ** 2
            # Indexed loops, since a view for each row would cost more than its arithmetic.
            for k in range(len(basis)):
                product = 0.0
                for j in range(p):
                    product += basis[k, j] * sample[t, j]
                product *= rate
                for j in range(p):
                    basis[k, j] += product * sample[t, j]
            stretch *= 1 + rate * square
            if stretch > _STRETCH or t == n - 1:
                _orthonormalise(basis, mixing[at])
                stretch = 1.0


@vector_kernel
def _orthonormalise(vectors: Floats, mixing: Floats) -> None:
    count, p = vectors.shape
    for k in range(count):
        for other in range(k):
            overlap = 0.0
            for j in range(p):
                overlap += vectors[k, j] * vectors[other, j]
            for j in range(p):
                vectors[k, j] -= overlap * vectors[other, j]
            for j in range(count):
                mixing[k, j] -= overlap * mixing[other, j]
        factor = 1 / math.sqrt(inner(vectors[k], vectors[k]))
        scale(vectors[k], factor)
        scale(mixing[k], factor)
    entries = mixing.ravel()
    scale(entries, 1 / math.sqrt(inner(entries, entries)))
    for j in range(len(entries)):
        if abs(entries[j]) < 1e-100:  # Subnormal numbers are slow.
            entries[j] = 0
