"""Estimate the mean θ of a conjugate family, under its prior and a weighted squared error."""

import math
from collections.abc import Callable

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported, unknown
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Bound, Columns, Method, Optimal, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.conjugate.dirichlet import BetaBinomial, DirichletMultinomial
from simlab.problems.conjugate.family import Family, Refused, as_column
from simlab.problems.conjugate.gamma import GammaPoisson
from simlab.problems.conjugate.normal import NormalNormal
from simlab.problems.users import UserEstimator, in_blocks, sufficient_route

TRUTH = "prior"

FAMILIES: dict[str, Callable[[Settings], Family]] = {
    "normal_normal": NormalNormal,
    "beta_binomial": BetaBinomial,
    "dirichlet_multinomial": DirichletMultinomial,
    "gamma_poisson": GammaPoisson,
}

# The built-in estimators, from the sample means.
RULES: dict[str, Callable[[Family, Floats], Floats]] = {
    "mle": lambda family, means: means,
    "bayes": lambda family, means: family.posterior_mean(means),
}
# How many of the draws that carry the risk a row must expect to meet.
_RARE_DRAWS = 100


class Conjugate(Problem):
    """Every risk is averaged over the prior, so every bound is compared with every estimator."""

    reference = "mle"
    vector_keys = ("prior_sds", "shapes", "weights")

    def __init__(self, settings: Settings) -> None:
        name = settings.choice("family", FAMILIES, "normal_normal")
        self.family = FAMILIES[name](settings)
        given = {"family": name, "n": self.family.n, **self.family.prior}
        self.law = {key: as_column(value) for key, value in given.items()}
        self.parameters = dict(self.law)
        if (self.family.weights != 1).any():
            self.parameters["weights"] = as_column(self.family.weights)

    def bounds(self) -> list[Bound]:
        computations = {
            "van_trees": self.family.van_trees,
            "van_trees_natural": self.family.van_trees_natural,
            "ghosh_matrix": self.family.ghosh_matrix,
            "ghosh_weighted" if "weights" in self.parameters else "ghosh_trace": (
                self.family.ghosh_trace
            ),
        }
        return [_bound(name, compute) for name, compute in computations.items()]

    def optimal(self) -> Optimal:
        risk = self.family.bayes_risk()
        return Optimal(risk, risk, (TRUTH,))

    def default_estimators(self) -> list[str]:
        return list(RULES)

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        family = self.family
        estimator = self._users(method) if method.code else self._built_in(method)
        min_reps = max(128, math.ceil(_RARE_DRAWS / family.rarity))
        if min_reps > 10**6:
            raise Unsupported(
                f"the risk lies in about one draw in {1 / family.rarity:.0e}, which a simulation "
                "would miss; the optimal risk and the bounds are exact"
            )

        def run(chunk: Chunk) -> Columns:
            truths, means = chunk.shared(
                "draws", lambda: family.draw(chunk.size, chunk.rng("data"))
            )
            errors = (estimator(means, chunk) - truths)[:, : len(family.weights)]
            return {"loss": errors**2 @ family.weights}

        sample_size = family.n * family.columns if method.code else 0
        best_route = sufficient_route(["conjugate", self.law], sample_size)
        return Simulation(
            route or best_route,
            truths=(TRUTH,),
            run=run,
            seconds=2e-7 * family.columns + (2e-5 + 3e-8 * sample_size if method.code else 0),
            memory=48 * (sample_size + family.columns * best_route.largest_chunk),
            ceiling=family.ceiling,
            min_reps=min_reps,
        )

    def _built_in(self, method: Method) -> Callable[[Floats, Chunk], Floats]:
        if method.name not in RULES:
            raise unknown("estimator", method.name, RULES, "your own as module:function")
        method.settings()
        return lambda means, chunk: RULES[method.name](self.family, means)

    def _users(self, method: Method) -> Callable[[Floats, Chunk], Floats]:
        family = self.family
        shapes = [(1,), ()] if family.columns == 1 else [(family.columns,)]
        user = UserEstimator(method, ["X"], {"n": family.n, **family.prior}, shapes)

        def estimator(means: Floats, chunk: Chunk) -> Floats:
            def samples(positions: slice, rng: np.random.Generator) -> Floats:
                rows = family.samples(means[positions], rng)
                return rows[:, :, 0] if family.columns == 1 else rows

            return user.estimates(chunk, in_blocks(chunk, family.n * family.columns, samples))

        return estimator


def _bound(name: str, compute: Callable[[], float]) -> Bound:
    try:
        value = compute()
    except Refused as refusal:
        return Bound.refused(name, str(refusal), "bayes")
    detail = "" if value else "the information is infinite"
    return Bound(name, value, "bayes", covers=(TRUTH,), detail=detail)
