"""The optimal risk, as the standard estimator's risk less their paired difference."""

from dataclasses import replace

import numpy as np
import pytest

import simlab

OPTIMAL = 0.98


class Close(simlab.Problem):
    """The standard estimator's loss is exponential, and the best rule saves about 2% of it."""

    reference = "standard"

    def __init__(self, settings):
        self.shared, self.column = settings.flag("shared"), settings.flag("column")
        self.parameters = {"shared": self.shared, "column": self.column}

    def bounds(self):
        return []

    def simulation(self, method, route=None):
        def run(chunk):
            loss = chunk.rng("data").standard_exponential(chunk.size)
            if method.name == "standard":
                return {"loss": loss, "estimate": 1 + 0.02 * (loss - 1)}
            best = loss * (1 - 0.04 * chunk.rng("gain").random(chunk.size))
            columns = {"loss": best, "lower": best - 1e-9, "upper": best}
            return columns | ({"standard": loss} if self.column else {})

        if route and self.column:
            raise simlab.Unsupported("it is not replayed")
        route = route or simlab.Route("own", law=self.shared or method.name, first_chunk=128)
        return simlab.Simulation(route, ("prior",), run, 1e-3, optimal=method.name == "bayes")


def run(model=Close, **settings):
    return simlab.run(model=model, n_jobs=1, backend="threading", **settings)


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("column", [False, True])
def test_it_is_precise_and_in_order_and_its_errors_are_honest(shared, column):
    """Over 400 seeds a spread is known to 3.5%. Leaving out the covariance errs by over 100%."""
    seeds = 400
    settings = {"shared": shared, "column": column, "seed": range(seeds), "reps": 128}
    results = run(**settings, estimators=["standard", "bayes"])
    optimal, standard = results.optimal, results.risks.query("label == 'standard'")
    assert optimal["se"].max() < 0.005  # Its own replicates would give 0.09.
    assert (results.risks["efficiency"] <= 1).all()
    for values, errors in [
        *((optimal[name], optimal[f"{name}_se"]) for name in ("lower", "upper")),
        (optimal["risk"], optimal["se"]),
        (standard["efficiency"], standard["efficiency_se"]),
    ]:
        assert abs(values.mean() - OPTIMAL) < 4.5 * values.sem()
        assert values.std() / np.sqrt((errors**2).mean()) == pytest.approx(1, abs=4.5 * 0.035)
    covered = (optimal["ci_low"] <= OPTIMAL) & (optimal["ci_high"] >= OPTIMAL)
    assert covered.mean() > 0.95 - 4.5 * np.sqrt(0.95 * 0.05 / seeds)


def test_the_optimal_row_stops_sooner_whatever_else_is_listed():
    alone, both = (run(estimators=[*other, "bayes"], rtol=0.005) for other in ([], ["standard"]))
    (optimal,) = alone.optimal.itertuples()
    assert optimal.reps < 2000  # Its own replicates would need 40,000.
    assert optimal.se <= 0.005 * optimal.risk
    assert alone.risks["label"].tolist() == ["bayes"]
    assert alone.optimal.equals(both.optimal)


class Shrinking(Close):
    """The best rule's loss follows only half of the standard one's swings."""

    def simulation(self, method, route=None):
        simulation = super().simulation(method, route)

        def run(chunk):
            loss = chunk.rng("data").standard_exponential(chunk.size)
            best = 0.3 + loss / 2 + 0.02 * chunk.rng("rest").standard_normal(chunk.size)
            return {"loss": best, "lower": best, "upper": best, "standard": loss}

        return replace(simulation, run=run) if method.name == "bayes" else simulation


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True])
def test_a_fitted_slope_makes_it_as_precise_as_the_standard_risk(shared):
    """With a slope of 1 its error would be 25 times the standard risk's."""
    seeds = 200
    settings = {"shared": shared, "seed": range(seeds), "rtol": 0.05}
    results = run(Shrinking, estimators=["standard", "bayes"], **settings)
    optimal, standard = results.optimal, results.risks.query("label == 'standard'")
    assert optimal["se"].mean() < 1.3 * standard["se"].mean()
    errors = (optimal["risk"] - 0.8) / optimal["se"]
    assert abs(errors.mean()) < 4.5 * errors.sem()
    assert errors.std() == pytest.approx(1, abs=4.5 / np.sqrt(2 * seeds))


@pytest.mark.parametrize("loss", ["hs", "excess"])
def test_an_eigenspaces_bound_optimum_and_pca_stand_in_order(loss):
    cell = {"spectrum": "polynomial", "p": 20, "d": 3, "n": 30, "loss": loss}
    results = simlab.run(**cell, rtol=0.03, certify=False, n_jobs=1)
    optimal, pca = results.optimal.iloc[0], results.risks.query("label == 'pca'").iloc[0]
    assert results.bounds.query("proven")["value"].max() < optimal["risk"] <= pca["risk"]
    assert max(optimal["se"], (optimal["upper"] - optimal["lower"]) / 2) < 1.4 * pca["se"]
