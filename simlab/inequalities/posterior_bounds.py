"""Bounds on the posterior variance, and the conjugate posteriors' information in closed form.

The source is Ghosh, *Cramer-Rao posterior bounds in the spirit of van Trees*. Given the data,
`information` is the k×k matrix J = E[score·scoreᵀ] for the score ∇log π(θ | x), `jacobian` is the
m×k matrix D = E[∂ψ/∂θ] (the identity by default), and V is the variance of ψ(θ). The posterior
density must be absolutely continuous, and it and its product with ψ must vanish on the boundary.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import cholesky, finite, quotient, shaped, symmetric
from simlab.inequalities.fisher_bounds import inverse_form, mean_jacobian


def ghosh_matrix(*, information: ArrayLike, jacobian: ArrayLike | None = None) -> Floats:
    """Theorem 1: V − D·J⁻¹·Dᵀ is positive semidefinite. It is 0 for a Gaussian posterior.

    >>> ghosh_matrix(information=gamma_information(shape=9, rate=4))
    array([[0.4375]])
    """
    matrix = symmetric("information", information)
    return inverse_form("information", matrix, mean_jacobian(jacobian, len(matrix)))


def ghosh_trace(*, information: ArrayLike, jacobian: ArrayLike | None = None) -> float:
    """Theorem 2, corrected: tr V ≥ (tr D)² / tr J, for a target with k coordinates.

    >>> round(ghosh_trace(information=dirichlet_information([6, 8, 10])), 5)
    0.01186
    """
    identity = np.eye(len(np.atleast_2d(information)))
    return ghosh_weighted(information=information, weight=identity, jacobian=jacobian)


def ghosh_weighted(
    *, information: ArrayLike, weight: ArrayLike, jacobian: ArrayLike | None = None
) -> float:
    """Remark 4: tr(B⁻¹·V) ≥ (tr D)² / tr(B·J), for a positive definite `weight` B.

    >>> information = dirichlet_information([6, 8, 10])
    >>> round(ghosh_weighted(information=information, weight=np.diag([1, 4])), 5)
    0.00513
    """
    matrix = symmetric("information", information)
    weights = symmetric("weight", weight, len(matrix))
    cholesky("weight", weights)
    slopes = mean_jacobian(jacobian, len(matrix))
    if len(slopes) != len(matrix):
        raise BadInput(
            f"The target has {len(slopes)} coordinates and θ has {len(matrix)}, so the Jacobian "
            "has no trace. Use ghosh_matrix."
        )
    total = np.sum(weights * matrix) if np.isfinite(matrix).all() else math.inf
    if total == 0:
        raise BadInput("information is 0, so the density is flat and cannot vanish at its ends.")
    return float(quotient(np.trace(slopes) ** 2, total))


def normal_information(*, covariance: ArrayLike, prior_covariance: ArrayLike, n: int) -> Floats:
    """n·Σ⁻¹ + Λ⁻¹: the posterior information for a normal mean under a normal prior (Remark 2)."""
    noise = symmetric("covariance", covariance)
    prior = symmetric("prior_covariance", prior_covariance, len(noise))
    identity = np.eye(len(noise))
    data_info = finite("n", n, 0) * inverse_form("covariance", noise, identity)
    return data_info + inverse_form("prior_covariance", prior, identity)


def dirichlet_information(shapes: ArrayLike) -> Floats:
    """The information of a Dirichlet density in all its coordinates but the last.

    Two shapes give the beta density. A shape up to 2 makes the information infinite, and a shape
    up to 1 is refused.
    """
    values = shaped("shapes", shapes, None)
    if len(values) < 2:
        raise BadInput(f"shapes must have two entries or more, got {shapes!r}.")
    total = values.sum()
    terms = np.array([_over_excess((total - 1) * (total - 2), shape) for shape in values])
    information: Floats = np.diag(terms[:-1]) + terms[-1]
    return information


def gamma_information(*, shape: float, rate: float) -> float:
    """The information of a gamma density: infinite for a shape up to 2, refused up to 1."""
    if finite("rate", rate) <= 0:
        raise BadInput(f"rate must be positive, got {rate:g}.")
    return _over_excess(rate**2, float(finite("shape", shape)))


def _over_excess(numerator: float, shape: float) -> float:
    if shape <= 1:
        raise BadInput(
            f"A shape of {shape:g} is not above 1, so the density does not vanish on the boundary "
            "and the bound would be false. It holds for every shape in log or logit coordinates."
        )
    return numerator / (shape - 2) if shape > 2 else math.inf
