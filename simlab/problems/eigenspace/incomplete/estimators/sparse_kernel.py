"""Sparse PCA as dictionary learning, by alternating minimisation."""

import math

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel
from simlab.problems.eigenspace.sampling.vectors_kernel import add, inner, scale

_MAX_SWEEPS = 1000


@vector_kernel
def fit_loadings(
    rows: Floats, scores: Floats, loadings: Floats, penalty: float, tolerance: float, steps: int
) -> None:
    """Lower ‖X − WᵀV‖²/2 + penalty·Σ|V| in place, until a step gains under `tolerance` of it.

    The rows X are (size, m, p). The scores W, (size, d, m), have rows no longer than 1, and the
    loadings V are (size, d, p).
    """
    d, m, p = scores.shape[1], rows.shape[1], rows.shape[2]
    pulls, targets = np.empty((d, p)), np.empty((d, m))
    for at in range(len(rows)):
        sample, w, v = rows[at], scores[at], loadings[at]
        total, previous = inner(sample.ravel(), sample.ravel()), math.inf
        for _ in range(steps):
            pulls[:] = 0
            for i in range(m):
                for k in range(d):
                    add(pulls[k], sample[i], w[k, i])
            _lasso(_gram(w), pulls, v, penalty)
            for i in range(m):
                for k in range(d):
                    targets[k, i] = inner(v[k], sample[i])
            gram = _gram(v)
            _improve_scores(gram, targets, w)
            fit = inner(gram.ravel(), _gram(w).ravel()) - 2 * inner(targets.ravel(), w.ravel())
            cost = (total + fit) / 2
            for value in v.ravel():
                cost += penalty * abs(value)
            if previous - cost < tolerance * cost:
                break
            previous = cost


@vector_kernel
def _lasso(gram: Floats, pulls: Floats, loadings: Floats, penalty: float) -> None:
    """Coordinate descent on every column's lasso at once."""
    d, p = loadings.shape
    free = np.empty(p)
    for _ in range(_MAX_SWEEPS):
        moved, largest = 0.0, 0.0
        for k in range(d):
            for j in range(p):
                free[j] = pulls[k, j]
            for other in range(d):
                if other != k:
                    add(free, loadings[other], -gram[k, other])
            inverse = 1 / gram[k, k] if gram[k, k] > 0 else 0.0
            for j in range(p):
                value = (max(free[j] - penalty, 0.0) + min(free[j] + penalty, 0.0)) * inverse
                moved, largest = moved + (value - loadings[k, j]) ** 2, largest + value**2
                loadings[k, j] = value
        if moved <= 1e-14 * largest:
            return


@vector_kernel
def _improve_scores(gram: Floats, targets: Floats, scores: Floats) -> None:
    """One least-squares step for each score in turn, cut back to unit length."""
    step = np.empty(scores.shape[1])
    for k in range(len(scores)):
        if gram[k, k] > 1e-6:
            for i in range(len(step)):
                step[i] = targets[k, i]
            for other in range(len(scores)):
                add(step, scores[other], -gram[k, other])
            add(scores[k], step, 1 / gram[k, k])
            scale(scores[k], 1 / max(math.sqrt(inner(scores[k], scores[k])), 1.0))


@vector_kernel
def _gram(vectors: Floats) -> Floats:
    gram = np.empty((len(vectors), len(vectors)))
    for k in range(len(vectors)):
        for other in range(len(vectors)):
            gram[k, other] = inner(vectors[k], vectors[other])
    return gram
