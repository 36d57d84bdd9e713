"""Gibbs sweeps for rows with missing entries or unequal noise, written as a factor model.

A row is Σ_a y_a·u_a plus independent noise on each coordinate, with scores y_a ~ N(0, θ_a). Given
the scores, the likelihood is a product over the coordinates.
"""

import math

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.incomplete.estimators.regressions_kernel import (
    factorise,
    products,
    solve_lower,
    solve_upper,
)
from simlab.problems.eigenspace.incomplete.optimal.moves_kernel import (
    accumulate,
    partner,
    relocate,
    turn_coordinates,
    turn_vectors,
)
from simlab.problems.eigenspace.incomplete.optimal.stein_kernel import add_control

# Each new score falls on the far side of its mean from the last, which quickens the chain.
_OVERRELAXATION = 0.8


@vector_kernel
def sweep_factors(
    state: Floats,
    places: Integers,
    sums: Floats,
    weights: Floats,
    sweeps: int,
    rng: np.random.Generator,
    rows: Floats,
    precisions: Floats,
    strengths: Floats,
    df: float,
    outward: Floats,
    inward: Floats,
) -> None:
    """Advance one chain in place, adding to `sums`, (2, p, p), its states and their controls.

    `precisions`, (n, p), is 0 where an entry is missing. `df` is 0 for Gaussian rows. The last two
    arguments are those of `add_control`.
    """
    (r, p), n = state.shape, len(rows)
    weighted, shapes, squares = np.empty((n, p)), np.full(n, df / 2), np.zeros(n)
    for i in range(n):
        for j in range(p):
            weighted[i, j] = precisions[i, j] * rows[i, j]
            shapes[i] += 0.5 * (precisions[i, j] > 0)
            squares[i] += weighted[i, j] * rows[i, j]
    ridge, betas = np.empty(r), np.empty(r)
    for a in range(r):
        ridge[a], betas[a] = 1 / strengths[a], -0.5 / strengths[a]
    roots, even, odd, gradients = np.ones(n), np.empty(p), np.empty(p), np.empty((r, p))

    scores = np.zeros((r, n))
    for sweep in range(sweeps):
        previous, reflected = scores, 0.0 if df or not sweep else _OVERRELAXATION
        factors, scores = np.dot(products(state), precisions.T), np.dot(state, weighted.T)
        factorise(factors, ridge)
        solve_lower(factors, scores)
        if df:
            # A t row is a Gaussian one over the root of its own gamma precision.
            for i in range(n):
                distance = squares[i]
                for a in range(r):
                    distance -= scores[a, i] ** 2
                roots[i] = math.sqrt(2 * rng.standard_gamma(shapes[i]) / (df + max(distance, 0)))
        fresh = math.sqrt(1 - reflected**2)
        for a in range(r):
            for i in range(n):
                scores[a, i] *= (1 + reflected) * roots[i]
                scores[a, i] += fresh * rng.standard_normal()
        solve_upper(factors, scores)
        for a in range(r):
            for i in range(n):
                scores[a, i] -= reflected * previous[a, i]
        grams, form = np.dot(products(scores), precisions), np.dot(scores, scores.T)
        for a in range(r):
            for i in range(n):
                scores[a, i] *= roots[i]
        moments = np.dot(scores, weighted)

        accumulate(sums[0], state, places, weights)
        if len(places) == p:
            for a in range(r):
                for j in range(p):
                    gradients[a, j] = moments[a, j]
                for b in range(r):
                    for j in range(p):
                        gradients[a, j] -= grams[a * r + b, j] * state[b, j]
            add_control(sums[1], state, gradients, form, betas, outward, inward)

        for step in range(min(r + 1, 3) * len(places) if len(places) > 1 else 0):
            i, j = places[step % len(places)], partner(places, step % len(places), rng)
            turn_coordinates(state, i, j, _terms(state, i, j, grams, moments), rng)
        for slot in range(len(places) if len(places) < p else 0):
            even[:], odd[:] = 0.0, 0.0
            for a in range(r):
                value = state[a, places[slot]]
                for j in range(p):
                    odd[j] += value * moments[a, j]
                for b in range(r):
                    product = value * state[b, places[slot]] / 2
                    for j in range(p):
                        even[j] -= product * grams[a * r + b, j]
            relocate(state, places, slot, even, odd, rng)
        # Turning the scores with the vectors leaves the likelihood alone, so their prior decides.
        turn_vectors(state, scores, form, betas, rng)


@vector_kernel
def _terms(
    state: Floats, i: int, j: int, grams: Floats, moments: Floats
) -> tuple[float, float, float, float]:
    """For `turn_coordinates`, where coordinate j has the log-density momentsᵀu − uᵀ·grams·u/2."""
    r = len(state)
    a1 = b1 = a2 = b2 = 0.0
    for a in range(r):
        x, y = state[a, i], state[a, j]
        a1 += moments[a, i] * x + moments[a, j] * y
        b1 += moments[a, i] * y - moments[a, j] * x
        for b in range(r):
            difference = grams[a * r + b, j] - grams[a * r + b, i]
            a2 += difference * (x * state[b, i] - y * state[b, j])
            b2 += difference * x * state[b, j]
    return a1, b1, a2 / 4, b2 / 2
