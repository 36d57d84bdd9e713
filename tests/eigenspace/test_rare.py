"""Risks that lie in samples too rare to be met by chance."""

import numpy as np
import pytest

import simlab
from simlab.base.usercode import UserCode
from tests.support import assert_mean, simulate


def by_svd(X, d):
    return np.linalg.svd(X)[2][:d].T


def test_the_bracket_finds_a_risk_that_lies_in_one_sample_in_a_billion():
    problem = simlab.problem(spikes=[1e18], p=2, n=1)
    columns = simulate(problem, "bayes", 250_000)
    exact = problem.optimal().lower
    assert columns["loss"].mean() < 0.01 * exact
    assert_mean(columns["lower"], exact)
    assert_mean(columns["upper"], exact)


def test_a_users_estimator_is_measured_there_too():
    """With one row, the sine of PCA's angle has the mean square 1/(1 + √λ)."""
    problem = simlab.problem(spikes=[1e10], p=2, n=1)
    method = simlab.Method("mine", code=UserCode.load(by_svd))
    route = problem.simulation(method).route
    replayed = simulate(problem, "pca", 200_000, route)["estimate"]
    assert_mean(replayed, 2 / (1 + 1e5))
    own = simulate(problem, method, route.largest_chunk)["estimate"]
    assert own == pytest.approx(replayed[: len(own)], rel=1e-6, abs=1e-18)
