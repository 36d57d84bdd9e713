"""The worst case over the whole class of densities, and the bracket for the minimax risk."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import simlab
from simlab.base.errors import Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, stream
from simlab.problems.curves.density import ceilings, draws, estimators, kde, pinsker, shapes, zigzag
from simlab.problems.curves.density.model import DensityModel
from simlab.problems.univariate import quadrature
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate

HIGHEST = (math.sqrt(10) - 1) / 2
"""The cone M − |x − 1/2| has the mass M²/2 + M/2 − 1/8 on [−1, 1]."""


def density(**settings):
    return simlab.problem(model="density", **settings)


def random_model(case, loss, most=12):
    rng = stream("density classes", case)
    smoothness = [1, rng.uniform(0.1, 1), 2, rng.uniform(1, 3), rng.uniform(3, 6), 6][case % 6]
    n, holder = int(10 ** rng.uniform(0, most)), 10 ** rng.uniform(-2, 2)
    return DensityModel(n, smoothness, holder, loss)


def assert_in_class(curve):
    """By SciPy's own integral and derivative, on points that are mostly no knots."""
    model, knots = curve.model, curve.splines.knots
    spline = curve.splines.function(curve.coefficients)
    assert spline.integrate(-1, 1) == pytest.approx(1, abs=1e-9)
    some = knots[:: 1 + len(knots) // 200]
    x = np.unique(np.r_[some, (some[1:] + 2 * some[:-1]) / 3, stream("x").uniform(-1, 1, 50)])
    assert spline(x).min() >= -1e-12
    derivative = spline(x, model.order - 1)
    allowed = model.holder * np.abs(x - x[:, None]) ** (model.smoothness - model.order + 1)
    assert (np.abs(derivative - derivative[:, None]) <= allowed * (1 + 1e-6) + 1e-14).all(), curve


def kde_risk_in_l2(curve, bandwidth):
    """By brute force."""
    places, weights = quadrature(np.linspace(-1, 1, 31), 3)
    y, masses = quadrature(np.linspace(-1, 1, 401), 3)
    kernels = np.array([kde.weights_at(curve.model, bandwidth, x, y - x) for x in places])
    means, squares = np.array([kernels, kernels**2]) @ (masses * curve(y))
    return weights @ ((means - curve(places)) ** 2 + (squares - means**2) / curve.model.n)


def pinsker_risk(curve):
    """From the density's own cosine coefficients."""
    kept, (x, masses) = pinsker.weights(curve.model), curve.splines.rule(*np.linspace(-1, 1, 99))
    basis = np.cos(np.pi / 2 * np.outer(np.arange(1, len(kept) + 1), x + 1))
    means, squares = np.array([basis, basis**2]) @ (masses * curve(x))
    bias = masses @ (0.5 + (kept * means) @ basis - curve(x)) ** 2
    return bias + kept**2 @ (squares - means**2) / curve.model.n


@pytest.mark.slow
@pytest.mark.parametrize("case", range(12))
def test_at_the_point_no_bound_or_density_passes_a_proven_worst_case(case):
    model = random_model(case, "pointwise")
    problem = density(**vars(model))
    cases = problem.proven_worst_cases()
    assert 0 < max(bound.value for bound in problem.bounds()) < min(cases.values())
    for ratio in (0.3, 1, 4):
        bandwidth = ratio * ceilings.worst_case_bandwidth(model)
        ceiling = ceilings.kde_risk(model, bandwidth)
        for curve in shapes.candidates(model) + shapes.hardest_for_kde(model, bandwidth):
            assert_in_class(curve)
            assert curve(0.5) <= ceilings.height(model)
            assert kde.risk_at_point(curve, bandwidth) <= ceiling


@pytest.mark.slow
@pytest.mark.parametrize("case", range(6))
def test_in_l2_no_bound_or_density_passes_a_proven_worst_case(case):
    model = random_model(case, "l2", most=4)
    problem = density(**vars(model))
    cases = problem.proven_worst_cases()
    assert 0 < np.nanmax([bound.value for bound in problem.bounds()]) < min(cases.values())
    bandwidth = max(ceilings.worst_case_bandwidth(model), 0.1)
    ceiling = ceilings.kde_risk(model, bandwidth)
    for curve in shapes.candidates(model):
        assert_in_class(curve)
        assert kde_risk_in_l2(curve, bandwidth) <= ceiling
        assert "pinsker" not in cases or pinsker_risk(curve) <= cases["pinsker"]


@pytest.mark.slow
@pytest.mark.parametrize("smoothness", [0.4, 1, 1.5, 2, 6])
def test_every_join_of_zigzags_is_in_the_class(smoothness):
    model = DensityModel(int(10 ** (3 + 2 * smoothness)), smoothness, 100 ** (smoothness > 1), "l2")
    assert zigzag.segments(model) > 1
    for case in range(20):
        curve = zigzag.draw(model, stream("join", case))
        assert_in_class(curve)
        assert 0.6 < curve.splines.roughness(curve.coefficients) <= 1


@pytest.mark.parametrize("loss", ["pointwise", "l2"])
def test_in_a_narrow_class_the_constant_is_the_upper_end(loss):
    problem = density(loss=loss, holder=1e-3)
    x, weights = (np.array([0.5]), 1) if loss == "pointwise" else quadrature([-1, 1], 9)
    worst = max(np.sum(weights * (curve(x) - 0.5) ** 2) for curve in problem.hard_families())
    assert 0.999 < worst / problem.proven_worst_cases()["the constant 1/2"] <= 1


def test_a_bandwidth_below_the_rounding_is_refused():
    with pytest.raises(Unsupported, match="lost in the rounding"):
        density().simulation(Method("kde", {"bandwidth": 1e-14}))


def test_the_highest_density_is_a_cone():
    model = DensityModel(1000, 1, 1, "pointwise")
    assert HIGHEST <= ceilings.height(model) <= 1.002 * HIGHEST
    assert 0.99 * HIGHEST <= shapes.candidates(model)[0](0.5) <= HIGHEST


def test_both_ends_at_the_point_reach_their_limits_in_white_noise():
    """There two cones give max s^(4/3)·E sech², and the kernel has the constants 3/8 and 3/5."""
    n, z = 1e12, np.linspace(-9, 9, 361)
    best = max(
        s ** (4 / 3) * np.trapezoid(stats.norm.pdf(z) / np.cosh(s * s + s * z) ** 2, z)
        for s in np.linspace(0.7, 1.3, 61)
    )
    optimal = density(n=n).optimal()
    assert 0.98 < optimal.lower / (best * (1.5 * HIGHEST / n) ** (2 / 3)) < 1
    assert 1 < optimal.upper / (3 * (3 / 8 * 3 / 10 * HIGHEST / n) ** (2 / 3)) < 1.01


@pytest.mark.parametrize("smoothness", [1, 2.5])
def test_the_bayes_risk_of_a_pair_is_that_of_its_likelihood_ratio(smoothness):
    first, second = shapes.pair(DensityModel(2, smoothness, 3, "pointwise"), 0.4)
    x, weights = first.splines.rule()
    f, g = (np.outer(curve(x), curve(x)) for curve in (first, second))
    variance = weights @ (f * g / (2 * (f + g) + 1e-300)) @ weights
    expected = (first(0.5) - second(0.5)) ** 2 * variance
    assert shapes.bayes_risk(first, second) == pytest.approx(expected, rel=1e-6)


@pytest.mark.slow
def test_the_high_base_bound_is_the_simulated_risk_of_its_bayes_rule():
    model = DensityModel(200, 1, 1, "pointwise")
    value, width = shapes.hardest_pair(model)
    losses = []
    for at, (truth, rival) in enumerate(itertools.permutations(shapes.pair(model, width))):
        x = draws.sample(truth, Chunk(at, 10_000), None).points
        wrong = special.expit(np.log(rival(x) / truth(x)).sum(axis=1))
        losses.append((wrong * (truth(0.5) - rival(0.5))) ** 2)
    assert_mean(np.mean(losses, axis=0), value)


@pytest.mark.slow
@pytest.mark.parametrize(("smoothness", "holder"), [(1, 1), (2, 10)])
def test_the_zigzag_bound_is_just_below_the_bayes_risk_of_plain_samples(smoothness, holder):
    """With one segment, the posterior over the paths needs no hint about the B-splines."""
    model = DensityModel(150, smoothness, holder, "l2")
    assert zigzag.segments(model) == 1
    splines = zigzag.draw(model, stream("any")).splines
    added = np.pad(zigzag.paths(model), [(0, 0), (model.order, model.order)])
    x, weights = quadrature(splines.knots, 3)
    values, variances = splines.basis(x) @ added.T, []
    for case in range(250):
        sample = draws.sample(zigzag.draw(model, stream("path", case)), Chunk(case, 1), None)
        logs = np.log(0.5 + splines.basis(sample.points[0]) @ added.T).sum(axis=0)
        chances = special.softmax(logs)
        variances.append(weights @ (values**2 @ chances - (values @ chances) ** 2))
    risk, se = mean_and_se(variances)
    assert SIGMAS * se < 0.05 * risk
    assert 0.92 * (risk - SIGMAS * se) < zigzag.bound(model) < risk + SIGMAS * se


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "n", "ratio"),
    [("pointwise", 1e5, 1.25), ("pointwise", 1e15, 1.25), ("l2", 1000, 1.8), ("l2", 1e9, 1.8)],
)
def test_the_bracket_is_narrow_for_lipschitz_densities(loss, n, ratio):
    optimal = density(loss=loss, n=n).optimal()
    assert 1.1 < optimal.upper / optimal.lower < ratio


def test_the_bayes_risk_of_two_ramps_is_that_of_one_observation():
    """The posterior mean of the sign is 2s·X, and X is uniform."""
    risk = shapes.bayes_risk(*shapes.ramps(DensityModel(1, 2.5, 1e-3, "l2"), 0.45))
    assert risk == pytest.approx(2 * 0.45**2 / 3 * (1 - 0.9**2 / 3), rel=1e-9)


@pytest.mark.parametrize(("beta", "holder"), [(1, 2000), (0.5, 300)])
def test_the_spikes_bound_is_the_simulated_risk_of_its_bayes_rule(beta, holder):
    """The rule puts a spike where it saw one, and otherwise spreads it over the group's sites."""
    n, rng = 10, stream("spikes")
    value, count = shapes.hidden_spikes(DensityModel(n, beta, holder, "l2"))

    def integral(reach, power):
        return (
            2 * integrate.quad(lambda x: (holder * (reach**beta - x**beta)) ** power, 0, reach)[0]
        )

    reach = optimize.brentq(lambda reach: count * integral(reach, 1) - 1, 0, 1)
    sites = int(2 / (2 * reach) / count)
    truths = np.eye(sites)[rng.integers(sites, size=(4000, count))]
    seen = rng.multinomial(n, np.full(count, 1 / count), 4000)[..., None] > 0
    errors = np.where(seen, truths, 1 / sites) - truths
    assert_mean(integral(reach, 2) * np.sum(errors**2, axis=(1, 2)), value)


@pytest.mark.parametrize(
    ("beta", "holder", "ratio"), [(1, 1e-3, 1.01), (1, 0.03, 1.4), (1, 1e6, 5.5), (0.5, 1e4, 7)]
)
def test_the_bracket_in_l2_stays_narrow_in_a_small_or_a_large_class(beta, holder, ratio):
    optimal = density(loss="l2", smoothness=beta, holder=holder).optimal_with(False)
    assert 1 < optimal.upper / optimal.lower < ratio


@pytest.mark.slow
@pytest.mark.parametrize(("beta", "holder"), [(1, 200), (0.6, 40), (2, 5000)])
def test_in_a_large_class_the_hardest_densities_for_kde_are_narrow_peaks(beta, holder):
    model = DensityModel(10, beta, holder, "l2")
    bandwidth = ceilings.worst_case_bandwidth(model)
    places, weights = quadrature(np.linspace(-1, 1, 151), 3)
    y, masses = quadrature(np.linspace(-1, 1, 1001), 2)
    kernels = np.array([kde.weights_at(model, bandwidth, x, y - x) for x in places])

    def risk(curve):
        assert_in_class(curve)
        means, squares = kernels @ (masses * curve(y)), kernels**2 @ (masses * curve(y))
        return weights @ ((means - curve(places)) ** 2 + (squares - means**2) / model.n)

    hardest = max(shapes.candidates(model), key=risk)
    assert hardest.name.startswith("comb" if beta <= 1 else "highest at")
    assert 0.2 * (beta <= 1) < risk(hardest) / ceilings.kde_risk(model, bandwidth) < 1


def test_only_the_upper_end_of_kde_in_l2_has_a_caveat():
    for loss in ("pointwise", "l2"):
        names = density(loss=loss).proven_worst_cases()
        assert [name[:3] for name in names if "quadrature" in name] == ["kde"] * (loss == "l2")


def test_pinskers_worst_case_has_his_constant():
    """On an interval of length 2, with noise of variance 1/2n."""
    constant = 3 ** (1 / 3) * (2 * np.pi) ** (-2 / 3)
    risk = pinsker.worst_risk(DensityModel(10**12, 1, 1, "l2"))
    assert risk == pytest.approx(2 * constant * 2e12 ** (-2 / 3), rel=1e-3)
    for n in (1, 7, 1000, 10**9):
        model = DensityModel(n, 1, 1, "l2")
        assert len(pinsker.weights(model)) < pinsker.terms(model)


@pytest.mark.slow
def test_pinsker_has_the_risk_of_its_coefficients_and_nearly_its_worst_case():
    model = DensityModel(1000, 1, 1, "l2")
    curve = max(shapes.candidates(model), key=pinsker_risk)
    assert 0.9 < pinsker_risk(curve) / pinsker.worst_risk(model) < 1
    chunk, (nodes, weights) = Chunk("pinsker", 2500), draws.places(curve, 0.1)
    fit = estimators.shrunk_cosines(chunk, draws.sample(curve, chunk, None), nodes)
    assert_mean((fit.values - curve(nodes)) ** 2 @ weights, pinsker_risk(curve))
    with pytest.raises(Unsupported, match="needs loss=l2"):
        density().simulation(Method("pinsker"))


@pytest.mark.parametrize("smoothness", [0.5, 2])
def test_samples_follow_a_curve(smoothness):
    curve = shapes.pair(DensityModel(100_000, smoothness, 4, "pointwise"), 0.2)[1]
    x = np.linspace(-1, 1, 40_001)
    cdf = integrate.cumulative_trapezoid(curve(x), x, initial=0)
    points = draws.sample(curve, Chunk("law", 1), None).points[0]
    assert stats.kstest(points, lambda at: np.interp(at, x, cdf)).pvalue > 1e-5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "share"),
    [
        ({}, 0.95),
        ({"smoothness": 2, "holder": 10}, 0.9),
        ({"smoothness": 1.5}, 0.8),
        ({"n": 9}, 0.5),
    ],
)
def test_the_searched_risk_of_kde_is_simulated_and_near_its_proven_worst_case(settings, share):
    problem = density(**settings)
    columns = simulate(problem, "kde", 16_000)
    assert_mean(columns["loss"], risk := columns["estimate"][0])
    ceiling = ceilings.kde_risk(problem.model, ceilings.worst_case_bandwidth(problem.model))
    assert share * ceiling < risk < ceiling


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["pointwise", "l2"])
def test_by_default_a_constant_loses(loss):
    def half(sample, points):
        return np.full(len(points), 0.5)

    problem = density(loss=loss)
    risk = simulate(problem, Method("half", code=UserCode.load(half)), 2)["loss"][0]
    # In L² the cone √2 − |x − 1| is the furthest from a constant.
    furthest = (HIGHEST - 0.5) ** 2 if loss == "pointwise" else 2**1.5 / 3 - 0.5
    assert 0.95 * furthest < risk <= furthest
    assert risk > 20 * problem.optimal().upper


@pytest.mark.slow
def test_the_l2_loss_of_kde_is_its_risk_by_brute_force():
    problem = density(loss="l2", n=300)
    simulation, at = (
        problem.simulation(Method("kde", {"bandwidth": 0.3})),
        len(problem.families) - 1,
    )
    loss = simulation.run(Chunk("l2", 6000, {"family": at}))["loss"]
    assert_close(*mean_and_se(loss), kde_risk_in_l2(problem.families[at], 0.3))
