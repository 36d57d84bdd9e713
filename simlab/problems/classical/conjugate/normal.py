"""Normal–normal: n rows from N(θ, Σ), with θ from N(0, Λ). Van Trees and Ghosh are attained."""

from functools import cached_property
from typing import Any

import numpy as np

from simlab import inequalities
from simlab.base.arrays import Floats
from simlab.base.errors import InvalidCell
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.streams import Chunk
from simlab.problems.classical.conjugate.family import MAX_COORDINATES, POSITIVE, ConjugateFamily
from simlab.problems.classical.means import recentred

_WHEN = "family=normal_normal"
P = Setting.integer("p", 1, "The number of coordinates.", maximum=MAX_COORDINATES, when=_WHEN)
SIGMA = Setting.number("sigma", 1, "The noise's standard deviation.", when=_WHEN, **POSITIVE)
CORRELATION = Setting.number(
    "correlation", 0, "The correlation between noise coordinates.", when=_WHEN
)
PRIOR_SD = Setting.number("prior_sd", 1, "The prior's standard deviation.", when=_WHEN, **POSITIVE)
PRIOR_SDS = Setting.numbers(
    "prior_sds",
    None,
    "A prior standard deviation for each coordinate, in place of `p` and `prior_sd`.",
    when=_WHEN,
    **POSITIVE,
)


class NormalNormal(ConjugateFamily):
    """Σ has variance σ² and one `correlation` throughout. Λ is diagonal."""

    def __init__(self, settings: Settings) -> None:
        prior: dict[str, Any]
        if PRIOR_SDS in settings:
            self.scales = settings[PRIOR_SDS]
            prior = {"prior_sds": self.scales}
        else:
            self.scales = np.full(settings[P], settings[PRIOR_SD])
            prior = {"prior_sd": settings[PRIOR_SD]}
        p = self.columns = len(self.scales)
        self.sigma, self.correlation = settings[SIGMA], settings[CORRELATION] if p > 1 else 0.0
        correlated = {"correlation": self.correlation} if p > 1 else {}
        super().__init__(settings, p, **prior, p=p, sigma=self.sigma, **correlated)
        if min(1 - self.correlation, 1 + (p - 1) * self.correlation) < 1e-6:
            raise InvalidCell(
                f"correlation={self.correlation:g} makes the covariance singular at p={p}. "
                f"Keep it strictly between {-1 / (p - 1):g} and 1."
            )
        if self.scales.max() * self.n**0.5 > 1e12 * self.sigma:
            raise InvalidCell(
                f"A prior sd of {self.scales.max():g} is over 1e12 standard errors, so rounding "
                "would swallow the noise. Lower it."
            )

    @cached_property
    def covariance(self) -> Floats:
        return self.sigma**2 * ((1 - self.correlation) * np.eye(self.columns) + self.correlation)

    @cached_property
    def information(self) -> Floats:
        """The posterior's information, which does not depend on the data."""
        return inequalities.normal_information(
            covariance=self.covariance, prior_covariance=np.diag(self.scales**2), n=self.n
        )

    @cached_property
    def gain(self) -> Floats:
        """Λ(Λ + Σ/n)⁻¹, which takes the sample mean to the posterior mean."""
        prior = np.diag(self.scales**2)
        return np.linalg.solve(prior + self.covariance / self.n, prior).T.astype(float)

    def draw(self, chunk: Chunk) -> tuple[Floats, Floats]:
        rng = chunk.rng("data")
        truths = self.scales * rng.standard_normal((chunk.size, self.columns))
        return truths, truths + self._noise(rng, chunk.size) / self.n**0.5

    def samples(self, means: Floats, rng: np.random.Generator) -> Floats:
        return recentred(self._noise(rng, len(means), self.n), means)

    def posterior_mean(self, means: Floats) -> Floats:
        return means @ self.gain.T

    def bayes_risk(self) -> float:
        return self.weighted_trace(self.gain @ self.covariance / self.n)

    def van_trees(self) -> float:
        precision = np.linalg.inv(self.covariance)
        return self.van_trees_from(fisher_info=precision, prior_info=np.diag(self.scales**-2))

    def van_trees_natural(self) -> float:
        return self.van_trees()  # The natural parameter is linear in θ.

    def ghosh_matrix(self) -> float:
        return self.weighted_trace(inequalities.ghosh_matrix(information=self.information))

    def ghosh_trace(self) -> float:
        weight = np.diag(1 / self.weights)
        return inequalities.ghosh_weighted(information=self.information, weight=weight)

    def _noise(self, rng: np.random.Generator, *shape: int) -> Floats:
        """Rows from N(0, Σ), whose eigenspaces are the constant vectors and the rest."""
        white = rng.standard_normal((*shape, self.columns))
        common = white.mean(axis=-1, keepdims=True)
        along, across = 1 + (self.columns - 1) * self.correlation, 1 - self.correlation
        noise: Floats = self.sigma * (along**0.5 * common + across**0.5 * (white - common))
        return noise
