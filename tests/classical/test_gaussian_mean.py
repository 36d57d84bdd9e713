import math

import numpy as np
import pytest
from scipy import integrate, stats

import simlab
from simlab import BadInput, Method
from simlab.problems.classical.gaussian_mean.priors import least_favourable_prior
from tests.support import assert_mean, simulate


def cell(**settings):
    return simlab.problem(model="gaussian_mean", **settings)


def values(problem):
    return {bound.name: bound.value for bound in problem.bounds()}


def test_unbounded_reference_values():
    """In units of σ²/n, which is the minimax risk."""
    problem = cell(n=50, sigma=3)
    found = {name: value * 50 / 9 for name, value in values(problem).items()}
    expected = {"le_cam_corollary": 0.0433, "le_cam_kl": 0.0460, "le_cam_tv": 0.1657}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=5e-5)
    assert found["assouad"] == pytest.approx(2 * found["le_cam_tv"])
    assert found["van_trees"] == pytest.approx(1)
    assert problem.optimal().lower == problem.optimal().upper == pytest.approx(9 / 50)


def test_fano_and_chapman_robbins_are_what_their_details_say():
    bounds = {bound.name: bound for bound in cell(n=1).bounds()}
    count, _, gap, _ = bounds["fano"].detail.split()
    means = float(gap) * np.arange(int(count))
    exact = simlab.inequalities.fano(
        separation=float(gap) ** 2,
        information=simlab.inequalities.gaussian_mutual_information(means),
        log_count=math.log(len(means)),
    )
    assert 0.9 * exact < bounds["fano"].value < exact

    gap = float(bounds["chapman_robbins"].detail.split()[2])
    on_the_sign_group = [
        simlab.inequalities.finite_group_chapman_robbins(
            group=[[0, 1], [1, 0]], prior=[q, 1 - q], targets=[0, gap], chi2=[0, math.expm1(gap**2)]
        )
        for q in np.linspace(0.6, 0.9, 61)
    ]
    assert bounds["chapman_robbins"].value == pytest.approx(max(on_the_sign_group), rel=1e-3)


def test_the_sample_mean_attains_van_trees():
    results = simlab.run(model="gaussian_mean", n=40, sigma=2, reps=400_000, n_jobs=1, out=None)
    verdicts = results.verdicts.query("estimator == 'sample_mean'").set_index("bound")["verdict"]
    assert verdicts.pop("van_trees") == "tight"
    assert set(verdicts) == {"holds"}
    assert_mean(simulate(cell(n=40, sigma=2), "sample_mean", 100_000)["loss"], 0.1)


def test_bounded_reference_values():
    optimal = cell(n=1, radius=1).optimal()
    two_point, _ = integrate.quad(lambda x: stats.norm.pdf(x) / np.cosh(x), -20, 20)
    assert optimal.lower == pytest.approx(math.exp(-0.5) * two_point, rel=1e-10)
    assert optimal.upper == pytest.approx(0.4496, abs=5e-5)
    assert cell(n=16, sigma=8, radius=2).optimal().lower == pytest.approx(4 * optimal.lower)

    problem = cell(n=1, radius=1.6)
    ratio = problem.details()["affine_minimax"] / problem.optimal().lower
    assert ratio == pytest.approx(1.247, abs=5e-4)


@pytest.mark.parametrize("reach", [1.3, 2.7, 7.7])
def test_the_bracket_is_certified_by_an_independent_quadrature(reach):
    prior = least_favourable_prior(reach)
    x = np.linspace(-reach - 10, reach + 10, 4001)
    joint = prior.weights[:, None] * stats.norm.pdf(x, prior.atoms[:, None])
    rule = prior.atoms @ joint / joint.sum(axis=0)
    bayes_risk = integrate.simpson(np.sum(joint * (rule - prior.atoms[:, None]) ** 2, axis=0), x=x)
    truths = np.linspace(-reach, reach, 777)[:, None]
    risks = integrate.simpson((rule - truths) ** 2 * stats.norm.pdf(x, truths), x=x)
    assert np.abs(prior.atoms).max() <= reach
    assert prior.lower == pytest.approx(bayes_risk, rel=1e-9)
    assert prior.lower <= risks.max() <= prior.upper <= prior.lower * (1 + 1e-5)


@pytest.mark.slow
def test_bounds_stay_below_a_minimax_risk_that_grows_with_the_radius():
    radii = np.sort([1e-30, 100, 101, 1e30, *10 ** np.random.default_rng(0).uniform(-2, 2.5, 30)])
    previous = 0
    for radius in radii:
        problem = cell(n=1, radius=radius)
        optimal = problem.optimal()
        assert previous <= optimal.upper <= optimal.lower * (1 + (1e-5 if radius <= 100 else 1e-3))
        assert optimal.lower <= optimal.upper
        assert optimal.lower / 2 < max(values(problem).values()) <= optimal.lower * (1 + 1e-12)
        previous = optimal.lower


@pytest.mark.parametrize("radius", [0.01, 0.5, 2, 100, 1e30])
def test_the_bayes_rule_attains_the_optimal_risk(radius):
    problem = cell(n=4, radius=radius)
    assert_mean(simulate(problem, "bayes", 100_000)["loss"], problem.optimal().lower)


def test_the_cosine_prior_and_its_rule():
    prior = least_favourable_prior(150)
    angles = prior.sample(50_000, np.random.default_rng(0)) * np.pi / 150
    assert stats.kstest(angles, stats.cosine.cdf).pvalue > 1e-6
    truths = np.linspace(-150, 150, 30_001)
    means = np.array([-152, -149, 0, 75, 141.9, 142.1, 150])
    joint = np.cos(np.pi * truths / 300) ** 2 * stats.norm.pdf(means[:, None], truths)
    assert prior.posterior_mean(means) == pytest.approx(
        joint @ truths / joint.sum(axis=1), abs=1e-4
    )


def test_risks_at_a_point():
    edge = cell(n=1, radius=1.6, theta=1.6)
    assert_mean(simulate(edge, "affine", 100_000)["loss"], 1.6**2 / (1 + 1.6**2))
    clipped = stats.norm.expect(lambda x: min(x**2, 1))
    assert_mean(simulate(cell(n=1, radius=1, theta=0), "clipped_mean", 50_000)["loss"], clipped)


def test_a_minimax_bound_is_not_compared_with_the_risk_at_an_easy_mean():
    def zero(x):
        return 0.0

    settings = {"model": "gaussian_mean", "radius": 1, "n": 1, "n_jobs": 1, "out": None}
    easy = simlab.run(**settings, theta=0, estimators=[zero, "sample_mean"], reps=2000).verdicts
    verdicts = easy.groupby("estimator")["verdict"].agg(set)
    assert verdicts["zero"] == {"not_comparable"}
    assert verdicts["sample_mean"] == {"holds"}
    hard = simlab.run(**settings, estimators=[zero], reps=2000)
    assert set(hard.verdicts["verdict"]) == {"holds"}


def test_cutting_losses_at_the_ceiling_keeps_every_bound():
    problem = cell(n=1, radius=0.1)
    ceiling = problem.simulation(Method("sample_mean")).ceiling
    cut = np.minimum(simulate(problem, "sample_mean", 5000)["loss"], ceiling)
    assert (cut >= simulate(problem, "clipped_mean", 5000)["loss"] - 1e-15).all()
    assert cut.mean() > problem.optimal().upper


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"radius": 0}, "radius must be at least"),
        ({"sigma": -1}, "sigma must be at least"),
        ({"radius": 1, "theta": 2}, "theta=2 is beyond 1"),
        ({"theta": 1e20}, "1e12 standard errors"),
        ({"estimators": ["median"]}, "Unknown estimator 'median'"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(BadInput, match=words):
        simlab.run(model="gaussian_mean", n_jobs=1, out=None, **settings)
