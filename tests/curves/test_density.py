"""Wahl §3.3.2: the two-point and hypercube densities, their bounds and their estimators."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.neighbors import KernelDensity

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.base.usercode import UserCode
from simlab.inequalities import two_point_chapman_robbins
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, stream
from simlab.problems.curves.density import draws, kde
from simlab.problems.curves.density.bounds import Flip
from simlab.problems.curves.density.model import BumpFamily, DensityModel
from tests.support import assert_close, assert_mean, mean_and_se, simulate

SMOOTH = {"smoothness": 2, "holder": 10}
REFERENCE = [
    ({"width": 0.1}, 2.097e-4, 4.239e-4),
    ({"loss": "l2", "bumps": 10}, 2.236e-4, 4.521e-4),
    ({**SMOOTH, "width": 1000**-0.2}, 9.94e-5, 1.728e-4),
    ({**SMOOTH, "loss": "l2", "bumps": 4}, 8.03e-5, 1.381e-4),
]


def density(**settings):
    """By default at the paper's hypotheses."""
    if not settings.keys() & {"at", "weight", "width", "bumps"}:
        settings["at"] = "hypercube" if settings.get("loss") == "l2" else "two_point"
    return simlab.problem(model="density", **settings)


def values(problem):
    return {bound.name: bound.value for bound in problem.bounds()}


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "bound", "risk"), REFERENCE)
def test_reference_two_point_and_hypercube_densities(settings, bound, risk):
    problem = density(n=1000, weight=0.75, **settings)
    assert values(problem)["chapman_robbins"] == pytest.approx(bound, rel=5e-4)
    assert problem.optimal().lower == problem.optimal().upper == pytest.approx(risk, rel=5e-4)
    columns = simulate(problem, "bayes", 4000 if "loss" in settings else 16_000)
    assert_mean(columns["loss"], risk)
    assert_mean(columns["estimate"], risk, detects=0.02)


def test_a12_equation_3_8_is_true_but_weak():
    n, h, c0, kernel_norm = 1000, 0.1, 1 / 6, 6 / 5
    printed = math.exp(2**5 * c0**2 * h**3 * n * kernel_norm)
    exact = Flip(DensityModel(n, 1, 1, "pointwise"), np.array(h)).sample_chi2
    assert [printed, printed - 1, exact] == pytest.approx([2.906, 1.906, 0.706], abs=5e-4)


def test_a12_the_bayes_risk_is_symmetric_and_concave_in_the_weight():
    flip = Flip(DensityModel(1000, 1, 1, "pointwise"), np.array(0.1))
    risks = np.array([flip.bayes_risk(q) for q in np.linspace(0.05, 0.95, 19)])
    np.testing.assert_allclose(risks, risks[::-1])
    assert (np.diff(risks, 2) < 0).all()


@pytest.mark.parametrize(("smoothness", "holder", "c0"), [(1, 1, 1 / 6), (2, 10, 2 / 15)])
def test_reference_amplitudes(smoothness, holder, c0):
    kernel_peak = 2 / special.beta(0.5, smoothness + 1)
    assert DensityModel(1, smoothness, holder, "l2").peak == pytest.approx(c0 * kernel_peak)


@pytest.mark.parametrize("smoothness", [0.3, 1, 1.5, 2, 2.7, 3])
def test_a12_members_are_densities_in_the_holder_ball(smoothness):
    model = DensityModel(1, smoothness, 0.5, "l2")
    x, step = np.linspace(-1, 1, 1201, retstep=True)
    f = BumpFamily.of(model, 1 / 3, 0.5).density(np.array([[1.0, -1.0, -1.0]]), x)[0]
    assert np.trapezoid(f, x) == pytest.approx(1)
    assert f.min() >= 0.25
    derivative = np.diff(f, model.order - 1) / step ** (model.order - 1)
    exponent = smoothness - model.order + 1
    seminorm = max(
        np.abs(derivative[lag:] - derivative[:-lag]).max() / (lag * step) ** exponent
        for lag in range(1, 400)
    )
    assert 0.5 * model.holder < seminorm <= model.holder * (1 + 1e-6)


def test_divergences_match_direct_integration():
    model, width = DensityModel(3, 1.5, 100, "l2"), 0.5
    family, flip = BumpFamily.of(model, width, 0.5), Flip(model, np.array(width))

    def integral(function):
        def at(x):
            return function(
                *family.density(np.array([[1.0, 1.0], [1.0, -1.0]]), np.array([x]))[:, 0]
            )

        return integrate.quad(at, -1, 1, points=[-0.5, 0, 0.5])[0]

    assert flip.separation == pytest.approx(integral(lambda f, g: (f - g) ** 2))
    assert flip.chi2 == pytest.approx(integral(lambda f, g: (f - g) ** 2 / g))
    assert flip.kl == pytest.approx(3 * integral(lambda f, g: f * np.log(f / g)))
    assert flip.hellinger == pytest.approx(1 - integral(lambda f, g: np.sqrt(f * g)))
    assert flip.information == pytest.approx(3 * integral(lambda f, g: f * np.log(2 * f)))


@pytest.mark.parametrize(("width", "q"), [(1, 0.5), (0.9, 0.9), (0.2, 0.3)])
def test_the_bayes_risk_of_one_observation(width, q):
    model = DensityModel(1, 1, 1, "pointwise")
    x = np.linspace(-1, 1, 400_001)
    plus, minus = BumpFamily.of(model, width, q).density(np.array([[1.0], [-1.0]]), x)
    variance = np.trapezoid(q * (1 - q) * plus * minus / (q * plus + (1 - q) * minus), x)
    flip = Flip(model, np.array(width))
    assert flip.bayes_risk(q) == pytest.approx(flip.separation * variance, rel=1e-8)


def test_the_bayes_risk_keeps_its_digits_when_the_test_is_easy():
    """With a tiny tilt the experiment is Gaussian, with an energy of n·χ²/4."""
    flip = Flip(DensityModel(10**15, 1, 1e-3, "pointwise"), np.array(0.01))
    energy = 10**15 * flip.chi2 / 4
    assert energy > 100
    tail = integrate.quad(lambda z: stats.norm.pdf(z) / np.cosh(energy**0.5 * z), 0, 10)[0]
    assert flip.bayes_risk(0.5) == pytest.approx(
        flip.separation * np.exp(-energy / 2) * tail / 2, 1e-6
    )


@pytest.mark.parametrize("case", range(20))
def test_no_bound_exceeds_the_bayes_risk_of_its_hypotheses(case):
    rng = stream("density bounds", case)
    settings = {
        "n": int(10 ** rng.uniform(0, 9)),
        "smoothness": rng.uniform(0.1, 6),
        "holder": 10 ** rng.uniform(-2, 4),
        "loss": ["pointwise", "l2"][case % 2],
    }
    hardest = density(**settings)
    for bound in hardest.bounds():
        assert (bound.judged or 0) <= bound.value * (1 + 1e-6)
        assert bound.value <= hardest.optimal().lower * (1 + 1e-9)
        assert 0 < bound.value <= density(**settings, at=bound.name).optimal().lower * (1 + 1e-9)


def test_a_rare_wrong_sign_is_not_missed():
    problem = density(n=1000, loss="l2", bumps=1)
    assert 0 < problem.optimal().lower < 1e-30
    assert problem.default_estimators() == ("kde",)
    with pytest.raises(Unsupported, match="too rarely"):
        problem.simulation(Method("bayes"))
    assert values(density(n=1e12, width=1, weight=0.8))["chapman_robbins"] == 0


def test_free_parameters_are_optimised():
    best = values(density(n=5000))
    grid = [values(density(n=5000, width=width)) for width in np.geomspace(0.02, 0.3, 80)]
    for name, value in best.items():
        assert value == pytest.approx(max(each[name] for each in grid), rel=2e-3)
    flip = Flip(DensityModel(5000, 1, 1, "pointwise"), np.array(0.05))
    at_best_weight = two_point_chapman_robbins(separation=flip.separation, chi2=flip.sample_chi2)
    assert values(density(n=5000, width=0.05))["chapman_robbins"] == pytest.approx(at_best_weight)
    cubes = [values(density(n=5000, loss="l2", bumps=bumps)) for bumps in range(1, 60)]
    for name, value in values(density(n=5000, loss="l2")).items():
        assert value == pytest.approx(np.nanmax([each[name] for each in cubes]), rel=1e-12)


def test_samples_follow_the_density():
    family = BumpFamily.of(DensityModel(100_000, 0.5, 10, "l2"), 0.5, 0.5)
    sample = draws.sample(family, Chunk("law", 1), None)
    x = np.linspace(-1, 1, 4001)
    cdf = integrate.cumulative_trapezoid(family.density(sample.signs, x)[0], x, initial=0)
    assert stats.kstest(sample.points[0], lambda at: np.interp(at, x, cdf)).pvalue > 1e-5
    assert stats.kstest(sample.points[0], stats.uniform(-1, 2).cdf).pvalue < 1e-20


@pytest.mark.parametrize("order", [1, 2, 4, 6])
def test_the_kernel_reproduces_polynomials_up_to_the_ends(order):
    nodes, bandwidth = np.array([-1, -0.9, 0, 0.97]), 0.3
    for node, coefficients in zip(nodes, kde.polynomials(nodes, bandwidth, order), strict=True):
        kernel = np.polynomial.Polynomial(coefficients) * np.polynomial.Polynomial([1, 0, -1])
        low, high = np.clip((np.array([-1, 1]) - node) / bandwidth, -1, 1)
        moments = [(kernel * kernel.basis(power)).integ(lbnd=low)(high) for power in range(order)]
        np.testing.assert_allclose(moments, np.eye(order)[0], atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "bandwidth", "reps"),
    [
        ({"n": 400, "width": 0.5, "weight": 0.8}, 0.3, 20_000),
        ({"n": 50, "width": 1, "smoothness": 3, "holder": 1e4}, 1.7, 20_000),
        ({"n": 10**4}, None, 20_000),
        ({"n": 300, "loss": "l2", "bumps": 3, "weight": 0.9, "smoothness": 0.5}, 0.25, 4000),
        ({"n": 300, "loss": "l2", "bumps": 2, "smoothness": 2.5, "holder": 1e4}, 0.9, 4000),
        ({"n": 20, "loss": "l2"}, 0.02, 2000),
    ],
)
def test_the_exact_risk_of_the_kernel_estimator_is_the_simulated_one(settings, bandwidth, reps):
    method = Method("kde", {"bandwidth": bandwidth})
    columns = simulate(density(**settings), method, reps)
    assert_mean(columns["loss"], columns["estimate"][0])


def epanechnikov(sample, points):
    """Renormalised at the ends, as the estimator for β ≤ 1 is."""
    t = (sample - points[:, None]) / 0.25
    ends = np.clip((np.array([[-1], [1]]) - points) / 0.25, -1, 1)
    mass = np.diff(ends - ends**3 / 3, axis=0)[0]
    return np.maximum(1 - t**2, 0).mean(axis=1) / (0.25 * mass)


@pytest.mark.parametrize(("loss", "tolerance"), [("pointwise", 1e-9), ("l2", 2e-3)])
def test_a_users_estimator_sees_the_same_data(loss, tolerance):
    problem, own = density(n=200, loss=loss), Method("own", code=UserCode.load(epanechnikov))
    route = problem.simulation(own).route
    built_in = simulate(problem, Method("kde", {"bandwidth": 0.25}), 50, route)
    np.testing.assert_allclose(simulate(problem, own, 50)["loss"], built_in["loss"], tolerance)


@pytest.mark.slow
def test_drawing_only_the_nearest_points_keeps_the_law_of_the_loss():
    problem = density(n=300, weight=0.7)
    full = problem.simulation(Method("own", code=UserCode.load(epanechnikov))).route
    for name in ("kde", "bayes"):
        assert problem.simulation(Method(name)).route.name == "nearest"
        near, plain = (simulate(problem, name, 16_000, route)["loss"] for route in (None, full))
        assert stats.ks_2samp(near, plain).pvalue > 1e-5
    assert_close(*mean_and_se(near), problem.optimal().lower)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["pointwise", "l2"])
@pytest.mark.parametrize(("smoothness", "holder"), [(0.5, 1), (1, 1), (2, 30), (3, 1000)])
def test_definition_1_slopes_recover_the_holder_rate(loss, smoothness, holder):
    """Fano's log 2 fades only with the number of bumps: at β = 3, not even by n = 1e15."""
    rate = -2 * smoothness / (2 * smoothness + 1)
    shape = {"loss": loss, "smoothness": smoothness, "holder": holder}
    sizes = np.geomspace(1e9, 1e15, 4).round()
    bounds = [values(density(n=n, **shape)) for n in sizes]
    for name in bounds[0].keys() - {"fano"} if smoothness > 2 else bounds[0]:
        slope = np.polyfit(np.log(sizes), np.log([each[name] for each in bounds]), 1)[0]
        assert slope == pytest.approx(rate, abs=0.03 if name == "fano" else 0.003), name
    sizes = [3000, 30_000, 300_000]
    risks = [simulate(density(n=n, **shape), "kde", 1)["estimate"][0] for n in sizes]
    assert np.polyfit(np.log(sizes), np.log(risks), 1)[0] == pytest.approx(rate, abs=0.04)
    optimal = [density(n=n, **shape).optimal().lower for n in sizes]
    assert np.polyfit(np.log(sizes), np.log(optimal), 1)[0] == pytest.approx(rate, abs=0.02)


def verdicts(**settings):
    table = simlab.run(model="density", n_jobs=1, out=None, rtol=0.03, **settings).verdicts
    return table.query("estimator == 'kde'").set_index("bound")["verdict"].to_dict()


@pytest.mark.slow
def test_bounds_are_compared_only_with_their_hypotheses_or_a_worst_case():
    assert set(verdicts(at="two_point").values()) == {"holds"}
    assert set(verdicts(at="hypercube", loss="l2", n=20_000).values()) == {"holds"}
    assert set(verdicts().values()) == {"holds"}
    tilted = verdicts(weight=0.75)
    assert tilted.pop("chapman_robbins") == "holds"
    assert set(tilted.values()) == {"not_comparable"}


def test_refusals():
    with pytest.raises(BadInput, match="at most 6"):
        density(smoothness=7)
    with pytest.raises(BadInput, match="not a bound for loss=pointwise"):
        density(at="assouad")
    fano = {bound.name: bound for bound in density(loss="l2", bumps=4).bounds()}["fano"]
    assert "at least 9 bumps" in fano.reason
    for settings, name, words in [
        ({"at": "worst"}, "bayes", "needs a prior"),
        ({"n": 1e8, "loss": "l2"}, "kde", "over the limit"),
        ({"n": 1e15}, "bayes", "over the limit"),
    ]:
        with pytest.raises(Unsupported, match=words):
            density(**settings).simulation(Method(name))


def test_the_answer_sets_a_bound_beside_the_hypotheses_that_are_drawn(command):
    """At Fano's width the hypercube's bound is the Bayes risk, far below its best value."""
    _, said = command("model=density", "loss=l2", "at=fano", "estimators=[bayes]", "reps=20")
    optimal = simlab.load("results/default").optimal["risk"].item()
    assert f"Under this prior, no method can beat {optimal:.4g} (proven)" in said


def test_the_bayes_row_would_expose_a_wrong_bayes_risk(monkeypatch):
    right = density().optimal().lower
    formula = Flip.bayes_risk
    monkeypatch.setattr(Flip, "bayes_risk", lambda flip, weight: 1.1 * formula(flip, weight))
    assert values(density())["two_point"] == pytest.approx(1.1 * right)
    assert_mean(simulate(density(), "bayes", 6000)["estimate"], right)


def test_scikit_learns_kernel_density_is_the_built_in_one_away_from_the_ends():
    problem = density(n=200)
    own = Method("own", {"bandwidth": 0.25}, UserCode.load(KernelDensity(kernel="epanechnikov")))
    route = problem.simulation(own).route
    built_in = simulate(problem, Method("kde", {"bandwidth": 0.25}), 10, route)
    np.testing.assert_allclose(simulate(problem, own, 10)["loss"], built_in["loss"], 1e-6)


@pytest.mark.parametrize("margin", [0.03, 0.003, 0.0003])
def test_the_l2_loss_finds_a_narrow_error_at_the_ends(margin):
    def leaky(sample, points):
        return 0.5 - np.exp((np.abs(points) - 1) / margin)

    problem = density(n=10, loss="l2", holder=1e-3)
    loss = simulate(problem, Method("own", code=UserCode.load(leaky)), 2)["loss"]
    assert loss == pytest.approx(margin, rel=0.01)


@pytest.mark.parametrize("code", [None, UserCode.load(epanechnikov)])
def test_a_metric_may_name_the_rule_and_the_settings(code):
    def scaled(estimate, truth, weights, n):
        return n * weights @ (estimate - truth) ** 2

    method = Method("kde", code=code, metrics=(UserCode.load(scaled),))
    columns = simulate(density(n=50, loss="l2"), method, 4)
    np.testing.assert_allclose(columns["metric:scaled"], 50 * columns["loss"])
