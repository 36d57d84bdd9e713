"""Estimators of UΛUᵀ and of its inverse: the plain one, and three that shrink its eigenvalues."""

import math
from abc import abstractmethod
from fractions import Fraction

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import ReplicateFailed, Unsupported
from simlab.base.settings import Settings
from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.model.estimates import Estimates, Matrix, Weighted
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.matrix import MatrixError
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import GaussianSample, StudentSample
from simlab.problems.eigenspace.model.parts import stages
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX
from simlab.problems.eigenspace.sampling.data import Data
from simlab.problems.eigenspace.sampling.eigen import require_precision
from simlab.problems.eigenspace.sampling.rare import needed_tilt

# The least eigenvalue of XᵀX is below ε with a chance of order ε^((|n − p| + 1)/2). So a loss of
# degree k in its reciprocal has a mean from |n − p| = 2k on, and a variance from 4k on. A loss of
# degree k in XᵀX is of degree 2k in a row, so t rows need a df above the same two numbers.
_FOR_MEAN, _FOR_VARIANCE = 2, 4
_LEAST_ROWS = 12
_ROOT_5 = math.sqrt(5)


class CovarianceMethod(Estimator):
    """An estimator that grows with XᵀX. It refuses cells where rare samples decide its risk."""

    targets = (MATRIX, INVERSE)
    equivariant = True
    robust = True  # Skips `require_light_tails`, since `check` below has its own test.
    needs_matrix = True
    is_positive = False
    """Whether its estimate is positive definite even where XᵀX is not."""

    @property
    def inverts(self) -> bool:
        return self.loss.target == INVERSE

    def check(self) -> None:
        super().check()
        if self.model.observation.symmetric:
            require_precision(self.model, squares=False)
        if not self.inverts and (fault := long_rows(self.loss)):
            raise Unsupported(f"{fault}; raise df above {_FOR_VARIANCE * self.loss.degree}")
        if not self.is_positive:
            require_finite_stein_risk(self.loss)


class PlainMatrix(CovarianceMethod):
    """XᵀX/n or the observed matrix, or the inverse of that."""

    name = "pca"
    takes_symmetric = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        if isinstance(loss, MatrixError):
            self.exact_risk = plain_risk(loss)
        self.detail = "" if self.exact_risk is None or needed_tilt(loss) else "exact"

    def check(self) -> None:
        super().check()
        if not self.inverts:
            return
        model, others = self.model, "use ledoit_wolf, oas or bayes"
        if model.observation.symmetric:
            raise Unsupported(
                "the observed matrix is so often nearly singular that its inverse has an infinite "
                "risk; use bayes"
            )
        if model.n < model.p:
            raise Unsupported(
                f"the sample covariance has rank {model.n} < p = {model.p}, and so no inverse; "
                f"raise n, or {others}"
            )
        if fault := nearly_singular(self.loss):
            exact = f" (it is exactly {self.exact_risk:.6g})" if self.exact_risk else ""
            raise Unsupported(f"{fault}{exact}; raise n, or {others}")
        _require_full_rows(model, others)

    def estimate(self, data: Data) -> Estimates:
        if not self.inverts:
            return Matrix(data.matrix())
        observed = data.eigensystem()
        return Weighted(observed.vectors, data.n / observed.values)


class LinearShrinkage(CovarianceMethod):
    """A mixture of XᵀX/n and a multiple of the identity, from scikit-learn."""

    needs_rows = True
    is_positive = True

    def __init__(self, loss: Loss, settings: Settings) -> None:
        super().__init__(loss, settings)
        self.seconds += 15 * costs.PYTHON_CALL

    @abstractmethod
    def fit(self, rows: Floats) -> Floats:
        """The covariance, from one sample with mean zero."""

    def check(self) -> None:
        super().check()
        if self.model.n < 2:
            raise Unsupported("it measures how the rows differ, and so needs two; raise n")
        seen = float(self.model.n)
        for stage in stages(self.model.observation):
            seen *= stage.share_kept
        if self.inverts and seen < _LEAST_ROWS:
            raise Unsupported(
                f"with under {_LEAST_ROWS} entries a column, its estimate is too often nearly "
                "singular for the risk of its inverse to be simulated; raise n"
            )

    def estimate(self, data: Data) -> Estimates:
        from sklearn import config_context

        with config_context(assume_finite=True, skip_parameter_validation=True):
            fitted = np.array([self.fit(rows) for rows in data.rows()])
        return Matrix(inverses(fitted, data.chunk.start) if self.inverts else fitted)


class LedoitWolf(LinearShrinkage):
    """Ledoit and Wolf, "A well-conditioned estimator for large-dimensional covariance matrices"."""

    name = "ledoit_wolf"

    def fit(self, rows: Floats) -> Floats:
        from sklearn import covariance

        # This is `LedoitWolf.fit`, less two of its three checks of the input.
        share, plain = covariance.ledoit_wolf_shrinkage(rows, assume_centered=True), rows.T @ rows
        level = plain.trace() / len(plain)
        return np.asarray(((1 - share) * plain + share * level * np.eye(len(plain))) / len(rows))


class OracleApproximating(LinearShrinkage):
    """Chen, Wiesel, Eldar and Hero, "Shrinkage algorithms for MMSE covariance estimation"."""

    name = "oas"

    def fit(self, rows: Floats) -> Floats:
        from sklearn import covariance

        method = covariance.OAS(store_precision=False, assume_centered=True)
        return np.asarray(method.fit(rows).covariance_)


class NonlinearShrinkage(CovarianceMethod):
    """Ledoit and Wolf, "Analytical nonlinear shrinkage of large-dimensional covariance matrices".

    It estimates ûᵀΣû, or ûᵀΣ⁻¹û, for each sample eigenvector û from the sample's eigenvalues.
    On a noisy matrix it uses the analogous rule of Bun, Allez, Bouchaud and Potters.
    """

    name = "nonlinear_shrinkage"
    takes_symmetric = True

    def check(self) -> None:
        super().check()
        if self.model.observation.symmetric:
            if self.inverts or not self.model.observation.clean.matrix_noise:
                raise Unsupported("on a symmetric matrix it needs model=denoising target=matrix")
            return
        if self.model.n < _LEAST_ROWS:
            raise Unsupported(f"its kernel reaches below zero unless n ≥ {_LEAST_ROWS}; raise n")
        if self.inverts:
            others = "use ledoit_wolf, oas or bayes"
            if fault := nearly_singular(self.loss):
                raise Unsupported(f"{fault}; move n away from p, or {others}")
            _require_full_rows(self.model, others)

    def estimate(self, data: Data) -> Estimates:
        observed, n, p = data.eigensystem(), data.n, self.model.p
        if sigma := self.model.observation.clean.matrix_noise:
            # DenseData measures the eigenvalues from λ_p, so their level is read off the trace.
            values = observed.values - observed.values.mean(axis=1, keepdims=True)
            level = np.trace(data.matrix(), axis1=1, axis2=2)[:, None] / p
            return Weighted(observed.vectors, level + denoised_weights(values, sigma))
        seen = min(n, p)
        values = observed.values[:, :seen] / n
        # Missing entries can leave a column of zeros, whose eigenvalue then stays near zero.
        values = values.clip(1e-280 * values[:, :1] + 1e-300)
        weights, rest = nonlinear_weights(values, n, p, inverse=self.inverts)
        return Weighted(observed.vectors[:, :, :seen], weights, rest)


def nonlinear_weights(values: Floats, n: int, p: int, *, inverse: bool) -> tuple[Floats, Floats]:
    """The estimate's eigenvalues from the sample's nonzero ones, and that on the null space."""
    width, ratio = n ** (-1 / 3), min(p / n, 1)
    relative = values[:, :, None] / values[:, None, :]
    # λ·m(λ), where m is the Stieltjes transform of the smoothed eigenvalues.
    transform = (_kernel_transform((relative - 1) / width) * relative).mean(axis=2) / width
    weights, rest = values / np.abs(1 - ratio - ratio * transform) ** 2, np.zeros(len(values))
    if p > n:
        at_zero = _kernel_transform(np.array(-1 / width)).real / width * (1 / values).mean(axis=1)
        rest = n / (p - n) / at_zero
    if not inverse:
        return weights, rest
    if p > n:
        return 1 / weights, 1 / rest
    # Ledoit and Péché's limit of ûᵀΣ⁻¹û, which is larger than 1/ûᵀΣû.
    direct = (1 - ratio - 2 * ratio * transform.real) / values
    return np.maximum(direct, 1 / values[:, :1]), rest


def denoised_weights(values: Floats, sigma: float) -> Floats:
    """x − 2σ² Σ_j 1/(x − x_j), smoothed, which undoes the repulsion of a noisy matrix's values."""
    width = sigma * values.shape[1] ** (1 / 6)
    pulls = _kernel_transform((values[:, :, None] - values[:, None, :]) / width).real
    return np.asarray(values + 2 * sigma**2 / width * pulls.sum(axis=2))


def _kernel_transform(x: Floats) -> np.ndarray[tuple[int, ...], np.dtype[np.complex128]]:
    """∫ k(t)/(t − x − i0) dt, for Epanechnikov's kernel k with unit variance."""
    far = np.abs(x) > 100
    near, reciprocal = np.where(far, 0, x), 1 / np.where(far, x, 1)
    shape = 3 / (4 * _ROOT_5) * (1 - near**2 / 5)
    logs = np.log(np.maximum(np.abs(_ROOT_5 - near), 1e-300) / np.abs(_ROOT_5 + near).clip(1e-300))
    # Far away the closed form is a difference of large terms, and the moments' series is exact.
    series = -reciprocal * (1 + reciprocal**2 * (1 + 15 / 7 * reciprocal**2))
    return np.where(far, series, shape * logs - 0.3 * near + 1j * math.pi * shape.clip(0))


def inverses(matrices: Floats, start: int) -> Floats:
    """Invert symmetric matrices. A singular one fails its replicate, counted from `start`."""
    values, vectors = np.linalg.eigh(matrices)
    sizes = np.abs(values)
    faulty = sizes.min(axis=1) <= 1e-13 * sizes.max(axis=1)
    if faulty.any():
        at = int(faulty.argmax())
        raise ReplicateFailed(start + at, "its covariance is singular, and has no inverse")
    return np.asarray(vectors / values[:, None, :] @ vectors.mT)


def plain_risk(loss: MatrixError) -> float | None:
    """The plain estimate's risk, where it is finite and has a closed form."""
    model, observation = loss.model, loss.model.observation.sufficient
    counts, n, p = model.spectrum.counts, model.n, model.p
    squares, squared_trace = float(counts @ loss.levels**2), float(counts @ loss.levels) ** 2
    if loss.is_inverse:
        spare = n - p
        if type(observation) is not GaussianSample or spare < _FOR_MEAN * loss.degree:
            return None
        # The inverse Wishart's second moments, in fractions since the terms cancel at large n.
        second = Fraction(n * n, spare * (spare - 1) * (spare - 3))
        own = (spare - 1) * second - Fraction(2 * n, spare - 1) + 1
        return float(own) * squares + float(second) * squared_trace
    if sigma := observation.matrix_noise:
        return sigma**2 * p * (p + 1)
    if type(observation) is GaussianSample:
        return (squares + squared_trace) / n
    if type(observation) is StudentSample and (df := observation.df) > _FOR_MEAN * loss.degree:
        second_moment, fourth_moment = df / (df - 2), df / (df - 2) * df / (df - 4)
        variance = fourth_moment * (squared_trace + 2 * squares) - second_moment**2 * squares
        return (2 / (df - 2)) ** 2 * squares + variance / n
    return None


def long_rows(loss: Loss) -> str:
    """The reason that heavy tails make the risk of XᵀX impossible to simulate, or "" if none."""
    df = loss.model.observation.clean.tail_df
    if df > _FOR_VARIANCE * loss.degree:
        return ""
    return f"at df={df:g}, the loss of XᵀX has {_lack(df > _FOR_MEAN * loss.degree)}"


def nearly_singular(loss: Loss) -> str:
    """The reason that n near p makes the risk of (XᵀX)⁻¹ impossible to simulate, or "" if none."""
    model, observation, ample = loss.model, loss.model.observation, _FOR_VARIANCE * loss.degree
    rank = model.n - (observation.centres and observation.clean.has_t_rows)
    spare = abs(rank - model.p)
    if observation.symmetric or spare >= ample:
        return ""
    return (
        f"with n within {ample - 1} of p, the loss of an inverse of XᵀX has "
        f"{_lack(spare >= _FOR_MEAN * loss.degree)}"
    )


def _lack(has_mean: bool) -> str:
    return "no variance, so its mean cannot be simulated" if has_mean else "an infinite mean"


def require_finite_stein_risk(loss: Loss) -> None:
    """For a method that is sure to be positive definite only on complete rows.

    A run may never meet a sample on which it is not, and would then report a finite risk.
    """
    if loss.name == "stein" and not _has_full_rows(loss.model):
        raise Unsupported(
            "on these data its estimate is not always positive definite, so Stein's risk is "
            "infinite; use ledoit_wolf, oas or bayes, or loss=operator"
        )


def _has_full_rows(model: EigenspaceModel) -> bool:
    """Whether the data are rows with no entry missing or corrupted."""
    spoilt = (stage.share_kept < 1 or stage.code_versions for stage in stages(model.observation))
    return not (model.observation.symmetric or any(spoilt))


def _require_full_rows(model: EigenspaceModel, others: str) -> None:
    if not _has_full_rows(model):
        raise Unsupported(
            "missing or corrupted entries can make XᵀX singular, so its inverse need not have a "
            f"finite risk; {others}"
        )
