"""Estimators that use only the rows' directions, so that heavy tails do not affect them."""

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Settings
from simlab.problems.eigenspace.estimators.estimator import SubspaceMethod, has_ample_rows
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.zeros import stays_in_span
from simlab.problems.eigenspace.sampling import draws, eigen
from simlab.problems.eigenspace.sampling.data import Data

_MAX_ITERATIONS = 5000


class SpatialSign(SubspaceMethod):
    """PCA of the rows scaled to unit length."""

    name = "spatial_sign"
    equivariant = True
    robust = True
    needs_rows = True
    follows_pca = True

    def basis(self, data: Data) -> Floats:
        axes = eigen.principal_axes(_unit_rows(data.rows()), self.model.depth, data.chunk)
        return axes[:, :, self.model.indices]


class Tyler(SubspaceMethod):
    """Eigenvectors of Tyler's scatter: the solution of S = (p/n) Σ x xᵀ/(xᵀS⁻¹x)."""

    name = "tyler"
    equivariant = True
    robust = True
    needs_rows = True
    follows_pca = True
    squares = False

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        n, p = self.model.n, self.model.p
        reweighting = 3 * n * p * costs.STEP + 2 * costs.product(n, p, p)
        self.seconds += 5 * (self.seconds + reweighting)

    def check(self) -> None:
        super().check()
        if self.model.spectrum.ends_in_zero and stays_in_span(self.model):
            raise Unsupported("rows that lie in a subspace have no Tyler's scatter; raise noise")
        if self.model.n <= self.model.p:
            raise Unsupported(
                f"Tyler's scatter exists only for n > p, and n = {self.model.n}, "
                f"p = {self.model.p}; raise n, or use spatial_sign"
            )

    def basis(self, data: Data) -> Floats:
        model, rows = self.model, data.rows()
        # The scatter follows any linear map of the rows, and white ones start near the solution.
        if data.aligned and model.observation.clean.has_covariance:
            factors = tyler_factor(rows / model.spectrum.roots).mT * model.spectrum.roots
        else:
            white, mixing = np.linalg.qr(_unit_rows(rows))
            factors = tyler_factor(white).mT @ mixing
        squares = eigen.carries_target(model, squares=True) and has_ample_rows(model, model.n)
        axes = eigen.principal_axes(factors, model.depth, data.chunk, squares=squares)
        return axes[:, :, model.indices]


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
        rows, previous = draws.times_upper(rows, np.linalg.inv(lower).mT), defects[unsettled]
    raise Unsupported(f"Tyler's iteration did not settle in {_MAX_ITERATIONS} steps; raise n")


def _unit_rows(rows: Floats) -> Floats:
    """The rows scaled to unit length. A row of zeros stays as it is."""
    squares = np.einsum("sij,sij->si", rows, rows)
    unit: Floats = rows * (np.where(squares > 0, squares, 1) ** -0.5)[..., None]
    return unit
