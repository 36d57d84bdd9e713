"""The law midway between two of an exponential family, which is proportional to √(p·q).

It averages their natural parameters, and so is in the family. The integral of √(p·q) is their
*affinity*.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy import special, stats

from simlab.base.arrays import Floats, Integers
from simlab.problems.parametric.laws.complex_normal import ComplexNormals
from simlab.problems.parametric.laws.factors import Factor, Multinomial, MultivariateNormal, Stacked
from simlab.problems.parametric.laws.likelihood import FromLaw, Likelihood
from simlab.problems.parametric.numerics.batches import blocks


class Family(ABC):
    """One factor of a law at many θ. Each of its `parameters` has θ on its first axis."""

    def __init__(self, *parameters: Any) -> None:
        self.parameters = parameters

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(each[rows] for each in self.parameters))

    def log_affinities(self, other: Self) -> Floats:
        """Between each of these laws and each of the others."""
        places = self.places(), other.places()
        if places[0] is not None and places[1] is not None and self.shares_spread(other):
            first, second = (each - places[0][0] for each in places)
            squares = np.vecdot(first, first)[:, None] + np.vecdot(second, second)
            return np.asarray(np.minimum(2 * first @ second.T - squares, 0))
        parts = blocks(len(self.parameters[0]), 2**20 // sum(p.size for p in other.parameters))
        return np.vstack([self[part, None].paired(other[None]) for part in parts])

    def places(self) -> Floats | None:
        """Points, if there are any, whose squared distances are minus the log-affinities."""
        return None

    def shares_spread(self, other: Self) -> bool:
        """Whether all these laws differ in their first parameter alone."""
        pairs = zip(self.parameters[1:], other.parameters[1:], strict=True)
        return all((own == own[0]).all() and (theirs == own[0]).all() for own, theirs in pairs)

    @abstractmethod
    def paired(self, other: Self) -> Any:
        """The log-affinities, where the leading axes broadcast."""

    @abstractmethod
    def draw_midway(self, other: Self, rng: np.random.Generator) -> Any:
        """A row of data for each pair of laws."""


class _Normal(Family):
    """Independent numbers, by their means and variances."""

    def places(self) -> Floats:
        means, variances = self.parameters
        return np.asarray(means / np.sqrt(8 * variances))

    def paired(self, other: Self) -> Any:
        (a, u), (b, v) = self.parameters, other.parameters
        return (np.log(2 * np.sqrt(u * v) / (u + v)) / 2 - (a - b) ** 2 / (4 * (u + v))).sum(-1)

    def draw_midway(self, other: Self, rng: np.random.Generator) -> Any:
        (a, u), (b, v) = self.parameters, other.parameters
        share = u / (u + v)
        return a + share * (b - a) + np.sqrt(2 * v * share) * rng.standard_normal(a.shape)


class _Correlated(Family):
    """Independent real or complex normal rows, by means (θ, rows, m) and covariances (θ, m, m)."""

    def places(self) -> Floats:
        means, covariances = self.parameters
        whitened = means @ np.linalg.inv(np.linalg.cholesky(covariances[0])).T
        return np.asarray(whitened.reshape(len(means), -1).view(float) * math.sqrt(self._parts / 8))

    def paired(self, other: Self) -> Any:
        (a, u), (b, v) = self.parameters, other.parameters
        first, second, middle = (np.linalg.slogdet(each)[1] for each in (u, v, (u + v) / 2))
        logs = a.shape[-2] * ((first + second) / 2 - middle)
        if (gaps := (a - b).mT).any():
            logs = logs - (gaps.conj() * np.linalg.solve(u + v, gaps)).real.sum(axis=(-1, -2)) / 2
        return logs * self._parts / 2

    def draw_midway(self, other: Self, rng: np.random.Generator) -> Any:
        (a, u), (b, v) = self.parameters, other.parameters
        noise = rng.standard_normal((*a.shape[:-1], self._parts * a.shape[-1])).view(a.dtype)
        if self.shares_spread(other):
            u, v = u[:1], v[:1]
        share = u @ np.linalg.inv(u + v)
        roots = np.linalg.cholesky(2 * share @ v / self._parts)
        return (a + (b - a) @ share.mT + noise @ roots.mT).reshape(len(a), -1).view(float)

    @property
    def _parts(self) -> int:
        return 2 if np.iscomplexobj(self.parameters[0]) else 1


class _Poisson(Family):
    def places(self) -> Floats:
        return np.asarray(np.sqrt(self.parameters[0] / 2))

    def paired(self, other: Self) -> Any:
        return -((self.places() - other.places()) ** 2).sum(axis=-1)

    def draw_midway(self, other: Self, rng: np.random.Generator) -> Any:
        return rng.poisson(np.sqrt(self.parameters[0] * other.parameters[0]))


class _Multinomial(Family):
    """By the chances (θ, 1, categories) and the trials (θ, 1)."""

    def paired(self, other: Self) -> Any:
        (p, trials), (q, theirs) = self.parameters, other.parameters
        return np.where(
            trials == theirs, special.xlogy(trials, np.sqrt(p * q).sum(-1)), -np.inf
        ).sum(-1)

    def draw_midway(self, other: Self, rng: np.random.Generator) -> Any:
        return self._counts(other, rng)[:, 0]

    def _counts(self, other: Self, rng: np.random.Generator) -> Any:
        roots = np.sqrt(self.parameters[0] * other.parameters[0]) + 1e-300
        return rng.multinomial(self.parameters[1].astype(int), roots / roots.sum(-1, keepdims=True))


class _Binomial(_Multinomial):
    """Each number is the first count of a multinomial with two categories."""

    def draw_midway(self, other: Self, rng: np.random.Generator) -> Any:
        return self._counts(other, rng)[..., 0]


class _Gamma(Family):
    """By the rates and the shapes."""

    def paired(self, other: Self) -> Any:
        (r, a), (s, b) = self.parameters, other.parameters
        first, second, middle = (
            special.gammaln(shape) - shape * np.log(rate)
            for rate, shape in ((r, a), (s, b), ((r + s) / 2, (a + b) / 2))
        )
        return (middle - (first + second) / 2).sum(axis=-1)

    def draw_midway(self, other: Self, rng: np.random.Generator) -> Any:
        (r, a), (s, b) = self.parameters, other.parameters
        return rng.gamma((a + b) / 2, 2 / (r + s))


class Exponential:
    """A model's law at many θ, all of whose independent factors are exponential families."""

    def __init__(self, families: list[Family]) -> None:
        self.families = families

    @classmethod
    def of(cls, likelihood: Likelihood, points: Floats) -> "Exponential | None":
        if not isinstance(likelihood, FromLaw):
            return None
        found = [_family_of(factor) for factor in likelihood.product(points).factors]
        return None if None in found else cls([each for each in found if each is not None])

    def __getitem__(self, rows: Integers | slice) -> "Exponential":
        return Exponential([family[rows] for family in self.families])

    @property
    def cost(self) -> float:
        """The rough work of one affinity, in numbers that are computed."""
        return sum(
            1 + each.parameters[0][0].size / 50
            if each.places() is not None and each.shares_spread(each)
            else 2 * sum(parameter[0].size for parameter in each.parameters)
            for each in self.families
        )

    def log_affinities(self, other: "Exponential") -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(sum(own.log_affinities(theirs) for own, theirs in self._with(other)))

    def draw_midway(self, other: "Exponential", rng: np.random.Generator) -> Floats:
        parts = [own.draw_midway(theirs, rng) for own, theirs in self._with(other)]
        return np.hstack(parts, dtype=float)

    def _with(self, other: "Exponential") -> list[tuple[Family, Family]]:
        return list(zip(self.families, other.families, strict=True))


def _family_of(factor: Factor) -> Family | None:
    if isinstance(factor, ComplexNormals):
        if factor.covariances.shape[1] > 1:
            return _Correlated(factor.means, factor.covariances)
        means = np.ascontiguousarray(factor.means).reshape(len(factor.means), -1).view(float)
        return _Normal(*np.broadcast_arrays(means, factor.covariances[:, 0].real / 2))
    if isinstance(factor, MultivariateNormal):
        shape = (len(factor.means), factor.width, factor.width)
        return _Correlated(
            factor.means[:, None], np.broadcast_to(factor.roots @ factor.roots.mT, shape)
        )
    if isinstance(factor, Multinomial):
        return _Multinomial(factor.shares[:, None], factor.trials[:, None])
    return _univariate(factor) if isinstance(factor, Stacked) else None


def _univariate(factor: Stacked) -> Family | None:
    family, unnamed = factor.family, len(factor.arguments) - len(factor.names)
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"][:unnamed]
    zeros = np.zeros((factor.count, factor.width))
    pairs = zip([*names, *factor.names], factor.arguments, strict=True)
    given = {"loc": zeros, "scale": zeros + 1} | {name: zeros + values for name, values in pairs}
    if family is stats.norm:
        return _Normal(given["loc"], given["scale"] ** 2)
    if given["loc"].any():
        return None
    if family is stats.poisson:
        return _Poisson(given["mu"])
    if family in (stats.binom, stats.bernoulli):
        return _Binomial(np.stack([given["p"], 1 - given["p"]], axis=-1), given.get("n", zeros + 1))
    if family in (stats.gamma, stats.expon):
        return _Gamma(1 / given["scale"], given.get("a", zeros + 1))
    return None
