"""Integrating and sampling in one dimension, with NumPy alone."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats, Integers

legendre = functools.cache(np.polynomial.legendre.leggauss)


def quadrature(edges: ArrayLike, order: int) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes and weights, `order` between each two edges on the last axis.

    >>> nodes, weights = quadrature([0, 1, 3], 2)
    >>> round(float(weights @ nodes**2), 10)
    9.0
    """
    ends = np.asarray(edges, dtype=float)
    nodes, weights = legendre(order)
    halves = np.diff(ends)[..., None] / 2
    shape = (*ends.shape[:-1], -1)
    placed = ends[..., :-1, None] + halves * (nodes + 1)
    return placed.reshape(shape), (halves * weights).reshape(shape)


def sums_by(owner: Integers, values: Floats, count: int) -> Floats:
    """Add up the values of each of `count` owners along the last axis.

    >>> sums_by(np.array([[0, 1, 1], [1, 1, 1]]), np.ones((2, 3)), 2).tolist()
    [[1.0, 2.0], [0.0, 3.0]]
    """
    batch = owner.shape[:-1]
    starts = count * np.arange(math.prod(batch)).reshape(*batch, 1)
    sums = np.bincount((owner + starts).ravel(), values.ravel(), starts.size * count)
    return np.asarray(sums, dtype=float).reshape(*batch, count)


def smallest_uniforms(rng: np.random.Generator, n: int, count: int, size: int) -> Floats:
    """The `count` smallest of n uniform numbers, increasing along the first axis: (count, size).

    A larger count extends the same draws, so estimators of different reach stay paired.
    """
    gaps = rng.standard_exponential((count, size))
    gaps /= -(float(n) - np.arange(count))[:, None]
    smallest: Floats = -np.expm1(np.cumsum(gaps, axis=0, out=gaps), out=gaps)
    return smallest


def generous_count(n: int, share: float) -> int:
    """How many of n uniform numbers to draw so that, nearly always, the last is above `share`."""
    mean = n * min(share, 1)
    return min(int(mean + 5 * mean**0.5) + 8, n)


def cosine_squared_angles(rng: np.random.Generator, size: int) -> Floats:
    """Draws with a density proportional to cos² on [−π/2, π/2]. The sine of such an angle is the
    abscissa of a uniform point in the disc."""
    radii, turns = rng.random((2, size))
    angles: Floats = np.arcsin(np.sqrt(radii) * np.cos(np.pi * turns))
    return angles
