"""Wahl's Proposition 1 on a finite group, exactly and at the best moves."""

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput
from simlab.inequalities.checks import finite, probabilities, quotient, shaped, within
from simlab.inequalities.divergences import chi2_divergence

MAX_ORDER = 2048


def finite_group_chapman_robbins(
    *, group: ArrayLike, prior: ArrayLike, targets: ArrayLike, chi2: ArrayLike
) -> float:
    """Bound every estimator's Bayes squared-error risk, in a model that a finite group preserves.

    The parameter is g·θ, with g drawn from the prior. The bound is maximised over the moves h_j.
    A uniform prior gives 0.

    Parameters
    ----------
    group
        Its elements, as matrices or as permutations of 0, …, k − 1. The product g·h is g after h.
    prior
        The probability of each element.
    targets
        ψ(g·θ) for each element: a number or a row.
    chi2
        χ²(P_{g·θ}, P_θ) for each element, for the whole sample.

    Examples
    --------
    >>> bound = finite_group_chapman_robbins(
    ...     group=[[0, 1], [1, 0]], prior=[0.75, 0.25], targets=[1.0, -1.0], chi2=[0.0, 0.5]
    ... )
    >>> round(bound, 12)
    0.4
    """
    table = multiplication_table(group)
    order = len(table)
    weights = probabilities("prior", shaped("prior", prior, order))
    values = finite("targets", targets)
    values = shaped("targets", values[:, None] if values.ndim == 1 else values, order, None)
    data_chi2 = within("chi2", chi2)
    if data_chi2.shape != (order,):
        raise BadInput(f"chi2 must have shape ({order},), got {data_chi2.shape}.")

    moved = weights[table.T]  # Row h is Π∘R_h.
    shifts = (moved - weights) @ (values - weights @ values)
    with np.errstate(over="ignore"):
        costs = np.expm1(np.log1p(data_chi2) + np.log1p(chi2_divergence(moved, weights)))
    useful = (costs > 0) & np.isfinite(costs)
    # A coordinate may always stay put, which gains and costs nothing.
    shifts = np.vstack([np.zeros(values.shape[1]), shifts[useful]])
    costs = np.append(0, costs[useful])
    return max(_best_quotient(shifts, costs), _best_quotient(-shifts, costs))


def multiplication_table(group: ArrayLike) -> Integers:
    """Entry [g, h] is the position of the product g·h among the group's elements."""
    elements = finite("group", group)
    if elements.ndim not in (2, 3) or not 0 < len(elements) <= MAX_ORDER:
        raise BadInput(
            f"group must list at most {MAX_ORDER} permutations or matrices, got shape "
            f"{elements.shape}. For a larger group, use bayesian_chapman_robbins."
        )
    size = elements.shape[1]

    # Know a matrix by the number aᵀ·g·b, for generic a and b. All products then take one matmul.
    left, right = np.random.default_rng(0).standard_normal((2, size))
    if elements.ndim == 3:
        rows, columns = left @ shaped("group", elements, None, size, size), elements @ right
    elif (np.sort(elements) == np.arange(size)).all():
        rows, columns = left[elements.astype(int)], right[np.argsort(elements)]
    else:
        raise BadInput(f"group is not a group. Each row must be a permutation of 0 to {size - 1}.")
    marks, products = rows @ right, rows @ columns.T
    order = np.argsort(marks)
    table: Integers = order[np.searchsorted((marks[order][1:] + marks[order][:-1]) / 2, products)]
    closed = np.abs(marks[table] - products).max() <= 1e-8 * np.abs(marks).max()
    if not closed or (np.sort(table, axis=1) != np.arange(len(table))).any():
        raise BadInput("group is not a group. List each element once, with all their products.")
    return table


def _best_quotient(gains: Floats, costs: Floats) -> float:
    """The largest (Σ gain)² / Σ cost, choosing one row for each column of `gains`.

    The quotient is convex, so it peaks at a vertex of the hull of the pairs (Σ gain, Σ cost).
    A vertex beyond the chord between two others is found column by column, at the chord's slope.
    """

    def vertex(price: float) -> tuple[float, float]:
        profits = gains - price * costs[:, None]
        rows = profits.argmax(axis=0)
        return np.take_along_axis(gains, rows[None], axis=0).sum(), costs[rows].sum()

    best = 0.0
    chords = [((0.0, 0.0), vertex(0))]
    while chords:
        low, high = chords.pop()
        best = max(best, quotient(high[0] ** 2, high[1]))
        if high[1] > low[1]:
            middle = vertex((high[0] - low[0]) / (high[1] - low[1]))
            if low[1] < middle[1] < high[1]:
                chords += [(low, middle), (middle, high)]
    return best
