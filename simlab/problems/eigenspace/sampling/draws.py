"""The dense route: a chunk's sufficient statistics, drawn directly and in the true frame.

It serves the `OBSERVATIONS` below. Every estimator on it sees these draws, so comparisons between
them are paired. Arrays have the replicate first and are shared: never write to them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrmm, dtrsm
from scipy.linalg.lapack import dgejsv

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.groups.haar import haar, stiefel
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Frames, Identity
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample, StudentSample
from simlab.problems.eigenspace.model.parts import Prior

OBSERVATIONS = (GaussianSample, StudentSample, NoisyMatrix)
MAX_ROW_ENTRIES = 2 * 10**7
"""The largest n·p for which a sample's rows are drawn."""
MAX_LOG_RANGE = 600.0
"""The largest log(λ_1/λ_p) that a decomposition can carry."""

_CHUNK_ENTRIES = 2**20
_LEAST_TRIANGLE = 48
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Decomposition:
    """Decreasing eigenvalues, (size, p), and eigenvectors as columns, (size, p, p).

    `decomposition` makes the signs and the basis of a null space uniformly random, since LAPACK's
    choices would leak the true frame to an estimator. It also subtracts λ_p from a noisy matrix's
    eigenvalues, so that rounding does not hide their gaps. Other sources may keep fewer columns.
    """

    values: Floats
    vectors: Floats


def law(model: EigenspaceModel) -> list[object]:
    """What the true-frame data depend on: not the target, the loss or the prior."""
    return [model.spectrum.identity, model.observation.clean.law]


def dense_route(model: EigenspaceModel, name: str) -> Route:
    """The dense route under this name. Every name gives the same draws."""
    largest = min(max(_CHUNK_ENTRIES // _entries(model), 1), 4096)
    first = min(max(2**13 // model.p**2, 2), 16, largest)
    return Route(name, ["dense", *law(model)], first, largest)


def dense_memory(model: EigenspaceModel) -> float:
    """The bytes that drawing and decomposing the largest chunk take."""
    return costs.array_bytes(max(_CHUNK_ENTRIES, _entries(model)), copies=8)


def dense_seconds(model: EigenspaceModel) -> float:
    """The rough cost of drawing one replicate."""
    if model.observation.has_t_rows:
        return model.n * model.p * costs.NORMAL_DRAW + 3 * costs.product(model.p, model.n, model.p)
    return costs.NUMPY_CALL + model.p * min(model.p / 2, rank(model)) * costs.NORMAL_DRAW


def rank(model: EigenspaceModel) -> int:
    """The rank of the observed matrix."""
    return model.p if model.observation.symmetric else min(model.n, model.p)


def _entries(model: EigenspaceModel) -> int:
    holds_rows = model.observation.clean.has_t_rows
    return model.p * (max(model.n, model.p) if holds_rows else model.p)


def white_factor(model: EigenspaceModel, chunk: Chunk) -> Floats:
    """Lower-triangular L, (size, p, min(n, p)), with XᵀX = Λ^½ L Lᵀ Λ^½."""

    def draw() -> Floats:
        if not model.observation.has_t_rows:
            return bartlett(chunk.rng("factor"), chunk.size, model.n, model.p, rank(model)).mT
        sample = _white_t_rows(model, chunk)
        if model.observation.tail_df >= 3 and _is_tall(model):
            return np.linalg.cholesky(sample.mT @ sample).astype(float, copy=False)
        return np.asarray(np.linalg.qr(sample, mode="r"), dtype=float).mT

    return chunk.shared("white factor", draw)


def bartlett(rng: np.random.Generator, size: int, n: int, p: int, height: int) -> Floats:
    """The top of R, (size, height, p), in the QR factorisation of n×p standard normal matrices."""
    steps = np.arange(height)
    upper = _above_diagonal(rng, size, height, p)
    upper[:, steps, steps] = np.sqrt(rng.chisquare(n - steps, (size, height)))
    return upper


def factor(model: EigenspaceModel, chunk: Chunk) -> Floats:
    """F = Λ^½ L, so that XᵀX = F Fᵀ."""
    return model.spectrum.roots[:, None] * white_factor(model, chunk)


def noise(model: EigenspaceModel, chunk: Chunk) -> Floats:
    """GOE matrices, (size, p, p), with variance 1 off the diagonal and 2 on it."""

    def draw() -> Floats:
        rng, steps = chunk.rng("noise"), np.arange(model.p)
        upper = _above_diagonal(rng, chunk.size, model.p, model.p)
        upper[:, steps, steps] = rng.standard_normal((chunk.size, model.p)) / np.sqrt(2)
        return upper + upper.mT

    return chunk.shared("noise", draw)


def white_draw(model: EigenspaceModel, chunk: Chunk) -> Floats:
    """The transposed `white_factor` for a sample of rows, or the `noise` for a noisy matrix."""
    return noise(model, chunk) if model.observation.symmetric else white_factor(model, chunk).mT


def _above_diagonal(rng: np.random.Generator, size: int, height: int, width: int) -> Floats:
    """Matrices that are standard normal above the diagonal, and zero elsewhere."""
    upper, start = np.zeros((size, height, width)), 0
    normal = rng.standard_normal(size * (height * width - height * (height + 1) // 2))
    for row in range(height):
        stop = start + size * (width - row - 1)
        upper[:, row, row + 1 :], start = normal[start:stop].reshape(size, -1), stop
    return upper


def observed(model: EigenspaceModel, chunk: Chunk) -> Floats:
    """The symmetric matrices XᵀX or Λ + σ·GOE, (size, p, p)."""
    if sigma := model.observation.matrix_noise:
        return np.diag(model.spectrum.eigenvalues) + sigma * noise(model, chunk)
    scaled = factor(model, chunk)
    return scaled @ scaled.mT


def require_rows(model: EigenspaceModel) -> None:
    """Refuse, while planning, a sample that is too long to write out."""
    if model.n * model.p > MAX_ROW_ENTRIES:
        raise Unsupported(
            f"it needs the sample's rows, and n·p = {model.n * model.p:.3g} is over the limit of "
            f"{MAX_ROW_ENTRIES:.0e}; lower n"
        )


def rows(model: EigenspaceModel, chunk: Chunk, positions: range, truths: Frames) -> Floats:
    """Some replicates' samples, (size, n, p), turned by `truths`. Their XᵀX is that of `factor`."""
    part, roots = slice(positions.start, positions.stop), model.spectrum.roots
    if model.observation.has_t_rows:
        return truths.turn(_white_t_rows(model, chunk)[part] * roots)
    upper, rng = white_factor(model, chunk)[part].mT * roots, chunk.rng("rows", positions.start)
    if not _is_tall(model):
        return stiefel(model.n, rank(model), len(positions), rng) @ truths.turn(upper)
    gaussian = rng.standard_normal((len(positions), model.n, model.p))
    if isinstance(truths, Identity):
        return times_upper(gaussian, _mixing(gaussian, upper))
    return gaussian @ truths.turn(_mixing(gaussian, upper))


def can_compress(model: EigenspaceModel, shares: int) -> bool:
    """Whether `compressed_shares` applies, and is smaller than the rows."""
    fits = shares * model.p < model.n and shares * model.p**2 <= MAX_ROW_ENTRIES
    return type(model.observation) is GaussianSample and _is_tall(model) and fits


def compressed_shares(
    model: EigenspaceModel, chunk: Chunk, positions: range, shares: int
) -> Floats:
    """The sample cut into even shares, each as p rows with its XᵀX: (size, shares·p, p).

    A share of the Gaussian rows in `rows` matters only through its Bartlett factor.
    """
    size, p, rng = len(positions), model.p, chunk.rng("shares", positions.start)
    lengths = model.n // shares + (np.arange(shares) < model.n % shares)
    white = np.concatenate([bartlett(rng, size, length, p, p) for length in lengths], axis=1)
    upper = white_factor(model, chunk)[positions.start : positions.stop].mT * model.spectrum.roots
    return times_upper(white, _mixing(white, upper))


def times_upper(rows: Floats, upper: Floats) -> Floats:
    """rows @ upper for triangular matrices, at half the cost. It may overwrite `rows`."""
    if rows.shape[2] < _LEAST_TRIANGLE:
        return rows @ upper
    rows = np.ascontiguousarray(rows)
    for sample, triangle in zip(rows, upper, strict=True):
        dtrmm(1.0, triangle, sample.T, trans_a=True, overwrite_b=True)
    return rows


def _mixing(white: Floats, upper: Floats) -> Floats:
    """The upper-triangular M such that `white` @ M has the triangular factor `upper`."""
    own = np.linalg.cholesky(white.mT @ white).mT
    return np.array([dtrsm(1.0, *pair) for pair in zip(own, upper, strict=True)])


def _is_tall(model: EigenspaceModel) -> bool:
    """Whether white rows are so well conditioned that Cholesky can stand in for the slower QR."""
    return model.n >= 2 * model.p + 10


def _white_t_rows(model: EigenspaceModel, chunk: Chunk) -> Floats:
    def draw() -> Floats:
        gaussian = chunk.rng("rows").standard_normal((chunk.size, model.n, model.p))
        return gaussian * _t_scales(model, chunk)

    return chunk.shared("t rows", draw)


def _t_scales(model: EigenspaceModel, chunk: Chunk) -> Floats:
    assert isinstance(model.observation, StudentSample)
    return model.observation.scales(chunk.size, chunk.rng("scales"))


def impose(model: EigenspaceModel, chunk: Chunk, row: int, pivots: Floats) -> None:
    """Draw a new chunk whose Gaussian factor has these diagonal entries, (size, k), from `row`."""
    upper = bartlett(chunk.rng("factor"), chunk.size, model.n, model.p, rank(model))
    steps = row + np.arange(pivots.shape[1])
    upper[:, steps, steps] = pivots
    if model.observation.has_t_rows:
        scaled = _t_scales(model, chunk) * stiefel(model.n, rank(model), chunk.size, chunk.rng())
        chunk.memo["t rows"] = scaled @ upper
        # A product of triangular factors keeps tiny pivots, which the rows' rounding would lose.
        upper = np.linalg.qr(scaled, mode="r") @ upper
    chunk.memo["white factor"] = upper.mT


def true_columns(model: EigenspaceModel, chunk: Chunk, prior: Prior) -> Floats:
    """U's leading columns, (size, p, k), as the prior draws them."""
    return prior.shared(chunk, "U", lambda: prior.draw(model.spectrum, chunk.size, chunk.rng("U")))


def frames(model: EigenspaceModel, chunk: Chunk) -> Frames:
    """The chunk's truths U, from the model's prior."""
    return Frames.of(true_columns(model, chunk, model.prior))


def is_in_range(model: EigenspaceModel) -> bool:
    """Whether a decomposition is safe from overflow and underflow."""
    logs = _positive_logs(model)
    if not model.observation.clean.has_covariance:
        return True
    return bool(max(logs[0] - logs[-1], logs[0], -logs[-1]) <= MAX_LOG_RANGE)


def _positive_logs(model: EigenspaceModel) -> Floats:
    return model.spectrum.logs[np.isfinite(model.spectrum.logs)]


def require_range(model: EigenspaceModel) -> None:
    """Refuse, while planning, a spectrum that is not `is_in_range`."""
    if not is_in_range(model):
        logs = _positive_logs(model)
        raise Unsupported(
            f"the eigenvalues run from e^{logs[0]:.0f} to e^{logs[-1]:.0f}, which double "
            "precision cannot carry; lower p or the decay"
        )


def decomposition(model: EigenspaceModel, chunk: Chunk) -> Decomposition:
    """The eigenvalues and eigenvectors of `observed`, the small ones as accurate as the large."""

    def compute() -> Decomposition:
        if sigma := model.observation.matrix_noise:
            values, vectors = _decompose_matrix(model, sigma, chunk)
        else:
            values, vectors = _decompose_sample(model, chunk)
        signs = chunk.rng("signs").choice([-1.0, 1.0], (chunk.size, 1, model.p))
        return Decomposition(values, vectors * signs)

    return chunk.shared("decomposition", compute)


def thin_decomposition(model: EigenspaceModel, chunk: Chunk, count: int) -> Decomposition:
    """Only the first `count` eigenpairs of a sample with n < p, without any p×p matrix."""

    def compute() -> Decomposition:
        values, vectors = _jacobi(factor(model, chunk), full=False)
        missing = max(count - model.n, 0)
        gaussian = chunk.rng("null space").standard_normal((chunk.size, model.p, missing))
        return Decomposition(np.pad(values, [(0, 0), (0, missing)]), completed(vectors, gaussian))

    return chunk.shared(("thin decomposition", count), compute)


def completed(vectors: Floats, gaussian: Floats) -> Floats:
    """Extend orthonormal `vectors` by uniformly random columns, one for each in `gaussian`."""
    basis = np.linalg.qr(np.concatenate([vectors, gaussian], axis=2))[0]
    return np.concatenate([vectors, basis[:, :, vectors.shape[2] :]], axis=2)


def _decompose_sample(model: EigenspaceModel, chunk: Chunk) -> tuple[Floats, Floats]:
    scaled = factor(model, chunk)
    size, p, seen = scaled.shape
    values, vectors = np.zeros((size, p)), np.empty((size, p, p))
    # `eigh` errs by ε·s_1, which must vanish beside the sampling error s_k/√n of every eigenvalue.
    least = 1e5 * _EPSILON * np.sqrt(model.n)
    if model.spectrum.roots[seen - 1] > np.sqrt(least) * model.spectrum.roots[0]:
        rising, columns = np.linalg.eigh(scaled @ scaled.mT)
        values[:, :seen], vectors[:] = rising[:, ::-1][:, :seen], columns[:, :, ::-1]
    if (graded := values[:, seen - 1] <= least * values[:, 0]).any():
        values[graded, :seen], vectors[graded] = _jacobi(scaled[graded])
    if seen < p:
        vectors[:, :, seen:] = vectors[:, :, seen:] @ haar(p - seen, size, chunk.rng("null space"))
    return values, vectors


def _decompose_matrix(model: EigenspaceModel, sigma: float, chunk: Chunk) -> tuple[Floats, Floats]:
    eigenvalues = model.spectrum.eigenvalues
    floor, scaled_noise = eigenvalues[-1], sigma * noise(model, chunk)
    matrices = np.diag(eigenvalues - floor) + scaled_noise
    if 1e5 * _EPSILON * (eigenvalues[0] - floor) < sigma:
        rising, columns = np.linalg.eigh(matrices)
        return rising[:, ::-1], columns[:, :, ::-1]
    # The noise is below the rounding of λ_1. A shift past its norm gives a graded factor instead.
    shift = 2 * np.linalg.norm(scaled_noise / sigma, axis=(1, 2)) * sigma
    lowers = np.linalg.cholesky(matrices + shift[:, None, None] * np.eye(model.p))
    values, vectors = _jacobi(lowers)
    values -= shift[:, None]
    # Jacobi skips rotations by angles under ε, so apply them by first-order perturbation.
    gaps = values[:, None, :] - values[:, :, None]
    gaps[np.abs(gaps) < 1e6 * sigma + 1e3 * _EPSILON * np.abs(values[:, None, :])] = np.inf
    residuals = vectors.mT @ (matrices @ vectors - vectors * values[:, None, :])
    return values, vectors + vectors @ (residuals / gaps)


def _jacobi(lowers: Floats, *, full: bool = True) -> tuple[Floats, Floats]:
    """The eigensystems of F Fᵀ by the one-sided Jacobi method, which no row scaling disturbs."""
    size, p, width = lowers.shape
    values, vectors = np.empty((size, width)), np.empty((size, p, p if full else width))
    for at, lower in enumerate(lowers):
        roots, vectors[at], _, scale, _, failed = dgejsv(
            lower, joba=2, jobu=int(full), jobv=3, jobr=0, jobp=0
        )
        if failed:
            raise np.linalg.LinAlgError("the Jacobi method did not converge")
        values[at] = (roots * (scale[0] / scale[1])) ** 2
    return values, vectors
