"""`simlab.estimator`: a built-in estimator, applied to one data set."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput, ReplicateFailed, Unsupported, unknown
from simlab.base.returned import real_array
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.estimators.estimator import Estimator
from simlab.problems.eigenspace.model.estimates import Basis
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import SIGMA, NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.observations.unknown_mean import MEAN
from simlab.problems.eigenspace.model.parts import Observation
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.targets import INVERSE, SIGNAL
from simlab.problems.eigenspace.optimal import solver
from simlab.problems.eigenspace.own_data.untold import NotTold, OwnData, Unscored, untold_model
from simlab.problems.eigenspace.problem import PCA, Denoising
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from simlab.problems.eigenspace.svd.observations import NoisyRectangle
from simlab.problems.eigenspace.svd.problem import SVD

_PROBLEMS = {"pca": PCA, "denoising": Denoising, "svd": SVD}
_TARGETS = ("leading", "matrix", "inverse")
# About a zero mean, ‖Σ x‖²/Σ ‖x‖² passes this with a chance under one in a million.
_FAR_FROM_CENTRED = 30


def estimator(
    name: str,
    *,
    model: str | None = None,
    target: str | None = None,
    mean: str = "zero",
    sigma: float | None = None,
    **parameters: Any,
) -> "BuiltInFunction":
    """A built-in estimator of an eigenspace or a matrix, as a function `f(X, d)` of your own data.

    It does not centre the data unless `mean="unknown"`. It is told nothing of the law of the data:
    an estimator that needs the gap, the support, the rank or the noise level must be given it.

    Parameters
    ----------
    name
        As in `estimators`.
    model
        What X is: n rows of length p for `pca`, a symmetric matrix for `denoising`, or a p×q
        matrix for `svd`. By default, the first of `pca` and `svd` that the estimator serves.
    target
        The `leading` d directions, the whole `matrix`, or its `inverse`. By default, the first of
        these that it estimates.
    mean
        With `unknown`, each column's mean over the entries that were seen is subtracted first.
    sigma
        The noise's standard deviation, for `denoising` and `svd`.
    **parameters
        The estimator's own, with one value each.

    Returns
    -------
    BuiltInFunction
        It takes an array or a DataFrame, with NaN for missing entries, and returns an array: a
        (p, d) basis, or a matrix. It can be pickled, and given to `run` as an estimator.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((200, 6))
    >>> estimator("hetero_pca", steps=50)(X, 2).shape, estimator("ledoit_wolf")(X).shape
    ((6, 2), (6, 6))
    """
    if name in solver.NAMES:
        raise BadInput(
            f"{name} is told the eigenvalues and the prior, which data do not give. Use "
            "shrunk_pca, or nonlinear_shrinkage for a matrix, which estimate what they need."
        )
    model, target = _use(name, model, target)
    if Settings({"mean": mean})[MEAN] != "zero" and model != "pca":
        raise BadInput(f"mean={mean} centres a sample's rows, and model={model} has none.")
    if (sigma := Settings({"sigma": sigma}).optional(SIGMA)) and model == "pca":
        raise BadInput("sigma is the noise level of model=denoising or model=svd. Name one.")
    function = BuiltInFunction(name, model, target, mean, sigma, parameters)
    declared = function.kind.declared
    settings = Method(name, parameters).settings(*declared)
    for setting in declared:
        settings.optional(setting)
    return function


@dataclass(frozen=True)
class BuiltInFunction:
    """What `estimator` returns, with the arguments that it was given."""

    name: str
    model: str
    target: str
    mean: str
    sigma: float | None
    parameters: Mapping[str, Any]

    def __post_init__(self) -> None:
        # This is its name in the tables, beside the built-in's own row.
        given = {"sigma": self.sigma, "mean": None if self.mean == "zero" else self.mean}
        given |= self.parameters
        shown = [f"{key}={value}" for key, value in given.items() if value is not None]
        vars(self)["__name__"] = f"{self.name}[{', '.join(shown) or 'function'}]"

    @property
    def kind(self) -> type[Estimator]:
        return _kinds(self.name, self.model, self.target)[0]

    def __call__(self, X: Any, d: int | None = None, rng: Any = None) -> Floats:
        """The estimate. For a matrix, d is its rank, which most estimators do not need.

        `rng`, a generator or a seed, drives a randomised method. By default the seed is 0.
        """
        rows = self._rows(X)
        n, p = rows.shape
        if self.target != "leading" and d is None:
            d = self.parameters.get("rank")
        if self.target == "leading" or d is not None:
            d = Settings({"d": d}).integer("d", maximum=p - (self.target == "leading"))
        try:
            # The refusals are written for a whole model. This instance gives no estimate.
            self._on(_benign_model(self.model, n - (self.mean != "zero"), p, d or 1)).check()
            estimate = self._estimate(rows, d, np.random.default_rng(0 if rng is None else rng))
        except NotTold as error:
            raise BadInput(self._asking_for(error)) from None
        except (Unsupported, ReplicateFailed, np.linalg.LinAlgError) as error:
            reason = getattr(error, "reason", error)
            raise BadInput(f"{self.name} cannot run on these data: {reason}.") from None
        if not np.isfinite(estimate).all() or (self.target == INVERSE and _is_singular(estimate)):
            raise BadInput(
                f"{self.name} has no finite estimate on these data. Drop any columns that are "
                "constant or that repeat others."
            )
        return estimate

    def _estimate(self, rows: Floats, d: int | None, rng: np.random.Generator) -> Floats:
        model = untold_model(self.model, rows, d, self.sigma, centres=self.mean != "zero")
        data = OwnData(model, Chunk(int(rng.integers(2**63)), 1), Haar(), given=rows)
        built = self._on(model)
        estimates = built.estimate(data)
        if not built.sees_gaps and np.isnan(rows).any():
            warnings.warn(
                f"{self.name} takes missing entries for zero, after any centring. Estimators such "
                "as ipw, ppca and soft_impute do not.",
                stacklevel=3,
            )
        found = estimates.vectors if isinstance(estimates, Basis) else estimates.matrices()
        is_signal = _loss_target(self.model, self.target) == SIGNAL
        return np.array(found[0].T if is_signal else found[0])

    def _on(self, model: EigenspaceModel) -> Estimator:
        return _set_up(self.kind, _loss_target(self.model, self.target), model, self.parameters)

    def _rows(self, X: Any) -> Floats:
        """The data as the estimators hold them, in rows of length p."""
        try:
            array = real_array(X)
        except (BadOutput, ValueError):
            raise BadInput(
                "X must hold only real numbers, with NaN for missing entries. Drop any columns of "
                "text or dates, as with X.select_dtypes('number')."
            ) from None
        if array.ndim != 2 or min(array.shape) < 2:
            raise BadInput(f"X has shape {array.shape}. Give at least two rows and two columns.")
        if np.isinf(array).any() or np.isnan(array).all():
            raise BadInput("X holds infinity, or only NaN. Give numbers, with NaN where missing.")
        if self.model == "denoising" and not _is_symmetric(array):
            raise BadInput("model=denoising needs a symmetric X. For any other, use model=svd.")
        if self.model == "pca" and len(empty := np.flatnonzero(np.isnan(array).all(axis=0))):
            warnings.warn(
                f"X holds only NaN in columns {empty.tolist()}, counted from 0, so the estimate "
                "says nothing about them. Drop them.",
                stacklevel=3,
            )
        if self.model == "pca" and self.mean == "zero":
            filled = np.nan_to_num(array)
            if np.sum(filled.sum(axis=0) ** 2) > _FAR_FROM_CENTRED * np.sum(filled**2):
                warnings.warn(
                    f"The columns of X are far from mean zero, and {self.name} does not centre "
                    "them. To centre, give simlab.estimator mean='unknown'.",
                    stacklevel=3,
                )
        return np.ascontiguousarray(array.T if self.model == "svd" else array)

    def _asking_for(self, error: NotTold) -> str:
        taken = {"d", "sigma", *(setting.key for setting in self.kind.declared)}
        keys = ["level='median'" if key == "level" else key for key in error.keys if key in taken]
        remedy = f"Set {' or '.join(keys)}." if keys else "Choose another estimator."
        return f"In a simulation {self.name} is told {error.what}, which data do not give. {remedy}"


def _use(name: str, model: str | None, target: str | None) -> tuple[str, str]:
    """The model and the target: as asked for, or else the first that the estimator serves."""
    names = {kind.name for kind in choices.ESTIMATORS}
    asked = ("estimator", name, names), ("model", model, _PROBLEMS), ("target", target, _TARGETS)
    for what, value, options in asked:
        if value not in (None, *options):
            raise unknown(what, value, options)
    for wanted in [target] if target else _TARGETS:
        for shape in [model] if model else ("pca", "svd"):
            kinds = _kinds(name, shape, wanted)
            if kinds and (model or shape == "svd" or _takes_samples(kinds[0], wanted)):
                return shape, wanted
    raise BadInput(
        f"{name} does not estimate target={target} there. simlab.estimators(model=…, target=…) "
        "lists those that do."
    )


def _takes_samples(kind: type[Estimator], target: str) -> bool:
    """Whether it runs on an ample sample, as those for a signal in white noise do not."""
    try:
        _set_up(kind, _loss_target("pca", target), _benign_model("pca", 1000, 10, 1), {}).check()
    except Unsupported:
        return False
    return True


def _set_up(
    kind: type[Estimator], target: str, model: EigenspaceModel, parameters: Mapping[str, Any]
) -> Estimator:
    return kind(Unscored(model, target), Settings(parameters))


def _benign_model(kind: str, n: int, p: int, d: int) -> EigenspaceModel:
    """A model of this shape, in which an estimator is refused only for the shape."""
    observations: dict[str, Observation] = {
        "pca": GaussianSample(n),
        "denoising": NoisyMatrix(1.0),
        "svd": NoisyRectangle(n, 1.0),
    }
    d = min(d, p - 1)
    spectrum = Spectrum.of(2.0 * (np.arange(p) < d) + (kind == "pca"))
    return EigenspaceModel(spectrum, np.arange(d), observations[kind])


def _kinds(name: str, model: str, target: str) -> list[type[Estimator]]:
    wanted = _loss_target(model, target)
    return [kind for kind in choices.ESTIMATORS if kind.name == name and wanted in kind.targets]


def _loss_target(model: str, target: str) -> str:
    return str(_PROBLEMS[model].whole_targets.get(target, SUBSPACE))


def _is_symmetric(array: Floats) -> bool:
    rounding = 1e-6 * np.nanmax(np.abs(array))
    return array.shape == array.T.shape and np.allclose(array, array.T, 0, rounding, True)


def _is_singular(matrix: Floats) -> bool:
    """Whether it is singular to within rounding, whatever the units of the columns."""
    scales = np.sqrt(np.abs(np.diag(matrix))).clip(1e-150)
    return bool(np.linalg.matrix_rank(matrix / np.outer(scales, scales)) < len(matrix))
