"""Gibbs sweeps for a symmetric matrix with missing entries or unequal noise.

Each sweep draws the complete matrix with the least noise on every entry, and moves on that.
"""

import math

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.incomplete.optimal.stein_kernel import add_control
from simlab.problems.eigenspace.incomplete.optimal.support_kernel import sweep_supports


@vector_kernel
def sweep_imputed(
    state: Floats,
    places: Integers,
    sums: Floats,
    weights: Floats,
    sweeps: int,
    rng: np.random.Generator,
    matrix: Floats,
    shares: Floats,
    strengths: Floats,
    outward: Floats,
    inward: Floats,
) -> None:
    """As `sweep_factors`, with the matrix and the strengths in units of the least noise.

    `shares`, (p, p), holds each entry's precision in those units, and 0 if it is missing.
    """
    r, p = state.shape
    complete, residuals, betas = np.empty((p, p)), np.empty((p, p)), np.empty(r)
    spreads = np.empty((p, p))
    for a in range(r):
        betas[a] = strengths[a] / 2
    for i in range(p):
        for j in range(p):
            spreads[i, j] = math.sqrt((1 + (i == j)) * max(1 - shares[i, j], 0.0))

    for _ in range(sweeps):
        complete[:] = 0.0
        for i in range(p):
            for a in range(r):
                for j in range(p):
                    complete[i, j] += strengths[a] * state[a, i] * state[a, j]
            for j in range(p):
                residuals[i, j] = shares[i, j] * (matrix[i, j] - complete[i, j])
            for j in range(i + 1):
                complete[i, j] += residuals[i, j]
                if spreads[i, j] > 0:
                    complete[i, j] += spreads[i, j] * rng.standard_normal()
                complete[j, i] = complete[i, j]
        if len(places) == p:
            gradients = np.dot(state, residuals)
            form = np.dot(gradients, state.T)
            for a in range(r):
                for j in range(p):
                    gradients[a, j] *= strengths[a]
            add_control(sums[1], state, gradients, form, betas, outward, inward)
        sweep_supports(state, places, sums, weights, 1, rng, complete, betas)
