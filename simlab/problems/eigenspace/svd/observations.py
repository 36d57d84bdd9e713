"""Rectangular denoising: the p×q signal U·diag(s)·Vᵀ, plus Gaussian noise."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import eigh_tridiagonal

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import InvalidCell
from simlab.base.limits import MAX_N
from simlab.base.settings import Setting, Settings
from simlab.groups.haar import stiefel
from simlab.problems.eigenspace.model.observations.noisy_matrix import SIGMA
from simlab.problems.eigenspace.model.parts import Invariant
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

Q = Setting.integer("q", 100, "The number of columns of the p×q matrix.", maximum=MAX_N)
# The fourth powers of larger signal-to-noise ratios, and of σ, would overflow.
_LARGEST = 1e60
_QUADRATURE_MARGIN = 1 + 1e-6


@dataclass(frozen=True)
class NoisyRectangle(Invariant):
    """The p×q matrix X = U·diag(s)·Vᵀ + σZ, with V uniform and Z standard Gaussian.

    The data are held as Xᵀ, whose q rows of length p turn with U as a sample's do.
    """

    declared = (Q, SIGMA)
    example: ClassVar = {"model": "svd", "q": 30, "sigma": 0.7, "noise": 0}
    has_covariance = False

    q: int
    sigma: float

    def __post_init__(self) -> None:
        vars(self).update(n=self.q)

    @classmethod
    def read(cls, settings: Settings, spectrum: Spectrum) -> Self:
        read = super().read(settings, spectrum)
        if spectrum.values[-1] < 0:
            raise InvalidCell(
                f"The spectrum goes down to {spectrum.values[-1]:g}, but singular values cannot be "
                "negative. Correct it, or choose model=denoising."
            )
        if signal_rank(spectrum) > read.q:
            raise InvalidCell(
                f"The spectrum has {signal_rank(spectrum)} singular values above zero, but a "
                f"matrix with q={read.q} columns has at most {read.q}. Raise q, or use a spiked "
                "spectrum with noise=0."
            )
        if not 1 / _LARGEST < read.sigma < _LARGEST or spectrum.values[0] > _LARGEST * read.sigma:
            raise InvalidCell(
                f"sigma={read.sigma:g}, with singular values up to {spectrum.values[0]:g}, is past "
                f"double precision. Keep sigma, 1/sigma and their ratio under {_LARGEST:g}."
            )
        return read

    @property
    def white_noise(self) -> float:
        return self.sigma

    @property
    def known(self) -> dict[str, Any]:
        return {"sigma": self.sigma}

    def right_vectors(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        """V, (size, q, rank). It is the first thing that `draw_aligned` takes from its `rng`."""
        return stiefel(self.q, signal_rank(spectrum), size, rng)

    def draw_aligned(self, spectrum: Spectrum, size: int, rng: np.random.Generator) -> Floats:
        right, rank = self.right_vectors(spectrum, size, rng), signal_rank(spectrum)
        rows = rng.standard_normal((size, self.q, spectrum.p))
        rows *= self.sigma
        rows[:, :, :rank] += right * spectrum.eigenvalues[:rank]
        return rows

    def as_rows(self, data: Floats) -> Floats:
        return data

    def shown(self, batch: Any) -> Any:
        return batch.mT if isinstance(batch, np.ndarray) else [np.transpose(one) for one in batch]

    def information(self, spectrum: Spectrum, first: Integers, second: Integers) -> Floats:
        """(s_k² + s_l²)/σ² for two levels of the signal.

        If one level is zero, this is multiplied by `mean_squared_overlap`, since v_k is unknown.
        """
        strengths = spectrum.values / self.sigma
        whole: Floats = strengths[first] ** 2 + strengths[second] ** 2
        if signal_rank(spectrum) == spectrum.p:
            return whole
        upper, lower = np.broadcast_arrays(np.minimum(first, second), np.maximum(first, second))
        leaves = lower == len(strengths) - 1
        levels, places = np.unique(upper[leaves], return_inverse=True)
        freedom = self.q - signal_rank(spectrum) + 1
        shares = np.ones(whole.shape)
        shares[leaves] = mean_squared_overlap(strengths[levels], freedom)[places]
        return whole * shares

    def log_rounding_gain(self, spectrum: Spectrum, above: int, *, squares: bool) -> float:
        noise = self.sigma * math.sqrt(self.q)
        top, own = np.hypot(spectrum.values[[0, above]], noise)
        return math.log(top / self.sigma) + (math.log(top / own) if squares else 0)


def signal_rank(spectrum: Spectrum) -> int:
    """The number of singular values above zero, counting those that have underflowed."""
    return spectrum.above_bulk if spectrum.logs[-1] == -math.inf else spectrum.p


def mean_squared_overlap(strengths: Floats, dimension: int) -> Floats:
    """An upper bound on E‖E[v | x]‖², for x = s·v + z, v uniform on a sphere and z ~ N(0, Id).

    Given x, v is von Mises–Fisher with concentration s‖x‖, and ‖x‖² = (s + z₁)² + χ².

    >>> mean_squared_overlap(np.array([0.0, 10.0]), 100).round(2).tolist()
    [0.0, 0.5]
    """
    normal = np.linspace(-8, 8, 161)
    density = np.exp(-(normal**2) / 2)
    squares, weights = _chi_squared_rule(dimension - 1)
    means = np.empty(len(strengths))
    for at, strength in enumerate(strengths):
        lengths = np.sqrt((strength + normal[:, None]) ** 2 + squares)
        means[at] = density @ _bessel_ratio(dimension, strength * lengths) ** 2 @ weights
    return np.asarray(np.minimum(means / density.sum() * _QUADRATURE_MARGIN, 1))


def _chi_squared_rule(freedom: int, size: int = 48) -> tuple[Floats, Floats]:
    """Gauss–Laguerre nodes and probabilities. SciPy's weights overflow past 340 degrees."""
    if not freedom:
        return np.zeros(1), np.ones(1)
    steps = np.arange(size)
    beside = 2 * np.sqrt(steps[1:] * (steps[1:] + freedom / 2 - 1))
    nodes, vectors = eigh_tridiagonal(4.0 * steps, beside)
    return nodes + freedom, vectors[0] ** 2


def _bessel_ratio(dimension: int, kappa: Floats) -> Floats:
    """I_(m/2)(κ)/I_(m/2−1)(κ) by Perron's continued fraction, which underflows for no m."""
    tail = np.zeros_like(kappa)
    for k in range(48, 0, -1):
        tail = (dimension + 2 * k - 1) * kappa / (dimension + k + 2 * kappa - tail)
    return kappa / (dimension + kappa - tail)
