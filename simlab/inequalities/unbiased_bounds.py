"""Bounds on the covariance of *unbiased* estimators at one θ. A biased estimator may beat them."""

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import equilibrated, finite, shaped, symmetric


def cramer_rao(*, fisher_info: ArrayLike, jacobian: ArrayLike | None = None, n: int = 1) -> Floats:
    """An unbiased estimator of ψ(θ) has a covariance matrix of at least G·(n·I)⁻¹·Gᵀ.

    Parameters
    ----------
    fisher_info
        I, one observation's k×k information matrix, nuisance parameters included. It may be
        singular in directions along which ψ does not change.
    jacobian
        G, the m×k matrix ∂ψ/∂θ. By default ψ is θ.
    n
        The number of independent observations.

    Notes
    -----
    It needs a regular model: in particular, the support of the data must not move with θ.

    Examples
    --------
    >>> cramer_rao(fisher_info=[[2, 1], [1, 1]], jacobian=[[1, 0]], n=10).round(12)
    array([[0.1]])
    """
    information = finite("n", n, 1) * finite("fisher_info", symmetric("fisher_info", fisher_info))
    size = len(information)
    slopes = np.eye(size) if jacobian is None else shaped("jacobian", jacobian, None, size)
    block, scales = equilibrated(information)
    values, vectors = np.linalg.eigh(block)
    along, informed = slopes / scales @ vectors, values > 1e-13
    lost = np.linalg.norm(along[:, ~informed], axis=1) > 1e-6 * np.linalg.norm(along, axis=1)
    if lost.any():
        raise BadInput(
            f"Row {lost.argmax()} of the target cannot be identified: it changes along a direction "
            "in which fisher_info is 0. Fix a parameter, or estimate another function."
        )
    bound: Floats = along[:, informed] / values[informed] @ along[:, informed].T
    return bound


def barankin(*, shifts: ArrayLike, ratio_covariance: ArrayLike, ridge: float = 1e-9) -> Floats:
    """An estimator that is unbiased at θ and at K test points has a covariance of at least ΔᵀB⁻¹Δ.

    Parameters
    ----------
    shifts
        Δ, K×m: the target at each test point, less that at θ. A vector is one column.
    ratio_covariance
        B, K×K: the covariance under θ of the likelihood ratios p(θ_k)/p(θ). Its diagonal holds χ²
        divergences. Scores may be among its rows, with the target's slopes as their shifts.
    ridge
        B is badly conditioned, so its diagonal is raised by this share. That lowers the bound,
        which then stays true under errors of this size in B's correlation matrix.

    Notes
    -----
    It needs no derivatives, but each test point's support must lie within that of θ. One point
    gives `chapman_robbins`. The source is Barankin, *Locally best unbiased estimates*.

    Examples
    --------
    >>> barankin(shifts=[1, 2], ratio_covariance=[[1, 0], [0, 8]]).round(6)
    array([[1.5]])
    """
    weights = barankin_weights(shifts=shifts, ratio_covariance=ratio_covariance, ridge=ridge)
    bound: Floats = np.reshape(shifts, weights.shape).T @ weights
    return bound


def barankin_weights(
    *, shifts: ArrayLike, ratio_covariance: ArrayLike, ridge: float = 1e-9
) -> Floats:
    """B⁻¹Δ, for the arguments of `barankin`: the best mixture of the ratios for each coordinate.

    Any column a gives the valid bound (aᵀΔ)²/(aᵀBa), so it can be chosen with one estimate of B and
    evaluated with another.

    >>> barankin_weights(shifts=[1, 2], ratio_covariance=[[1, 0], [0, 8]]).round(6).tolist()
    [[1.0], [0.25]]
    """
    given = finite("ratio_covariance", np.atleast_2d(ratio_covariance))
    block, scales = equilibrated(shaped("ratio_covariance", given, len(given), len(given)))
    changes = finite("shifts", shifts)
    changes = changes if changes.ndim == 2 else changes.reshape(-1, 1)
    changes = shaped("shifts", changes, len(block), None)
    raised = symmetric(
        "ratio_covariance", block + finite("ridge", ridge, 1e-14) * np.eye(len(block))
    )
    weights: Floats = np.linalg.solve(raised, changes / scales[:, None]) / scales[:, None]
    return weights
