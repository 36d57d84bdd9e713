"""Estimate the mean θ of a conjugate family, under its prior and a weighted squared error."""

from collections.abc import Callable
from dataclasses import replace

from simlab.base.settings import Setting, Settings
from simlab.montecarlo.bounding import find_bound
from simlab.montecarlo.protocol import Bound, BuiltIn, Method, Optimal, Problem, Route, Simulation
from simlab.problems.classical.conjugate import dirichlet, gamma, normal
from simlab.problems.classical.conjugate.family import WEIGHTS, ConjugateFamily, N
from simlab.problems.classical.means import Rule
from simlab.problems.columns import as_column
from simlab.problems.fits import reps_to_meet

TRUTH = "prior"

FAMILIES: dict[str, Callable[[Settings], ConjugateFamily]] = {
    "normal_normal": normal.NormalNormal,
    "beta_binomial": dirichlet.beta_binomial,
    "dirichlet_multinomial": dirichlet.dirichlet_multinomial,
    "gamma_poisson": gamma.GammaPoisson,
}
FAMILY = Setting.choice("family", "normal_normal", "The prior and the model.", options=FAMILIES)
# Each built-in estimator, with its rule in a family.
_ESTIMATORS: dict[str, tuple[BuiltIn, Callable[[ConjugateFamily], Rule]]] = {
    "mle": (BuiltIn("The sample mean."), lambda _: lambda means: means),
    "bayes": (BuiltIn("The posterior mean."), lambda family: family.posterior_mean),
}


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
        given = {"family": name, **self.family.offered}
        self.law = {key: as_column(value) for key, value in given.items()}
        self.parameters = dict(self.law)
        if (self.family.weights != 1).any():
            self.parameters["weights"] = as_column(self.family.weights)

    def bounds(self) -> list[Bound]:
        family = self.family
        trace = "ghosh_weighted" if "weights" in self.parameters else "ghosh_trace"
        return [
            _bound("van_trees", family.van_trees),
            _bound("van_trees_natural", family.van_trees_natural),
            _bound("ghosh_matrix", family.ghosh_matrix),
            _bound(trace, family.ghosh_trace),
        ]

    def optimal(self) -> Optimal:
        risk = self.family.bayes_risk()
        return Optimal(risk, risk, (TRUTH,))

    def default_estimators(self) -> list[str]:
        return list(_ESTIMATORS)

    def built_in(self) -> dict[str, BuiltIn]:
        return {name: listed for name, (listed, _) in _ESTIMATORS.items()}

    def simulation(self, method: Method, route: Route | None = None) -> Simulation:
        family, law = self.family, ["conjugate", self.law]
        rules = {name: rule_in(family) for name, (_, rule_in) in _ESTIMATORS.items()}
        planned = family.plan(method, rules, route, law, truths=(TRUTH,), ceiling=family.ceiling)
        min_reps = reps_to_meet(family.rarity, "the optimal risk and the bounds are exact")
        return replace(planned, min_reps=max(min_reps, planned.min_reps))


def _bound(name: str, compute: Callable[[], float]) -> Bound:
    bound = find_bound(name, compute, "bayes", (TRUTH,))
    return bound if bound.value else replace(bound, detail="the information is infinite")
