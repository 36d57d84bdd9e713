"""A term of mean zero under the posterior, which cancels most of a chain's noise.

Turn the spiked vector u_a towards another direction u_l. Integration by parts says that
score·F + ∂F has mean zero for any smooth F, and here F is u_a·u_lᵀ + u_l·u_aᵀ. Weighted by the
posterior's variance along that turn, the sum is a Newton step from the state to the posterior mean.
"""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel


@vector_kernel
def add_control(
    control: Floats,
    state: Floats,
    gradients: Floats,
    form: Floats,
    betas: Floats,
    outward: Floats,
    inward: Floats,
) -> None:
    """Add M to a (p, p) matrix, where M + Mᵀ has mean zero under the Haar prior's posterior.

    Parameters
    ----------
    gradients
        Of the log-density, for each of the r vectors, (r, p). It is overwritten.
    form, betas
        As in `turn_vectors`.
    outward
        The diagonal matrices Ω_a, (r, p), that weigh u_a's turns out of the spikes' span.
    inward
        Antisymmetric weights, (r, r), for the turns within it.
    """
    r, p = state.shape
    total, free = np.zeros(p), np.ones(p)
    for a in range(r):
        for j in range(p):
            total[j] += outward[a, j]
            free[j] -= state[a, j] ** 2

    # With Q = Id − P, turns of u_a give QΩ(Q·gradient − (p − r + 1)u)uᵀ − tr(QΩ)uuᵀ + QΩQ.
    steps = gradients
    _project_out(steps, state)
    for a in range(r):
        for j in range(p):
            steps[a, j] = outward[a, j] * (steps[a, j] - (p - r + 1) * state[a, j])
            steps[a, j] -= total[j] * state[a, j]
    _project_out(steps, state)
    for a in range(r):
        shrink = 0.0
        for j in range(p):
            shrink += outward[a, j] * free[j]
        for b in range(r):
            shrink += inward[a, b]
            pull = inward[a, b] * (betas[a] - betas[b]) * form[a, b]
            for j in range(p):
                steps[a, j] += pull * state[b, j]
        for j in range(p):
            steps[a, j] -= (shrink + total[j]) * state[a, j]
    for i in range(p):
        control[i, i] += total[i]
        for a in range(r):
            for j in range(p):
                control[i, j] += state[a, i] * steps[a, j]


@vector_kernel
def _project_out(vectors: Floats, state: Floats) -> None:
    for a in range(len(state)):
        for b in range(len(state)):
            overlap = 0.0
            for j in range(state.shape[1]):
                overlap += vectors[a, j] * state[b, j]
            for j in range(state.shape[1]):
                vectors[a, j] -= overlap * state[b, j]
