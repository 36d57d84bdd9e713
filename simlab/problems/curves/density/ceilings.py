"""Upper bounds that hold over the whole class: on a density's height, and on the risk of `kde`.

They rest on Taylor's theorem about a point x. If ψ and v have the same moments below the order r,
then ∫ψf ≤ max v + the remainders of ψ and v, for every density f of the class.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.legendre import legvander

from simlab.base.arrays import Floats
from simlab.problems.curves.density import kde
from simlab.problems.curves.density.model import POINT, DensityModel
from simlab.problems.univariate import quadrature

_PANELS = np.linspace(0, 1, 33)
_CHEBYSHEV = np.cos(np.pi * (np.arange(128) + 0.5) / 128)


def _edges(x: float, radius: Floats) -> Floats:
    """Panels that fill each window [x − radius, x + radius] ∩ [−1, 1], as offsets from x."""
    left, right = np.minimum(radius, 1 + x), np.minimum(radius, 1 - x)
    return np.hstack([-np.outer(left, _PANELS[:0:-1]), np.outer(right, _PANELS)])


def _remainder(model: DensityModel, edges: Floats, squares: Floats) -> Floats:
    """At least |∫ψ·(f − its Taylor polynomial)|, by Cauchy–Schwarz on each panel.

    `squares` holds the terms of an exact quadrature of ψ² between the edges.
    """
    beta = model.smoothness
    powers = np.abs(np.diff(np.abs(edges) ** (2 * beta + 1))) / (2 * beta + 1)
    squares = squares.reshape(*squares.shape[:-1], powers.shape[-1], -1).sum(axis=-1)
    factor = model.holder * math.gamma(model.exponent + 1) / math.gamma(beta + 1)
    return np.asarray(factor * np.sqrt(squares * powers).sum(axis=-1))


@functools.lru_cache(maxsize=64)
def _moment_ceiling(model: DensityModel, x: float) -> Callable[[Floats, Floats], Floats]:
    """A function that bounds ∫ψ·(the Taylor polynomial of f), given a quadrature's offsets and
    its terms for some functions ψ. It tries a polynomial v on each of many windows."""
    order = model.order
    natural = min(model.holder ** (-1 / (model.smoothness + 1)), 2)
    edges = _edges(x, np.minimum(natural * np.geomspace(0.2, 20, 60), 2))
    middles, halves = (edges[:, -1:] + edges[:, :1]) / 2, (edges[:, -1:] - edges[:, :1]) / 2
    nodes, weights = quadrature(edges, order)
    basis = legvander((nodes - middles) / halves, order - 1)
    # By Ehlich and Zeller, a polynomial's size is nearly attained at Chebyshev's nodes.
    peaks = legvander(_CHEBYSHEV, order - 1).T / math.cos((order - 1) * np.pi / 256)

    def ceiling(offsets: Floats, terms: Floats) -> Floats:
        moments = terms @ legvander((offsets - middles) / halves, order - 1)
        series = (moments * (np.arange(order) + 0.5) / halves[..., None]).swapaxes(0, 1)
        squares = weights * np.einsum("wtk,pwk->pwt", basis, series) ** 2
        bounds = np.abs(series @ peaks).max(axis=-1) + _remainder(model, edges, squares)
        return np.asarray(bounds.min(axis=-1))

    return ceiling


def height(model: DensityModel, x: float = POINT) -> float:
    """No density of the class is higher at x. For β ≤ 1 one comes within 1% of it."""
    return float(_moment_ceiling(model, x)(np.zeros(1), np.ones((1, 1)))[0])


def _even_share(model: DensityModel) -> float:
    """How much of Taylor's remainder an even kernel can see.

    For an even r it sees only the odd part of the last derivative, which is at most L·(2t)^α/2.
    """
    return 1 if model.order % 2 else 2 ** (model.exponent - 1)


def _kde_at(model: DensityModel, bandwidth: float, x: float) -> tuple[float, float]:
    """Bounds on the squared bias and on the variance at x."""
    edges = _edges(x, np.array([bandwidth]))[0]
    offsets, weights = quadrature(edges, 2 * model.order + 3)
    kernel = kde.weights_at(model, bandwidth, x, offsets)
    bias = _remainder(model, edges, weights * kernel**2)
    if bandwidth <= 1 - abs(x):
        bias = bias * _even_share(model)
    # The variance of w(X) is at most E(w(X) − μ)², for any μ.
    means = height(model, x) * np.linspace(0, 1, 6)
    excess = kernel * (kernel - 2 * means[:, None])
    bounds = _moment_ceiling(model, x)(offsets, weights * excess)
    bounds = means**2 + bounds + _remainder(model, edges, weights * excess**2)
    return float(bias**2), float(bounds.min()) / model.n


def kde_risk(model: DensityModel, bandwidth: float) -> float:
    """At least the worst case of `kde`. In L² the quadrature near the ends has no error term."""
    if model.loss == "pointwise":
        return sum(_kde_at(model, bandwidth, POINT))
    inner = max(1 - bandwidth, 0)
    nodes, weights = quadrature([inner, 1], 12)
    risk = 2 * float(weights @ [sum(_kde_at(model, bandwidth, x)) for x in nodes.tolist()])
    if inner:
        # Away from the ends the kernel is fixed, so its variances add up whatever the density.
        variance = 2 * kde.kernel_constants(model.smoothness)[1] / (model.n * bandwidth)
        square = _kde_at(model, bandwidth, 0.0)[0]
        biases = 2 * inner * square
        if model.order == 1:
            # The bias is the difference of two densities, so its size integrates to at most 2.
            biases = min(biases, 2 * math.sqrt(square))
        if model.exponent == 1:
            largest = model.holder * bandwidth**model.order * _wave_bias(model)
            biases = min(biases, 2 * largest**2)
        risk += biases + variance
    return risk


def _wave_bias(model: DensityModel) -> float:
    """The largest |1 − K̂(ω)|/ω^β, for the kernel K away from the ends.

    For a whole β that is the transform of a function on [−1, 1], so by Bernstein's inequality a
    grid misses little of it. Beyond the grid, |K̂|² ≤ 2∫K².
    """
    t, weights = quadrature([-1, 0, 1], 24)
    kernel, frequencies = kde.weights_at(model, 1, 0, t), 0.2 * (np.arange(100) + 0.5)
    lost = 1 - np.cos(np.outer(frequencies, t)) @ (weights * kernel)
    beyond = (1 + math.sqrt(2 * weights @ kernel**2)) / 20**model.order
    return float(max(np.max(np.abs(lost) / frequencies**model.smoothness) / math.cos(0.1), beyond))


@functools.lru_cache(maxsize=64)
def worst_case_bandwidth(model: DensityModel) -> float:
    """It balances the variance against the bias at the hardest densities, as n grows.

    At the point these are a peak and a notch on the highest base. In L² they are waves, or
    spikes where L is so large that a wave would fall below zero.
    """
    beta = model.smoothness
    bias, variance = kde.kernel_constants(beta)
    if model.loss == "pointwise":
        bias *= math.gamma(model.exponent + 1) * math.gamma(model.order) / math.gamma(beta + 1)
        bias *= _even_share(model)
        return kde.balanced_bandwidth(model, bias, 2 * height(model) * variance)
    waves = kde.balanced_bandwidth(model, 2 ** (model.exponent - 1) * _wave_bias(model), variance)
    spikes = (variance / (beta * bias * model.holder * model.n)) ** (1 / (beta + 1))
    return float(np.clip(spikes, waves, 2)) if model.order == 1 else waves


def constant_risk(model: DensityModel) -> float:
    """At least the worst case of the constant 1/2, which is the mean of f, for β ≤ 1."""
    beta = model.smoothness
    if model.loss == "l2":
        return float(model.holder**2 * 4**beta / ((2 * beta + 1) * (beta + 1)))
    spread = ((1 + POINT) ** (beta + 1) + (1 - POINT) ** (beta + 1)) / (2 * beta + 2)
    return float(model.holder * spread) ** 2


def least_kde_risk(model: DensityModel) -> tuple[float, float]:
    """The least of `kde_risk` over bandwidths near the default one, and its bandwidth."""
    near = worst_case_bandwidth(model) * 2 ** (np.arange(-4, 3) / 4)
    return min((kde_risk(model, each), each) for each in (float(f"{b:.4g}") for b in near))
