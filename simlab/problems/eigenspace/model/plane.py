"""Exact Hilbert–Schmidt risks in two dimensions, for many pairs of eigenvalues at once.

In denoising, the traceless part of the data is a plane vector N(B·e, Id), where e is at twice the
angle of the leading eigenvector and B² is a quarter of the Fisher information. The posterior of
that double angle is von Mises with concentration B·R, R being the vector's Rice-distributed
length. With q = I₁(BR)/I₀(BR), PCA's risk is 1 − E q and the minimax risk is (1 − E q²)/2.

A 2×2 Wishart matrix is the same experiment with B² multiplied by an independent χ²ₙ/n, which the
posterior does not depend on. So each risk is one fixed function of B², tabulated once, and
averaged over χ²ₙ/n for PCA. The relative error is under 1e-10.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import special

from simlab.base.arrays import Floats, Integers
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import GaussianSample

# Outside this range of log B², risk·(1 + B²) is constant to 1e-12.
_LOWEST, _HIGHEST = -56.0, 30.0
_PANEL, _DEGREE = 0.25, 7
_NEGLIGIBLE = 30.0  # e⁻³⁰ is 1e-13.
_BLOCK = 2**14


def pca_risks(model: EigenspaceModel, first: Integers, second: Integers) -> Floats:
    """PCA's risk E 2sin²θ with only these two levels' eigenvalues, and Gaussian noise.

    The arrays of levels broadcast, and their order within a pair does not matter.

    >>> from simlab.problems.eigenspace.spectra.spectrum import Spectrum
    >>> model = EigenspaceModel(Spectrum.of(np.array([2.0, 1.0])), np.array([0]), GaussianSample(5))
    >>> pca_risks(model, np.array([0]), np.array([1]))
    array([0.56790123])
    """
    return _risks(_table(_pca_loss), model, first, second)


def minimax_risks(model: EigenspaceModel, first: Integers, second: Integers) -> Floats:
    """The minimax risk with only these two levels' eigenvalues, and Gaussian noise."""
    return _risks(_table(_posterior_loss), model, first, second)


def _pca_loss(shortfall: Floats) -> Floats:
    return shortfall


def _posterior_loss(shortfall: Floats) -> Floats:
    return shortfall * (1 - shortfall / 2)


def _risks(table: Floats, model: EigenspaceModel, first: Integers, second: Integers) -> Floats:
    noisy = model.observation.matrix_noise is not None
    gaussian = model.observation if noisy else GaussianSample(model.n)
    information = gaussian.information(model.spectrum, first, second)
    squares = np.clip(information.ravel() / 4, 1e-300, 1e300)
    if noisy:
        return _evaluate(table, squares).reshape(information.shape)

    factors, weights = _chi_square_rule(model.n, squares.max(initial=1))
    risks = np.empty(len(squares))
    step = max(_BLOCK // len(factors), 1)
    for start in range(0, len(squares), step):
        block = slice(start, start + step)
        risks[block] = _evaluate(table, squares[block, None] * factors + 1e-300) @ weights
    return risks.reshape(information.shape)


def _chi_square_rule(n: int, largest_square: float) -> tuple[Floats, Floats]:
    """Nodes and weights for χ²ₙ/n: the trapezoid rule in its logarithm y."""
    shape = n / 2
    spread = math.sqrt(2 * _NEGLIGIBLE / shape)
    # Risks fall like 1/B², which lengthens the left tail until B² drops to 1.
    left = math.log(largest_square) + 1 + _NEGLIGIBLE / shape
    if n > 2:
        left = min(left, spread + _NEGLIGIBLE / (shape - 1))
    step = 1 / math.sqrt(10 + 1.6 * shape)
    y = step * np.arange(
        -math.ceil(min(left, 740) / step), math.log1p(spread + spread**2) / step + 1
    )
    series = y**2 * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y / 120)))
    weights = np.exp(-shape * np.where(np.abs(y) < 1e-3, series, np.expm1(y) - y))
    return np.exp(y), weights / weights.sum()


def _evaluate(table: Floats, squares: Floats) -> Floats:
    position = (np.clip(np.log(squares), _LOWEST, _HIGHEST - 1e-9) - _LOWEST) / _PANEL
    panel = position.astype(np.intp)
    position -= panel
    total: Floats = table[0].take(panel)
    for coefficients in table[1:]:
        total *= position
        total += coefficients.take(panel)
    return total / (1 + squares)


@functools.cache
def _table(loss: Callable[[Floats], Floats]) -> Floats:
    """risk·(1 + B²) as a polynomial in log B² on each panel, highest power first."""
    within = (1 + np.polynomial.chebyshev.chebpts1(_DEGREE + 1)) / 2
    squares = np.exp(np.arange(_LOWEST, _HIGHEST, _PANEL) + _PANEL * within[:, None])
    signal = np.sqrt(squares)[..., None]

    nodes, weights = np.polynomial.legendre.leggauss(64)
    below = np.minimum(signal, 8.5)
    offsets = (below + 8.5) * (nodes + 1) / 2 - below
    lengths = signal + offsets
    concentration = signal * lengths
    scaled_bessel = special.i0e(concentration)
    rice = weights * lengths * np.exp(-(offsets**2) / 2) * scaled_bessel

    # 1 − I₁/I₀ cancels for large arguments, where its expansion takes over.
    expansion = np.polyval([13 / 32, 25 / 128, 1 / 8, 1 / 8, 1 / 2, 0], 1 / concentration)
    direct = 1 - special.i1e(concentration) / scaled_bessel
    shortfall = np.where(concentration > 500, expansion, direct)
    risks = (rice * loss(shortfall)).sum(axis=-1) / rice.sum(axis=-1)
    return np.ascontiguousarray(np.linalg.solve(np.vander(within), risks * (1 + squares)))
