"""The kernel density estimator, and its exact risk under a family.

At x it is the mean of w(X) = P(t)·(1 − t²)₊ / b, where t = (X − x)/b. The polynomial P makes it
unbiased for polynomials of degree below β on [−1, 1], also near the ends. For β ≤ 2 and away from
the ends, w is Epanechnikov's kernel.
"""

import functools
import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.problems.curves.density.draws import places
from simlab.problems.curves.density.model import POINT, BumpFamily, DensityModel
from simlab.problems.curves.density.splines import Curve
from simlab.problems.univariate import quadrature


def usual_bandwidth(model: DensityModel) -> float:
    """The bandwidth that minimises the usual bound on the risk over the class, where f ≈ 1/2."""
    return balanced_bandwidth(model, *kernel_constants(model.smoothness))


def balanced_bandwidth(model: DensityModel, bias: float, variance: float) -> float:
    """The b that minimises (bias·L·b^β)² + variance/(n·b)."""
    beta = model.smoothness
    ratio = variance / (2 * beta * model.n * (model.holder * bias) ** 2)
    return min(float(ratio ** (1 / (2 * beta + 1))), 2.0)


@functools.cache
def kernel_constants(smoothness: float) -> tuple[float, float]:
    """Those of the bias and of the variance at f = 1/2, away from the ends."""
    order = math.ceil(smoothness)
    t, weights = quadrature(np.linspace(-1, 1, 17), 8)
    kernel = _kernel(polynomials(np.zeros(1), 1, order), t[None])[0]
    bias = weights @ (np.abs(t) ** smoothness * np.abs(kernel)) / math.factorial(order - 1)
    return float(bias), float(weights @ kernel**2 / 2)


def _window(nodes: Floats, bandwidth: float) -> Floats:
    """The ends of the values that t takes at each node: (len(nodes), 2)."""
    ends: Floats = np.clip((np.array([-1, 1]) - nodes[:, None]) / bandwidth, -1, 1)
    return ends


def polynomials(nodes: Floats, bandwidth: float, order: int) -> Floats:
    """The coefficients of P at each node, constant first: (len(nodes), order)."""
    t, weights = quadrature(_window(nodes, bandwidth), order + 1)
    powers = t[..., None] ** np.arange(order)
    moments = powers.mT @ ((weights * (1 - t**2))[..., None] * powers)
    coefficients: Floats = np.linalg.inv(moments)[:, 0].astype(float, order="C")
    return coefficients


def _kernel(coefficients: Floats, t: Floats) -> Floats:
    """b·w at values of t, whose first axis is the node."""
    columns = coefficients.T.reshape(-1, len(t), *[1] * (t.ndim - 1))
    values: Floats = np.polynomial.polynomial.polyval(t, columns, tensor=False) * (1 - t * t)
    return values


def weights_at(model: DensityModel, bandwidth: float, x: float, offsets: Floats) -> Floats:
    """w at these offsets from x."""
    t = np.clip(offsets / bandwidth, -1, 1)
    return _kernel(polynomials(np.array([x]), bandwidth, model.order), t[None]).ravel() / bandwidth


def risk_at_point(curve: Curve, bandwidth: float) -> float:
    """The pointwise risk under one density."""
    nodes, weights = curve.splines.rule(POINT - bandwidth, POINT + bandwidth)
    kernel = weights_at(curve.model, bandwidth, POINT, nodes - POINT)
    mean, square = np.array([kernel, kernel**2]) @ (weights * curve(nodes))
    return float((mean - curve(POINT)) ** 2 + (square - mean**2) / curve.model.n)


@functools.lru_cache(maxsize=32)
def exact_risk(family: BumpFamily, bandwidth: float) -> float:
    """The risk averaged over the family's signs."""
    nodes, weights = places(family, bandwidth)
    near = min(math.ceil(2 * bandwidth * family.bumps) + 1, family.bumps)
    blocks = np.array_split(nodes, 1 + len(nodes) * near // 2**14)
    risks = [_pointwise_risks(family, bandwidth, block, near) for block in blocks]
    return float(weights @ np.concatenate(risks))


def _pointwise_risks(family: BumpFamily, bandwidth: float, nodes: Floats, near: int) -> Floats:
    """Each node sees at most `near` consecutive bumps, and their mirror images."""
    model, x = family.model, nodes[:, None, None]
    coefficients = polynomials(nodes, bandwidth, model.order)
    first = np.clip(np.floor((np.abs(nodes) - bandwidth) * family.bumps), 0, family.bumps - near)
    bumps = first[:, None] + np.arange(near)
    sides = np.array([-1, 1])
    centres = (bumps[..., None] + 0.5) / family.bumps * sides
    ends = np.clip(
        (centres[..., None] + sides * family.width / 2 - x[..., None]) / bandwidth, -1, 1
    )
    # Every integrand is a polynomial between these ends.
    t, weights = quadrature(ends, 2 * model.order + 2)
    offsets = (x[..., None] + bandwidth * t - centres[..., None]) / family.width
    kernel = _kernel(coefficients, t)
    weighted = weights * kernel * model.bump(family.width, offsets)
    means, squares = (part.sum(axis=-1) @ sides for part in (weighted, weighted * kernel))
    truths = model.bump(family.width, (x - centres) / family.width) @ sides
    t, weights = quadrature(_window(nodes, bandwidth), model.order + 2)
    flat_square = np.sum(weights * _kernel(coefficients, t) ** 2, axis=-1) / 2

    mean_sign = 2 * family.weight - 1

    def mean_square(constant: float, terms: Floats) -> Floats:
        """E(constant + Σ sign·term)²."""
        mean = constant + mean_sign * terms.sum(axis=-1)
        square: Floats = mean**2 + (1 - mean_sign**2) * np.sum(terms**2, axis=-1)
        return square

    second_moment = (flat_square + mean_sign * squares.sum(axis=-1)) / bandwidth
    variance: Floats = (second_moment - mean_square(0.5, means)) / model.n
    return mean_square(0, means - truths) + variance
