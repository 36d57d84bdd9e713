"""Dirichlet–multinomial: n draws among K categories. Beta–binomial is the case K = 2.

The last probability follows from the others, so θ is the first K − 1, and only they are scored.
"""

import math
from typing import Any

import numpy as np

from simlab import inequalities
from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.streams import Chunk
from simlab.problems.classical.conjugate import averages
from simlab.problems.classical.conjugate.family import POSITIVE, ConjugateFamily, require_vanishing

SHAPES = Setting.numbers(
    "shapes",
    (3, 3, 3),
    "The Dirichlet prior's shapes, one for each category.",
    when="family=dirichlet_multinomial",
    **POSITIVE,
)
A = Setting.number("a", 3, "The prior is Beta(a, b).", when="family=beta_binomial", **POSITIVE)
B = Setting.number("b", 3, "The prior's second shape.", when="family=beta_binomial", **POSITIVE)


class DirichletMultinomial(ConjugateFamily):
    def __init__(self, settings: Settings, shapes: Floats, columns: int, /, **prior: Any) -> None:
        super().__init__(settings, len(shapes) - 1, **prior)
        self.shapes, self.columns, self.total = shapes, columns, float(shapes.sum())
        # The largest loss within the simplex is between two of its corners.
        self.ceiling = float(np.sort(self.weights)[-2:].sum())

    @property
    def rarity(self) -> float:
        # A category is rare if it is seldom met, or seldom missed. Each counts by its risk.
        masses = np.minimum(self.shapes, averages.others(self.shapes))[:-1]
        risks = self.weights * masses
        return float(risks.sum() ** 2 / np.sum(risks**2 / masses) * min(self.n / self.total, 1))

    def draw(self, chunk: Chunk) -> tuple[Floats, Floats]:
        rng = chunk.rng("data")
        truths = rng.dirichlet(self.shapes, chunk.size)
        means = rng.multinomial(self.n, truths) / self.n
        return truths[:, : self.columns], means[:, : self.columns]

    def samples(self, means: Floats, rng: np.random.Generator) -> Floats:
        # Category k takes the observations whose random ranks fall in its share of 0, …, n − 1.
        counts = np.rint(self.n * means)[:, None]
        ends = counts.cumsum(axis=-1)
        ranks = rng.permuted(np.tile(np.arange(self.n), (len(means), 1)), axis=1)[:, :, None]
        chosen: Floats = ((ends - counts <= ranks) & (ranks < ends)).astype(float)
        return chosen

    def posterior_mean(self, means: Floats) -> Floats:
        return (self.shapes[: self.columns] + self.n * means) / (self.total + self.n)

    def bayes_risk(self) -> float:
        variances = self.shapes * averages.others(self.shapes) / self.total**2 / (self.total + 1)
        return float(self.weights @ variances[:-1]) * self.total / (self.total + self.n)

    def van_trees(self) -> float:
        require_vanishing(self.shapes)
        reciprocals = (self.total - 1) / (self.shapes - 1)  # The prior means of 1/θ.
        if self.shapes.min() <= 2:
            return 0.0  # The prior's information is infinite.
        return self.van_trees_from(
            fisher_info=np.diag(reciprocals[:-1]) + reciprocals[-1],
            prior_info=inequalities.dirichlet_information(self.shapes),
        )

    def van_trees_natural(self) -> float:
        # In log-odds, the information and the target's Jacobian are both diag θ − θθᵀ, and the
        # prior's score is shapes − total·θ. Odds against the likeliest category are best scaled.
        spread = -np.outer(self.shapes, self.shapes)
        np.fill_diagonal(spread, self.shapes * averages.others(self.shapes))
        spread /= self.total * (self.total + 1)
        odds = np.delete(np.arange(len(self.shapes)), self.shapes.argmax())
        information = spread[np.ix_(odds, odds)]
        return self.van_trees_from(
            fisher_info=information, prior_info=self.total * information, jacobian=spread[:-1, odds]
        )

    def ghosh_matrix(self) -> float:
        require_vanishing(self.shapes)
        return float(self.weights @ averages.inverse_information(self.shapes, self.n)[:-1])

    def ghosh_trace(self) -> float:
        if len(self.weights) == 1:
            return self.ghosh_matrix()
        require_vanishing(self.shapes)
        costs = np.append(1 / self.weights, math.fsum(1 / self.weights))
        return len(self.weights) ** 2 * averages.inverse_trace(self.shapes, self.n, costs)


def dirichlet_multinomial(settings: Settings) -> ConjugateFamily:
    """An observation is a row of K indicators."""
    if len(shapes := settings[SHAPES]) < 2:
        raise InvalidCell("shapes has one entry. Give one for each of two or more categories.")
    return DirichletMultinomial(settings, shapes, len(shapes), shapes=shapes)


def beta_binomial(settings: Settings) -> ConjugateFamily:
    """An observation is 1 with probability θ and otherwise 0, and θ is from Beta(a, b)."""
    a, b = settings[A], settings[B]
    return DirichletMultinomial(settings, np.array([a, b]), 1, a=a, b=b)
