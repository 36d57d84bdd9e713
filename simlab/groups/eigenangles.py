"""The law of a trace-prior rotation's m = ⌊p/2⌋ eigenangles θ, through orthogonal polynomials.

By Weyl's formula the versines u = 1 − cos θ form an orthogonal polynomial ensemble with weight
exp(−2hp·u) dθ, times u for odd p. Working in u keeps every digit when the prior is concentrated.
"""

import math
from dataclasses import dataclass

import numpy as np

from simlab.base.arrays import Floats

# Polynomials grow by less than 1e5 a step, so their squares stay finite between rescalings.
_RESCALE_EVERY = 16


@dataclass(frozen=True)
class Eigenangles:
    """The orthonormal polynomials' recurrence u·Pₖ = bₖ₊₁Pₖ₊₁ + aₖPₖ + bₖPₖ₋₁.

    Attributes
    ----------
    rate, odd
        The weight is exp(−rate·u)·u^odd on dθ/π.
    widest
        The angle beyond which there is no mass, to double precision.
    log_mass
        The logarithm of the weight's integral.
    diagonal, couplings
        a₀ to aₘ₋₁, and b₁ to bₘ.
    """

    rate: float
    odd: bool
    widest: float
    log_mass: float
    diagonal: Floats
    couplings: Floats

    @classmethod
    def of(cls, p: int, h: float) -> "Eigenangles":
        """Run Lanczos on the midpoint rule in θ, which is exact to rounding here."""
        m, odd, rate = p // 2, p % 2 == 1, 2 * h * p
        widest = 2 * math.asin(math.sqrt((p + 30) / max(h * p, p + 30)))
        count = 4 * m + 60
        u = 2 * np.sin((np.arange(count) + 0.5) * (widest / count / 2)) ** 2
        log_weights = -rate * u + odd * np.log(u) + math.log(widest / count / math.pi)
        log_mass = float(np.logaddexp.reduce(log_weights))
        log_weights -= log_mass

        diagonal, couplings = np.empty(m), np.empty(m)
        previous, current, coupling = np.zeros(count), np.ones(count), 0.0
        for k in range(m):
            if k % _RESCALE_EVERY == 0:
                # The weight underflows where polynomials overflow, so each node has its own scale.
                scale = np.hypot(previous, current)
                previous, current = previous / scale, current / scale
                log_weights += 2 * np.log(scale)
                weights = np.exp(log_weights)
            diagonal[k] = (weights * current) @ (u * current)
            following = (u - diagonal[k]) * current - coupling * previous
            couplings[k] = coupling = math.sqrt((weights * following) @ following)
            previous, current = current, following / coupling
        return cls(rate, odd, widest, log_mass, diagonal, couplings)

    @property
    def log_partition(self) -> float:
        """log E exp(−rate·Σu) under the Haar measure: a ratio of the monic polynomials' norms."""
        m = len(self.diagonal)
        under_haar = np.full(m - 1, 0.25)
        under_haar[:1] = 0.25 if self.odd else 0.5
        ratios = np.log(self.couplings[:-1] ** 2 / under_haar)
        return m * self.log_mass + float(np.arange(m - 1, 0, -1) @ ratios)

    @property
    def mean_sum(self) -> float:
        """E Σu."""
        return float(self.diagonal.sum())

    @property
    def variance_of_sum(self) -> float:
        """Var Σu."""
        return float(self.couplings[-1] ** 2)

    @property
    def mean_sum_of_squares(self) -> float:
        """E Σu²."""
        squares = self.diagonal @ self.diagonal + 2 * self.couplings @ self.couplings
        return float(squares) - self.variance_of_sum
