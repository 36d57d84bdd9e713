"""Leading eigenvectors of observed data, and whether double precision can resolve them."""

import math

import numpy as np
from scipy.linalg import lapack

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.sampling import draws

# From here on, solving for a few eigenvectors one matrix at a time beats a batched full solve.
_PARTIAL_P = 32
_LANCZOS_P, _RESIDUAL = 96, 1e-9
_LOG_NEGLIGIBLE = math.log(1e-3)
_COSTLY_PRODUCTS, _SINGLE_LOG_RANGE = 10**7, 30


def leading_vectors(matrices: Floats, count: int) -> Floats:
    """The first eigenvectors of symmetric matrices, (size, p, count), by decreasing eigenvalue."""
    p = matrices.shape[-1]
    if p < max(_PARTIAL_P, 8 * count):
        vectors: Floats = np.linalg.eigh(np.asarray(matrices, dtype=float))[1][..., p - count :]
    else:
        vectors = np.array([_last_vectors(matrix, count) for matrix in matrices])
    return vectors[..., ::-1]


def _last_vectors(matrix: Floats, count: int) -> Floats:
    p = len(matrix)
    if p >= _LANCZOS_P and (vectors := _by_lanczos(matrix, count)) is not None:
        return vectors[:, ::-1]
    matrix = np.asarray(matrix, dtype=float)
    _, vectors, found, _, failed = lapack.dsyevr(matrix.T, range="I", il=p - count + 1, iu=p)
    return np.linalg.eigh(matrix)[1][:, -count:] if failed or found < count else np.asarray(vectors)


def _by_lanczos(matrix: Floats, count: int) -> Floats | None:
    """The first eigenvectors, or None if their eigenvalues are too small for it to resolve."""
    from simlab.problems.eigenspace.sampling import lanczos_kernel

    values, rows = np.zeros((1, count)), np.empty((1, count, len(matrix)))
    scaled = np.array(matrix[None], dtype=float, order="C")
    scaled *= 1 / (np.abs(np.diag(scaled[0])).max() or 1)
    residual = max(_RESIDUAL, float(np.finfo(matrix.dtype).eps))
    trusted = lanczos_kernel.leading_vectors(
        scaled, np.zeros(len(matrix)), False, 0, None, residual, values, rows
    )
    return rows[0].T if trusted[0] and values[0, -1] > 1e6 * _RESIDUAL else None


def principal_axes(rows: Floats, count: int, chunk: Chunk, *, squares: bool = True) -> Floats:
    """The first right singular vectors, (size, p, count), from the smaller of XᵀX and XXᵀ.

    With `squares=False` it uses the SVD, which is slower and more accurate. If `count` exceeds the
    number of rows, the remaining vectors are uniformly random. They are orthonormal in double
    precision, even if the rows are in single.
    """
    size, n, p = rows.shape
    seen = min(count, n)
    if not squares:
        axes = np.linalg.svd(rows, full_matrices=False)[2][:, :seen].mT
    elif n >= p:
        axes = leading_vectors(rows.mT @ rows, count)
    else:
        scores = leading_vectors(rows @ rows.mT, seen).mT
        axes = np.linalg.qr(np.asarray(scores.astype(rows.dtype) @ rows, dtype=float).mT)[0]
    if seen == count:
        return axes
    return draws.completed(axes, chunk.rng("null space").standard_normal((size, p, count - n)))


def with_uniform_null_space(rows: Floats, axes: Floats, chunk: Chunk, *, squares: bool) -> Floats:
    """Replace the axes along which the rows do not vary by uniformly random ones.

    Centring, missing entries or zero eigenvalues can lower the rows' rank. A solver then returns
    whatever its rounding errors suggest, which depends on the data or even on the true frame.
    """
    lengths = np.linalg.norm(rows @ axes, axis=1)
    ranks = (lengths > (1e-10 if squares else 1e-14) * lengths[:, :1]).sum(axis=1)
    if ranks.min() == axes.shape[2]:
        return axes
    axes, gaussian = axes.copy(), chunk.rng("lost rank").standard_normal(axes.shape)
    for rank in np.unique(ranks):
        alike = ranks == rank
        axes[alike] = draws.completed(axes[alike, :, :rank], gaussian[alike, :, rank:])
    return axes


def carries_target(model: EigenspaceModel, *, squares: bool, precision: type = float) -> bool:
    """Whether rounding moves the estimate by under a thousandth of its sampling error."""
    # The smallest eigenvalues that matter lie on either side of the target's last boundary.
    above = int(np.flatnonzero(np.diff(model.in_target))[-1])
    gain = model.observation.log_rounding_gain(model.spectrum, above, squares=squares)
    return math.log(np.finfo(precision).eps) + gain < _LOG_NEGLIGIBLE


def suits_single_precision(model: EigenspaceModel) -> bool:
    """Whether XᵀX is costly, and as good in single precision, which takes half the time.

    The errors that `carries_target` allows have random signs, so the risk moves by their squares.
    Only Gaussian rows qualify, since one outlier could drown the other rows in rounding.
    """
    return (
        type(model.observation.sufficient) is GaussianSample
        and model.n * model.p * min(model.n, model.p) >= _COSTLY_PRODUCTS
        and bool(np.abs(model.spectrum.logs[[0, -1]]).max() < _SINGLE_LOG_RANGE)
        and carries_target(model, squares=True, precision=np.float32)
    )


def require_precision(model: EigenspaceModel, *, squares: bool) -> None:
    """Raise `Unsupported`, while planning, if rounding would rival the sampling error."""
    if not carries_target(model, squares=squares):
        carrier = "matrix" if model.observation.symmetric else "XᵀX" if squares else "rows"
        raise Unsupported(
            f"in double precision, rounding the largest eigenvalue's part of the {carrier} would "
            "rival the sampling error at the target; narrow the range of the eigenvalues, or use "
            "pca, which needs no such data"
        )
