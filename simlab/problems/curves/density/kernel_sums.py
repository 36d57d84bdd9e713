"""The compiled sums of a kernel density estimate."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel


@vector_kernel
def kernel_sums(points: Floats, nodes: Floats, bandwidth: float, coefficients: Floats) -> Floats:
    """Σ P(t)·(1 − t²)₊ at t = (point − node)/bandwidth, for increasing points and nodes."""
    size, count = points.shape
    sums, terms = np.zeros((size, len(nodes))), np.empty(count)
    scale = 1 / bandwidth
    for row in range(size):
        first = last = 0
        for at in range(len(nodes)):
            node = nodes[at]
            while first < count and points[row, first] <= node - bandwidth:
                first += 1
            while last < count and points[row, last] < node + bandwidth:
                last += 1
            near = points[row, first:last]
            for power in range(coefficients.shape[1]):
                total = 0.0
                for i in range(len(near)):
                    t = (near[i] - node) * scale
                    terms[i] = terms[i] * t if power else 1 - t * t
                    total += terms[i]
                sums[row, at] += coefficients[at, power] * total
    return sums


@vector_kernel
def cosine_sums(points: Floats, terms: int) -> Floats:
    """Σ cos(πk·(point + 1)/2) for k from 1, by Chebyshev's recurrence: (size, terms)."""
    sums = np.zeros((len(points), terms))
    for row in range(len(points)):
        first = np.cos(np.pi / 2 * (points[row] + 1))
        before, latest = np.ones_like(first), first.copy()
        for k in range(terms):
            total = 0.0
            for i in range(len(first)):
                total += latest[i]
                before[i], latest[i] = latest[i], 2 * first[i] * latest[i] - before[i]
            sums[row, k] = total
    return sums
