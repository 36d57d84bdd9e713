"""The regression estimators: against plain statements of them, closed forms and the bounds."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import KNeighborsRegressor

import simlab
from simlab.base.errors import BadInput, InvalidCell, Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.curves.regression import draws
from simlab.problems.curves.regression.estimators import SMOOTHERS, Smoother
from simlab.problems.curves.regression.smoothers import smooth
from tests.support import assert_close, assert_mean, mean_and_se, simulate

HARDEST = {"pointwise": "two_point", "l2": "hypercube", "empirical": "hypercube", "sup": "signs"}


def regression(**settings):
    return simlab.problem(model="regression", **settings)


def risk(columns):
    return columns.get("estimate", columns["loss"])


def plain(design, y, points, kind, bandwidth=0, k=1):
    estimates = []
    for point in points:
        offsets = design - point
        distances = np.linalg.norm(offsets, axis=1)
        weights = np.maximum(bandwidth - distances, 0)
        if not weights.any():
            estimates.append(y[distances <= np.sort(distances)[k - 1] + 1e-12].mean())
        elif kind == "kernel":
            estimates.append(np.average(y, weights=weights))
        else:
            basis = np.column_stack([np.ones(len(y)), offsets])
            ridge = np.diag([0] + [0.01 * bandwidth**3] * len(point))
            gram = basis.T @ (weights[:, None] * basis) + ridge
            estimates.append(np.linalg.solve(gram, basis.T @ (weights * y))[0])
    return np.array(estimates)


PLAIN = UserCode.load(plain)
FULL = Method("plain", {"kind": "kernel"}, PLAIN)


@pytest.mark.parametrize("design", ["random", "fixed"])
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("loss", HARDEST)
def test_smoothers_match_their_plain_statements(design, d, loss):
    settings = {} if loss == "pointwise" else {"resolution": [20, 5, 3][d - 1]}
    problem = regression(n=216, d=d, design=design, loss=loss, at=HARDEST[loss], **settings)
    route = problem.simulation(FULL).route
    for name, parameters in [
        ("kernel", {"bandwidth": 0.31}),
        ("kernel", {"bandwidth": 0.003}),
        ("local_linear", {"bandwidth": 0.23}),
        ("nearest_neighbours", {"k": 7}),
        ("nearest_neighbours", {"k": problem.model.n}),
    ]:
        own = simulate(problem, Method("plain", {"kind": name, **parameters}, PLAIN), 2)
        built_in = simulate(problem, Method(name, parameters), 2, route)
        np.testing.assert_allclose(built_in["loss"], own["loss"], rtol=1e-8)


@pytest.mark.parametrize("design", ["random", "fixed"])
@pytest.mark.parametrize("loss", ["l2", "empirical", "sup"])
@pytest.mark.parametrize("bandwidth", [0.05, 0.9])
def test_binned_sums_on_a_line_equal_the_sums_over_points(design, loss, bandwidth):
    model, chunk = regression(n=6000, design=design, loss=loss, resolution=21).model, Chunk(0, 2)
    smoother, sample = Smoother(model, bandwidth), draws.full_sample(model, chunk)
    assert smoother.is_binned
    points, at = sample.points.copy(), draws.places(model, chunk, sample, None).copy()
    signal = np.sin(9 * points[..., 0])
    direct = smooth(points, signal, sample.noise, at, np.array([1, 1, 9]), bandwidth, 0, False)
    binned = smoother._apply(sample, signal, at)
    np.testing.assert_allclose(binned, np.moveaxis(direct, -1, 0), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("design", ["random", "fixed"])
@pytest.mark.parametrize(("d", "point"), [(1, "corner"), (2, "centre"), (3, "corner")])
def test_drawing_only_the_nearest_points_keeps_the_law_of_the_loss(design, d, point):
    problem = regression(n=125, d=d, design=design, point=point, sigma=0.2, at="le_cam_tv")
    route = problem.simulation(FULL).route
    for name in (*SMOOTHERS, "bayes"):
        assert problem.simulation(Method(name)).route.name == "nearest"
        near, full = simulate(problem, name, 6000), simulate(problem, name, 6000, route)
        assert stats.ks_2samp(near["loss"].round(12), full["loss"].round(12)).pvalue > 1e-6
        (value, se), (expected, expected_se) = (mean_and_se(risk(c)) for c in (near, full))
        assert_close(value, se + 1e-12, expected, expected_se, detects=0.08)


@pytest.mark.parametrize("design", ["random", "fixed"])
@pytest.mark.parametrize(("n", "point"), [(400, "corner"), (400, "centre"), (441, "centre")])
def test_more_nearest_points_extend_the_same_draws(design, n, point):
    model, chunk = regression(n=n, d=2, design=design, point=point).model, Chunk("prefix", 3)
    few, every = draws.nearest_sample(model, chunk, 30), draws.nearest_sample(model, chunk, n)
    count = few.noise.shape[1]
    np.testing.assert_array_equal(few.points, every.points[:, :count])
    np.testing.assert_array_equal(few.noise, every.noise[:, :count])
    others = np.abs(every.points[:, count:] - model.point).max(axis=-1)
    assert (others.min(axis=1) >= few.complete - 1e-15).all()


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("point", ["corner", "centre"])
def test_example_2_the_kernel_attains_donohos_affine_risk(d, point):
    problem = regression(n=729, d=d, point=point, design="fixed", lipschitz=2)
    columns = simulate(problem, "kernel", 20_000)
    np.testing.assert_allclose(columns["estimate"], problem.optimal().upper, rtol=1e-9)
    assert_mean(columns["loss"], problem.optimal().upper)


def test_the_worst_case_of_nearest_neighbours_has_a_closed_form():
    """The bias is the mean of the first k uniform order statistics."""
    n, k = 50, 9
    ranks = np.arange(1, k + 1)
    products = np.minimum.outer(ranks, ranks) * (np.maximum.outer(ranks, ranks) + 1)
    exact = 4 * products.mean() / ((n + 1) * (n + 2)) + 0.3**2 / k
    method = Method("nearest_neighbours", {"k": k})
    columns = simulate(regression(n=n, lipschitz=2, sigma=0.3), method, 20_000)
    assert_mean(columns["estimate"], exact, detects=0.02)
    assert_mean(columns["loss"], exact)


@pytest.mark.parametrize(
    ("settings", "expected", "digits"),
    [
        pytest.param({}, 1.107e-2, 5e-6, id="Example 1"),
        pytest.param({"design": "fixed"}, 1.107e-2, 5e-6, id="Example 2"),
        pytest.param(
            {"design": "fixed", "loss": "sup", "resolution": 401}, 3.5e-2, 5e-4, id="Example 3"
        ),
        pytest.param({"loss": "l2"}, 7.2e-3, 5e-5, id="Example 4"),
    ],
)
def test_reference_achievable_risks(settings, expected, digits):
    problem = regression(n=1000, at="envelope", **settings)
    columns = simulate(problem, "kernel", 6000 if "resolution" in settings else 500)
    assert_mean(risk(columns), expected, digits / 3)


def test_a6_the_squared_sup_loss_has_the_exponent_two_thirds():
    measured = simulate(regression(design="fixed", loss="sup", at="envelope"), "kernel", 500)
    rates = (math.log(1000) / 1000) ** np.array([2 / 3, 1 / 3])
    assert rates == pytest.approx([0.0363, 0.190], rel=3e-3)
    assert measured["loss"].mean() == pytest.approx(rates[0], rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["random", "fixed"])
@pytest.mark.parametrize("loss", ["pointwise", "l2", "empirical"])
def test_the_posterior_mean_attains_the_exact_bound_or_its_jensen_form(design, loss):
    problem = regression(n=144, d=2, sigma=0.2, design=design, loss=loss, at=HARDEST[loss])
    bound = {each.name: each.value for each in problem.bounds()}[HARDEST[loss]]
    columns = simulate(problem, "bayes", 30_000 if loss == "pointwise" else 10_000)
    value, se = mean_and_se(columns["estimate"])
    assert_mean(columns["loss"], value, se)
    if design == "fixed":
        assert se > 0
        assert_close(value, se, bound, detects=0.01)
    else:
        assert bound < value - 4 * se < 1.15 * bound


def posterior_mean(design, y, points, radius):
    cone = np.maximum(radius - design[:, 0], 0)
    return radius / (1 + np.exp(cone @ cone / 2 - cone @ y))


def test_the_bayes_rule_for_le_cams_pair_is_the_plain_one():
    problem = regression(n=60, at="le_cam_kl")
    radius = problem.prior().radius
    own = Method("own", {"radius": radius}, UserCode.load(posterior_mean))
    built_in = simulate(problem, "bayes", 30, problem.simulation(own).route)
    np.testing.assert_allclose(built_in["loss"], simulate(problem, own, 30)["loss"])


@pytest.mark.parametrize("loss", ["l2", "empirical"])
def test_section_1_2_integrated_losses_of_the_zero_estimate(loss):
    problem = regression(n=3000, d=2, loss=loss, at="assouad", resolution=6)
    zero = Method("zero", code=UserCode.load(lambda design, y, points: np.zeros(len(points))))
    radius = problem.prior().radius
    assert_mean(simulate(problem, zero, 2000)["loss"], radius**2 * math.pi / 24)


@pytest.mark.parametrize("name", SMOOTHERS)
@pytest.mark.parametrize("loss", ["l2", "sup"])
def test_the_estimate_has_the_mean_of_the_loss(name, loss):
    problem = regression(n=100, sigma=0.2, loss=loss, at="fano", resolution=12)
    columns = simulate(problem, name, 14_000)
    assert_mean(columns["loss"], *mean_and_se(columns["estimate"]))


def slope(name, sizes, reps, **settings):
    risks = [simulate(regression(n=n, **settings), name, reps)["estimate"].mean() for n in sizes]
    return np.polyfit(np.log(sizes), np.log(risks), 1)[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", SMOOTHERS)
@pytest.mark.parametrize("d", [1, 2, 3])
def test_definition_1_slopes_of_the_estimators_at_a_point(name, d):
    assert slope(name, [1e4, 1e5, 1e6], 8, d=d) == pytest.approx(-2 / (2 + d), abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize("d", [1, 2, 3])
def test_definition_1_slope_of_the_kernel_estimator_in_l2(d):
    """The share of the cube near its boundary fades slowly, which steepens the slope."""
    found = slope("kernel", [1e5, 1e6], 2, d=d, loss="l2", at="assouad", resolution=8, sigma=0.4)
    assert found == pytest.approx(-2 / (2 + d), abs=0.06)


def test_the_search_finds_more_than_any_hypotheses_and_less_than_the_envelope():
    def at(truth):
        return risk(simulate(regression(n=300, loss="l2", at=truth), "kernel", 200)).mean()

    assert 1.005 * max(at("fano"), at("assouad")) < at("worst") < at("envelope")


def verdicts(**settings):
    results = simlab.run(model="regression", n=64, n_jobs=1, out=None, reps=400, **settings)
    assert results.failures.empty
    rows = results.verdicts.query("estimator != 'optimal'").dropna(subset="value")
    return rows.groupby("bound")["verdict"].agg(set).to_dict()


@pytest.mark.parametrize("loss", HARDEST)
def test_the_default_run_confirms_every_bound(loss):
    found = verdicts(loss=loss, design="fixed")
    assert len(found) >= 3
    assert all(verdict == {"holds"} for verdict in found.values()), found


def test_a_bound_is_not_compared_with_another_bounds_hypotheses():
    found = verdicts(design="fixed", at="le_cam_kl", estimators=["bayes"])
    assert found.pop("le_cam_kl") == {"holds"}
    assert all(verdict == {"not_comparable"} for verdict in found.values())


def test_a_searched_worst_case_can_refute_nothing():
    problem = regression(design="fixed")
    searched = problem.simulation(FULL)
    assert searched.ceiling == math.inf
    assert problem.least_favourable not in searched.truths


def test_a_scikit_learn_regressor_is_paired_with_the_built_in_one():
    problem = regression(n=50, d=2, loss="l2", at="assouad")
    own = Method("knn", {"n_neighbors": 4}, UserCode.load(KNeighborsRegressor))
    built_in = simulate(problem, Method("nearest_neighbours", {"k": 4}), 5)
    np.testing.assert_allclose(simulate(problem, own, 5)["loss"], built_in["loss"])


@pytest.mark.parametrize(
    ("settings", "method", "error", "words"),
    [
        ({}, Method("bayes"), Unsupported, "needs a prior"),
        ({"loss": "sup", "at": "signs"}, Method("bayes"), Unsupported, "not the Bayes rule"),
        ({"loss": "sup", "at": "le_cam_sine"}, Method("kernel"), Unsupported, "no hypotheses"),
        ({"at": "envelope"}, FULL, Unsupported, "built-in smoother"),
        ({"n": 1e8, "loss": "l2"}, Method("kernel"), Unsupported, "over the limit"),
        ({"n": 1e15}, Method("kernel"), Unsupported, "over the limit"),
        ({"n": 10}, Method("nearest_neighbours", {"k": 11}), InvalidCell, "Lower k"),
        ({}, Method("kernel", {"k": 3}), BadInput, "no parameter"),
        ({}, Method("plain", code=PLAIN), BadInput, "Cannot call"),
    ],
)
def test_refusals(settings, method, error, words):
    with pytest.raises(error, match=words):
        regression(**settings).simulation(method)


def test_the_default_sup_loss_finds_the_peaks_between_its_places():
    """The grid alone understates the risk of nearest neighbours by about 8%."""

    def losses(**settings):
        problem = regression(n=300, loss="sup", at="signs", **settings)
        return simulate(problem, "nearest_neighbours", 60)["loss"]

    assert losses().mean() == pytest.approx(losses(resolution=4000).mean(), rel=0.02)


def test_metrics_read_the_places_and_an_estimators_extras():
    def banded(design, y, points):
        return np.full(len(points), y.mean()), {"radius": 0.5}

    def width(estimate, truth, points, radius, d):
        assert points.shape == (len(truth), d)
        return 2 * radius

    def squared(estimate, truth):
        return np.mean((estimate - truth) ** 2)

    problem = regression(n=40, d=2, loss="l2", at="assouad")
    metrics = (UserCode.load(width), UserCode.load(squared))
    for name, code, expected in [("own", UserCode.load(banded), 1), ("bayes", None, np.nan)]:
        columns = simulate(problem, Method(name, code=code, metrics=metrics), 3)
        np.testing.assert_array_equal(columns["metric:width"], expected)
        np.testing.assert_allclose(columns["metric:squared"], columns["loss"])
