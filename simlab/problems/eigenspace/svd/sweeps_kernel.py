"""Gibbs sweeps for a pair of frames with the density exp(Σ_i s_i Σ_k y_k A_ik B_ik).

A frame is stored as its r vectors, in rows. Their first m coordinates face the singular values y.
The others lie in the data's null space, where only inner products matter, so however many there
are, r coordinates hold them and r more are room to work in.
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
from simlab.problems.eigenspace.sampling.vectors_kernel import add, inner


@kernel
def sweep_frames(
    states: Floats,
    values: Floats,
    means: Floats,
    strengths: Floats,
    nulls: Integers,
    weights: Floats,
    partner: int,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Advance `states[chain, side, i, k]` in place. Side 0 is A, and `nulls` are by side.

    It adds to `means[chain, k]` the mean of Σ_i weights_i·A_ik·C_ik, where C is the side `partner`.
    """
    chains, _, rank, stored = states.shape
    pull, noise = np.empty(stored), np.empty(stored)
    for chain in range(chains):
        state, observed = states[chain], values[chain]
        for _ in range(sweeps):
            for side in range(2):
                own, other = state[side], state[1 - side]
                for i in range(rank):
                    pull[:] = 0
                    for k in range(len(observed)):
                        pull[k] = strengths[i] * observed[k] * other[i, k]
                    _draw_noise(noise, len(observed), nulls[side], rank, i, rng)
                    _redraw(own, i, pull, noise, len(observed) + nulls[side] - rank + 1, rng)
                if nulls[side] > 2 * rank:
                    _make_room(own, len(observed))
            for i in range(rank):
                for j in range(i + 1, rank):
                    _turn_pair(state, i, j, observed, strengths[i] - strengths[j], 1, rng)
                    _turn_pair(state, i, j, observed, strengths[i] + strengths[j], -1, rng)
            _turn_coordinates(state.transpose(0, 2, 1), strengths, observed, rng)
            for i in range(rank):
                for k in range(stored):
                    means[chain, k] += weights[i] / sweeps * state[0, i, k] * state[partner, i, k]


@kernel
def _draw_noise(
    noise: Floats, seen: int, null: int, rank: int, i: int, rng: np.random.Generator
) -> None:
    """A standard Gaussian vector. What no stored coordinate holds yet goes on the next free one."""
    held = null if null <= 2 * rank else rank + i
    noise[:] = 0
    for k in range(seen + held):
        noise[k] = rng.standard_normal()
    if held < null:
        noise[seen + held] = math.sqrt(2 * rng.standard_gamma((null - held) / 2))


@kernel
def _redraw(
    frame: Floats, i: int, pull: Floats, noise: Floats, room: int, rng: np.random.Generator
) -> None:
    """Draw vector i from exp⟨pull, ·⟩ on the sphere in the `room` dimensions left to it."""
    # A second pass keeps rounding from growing, where little of a vector survives the first.
    for _ in range(1 if room > 4 * len(frame) + 8 else 2):
        for j in range(len(frame)):
            if j != i:
                _remove(pull, frame[j])
                _remove(noise, frame[j])
    kappa = math.sqrt(inner(pull, pull))
    for k in range(len(pull)):
        pull[k] = pull[k] / kappa if kappa > 1e-100 else frame[i, k]
    _remove(noise, pull)
    fall = _draw_fall(kappa, room, rng)
    aside = math.sqrt(fall * (2 - fall) / inner(noise, noise)) if room > 1 else 0.0
    for k in range(len(pull)):
        frame[i, k] = (1 - fall) * pull[k] + aside * noise[k]


@kernel
def _draw_fall(kappa: float, dimension: int, rng: np.random.Generator) -> float:
    """1 − cos θ for a von Mises–Fisher draw, by Wood's method, to full precision at any κ."""
    if dimension == 1:
        odds = math.exp(-2 * kappa)
        return 2.0 if rng.random() * (1 + odds) < odds else 0.0
    freedom = dimension - 1.0
    b = freedom / (2 * kappa + length(2 * kappa, freedom))
    centre = 2 * b / (1 + b)
    while True:
        first, second = b * rng.standard_gamma(freedom / 2), rng.standard_gamma(freedom / 2)
        fall = 2 * first / (first + second)
        envelope = math.log1p((fall - centre) * (1 - centre) / (centre * (2 - centre)))
        if kappa * (centre - fall) + freedom * envelope >= -rng.standard_exponential():
            return fall


@kernel
def _make_room(frame: Floats, seen: int) -> None:
    """Turn the null space until vector i has no coordinate there past the i-th."""
    null = frame[:, seen:].T
    for i in range(len(frame)):
        for k in range(i + 1, len(null)):
            if null[k, i] != 0:
                both = length(null[i, i], null[k, i])
                rotate(null, i, k, null[i, i] / both, null[k, i] / both)
                null[k, i] = 0


@kernel
def _turn_coordinates(
    by_coordinate: Floats, strengths: Floats, observed: Floats, rng: np.random.Generator
) -> None:
    """Turn each coordinate into one of the first r, or now and then into any, in both frames.

    Near the threshold A and B hold each other in place, and can move far only together.
    """
    rank = len(strengths)
    for k in range(len(observed)):
        other = int((rank if rng.random() < 0.75 else len(observed)) * rng.random())
        if other != k:
            _turn_pair(by_coordinate, k, other, strengths, observed[k] - observed[other], 1, rng)


@vector_kernel
def _turn_pair(
    state: Floats, i: int, j: int, weights: Floats, gap: float, way: int, rng: np.random.Generator
) -> None:
    """Turn rows i and j of one side by t, and those of the other by way·t. Then 2t is von Mises."""
    along = across = 0.0
    for k in range(len(weights)):
        a, b, c, d = state[0, i, k], state[0, j, k], state[1, i, k], way * state[1, j, k]
        along += weights[k] * (a * c - b * d)
        across += weights[k] * (a * d + b * c)
    kappa, c0, s0 = mode(gap * along / 2, gap * across / 2)
    cosine, sine = draw_angle(kappa, c0, s0, rng)
    rotate(state[0], i, j, cosine, sine)
    rotate(state[1], i, j, cosine, way * sine)


@kernel
def _remove(vector: Floats, unit: Floats) -> None:
    add(vector, unit, -inner(vector, unit))
