"""The two ends of the minimax risk in regression, and the search for a worst case."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import simlab
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Bound, Method
from simlab.montecarlo.risk import Mean
from simlab.montecarlo.streams import Chunk
from simlab.montecarlo.verdicts import Risk, judge
from simlab.problems.curves.regression import zigzag
from simlab.problems.curves.regression.draws import RegressionSample
from simlab.problems.curves.regression.estimators import Replicates
from simlab.problems.curves.regression.families import Gaps
from simlab.problems.curves.regression.model import lattice
from simlab.problems.curves.regression.pinsker import Pinsker
from simlab.report.answer import answer
from simlab.report.view.points import efficiency_points, risk_points
from simlab.report.view.view import View
from tests.curves.test_regression_risks import plain, regression, risk
from tests.support import assert_close, mean_and_se, simulate


def run(**settings):
    return simlab.run(model="regression", n_jobs=1, out=None, **settings)


def every_zigzag(blocks, starts):
    """The heights at the blocks' ends, in rises, and each path's probability."""
    chances, heights, weights = zigzag.CHANCES, [], []
    ages = np.arange(len(chances))
    moves = np.zeros((len(ages), len(ages)))
    moves[ages, np.minimum(ages + 1, ages[-1])] = 1 - chances
    turns = np.outer(chances, ages == 0)
    steady = np.linalg.matrix_power(moves + turns, 500)[0]
    for slopes in itertools.product([-1, 1], repeat=blocks):
        law = steady
        for before, after in itertools.pairwise(slopes):
            law = law @ (moves if before == after else turns)
        heights += [2 * start + np.cumsum([0, *slopes]) for start in range(starts)]
        weights += [law.sum()] * starts
    return np.array(heights), np.array(weights) / sum(weights)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["empirical", "l2"])
@pytest.mark.parametrize("design", ["fixed", "random"])
def test_the_pass_gives_the_bayes_risk_of_the_listed_zigzags(design, loss, monkeypatch):
    monkeypatch.setattr(zigzag, "STARTS", 3)
    monkeypatch.setattr(zigzag, "BLOCK", 10)  # This leaves the fewest blocks, which are 8.
    n, sigma, rng = 23, 0.4, np.random.default_rng(0)
    prior = zigzag.Zigzag(regression(n=n, sigma=sigma, design=design, loss=loss).model)
    heights, weights = every_zigzag(prior.blocks, 3)
    knots = np.arange(prior.blocks + 1) * prior.points / n + (0.5 / n if design == "fixed" else 0)

    def values(points):
        return prior.rise * heights @ [np.interp(points, knots, row) for row in np.eye(len(knots))]

    line = knots[0] + (1 - knots[0]) * (np.arange(64) + 0.5) / 64
    variances, on_line = [], values(line) * (1 - knots[0]) ** 0.5
    for truth in rng.choice(len(weights), 4500, p=weights):
        means = values(np.arange(1, n + 1) / n if design == "fixed" else rng.random(n))
        y = means[truth] + sigma * rng.standard_normal(n)
        posterior = weights * np.exp(-((y - means) ** 2).sum(axis=1) / (2 * sigma**2))
        posterior /= posterior.sum()
        scored = means if loss == "empirical" else on_line
        variances.append(np.mean(posterior @ scored**2 - (posterior @ scored) ** 2))
    found, se = mean_and_se(prior.posterior_risks(Chunk("listed", 16_000)))
    expected, expected_se = mean_and_se(np.array(variances))
    assert_close(found, se, expected, expected_se)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["fixed", "random"])
def test_a_stretch_loses_only_the_harder_ends_of_the_path(design, monkeypatch):
    prior = zigzag.Zigzag(regression(n=2e5, design=design, loss="l2").model)
    whole = prior.posterior_risks(Chunk("whole", 300)).mean()
    monkeypatch.setattr(zigzag, "MOST_BLOCKS", 128)
    assert 0.95 < prior.posterior_risks(Chunk("stretch", 1000)).mean() / whole < 1


@pytest.mark.parametrize(("n", "expected"), [(1000, 0.004754), (10_000, 0.000963)])
def test_pinskers_reference_risks(n, expected):
    problem = regression(n=n, design="fixed", loss="empirical")
    assert problem.proven_worst_cases() == {"pinsker": pytest.approx(expected, rel=5e-4)}


@pytest.mark.parametrize(("d", "side"), [(1, 49), (2, 5)])
def test_pinskers_limit_is_its_largest_risk_over_the_ellipsoid(d, side):
    model = regression(n=side**d, d=d, sigma=0.3, design="fixed", loss="empirical").model
    n, estimator, points = model.n, Pinsker(model), lattice(model.axis, d)
    design = np.broadcast_to(points, (n, n, d))
    units = Replicates(Chunk(0, n), RegressionSample(design, np.eye(n) / 0.3), None, design)
    matrix = estimator(units).values
    adjacent = np.isclose(np.abs(points[:, None] - points).sum(axis=-1), 1 / side)
    inverse = np.linalg.pinv(np.diag(adjacent.sum(axis=1)) - adjacent, rtol=1e-9)
    residual = matrix - np.eye(n)
    bias = np.linalg.eigvalsh(residual @ inverse @ residual.T)[-1] * adjacent.sum() / 2 / side**2
    assert (bias + 0.09 * np.sum(matrix**2)) / n == pytest.approx(estimator.shrinkage.worst_case)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["empirical", "l2"])
@pytest.mark.parametrize(("design", "goal"), [("fixed", 1.25), ("random", 1.4)])
def test_the_bracket_is_narrow_and_pinsker_comes_near_its_upper_end(design, goal, loss):
    results = run(design=design, loss=loss, estimators=["pinsker"], rtol=0.01)
    (ends,), (row,) = results.optimal.itertuples(), results.risks.itertuples()
    assert (ends.minimax, ends.exact, ends.upper_from) == (True, False, "pinsker")
    assert ends.lower == results.bounds["value"].max()
    assert 1.05 < ends.upper / ends.lower < goal
    assert ends.lower < row.risk < ends.upper + 4 * row.se


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(18))
def test_no_bound_and_no_searched_risk_passes_a_proven_worst_case(seed):
    rng = np.random.default_rng(seed)
    problem = regression(
        n=int(10 ** rng.uniform(0, 3)),
        d=int(rng.choice([1, 1, 2, 3])),
        lipschitz=10 ** rng.uniform(-1.5, 1.5),
        sigma=10 ** rng.uniform(-1, 1),
        design=["fixed", "random"][seed % 2],
        loss=["pointwise", "l2", "empirical"][seed % 3],
    )
    cases = problem.proven_worst_cases()
    lower = max(bound.value for bound in problem.bounds() if bound.established)
    least = min(cases.values())
    assert least / 100 < lower <= least * (1 + 1e-9)
    for name, upper in cases.items():
        method = Method(name.removesuffix(" with k=1"), {"k": 1} if "k=1" in name else {})
        found, se = mean_and_se(risk(simulate(problem, method, 400)))
        assert least / 20 < found <= upper * (1 + 1e-9) + 5 * se


def test_nearest_neighbours_give_the_upper_end_where_there_is_little_noise():
    assert regression(n=300, sigma=1e-3, loss="empirical").optimal_with(False).upper == 1e-6
    ends = regression(n=300, sigma=1e-3, loss="l2").optimal_with(False)
    assert ends.upper_from == "nearest_neighbours"
    assert ends.upper == pytest.approx((2 / 301) ** 2 + 1e-6)


@pytest.mark.parametrize("point", ["corner", "centre"])
@pytest.mark.parametrize("bandwidth", [0.01, 0.4, 1])
def test_a_local_lines_worst_case_solves_the_linear_program(point, bandwidth):
    problem = regression(n=15, design="fixed", point=point, lipschitz=2, sigma=0.1)
    design, at = problem.model.axis, problem.model.point
    arguments = np.array([[at]]), "local_linear", bandwidth
    weights = np.array([plain(design[:, None], unit, *arguments)[0] for unit in np.eye(15)])
    places = np.r_[at, design]
    pairs = np.array(list(itertools.permutations(range(16), 2)))
    steps = np.eye(16)[pairs[:, 0]] - np.eye(16)[pairs[:, 1]]
    free = [(0, 0)] + [(None, None)] * 15
    bias = linprog(np.r_[0, -weights], steps, 2 * np.abs(steps @ places), bounds=free).fun
    method = Method("local_linear", {"bandwidth": bandwidth})
    assert problem.simulation(method).truths == ("worst",)
    exact = bias**2 + 0.01 * weights @ weights
    np.testing.assert_allclose(simulate(problem, method, 2)["estimate"], exact, rtol=1e-7)


def test_the_search_finds_the_worst_case_of_a_users_kernel():
    problem = regression(n=100, design="fixed")
    parameters = {"kind": "kernel", "bandwidth": problem.model.bandwidth}
    losses = simulate(problem, Method("plain", parameters, UserCode.load(plain)), 20_000)["loss"]
    assert_close(*mean_and_se(losses), problem.optimal().upper)


def shrunk(design, y, points):
    return np.full(len(points), 0.5 * y.mean())


@pytest.mark.parametrize("loss", ["pointwise", "l2", "sup"])
def test_shrinking_towards_a_constant_cannot_win(loss):
    results = run(n=30, sigma=3, loss=loss, estimators=["kernel", shrunk], reps=50, certify=False)
    risks = results.risks.set_index("name")["risk"]
    assert risks["shrunk"] > 3 * risks["kernel"]


@pytest.mark.parametrize("loss", ["pointwise", "l2"])
def test_the_search_is_in_proportion_to_the_run(loss, tmp_path):
    def counted(design, y, points):
        with (tmp_path / "fits").open("a") as file:
            file.write(".")
        return np.full(len(points), y.mean())

    run(n=100, loss=loss, estimators=[counted], reps=20, certify=False)
    assert 40 < (tmp_path / "fits").stat().st_size < 120


@pytest.mark.slow
def test_a_searched_risk_reads_as_at_least():
    results = run(n=100, design="fixed", estimators=["kernel", shrunk], reps=50)
    assert results.risks.set_index("name")["searched"].to_dict() == {
        "kernel": False,
        "shrunk": True,
    }
    view = View(results, flat=True)
    said = " ".join(answer(view))
    assert "shrunk gets at least" in said
    assert "kernel gets 0.0" in said
    assert "(the upper end is proven for kernel)" in said
    assert [entry[0] for entry in simlab.table(results).iloc[0][["kernel", "shrunk"]]] == ["0", "≥"]
    for points, words in ((risk_points(view), "at least"), (efficiency_points(view), "at most")):
        assert points["name"][points["flag"].str.startswith(words)].tolist() == ["shrunk"]


def test_a_search_that_falls_short_of_a_bound_does_not_contradict_it():
    bound, mean = Bound("any", 1, "minimax", ("worst", "searched")), Mean(0.5, 0.01, 0.48, 0.52)
    for truth, verdict in (("worst", "contradicted"), ("searched", "inconclusive")):
        assert judge(Risk(0.48, 0.52, (truth,), mean=mean, reps=1000), bound) == verdict


@pytest.mark.slow
def test_an_efficiency_is_what_the_ends_of_the_bracket_allow():
    """The lower end is R_A/1.25, and `kernel` has the risk R_A."""
    results = run(n=4, design="fixed", estimators=["kernel", shrunk], reps=50)
    (ends,), risks = results.optimal.itertuples(), results.risks.set_index("name")
    exact, searched = risks.loc["kernel"], risks.loc["shrunk"]
    assert exact["efficiency"] + exact["efficiency_se"] == pytest.approx(1)
    assert exact["efficiency"] - exact["efficiency_se"] == pytest.approx(ends.lower / ends.upper)
    assert searched["efficiency"] == pytest.approx(min(ends.upper / searched["risk"], 1))
    bands = efficiency_points(View(results, flat=True)).set_index("name")
    assert bands.loc["kernel", "high"] == pytest.approx(1)


@pytest.mark.slow
def test_a_claim_under_a_bounds_hypotheses_is_sent_to_the_worst_case():
    def rate(n):
        return 0.05 * n ** (-2 / 3)

    (claim,) = run(n=50, at="two_point", claims=[rate], reps=20).claims.itertuples()
    assert claim.advice.startswith("Set at=worst")


@pytest.mark.slow
def test_the_bracket_decides_the_claims_outside_it():
    ends = regression(n=50, design="fixed").optimal()

    def claimed(share):
        return ends.lower + share * (ends.upper - ends.lower)

    claims = [{"use": claimed, "share": share, "name": f"c{share}"} for share in (-1, 0.5, 2)]
    below, inside, above = run(n=50, design="fixed", claims=claims, reps=20).claims.itertuples()
    assert (below.violated, below.advice) == (0, "")
    assert (inside.violated, "inside the minimax risk's bracket" in inside.advice) == (0, True)
    assert above.violated == 1


@pytest.mark.parametrize(("d", "side"), [(1, 1), (1, 7), (2, 4)])
def test_with_little_noise_on_a_lattice_the_upper_end_is_the_nearest_response(d, side):
    problem = regression(n=side**d, d=d, design="fixed", loss="l2", lipschitz=200, sigma=2)
    places = lattice((np.arange(20 * side) + 0.5) / (20 * side), d)
    distances = np.linalg.norm(places[:, None] - lattice(problem.model.axis, d), axis=-1).min(
        axis=1
    )
    ends = problem.optimal_with(False)
    assert ends.upper_from == "nearest_neighbours with k=1"
    assert ends.upper == pytest.approx(4 + np.mean((200 * distances) ** 2), rel=3e-3)
    assert ends.upper - ends.lower == pytest.approx(4 - 4 / side**d, abs=1e-9)
    gaps = Gaps(problem.model)
    assert gaps in problem.families
    assert gaps.values(np.ones((1, 1)), places[None])[0] == pytest.approx(200 * distances)
