"""Estimators that use only the rows' directions, so that heavy tails do not affect them."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Settings
from simlab.problems.eigenspace.methods.estimator import (
    Data,
    SubspaceMethod,
    carries_target,
    has_ample_rows,
)
from simlab.problems.eigenspace.model import Model

_MAX_ITERATIONS = 5000


class SpatialSign(SubspaceMethod):
    """PCA of the rows scaled to unit length."""

    equivariant = True
    needs_rows = True
    follows_pca = True

    def basis(self, data: Data) -> Floats:
        signs = _unit_rows(data.rows())
        return self.eigenvectors(signs.mT @ signs)


class Tyler(SubspaceMethod):
    """Eigenvectors of Tyler's scatter: the solution of S = (p/n) Σ x xᵀ/(xᵀS⁻¹x)."""

    equivariant = True
    needs_rows = True
    follows_pca = True
    squares = False

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.seconds += 5 * (self.seconds + model.n * model.p * (3e-9 + 2e-10 * model.p))

    def check(self) -> None:
        super().check()
        if self.model.n <= self.model.p:
            raise Unsupported(
                f"Tyler's scatter exists only for n > p, and n = {self.model.n}, "
                f"p = {self.model.p}; raise n, or use spatial_sign"
            )

    def basis(self, data: Data) -> Floats:
        # The scatter follows any linear map of the rows, and white ones start near the solution.
        white, mixing = data.row_factors()
        factors = mixing.mT @ tyler_factor(white)
        if carries_target(self.model, squares=True) and has_ample_rows(self.model, self.model.n):
            return self.eigenvectors(factors @ factors.mT)
        vectors: Floats = np.linalg.svd(factors)[0]
        return vectors[..., self.model.indices]


def tyler_factor(rows: Floats) -> Floats:
    """A with S = A Aᵀ, up to scale: whiten the rows until their directions are isotropic."""
    size, n, p = rows.shape
    factors, active, previous = np.tile(np.eye(p), (size, 1, 1)), np.arange(size), np.zeros(size)
    for _ in range(_MAX_ITERATIONS):
        rows = _unit_rows(rows)
        scatter = rows.mT @ rows * (p / n)
        lower = np.linalg.cholesky(scatter)
        factors[active] = factors[active] @ lower
        # Defects fall geometrically, so this step leaves defect²/previous. The sampling error of
        # the scatter is about p/√n.
        defects = np.linalg.norm(scatter - np.eye(p), axis=(1, 2))
        unsettled = defects**2 > previous * 1e-4 * p / np.sqrt(n)
        if not unsettled.any():
            return factors
        if not unsettled.all():
            rows, lower, active = rows[unsettled], lower[unsettled], active[unsettled]
        rows, previous = rows @ np.linalg.inv(lower).mT, defects[unsettled]
    raise Unsupported(f"Tyler's iteration did not settle in {_MAX_ITERATIONS} steps; raise n")


def _unit_rows(rows: Floats) -> Floats:
    unit: Floats = rows * (np.einsum("sij,sij->si", rows, rows) ** -0.5)[..., None]
    return unit
