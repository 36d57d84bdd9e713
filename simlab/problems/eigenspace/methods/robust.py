"""Estimators that use only the rows' directions, so that heavy tails do not affect them."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Settings
from simlab.problems.eigenspace.methods.estimator import Data, SubspaceMethod
from simlab.problems.eigenspace.model import Model

_MAX_ITERATIONS = 5000


class SpatialSign(SubspaceMethod):
    """PCA of the rows scaled to unit length."""

    equivariant = True
    needs_rows = True

    def basis(self, data: Data) -> Floats:
        signs = _unit_rows(data.rows())
        return self.eigenvectors(signs.mT @ signs)


class Tyler(SubspaceMethod):
    """Eigenvectors of Tyler's scatter: the solution of S = (p/n) Σ x xᵀ/(xᵀS⁻¹x)."""

    equivariant = True
    needs_rows = True
    squares = False

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.seconds += 20 * (self.seconds + model.n * model.p * (3e-9 + 2e-10 * model.p))

    def check(self) -> None:
        super().check()
        if self.model.n <= self.model.p:
            raise Unsupported(
                f"Tyler's scatter exists only for n > p, and n = {self.model.n}, "
                f"p = {self.model.p}; raise n, or use spatial_sign"
            )

    def basis(self, data: Data) -> Floats:
        vectors: Floats = np.linalg.svd(tyler_factor(data.rows()))[0]
        return vectors[..., self.model.indices]


def tyler_factor(rows: Floats) -> Floats:
    """A with S = A Aᵀ, up to scale: whiten the rows until their directions are isotropic."""
    size, n, p = rows.shape
    white, upper = np.linalg.qr(_unit_rows(rows))
    factors, active = upper.mT.copy(), np.arange(size)
    for _ in range(_MAX_ITERATIONS):
        white = _unit_rows(white)
        scatter = white.mT @ white * (p / n)
        # The sampling error of this matrix is about p/√n.
        unsettled = np.linalg.norm(scatter - np.eye(p), axis=(1, 2)) > 1e-4 * p / np.sqrt(n)
        if not unsettled.any():
            return factors
        if not unsettled.all():
            white, scatter, active = white[unsettled], scatter[unsettled], active[unsettled]
        lower = np.linalg.cholesky(scatter)
        factors[active] = factors[active] @ lower
        white = white @ np.linalg.inv(lower).mT
    raise Unsupported(f"Tyler's iteration did not settle in {_MAX_ITERATIONS} steps; raise n")


def _unit_rows(rows: Floats) -> Floats:
    unit: Floats = rows / np.sqrt(np.einsum("sij,sij->si", rows, rows))[..., None]
    return unit
