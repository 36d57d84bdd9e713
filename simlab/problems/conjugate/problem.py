"""Estimate the mean θ of a conjugate family, under its prior and a weighted squared error."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported, unknown
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import find_bound
from simlab.montecarlo.protocol import Bound, Columns, Method, Optimal, Problem, Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.columns import as_column
from simlab.problems.conjugate import dirichlet, gamma, normal
from simlab.problems.conjugate.family import WEIGHTS, Family, N
from simlab.problems.users import in_blocks, sufficient_route
from simlab.users.estimator import Extras, UserEstimator
from simlab.users.measures import metric_columns

TRUTH = "prior"

FAMILIES: dict[str, Callable[[Settings], Family]] = {
    "normal_normal": normal.NormalNormal,
    "beta_binomial": dirichlet.BetaBinomial,
    "dirichlet_multinomial": dirichlet.DirichletMultinomial,
    "gamma_poisson": gamma.GammaPoisson,
}
FAMILY = Setting.choice("family", "normal_normal", "The prior and the model.", options=FAMILIES)

# The built-in estimators, from the sample means.
RULES: dict[str, Callable[[Family, Floats], Floats]] = {
    "mle": lambda family, means: means,
    "bayes": lambda family, means: family.posterior_mean(means),
}
# How many of the draws that carry the risk a row must expect to meet.
_RARE_DRAWS = 100


class Conjugate(Problem):
    """Estimate the mean of a conjugate family, whose Bayes risk is known exactly."""

    reference = "mle"
    declared = (
        *(FAMILY, N, WEIGHTS),
        *(normal.P, normal.SIGMA, normal.CORRELATION, normal.PRIOR_SD, normal.PRIOR_SDS),
        *(dirichlet.A, dirichlet.B, dirichlet.SHAPES, gamma.SHAPE, gamma.RATE),
    )

    def __init__(self, settings: Settings) -> None:
        name = settings[FAMILY]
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
        family, offered = self.family, {"n": self.family.n, **self.family.prior}
        shapes = [(1,), ()] if family.columns == 1 else [(family.columns,)]
        user = method.code and UserEstimator(method, ["X"], offered, shapes)
        if not user:
            if method.name not in RULES:
                raise unknown("estimator", method.name, RULES, "your own as module:function")
            method.settings()
        min_reps = max(128, math.ceil(_RARE_DRAWS / family.rarity))
        if min_reps > 10**6:
            raise Unsupported(
                f"the risk lies in about one draw in {1 / family.rarity:.0e}, which a simulation "
                "would miss; the optimal risk and the bounds are exact"
            )
        sample_size = family.n * family.columns if user else 0
        # Users' code gets a single column without its axis.
        shown = 0 if family.columns == 1 else slice(None)

        def run(chunk: Chunk) -> Columns:
            truths, means = chunk.shared(
                "draws", lambda: family.draw(chunk.size, chunk.rng("data"))
            )
            extras: list[Extras] = []
            if user:
                samples = in_blocks(
                    chunk, sample_size, lambda at, rng: family.samples(means[at], rng)[..., shown]
                )
                outputs, extras = user.outputs(chunk, samples)
                estimates = np.array(outputs)
            else:
                estimates = RULES[method.name](family, means)
            metrics = metric_columns(
                method.metrics,
                chunk,
                lambda at: (estimates[at, shown], truths[at, shown]),
                offered,
                extras,
            )
            errors = (estimates - truths)[:, : len(family.weights)]
            return {"loss": errors**2 @ family.weights} | metrics

        best_route = sufficient_route(["conjugate", self.law], sample_size)
        return Simulation(
            route or best_route,
            truths=(TRUTH,),
            run=run,
            seconds=2e-7 * family.columns
            + 2e-5 * bool(user or method.metrics)
            + 3e-8 * sample_size,
            memory=48 * (sample_size + family.columns * best_route.largest_chunk),
            ceiling=family.ceiling,
            min_reps=min_reps,
        )


def _bound(name: str, compute: Callable[[], float]) -> Bound:
    bound = find_bound(name, compute, "bayes", (TRUTH,))
    return bound if bound.value else replace(bound, detail="the information is infinite")
