"""Exact draws of the eigenangles, which form a projection determinantal process.

Each angle has a feature vector of m weighted polynomials. Given the angles so far, the next has a
density proportional to the squared length of its features outside the span of theirs. That is at
most the full squared length, which a step function dominates, so rejection gives the exact law.
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.groups.eigenangles import Eigenangles

_HEADROOM = 1.05
_RESCALE = 1e100


class AngleSampler:
    """Draws all m eigenangles, in [0, π] and in random order."""

    def __init__(self, law: Eigenangles) -> None:
        self._recurrence = np.stack([law.diagonal, law.couplings, 1 / law.couplings])
        self._weight = (float(law.rate), float(law.odd), law.log_mass)
        steps = 32 * len(law.diagonal) + 256
        self._width = law.widest / steps
        density = _densities(np.linspace(0, law.widest, steps + 1), self._recurrence, self._weight)
        self._envelope = _HEADROOM * np.maximum(density[:-1], density[1:]) + 1e-12 * density.max()

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Shape (size, m)."""
        angles = np.empty((size, self._recurrence.shape[1]))
        if not _draw(angles, self._recurrence, self._weight, self._envelope, self._width, rng):
            raise ArithmeticError("The envelope fell below the eigenangles' density.")
        return angles


@vector_kernel
def _features(
    angle: float, recurrence: Floats, weight: tuple[float, float, float], out: Floats
) -> float:
    """Fill `out` with √weight·Pₖ at this angle, and return its squared length."""
    rate, odd, log_mass = weight
    u = 2 * math.sin(angle / 2) ** 2
    log_scale = -(rate * u + log_mass) / 2
    scale = math.exp(log_scale)
    previous, current = 0.0, math.sqrt(u) if odd else 1.0
    total = coupling = 0.0
    for k in range(len(out)):
        if abs(current) > _RESCALE:
            previous, current = previous / _RESCALE, current / _RESCALE
            log_scale += math.log(_RESCALE)
            scale = math.exp(log_scale)
        feature = current * scale
        out[k] = feature if abs(feature) > 1e-100 else 0.0  # Subnormal products are slow.
        total += out[k] ** 2
        following = ((u - recurrence[0, k]) * current - coupling * previous) * recurrence[2, k]
        previous, current, coupling = current, following, recurrence[1, k]
    return total


@vector_kernel
def _densities(angles: Floats, recurrence: Floats, weight: tuple[float, float, float]) -> Floats:
    densities, features = np.empty(len(angles)), np.empty(recurrence.shape[1])
    for i in range(len(angles)):
        densities[i] = _features(angles[i], recurrence, weight, features)
    return densities


@vector_kernel
def _project(basis: Floats, rank: int, features: Floats, out: Floats) -> float:
    """Fill `out` with the coordinates in the first `rank` rows, and return their squared length."""
    total = 0.0
    for i in range(rank):
        coordinate = 0.0
        for k in range(len(features)):
            coordinate += basis[i, k] * features[k]
        out[i] = coordinate
        total += coordinate**2
    return total


@vector_kernel
def _deflate(basis: Floats, rank: int, coordinates: Floats, length: float, work: Floats) -> None:
    """Reflect the rows so that the first `rank` − 1 are orthogonal to the accepted features."""
    last = rank - 1
    signed = math.copysign(length, coordinates[last])
    coordinates[last] += signed
    for k in range(len(work)):
        work[k] = 0.0
    for i in range(rank):
        share = coordinates[i] / (signed * coordinates[last])
        for k in range(len(work)):
            work[k] += share * basis[i, k]
    for i in range(last):
        coordinate = coordinates[i]
        for k in range(len(work)):
            basis[i, k] -= coordinate * work[k]


@vector_kernel
def _draw(
    angles: Floats,
    recurrence: Floats,
    weight: tuple[float, float, float],
    envelope: Floats,
    width: float,
    rng: np.random.Generator,
) -> bool:
    """Fill `angles`, and return whether the envelope dominated at every proposal."""
    size, m = angles.shape
    cumulative = np.cumsum(envelope)
    features, coordinates, basis = np.empty(m), np.empty(m), np.empty((m, m))
    for draw in range(size):
        for i in range(m):
            for k in range(m):
                basis[i, k] = i == k
        rank = m
        while rank:
            mass = rng.random() * cumulative[-1]
            step, high = 0, len(envelope) - 1
            while step < high:
                middle = (step + high) // 2
                step, high = (middle + 1, high) if cumulative[middle] < mass else (step, middle)
            angle = (step + rng.random()) * width
            if _features(angle, recurrence, weight, features) > envelope[step]:
                return False
            squared_length = _project(basis, rank, features, coordinates)
            if rng.random() * envelope[step] < squared_length:
                _deflate(basis, rank, coordinates, math.sqrt(squared_length), features)
                rank -= 1
                angles[draw, rank] = angle
    return True
