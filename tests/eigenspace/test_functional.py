"""Wahl §3.3.1: the bound, the Bayes risk and the estimators of ⟨u_i, α⟩."""

import numpy as np
import pytest
from scipy import integrate, linalg, stats

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.base.usercode import UserCode
from simlab.groups.rotations import axis_rotation, generator
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import stream
from simlab.problems.eigenspace.functional.model import FunctionalModel, mean_cosine
from simlab.problems.eigenspace.functional.posterior import AngleLikelihood, posterior
from tests.support import assert_close, assert_mean, mean_and_se, simulate

PLANE = {"values": [2, 1], "direction": [0, 1], "concentration": 4}
SPACE = {"values": [4, 2, 1], "concentration": 3, "n": 50}


def functional(**settings):
    return simlab.problem(model="functional", **{"spectrum": "explicit"} | settings)


def values(problem):
    return {bound.name: bound.value for bound in problem.bounds()}


@pytest.mark.parametrize(("n", "bound", "risk"), [(20, 0.01324, 0.01670), (50, 0.01101, 0.01344)])
def test_reference_values_in_the_plane(n, bound, risk):
    problem = functional(**PLANE, n=n)
    assert values(problem)["van_trees"] == pytest.approx(bound, abs=5e-6)
    assert problem.optimal().lower == problem.optimal().upper == pytest.approx(risk, abs=5e-6)
    columns = simulate(problem, "bayes", 20_000)
    assert_mean(columns["loss"], problem.optimal().lower)
    assert_mean(columns["estimate"], problem.optimal().lower, detects=0.01)


def test_reference_values_in_three_dimensions():
    problem = functional(**SPACE)
    assert values(problem)["van_trees"] == pytest.approx(0.00744, abs=5e-6)
    assert problem.optimal() is None
    assert problem.simulation(Method("bayes")).optimal
    columns = simulate(problem, "bayes", 20_000)
    assert_mean(columns["loss"], 0.00887)
    assert_mean(columns["lower"], 0.00887, 1e-5, detects=0.02)


def test_a1_the_printed_prior_information_gives_a_false_bound():
    problem, k = functional(**PLANE, n=20), 4
    edge = np.pi / (2 * k)
    information = integrate.quad(lambda t: 16 * k**3 * np.sin(k * t) ** 2, -edge, edge)[0]
    assert information / (2 * np.pi) == pytest.approx(4 * k**2)
    printed = np.cos(edge) ** 2 / (10 + k**2)
    assert printed == pytest.approx(0.0328, abs=5e-5)
    assert printed > problem.optimal().upper
    assert values(problem)["cosine"] == pytest.approx(0.01153, abs=5e-6)


def test_a1_the_optimised_bound_holds_only_for_its_own_axis():
    problem = functional(**SPACE)
    vars(problem.model)["axis"] = np.array([0, 1, -1]) / np.sqrt(2)
    assert_mean(simulate(problem, "bayes", 8000)["estimate"], 8.6e-5, 3e-7)
    assert values(problem)["van_trees"] > 80 * 8.6e-5


@pytest.mark.parametrize("c", [1, 30])
def test_equation_3_7_with_the_corrected_constant(c):
    n = 10**12
    problem = functional(values=[4, 2, 1], n=n, concentration=np.pi * n**0.5 / (2 * c))
    limit = sum(1 / 3 / (unit + np.pi**2 / c**2) for unit in (1 / 2, 9 / 4))
    assert n * values(problem)["van_trees"] == pytest.approx(limit, rel=1e-6)


def test_bound_and_estimators_reach_the_local_minimax_limit():
    n = 10**9
    problem = functional(values=[4, 2, 1], d=2, direction=[1, 2, 3], n=n)
    limit = (1 * 2 + 9 * 2) / n
    assert values(problem)["local_limit"] == pytest.approx(limit)
    assert 0.999 * limit < values(problem)["van_trees"] < limit
    for estimator in ("plug_in", "bayes"):
        columns = simulate(problem, estimator, 20_000)
        assert_mean(columns["loss"], limit)
        assert columns["estimate"].mean() == pytest.approx(limit, rel=2e-3)


def test_the_free_concentration_gives_the_largest_bound():
    best = values(functional(values=[4, 2, 1], n=500))["van_trees"]
    others = [
        values(functional(values=[4, 2, 1], n=500, concentration=k))["van_trees"]
        for k in np.geomspace(1, 10, 60)
    ]
    assert max(others) <= best <= 1.001 * max(others)


def test_the_prior_and_its_mean_cosine():
    model, k = functional(**PLANE).model, 4
    angles = model.draw_angles(stream("angles"), 20_000)
    test = stats.kstest(k * angles, lambda x: 0.5 + (x + np.sin(2 * x) / 2) / np.pi)
    assert test.pvalue > 1e-5
    edge = np.pi / (2 * k)
    exact = integrate.quad(lambda t: np.cos(t) * np.cos(k * t) ** 2 / edge, -edge, edge)[0]
    assert mean_cosine(k) == pytest.approx(exact)


def test_equation_3_6_turning_and_the_target_follow_the_exponential():
    model = functional(values=[5, 4, 2, 1], d=2, direction=[1, -2, 3, 0.5], n=7).model
    tangent = sum(model.axis[j] * generator(4, 1, j) for j in (0, 2, 3))
    rotation = linalg.expm(0.7 * tangent)
    np.testing.assert_allclose(model.turn(np.eye(4), np.array(0.7)).T, rotation, atol=1e-14)
    assert model.target(0.7) == pytest.approx(rotation[:, 1] @ model.direction)


def plain_posterior(model: FunctionalModel, rows):
    angles = np.linspace(-model.half_width, model.half_width, 20_001)
    rotations = axis_rotation(model.index, model.axis, angles)
    scatters = np.einsum("tai,ab,tbi->ti", rotations, rows.T @ rows, rotations)
    logs = -scatters @ (1 / model.rows.spectrum.eigenvalues) / 2
    weights = np.exp(logs - logs.max()) * np.cos(model.concentration * angles) ** 2
    targets = rotations[:, :, model.index] @ model.direction
    mean = np.average(targets, weights=weights)
    return mean, np.average((targets - mean) ** 2, weights=weights)


@pytest.mark.parametrize("case", range(12))
def test_the_posterior_is_that_of_the_plain_likelihood(case):
    rng = stream("posterior", case)
    p, n = rng.integers(2, 5), int(10 ** rng.uniform(0, 4))
    eigenvalues = np.sort(rng.lognormal(0, 1.5, p))[::-1]
    model = functional(
        values=list(eigenvalues),
        d=int(rng.integers(1, p + 1)),
        direction=list(rng.normal(size=p)),
        n=n,
        concentration=[1, 1.3, 6][case % 3],
    ).model
    angle = rng.uniform(-1, 1, 1) * model.half_width
    rows = rng.normal(size=(n, p)) * np.sqrt(eigenvalues)
    found = posterior(model, AngleLikelihood.of(model, angle, rows.T[None]))
    mean, variance = plain_posterior(model, model.turn(rows, angle[0]))
    assert found.variance[0] == pytest.approx(variance, rel=1e-5)
    assert found.shift[0] + model.target(angle[0]) == pytest.approx(mean, abs=1e-5 * variance**0.5)


@pytest.mark.parametrize(
    "settings",
    [
        {"values": [3, 1], "n": 1, "concentration": 1},
        {"values": [30, 1], "n": 4, "d": 2},
        {"spectrum": "spiked", "height": 3, "p": 5, "n": 300},
    ],
)
def test_the_exact_bayes_risk_is_the_simulated_one(settings):
    problem = functional(**settings)
    assert_mean(simulate(problem, "bayes", 30_000)["estimate"], problem.optimal().lower)
    assert values(problem)["van_trees"] < problem.optimal().lower


def by_hand(rows, direction, d):
    vector = np.linalg.eigh(rows.T @ rows)[1][:, -d]
    return np.sign(vector[d - 1]) * vector @ direction


def test_a_users_plug_in_sees_the_same_data():
    problem = functional(values=[4, 2, 1], d=2, direction=[1, 2, -1], n=15)
    own = simulate(problem, Method("by_hand", code=UserCode.load(by_hand)), 200)
    np.testing.assert_allclose(own["loss"], simulate(problem, "plug_in", 200)["loss"], atol=1e-10)


def test_the_plug_in_matches_a_plain_simulation_and_its_control_variate_helps():
    problem, rng, reps = functional(values=[9, 3, 1], d=2, n=200), stream("plain"), 30_000
    model = problem.model
    rotations = axis_rotation(1, model.axis, model.draw_angles(rng, reps))
    scatters = stats.wishart(200, np.diag([9, 3, 1])).rvs(reps, random_state=rng)
    vectors = np.linalg.eigh(rotations @ scatters @ rotations.mT)[1][:, :, 1]
    plain = ((vectors * np.sign(vectors[:, 1:2]) - rotations[:, :, 1]) @ model.direction) ** 2
    columns = simulate(problem, "plug_in", reps)
    assert_close(*mean_and_se(columns["estimate"]), *mean_and_se(plain))
    assert columns["estimate"].var() < columns["loss"].var() / 3


@pytest.mark.parametrize(("height", "n"), [(4, 100), (1.5, 64)])
def test_the_band_route_keeps_the_law_of_the_plug_ins_loss(height, n):
    problem = functional(spectrum="spiked", height=height, p=64, n=n, direction=[1, 2, -1])
    dense = problem.simulation(Method("bayes")).route
    assert problem.simulation(Method("plug_in")).route.name == "band"
    quick, plain = simulate(problem, "plug_in", 20_000), simulate(problem, "plug_in", 2500, dense)
    assert stats.ks_2samp(quick["loss"], plain["loss"]).pvalue > 1e-5


def test_the_band_route_reaches_the_local_minimax_limit():
    problem = functional(spectrum="spiked", p=10_000, n=1e12, direction=[1, 2, -1])
    assert_mean(simulate(problem, "plug_in", 20_000)["loss"], 5 * 2e-12)


def test_the_default_run_is_judged():
    verdicts = simlab.run(model="functional", p=5, n_jobs=1, out=None).verdicts
    assert set(verdicts.query("bound == 'van_trees'")["verdict"]) <= {"holds", "tight"}
    assert set(verdicts.query("bound == 'local_limit'")["verdict"]) == {"not_comparable"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"values": [2, 2, 1]}, "not identifiable"),
        ({"values": [2, 1], "direction": [1, 0]}, "must move the target"),
        ({"values": [2, 1], "direction": [1, 2, 3]}, "3 entries"),
        ({"values": [2, 1], "concentration": 0.5}, "at least 1"),
        ({"values": [1e30, 1]}, "lost in rounding"),
        ({"spectrum": "polynomial", "p": "inf"}, "limited to p"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(BadInput, match=words):
        functional(**settings)


def test_a_large_p_has_bounds_but_no_dense_simulation():
    problem = functional(spectrum="spiked", p=50_000)
    assert values(problem)["local_limit"] == pytest.approx(2 / 1000, rel=1e-4)
    with pytest.raises(Unsupported, match="over the limit"):
        problem.simulation(Method("bayes"))


@pytest.mark.parametrize("name", ["plug_in", "bayes"])
def test_a_metric_sees_the_estimate_and_the_truth(name):
    metric = UserCode.load(lambda estimate, truth, n: n * (estimate - truth) ** 2)
    problem = simlab.problem(model="functional", spectrum="polynomial", p=4, n=30)
    columns = simulate(problem, Method(name, metrics=(metric,)), 5)
    np.testing.assert_allclose(columns["metric:<lambda>"], 30 * columns["loss"])
