"""From a cell to a Bayes estimator's simulation: its rule, its sampler and its cost."""

from dataclasses import replace
from functools import partial

import numpy as np

from simlab.base.errors import Unsupported
from simlab.base.limits import memory_budget
from simlab.montecarlo.protocol import Method, Optimal, Route, Simulation
from simlab.problems.eigenspace import draws, plane
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.losses.subspace import Excess, HilbertSchmidt
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.posterior import cost, one_spike
from simlab.problems.eigenspace.posterior.bracket import Bracket
from simlab.problems.eigenspace.posterior.rules import (
    BestProjection,
    LeastExcess,
    PosteriorMean,
    Rule,
)
from simlab.problems.eigenspace.posterior.samplers import MatrixSampler, choose_sampler
from simlab.problems.eigenspace.posterior.solver import Solver
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace
from simlab.problems.eigenspace.rare import needed_tilt, with_rare_losses

MAX_REPLICATE_SECONDS = 120.0
"""The largest estimated cost of one replicate, of which a row takes at least 128."""
MAX_PAIRED_P = 64
"""Up to this p, one spike shares the dense draws of other estimators, as that costs little."""

_SMALL_SECONDS = 6.0


class InvariantSolver(Solver):
    """The Bayes rules for samples of rows and for a noisy matrix."""

    valid = Valid(observations=draws.OBSERVATIONS, priors=(Haar, Trace))

    def simulation(self, method: Method, route: Route | None) -> Simulation:
        planned = simulation(self.loss.model, self.loss, method, route)
        dense = planned.route.address == draws.dense_route(self.loss.model, "").address
        return with_rare_losses(planned, self.loss) if dense else planned

    def pca_on(self, route: Route) -> Simulation | None:
        if route.address != one_spike.route(self.loss.model).address:
            return None
        # For one spike the best projection is PCA.
        return self.simulation(Method("bayes_projection"), route)

    @property
    def gives_optimum(self) -> bool:
        return isinstance(self.loss, HilbertSchmidt | Excess)

    @property
    def is_quick(self) -> bool:
        return is_small(self.loss.model)

    def exact(self) -> Optimal | None:
        return exact_optimal(self.loss.model, self.loss)


def simulation(model: Model, loss: Loss, method: Method, route: Route | None = None) -> Simulation:
    """Plan `bayes` or `bayes_projection`. The parameter `sweeps` fixes the chains' length."""
    settings = method.settings("sweeps")
    sweeps = settings.integer("sweeps", minimum=0, maximum=2**30) if "sweeps" in settings else None
    rule = _rule(model, loss, method.name)
    bracketed = isinstance(loss, HilbertSchmidt | Excess)
    optimal = bracketed and method.name == "bayes"

    exact = bracketed and sweeps is None and _needs_no_chain(model)
    routes = [one_spike.route(model)] if exact else []
    routes.append(draws.dense_route(model, "posterior"))
    route = route or routes[0]
    if all(route.address != own.address for own in routes):
        raise Unsupported(f"it cannot run on the draws of the route {route.name}")
    if route.address == routes[-1].address:
        planned = _with_chains(rule, loss, route, optimal, sweeps)
    else:
        planned = _without_chains(rule, route, optimal)
    traits = ("projection",) if isinstance(rule, BestProjection) else ()
    return replace(
        planned, ceiling=loss.ceiling, traits=traits, optimal=optimal, threads=loss.invariant
    )


def is_small(model: Model) -> bool:
    """Whether the optimal risk takes only a few seconds to find to 1%."""
    if model.p > 2 and needed_tilt(HilbertSchmidt(model)):
        return False  # The samples that carry the risk are rare, and their chains are slow.
    if _needs_no_chain(model):
        seconds = one_spike.seconds(model)
    else:
        seconds = cost.replicate_seconds(choose_sampler(model), model)
    return cost.usual_reps(model) * seconds < _SMALL_SECONDS


def exact_optimal(model: Model, loss: Loss) -> Optimal | None:
    """The minimax risk in two dimensions, for Gaussian data under the Haar prior."""
    if model.p != 2 or model.h is not None or model.df is not None:
        return None
    levels = np.array([0]), np.array([1])
    if isinstance(loss, HilbertSchmidt):
        risk = float(plane.minimax_risks(model, *levels)[0])
        return Optimal(risk, risk, ("haar",))
    if isinstance(loss, Excess):
        # PCA is the best projection here, and misses the gap times half its squared error.
        gap = model.spectrum.values[0] - model.spectrum.values[1]
        risk = float(gap * plane.pca_risks(model, *levels)[0] / 2)
        return Optimal(risk, risk, ("haar",), ("projection",))
    return None


def _needs_no_chain(model: Model) -> bool:
    # Only the dense draws can be tilted towards rare large losses.
    return (
        model.p > MAX_PAIRED_P
        and one_spike.suits(model)
        and needed_tilt(HilbertSchmidt(model)) is None
    )


def _without_chains(rule: Rule, route: Route, optimal: bool) -> Simulation:
    model = rule.model
    seconds, memory = one_spike.seconds(model), one_spike.memory(model)
    _require_affordable(model, seconds, memory)
    if isinstance(rule, PosteriorMean):
        run = partial(one_spike.run, model)
    else:
        miss = -np.diff(model.spectrum.values)[0] if isinstance(rule, LeastExcess) else 2.0
        run = partial(one_spike.run_projection, model, miss, optimal)
    return Simulation(route, ("haar",), run, seconds, memory)


def _with_chains(
    rule: Rule, loss: Loss, route: Route, optimal: bool, sweeps: int | None
) -> Simulation:
    model, sampler = rule.model, choose_sampler(rule.model)
    seconds, memory = cost.replicate_seconds(sampler, model, sweeps), 3 * draws.dense_memory(model)
    _require_affordable(model, seconds, memory)
    draws.require_range(model)
    if model.df is not None:
        draws.require_rows(model)
    if model.sigma is not None and model.sigma < 1e-13 * np.ptp(model.spectrum.values):
        raise Unsupported(
            f"sigma = {model.sigma:g} is under 1e-13 of the eigenvalues' range, so double "
            "precision cannot start a chain at the truth; raise sigma"
        )
    if sampler is MatrixSampler and isinstance(rule, BestProjection):
        _require_resolvable(model)

    bracket = Bracket(rule, sampler(model, rule.weights))
    if isinstance(loss, HilbertSchmidt | Excess):
        run = partial(bracket.run, ends=optimal)
    else:
        run = partial(bracket.run_with, loss)
    pilot_size = min(route.largest_chunk, max(4, min(128, int(0.15 / seconds))))
    tune = partial(bracket.tune, size=pilot_size, sweeps=sweeps)
    return Simulation(
        route,
        (model.prior.name,),
        run,
        seconds,
        memory,
        tune=tune,
        tunes_to_precision=sweeps is None,
    )


def _rule(model: Model, loss: Loss, name: str) -> Rule:
    if isinstance(loss, Excess):
        return LeastExcess(model)
    return PosteriorMean(model) if name == "bayes" else BestProjection(model)


def _require_affordable(model: Model, seconds: float, memory: float) -> None:
    if seconds > MAX_REPLICATE_SECONDS:
        raise Unsupported(
            f"one replicate would take about {seconds:.3g} s, over the limit of "
            f"{MAX_REPLICATE_SECONDS:.0f} s; lower p, or `sweeps` if you set it"
        )
    if memory > memory_budget():
        raise Unsupported(f"p = {model.p} needs {memory / 2**30:,.0f} GiB of memory; lower p")


def _require_resolvable(model: Model) -> None:
    """A full matrix's eigenvectors are found to 1e-16, which must be far below their error."""
    above = np.flatnonzero(np.diff(model.in_target))
    if model.information(above, above + 1).min() > 1e24:
        raise Unsupported(
            "the best projection errs by under 1e-12 radians here, which double precision cannot "
            "resolve with the trace prior or t rows; use Gaussian data under the Haar prior"
        )
