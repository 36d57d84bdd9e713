"""Soft-Impute, against its definition, the optimal shrinker and plain iterative imputation."""

import numpy as np
import pytest

import simlab
from simlab.base.errors import Unsupported
from simlab.base.usercode import UserCode
from simlab.cli.show import show_results
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace import choices
from tests.eigenspace.estimators.test_competitors import assert_less
from tests.eigenspace.incomplete.support import drawn

SIGNAL = {"model": "svd", "target": "matrix", "spikes": [60, 40], "p": 15, "q": 24}


def fits(problem, data, name, **parameters):
    estimator = choices.estimator_for(Method(name, parameters), problem.loss, problem.known)
    return estimator.estimate(data).matrices().mT


def test_without_debiasing_it_minimises_the_nuclear_norm_criterion():
    problem = simlab.problem(**SIGNAL, observed=0.6)
    data = drawn(problem, 2)
    found = fits(problem, data, "soft_impute", debias=False, rank=15, penalty=2)
    for X, fit in zip(data.observed(), found, strict=True):
        seen, plain = ~np.isnan(X), np.zeros_like(X)
        threshold = 2 * sum(np.sqrt((seen.sum(axis) ** 2).sum() / seen.sum()) for axis in (0, 1))
        for _ in range(300):
            left, values, right = np.linalg.svd(np.where(seen, X, plain), full_matrices=False)
            plain = left * (values - threshold).clip(0) @ right
        np.testing.assert_allclose(fit, plain, atol=0.03)


def test_on_complete_data_it_is_the_optimal_shrinker():
    problem = simlab.problem(**SIGNAL | {"spikes": [20, 12]})
    data = drawn(problem, 3)
    ours, optimal = (fits(problem, data, name) for name in ("soft_impute", "optimal_shrinker"))
    np.testing.assert_allclose(ours, optimal, atol=0.03)


def imputed(X, d):
    seen, fit = ~np.isnan(X), np.zeros_like(X)
    for _ in range(60):
        left, values, right = np.linalg.svd(np.where(seen, X, fit), full_matrices=False)
        fit = left[:, :d] * values[:d] @ right[:d]
    return fit


@pytest.mark.parametrize("spikes", [[12, 9], [60, 40], [1e5, 50]])
def test_it_beats_iterative_imputation_of_the_true_rank(spikes):
    problem = simlab.problem(**SIGNAL | {"spikes": spikes, "observed": 0.7})
    methods = Method("soft_impute"), Method("imputed", code=UserCode.load(imputed))
    ours, theirs = (problem.simulation(each).run(Chunk("gaps", 96))["loss"] for each in methods)
    # For a strong signal both are least squares, to first order.
    assert_less(ours, 1.05 * theirs)


@pytest.mark.slow
def test_it_is_near_prime_pca_where_some_coordinates_are_rarely_seen():
    problem = simlab.problem(p=20, n=150, spikes=[41, 21], observed=np.linspace(0.1, 0.8, 20))
    ours, theirs = (
        problem.simulation(Method(name)).run(Chunk("uneven", 96))["loss"]
        for name in ("soft_impute", "prime_pca")
    )
    assert_less(ours, 1.25 * theirs)


@pytest.mark.slow
def test_it_runs_by_default_and_rows_say_who_fills_with_zeros(capsys):
    results = simlab.run(**SIGNAL, observed=[0.5, 1], reps=16, certify=False, n_jobs=1)
    rows = results.risks.set_index(["observed", "estimator"])
    assert rows.loc[(0.5, "soft_impute"), "risk"] < rows.loc[(0.5, "pca"), "risk"] / 5
    filled = rows["detail"].fillna("").str.contains("taken for zero")
    assert rows.index[filled].tolist() == [(0.5, "pca")]
    show_results(results)
    for shown in (capsys.readouterr().out, repr(results), simlab.latex(results)):
        assert "Missing entries are taken for zero by pca." in shown


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_the_row_says_so_too_where_users_code_hides_entries(filler):
    problem = simlab.problem(**SIGNAL, corrupt=lambda X: np.where(X > 1, filler, X))
    tuning = problem.simulation(Method("optimal_shrinker")).tune(Pilot("gaps"))
    assert ("taken for zero" in tuning["detail"]) == np.isnan(filler)
    assert problem.simulation(Method("soft_impute")).tune is None


def test_it_does_not_estimate_a_covariance():
    with pytest.raises(Unsupported, match="use ipw"):
        simlab.problem(p=5, observed=0.5, target="matrix").simulation(Method("soft_impute"))
