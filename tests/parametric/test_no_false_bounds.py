"""Kinks, jumps, narrow features and distant twins, against optimal risks that are known."""

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab import Box, Finite
from simlab.problems.parametric import panels
from simlab.report.answer import answer
from simlab.report.view import View
from tests.parametric.known_models import KINDS, faults, known
from tests.parametric.models import assert_brackets, binomial, cell, model, reasons, values

ABSOLUTE = {"loss": "absolute"}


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
