"""The regression estimators. Each turns a chunk's replicates into values at their places."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import betaincc, expit, ndtr, ndtri

from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.montecarlo.protocol import BuiltIn, Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.regression.draws import RegressionSample
from simlab.problems.curves.regression.families import Cones, Family
from simlab.problems.curves.regression.model import RegressionModel
from simlab.problems.fits import Fit
from simlab.problems.univariate import sums_by
from simlab.users.estimator import UserEstimator

SMOOTHERS = {
    "kernel": BuiltIn("The mean of nearby responses, with triangular weights.", ("bandwidth",)),
    "local_linear": BuiltIn("A weighted linear fit to the nearby responses.", ("bandwidth",)),
    "nearest_neighbours": BuiltIn("The mean of the k nearest responses.", ("k",)),
}


@dataclass(frozen=True)
class Replicates:
    """A chunk's samples, with their true functions and the places where the loss is taken.

    With no family the truth counts as 0, and a smoother is charged its largest bias at each place.
    """

    chunk: Chunk
    sample: RegressionSample
    family: Family | None
    places: Floats

    @cached_property
    def coefficients(self) -> Floats:
        assert self.family is not None
        return self.family.draw(self.chunk.rng("truth"), self.chunk.size)

    @cached_property
    def truths(self) -> Floats:
        return self.at(self.places)

    def at(self, points: Floats) -> Floats:
        if self.family is None:
            return np.zeros(points.shape[:-1])
        return self.family.values(self.coefficients, points)


def losses(model: RegressionModel, errors: Floats) -> Floats:
    squares = errors**2
    loss: Floats = squares.max(axis=-1) if model.loss == "sup" else squares.mean(axis=-1)
    return loss


@dataclass(frozen=True)
class Smoother:
    """A weighted sum of the responses near each place. `radius` is how far it usually looks."""

    model: RegressionModel
    radius: float
    neighbours: int = 0
    linear: bool = False

    @classmethod
    def named(cls, model: RegressionModel, method: Method) -> "Smoother":
        settings = method.settings(*SMOOTHERS[method.name].parameters)
        if method.name != "nearest_neighbours":
            linear = method.name == "local_linear"
            # In a corner a line extrapolates, with more variance and less bias than an average.
            cornered = model.loss == "sup" or (model.loss == "pointwise" and not model.point)
            usual = model.bandwidth * (2.3 if linear and cornered else 1)
            bandwidth = settings.number("bandwidth", usual, minimum=1e-9, maximum=1e15)
            return cls(model, bandwidth, linear=linear)
        # A flat kernel of this radius has the same worst-case bias as the triangular one.
        usual = model.n * model.share(model.bandwidth * (model.d + 1) / (model.d + 2))
        k = settings.integer("k", min(max(round(usual), 1), model.n))
        if k > model.n:
            raise InvalidCell(f"k={k} is more than the n={model.n} observations. Lower k.")
        return cls(model, 1.05 * (k / model.n / model.share(1)) ** (1 / model.d), neighbours=k)

    @property
    def tuning(self) -> str:
        return f"k={self.neighbours}; " if self.neighbours else f"bandwidth={self.radius:.4g}; "

    @property
    def neighbours_worst_case(self) -> float:
        """At least the risk of nearest neighbours on a random design, under any loss but `sup`."""
        model, k, power = self.model, self.neighbours, 1 + 1 / self.model.d
        if model.loss == "empirical" and k == 1:
            return model.sigma**2  # Each point is its own nearest neighbour.
        # The other losses have their point at a corner, where neighbours are farthest.
        model = replace(model, loss="pointwise")
        ranks = ((k + 1.5) ** power - 1.5**power) / (power * k)
        within = ranks * ((model.n + 1) * model.share(1)) ** (-1 / model.d)
        # Beyond the nearest face of the cube, a ball holds less than its volume.
        escapes = betaincc(k, model.n - k + 1, min(model.share(model.extent), 1))
        distance = within + model.extent * math.sqrt(model.d * escapes)
        return float((model.lipschitz * distance) ** 2 + model.sigma**2 / k)

    @property
    def is_binned(self) -> bool:
        """Whether points so outnumber places that `smooth_line` pays, and no window is empty."""
        model = self.model
        if model.d > 1 or model.loss == "pointwise" or self.linear or self.neighbours:
            return False
        return 200 / model.n < self.radius < 1 and model.n > 5000 + 20 * model.resolution

    def __call__(self, drawn: Replicates) -> Fit:
        model, sample = self.model, drawn.sample
        signal = drawn.at(sample.points)
        fit, noise, squares, moment, reach = self._apply(sample, signal, drawn.places)
        noise = model.sigma * noise
        bias = fit - drawn.truths if drawn.family else model.lipschitz * moment
        if model.loss != "sup":
            risk = np.mean(bias**2 + model.sigma**2 * squares, axis=1)
        elif drawn.family:
            # The opposite noise is as likely, and mostly puts the maximum elsewhere.
            risk = (losses(model, bias + noise) + losses(model, bias - noise)) / 2
        else:
            noise, risk = np.abs(noise), None
        return Fit(drawn.truths + bias + noise, risk, reach=reach.max(axis=1))

    def _apply(self, sample: RegressionSample, signal: Floats, at: Floats) -> Floats:
        from simlab.problems.curves.regression.line import smooth_line
        from simlab.problems.curves.regression.smoothers import smooth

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
class ConePosterior:
    """The Bayes estimator for cones with independent coefficients, under a quadratic loss."""

    model: RegressionModel
    radius: float
    tuning = ""

    def __call__(self, drawn: Replicates) -> Fit:
        cones, sample = drawn.family, drawn.sample
        assert isinstance(cones, Cones)
        owner, heights = cones.locate(sample.points)
        heights /= self.model.sigma
        energy = sums_by(owner, heights**2, cones.count)
        noise = sums_by(owner, heights * sample.noise, cones.count)
        # A coefficient is 1 − half, plus `half` times a fair sign.
        half = 1.0 if cones.law == "signs" else 0.5
        signs = np.where(drawn.coefficients == 1, 1, -1)
        means = 1 - half + half * np.tanh(half * (half * energy * signs + noise))
        # Turning the noise's quantile round in 16 steps keeps its law, and removes most variance.
        quantiles = ndtr(noise / np.sqrt(energy + 1e-300)) + np.arange(16)[:, None, None] / 16
        doubt = expit(-2 * half * (half * energy + energy**0.5 * ndtri(quantiles % 1).clip(-9, 9)))
        variances = 4 * half**2 * np.mean(doubt * (1 - doubt), axis=0)
        risk = np.vecdot(self.model.norms(cones.radius, energy), variances)
        return Fit(cones.values(means, drawn.places), risk, reach=self.radius)


class UsersRegression:
    """A function f(X, y, points), or a scikit-learn style regressor with `fit` and `predict`."""

    radius = math.inf
    tuning = ""

    def __init__(
        self, model: RegressionModel, method: Method, fallback: Callable[[Replicates], Fit] | None
    ) -> None:
        offered = {"lipschitz": model.lipschitz, "sigma": model.sigma}
        self.user = UserEstimator(method, ("X", "y", "points"), offered, fit=_fit_and_predict)
        self.sigma, self.fallback = model.sigma, fallback

    def __call__(self, drawn: Replicates) -> Fit:
        design, places = drawn.sample.points, drawn.places
        y = drawn.at(design) + self.sigma * drawn.sample.noise
        fit = Fit.by_user(
            self.user, drawn.chunk, lambda at: (design[at], y[at], places[at]), places.shape[1]
        )
        return fit.or_else(partial(self.fallback, drawn)) if self.fallback else fit


def _fit_and_predict(regressor: Any, design: Floats, responses: Floats, places: Floats) -> Any:
    regressor.fit(design, responses)
    return regressor.predict(places)
