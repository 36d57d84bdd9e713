"""Matrix completion by shrinking singular values."""

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Booleans, Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting, Settings
from simlab.problems.eigenspace.estimators.covariance import require_finite_stein_risk
from simlab.problems.eigenspace.estimators.estimator import Estimator, SubspaceMethod
from simlab.problems.eigenspace.estimators.singular_values import as_signal
from simlab.problems.eigenspace.incomplete.estimators.missing import RANK, STEPS, seen_mask
from simlab.problems.eigenspace.model.estimates import Estimates, Matrix
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.targets import MATRIX, SIGNAL
from simlab.problems.eigenspace.sampling import eigen
from simlab.problems.eigenspace.sampling.data import Data

PENALTY = Setting.number(
    "penalty",
    1,
    "The threshold, over the largest singular value expected of the noise in the entries seen.",
    minimum=0,
    maximum=1e6,
)
DEBIAS = Setting.flag(
    "debias", True, "Whether the threshold of a singular value falls as that value grows."
)
# A threshold shrinks rarely seen coordinates most, which tilts a subspace away from them.
_SUBSPACE_PENALTY = PENALTY.but(default=0.5)
_RANK = RANK.but(meaning="The largest rank of the fit.")
# The threshold starts at the largest singular value, and falls by this factor at each step.
_COOLING = 0.8
# A fit stops once a step moves it by this share of the noise's size, or by rounding alone.
_TOLERANCE, _ROUNDING = 1e-3, 1e-12


class SoftImpute(Estimator):
    """Fill the gaps from the fit, soft-threshold the singular values, and repeat.

    Mazumder, Hastie and Tibshirani, *Spectral regularization algorithms for learning large
    incomplete matrices*. One threshold for all shrinks a strong signal far too much, so by default
    each singular value has its own.
    """

    name = "soft_impute"
    declared = (_RANK, PENALTY, DEBIAS, STEPS)
    penalty_setting = PENALTY
    takes_symmetric = True
    equivariant = False
    needs_rows = True
    sees_gaps = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        model = self.model
        rows = model.p if model.observation.symmetric else model.n
        self.rank = min(settings.optional(RANK) or model.depth, rows, model.p)
        self.penalty = settings[self.penalty_setting]
        self.debias, self.steps = settings[DEBIAS], settings[STEPS]
        step = 6 * rows * model.p * costs.ENTRY + 3 * costs.product(rows, model.p, self.rank)
        self.seconds += 50 * (step + costs.decomposition(model.p, self.rank))

    def fit(self, data: Data) -> Floats:
        """The fits of low rank, in the shape of `data.rows()`."""
        rows, seen = data.rows(), seen_mask(data)
        units = np.abs(rows).max(axis=(1, 2), keepdims=True).clip(1e-300)
        sigma = self.model.observation.clean.white_noise
        sigmas = None if sigma is None else sigma / units[:, 0]
        axes = eigen.principal_axes(rows / units, min(self.rank, rows.shape[1]), data.chunk)
        return np.asarray(units * self._iterate(rows / units, seen, axes.mT, sigmas))

    def _iterate(self, rows: Floats, seen: Booleans, axes: Floats, sigmas: Floats | None) -> Floats:
        """Accelerated steps, each with one round of the power method in place of a whole SVD."""
        size, n, p = rows.shape
        counts = seen.sum(axis=(1, 2))[:, None].clip(1)
        freedom = np.maximum(counts - self.rank * (n + p - self.rank), counts / 4)
        # How many entries share a column, and a row, with a typical entry that was seen.
        sides = np.stack([(seen.sum(axis=axis) ** 2).sum(axis=1) for axis in (1, 2)], 1) / counts
        roots, shares = np.sqrt(sides), counts / (n * p)

        fits, active = np.zeros_like(rows), np.arange(size)
        fit, ahead, values = fits.copy(), fits.copy(), np.zeros(axes.shape[:2])
        runs = np.zeros((size, 1, 1))
        for step in range(self.steps):
            filled = np.where(seen, rows, ahead)
            left = np.linalg.qr(filled @ axes.mT)[0]
            turns, observed, axes = np.linalg.svd(left.mT @ filled, full_matrices=False)
            if sigmas is None:
                beyond = _lengths(filled) ** 2 - (observed**2).sum(axis=1, keepdims=True)
                noises = np.sqrt(beyond.clip(0) / freedom)
            else:
                noises = sigmas[active]
            thresholds = self._thresholds(values, self.penalty * noises * roots, shares)
            cooling = observed[:, :1] * _COOLING ** (step + 1)
            values = (observed - np.maximum(thresholds, cooling)).clip(0)
            new = left @ (turns * values[:, None]) @ axes

            # Nesterov's momentum, which starts afresh whenever it points uphill.
            move = new - fit
            uphill = np.einsum("sij,sij->s", ahead - new, move)[:, None, None] > 0
            runs = np.where(uphill, 0, runs + 1)
            fit, ahead = new, new + runs / (runs + 3) * move

            least = _TOLERANCE * noises * roots.sum(axis=1, keepdims=True)
            least = np.maximum(least, _ROUNDING * observed[:, :1])
            is_cool = cooling <= np.maximum(thresholds[:, :1], least)
            going = ~is_cool[:, 0] | (_lengths(move) > least)[:, 0]
            if not going.all():
                fits[active] = fit
                state = active, rows, seen, axes, fit, ahead, values, runs, roots, shares, freedom
                active, rows, seen, axes, fit, ahead, values, runs, roots, shares, freedom = (
                    array[going] for array in state
                )
                if not len(active):
                    break
        fits[active] = fit
        return fits

    def _thresholds(self, values: Floats, edges: Floats, shares: Floats) -> Floats:
        """What to take from each singular value, given those of the last fit.

        The `edges`, (size, 2), add up to the plain threshold. Seeing a share ε of the entries is
        like seeing all with 1/ε times the noise variance. The debiased threshold is ε times what
        Gavish and Donoho's optimal shrinker would take away there to leave the last `values`.
        """
        first, second = edges[:, :1], edges[:, 1:]
        if not self.debias:
            return np.broadcast_to(first + second, values.shape)
        scaled, middle, gap = shares * values, first**2 + second**2, 2 * first * second
        # The shrinker sends y to z where (y² − middle)² − gap² = z²y². This is y² − z².
        root = np.sqrt(scaled**4 + 4 * scaled**2 * middle + 4 * gap**2)
        excess = middle + 2 * (scaled**2 * middle + gap**2) / (root + scaled**2).clip(1e-300)
        return np.asarray(excess / (np.sqrt(scaled**2 + excess) + scaled).clip(1e-300))


class SoftImputeSubspace(SoftImpute, SubspaceMethod):
    """PCA of the data, with the gaps filled in by Soft-Impute."""

    declared = (_RANK, _SUBSPACE_PENALTY, DEBIAS, STEPS)
    penalty_setting = _SUBSPACE_PENALTY

    def check(self) -> None:
        super().check()
        if self.rank < self.model.depth:
            raise Unsupported(
                f"rank={self.rank} must reach the target's last index, {self.model.depth}"
            )

    def basis(self, data: Data) -> Floats:
        filled, depth = np.where(seen_mask(data), data.rows(), self.fit(data)), self.model.depth
        if self.model.observation.symmetric:
            return eigen.leading_vectors((filled + filled.mT) / 2, depth)[:, :, self.model.indices]
        return eigen.principal_axes(filled, depth, data.chunk)[:, :, self.model.indices]


class SoftImputeSignal(SoftImpute):
    """Soft-Impute's fit of low rank."""

    targets = (SIGNAL, MATRIX)

    def check(self) -> None:
        require_finite_stein_risk(self.loss)
        if self.model.observation.clean.white_noise is None:
            raise Unsupported(
                "it completes the data, which does not estimate a covariance; use ipw"
            )
        eigen.require_precision(self.model, squares=False)

    def estimate(self, data: Data) -> Estimates:
        fits = self.fit(data)
        if self.model.observation.symmetric:
            return Matrix((fits + fits.mT) / 2)
        return as_signal(fits, data)


def _lengths(matrices: Floats) -> Floats:
    """The Frobenius norms, (size, 1)."""
    return np.asarray(np.sqrt(np.einsum("sij,sij->s", matrices, matrices))[:, None])
