"""primePCA, at a cost in proportion to the entries that are seen. Vectors are held as rows.

The filled sample is never formed. It is scoresᵀ·basis plus residuals, which are zero wherever an
entry is missing. Row i holds the entries from `starts[i]` up to `starts[i + 1]`, in those
`columns`. Both are unsigned, which spares numba a test for a negative index at every entry.
"""

import numpy as np
from numpy.typing import NDArray

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.incomplete.estimators.low_rank_kernel import (
    MAX_POWER_STEPS,
    replace_basis,
)
from simlab.problems.eigenspace.incomplete.estimators.regressions_kernel import (
    factorise,
    solve_lower,
    solve_upper,
)

Places = NDArray[np.uint32]


@vector_kernel
def fit_prime(
    values: Floats,
    starts: Places,
    columns: Places,
    basis: Floats,
    screen: float,
    steps: int,
    tolerance: float,
) -> None:
    """Refine one sample's `basis`, (r, p), in place."""
    residuals = np.empty(len(values))
    for _ in range(steps):
        fitted = basis.copy()
        scores = _regress(values, starts, columns, fitted, screen, residuals)
        # The residuals are orthogonal to the basis, so the filled rows project onto their scores.
        along, first = scores, 0.0
        for power_step in range(MAX_POWER_STEPS):
            images = np.dot(np.dot(along, scores.T), fitted)
            _add_weighted_rows(images, along, residuals, starts, columns)
            move = replace_basis(basis, images)
            first = move if power_step == 0 else first
            if move <= max(0.1 * first, 1e-7):
                break
            along = np.dot(np.dot(basis, fitted.T), scores)
            _add_projections(along, basis, residuals, starts, columns)
        if first < tolerance:
            break


@vector_kernel
def _regress(
    values: Floats, starts: Places, columns: Places, basis: Floats, screen: float, residuals: Floats
) -> Floats:
    """Each row's least-squares scores, (r, n), and `residuals`. Rows left out get zeros."""
    r, p, n = basis.shape[0], basis.shape[1], len(starts) - 1
    grams, scores = np.zeros((r * r, n)), np.zeros((r, n))
    for a in range(r):
        own = basis[a]
        for i in range(n):
            square, score = 0.0, 0.0
            for entry in range(starts[i], starts[i + 1]):
                loading = own[columns[entry]]
                square += loading * loading
                score += loading * values[entry]
            grams[a * r + a, i], scores[a, i] = square, score
        for b in range(a):
            other = basis[b]
            for i in range(n):
                product = 0.0
                for entry in range(starts[i], starts[i + 1]):
                    product += own[columns[entry]] * other[columns[entry]]
                grams[a * r + b, i] = product

    # A row is good if its Gram matrix stays positive with the screen's level taken off.
    screened = grams.copy()
    for a in range(r):
        for i in range(n):
            screened[a * r + a, i] -= (starts[i + 1] - starts[i]) / (p * screen**2)
    factorise(screened, np.zeros(r))
    factorise(grams, np.zeros(r))
    solve_lower(grams, scores)
    solve_upper(grams, scores)
    for i in range(n):
        good = starts[i + 1] - starts[i] > r
        for a in range(r):
            good &= screened[a * r + a, i] > 0
        for entry in range(starts[i], starts[i + 1]):
            residuals[entry] = values[entry] if good else 0.0
        for a in range(r):
            scores[a, i] = score = scores[a, i] if good else 0.0
            for entry in range(starts[i], starts[i + 1]):
                residuals[entry] -= score * basis[a, columns[entry]]
    return scores


@vector_kernel
def _add_weighted_rows(
    sums: Floats, weights: Floats, values: Floats, starts: Places, columns: Places
) -> None:
    """sums += weights·X, for the sparse X that holds these `values`."""
    for a in range(len(sums)):
        own = sums[a]
        for i in range(len(starts) - 1):
            weight = weights[a, i]
            for entry in range(starts[i], starts[i + 1]):
                own[columns[entry]] += weight * values[entry]


@vector_kernel
def _add_projections(
    sums: Floats, basis: Floats, values: Floats, starts: Places, columns: Places
) -> None:
    """sums += basis·Xᵀ, for the sparse X that holds these `values`."""
    for a in range(len(sums)):
        own = basis[a]
        for i in range(len(starts) - 1):
            total = 0.0
            for entry in range(starts[i], starts[i + 1]):
                total += own[columns[entry]] * values[entry]
            sums[a, i] += total
