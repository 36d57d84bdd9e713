"""Estimators that assume that the eigenvectors have few large coordinates."""

import math

import numpy as np

from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.estimators.estimator import SubspaceMethod, require_leading
from simlab.problems.eigenspace.incomplete.priors import Sparse
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.sampling import eigen
from simlab.problems.eigenspace.sampling.data import Data

THRESHOLD = Setting.number(
    "threshold", None, "Standard errors above the median variance.", unset="√(2 log p)"
)
PENALTY = Setting.number(
    "penalty", None, "In median standard deviations.", positive=True, unset="√(2 log p)"
)
ENTRY_THRESHOLD = Setting.number(
    "threshold", None, "In standard errors of an entry.", minimum=0, unset="√(log p)"
)
CARDINALITY = Setting.integer(
    "cardinality",
    None,
    "The number of coordinates that each vector keeps.",
    unset="the sparse prior's support, or else √p",
)
_MAX_STEPS, _TOLERANCE = 1000, 1e-6


class DiagonalThresholding(SubspaceMethod):
    """PCA on the coordinates whose variance is `threshold` standard errors above the median."""

    name = "diagonal_thresholding"
    declared = (THRESHOLD,)
    takes_symmetric = True
    equivariant = False

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.threshold = settings.read(THRESHOLD, default=universal_level(self.model))

    def check(self) -> None:
        super().check()
        _require_noise_level(self.model)

    def basis(self, data: Data) -> Floats:
        model, clean = self.model, self.model.observation.clean
        if clean.symmetric:
            observed = data.matrix()
            diagonals = np.diagonal(observed, axis1=1, axis2=2)
        else:
            observed = data.compressed_rows()
            diagonals = np.einsum("sij,sij->sj", observed, observed)
        level, spread = _noise(diagonals, data)
        counts = (diagonals > level + self.threshold * math.sqrt(2) * spread).sum(axis=1)
        counts, order = np.maximum(counts, model.depth), np.argsort(-diagonals, axis=1)
        basis = np.zeros((len(observed), model.p, model.d))
        for count in set(counts.tolist()):
            group = np.flatnonzero(counts == count)[:, None]
            kept = order[group, np.arange(count)]
            if clean.symmetric:
                blocks = observed[group[..., None], kept[:, :, None], kept[:, None, :]]
                vectors = eigen.leading_vectors(blocks, model.depth)
            else:
                vectors = eigen.principal_axes(observed[group, :, kept].mT, model.depth, data.chunk)
            basis[group, kept] = vectors[:, :, model.indices]
        return basis


class SparsePCA(SubspaceMethod):
    """The method of scikit-learn's `SparsePCA`, with `alpha` at `penalty` median deviations.

    From PCA, it alternates a lasso for the loadings V with a step for the unit scores W, to
    minimise ‖X − WV‖²/2 + alpha·Σ|V|. It does not centre.
    """

    name = "sparse_pca"
    declared = (PENALTY,)
    equivariant = False

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.penalty = settings.read(PENALTY, default=universal_level(self.model))
        self.seconds *= 20

    def check(self) -> None:
        super().check()
        require_leading(self.model, "sparse components come in no order; use target=leading")

    def basis(self, data: Data) -> Floats:
        from simlab.problems.eigenspace.incomplete.estimators.sparse_kernel import fit_loadings

        d, rows = self.model.d, data.compressed_rows()
        variances = np.median(np.einsum("sij,sij->sj", rows, rows), axis=1) / data.n
        rows = rows / np.sqrt(np.where(variances > 0, variances, 1))[:, None, None]
        scores = eigen.principal_axes(rows.mT, d, data.chunk).mT.copy()
        loadings = scores @ rows
        fit_loadings(
            np.ascontiguousarray(rows), scores, loadings, self.penalty, _TOLERANCE, _MAX_STEPS
        )
        spans, lengths, _ = np.linalg.svd(loadings.mT, full_matrices=False)
        ranks = (lengths > 1e-8 * lengths[:, :1]).sum(axis=1)
        for at in np.flatnonzero(ranks < d):
            # Where the penalty wiped a component out, PCA of the residual fills in.
            span = spans[at, :, : ranks[at]]
            residual = rows[at] - rows[at] @ span @ span.T
            spans[at, :, ranks[at] :] = eigen.principal_axes(
                residual[None], d - ranks[at], data.chunk
            )[0]
        return np.asarray(spans)


class CovarianceThresholding(SubspaceMethod):
    """PCA of the covariance, less its noise level, with every entry shrunk towards zero.

    Deshpande and Montanari, *Sparse PCA via covariance thresholding*.
    """

    name = "covariance_thresholding"
    declared = (ENTRY_THRESHOLD,)
    takes_symmetric = True
    equivariant = False
    needs_matrix = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.threshold = settings.read(ENTRY_THRESHOLD, default=math.sqrt(math.log(self.model.p)))

    def check(self) -> None:
        super().check()
        _require_noise_level(self.model)

    def basis(self, data: Data) -> Floats:
        model, matrices = self.model, data.matrix()
        level, spread = _noise(np.diagonal(matrices, axis1=1, axis2=2), data)
        excess = matrices - level[:, :, None] * np.eye(model.p)
        cut = self.threshold * spread[:, :, None]
        # Keep 1e-9 of what is cut away, so that this falls back to PCA if no entry survives.
        excess -= (1 - 1e-9) * excess.clip(-cut, cut)
        return eigen.leading_vectors(excess, model.depth)[:, :, model.indices]


class TruncatedPower(SubspaceMethod):
    """The power method, keeping the largest `cardinality` coordinates at each step.

    Each vector starts on the one coordinate of largest variance, and is then projected out. Yuan
    and Zhang, *Truncated power method for sparse eigenvalue problems*.
    """

    name = "truncated_power"
    declared = (CARDINALITY,)
    takes_symmetric = True
    equivariant = False
    needs_matrix = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        model, kept = self.model, settings.optional(CARDINALITY)
        if kept is None:
            kept = model.prior.support if isinstance(model.prior, Sparse) else math.isqrt(model.p)
        self.cardinality = min(kept, model.p)

    def basis(self, data: Data) -> Floats:
        matrices, found = data.matrix(), list[Floats]()
        for _ in range(self.model.depth):
            if found:
                last = found[-1][:, :, None]
                matrices = matrices - (matrices @ last) * last.mT
                matrices -= last * (last.mT @ matrices)
            diagonals = np.diagonal(matrices, axis1=1, axis2=2)
            axis = largest(diagonals, 1).astype(float)
            # The first step is taken even if it lowers xᵀAx, as it can where A is indefinite.
            image = np.matvec(matrices, axis)
            start = image * largest(np.abs(image), self.cardinality)
            start = np.where(start.any(axis=1, keepdims=True), start, axis)
            found.append(truncated_power(matrices, start, self.cardinality))
        return np.linalg.qr(np.stack(found, axis=2))[0][:, :, self.model.indices]


def truncated_power(matrices: Floats, starts: Floats, cardinality: int) -> Floats:
    """Sparse unit vectors x, (size, p), from steps that are taken while they raise xᵀAx."""
    vectors: Floats = starts / np.linalg.norm(starts, axis=1, keepdims=True)
    best, active, trial = np.full(len(starts), -np.inf), np.arange(len(starts)), vectors.copy()
    for _ in range(_MAX_STEPS):
        images = np.matvec(matrices, trial)
        values = np.vecdot(images, trial)
        gains = values - best[active]
        vectors[active[gains > 0]], best[active] = trial[gains > 0], values
        trial = images * largest(np.abs(images), cardinality)
        lengths = np.linalg.norm(trial, axis=1, keepdims=True)
        going = (gains > _TOLERANCE * np.abs(values)) & (lengths[:, 0] > 0)
        if not going.any():
            break
        trial, active = trial[going] / lengths[going], active[going]
        matrices = matrices if going.all() else matrices[going]
    return vectors


def largest(values: Floats, count: int) -> Booleans:
    """Marks the `count` largest values in each row."""
    marks = np.zeros(values.shape, dtype=bool)
    np.put_along_axis(marks, np.argpartition(-values, count - 1)[:, :count], True, axis=1)
    return marks


def _noise(diagonals: Floats, data: Data) -> tuple[Floats, Floats]:
    """The median diagonal entry, and the standard error of an entry beside it, both (size, 1)."""
    ordered, p, clean = np.sort(diagonals), data.model.p, data.model.observation.clean
    level = (ordered[:, (p - 1) // 2, None] + ordered[:, p // 2, None]) / 2
    return level, clean.entry_errors(level, data.n)


def _require_noise_level(model: EigenspaceModel) -> None:
    clean = model.observation.clean
    if clean.symmetric and not clean.matrix_noise:
        raise Unsupported("on a symmetric matrix it needs the noise level sigma")


def universal_level(model: EigenspaceModel) -> float:
    """The level that the largest of p standard normal values rarely passes."""
    return math.sqrt(2 * math.log(model.p))
