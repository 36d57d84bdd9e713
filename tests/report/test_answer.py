"""What the answer calls each kind of bound, optimum and doubt."""

import re

import numpy as np
import pytest

import simlab
from simlab.report.answer import answer
from simlab.report.view.view import View
from tests import toy


class Certified(toy.Coin):
    def bounds(self):
        found = simlab.Bound("found", 0.054, "bayes", ("uniform",), certified=1e-9)
        return [*super().bounds(), found]


class EasyPrior(toy.Coin):
    least_favourable = None


def said(results):
    return " ".join(answer(View(results, flat=True)))


def near(estimate, truth):
    return float(abs(estimate - truth) < 1)


def test_a_certified_bound_is_never_called_proven(study):
    assert "0.054 (certified, and wrong with probability at most 1e-09)" in said(
        study(model=Certified)
    )
    sweep = study(model=Certified, n=[1, 2])
    assert "best certified bound" in said(sweep)
    assert simlab.table(sweep)["lower bound"].tolist() == ["0.054ᶜ"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("model", "minimax"), [(toy.Coin, True), (EasyPrior, False)])
def test_only_a_least_favourable_prior_gives_the_minimax_risk(study, model, minimax):
    results = study(model=model, estimators=["flip", "bayes"], reps=200)
    assert ("under this prior" not in said(results)) == minimax
    assert ("minimax" in simlab.write_report(results, compact=True).read_text("utf-8")) == minimax


def test_a_bound_that_the_optimum_cannot_check_is_still_quoted(study):
    results = study(model="gaussian_mean", n=100, reps=64)
    assert said(results).startswith("No method can beat 0.01 (proven); the best possible is 0.01;")
    assert simlab.table(results)["lower bound"].map(float).tolist() == [0.01]


def test_a_truncations_optimum_is_only_a_lower_end(study):
    settings = {"model": "pca", "spectrum": "exponential", "p": "inf", "d": 1, "reps": 64}
    results = study(**settings, n=50, estimators=["pca", "bayes"])
    assert re.search(r"is at least \S+ ± \S+ \(a lower end, from a truncation\)", said(results))
    assert re.fullmatch("≥ .*§", simlab.table(results)["optimal risk"].iloc[0])


@pytest.mark.slow
def test_a_brackets_ends_have_their_errors(everything):
    one = View(everything, flat=True, where={"n": 2})
    assert re.search(r"between \S+ ± \S+ and \S+ ± \S+ \(not converged\)", " ".join(answer(one)))


def test_a_contradiction_is_said_without_a_finite_sample_test(study):
    class Unbounded(toy.Coin):
        def simulation(self, method, route=None):
            return simlab.Simulation(
                **vars(super().simulation(method, route)) | {"ceiling": np.inf}
            )

    text = said(study(model=Unbounded, floor=0.25, estimators=["flip"]))
    assert re.match(r"Contradiction: flip gets 0\.1\d+ ± \S+, under the proven bound floor", text)
    assert "can beat" not in text


@pytest.mark.parametrize(("reps", "matters"), [(32, True), (4000, False)])
def test_unseen_failures_are_mentioned_where_they_matter(study, reps, matters):
    results = study(estimators=[toy.shrink], reps=reps)
    assert ("too rare" in said(results)) == matters
    assert simlab.table(results, unseen=True)["shrink"].iloc[0].endswith("ᵘ") == matters
    assert "too rare" not in simlab.latex(results)


def test_an_upper_claim_gets_its_least_constant(designed):
    sentence = "ceiling, an upper bound on the risk of damped, holds in all 2 cells. The least"
    assert said(designed).startswith(sentence)


def test_a_metric_has_a_table_and_a_figure(study):
    settings = {"model": "gaussian_mean", "n": [1, 4], "estimators": ["sample_mean"]}
    results = study(**settings, metrics=[near])
    shares = simlab.table(results, "near", numeric=True)["sample_mean"]
    assert (abs(shares.to_numpy() - [0.6827, 0.9545]) < 4.5 * results.metrics["se"]).all()
    axes = simlab.plot(results, "near").axes[0]
    assert (axes.get_ylabel(), list(axes.lines[0].get_ydata())) == ("near", list(shares))
    assert "Mean near" in simlab.latex(results, "near")
