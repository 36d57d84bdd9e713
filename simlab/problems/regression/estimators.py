"""The regression estimators. Each turns a chunk's data under a family into columns of losses."""

import copy
import inspect
import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Columns, Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.regression.bounds import sign_variance
from simlab.problems.regression.draws import Sample, places
from simlab.problems.regression.families import Cones, Family
from simlab.problems.regression.model import Model
from simlab.problems.univariate import sums_by
from simlab.problems.users import UserEstimator

SMOOTHERS = ("kernel", "local_linear", "nearest_neighbours")


@dataclass(frozen=True)
class Outcome:
    """Columns of losses, and how far from its place each replicate's estimate looked."""

    columns: Columns
    reach: Floats | float = math.inf


class Estimator(Protocol):
    @property
    def radius(self) -> float:
        """How far it usually looks."""

    @property
    def tuning(self) -> str:
        """Its parameters, as the start of a row's detail."""

    def __call__(self, chunk: Chunk, sample: Sample, family: Family | None) -> Outcome: ...


def _loss(model: Model, errors: Floats) -> Floats:
    squares = errors**2
    loss: Floats = squares.max(axis=-1) if model.loss == "sup" else squares.mean(axis=-1)
    return loss


@dataclass(frozen=True)
class Smoother:
    """A weighted sum of the responses. With no family, each place gets its largest bias."""

    model: Model
    radius: float
    neighbours: int = 0
    linear: bool = False

    @classmethod
    def named(cls, model: Model, method: Method) -> "Smoother":
        if method.name != "nearest_neighbours":
            linear = method.name == "local_linear"
            # In a corner a line extrapolates, with more variance and less bias than an average.
            cornered = model.loss == "sup" or (model.loss == "pointwise" and not model.point)
            usual = model.bandwidth * (2.3 if linear and cornered else 1)
            settings = method.settings("bandwidth")
            bandwidth = settings.number("bandwidth", usual, minimum=1e-9, maximum=1e15)
            return cls(model, bandwidth, linear=linear)
        # A flat kernel of this radius has the same worst-case bias as the triangular one.
        usual = model.n * model.share(model.bandwidth * (model.d + 1) / (model.d + 2))
        k = method.settings("k").integer("k", min(max(round(usual), 1), model.n))
        if k > model.n:
            raise InvalidCell(f"k={k} is more than the n={model.n} observations. Lower k.")
        return cls(model, 1.05 * (k / model.n / model.share(1)) ** (1 / model.d), neighbours=k)

    @property
    def tuning(self) -> str:
        return f"k={self.neighbours}; " if self.neighbours else f"bandwidth={self.radius:.4g}; "

    @property
    def is_binned(self) -> bool:
        """Whether points so outnumber places that `smooth_line` pays, and no window is empty."""
        model = self.model
        if model.d > 1 or model.loss == "pointwise" or self.linear or self.neighbours:
            return False
        return 200 / model.n < self.radius < 1 and model.n > 5000 + 20 * model.resolution

    def __call__(self, chunk: Chunk, sample: Sample, family: Family | None) -> Outcome:
        model = self.model
        at = places(model, chunk, sample, family)
        if family is None:
            _, noise, squares, moment, reach = self._apply(sample, np.zeros_like(sample.noise), at)
            bias = model.lipschitz * moment
            noise = np.abs(noise) if model.loss == "sup" else noise
        else:
            coefficients = family.draw(chunk.rng("truth"), chunk.size)
            signal = family.values(coefficients, sample.points)
            fit, noise, squares, _, reach = self._apply(sample, signal, at)
            bias = fit - family.values(coefficients, at)
        loss = _loss(model, bias + model.sigma * noise)
        if model.loss != "sup":
            estimate = np.mean(bias**2 + model.sigma**2 * squares, axis=1)
        elif family is not None:
            # The opposite noise is as likely, and mostly puts the maximum elsewhere.
            estimate = (loss + _loss(model, bias - model.sigma * noise)) / 2
        else:
            estimate = loss
        return Outcome({"loss": loss, "estimate": estimate}, reach.max(axis=1))

    def _apply(self, sample: Sample, signal: Floats, at: Floats) -> Floats:
        from simlab.problems.regression.line import smooth_line
        from simlab.problems.regression.smoothers import smooth

        _, count, d = sample.points.shape
        points, signal, noise, at = (
            np.require(array, float, ["C", "W"])
            for array in (sample.points, signal, sample.noise, at)
        )
        if self.is_binned:
            return np.moveaxis(smooth_line(points, signal, noise, at, self.radius), -1, 0)
        # Each run of cells along the last axis is one stretch of memory, so those can be thin.
        per_radius = np.array([2.5 * (d > 2), 2.5 * (d > 1), 8])
        most = count ** (1 / d) if at.shape[1] > 1 else 1
        sides = np.clip(per_radius / self.radius, 1, most).astype(np.int64)
        result = smooth(points, signal, noise, at, sides, self.radius, self.neighbours, self.linear)
        return np.moveaxis(result, -1, 0)


@dataclass(frozen=True)
class PosteriorMean:
    """The Bayes estimator for cones with independent coefficients, under a quadratic loss."""

    model: Model
    prior: Family
    tuning = ""

    @property
    def radius(self) -> float:
        assert isinstance(self.prior, Cones)
        return self.prior.radius

    def __call__(self, chunk: Chunk, sample: Sample, family: Family | None) -> Outcome:
        assert isinstance(family, Cones)
        owner, heights = family.locate(sample.points)
        heights /= self.model.sigma
        energy = sums_by(owner, heights**2, family.count)
        noise = sums_by(owner, heights * sample.noise, family.count)
        # A coefficient is its prior mean plus `half` times a fair sign.
        half = 1.0 if family.law == "signs" else 0.5
        signs = np.where(family.draw(chunk.rng("truth"), chunk.size) == 1, 1, -1)
        log_odds = 2 * half * (half * energy + signs * noise)
        doubt = np.exp(-np.logaddexp(0, log_odds))
        weights = family.norms(energy) * half**2
        risk = np.sum(weights * sign_variance(energy * half**2), axis=1)
        columns = {"loss": np.sum(weights * (2 * doubt) ** 2, axis=1), "estimate": risk}
        return Outcome(columns | {"lower": risk, "upper": risk}, self.radius)


class UsersRegression:
    """A function f(X, y, points), or a scikit-learn style class with `fit` and `predict`."""

    radius = math.inf
    tuning = ""

    def __init__(self, model: Model, method: Method) -> None:
        self.model, self.method = model, _as_function(method)
        self._user(1)  # A wrong signature is refused while planning.

    def __call__(self, chunk: Chunk, sample: Sample, family: Family | None) -> Outcome:
        assert family is not None
        at = places(self.model, chunk, sample, family)
        coefficients = family.draw(chunk.rng("truth"), chunk.size)
        responses = family.values(coefficients, sample.points) + self.model.sigma * sample.noise
        estimates = self._user(at.shape[1]).estimates(
            chunk, lambda position: (sample.points[position], responses[position], at[position])
        )
        return Outcome({"loss": _loss(self.model, estimates - family.values(coefficients, at))})

    def _user(self, count: int) -> UserEstimator:
        offered = {"lipschitz": self.model.lipschitz, "sigma": self.model.sigma}
        shapes = [(count,), (count, 1), *[()] * (count == 1)]
        return UserEstimator(self.method, ("X", "y", "points"), offered, shapes)


def _as_function(method: Method) -> Method:
    """Wrap a regressor, given as a class or as an instance. Leave a function as it is."""
    code, parameters = method.code, dict(method.parameters)
    assert code is not None
    if not hasattr(code.target, "predict"):
        return method

    def build() -> Any:
        if inspect.isclass(code.target):
            return code.target(**parameters)
        regressor = copy.deepcopy(code.target)
        return regressor.set_params(**parameters) if parameters else regressor

    def fit_and_predict(points: Floats, responses: Floats, at: Floats) -> Any:
        regressor = build()
        regressor.fit(points, responses)
        return regressor.predict(at)

    try:
        build()
    except (TypeError, ValueError) as error:
        raise BadInput(f"Cannot build {method.name}: {error}. Correct its parameters.") from None
    return replace(method, parameters={}, code=UserCode.load(fit_and_predict))
