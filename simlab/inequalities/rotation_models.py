"""Divergences and Fisher forms of the two models on SO(p), from Wahl's Lemmas 1 to 4.

With Λ = diag(eigenvalues), P_U is the law of n rows from N(0, UΛUᵀ) in PCA, and of UΛUᵀ + σW in
denoising, where W is a GOE matrix. A divergence is that of P_U from P_Id. By Lemma 5, the one of
P_U from P_V is found at the rotation VᵀU.
"""

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import finite, generators, rotations, shaped
from simlab.inequalities.divergences import product_chi2, whitened_chi2


def pca_information(eigenvalues: ArrayLike, n: int) -> Floats:
    """Lemma 2: n(λk − λl)² / (λk·λl), the information for turning axis k into axis l."""
    values = _positive("eigenvalues", shaped("eigenvalues", eigenvalues, None))
    excess = np.abs(values[:, None] - values) / np.minimum(values[:, None], values)
    return pca_pair_information(np.log1p(excess), finite("n", n, 1))


def denoising_information(eigenvalues: ArrayLike, sigma: float) -> Floats:
    """Lemma 4: (λk − λl)² / σ², the information for turning axis k into axis l."""
    values = shaped("eigenvalues", eigenvalues, None)
    return denoising_pair_information(values[:, None] - values, _positive("sigma", sigma))


def pca_pair_information(log_ratio: Floats, n: Floats | float) -> Floats:
    """`pca_information` from log(λk/λl), which stays finite where the eigenvalues underflow."""
    with np.errstate(over="ignore"):
        return np.asarray(4 * n * np.sinh(log_ratio / 2) ** 2)


def denoising_pair_information(gap: Floats, sigma: Floats | float) -> Floats:
    """`denoising_information` from λk − λl."""
    with np.errstate(over="ignore"):
        return np.asarray((gap / sigma) ** 2)


def plane_generators(p: int) -> Floats:
    """The basis e_k·e_lᵀ − e_l·e_kᵀ of the Lie algebra of SO(p), for k < l in row order."""
    rows, columns = np.triu_indices(p, 1)
    basis = np.zeros((len(rows), p, p))
    basis[np.arange(len(rows)), rows, columns] = 1
    return basis - basis.mT


def fisher_form(information: ArrayLike, directions: ArrayLike | None = None) -> Floats:
    """The matrix of the form ½·Σ ξ_kl·η_kl·information_kl, over skew-symmetric `directions`.

    They are `plane_generators(p)` by default, in which the form is diagonal.

    >>> fisher_form(pca_information([2.0, 1.0], n=10))
    array([[5.]])
    """
    p = len(shaped("information", information, None, None))
    pairs = finite("information", shaped("information", information, p, p), 0)
    if directions is None:
        return np.diag(pairs[np.triu_indices(p, 1)])
    flat = generators("directions", directions, p).reshape(-1, p * p)
    return (flat * pairs.ravel()) @ flat.T / 2


def pca_kl(eigenvalues: ArrayLike, rotation: ArrayLike, n: int) -> float:
    """KL(P_U, P_Id) in PCA, which for a spiked model is Wahl's fact (i)."""
    values = _positive("eigenvalues", shaped("eigenvalues", eigenvalues, None))
    turn = rotations("rotation", rotation, len(values), len(values))
    ratios = (values - values[:, None]) / values[:, None]
    return max(float(finite("n", n, 1) * np.sum(turn**2 * ratios)) / 2, 0.0)


def pca_chi2(eigenvalues: ArrayLike, rotation: ArrayLike, n: int) -> float:
    """χ²(P_U, P_Id) in PCA: det(2·Id − UΛUᵀΛ⁻¹)^(−n/2) − 1.

    It is infinite unless 2Λ − UΛUᵀ is positive definite. The proof of Lemma 1 has the two
    measures exchanged.

    >>> pca_chi2([2.0, 1.0], [[0.0, -1.0], [1.0, 0.0]], n=1)
    inf
    """
    values = _positive("eigenvalues", shaped("eigenvalues", eigenvalues, None))
    roots = np.sqrt(values)
    factor = rotations("rotation", rotation, len(values), len(values)) * roots / roots[:, None]
    excess = np.linalg.eigvalsh(factor @ factor.T - np.eye(len(values))).astype(float)
    return float(product_chi2(whitened_chi2(0.0, excess), n))


def denoising_kl(eigenvalues: ArrayLike, rotation: ArrayLike, sigma: float) -> float:
    """KL(P_U, P_Id) in denoising: ‖UΛUᵀ − Λ‖² / (4σ²), in the Hilbert–Schmidt norm."""
    information = denoising_information(eigenvalues, sigma)
    return float(np.sum(rotations("rotation", rotation, *information.shape) ** 2 * information)) / 4


def denoising_chi2(eigenvalues: ArrayLike, rotation: ArrayLike, sigma: float) -> float:
    """χ²(P_U, P_Id) in denoising: exp(2·KL) − 1, from the proof of Lemma 3."""
    with np.errstate(over="ignore"):
        return float(np.expm1(2 * denoising_kl(eigenvalues, rotation, sigma)))


def _positive(name: str, given: ArrayLike) -> Floats:
    values = finite(name, given, 0)
    if not values.all():
        raise BadInput(f"{name} must be positive, got 0: the model would be singular.")
    return values
