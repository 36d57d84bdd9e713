"""What a study can say about estimators: tuning, names, formulas, metrics and unseen failures."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import simlab
from tests.support import assert_close

pytestmark = pytest.mark.usefixtures("workdir")


def coin(**settings):
    return simlab.run(**{"model": "toy:Coin", "n_jobs": 1, "backend": "threading"} | settings)


def shifted(x, pull, shift):
    return 0.5 + shift + pull * (x - 0.5)


@pytest.mark.slow
def test_only_the_tuned_parameters_are_optimised():
    entry = {"use": shifted, "pull": [1 / 3, 1], "shift": [0, 0.2]}
    risks = coin(estimators=[entry | {"tune": ["pull"]}], reps=16_000).risks
    best = risks[risks["role"] == "best"].sort_values("shift")
    assert best[["shift", "pull"]].to_numpy().tolist() == [[0, 1 / 3], [0.2, 1 / 3]]
    assert best["label"].iloc[1] == f"shifted (best)(pull={1 / 3}, shift=0.2)"
    assert set(zip(risks["name"], risks["tuned"], strict=True)) == {("shifted", "pull")}
    for row in best.itertuples():
        assert_close(row.risk, row.se, 1 / 18 + row.shift**2)

    everything = coin(estimators=[entry], reps=500).risks.query("role == 'best'")
    assert everything[["shift", "tuned"]].to_numpy().tolist() == [[0, "pull,shift"]]
    assert set(coin(estimators=[entry | {"tune": []}], reps=10).risks["role"]) == {"plain"}


def test_a_winner_over_all_parameters_leaves_once_some_are_axes():
    entry = {"use": shifted, "pull": [0.3, 1], "shift": [0, 0.2]}
    for tune in (None, ["pull"]):
        coin(estimators=[entry | {"tune": tune}], reps=200, out="out")
    assert simlab.load("out").risks.query("role == 'best'")["tuned"].tolist() == ["pull"] * 2


def test_a_renamed_built_in_is_the_same_estimator():
    results = coin(estimators=["flip", {"use": "flip", "name": "naive"}], reps=50)
    assert results.risks[["label", "diff"]].to_numpy().tolist() == [["flip", 0], ["naive", 0]]
    assert results.risks["risk"].nunique() == 1


def test_parameters_may_be_formulas_and_other_text_stays_text():
    def guess(x, pull, mode):
        assert mode in ("1-2", "svd")
        return shifted(x, pull, 0)

    entry = {"use": guess, "pull": "1/n", "mode": ["1-2", "svd"], "tune": []}
    risks = coin(n=[1, 4], estimators=[entry], reps=50).risks
    assert risks["pull"].tolist() == [1, 1, 0.25, 0.25]
    assert {json.loads(text)["pull"] for text in risks["parameters"]} == {"1/n"}
    assert risks["diff"].iloc[0] == 0


def test_a_built_ins_formula_is_rounded_or_refused_in_its_cell_alone():
    def risks(n, machines):
        entry = {"use": "divide_and_conquer", "machines": machines}
        return simlab.run(p=4, n=n, estimators=[entry], reps=8, n_jobs=1).risks

    swept = risks([20, 310], "n/100")
    assert "at least 1" in swept["reason"][0]
    assert swept["risk"][1] == risks(310, 3)["risk"].item()


def test_metrics_match_closed_forms():
    def interval(X, n):
        return X.mean(), {"reach": 1 / math.sqrt(n)}

    def covered(estimate, truth, reach):
        return abs(estimate - truth) <= reach

    def absolute(estimate, truth, n):
        return math.sqrt(n) * abs(estimate - truth)

    settings = {"estimators": ["sample_mean", interval], "metrics": [covered, absolute]}
    metrics = simlab.run(model="gaussian_mean", n=4, reps=8000, n_jobs=1, **settings).metrics
    expected = {"covered": math.erf(math.sqrt(0.5)), "absolute": math.sqrt(2 / math.pi)}
    assert set(zip(metrics["label"], metrics["metric"], strict=True)) == {
        ("interval", "covered"),
        ("interval", "absolute"),
        ("sample_mean", "absolute"),
    }
    for row in metrics.itertuples():
        assert_close(row.value, row.se, expected[row.metric])


def test_a_problems_reference_may_be_its_own_code():
    Path("mine.py").write_text("import toy\nclass Own(toy.Coin):\n    reference = 'toy:shrink'\n")
    assert coin(model="mine:Own", reps=10).risks["label"].tolist() == ["toy:shrink"]
    flip = coin(model="mine:Own", estimators=["flip"], reps=40_000).risks.iloc[0]
    assert_close(flip["diff"], flip["diff_se"], 1 / 6 - 1 / 16)


def test_a_difference_is_paired():
    results = coin(estimators=[{"use": "toy:shrink", "pull": [0.5, 0.6], "tune": []}], reps=3000)
    first, second = results.risks["label"]
    gaps = results.losses(first) - results.losses(second)
    expected = gaps.mean(), gaps.std(ddof=1) / math.sqrt(3000)
    assert results.difference(first, second) == pytest.approx(expected)


@pytest.mark.slow
def test_failures_too_rare_for_rtol_are_looked_for():
    """One call in 1,000 fails. By rtol alone a run stops near 700, and half meet no failure."""

    def flaky(X, d, rng):
        if rng.random() < 1e-3:
            return rng.standard_normal(X.shape[1])
        return np.linalg.eigh(X.T @ X)[1][:, -1]

    settings = {"height": 1000, "p": 30, "d": 1, "n": 100, "max_reps": 8000, "n_jobs": 1}
    risks = simlab.run(**settings, estimators=["pca", flaky]).risks.set_index("label")
    own = risks.loc["flaky"]
    assert own["reps"] > 5000
    assert own["unseen"] == pytest.approx(2 * 3 / own["reps"], rel=0.01)
    assert math.isnan(risks.loc["pca", "unseen"])
