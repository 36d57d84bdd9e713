"""Van Trees inequalities: bounds on the Bayes squared-error risk from Fisher information."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.inequalities.checks import (
    Numbers,
    cholesky,
    finite,
    quotient,
    shaped,
    summed_quotient,
    symmetric,
    within,
)

Function = Callable[[Floats], ArrayLike]


def van_trees(
    *, fisher_info: ArrayLike, prior_info: ArrayLike, n: ArrayLike = 1, slope: ArrayLike = 1
) -> Numbers:
    """Bound the Bayes risk of a function ψ of one real parameter by slope² / (n·I + J).

    Parameters
    ----------
    fisher_info
        I, one observation's information, averaged over the prior.
    prior_info
        J, the prior density's information.
    n
        The number of independent observations.
    slope
        The prior mean of ψ′(θ).

    Notes
    -----
    It needs a regular model, and an absolutely continuous prior density that vanishes at the ends
    of its support. It also bounds the minimax risk, but not the risk at a point. It is attained
    for a Gaussian mean under a Gaussian prior. Arguments broadcast.

    Examples
    --------
    >>> van_trees(n=9, fisher_info=1.0, prior_info=1.0)
    0.1
    """
    data_info = finite("n", n, 1) * within("fisher_info", fisher_info)
    return quotient(finite("slope", slope) ** 2, data_info + within("prior_info", prior_info))


def equivariant_van_trees(
    *, slopes: ArrayLike, fisher_info: ArrayLike, prior_info: ArrayLike
) -> Numbers:
    """Wahl's Propositions 2 and 3: the Bayes risk is at least (Σ slopes)² / Σ(I + J).

    Each coordinate j of the target has a direction ξ_j in the group's Lie algebra. Arrays hold
    the coordinates on their last axis. `van_trees_matrix` chooses the best directions.

    Parameters
    ----------
    slopes
        The prior mean of the derivative of ψ_j(g·exp(t·ξ_j)) at t = 0.
    fisher_info, prior_info
        The whole sample's information I(ξ_j, ξ_j), and the prior's.

    Examples
    --------
    >>> equivariant_van_trees(slopes=[1.0, 1.0], fisher_info=[3.0, 5.0], prior_info=1.0)
    0.4
    """
    information = within("fisher_info", fisher_info) + within("prior_info", prior_info)
    return summed_quotient(finite("slopes", slopes), information)


def van_trees_matrix(
    *, fisher_info: ArrayLike, prior_info: ArrayLike, n: int = 1, jacobian: ArrayLike | None = None
) -> Floats:
    """Bound the Bayes error matrix by D·(n·I + J)⁻¹·Dᵀ. Its trace bounds the squared error.

    The arguments are those of `van_trees`, as k×k matrices, and `jacobian` is the m×k prior mean
    D of ∂ψ/∂θ, the identity by default. On a compact group, with derivatives along a basis of the
    Lie algebra, the trace is the matrix form of Wahl's Proposition 2.

    >>> van_trees_matrix(n=3, fisher_info=np.eye(2), prior_info=np.eye(2), jacobian=[[1, 1]])
    array([[0.5]])
    """
    data_info = symmetric("fisher_info", fisher_info)
    total = finite("n", n, 1) * data_info + symmetric("prior_info", prior_info, len(data_info))
    return inverse_form("The total information", total, mean_jacobian(jacobian, len(total)))


def van_trees_from_density(
    *,
    density: Function,
    support: tuple[float, float],
    fisher_info: Function | float,
    n: int = 1,
    target: Function | None = None,
) -> float:
    """`van_trees` for a prior in closed form, by quadrature. It refuses a prior that is unfit.

    Parameters
    ----------
    density
        The prior density, up to a constant. Like the other functions, it is given an array.
    support
        A finite interval that holds the prior: for a Gaussian, 10 standard deviations each way.
    fisher_info
        One observation's information, as a number or a function of θ.
    target
        ψ(θ), which is θ by default.

    Examples
    --------
    >>> bound = van_trees_from_density(
    ...     density=lambda t: np.exp(-t**2 / 2), support=(-10, 10), fisher_info=1.0, n=9
    ... )
    >>> round(bound, 6)
    0.1
    """
    low, high = shaped("support", support, 2)
    if low >= high:
        raise BadInput(f"support must run from low to high, got {support!r}.")

    def on_grid(cells: int) -> tuple[float, float]:
        # The nodes crowd at the ends, where the information may be nearly singular.
        fractions = np.sin(np.pi / 2 * np.sin(np.linspace(0, np.pi / 2, cells + 1)) ** 2) ** 2
        nodes = np.unique(np.append(np.minimum(low + (high - low) * fractions, high), high))
        middles, widths = (nodes[1:] + nodes[:-1]) / 2, np.diff(nodes)
        heights = _on_nodes("density", density, nodes, 0)
        if not (edge := max(heights[0], heights[-1])) < 1e-12 * heights.max():
            raise BadInput(
                f"The prior density is {edge:g} at an end of its support, against a peak of "
                f"{heights.max():g}. Van Trees needs it to vanish there: widen the support, or "
                "choose a prior such as cos²."
            )
        weights = _on_nodes("density", density, middles, 0)
        weights, mass = weights / (weights @ widths), weights @ widths
        prior_info = 4 * np.sum(np.diff(np.sqrt(heights)) ** 2 / widths) / mass
        inside = (weights > 0) & (low < middles) & (middles < high)
        data_info = _on_nodes("fisher_info", fisher_info, middles[inside], 0)
        steps = widths if target is None else np.diff(_on_nodes("target", target, nodes))
        bound = van_trees(
            n=n,
            fisher_info=(weights * widths)[inside] @ data_info,
            prior_info=prior_info,
            slope=weights @ steps,
        )
        return bound, prior_info

    (rough, rough_info), (bound, prior_info) = on_grid(2**13), on_grid(2**15)
    settled = math.isclose(rough, bound, rel_tol=1e-3, abs_tol=1e-20 / prior_info)
    if not settled or not math.isclose(rough_info, prior_info, rel_tol=1e-3):
        raise BadInput(
            f"The quadrature does not settle: the prior's information goes from {rough_info:.4g} "
            f"to {prior_info:.4g} on a finer grid, and the bound from {rough:.4g} to {bound:.4g}. "
            "The density jumps, an information is infinite, or the support is far too wide."
        )
    return bound


def mean_jacobian(jacobian: ArrayLike | None, size: int) -> Floats:
    """A checked m×k Jacobian, or the identity."""
    if jacobian is None:
        return np.eye(size)
    return shaped("jacobian", np.atleast_2d(jacobian), None, size)


def inverse_form(name: str, information: Floats, jacobian: Floats) -> Floats:
    """D·information⁻¹·Dᵀ. A direction of infinite information adds nothing."""
    kept = np.isfinite(np.diagonal(information))
    half = np.linalg.solve(cholesky(name, information[np.ix_(kept, kept)]), jacobian[:, kept].T)
    return half.T @ half


def _on_nodes(
    name: str, function: Function | float, nodes: Floats, low: float = -math.inf
) -> Floats:
    values = finite(name, function(nodes) if callable(function) else function, low)
    return shaped(name, values, len(nodes)) if values.ndim else np.full(len(nodes), values)
