"""Gamma–Poisson: n counts of mean θ, with θ from a gamma prior."""

import math

import numpy as np

from simlab import inequalities
from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.streams import Chunk
from simlab.problems.classical.conjugate.family import POSITIVE, ConjugateFamily, require_vanishing

SHAPE = Setting.number("shape", 3, "The prior's shape.", when="family=gamma_poisson", **POSITIVE)
RATE = Setting.number("rate", 1, "The prior's rate.", when="family=gamma_poisson", **POSITIVE)

# NumPy's Poisson draws lose their variance to rounding not far above this.
_LARGEST_COUNT = 1e13


class GammaPoisson(ConjugateFamily):
    def __init__(self, settings: Settings) -> None:
        self.shape, self.rate = settings[SHAPE], settings[RATE]
        super().__init__(settings, 1, shape=self.shape, rate=self.rate)
        self.mean = self.shape / self.rate
        if (total := self.n * (self.shape + 3) / self.rate) > _LARGEST_COUNT:
            raise InvalidCell(
                f"The counts would add up to about {total:.3g}, and the limit is "
                f"{_LARGEST_COUNT:g}. Lower n, or raise rate."
            )

    @property
    def rarity(self) -> float:
        return min(self.shape, self.n * self.mean)

    def draw(self, chunk: Chunk) -> tuple[Floats, Floats]:
        rng = chunk.rng("data")
        truths = rng.gamma(self.shape, 1 / self.rate, (chunk.size, 1))
        return truths, rng.poisson(self.n * truths) / self.n

    def samples(self, means: Floats, rng: np.random.Generator) -> Floats:
        totals = np.rint(self.n * means[:, 0]).astype(int)
        return rng.multinomial(totals, np.full(self.n, 1 / self.n))[:, :, None].astype(float)

    def posterior_mean(self, means: Floats) -> Floats:
        return (self.shape + self.n * means) / (self.rate + self.n)

    def bayes_risk(self) -> float:
        return float(self.weights[0] * self.mean / (self.rate + self.n))

    def van_trees(self) -> float:
        require_vanishing(self.shape)
        return self.van_trees_from(
            fisher_info=self.rate / (self.shape - 1),  # The prior mean of 1/θ.
            prior_info=inequalities.gamma_information(shape=self.shape, rate=self.rate),
        )

    def van_trees_natural(self) -> float:
        # In log θ, the information and the target's slope are θ, and the score is shape − rate·θ.
        return self.van_trees_from(fisher_info=self.mean, prior_info=self.shape, jacobian=self.mean)

    def ghosh_matrix(self) -> float:
        require_vanishing(self.shape)
        # The bound is (shape + total − 2)₊ / (rate + n)², and only a total of 0 can be cut.
        some = -math.expm1(-self.shape * math.log1p(self.n / self.rate))
        excess = self.n * self.mean + (self.shape - 2) * (1 if self.shape > 2 else some)
        return float(self.weights[0] * excess / (self.rate + self.n) ** 2)
