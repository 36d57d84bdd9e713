"""Gibbs sweeps for spikes in complete data, whose posterior is exp(Σ_a β_a·u_aᵀ·S·u_a)."""

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.incomplete.optimal.moves_kernel import (
    accumulate,
    partner,
    relocate,
    turn_coordinates,
    turn_vectors,
)


@vector_kernel
def sweep_supports(
    state: Floats,
    places: Integers,
    sums: Floats,
    weights: Floats,
    sweeps: int,
    rng: np.random.Generator,
    matrix: Floats,
    betas: Floats,
) -> None:
    """Advance one chain in place, adding its states to the first of `sums`, (2, p, p)."""
    (r, p), k = state.shape, len(places)
    images, form, even, odd = np.empty((r, p)), np.empty((r, r)), np.empty(p), np.empty(p)
    diagonal = np.empty(p)
    for j in range(p):
        diagonal[j] = matrix[j, j]

    for _ in range(sweeps):
        for step in range(min(r, 3) * k if k > 1 else 0):
            i, j = places[step % k], partner(places, step % k, rng)
            turn_coordinates(state, i, j, _terms(state, places, i, j, matrix, betas), rng)

        images[:] = 0.0
        for place in places:
            _add_images(images, state, place, matrix, 1.0)
        for slot in range(k if k < p else 0):
            _add_images(images, state, places[slot], matrix, -1.0)
            even[:], odd[:] = 0.0, 0.0
            for a in range(r):
                value = state[a, places[slot]]
                for j in range(p):
                    even[j] += betas[a] * value * value * diagonal[j]
                    odd[j] += 2 * betas[a] * value * images[a, j]
            relocate(state, places, slot, even, odd, rng)
            _add_images(images, state, places[slot], matrix, 1.0)

        for a in range(r):
            for b in range(r):
                form[a, b] = 0.0
                for place in places:
                    form[a, b] += images[a, place] * state[b, place]
        turn_vectors(state, images, form, betas, rng)
        accumulate(sums[0], state, places, weights)


@vector_kernel
def _add_images(images: Floats, state: Floats, place: int, matrix: Floats, sign: float) -> None:
    """Add or remove one coordinate's part of each S·u_a."""
    for a in range(len(state)):
        factor = sign * state[a, place]
        for j in range(len(matrix)):
            images[a, j] += factor * matrix[place, j]


@vector_kernel
def _terms(
    state: Floats, places: Integers, i: int, j: int, matrix: Floats, betas: Floats
) -> tuple[float, float, float, float]:
    """For `turn_coordinates`: linear in the other coordinates' pull, and quadratic in the pair."""
    a1 = b1 = half = product = 0.0
    for a in range(len(state)):
        first = second = 0.0
        for place in places:
            if place != i and place != j:
                first += matrix[i, place] * state[a, place]
                second += matrix[j, place] * state[a, place]
        x, y = state[a, i], state[a, j]
        a1 += 2 * betas[a] * (x * first + y * second)
        b1 += 2 * betas[a] * (y * first - x * second)
        half += betas[a] * (x * x - y * y) / 2
        product += betas[a] * x * y
    gap, cross = matrix[i, i] - matrix[j, j], 2 * matrix[i, j]
    return a1, b1, gap * half + cross * product, gap * product - cross * half
