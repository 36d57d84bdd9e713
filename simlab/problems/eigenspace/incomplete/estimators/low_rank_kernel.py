"""Low-rank fits that are refined step by step, in place. Vectors are held as rows, (r, p)."""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.incomplete.estimators.regressions_kernel import (
    factorise,
    products,
    solve_lower,
    solve_upper,
)
from simlab.problems.eigenspace.sampling.vectors_kernel import inner

MAX_POWER_STEPS = 500


@vector_kernel
def replace_basis(basis: Floats, images: Floats) -> float:
    """Make `basis` an orthonormal basis of the `images`, and return ‖sin Θ‖ of that move.

    If the images are dependent, the basis stays as it is.
    """
    r, p = basis.shape
    for a in range(r):
        before = inner(images[a], images[a])
        for b in range(2 * a):  # Twice over, for orthogonality to rounding.
            overlap = inner(images[a], images[b % a])
            for j in range(p):
                images[a, j] -= overlap * images[b % a, j]
        square = inner(images[a], images[a])
        if not square > 1e-28 * before:
            return 0.0
        for j in range(p):
            images[a, j] /= math.sqrt(square)
    kept = 0.0
    for a in range(r):
        for b in range(r):
            kept += inner(images[a], basis[b]) ** 2
    for a in range(r):
        for j in range(p):
            basis[a, j] = images[a, j]
    return math.sqrt(max(r - kept, 0.0))


@vector_kernel
def refine_dominant(matrices: Floats, bases: Floats, tolerance: float) -> None:
    """Orthogonal iteration, towards the eigenvectors whose eigenvalues are largest in size."""
    for at in range(len(bases)):
        for _ in range(MAX_POWER_STEPS):
            if replace_basis(bases[at], np.dot(bases[at], matrices[at])) < tolerance:
                break


@vector_kernel
def fit_probabilistic(
    rows: Floats, seen: Floats, loadings: Floats, noises: Floats, steps: int, tolerance: float
) -> None:
    """EM for rows Wᵀz + noise, from the `loadings` W and the noise variances given.

    Each step also fits the covariance of z and folds it into W. That keeps EM's fixed points, and
    removes its slowest mode, the scale of W.
    """
    size, n, p = rows.shape
    r = loadings.shape[1]
    for at in range(size):
        weights, noise = loadings[at], noises[at]
        power = inner(rows[at].ravel(), rows[at].ravel())
        count = max(inner(seen[at].ravel(), seen[at].ravel()), 1.0)
        for _ in range(steps):
            factors, scores = np.dot(products(weights), seen[at].T), np.dot(weights, rows[at].T)
            factorise(factors, np.full(r, noise))
            solve_lower(factors, scores)
            solve_upper(factors, scores)
            moments = products(scores)
            for a in range(r):
                column = np.zeros((r, n))
                for i in range(n):
                    column[a, i] = noise
                solve_lower(factors, column)
                solve_upper(factors, column)
                for b in range(r):
                    for i in range(n):
                        moments[a * r + b, i] += column[b, i]

            grams, fitted = np.dot(moments, seen[at]), np.dot(scores, rows[at])
            factorise(grams, np.zeros(r))
            solve_lower(grams, fitted)
            noise = max(power - inner(fitted.ravel(), fitted.ravel()), 1e-14 * power) / count
            solve_upper(grams, fitted)
            spread = np.dot(moments, np.full((n, 1), 1 / n))
            factorise(spread, np.zeros(r))
            change = 0.0
            for a in range(r):
                for j in range(p):
                    new = fitted[a, j] / spread[a * r + a, 0] if spread[a * r + a, 0] else 0.0
                    for b in range(a + 1, r):
                        new += spread[b * r + a, 0] * fitted[b, j]
                    change += (new - weights[a, j]) ** 2
                    weights[a, j] = new
            if change <= tolerance**2 * inner(weights[-1], weights[-1]):
                break
