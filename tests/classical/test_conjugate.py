"""The conjugate families against sums over every possible sample."""

import itertools

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab import BadInput, Method
from simlab import inequalities as ineq
from simlab.base.usercode import UserCode
from tests.support import assert_mean, simulate

NORMAL = {"sigma": 2**0.5, "correlation": 0.5, "prior_sds": [1, 2], "n": 5}
CELLS = {
    "normal_normal": NORMAL | {"weights": [1, 3]},
    "beta_binomial": {"a": 2.5, "b": 7, "n": 6},
    "dirichlet_multinomial": {"shapes": [3, 4, 6], "n": 7, "weights": [2, 1]},
    "gamma_poisson": {"shape": 4, "rate": 2, "n": 3, "weights": [2]},
}


def cell(family, **settings):
    return simlab.problem(model="conjugate", family=family, **settings)


def values(problem):
    return {bound.name: bound.value for bound in problem.bounds()}


def test_normal_normal_attains_van_trees_and_ghosh():
    problem = cell("normal_normal", **NORMAL)
    found = values(problem)
    assert found.pop("ghosh_trace") == pytest.approx(0.5053, abs=5e-5)
    assert problem.optimal().upper == pytest.approx(0.6209, abs=5e-5)
    assert list(found.values()) == pytest.approx([problem.optimal().upper] * 3)

    weighted = cell("normal_normal", **NORMAL, weights=[1, 0.25])
    assert values(weighted)["ghosh_weighted"] == pytest.approx(0.2143, abs=5e-5)
    assert weighted.optimal().upper == pytest.approx(0.3660, abs=5e-5)

    results = simlab.run(model="conjugate", n=9, reps=400_000, n_jobs=1, out=None)
    verdicts = results.verdicts.groupby("estimator")["verdict"].agg(set)
    assert (verdicts["bayes"], verdicts["mle"]) == ({"tight"}, {"holds"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shapes", "n", "weights"),
    [
        ([3, 5], 9, [1]),
        ([1.5, 1.2], 1, [1]),
        ([1.5, 2], 7, [3]),
        ([2.5, 4, 9], 12, [1, 0.25]),
        ([1.5, 4, 1.1], 8, [1, 1]),
        ([3, 1.7, 5, 2.01], 6, [1, 2, 3]),
        ([300, 2.5, 40], 30, [1, 1]),
    ],
)
def test_dirichlet_averages_match_enumeration(shapes, n, weights):
    counts = [c for c in itertools.product(range(n + 1), repeat=len(shapes)) if sum(c) == n]
    chances = stats.dirichlet_multinomial.pmf(counts, shapes, n)
    rows = []
    for posterior in np.add(counts, shapes):
        information = ineq.dirichlet_information(posterior)
        matrix = ineq.ghosh_matrix(information=information) * np.isfinite(information).all()
        trace = ineq.ghosh_weighted(information=information, weight=np.diag(1 / np.array(weights)))
        rows.append(
            [stats.dirichlet.var(posterior)[:-1] @ weights, matrix.diagonal() @ weights, trace]
        )
    problem = cell("dirichlet_multinomial", shapes=shapes, n=n, weights=weights)
    _, natural, matrix, trace = values(problem).values()
    assert [problem.optimal().lower, matrix, trace] == pytest.approx(chances @ rows, rel=1e-8)
    assert natural == pytest.approx(problem.optimal().lower)


def test_van_trees_inverts_the_mean_of_ghoshs_information():
    """Ghosh's Remark 3: n·I + J is the mean posterior information, so van Trees is the weaker."""
    totals = np.arange(400)
    beta, gamma = (cell(name, **CELLS[name]) for name in ("beta_binomial", "gamma_poisson"))
    informations = [ineq.dirichlet_information([2.5 + k, 13 - k]).item() for k in range(7)]
    mean = stats.betabinom.pmf(totals[:7], 6, 2.5, 7) @ informations
    assert values(beta)["van_trees"] == pytest.approx(1 / mean)
    mean = stats.nbinom.pmf(totals, 4, 2 / 5) @ (25 / (2 + totals))
    assert values(gamma)["van_trees"] == pytest.approx(2 / mean)
    for found in (values(beta), values(gamma)):
        assert found["van_trees"] < found["ghosh_matrix"] < found["van_trees_natural"]


@pytest.mark.parametrize("shape", [1.3, 2, 5])
def test_gamma_averages_match_enumeration(shape):
    totals = np.arange(400)
    chances = stats.nbinom.pmf(totals, shape, 2 / 5)
    problem = cell("gamma_poisson", shape=shape, rate=2, n=3)
    found = values(problem)
    assert found["ghosh_matrix"] == pytest.approx(chances @ np.maximum(shape + totals - 2, 0) / 25)
    assert problem.optimal().lower == pytest.approx(chances @ (shape + totals) / 25)
    assert found["van_trees_natural"] == pytest.approx(problem.optimal().lower)
    assert (found["van_trees"] == 0) == (shape <= 2)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("beta_binomial", {"a": 1, "b": 10}),
        ("dirichlet_multinomial", {"shapes": [3, 3, 0.5]}),
        ("gamma_poisson", {"shape": 1}),
    ],
)
def test_a_failed_boundary_condition_is_refused_with_its_reason(family, settings):
    problem = cell(family, **settings)
    for bound in problem.bounds():
        if bound.name == "van_trees_natural":
            assert bound.value == pytest.approx(problem.optimal().lower)
        else:
            assert np.isnan(bound.value)
            assert "the boundary condition fails" in bound.reason


@pytest.mark.slow
def test_bounds_are_ordered_on_random_cells():
    rng = np.random.default_rng(0)
    for _ in range(100):
        size, n = rng.integers(2, 7), int(10 ** rng.uniform(0, 12))
        shapes, weights = 1 + 10 ** rng.uniform(-2, 8, size), 10 ** rng.uniform(-4, 4, size - 1)
        n = n if n > 1e6 else min(n, 500)
        problem = cell("dirichlet_multinomial", shapes=shapes, n=n, weights=weights)
        plain, natural, matrix, trace = values(problem).values()
        assert natural == pytest.approx(problem.optimal().lower, rel=1e-8, abs=0)
        assert plain <= matrix * (1 + 1e-7)
        assert 0 <= matrix <= natural * (1 + 1e-9)
        assert not trace > matrix * (1 + 1e-7)


@pytest.mark.parametrize("family", CELLS)
def test_the_posterior_mean_attains_the_bayes_risk(family):
    problem = cell(family, **CELLS[family])
    assert_mean(simulate(problem, "bayes", 100_000)["loss"], problem.optimal().lower)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "variance"),
    [
        ("normal_normal", 2 * 4),
        ("beta_binomial", 2.5 * 7 / (9.5 * 10.5)),
        ("dirichlet_multinomial", (2 * 30 + 36) / (13 * 14)),
        ("gamma_poisson", 2 * 2),
    ],
)
def test_users_get_samples_with_the_right_law_and_the_shared_mean(family, variance):
    """`variance` is the risk of one observation as the estimate."""
    problem = cell(family, **CELLS[family])

    def losses(function, reps):
        return simulate(problem, Method("mine", code=UserCode.load(function)), reps)["loss"]

    assert_mean(simulate(problem, "mle", 100_000)["loss"], variance / CELLS[family]["n"])
    assert_mean(losses(lambda x: x[:2].mean(axis=0), 32_768), variance / 2)
    mle = simulate(problem, "mle", 100)["loss"]
    assert losses(lambda x: x.mean(axis=0), 100) == pytest.approx(mle)


def test_the_ceiling_is_the_largest_loss_between_corners():
    problem = cell("dirichlet_multinomial", shapes=[1, 1, 1, 1], weights=[1, 5, 2])
    assert problem.simulation(Method("mle")).ceiling == 7
    assert cell("beta_binomial").simulation(Method("mle")).ceiling == 1


@pytest.mark.parametrize(
    ("family", "settings", "words"),
    [
        ("beta", {}, "Unknown family 'beta'"),
        ("beta_binomial", {"a": 0}, "a must be at least"),
        ("dirichlet_multinomial", {"shapes": [3]}, "two or more"),
        ("dirichlet_multinomial", {"shapes": [3, -1]}, "entry 2 is -1"),
        ("dirichlet_multinomial", {"weights": [1, 1, 1]}, "2 coordinates"),
        ("normal_normal", {"p": 3, "correlation": -0.5}, "singular"),
        ("gamma_poisson", {"rate": 1e-6, "n": 1e9}, "Lower n"),
    ],
)
def test_bad_settings_are_refused(family, settings, words):
    with pytest.raises(BadInput, match=words):
        cell(family, **settings)
