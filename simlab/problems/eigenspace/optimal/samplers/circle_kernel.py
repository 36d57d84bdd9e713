"""One Givens rotation: the law of its angle t, and how it moves a pair of vectors.

The pair (x, y) becomes (cx + sy, cy − sx), with c = cos t and s = sin t. A quadratic log-density
is then a·cos 2t + b·sin 2t up to a constant, so 2t is von Mises. Angles are carried as (c, s):
no trigonometric function is called, and a tiny s keeps its digits.
"""

import math

import numpy as np
from scipy.special import i0e, i1e

from simlab.base.arrays import Floats
from simlab.base.compiled import kernel, vector_kernel

_PIECES = 512
# Past this concentration, sin²(t − mode) exceeds 0.79 with a probability under 1e-17.
_NEARLY_NORMAL = 25.0


def _spread_table() -> Floats:
    """(1 + 2κ)(1 − I₁(κ)/I₀(κ)), which is smooth and near 1, on an even grid of 4/(4 + κ)."""
    kappa = 4 * _PIECES / np.arange(1, _PIECES + 1) - 4
    return np.append(1.0, (1 + 2 * kappa) * (1 - i1e(kappa) / i0e(kappa)))


_SPREADS = _spread_table()


@vector_kernel
def quadratic_terms(vectors: Floats, i: int, j: int, weights: Floats) -> tuple[float, float]:
    """Σ w(x² − y²)/2 and Σ wxy, for the rows x and y at i and j."""
    difference = product = 0.0
    for k in range(len(weights)):
        x, y = vectors[i, k], vectors[j, k]
        difference += weights[k] * (x * x - y * y)
        product += weights[k] * (x * y)
    return difference / 2, product


@vector_kernel
def rotate(vectors: Floats, i: int, j: int, c: float, s: float) -> None:
    for k in range(vectors.shape[1]):
        x, y = vectors[i, k], vectors[j, k]
        vectors[i, k] = c * x + s * y
        vectors[j, k] = c * y - s * x


@kernel
def length(a: float, b: float) -> float:
    """`hypot`, which is slow, only where the squares would overflow or vanish."""
    square = a * a + b * b
    return math.sqrt(square) if 1e-200 < square < 1e200 else math.hypot(a, b)


@kernel
def mode(a: float, b: float) -> tuple[float, float, float]:
    """The concentration κ of exp(a·cos 2t + b·sin 2t), and the cosine and sine of its mode."""
    kappa = length(a, b)
    if kappa < 1e-200:
        return 0.0, 1.0, 0.0
    half = 0.5 / kappa
    larger = math.sqrt(0.5 + abs(a) * half)
    smaller = b * half / larger
    return (kappa, larger, smaller) if a >= 0 else (kappa, smaller, larger)


@kernel
def draw_angle(kappa: float, c0: float, s0: float, rng: np.random.Generator) -> tuple[float, float]:
    """An exact draw, up to a half-turn, from the density exp(−2κ·sin²(t − mode))."""
    if kappa > _NEARLY_NORMAL:
        # The sine is normal, times exp(−s²)/√(1 − s²), which is at most 1 for s² < 0.79.
        scale = 1 / math.sqrt(4 * kappa - 2)
        while True:
            s = scale * rng.standard_normal()
            level = rng.random()
            if s * s < 0.79:
                c = math.sqrt(1 - s * s)
                if level < 1 - s * s or level * c < math.exp(-s * s):
                    break
    else:
        # The envelope is the direction of a point in an ellipse. That point's squared radius is
        # uniform and independent of its direction, so it also decides whether to accept.
        floor = (1 + kappa) / (1 + 2 * kappa)
        stretch = 1 + 2 * kappa / floor
        while True:
            u, v = rng.random(), 2 * rng.random() - 1
            level = u * u + v * v
            inverse = 1 / (stretch * u * u + v * v)
            z = floor + 2 * kappa * v * v * inverse
            if level < z * (2 - z) or (level < 1 and level < z * math.exp(1 - z)):
                break
        c, s = u * math.sqrt(stretch * inverse), v * math.sqrt(inverse)
    return c0 * c - s0 * s, s0 * c + c0 * s


@kernel
def mean_turn(kappa: float, c0: float, s0: float) -> tuple[float, float]:
    """E sin²t and E sin 2t under `draw_angle`, to nine digits at any κ."""
    place = 4 * _PIECES / (4 + kappa)
    node = max(1, min(int(place), _PIECES - 2))
    t = place - node
    outer = (_SPREADS[node + 2] * (t + 1) - _SPREADS[node - 1] * (t - 2)) * t * (t - 1) / 6
    inner = (_SPREADS[node] * (t - 1) - _SPREADS[node + 1] * t) * (t + 1) * (t - 2) / 2
    spread = (outer + inner) / (1 + 2 * kappa)
    return (1 - spread) * s0 * s0 + spread / 2, 2 * (1 - spread) * c0 * s0


@kernel
def step_tilted(
    a: float, b: float, along: float, across: float, rng: np.random.Generator
) -> tuple[float, float]:
    """A Metropolis step from t = 0 for exp(a·cos 2t + b·sin 2t + z), z = along·c + across·s.

    Summed over a half-turn, exp z becomes cosh z. The proposal replaces log cosh z by a tangent
    in z², which lies above it and is von Mises like the rest. It depends on the circle alone,
    and not on where the chain stands on it.
    """
    cosine, sine = (along * along - across * across) / 2, along * across
    power = (along * along + across * across) / 2
    # Touch first at the largest z², then at the mean of z² under that first proposal.
    slope = 0.5 / math.sqrt(1 + 2 * power)
    first, second = a + slope * cosine, b + slope * sine
    mean = power + (first * cosine + second * sine) / (0.5 + length(first, second))
    slope = 0.5 / math.sqrt(1 + max(mean, 0.0))

    kappa, c0, s0 = mode(a + slope * cosine, b + slope * sine)
    c, s = draw_angle(kappa, c0, s0, rng)
    z = along * c + across * s
    old, new = abs(along), abs(z)
    old_odds, new_odds = math.exp(-2 * min(old, 20.0)), math.exp(-2 * min(new, 20.0))
    ratio = math.exp((new - old) * (1 - slope * (new + old))) * (1 + new_odds) / (1 + old_odds)
    if rng.random() >= ratio:
        c, s, z, new_odds = 1.0, 0.0, along, old_odds
    downhill = rng.random() * (1 + new_odds) < new_odds
    return (c, s) if (z < 0) == downhill else (-c, -s)
