"""Moves of the spiked eigenvectors, `state` of shape (r, p), that several samplers share.

The vectors are zero outside the coordinates in `places`, which are all p under the Haar prior.
"""

import math

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.compiled import kernel, vector_kernel
from simlab.problems.eigenspace.optimal.samplers.circle_kernel import (
    draw_angle,
    length,
    mode,
    rotate,
)

# The slice sampler's bracket, in the least standard deviation that the angle could have.
_BRACKET = 10.0
# A weight under exp(−this) of the largest is lost in their sum.
_NEGLIGIBLE = 40.0


@kernel
def turn_coordinates(
    state: Floats,
    i: int,
    j: int,
    terms: tuple[float, float, float, float],
    rng: np.random.Generator,
) -> None:
    """Rotate two coordinates by t, whose log-density is terms·(cos t, sin t, cos 2t, sin 2t).

    It takes one step of a slice sampler from t = 0. The bracket's width depends on the circle
    alone, and not on where the chain stands on it.
    """
    a1, b1, a2, b2 = terms
    width = min(2 * math.pi, _BRACKET / math.sqrt(1 + length(a1, b1) + 4 * length(a2, b2)))
    level, low = -rng.standard_exponential(), -width * rng.random()
    high = low + width
    while True:
        t = low + (high - low) * rng.random()
        half = math.sin(t / 2)
        fall = 2 * half * half
        c, s = 1 - fall, 2 * half * math.cos(t / 2)
        if not s * (b1 + 2 * (b2 * c - a2 * s)) - a1 * fall < level:
            break
        low, high = (t, high) if t < 0 else (low, t)
    for a in range(len(state)):
        x, y = state[a, i], state[a, j]
        state[a, i], state[a, j] = c * x + s * y, c * y - s * x


@kernel
def partner(places: Integers, slot: int, rng: np.random.Generator) -> int:
    """The coordinate in another slot, chosen uniformly."""
    other = int(rng.random() * (len(places) - 1))
    return int(places[other + (other >= slot)])


@kernel
def turn_vectors(
    state: Floats, scores: Floats, form: Floats, betas: Floats, rng: np.random.Generator
) -> None:
    """Rotate each pair of vectors under exp(Σ β_a·form_aa).

    The (r, r) `form` turns with them, and so do the `scores`, (r, any).
    """
    for a in range(len(state)):
        for b in range(a):
            gap = betas[a] - betas[b]
            if gap == 0:
                continue
            kappa, c0, s0 = mode(gap * (form[a, a] - form[b, b]) / 2, gap * form[a, b])
            c, s = draw_angle(kappa, c0, s0, rng)
            rotate(state, a, b, c, s)
            rotate(scores, a, b, c, s)
            rotate(form, a, b, c, s)
            for row in form:
                row[a], row[b] = c * row[a] + s * row[b], c * row[b] - s * row[a]


@kernel
def relocate(
    state: Floats, places: Integers, slot: int, even: Floats, odd: Floats, rng: np.random.Generator
) -> None:
    """Move a slot's entries to a free coordinate j, or leave them, with a sign ±.

    The log-weights are even_j ± odd_j. `even` is overwritten.
    """
    old = places[slot]
    for other in places:
        if other != old:
            even[other] = -np.inf
    top, total = -np.inf, 0.0
    for j in range(len(even)):
        even[j] += abs(odd[j])
        top = max(top, even[j])
    for j in range(len(even)):
        if even[j] > top - _NEGLIGIBLE:
            total += math.exp(even[j] - top) * (1 + math.exp(-2 * abs(odd[j])))
        even[j] = total
    level, new = total * rng.random(), 0
    while new < len(even) - 1 and even[new] <= level:
        new += 1
    sign = 1.0 if rng.random() * (1 + math.exp(-2 * odd[new])) < 1 else -1.0
    for a in range(len(state)):
        value, state[a, old] = state[a, old], 0.0
        state[a, new] = sign * value
    places[slot] = new


@vector_kernel
def accumulate(mean: Floats, state: Floats, places: Integers, weights: Floats) -> None:
    """Add Σ_a weights_a·u_a·u_aᵀ to a (p, p) matrix."""
    for i in places:
        for a in range(len(state)):
            factor = weights[a] * state[a, i]
            if factor != 0:
                for j in range(len(mean)):
                    mean[i, j] += factor * state[a, j]
