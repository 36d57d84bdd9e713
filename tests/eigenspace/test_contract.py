"""Everything that opts in, against the plain route, on every combination of parts that it accepts.

Parts are found by their `example`, so a new part, shortcut, solver or bound needs no test here.
"""

import itertools

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.risk import risk_column
from simlab.montecarlo.verdicts import Risk, comparable
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.features import found_in
from simlab.problems.eigenspace.model.parts import Observation
from simlab.problems.eigenspace.routes.plain import Trial
from simlab.problems.eigenspace.routes.shortcuts import band, lazy
from simlab.problems.eigenspace.routes.shortcuts.shortcut import Shortcut
from tests.support import SIGMAS, assert_close, mean_and_se, replicates

pytestmark = pytest.mark.slow

ALPHA = 1e-6
SPECTRUM = {"spikes": [9, 5], "noise": 1, "d": 2}


class Definition(Trial):
    """The plain route with no use of equivariance: the data are always turned by a real U."""

    aligned = False


def examples(folder, kind):
    return [dict(part.example) for part in found_in(folder, kind) if part.example]


def combinations(**fixed):
    """The valid cells of every observation, prior, target and loss."""
    losses = [
        {"loss": name} | ({} if target == "subspace" else {"target": target})
        for target, name in choices.LOSSES
    ]
    priors = [dict(kind.example) for kind in choices.PRIORS.values()]
    for parts in itertools.product(examples("model.observations", Observation), priors, losses):
        settings = fixed | parts[0] | parts[1] | parts[2]
        try:
            yield settings, simlab.problem(**settings)
        except BadInput:
            continue


def covering(cases):
    """Enough of the cases that every two parts which can meet do meet in one of them."""
    met = set()
    for label, settings, *rest in cases:
        pairs = set(itertools.combinations([label, *map(str, settings.items())], 2))
        if not pairs <= met:
            met |= pairs
            shown = " ".join(f"{k}={v}" for k, v in settings.items() if k not in SPECTRUM)
            yield pytest.param(settings, *rest, id=f"{label} {shown}")


def plain_losses(problem, name, reps):
    estimator = choices.estimator_for(Method(name), problem.loss, problem.known)
    return replicates(Definition(estimator, problem.model.prior).simulation(), reps)["loss"]


def assert_same_law(simulation, problem, name):
    trial = plain_losses(problem, name, 300)
    reps = max(2000, int(24_000 * trial.var() / trial.mean() ** 2))  # Enough to show 5%.
    reps *= 3 if problem.model.observation.clean.has_t_rows else 1  # The trial misses their tail.
    quick, plain = replicates(simulation, reps), plain_losses(problem, name, reps)
    assert stats.ks_2samp(quick["loss"], plain, method="asymp").pvalue > ALPHA
    assert_close(*mean_and_se(risk_column(quick)), *mean_and_se(plain))


SHORTCUTS = [
    (kind.__name__, settings, kind)
    for settings, problem in combinations(**SPECTRUM, p=24)
    for kind in found_in("routes.shortcuts", Shortcut)
    if problem.loss.fits(kind.valid) and settings["prior"] == "haar"
]


@pytest.mark.parametrize(("settings", "kind"), list(covering(SHORTCUTS)))
def test_a_shortcut_has_the_law_of_the_plain_route(settings, kind, monkeypatch):
    for module in (band, lazy):
        monkeypatch.setattr(module, "_LEAST_P", 0)
    problem = simlab.problem(**settings)
    assert_same_law(kind.plan(problem.loss, None).simulation(()), problem, "pca")


SMALL = list(combinations(**SPECTRUM, p=6))


# Without symmetry, the route that is chosen is the plain one itself.
SYMMETRIC = [("pca", settings) for settings, problem in SMALL if problem.loss.is_symmetric]


@pytest.mark.parametrize("settings", list(covering(SYMMETRIC)))
def test_the_route_that_is_chosen_has_the_law_of_the_plain_route(settings):
    problem = simlab.problem(**settings)
    try:
        simulation = problem.simulation(Method("pca"))
    except Unsupported as reason:
        pytest.skip(str(reason))
    assert_same_law(simulation, problem, "pca")


SOLVED = [("bayes", s) for s, problem in SMALL if problem.solver and problem.solver.gives_optimum]


@pytest.mark.parametrize("settings", list(covering(SOLVED)))
def test_bounds_lie_below_the_bayes_risk_and_that_below_the_plain_estimate(settings):
    problem = simlab.problem(**settings)
    # The upper end is some estimator's risk, and so is valid however short the chains are.
    simulation = problem.simulation(Method("bayes", {"sweeps": 32}))
    upper, se = mean_and_se(replicates(simulation, 300)["upper"])
    risk = Risk(upper, upper, simulation.truths, simulation.traits)
    bounds = [
        b
        for b in problem.bounds_with(False)
        if b.established and comparable(risk, b.covers, b.needs)
    ]
    assert upper / 10 < max(bound.value for bound in bounds) < upper + SIGMAS * se
    plain, plain_se = mean_and_se(plain_losses(problem, "pca", 1000))
    assert upper < plain + SIGMAS * np.hypot(se, plain_se)
