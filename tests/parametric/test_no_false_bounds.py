"""Kinks, jumps, narrow features and distant twins, against optimal risks that are known."""

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab import Box, Finite
from simlab.problems.parametric.numerics import panels
from simlab.problems.parametric.solve import bayes, chains
from simlab.report.answer import answer
from simlab.report.view.view import View
from tests.parametric.known_models import KINDS, faults, known
from tests.parametric.models import assert_brackets, binomial, cell, model, reasons, values

ABSOLUTE = {"loss": "absolute"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_no_bound_passes_the_truth_and_the_bracket_holds_it(seed):
    drawn = known(seed)
    assert not faults(drawn), drawn.story
    ends = drawn.problem.optimal()
    assert ends.upper - ends.lower < 0.01 * drawn.high


def test_a_panels_error_covers_a_jump_or_a_kink_wherever_it_lies():
    cuts = np.linspace(1e-3, 1 - 1e-3, 2001)[:, None]
    found = panels.integrate(
        lambda x: np.vstack([x > cuts, np.maximum(x - cuts, 0)]), np.array([0.0, 1.0]), 1, most=1
    )
    truths = np.concatenate([1 - cuts, (1 - cuts) ** 2 / 2])[:, 0]
    assert len(found.edges) == 2
    assert (abs(found.values - truths) < found.errors).all()


def test_two_laws_under_absolute_error():
    normals = cell(Finite([0, 3]), stats.norm, ABSOLUTE)
    risk = 3 * stats.norm.cdf(-1.5)
    assert_brackets(normals, risk)
    assert 0.9999 * risk < max(values(normals).values()) <= risk
    assert normals.optimal().found_by == "quadrature"
    assert all(b.numerical and not b.proven for b in normals.bounds() if not b.reason)
    humps = cell(Finite([0, 1]), lambda t: stats.dweibull(8, t), ABSOLUTE)
    assert_brackets(humps, 0.0020475, 0.0020485)
    assert max(values(humps).values()) < 0.0020485


def test_a_target_that_jumps_under_a_prior():
    problem = cell(stats.beta(2, 2), binomial(10), target=lambda t: float(t > 0.12))
    counts = np.arange(11)
    below = stats.beta(2 + counts, 12 - counts).cdf(0.12)
    assert_brackets(problem, stats.betabinom(10, 2, 2).pmf(counts) @ (below * (1 - below)))
    assert "mean slope" in reasons(problem)["van_trees"]


@pytest.mark.parametrize("first", [0, 11, 23])
def test_outcomes_stay_apart_if_one_pair_of_parameters_needs_them(first):
    """The counts of any two θ are far apart, but for one pair that only a die can separate."""

    def law(theta):
        offset = int(theta) - first
        die = {0: [0.499, 0.001, 0.5], 1: [0.001, 0.499, 0.5]}.get(offset, [0.25, 0.25, 0.5])
        chance = 0.9 if offset in (0, 1) else 0.05 + 0.02 * theta
        return stats.binom(1000, chance), stats.multinomial(1, die)

    problem = cell(Finite(range(30)), law, target=lambda t: float(t == first))
    risk = 0.5 / 4 + 2 * 0.499 * 0.001
    assert_brackets(problem, risk)
    assert max(values(problem).values()) <= risk
    assert problem.optimal().found_by == ""


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 2])
def test_a_narrow_feature_of_the_target_is_found(copies):
    """No data tell the plateau from its foot, 3 below, and the rest of the target is flat."""
    problem = cell(
        Box(-1, 1),
        lambda t: stats.norm([t] * copies),
        target=lambda t: 3 * (abs(t - 0.3137) < 1e-4),
    )
    ends = problem.optimal()
    assert 0.99 * 2.25 < ends.lower - 3 * ends.se <= 2.25 <= ends.upper + 3 * ends.se < 1.01 * 2.25
    assert "search" in ends.found_by


def test_a_narrow_feature_of_the_law_is_found():
    """There θ has the law of −θ, so no estimate is within 4.32 of both."""
    problem = cell(Box(-5, 5), lambda t: stats.norm(-t if abs(t - 4.321) < 1e-3 else t))
    assert 4.32**2 < problem.optimal().lower < problem.optimal().upper < 25


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.7, 0.007])
def test_the_two_ends_of_a_tones_range_have_one_law(noise):
    def law(theta):
        angles = theta[0] * np.arange(16) + theta[1]
        return stats.norm(np.concatenate([np.cos(angles), np.sin(angles)]), noise)

    tone = cell(Box([-np.pi] * 2, np.pi), law, target=lambda t: t[0])
    assert values(tone)["chapman_robbins"] == pytest.approx(np.pi**2, rel=1e-3)


def test_twins_inside_a_large_space_are_found():
    """θ and 200 − θ have one law, and the furthest such pair is −700 and 900."""
    problem = cell(Box(-700, 1000), lambda t: stats.norm((t - 100) ** 2))
    assert values(problem)["chapman_robbins"] == pytest.approx(800**2, rel=1e-3)


def test_a_risk_function_by_quadrature_carries_its_error():
    """`mle` picks the nearer of the two points."""
    results = simlab.run(
        model=model(Finite([0, 3]), stats.norm), estimators=["mle"], out=None, backend="threading"
    )
    curve = results.risk_functions
    assert len(curve) == 2
    assert (abs(curve["risk"] - 9 * stats.norm.cdf(-1.5)) < curve["se"]).all()
    assert (curve["se"] < 0.01 * curve["risk"]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("space", "law", "found_by", "bound"),
    [
        (Finite([0.2, 0.6]), binomial(4), "", "proven"),
        (Box(0, 1), binomial(4), "search", "proven"),
        (Finite([0, 3]), stats.norm, "quadrature", "by quadrature"),
        (Box(0, 1), stats.norm, "quadrature and search", "by quadrature"),
    ],
)
def test_the_tables_and_the_answer_say_how_a_number_was_found(space, law, found_by, bound):
    results = simlab.run(model=model(space, law), reps=256, out=None, backend="threading")
    (optimal,) = results.optimal.itertuples()
    assert (optimal.found_by, optimal.exact) == (found_by, not found_by)
    bounds = results.bounds.query("reason == ''")
    assert set(bounds["proven"]) == set(~bounds["numerical"]) == {bound == "proven"}
    assert "not_comparable" not in set(results.summary["verdict"])
    sentence = answer(View(results, flat=True))[0]
    assert f"({bound})" in sentence
    assert (f"(found by {found_by}, to within " in sentence) == bool(found_by)


def test_a_complex_loss_is_refused():
    with pytest.raises(simlab.BadInput, match="complex"):
        cell(Box(0, 1), binomial(3), {"loss": lambda a, b: (a - b) ** 2 * (1 + 1j)}).optimal()


@pytest.mark.parametrize(("points", "limit"), [([0, 0.6, 7], 0.3001), (range(40), 0.5)])
def test_a_loss_with_a_tolerance_covers_two_targets_from_between_them(points, limit):
    """The data say nothing, so the best estimate covers two of the equally likely points."""
    prior = stats.rv_discrete(values=(points, np.full(len(points), 1 / len(points))))()
    loss = {"loss": lambda estimate, truth: 1.0 * (abs(estimate - truth) > limit)}
    assert_brackets(
        cell(prior, lambda _: stats.bernoulli(0.5), loss), 1 - 2 / len(points), width=0.1
    )


def test_simulated_ends_include_the_error_of_the_quadrature_over_theta():
    """The posterior is Pareto, with shape 9, from the largest of 1 and the data."""
    solved = cell(stats.pareto(6), lambda t: stats.uniform(0, np.full(3, t)))._solved
    rng = np.random.default_rng(0)
    data = rng.random((1000, 3)) * stats.pareto(6).rvs((1000, 1), random_state=rng)
    risk = stats.pareto(9).var() * np.mean(np.maximum(data.max(axis=1), 1) ** 2)
    lower, upper = solved.rule.posterior_risks(data).mean(axis=1)
    assert 0.99 * risk < lower < risk < upper < 1.01 * risk


def test_risk_in_the_far_tails_is_refused_where_the_data_cannot_be_summed():
    """Over a tenth of the risk, e⁸ − e⁶, lies beyond θ = 5."""
    problem = cell(
        stats.norm(), lambda t: stats.norm([t, t], 2**0.5), target=lambda t: np.exp(2 * t)
    )
    assert "tails" in problem._solved.optimum.refusal


def test_draws_tell_a_rule_of_another_prior():
    narrow, wide = (cell(stats.norm(0, sd), lambda t: stats.norm([t, t], 5)) for sd in (1, 2))
    for one, other in (narrow._solved, wide._solved), (wide._solved, narrow._solved):
        estimation = one.estimation
        assert bayes.agrees_with_draws(estimation, estimation.prior, one.rule)
        assert not bayes.agrees_with_draws(estimation, estimation.prior, other.rule)


def misses_by(limit):
    return {"loss": lambda estimate, truth: 1.0 * (abs(estimate - truth) > limit)}


def test_the_prior_cannot_hide_between_the_actions_from_a_loss_with_a_step():
    """With no information, three intervals cover the box, and a random one misses 2 times in 3."""
    ends = cell(Box(0, 1), lambda _: stats.bernoulli(0.5), misses_by(0.1667)).optimal()
    assert 0.66 < ends.lower <= 2 / 3 <= ends.upper


def test_a_step_in_the_plane_is_met_between_the_actions():
    """Only the centre of the triangle is near enough to all three corners."""
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    loss = {"loss": lambda estimate, truth: float(np.hypot(*(estimate - truth)) > 0.5774)}
    assert cell(Finite(corners), lambda _: stats.bernoulli(0.5), loss).optimal().lower == 0


def test_a_loss_may_round_to_just_below_zero():
    """Under the linex loss the Bayes risk is the mean of E θ + log E exp(−θ), given the data."""
    loss = {"loss": lambda estimate, truth: np.exp(estimate - truth) - (estimate - truth) - 1}
    prior = stats.binom(9, 0.3)
    risk = prior.mean() + 9 * np.log(0.7 + 0.3 / np.e)
    assert_brackets(cell(prior, lambda _: stats.bernoulli(0.5), loss), risk)


def test_a_huge_loss_somewhere_does_not_blur_the_choice_elsewhere():
    """The posterior has rate 3, and the least expected loss is 1/3 whatever its shape."""
    loss = {"loss": lambda estimate, truth: (estimate - truth) ** 2 / truth}
    assert_brackets(cell(stats.gamma(3), lambda t: stats.poisson(2 * t), loss), 1 / 3, width=0.003)


def test_replicates_that_share_candidates_have_an_honest_standard_error():
    """The Bayes risk is 1.6. Few candidates make their noise plain, and the bracket wide."""
    estimation = cell(stats.norm(np.zeros(2)), lambda t: stats.norm(t, 2))._solved.estimation
    rng, ends = np.random.default_rng(0), []
    for _ in range(24):
        truths = rng.standard_normal((64, 2))
        data = estimation.likelihood.draw(truths, np.arange(64), rng)
        ends.append(chains.bracket(estimation, truths, data, {"candidates": 256}, rng)[1:])
    lower, upper = np.swapaxes(ends, 0, 1)
    se = upper.std() / np.sqrt(upper.size)
    assert upper.mean(axis=1).std() < 1.7 * upper.std(axis=1).mean() / 8
    assert 1.55 < lower.mean() < 1.6 + 4 * se
    assert 1.6 - 4 * se < upper.mean() < 1.65


def test_a_model_may_be_undefined_at_the_end_of_the_priors_support():
    """The posterior has shape 4, so the Bayes risk is E θ²/5."""
    assert_brackets(cell(stats.gamma(3), lambda rate: stats.expon(scale=1 / rate)), 12 / 5)
