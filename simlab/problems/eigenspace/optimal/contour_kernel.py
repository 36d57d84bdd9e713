"""The second moments of a Bingham law exp(vᵀTv) on the sphere, for a tridiagonal T, in O(p).

The normaliser is ∮ exp(z)·det(z − T)^(−1/2) dz around the spectrum, and E vvᵀ is the average of
(z − T)⁻¹/2 under that integrand. The contour is a hyperbola through the saddle point. Along it
every eigenvalue's factor decays, so the trapezoid rule is accurate to about 1e-12.
"""

import math

import numpy as np
from numpy.typing import NDArray

from simlab.base.arrays import Floats
from simlab.base.compiled import kernel
from simlab.problems.eigenspace.sampling.banded_kernel import leading_pairs

Complexes = NDArray[np.complex128]

_STEPS = 0.08 * (np.arange(66) + 0.5)
_BEND = 0.45
_PATH = 1j * np.sinh(_STEPS) - _BEND * (np.cosh(_STEPS) - 1)
_SPEED = np.cosh(_STEPS) + 1j * _BEND * np.sinh(_STEPS)
_RESCALE = 2.0**200


@kernel
def _invert(z: complex) -> complex:
    return z.conjugate() * (1 / (z.real * z.real + z.imag * z.imag))


@kernel
def _resolve(band: Floats, origin: float, nodes: Complexes) -> Complexes:
    """For R = (origin + z − T)⁻¹: log det R⁻¹ up to a constant, tr R, tr R² and R₁₁.

    The nodes z lie in the upper half-plane. So does every pivot, which lets the determinant's
    turns around zero be counted.
    """
    count = len(nodes)
    result = np.zeros((4, count), np.complex128)
    # The last pivot's first two derivatives over the pivot itself, and the product of all pivots.
    slopes, bends = np.zeros(count, np.complex128), np.zeros(count, np.complex128)
    products, turns, scales = np.empty(count, np.complex128), np.zeros(count), np.zeros(count)
    products[:] = 1
    coupling = 0.0
    for row in range(len(band) - 1, -1, -1):
        shift = origin - band[row, 0]
        for at in range(count):
            taken = coupling * result[3, at]
            pivot = nodes[at] + shift - taken
            inverse = _invert(pivot)
            bend = taken * (bends[at] - 2 * slopes[at] * slopes[at]) * inverse
            slope = (1 + taken * slopes[at]) * inverse
            slopes[at], bends[at], result[3, at] = slope, bend, inverse
            result[1, at] += slope
            result[2, at] += slope * slope - bend

            product = products[at] * pivot
            turns[at] += (products[at].imag >= 0) & (product.imag < 0)
            size = abs(product.real) + abs(product.imag)
            if not 1 / _RESCALE < size < _RESCALE:
                product *= _RESCALE if size < 1 else 1 / _RESCALE
                scales[at] += -1 if size < 1 else 1
            products[at] = product
        coupling = band[row, 1] ** 2
    for at in range(count):
        modulus = math.log(abs(products[at])) + (scales[at] - scales[0]) * math.log(_RESCALE)
        angle = math.atan2(products[at].imag, products[at].real) + 2 * math.pi * turns[at]
        result[0, at] = complex(modulus, angle)
    return result


@kernel
def _saddle(band: Floats, largest: float) -> tuple[float, float]:
    """The saddle point, where tr R = 2, and the integrand's width there.

    1/tr R is concave, so Newton's method climbs to it from just above the largest eigenvalue.
    """
    point, node = largest + 0.5, np.zeros(1, np.complex128)
    for _ in range(100):
        traces = _resolve(band, point, node)
        first, second = traces[1, 0].real, traces[2, 0].real
        width = math.sqrt(2 / second)
        if abs(first / 2 - 1) * width < 0.01:
            return point, width
        point += first * (first / 2 - 1) / second
    raise ArithmeticError("the saddle point of the Bingham integral was not found")


@kernel
def bingham_moments(bands: Floats, moments: Floats) -> None:
    """Fill `moments`, (size, 4), with ‖W‖², W₁₁, ûᵀWû and 1 − û₁².

    W is E vvᵀ, and û is T's leading eigenvector. `bands[:, i]` holds T's diagonal entry in row i,
    and the entry to its left.
    """
    count = len(_PATH)
    largest, leading = np.empty(1), np.empty((1, bands.shape[1]))
    nodes, weights = np.empty(count, np.complex128), np.empty(count, np.complex128)
    for replicate in range(len(bands)):
        band = bands[replicate]
        leading_pairs(band, largest, leading, 1e-10)
        point, width = _saddle(band, largest[0])
        for a in range(count):
            nodes[a] = width * _PATH[a]
        resolved = _resolve(band, point, nodes)

        total = square = corner = along = missed = 0.0
        for a in range(count):
            weights[a] = _SPEED[a] * np.exp(nodes[a] - (resolved[0, a] - resolved[0, 0].real) / 2)
            total += 2 * weights[a].real
            corner += (weights[a] * resolved[3, a]).real
            along += (weights[a] * _invert(nodes[a] + (point - largest[0]))).real
        # The lower half of the contour is the conjugate, and R(a)R(b) = (R(a) − R(b))/(b − a).
        for a in range(count):
            for b in range(a + 1):
                near, far = resolved[1, a], resolved[1, b]
                same = (near - far) * _invert(nodes[b] - nodes[a]) if b < a else resolved[2, a]
                opposite = (near - far.conjugate()) * _invert(nodes[b].conjugate() - nodes[a])
                term = weights[a] * (weights[b] * same + weights[b].conjugate() * opposite)
                square += term.real if b < a else term.real / 2
        for row in range(1, len(band)):
            missed += leading[0, row] ** 2
        moments[replicate, 0] = square / total**2
        moments[replicate, 1] = corner / total
        moments[replicate, 2] = along / total
        moments[replicate, 3] = missed
