"""From a cell to a Bayes estimator's simulation: its rule, its sampler and its cost."""

import math
from functools import partial

import numpy as np

from simlab.base.errors import Unsupported
from simlab.base.limits import memory_budget
from simlab.montecarlo.protocol import Method, Optimal, Route, Simulation
from simlab.problems.eigenspace import draws, plane
from simlab.problems.eigenspace.losses import Loss
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.posterior.bracket import Bracket
from simlab.problems.eigenspace.posterior.rules import (
    BestProjection,
    LeastExcess,
    PosteriorMean,
    Rule,
)
from simlab.problems.eigenspace.posterior.samplers import Sampler, choose_sampler

NAMES = ("bayes", "bayes_projection")
MAX_REPLICATE_SECONDS = 120.0
"""The largest estimated cost of one replicate, of which a row takes at least 128."""

_SMALL_SECONDS = 5.0
_USUAL_SWEEPS = 16


def simulation(model: Model, loss: Loss, method: Method, route: Route | None = None) -> Simulation:
    """Plan `bayes` or `bayes_projection`. The parameter `sweeps` fixes the chains' length."""
    settings = method.settings("sweeps")
    sweeps = settings.integer("sweeps", minimum=0, maximum=2**30) if "sweeps" in settings else None
    rule = _rule(model, loss, method.name)
    sampler = choose_sampler(model)(model, rule.weights)
    seconds = _seconds(sampler, _USUAL_SWEEPS if sweeps is None else sweeps)
    dense = draws.dense_route(model, "posterior")
    if route is not None and route.address != dense.address:
        raise Unsupported(f"it cannot run on the draws of the route {route.name}")
    memory = 3 * draws.dense_memory(model)
    _require_feasible(model, seconds, memory)

    bracket = Bracket(rule, sampler)
    pilot_size = min(dense.largest_chunk, max(8, min(256, int(0.04 / seconds))))
    bracketed = loss.name in ("hs", "excess") and loss.invariant
    return Simulation(
        route or dense,
        (model.prior,),
        bracket.run if bracketed else partial(bracket.run_with, loss),
        seconds=seconds,
        memory=memory,
        ceiling=loss.ceiling,
        traits=("projection",) if isinstance(rule, BestProjection) else (),
        optimal=bracketed and method.name == "bayes",
        tune=partial(bracket.tune, size=pilot_size, sweeps=sweeps),
        tunes_to_precision=sweeps is None,
        threads=loss.invariant,
    )


def is_small(model: Model) -> bool:
    """Whether the optimal risk takes only a few seconds to find to 1%."""
    if model.p > 1000:
        return False
    sampler = choose_sampler(model)(model, np.zeros(model.p))
    return 1000 * _seconds(sampler, _USUAL_SWEEPS) < _SMALL_SECONDS


def exact_optimal(model: Model, loss: Loss) -> Optimal | None:
    """The minimax risk in two dimensions, for Gaussian data under the Haar prior."""
    if model.p != 2 or model.h is not None or model.df is not None or not loss.invariant:
        return None
    levels = np.array([0]), np.array([1])
    if loss.name == "hs":
        risk = float(plane.minimax_risks(model, *levels)[0])
        return Optimal(risk, risk, ("haar",))
    if loss.name == "excess":
        # PCA is the best projection here, and misses the gap times half its squared error.
        gap = model.spectrum.values[0] - model.spectrum.values[1]
        risk = float(gap * plane.pca_risks(model, *levels)[0] / 2)
        return Optimal(risk, risk, ("haar",), ("projection",))
    return None


def _rule(model: Model, loss: Loss, name: str) -> Rule:
    if loss.name == "excess" and loss.invariant:
        return LeastExcess(model)
    return PosteriorMean(model) if name == "bayes" else BestProjection(model)


def _seconds(sampler: Sampler, sweeps: int) -> float:
    """One replicate: a decomposition, two chains and a burn-in."""
    p = sampler.model.p
    decomposition = 1e-7 * p**2 + 1.5e-10 * p**3
    return decomposition + 2 * sampler.seconds(sweeps) + sampler.seconds(math.ceil(sweeps / 4))


def _require_feasible(model: Model, seconds: float, memory: float) -> None:
    if seconds > MAX_REPLICATE_SECONDS:
        raise Unsupported(
            f"one replicate would take about {seconds:,.0f} s, over the limit of "
            f"{MAX_REPLICATE_SECONDS:.0f} s; lower p"
        )
    if memory > memory_budget():
        raise Unsupported(f"p = {model.p} needs {memory / 2**30:,.0f} GiB of matrices; lower p")
    draws.require_range(model)
    if model.df is not None:
        draws.require_rows(model)
