"""Gibbs sweeps for Gaussian data under the Haar prior, where the posterior mean is diagonal.

Each kernel advances a batch of chains in place. It adds to `plain` the mean change since the
start in the diagonal Σ_i ω_i V_ki², and to `control` a term of mean zero: the expected effect of
each rotation less its actual effect. Their sum is exact where the rotations do not interact.
"""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.optimal.samplers.circle_kernel import (
    draw_angle,
    mean_turn,
    mode,
    quadratic_terms,
    rotate,
)


@vector_kernel
def sweep_columns(
    states: Floats,
    values: Floats,
    plain: Floats,
    control: Floats,
    betas: Floats,
    weights: Floats,
    schedule: Integers,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Rotate pairs of true eigenvectors: `states[chain, i, k]` is V_ki.

    `schedule` lists (i, j, period), with periods that are powers of two in increasing order.
    """
    for chain in range(len(states)):
        state, observed = states[chain], values[chain]
        for sweep in range(sweeps):
            left = sweeps - sweep
            for pair in range(len(schedule)):
                i, j, period = schedule[pair, 0], schedule[pair, 1], schedule[pair, 2]
                if sweep & (period - 1):
                    break
                a, b = quadratic_terms(state, i, j, observed)
                gap = betas[i] - betas[j]
                kappa, c0, s0 = mode(gap * a, gap * b)
                c, s = draw_angle(kappa, c0, s0, rng)
                if weights[i] != weights[j]:
                    # A move counts in every later sweep, and its noise until the next visit.
                    step = (weights[i] - weights[j]) / sweeps
                    moved, lasting = step * left, step * min(period, left)
                    swap, twist = s * s, 2 * c * s
                    mean_swap, mean_twist = mean_turn(kappa, c0, s0)
                    for k in range(len(observed)):
                        x, y = state[i, k], state[j, k]
                        difference, product = y * y - x * x, x * y
                        plain[chain, k] += moved * (swap * difference + twist * product)
                        control[chain, k] += lasting * (
                            (mean_swap - swap) * difference + (mean_twist - twist) * product
                        )
                rotate(state, i, j, c, s)


@vector_kernel
def sweep_rows(
    states: Floats,
    values: Floats,
    plain: Floats,
    control: Floats,
    betas: Floats,
    weights: Floats,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Rotate pairs of sample eigenvectors: `states[chain, k, i]` is V_ki, for the r spikes only.

    `betas` and `weights` are relative to the bulk's. Each row meets the first r, which hold the
    spikes that stand out, and then a random one, which spreads those that do not.
    """
    chains, p, r = states.shape
    for chain in range(chains):
        state = states[chain]
        for sweep in range(sweeps):
            for hub in range(-1, r):
                for j in range(hub + 1, p):
                    i = hub if hub >= 0 else int(p * rng.random())
                    if i == j:
                        continue
                    a, b = quadratic_terms(state, i, j, betas)
                    gap = values[chain, i] - values[chain, j]
                    kappa, c0, s0 = mode(gap * a, gap * b)
                    c, s = draw_angle(kappa, c0, s0, rng)
                    half, product = quadratic_terms(state, i, j, weights)
                    change = 2 * s * (c * product - s * half)
                    moved = change * (sweeps - sweep) / sweeps
                    plain[chain, i] += moved
                    plain[chain, j] -= moved
                    if hub >= 0:
                        mean_swap, mean_twist = mean_turn(kappa, c0, s0)
                        noise = (mean_twist * product - 2 * mean_swap * half - change) / sweeps
                        control[chain, i] += noise
                        control[chain, j] -= noise
                    rotate(state, i, j, c, s)
