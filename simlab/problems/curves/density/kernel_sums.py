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
