"""The Bayes rules and the bounds at extreme scales, and what the rows of `bayes` measure."""

import numpy as np
import pytest

import simlab
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.risk import risk_column
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate

VALUES = np.array([4, 2, 1, 0.5])


def optimum(problem, reps, **parameters):
    columns = simulate(problem, Method("bayes", parameters), reps)
    return (columns["lower"] + columns["upper"]) / 2


def established(problem):
    return {b.name: b.value for b in problem.bounds_with(False) if b.established}


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hs", "excess"])
@pytest.mark.parametrize("prior", [{}, {"prior": "trace", "h": 0.5}], ids=str)
def test_a_shift_of_the_signal_changes_nothing(loss, prior):
    plain, shifted = (
        simlab.problem(
            model="denoising",
            spectrum="explicit",
            values=[*VALUES + by],
            sigma=0.3,
            d=2,
            loss=loss,
            **prior,
        )
        for by in (0, 1e14)
    )
    found = optimum(shifted, 6000, sweeps=8)
    assert_close(*mean_and_se(found), *mean_and_se(optimum(plain, 6000, sweeps=8)), detects=0.07)
    assert established(shifted) == pytest.approx(established(plain), rel=1e-6)
    if loss == "hs" and not prior:
        assert_mean(found, 0.29, 0.003, detects=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bayes", "bayes_projection"])
@pytest.mark.parametrize("loss", ["hs", "excess"])
@pytest.mark.parametrize("n", [10**6, 10**18])
def test_n_times_the_risk_keeps_its_limit(name, loss, n):
    """Σ c·λ_iλ_j/(λ_i − λ_j)² across the boundary, where c is 2 or λ_i − λ_j."""
    gaps = VALUES[:2, None] - VALUES[2:]
    limit = ((2 if loss == "hs" else gaps) * VALUES[:2, None] * VALUES[2:] / gaps**2).sum()
    problem = simlab.problem(spectrum="explicit", values=[*VALUES], d=2, n=n, loss=loss)
    columns = simulate(problem, name, 8000)
    assert_mean(n * columns["loss"], limit, detects=0.06)
    assert n * columns["estimate"].mean() == pytest.approx(limit, rel=1e-3)
    assert n * max(established(problem).values()) == pytest.approx(limit, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("df", [{}, {"df": 5}], ids=str)
def test_one_row_under_a_steep_spectrum(df):
    """Only a row's direction tells of U, whatever its length. PCA's risk is 2/(1 + √λ)."""
    exact = simlab.problem(spectrum="explicit", values=[1e14, 1], d=1, n=1).optimal().lower
    problem = simlab.problem(spectrum="explicit", values=[1e14, 1], d=1, n=1, **df)
    columns = simulate(problem, Method("bayes", {"sweeps": 16}), 20_000)
    assert_mean(columns["standard"], 2 / (1 + 1e7), detects=0.15)
    lower, upper = (mean_and_se(columns[end]) for end in ("lower", "upper"))
    assert lower[0] - SIGMAS * lower[1] < exact < upper[0] + SIGMAS * upper[1]
    assert 0.8 * exact < lower[0] <= upper[0] < 1.4 * exact


@pytest.mark.slow
def test_the_excess_risk_with_fewer_rows_than_d():
    """The row misses the strong direction by an angle near 1e-7, which costs 1e14·sin²."""
    problem = simlab.problem(spectrum="explicit", values=[1e14, 2, 1], d=2, n=1, loss="excess")
    columns = simulate(problem, Method("bayes", {"sweeps": 8}), 20_000)
    pca, se = mean_and_se(risk_column(simulate(problem, "pca", 40_000)))
    assert_close(*mean_and_se(columns["standard"]), pca, se, detects=0.15)
    assert max(established(problem).values()) < columns["lower"].mean() < 1.05 * pca


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"spectrum": "polynomial", "p": 8, "d": 3, "n": 30},
        {"spectrum": "polynomial", "p": 8, "d": 5, "n": 3},
        {"spectrum": "polynomial", "p": 8, "indices": [2], "n": 30},
        {"spectrum": "polynomial", "p": 8, "d": 3, "n": 30, "loss": "excess"},
        {"spikes": [4, 3], "p": 6, "n": 30, "prior": "trace", "h": 1},
        {"spikes": [4, 3], "p": 6, "n": 30, "df": 4},
    ],
    ids=str,
)
def test_the_standard_column_has_the_risk_of_pca(settings):
    problem = simlab.problem(**settings)
    standard = simulate(problem, Method("bayes", {"sweeps": 4}), 8000)["standard"]
    assert_close(*mean_and_se(standard), *mean_and_se(simulate(problem, "pca", 20_000)["loss"]))


def test_the_optimum_is_as_precise_as_pca_and_stands_below_it():
    results = simlab.run(spectrum="polynomial", p=20, d=3, n=[300, 30_000], rtol=0.03, n_jobs=1)
    pca = results.risks.query("estimator == 'pca'").sort_values("n")
    optimal = results.optimal.sort_values("n")
    assert (optimal["se"].to_numpy() < 2 * pca["se"].to_numpy() + 0.002 * pca["risk"]).all()
    assert (optimal["risk"].to_numpy() < pca["risk"].to_numpy()).all()


@pytest.mark.parametrize("prior", ["haar", "trace"])
def test_at_a_fixed_truth_the_optimum_is_still_that_of_the_prior(prior):
    """A constant guess has no loss at its own truth, so no optimal risk may claim that truth."""
    problem = simlab.problem(height=3, p=6, d=2, n=20, at="identity", prior=prior)
    assert problem.simulation(Method("bayes")).truths == (prior,)


def squared_distance(estimate, truth):
    return np.sum((estimate - truth) ** 2)


def scaled_trace(estimate, truth, d):
    return np.trace(estimate) / d


@pytest.mark.slow
@pytest.mark.parametrize("p", [6, 130])
@pytest.mark.parametrize("name", ["bayes", "bayes_projection"])
def test_metrics_see_the_bayes_estimate(name, p):
    results = simlab.run(
        height=9,
        p=p,
        d=1,
        n=200,
        estimators=[name],
        metrics=[squared_distance, scaled_trace],
        reps=8,
    )
    metrics = results.metrics.set_index("metric")
    assert metrics.loc["scaled_trace", "value"] == pytest.approx(1)
    method = Method(name, metrics=(simlab.base.usercode.UserCode.load(squared_distance),))
    columns = simulate(simlab.problem(height=9, p=p, d=1, n=200), method, 4)
    np.testing.assert_allclose(columns["metric:squared_distance"], columns["loss"])


def test_a_users_loss_scores_the_same_estimates():
    own, built_in = (
        simulate(
            simlab.problem(height=3, p=6, d=2, n=20, loss=loss), Method("bayes", {"sweeps": 4}), 20
        )
        for loss in (squared_distance, "hs")
    )
    np.testing.assert_allclose(own["loss"], built_in["loss"])
    assert list(own) == ["loss"]
