"""Models that tempt the solver into a narrow wrong bracket, a false bound or a long wait."""

import json
import pickle

import cloudpickle
import numpy as np
import pytest
from scipy import integrate, stats

import simlab
from simlab import BadInput, Box, Finite
from simlab.problems.parametric import solved
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.solve import minimax, mle
from tests.parametric.models import assert_brackets, binomial, cell, model, reasons, values
from tests.support import simulate


def squared(estimate, truth):
    return float(np.sum((estimate - truth) ** 2))


def test_the_least_favourable_prior_gives_the_best_bound():
    rare = model(Box(0, 0.2), binomial(10))
    results = simlab.run(model=rare, estimators=["bayes"], out=None, n_jobs=1, backend="threading")
    bound = results.bounds.set_index("bound").loc["least_favourable"]
    assert bound["proven"]
    assert 0.003619 < bound["value"] < 0.00361968
    verdicts = results.verdicts.query("bound == 'least_favourable'").set_index("estimator")
    assert verdicts["verdict"]["optimal"] == "not_comparable"
    assert results.violations.empty


def test_a_simulated_bayes_risk_is_certified():
    # Two coordinates, each a normal mean that is ±1, whose Bayes risk is E sech(X)·exp(−1/2).
    corners = cell(Finite([[1, 1], [1, -1], [-1, 1], [-1, -1]]), stats.norm)
    risk = 2 * integrate.quad(lambda x: stats.norm.pdf(x) / np.cosh(x), -20, 20)[0] / np.e**0.5
    (bound,) = (bound for bound in corners.bounds() if bound.name == "least_favourable")
    assert bound.certified
    assert 0.96 * risk < bound.value < risk


def test_certified_van_trees_holds_for_a_target_that_turns_back():
    """The posterior is normal with variance 1/101, so the Bayes risk of θ² has a closed form."""
    problem = cell(stats.norm(0.5, 1), lambda t: stats.norm(t, 0.1), target=lambda t: t * t)
    risk = 4 * (0.25 + 100 / 101) / 101 + 2 / 101**2
    assert 0.2 * risk < values(problem)["van_trees"] < risk


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_users_loss_allows_for_estimates_off_its_grid(size):
    """The data say nothing, so the minimax estimate is the centre of the smallest ball."""
    points = np.vstack([np.zeros(size), np.eye(size)]) if size < 3 else np.eye(3)
    risk = {1: 0.25, 2: 0.5, 3: 2 / 3}[size]
    problem = cell(Finite(points), lambda t: stats.bernoulli(0.5), {"loss": squared})
    assert_brackets(problem, risk, width=[0.003, 0.02, 0.1][size - 1])
    assert "searched" in reasons(problem)["least_favourable"]


@pytest.mark.slow
def test_a_users_loss_whose_best_estimate_cannot_be_found_is_refused():
    corners = model(Finite(np.eye(5)), lambda t: stats.multinomial(1, t))
    results = simlab.run(
        model=corners, loss=squared, estimators=["mle", "bayes"], out=None, backend="threading"
    )
    risks = results.risks.set_index("estimator")
    assert results.optimal.empty
    assert risks["risk"]["mle"] == 0
    assert "at most 3 coordinates" in risks["reason"]["bayes"]
    with pytest.raises(BadInput, match="least where the estimate equals the truth"):
        cell(Box(0, 1), binomial(3), {"loss": lambda a, b: (a - 2 * b) ** 2}).optimal()


def test_data_with_one_likelihood_share_the_search_for_its_maximum():
    calls = []

    def flips(theta):
        calls.append(theta)
        return (stats.bernoulli(theta),) * 20

    estimation = Estimation(model(Box(0, 1), flips)())
    data = (np.random.default_rng(0).random((2000, 20)) < 0.4).astype(float)
    mle.most_likely(estimation, data[:1])  # The pilot is no part of the search.
    calls.clear()
    assert mle.most_likely(estimation, data)[:, 0] == pytest.approx(data.mean(axis=1), abs=1e-4)
    assert len(calls) < len(data)


def test_a_long_line_with_too_many_outcomes_is_refused_at_once():
    problem = cell(Box(0, 1), binomial(100_000))
    assert "too large" in problem.notes[0]
    assert problem.optimal() is None
    assert not cell(Box(0, 1), binomial(10_000)).notes


def test_a_covariance_that_changes_with_theta():
    def law(theta):
        return stats.multivariate_normal([theta, 0], [[2, theta], [theta, 1]])

    likelihood = Estimation(model(Box(-1, 1), law)()).likelihood
    points, picks = np.array([[-0.5], [0.9]]), np.arange(100_000) % 2
    data = likelihood.draw(points, picks, np.random.default_rng(0))
    assert np.cov(data[1::2].T) == pytest.approx(law(0.9).cov, rel=0.04)
    logs = np.array([law(theta).logpdf(data[:6]) for theta in points[:, 0]])
    assert likelihood.crossed(points, data[:6]) == pytest.approx(logs)
    assert likelihood.paired(points[picks[:6]], data[:6]) == pytest.approx(
        logs[picks[:6], range(6)]
    )
    assert likelihood.quick


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_worker_resumes_from_the_solution(loss, monkeypatch):
    problem = cell(Box(0, 1), binomial(2), {"loss": loss})
    losses = simulate(problem, "bayes", 512)["loss"]
    problem.resume(json.loads(json.dumps(problem.solution())))
    solved._checked.cache_clear()
    monkeypatch.delattr(minimax, "solve")
    in_worker = pickle.loads(cloudpickle.dumps(problem))
    assert np.array_equal(simulate(in_worker, "bayes", 512)["loss"], losses)


@pytest.mark.slow
def test_a_bayes_risk_that_lies_in_the_priors_far_tails_is_refused():
    """It is 11/(2.2²·1.2) = 1.89, and a million draws would see about two thirds of it."""
    heavy = model(stats.invgamma(2.2), lambda t: stats.expon(scale=t))
    results = simlab.run(model=heavy, out=None, n_jobs=1, backend="threading")
    assert results.optimal.empty
    for reason in results.risks["reason"]:
        assert 1.6 < float(reason.split("about ")[1].split()[0]) < 1.89
    assert len(results.risks) == 2
