"""Parameters a shift apart under a prior, on which Ziv–Zakai's and Weiss–Weinstein's bounds rest.

Both need means, over the prior, of how alike the laws at θ and θ + δ are. For normal laws with one
covariance that likeness has a closed form. For any other law one data set is drawn at θ.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from simlab.base.arrays import Booleans, Floats
from simlab.montecarlo.bounding import Inapplicable
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.laws import geometry
from simlab.problems.parametric.laws.complex_normal import ComplexNormals
from simlab.problems.parametric.laws.factors import MultivariateNormal, Stacked
from simlab.problems.parametric.laws.likelihood import FromLaw, Product
from simlab.problems.parametric.laws.outcomes import line_of
from simlab.problems.parametric.laws.priors import Prior

MOST_COORDINATES = 32
_RULES = 8


class Walk(NamedTuple):
    """Paths θ, θ + δ, …, one to a column, with a row for each step.

    Attributes
    ----------
    weights
        The means of weighted terms are means over the prior. They are 0 if the first step leaves
        the support, and at most 1 unless the pairs are `integrated`.
    changes
        The target's change over the step, or 0 if an end is outside: (steps, paths, coordinates).
    ratios
        The log of the ratio of the densities at the step's end and at θ: of the prior and the
        data, or of the prior alone if `distances` stand for the data.
    distances
        The Mahalanobis distance from θ to the step's end, or 0 if data were drawn.
    """

    weights: Floats
    changes: Floats
    ratios: Floats
    distances: Floats

    def overlaps(self) -> Floats:
        """Terms whose mean is ∫ min(f(θ), f(θ + δ)), for the joint density f."""
        ratio, distance = self.ratios[0].clip(-700, 700), np.maximum(self.distances[0], 1e-100)
        cut = ratio / distance
        both = special.ndtr(cut - distance / 2) + np.exp(ratio) * special.ndtr(-cut - distance / 2)
        return np.asarray(self.weights * both * (self.ratios[0] > -np.inf))

    def affinities(self) -> Floats:
        """Unweighted terms for ∫ √(f(θ)·f(step's end)), if δ has either sign equally often."""
        return geometry.affinities(self.ratios) * np.exp(-(self.distances**2) / 8)


class Trial(NamedTuple):
    """Shifts of growing length along one direction, and a pilot's walks of two steps for each."""

    shifts: Floats
    forward: list[Walk]
    backward: list[Walk]


class Pairs:
    """Draws paths under a prior.

    Attributes
    ----------
    integrated
        Whether θ is a number and the laws are normal with one covariance, so that a quadrature
        can replace the draws.
    size
        How many paths a bound can afford, as a power of 2.
    """

    def __init__(self, estimation: Estimation, prior: Prior, integrate: bool = True) -> None:
        self.estimation, self.prior, likelihood = estimation, prior, estimation.likelihood
        self._line, self._draws = line_of(prior.product), prior.random(4096, rng_for("pairs"))
        # The bounds hold for any part of the prior, and far outside its bulk a model may overflow.
        logs = prior.log_density(self._draws)
        self._floor = logs[logs > -np.inf].min() - 10
        on_a_line = integrate and bool(self._line)
        self.integrated = on_a_line and self._means(self._draws[:256]) is not None
        affordable = 2 ** max(20 - likelihood.width.bit_length(), 8)
        self.size = min(2**13 if likelihood.quick else 2**10, affordable)

    def walk(self, shifts: Floats, steps: int, places: Floats, rng: np.random.Generator) -> Walk:
        """A path for each shift. If θ is a number, `places` in (0, 1) say where each starts."""
        estimation, likelihood = self.estimation, self.estimation.likelihood
        starts, weights = self._starts(shifts, places, rng)
        path = starts + np.arange(steps + 1)[:, None, None] * shifts
        logs = self.prior.log_density(np.concatenate(path)).reshape(steps + 1, -1)
        inside: Booleans = np.logical_and.accumulate(logs > self._floor)
        points = np.concatenate(np.where(inside[..., None], path, self._draws[0]))
        distances = np.zeros((steps, len(shifts)))
        if (means := self._means(points)) is not None:
            means = means.reshape(*logs.shape, -1)
            distances = np.linalg.norm(means[1:] - means[0], axis=-1)
        elif self.integrated:
            raise Inapplicable("the covariance of the data changes in a small part of the prior")
        else:
            data = likelihood.draw(points[: len(shifts)], np.arange(len(shifts)), rng)
            logs += [likelihood.paired(each, data) for each in np.split(points, steps + 1)]
            inside &= logs[0] > -np.inf
        changes = np.diff(estimation.targets(points).reshape(*logs.shape, -1), axis=0)
        with np.errstate(invalid="ignore"):
            ratios = np.where(inside[1:], logs[1:] - logs[0], -np.inf)
        return Walk(weights * inside[1], changes * inside[1:, :, None], ratios, distances)

    def integral(self, terms: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
        """The means of `terms(places)` over the unit square, (…, places), and their errors.

        It averages randomly shifted Sobol rules. The error is eight of their standard errors.
        """
        rng = rng_for("Sobol")
        places = np.vstack([stats.qmc.Sobol(2, rng=rng).random(size) for _ in range(_RULES)])
        values = terms(places.T)
        means = values.reshape(*values.shape[:-1], _RULES, size).mean(axis=-1)
        mean = means.mean(axis=-1)
        return mean, 8 * means.std(axis=-1, ddof=1) / np.sqrt(_RULES) + 1e-4 * abs(mean)

    @cached_property
    def trials(self) -> list[Trial]:
        """For each coordinate of the target, shifts in the direction that the data see least."""
        frame, draws = self.estimation.posterior_frame, self._draws[:512]
        targets = self.estimation.targets(draws)
        if (count := targets.shape[1]) > MOST_COORDINATES:
            raise Inapplicable(
                f"the target has {count} coordinates, and the limit is {MOST_COORDINATES}"
            )
        places = (draws - draws.mean(axis=0)) @ np.linalg.pinv(frame)
        slopes = np.linalg.lstsq(places, targets - targets.mean(axis=0))[0].T
        slopes[~slopes.any(axis=1)] = 1
        directions = slopes / np.linalg.norm(slopes, axis=1, keepdims=True) @ frame
        return [self._trial(direction, count) for direction in directions]

    def _trial(self, direction: Floats, coordinates: int) -> Trial:
        """Short shifts grow by a ratio, and long ones by a step, so as to meet the sidelobes."""
        with np.errstate(divide="ignore", invalid="ignore"):
            span = np.nanmin(np.ptp(self._draws, axis=0) / abs(direction))
        size = 16 if self.integrated else max(self.size // 64 // coordinates, 32)
        size = min(size, self.size // 64)
        count = max((64 if self.integrated else 24) // coordinates, 8)
        shortest = min(0.1, span / 50)
        if self._line:  # Where the support moves, the Fisher information misses the scale.
            shortest = min(shortest, span * self.estimation.resolution[0] / 4)
        lengths = np.geomspace(shortest, span if count > 8 else min(span, 6), count)
        if count > 8:
            # Beyond that, a sidelobe is narrow beside the gaps between the lengths above.
            even = np.linspace(0, span, min(int(span) + 16, 2 * count))[1:]
            lengths = np.union1d(lengths[lengths < 8 * even[0]], even[7:])
        shifts, places = lengths[:, None] * direction, (np.arange(size) + 0.5) / size
        both, places = np.repeat([[1.0], [-1.0]], size, axis=0), np.tile(places, 2)
        # Every shift gets the same random numbers, so that noise hardly decides between them.
        walks = [self.walk(both * shift, 2, places, rng_for("pilot")) for shift in shifts]
        halves = (
            [Walk(w.weights[half], *(part[:, half] for part in w[1:])) for w in walks]
            for half in np.s_[:size, size:]
        )
        return Trial(shifts, *halves)

    def _starts(
        self, shifts: Floats, places: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """θ and its weight. On a line, θ is drawn only where its first step stays inside."""
        if not (line := self._line):
            return self.prior.random(len(shifts), rng), np.ones(len(shifts))
        signs, space = np.sign(shifts[:, 0]), self.prior.support
        ends = np.where(shifts > 0, space.high, space.low) - shifts * [1, 2]
        below = line.at("cdf", ends.ravel()).reshape(-1, 2).T
        one, two = np.where(signs > 0, below, 1 - below)
        shares, weights = places * one, one
        if self.integrated:
            # The strip from which the second step leaves gets half the places, however thin it is.
            strip = places >= 0.5
            weights = 2 * np.where(strip, one - two, two)
            shares = np.where(strip, two, 0) + weights * (places % 0.5)
        starts = line.at("ppf", np.where(signs > 0, shares, 1 - shares))[0]
        return np.where(np.isfinite(starts), starts, self._draws[0]), weights

    def _means(self, points: Floats) -> Floats | None:
        likelihood = self.estimation.likelihood
        if not isinstance(likelihood, FromLaw) or not self._may_be_normal:
            return None
        return whitened_means(likelihood.product(points))

    @cached_property
    def _may_be_normal(self) -> bool:
        assert isinstance(self.estimation.likelihood, FromLaw)
        return whitened_means(self.estimation.likelihood.product(self._draws[:16])) is not None


def whitened_means(product: Product) -> Floats | None:
    """Each θ's mean in units of the noise, if the laws are normal and share their covariance."""
    parts = []
    for factor in product.factors:
        if isinstance(factor, MultivariateNormal) and factor.shared:
            parts.append(factor.means @ factor.inverses[0].T)
        elif isinstance(factor, ComplexNormals) and factor.shared:
            whitened = np.sqrt(2) * (factor.means @ factor.inverses[0].T).reshape(
                len(factor.means), -1
            )
            parts += [whitened.real, whitened.imag]
        elif isinstance(factor, Stacked) and factor.family is stats.norm:
            unnamed = ("loc", "scale")[: len(factor.arguments) - len(factor.names)]
            given = dict(zip((*unnamed, *factor.names), factor.arguments, strict=True))
            scales = given.get("scale", np.ones(1))
            if "loc" not in given or (scales != scales[0]).any():
                return None
            parts.append(given["loc"] / scales)
        else:
            return None
    return np.hstack(parts)
