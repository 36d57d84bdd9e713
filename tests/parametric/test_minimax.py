"""The minimax risk of users' models, against reference values, closed forms and other solvers."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import simlab
from simlab import Box, Finite, Simplex
from tests.parametric.models import assert_brackets, binomial, cell, values
from tests.support import SIGMAS, assert_mean, simulate

SQUARE = Box([0, 0], [1, 1])
Z = np.linspace(-1, 1, 12)


def difference(first, second):
    return cell(
        SQUARE,
        lambda t: (stats.binom(first, t[0]), stats.binom(second, t[1])),
        target=lambda t: t[0] - t[1],
    )


def entropy():
    return cell(
        Simplex(3), lambda t: stats.multinomial(6, t), target=lambda t: special.entr(t).sum()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("space", "law", "low", "high"),
    [
        (Box(0, 1), binomial(10), 0.0144303, 0.0144318),
        (Box(0, 0.2), binomial(10), 0.00361931, 0.00361968),
        (Box(0.3, 0.6), binomial(25), 0.00534844, 0.00534899),
        (Box(0, 0.1), binomial(40), 0.000614465, 0.000614528),
        (Box(0, 2), stats.poisson, 0.392727, 0.392767),
        (Box(0, 5), stats.poisson, 1.38782, 1.38797),
        (Box(-3, 3), stats.norm, 0.750588, 0.750664),
        (Box(-3, 3), stats.cauchy, 2.84672, 2.84701),
        (Box(-2, 2), stats.laplace, 0.952328, 0.952425),
        (Box(1, 2), lambda t: stats.beta(5, 1, scale=t), 0.0473716, 0.0473759),
    ],
)
def test_reference_values_on_an_interval(space, law, low, high):
    problem = cell(space, law)
    assert_brackets(problem, low, high)
    assert 0.5 * low < max(values(problem).values()) <= high
    summed = isinstance(law(space.high[0]).dist, stats.rv_discrete)
    assert all(b.proven == summed != b.numerical for b in problem.bounds() if not b.reason)


@pytest.mark.slow
def test_reference_values_in_two_dimensions():
    assert_brackets(difference(5, 5), 0.0577160, 0.0577218)
    assert_brackets(difference(4, 9), 0.0508018, 0.0508070)
    assert_brackets(entropy(), 0.0565338, 0.0565395)


@pytest.mark.slow
def test_the_upper_end_holds_between_the_points_of_the_grid():
    """The entropy's risk has narrow peaks on the simplex's edges."""
    problem = entropy()
    counts = np.array([(a, b, 6 - a - b) for a in range(7) for b in range(7 - a)])
    estimates = np.array([problem.estimate(x) for x in counts])
    thetas = np.array([(a, b, 300 - a - b) for a in range(101) for b in range(a, 151)]) / 300
    chances = special.factorial(6) * np.prod(
        thetas[:, None] ** counts / special.factorial(counts), -1
    )
    risks = np.sum(chances * (estimates - special.entr(thetas).sum(1)[:, None]) ** 2, axis=1)
    assert 0.999 * problem.optimal().upper < risks.max() <= problem.optimal().upper


@pytest.mark.slow
def test_closed_forms():
    for n in (1, 30, 1000):
        assert_brackets(cell(Box(0, 1), binomial(n)), 0.25 / (1 + n**0.5) ** 2)
    for k, n in ((2, 9), (3, 20), (4, 10)):
        problem = cell(Simplex(k), lambda t, n=n: stats.multinomial(n, t))
        assert_brackets(problem, (1 - 1 / k) / (1 + n**0.5) ** 2)
    assert_brackets(difference(12, 12), 1 / (1 + 24**0.5) ** 2)


def test_the_rule_and_the_prior_of_a_binomial_are_the_classical_ones():
    problem = cell(Box(0, 1), binomial(9))
    assert [problem.estimate(x) for x in range(10)] == pytest.approx(
        (np.arange(10) + 1.5) / 12, abs=2e-3
    )
    assert problem.estimate(2, "mle") == pytest.approx(2 / 9, abs=1e-4)
    prior = problem.least_favourable_prior()
    moments = [prior["weight"] @ prior["theta_1"] ** power for power in range(4)]
    assert moments == pytest.approx([stats.beta(1.5, 1.5).moment(k) for k in range(4)], abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("radius", [0.5, 1.6, 12])
def test_a_bounded_normal_mean_matches_the_built_in_problem(radius):
    built_in = simlab.problem(model="gaussian_mean", radius=radius, n=1).optimal()
    assert_brackets(cell(Box(-radius, radius), stats.norm), built_in.lower, built_in.upper)


def test_outcomes_with_the_same_likelihood_ratios_are_merged():
    flips = cell(Box(0, 1), lambda t: stats.bernoulli(np.full(100, t)))
    assert_brackets(flips, 0.25 / 11**2)
    assert flips.optimal().se == 0


@pytest.mark.slow
def test_a_simulated_bracket_holds_the_exact_one_and_the_reference():
    space = Box([-1.5, -1.5], [1.5, 1.5])
    exact = cell(space, lambda t: stats.bernoulli(special.expit(t[0] + t[1] * Z)))
    assert_brackets(exact, 0.9567, 0.9623)
    problem = cell(
        space,
        sample=lambda t, size, rng: rng.random((size, 12)) < special.expit(t[0] + t[1] * Z),
        log_likelihood=lambda t, x: x @ (t[0] + t[1] * Z) - np.logaddexp(0, t[0] + t[1] * Z).sum(),
    )
    ends, truth = problem.optimal(), exact.optimal().lower
    assert ends.lower - SIGMAS * ends.se < truth < ends.upper + SIGMAS * ends.se
    assert 0 < ends.se < ends.upper - ends.lower < 0.01 * truth
    found, proven = values(problem), values(exact)
    assert all(0.8 * proven[name] < found[name] < 1.1 * proven[name] for name in proven)
    assert all(b.certified == 1e-9 and not b.proven for b in problem.bounds())


def test_simulated_continuous_data():
    problem = cell(Box(-1, 1), lambda t: stats.norm(np.full(4, t), 1.2))
    ends = problem.optimal()
    truth = simlab.problem(model="gaussian_mean", radius=1, n=4, sigma=1.2).optimal().lower
    assert ends.lower - SIGMAS * ends.se < truth < ends.upper + SIGMAS * ends.se
    assert ends.upper < 1.01 * ends.lower


def random_finite_model(seed):
    rng = np.random.default_rng(seed)
    points, outcomes = rng.integers(2, 9), rng.integers(2, 7)
    table = rng.dirichlet(np.full(outcomes, rng.choice([0.5, 3])), points)
    table[rng.random(table.shape) < 0.1 * (np.arange(outcomes) > 0)] = 0
    return table / table.sum(axis=1, keepdims=True), rng.normal(size=points)


def finite_cell(table, targets, loss="squared"):
    return cell(
        Finite(range(len(table))),
        lambda t: stats.multinomial(1, table[int(t)]),
        {"loss": loss},
        target=lambda t: targets[int(t)],
    )


def linear_program(table, costs):
    """The least largest risk over randomised rules, with `costs` (points, actions)."""
    risks = np.einsum("gj,ga->gja", table, costs).reshape(len(table), -1)
    sums = np.kron(np.eye(table.shape[1]), np.ones(costs.shape[1]))
    return optimize.linprog(
        np.eye(1, 1 + risks.shape[1])[0],
        np.column_stack([-np.ones(len(risks)), risks]),
        np.zeros(len(risks)),
        np.column_stack([np.zeros(len(sums)), sums]),
        np.ones(len(sums)),
    ).fun


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_random_finite_models_agree_with_general_solvers(seed):
    table, targets = random_finite_model(seed)
    slack = {
        "type": "ineq",
        "fun": lambda v: v[0] - (table * (v[1:] - targets[:, None]) ** 2).sum(1),
    }
    start = np.append(20, np.zeros(table.shape[1]))
    squared = optimize.minimize(lambda v: v[0], start, constraints=slack, tol=1e-12).fun
    absolute = linear_program(table, abs(targets - targets[:, None]))
    for loss, minimax in (("squared", squared), ("absolute", absolute)):
        problem = finite_cell(table, targets, loss)
        assert_brackets(problem, minimax, width=2e-3)
        assert 0.1 * minimax < max(values(problem).values()) <= minimax * (1 + 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_loss_that_is_not_convex_gets_a_randomised_rule(seed):
    table, _ = random_finite_model(seed)
    problem = finite_cell(table, np.arange(len(table)), loss=lambda a, b: float(a != b))
    minimax = linear_program(table, 1 - np.eye(len(table)))
    assert_brackets(problem, minimax, width=5e-3)
    assert_mean(simulate(problem, "bayes", 40_000)["loss"], minimax)


@pytest.mark.slow
def test_absolute_and_users_losses_on_an_interval():
    # One coin flip: estimating 1/4 or 3/4 has the absolute risk 1/4 at 0, 1/2 and 1.
    assert_brackets(cell(Box(0, 1), binomial(1), {"loss": "absolute"}), 0.25, width=2e-3)
    own = cell(Box(0, 0.2), binomial(10), {"loss": lambda estimate, truth: (estimate - truth) ** 2})
    assert_brackets(own, 0.00361931, 0.00361968, width=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_scale_and_the_origin_do_not_matter(scale):
    problem = cell(Box(997 * scale, 1003 * scale), lambda t: stats.norm(t, scale))
    assert_brackets(problem, 0.750588 * scale**2, 0.750664 * scale**2)


@pytest.mark.slow
def test_the_grid_is_refined_where_the_likelihood_changes_fastest():
    """In log θ this is a normal mean within ±6, but a uniform grid has no point in most of it."""
    problem = cell(Box(np.exp(-6), np.exp(6)), lambda t: stats.lognorm(1, scale=t), target=np.log)
    built_in = simlab.problem(model="gaussian_mean", radius=6, n=1).optimal()
    assert_brackets(problem, built_in.lower, built_in.upper, width=3e-3)


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 2])
def test_a_risk_too_small_to_measure_gets_a_wide_bracket(copies):
    """Mistakes have a probability of about Φ(−10), less than panels or draws leave out."""
    ends = cell(Finite([0, 20 / copies**0.5]), lambda t: stats.norm([t] * copies)).optimal()
    risk = 2.3884e-21  # 100·exp(−50)·E sech(10X), for a standard normal X.
    assert ends.lower < risk < 1e-19 < ends.upper < 0.1


@pytest.mark.slow
def test_a_space_too_large_keeps_its_bounds_and_gets_no_bracket():
    problem = cell(Box(-1e5, 1e5), stats.norm)
    assert problem.optimal() is None
    assert "too large" in problem.notes[0]
    assert 0.85 < values(problem)["van_trees"] < 1
    assert problem.estimate(77_777, "mle") == pytest.approx(77_777, abs=1e-3)
    with pytest.raises(simlab.Unsupported, match="too large"):
        problem.simulation(simlab.Method("bayes"))
