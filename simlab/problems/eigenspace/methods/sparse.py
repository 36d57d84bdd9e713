"""Estimators that bet on the eigenvectors having few large coordinates."""

import math
import warnings

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.settings import Settings
from simlab.problems.eigenspace.methods.estimator import Data, SubspaceMethod, require_leading
from simlab.problems.eigenspace.model import Model


class DiagonalThresholding(SubspaceMethod):
    """PCA on the coordinates whose variance is `threshold` standard errors above the median."""

    models = ("pca", "denoising")
    equivariant = False
    parameters = ("threshold",)

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.threshold = settings.number("threshold", _universal(model))

    def basis(self, data: Data) -> Floats:
        model, matrices = self.model, data.matrix()
        diagonals = np.diagonal(matrices, axis1=1, axis2=2)
        medians = np.median(diagonals, axis=1, keepdims=True)
        errors = math.sqrt(2) * (model.sigma or medians / math.sqrt(model.n))
        counts = (diagonals > medians + self.threshold * errors).sum(axis=1).clip(self.depth)
        order = np.argsort(-diagonals, axis=1)
        basis = np.zeros((len(matrices), model.p, model.d))
        for count in np.unique(counts):
            group = np.flatnonzero(counts == count)[:, None]
            kept = order[group, np.arange(count)]
            blocks = matrices[group[..., None], kept[:, :, None], kept[:, None, :]]
            basis[group, kept] = self.eigenvectors(blocks)
        return basis


class SparsePCA(SubspaceMethod):
    """scikit-learn's `SparsePCA`, with `alpha` at `penalty` median standard deviations."""

    equivariant = False
    parameters = ("penalty",)

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.penalty = settings.number("penalty", _universal(model), positive=True)
        self.seconds = 0.01 + 1e-3 * model.p * model.d

    def check(self) -> None:
        super().check()
        require_leading(self.model, "sparse components come in no order; use target=leading")

    def basis(self, data: Data) -> Floats:
        import sklearn
        from sklearn.exceptions import ConvergenceWarning

        with (
            sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
            # An inner lasso that stops early is resumed by the next outer step.
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            return np.array([self._fit(rows) for rows in data.compressed_rows()])

    def _fit(self, rows: Floats) -> Floats:
        from sklearn import decomposition

        d = self.model.d
        rows = rows / np.sqrt(np.median((rows**2).sum(axis=0)) / self.model.n)
        solver = decomposition.SparsePCA(
            d, alpha=self.penalty, tol=1e-6, method="cd", random_state=0
        )
        # The solver centres its input. Mirrored rows have mean zero and the same XᵀX.
        components = solver.fit(np.vstack([rows, -rows]) / math.sqrt(2)).components_
        span, lengths, _ = np.linalg.svd(components.T, full_matrices=False)
        span = span[:, lengths > 1e-8]
        if span.shape[1] < d:
            # Where the penalty wiped a component out, PCA of the residual fills in.
            rest = np.linalg.svd(rows - rows @ span @ span.T, full_matrices=False)[2]
            span = np.hstack([span, rest[: d - span.shape[1]].T])
        return np.asarray(span)


def _universal(model: Model) -> float:
    """The level that the largest of p standard normal values rarely passes."""
    return math.sqrt(2 * math.log(model.p))
