"""Many small weighted regressions on one design, solved side by side.

With missing entries, each row of a sample is regressed on the loadings that it sees, and each
coordinate on the scores. The regressions lie along the last axis, so that the loops use SIMD.
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel


@vector_kernel
def products(design: Floats) -> Floats:
    """From (r, m) to the products of each pair of its rows, (r², m)."""
    r, m = design.shape
    pairs = np.empty((r * r, m))
    for a in range(r):
        for b in range(r):
            for i in range(m):
                pairs[a * r + b, i] = design[a, i] * design[b, i]
    return pairs


@vector_kernel
def factorise(grams: Floats, ridge: Floats) -> None:
    """Add `ridge` to the diagonals of matrices (r², count), and overwrite them with Cholesky's L.

    The diagonal holds L's reciprocals. It is 0 at a pivot that is not positive.
    """
    r = len(ridge)
    for a in range(r):
        for b in range(a + 1):
            entry = grams[a * r + b]
            for c in range(b):
                left, right = grams[a * r + c], grams[b * r + c]
                for i in range(len(entry)):
                    entry[i] -= left[i] * right[i]
            if b < a:
                for i in range(len(entry)):
                    entry[i] *= grams[b * r + b, i]
            else:
                for i in range(len(entry)):
                    pivot = entry[i] + ridge[a]
                    entry[i] = 1 / math.sqrt(pivot) if pivot > 0 else 0.0


@vector_kernel
def solve_lower(factors: Floats, vectors: Floats) -> None:
    """Multiply vectors (r, count) by L⁻¹, in place."""
    r, count = vectors.shape
    for a in range(r):
        for b in range(a):
            for i in range(count):
                vectors[a, i] -= factors[a * r + b, i] * vectors[b, i]
        for i in range(count):
            vectors[a, i] *= factors[a * r + a, i]


@vector_kernel
def solve_upper(factors: Floats, vectors: Floats) -> None:
    """Multiply vectors (r, count) by L⁻ᵀ, in place."""
    r, count = vectors.shape
    for a in range(r - 1, -1, -1):
        for b in range(a + 1, r):
            for i in range(count):
                vectors[a, i] -= factors[b * r + a, i] * vectors[b, i]
        for i in range(count):
            vectors[a, i] *= factors[a * r + a, i]
