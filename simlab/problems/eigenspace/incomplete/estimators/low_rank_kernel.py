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

_MAX_POWER_STEPS = 500


@vector_kernel
def _replace(basis: Floats, images: Floats) -> float:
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
        for _ in range(_MAX_POWER_STEPS):
            if _replace(bases[at], np.dot(bases[at], matrices[at])) < tolerance:
                break


@vector_kernel
def fit_prime(
    rows: Floats, seen: Floats, bases: Floats, screen: float, steps: int, tolerance: float
) -> None:
    """primePCA, for samples (size, n, p) with zeros where `seen` is 0."""
    size, n, p = rows.shape
    r, filled = bases.shape[1], np.empty((n, p))
    for at in range(size):
        basis, counts = bases[at], np.dot(seen[at], np.ones(p))
        for _ in range(steps):
            grams, scores = np.dot(products(basis), seen[at].T), np.dot(basis, rows[at].T)
            # A row is good if its Gram matrix stays positive with the screen's level taken off.
            screened = grams.copy()
            for a in range(r):
                for i in range(n):
                    screened[a * r + a, i] -= counts[i] / (p * screen**2)
            factorise(screened, np.zeros(r))
            factorise(grams, np.zeros(r))
            solve_lower(grams, scores)
            solve_upper(grams, scores)
            np.dot(scores.T, basis, filled)
            for i in range(n):
                good = counts[i] > r
                for a in range(r):
                    good &= screened[a * r + a, i] > 0
                row, shown, whole, kept = rows[at, i], seen[at, i], filled[i], 1.0 * good
                for j in range(p):
                    whole[j] = kept * (row[j] + (1 - shown[j]) * whole[j])
            first = move = _replace(basis, np.dot(np.dot(basis, filled.T), filled))
            for _ in range(_MAX_POWER_STEPS):
                if move <= max(0.1 * first, 1e-7):
                    break
                move = _replace(basis, np.dot(np.dot(basis, filled.T), filled))
            if first < tolerance:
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
