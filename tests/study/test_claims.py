"""Claims, and bounds that the risks contradict."""

import math
from pathlib import Path

import pytest

import simlab
from tests.support import assert_close

pytestmark = pytest.mark.usefixtures("workdir")

VARIANTS = """
from dataclasses import replace
import simlab, toy

class Unbounded(toy.Coin):
    def simulation(self, method, route=None):
        return replace(super().simulation(method, route), ceiling=float("inf"))

class Certified(toy.Coin):
    def bounds(self):
        return [simlab.Bound("sampled", self.floor, "bayes", ("uniform",), certified=1e-6)]

class Corrupted(toy.Coin):
    lower_end = "the clean data"

class AnyPrior(toy.Coin):
    least_favourable = None
"""


def coin(model="", **settings):
    Path("variants.py").write_text(VARIANTS)
    model = f"variants:{model}" if model else "toy:Coin"
    return simlab.run(**{"model": model, "n_jobs": 1, "backend": "threading"} | settings)


def constant(c):
    return c


@pytest.mark.parametrize("reps", [4, 2000])
def test_a_wrong_bound_is_contradicted_without_a_finite_sample_test(reps):
    results = coin("Unbounded", floor=[1 / 6, 2], reps=reps)
    assert results.violations[["floor", "verdict"]].to_numpy().tolist() == [[2, "contradicted"]]
    assert results.summary["verdict"].iloc[1] == "contradicted"


@pytest.mark.slow
def test_a_contradiction_gives_status_3(command):
    Path("variants.py").write_text(VARIANTS)
    status, said = command("model=variants:Unbounded", "floor=0.5", "reps=500")
    assert status == 3
    assert "contradict" in said.lower()


def test_a_certified_bound_is_judged_like_a_proven_one():
    results = coin("Certified", floor=[0.1, 0.5], reps=2000)
    assert results.bounds[["proven", "certified"]].to_numpy().tolist() == [[False, 1e-6]] * 2
    assert results.summary["verdict"].tolist() == ["holds", "violated"]
    assert len(results.violations) == 1


def test_claims_take_parameters():
    entry = {"use": constant, "c": [0.04, "0.08/n"], "name": "flat"}
    claims = coin(claims=[entry], reps=13_000).claims.set_index("bound")
    assert claims["violated"].to_dict() == {"flat(c=0.04)": 0, "flat(c=0.08/n)": 1}
    assert_close(*claims.loc["flat(c=0.04)", ["constant", "constant_se"]], 1 / 18 / 0.04)


@pytest.mark.parametrize(("model", "verdict"), [("", "violated"), ("Unbounded", "contradicted")])
def test_an_upper_claim_gets_the_least_constant_that_holds(model, verdict):
    entry = {"use": constant, "c": [0.1, 0.2], "above": "flip"}
    results = coin(model, claims=[entry], estimators=["flip", "bayes"], reps=20_000)
    verdicts = results.verdicts.query("claim")
    assert verdicts[["label", "verdict"]].to_numpy().tolist() == [
        ["flip", verdict],
        ["flip", "holds"],
    ]
    assert results.violations.empty
    for claim, value in zip(results.claims.itertuples(), (0.1, 0.2), strict=True):
        assert_close(claim.constant, claim.constant_se, 1 / 6 / value)


def test_an_upper_claim_names_a_design_parameter_and_concerns_the_winners():
    def guess(x, pull, shift):
        return 0.5 + shift + pull * (x - 0.5)

    def ceiling(shift):
        return 0.07 + shift**2

    entry = {"use": guess, "pull": [1 / 3, 1], "shift": [0, 0.2], "tune": ["pull"]}
    results = coin(estimators=[entry], claims=[{"use": ceiling, "above": guess}], reps=16_000)
    verdicts = results.verdicts.query("claim").sort_values("shift")
    assert verdicts["value"].tolist() == pytest.approx([0.07, 0.11])
    assert set(zip(verdicts["estimator"], verdicts["verdict"], strict=True)) == {
        ("guess (best)", "holds")
    }
    (claim,) = results.claims.itertuples()
    assert_close(claim.constant, claim.constant_se, (1 / 18 + 0.04) / 0.11)


@pytest.mark.parametrize(
    ("model", "settings", "value", "advice"),
    [
        ("", {"estimators": ["flip"]}, 0.1, "Add bayes"),
        ("", {"estimators": []}, 0.1, "Add bayes"),
        ("", {"reps": 2}, 0.001, "Lower rtol"),
        ("AnyPrior", {}, 0.1, "not least favourable"),
        ("Corrupted", {}, 0.1, "only unrefuted"),
    ],
)
def test_an_undecided_claim_gets_advice(model, settings, value, advice):
    claims = coin(model, claims=[{"use": constant, "c": value}], **{"reps": 2000} | settings).claims
    assert advice in claims["advice"].item()
    assert claims["violated"].item() == 0


def test_an_optimal_risk_is_minimax_only_under_a_least_favourable_prior():
    def optimal(model):
        return coin(model, estimators=["flip", "bayes"], reps=100).optimal.iloc[0]

    assert [optimal(model)["minimax"] for model in ("", "AnyPrior", "Corrupted")] == [1, 0, 0]


def test_an_easier_problems_optimal_risk_is_only_a_lower_end():
    results = coin("Corrupted", estimators=["flip", "bayes"], floor=0.1, reps=2000)
    (optimal,) = results.optimal.itertuples()
    assert (optimal.lower_end, math.isnan(optimal.upper)) == ("the clean data", True)
    assert results.risks["label"].tolist() == ["flip"]
    assert results.violations.empty


def test_a_bound_that_is_the_optimal_risks_own_formula_gets_no_verdict_from_it():
    results = simlab.run(model="density", at="two_point", estimators=[])
    verdicts = results.verdicts.set_index("bound")["verdict"]
    assert verdicts["two_point"] == "not_comparable"
    assert "holds" in set(verdicts)
