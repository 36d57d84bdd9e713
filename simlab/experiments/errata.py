"""Formulas as the papers print them, and corrected, as claims for simulation to judge.

docs/errata.md explains each error.
"""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.groups import TracePrior
from simlab.inequalities import fano, pca_information
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.classical.windows import THEOREM1_CONSTANT

PRIOR = ("prior",)


def printed_functional(
    eigenvalues: Floats, direction: Floats, n: int, d: int, concentration: float
) -> Bound:
    """Wahl, §3.3.1: the prior's information is printed as k², and is 4k²."""
    information = pca_information(eigenvalues, n)[d - 1]
    terms = np.delete(direction**2 / (information + concentration**2), d - 1)
    value = math.cos(math.pi / (2 * concentration)) ** 2 * terms.sum()
    return Bound("", value, "bayes", PRIOR)


def printed_corollary5(eigenvalues: Floats, n: int, d: int, h: float) -> Bound:
    """Wahl, Corollary 5 squared into Corollary 4, although it may be negative."""
    return _corollary4(eigenvalues, n, d, h, least_prefactor=-math.inf)


def corrected_corollary5(eigenvalues: Floats, n: int, d: int, h: float) -> Bound:
    return _corollary4(eigenvalues, n, d, h, least_prefactor=0)


def _corollary4(eigenvalues: Floats, n: int, d: int, h: float, least_prefactor: float) -> Bound:
    p = len(eigenvalues)
    overlap = TracePrior(p, h).mean_trace / p
    prefactor = max(overlap**2 - 2 * (1 - overlap**2) / (p - 1), least_prefactor)
    terms = 1 / (pca_information(eigenvalues, n)[:d, d:] + 8 * h**2 * p)
    return Bound("", 2 * prefactor**2 * terms.sum(), "bayes", ("trace",))


def printed_corollary3(n: int, d: int, alpha: float) -> float:
    """Wahl, the proof of Corollary 3: it takes λ_j = j^(−α), and the model has j^(−α−1)."""
    half = d // 2
    total = sum(min(half**2 / (n * k), k / half) for k in range(1, half + 1))
    return float(THEOREM1_CONSTANT * alpha**-2 * 3**-alpha / 2 * total)


def corrected_corollary3(n: int, d: int, alpha: float) -> float:
    return printed_corollary3(n, d, alpha + 1)


def printed_fano(sigma: float, radius: float) -> float:
    """Chandak, after Theorem 2: the information of n observations lacks its factor n."""
    return corrected_fano(1, sigma, radius)


def corrected_fano(n: int, sigma: float, radius: float) -> float:
    """Fano's bound from eight evenly spaced means, with the averaged divergence."""
    means, spacing = np.linspace(-radius, radius, 8, retstep=True)
    information = n * np.mean(np.subtract.outer(means, means) ** 2) / (2 * sigma**2)
    return float(fano(separation=spacing**2, information=information, log_count=math.log(8)))


def printed_ghosh(n: int) -> Bound:
    """Ghosh, Theorem 2: E(ψ′²)/J in place of (Eψ′)²/J, averaged over the data of `Square`."""
    return Bound("", 4 / (n + 1), "bayes", PRIOR)


def corrected_ghosh(n: int) -> Bound:
    """With the posterior N(m, v), (Eψ′)²/J = 4m²v, and E m² = 1 − v."""
    return Bound("", 4 * n / (n + 1) ** 2, "bayes", PRIOR)
