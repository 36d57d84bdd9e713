import numpy as np
import pandas as pd
import pytest

import simlab
from simlab.study.request.grid import expand
from tests.support import assert_close, assert_mean

pytestmark = pytest.mark.usefixtures("workdir")


def coin(**settings):
    return simlab.run(**{"model": "toy:Coin", "n_jobs": 1} | settings)


def sizes(**settings):
    return coin(estimators=[], **settings).cells["n"].tolist()


def test_axes():
    assert sizes(n=np.array([3, 1, 2, 2])) == [1, 2, 3]
    assert sizes(n={"from": 100, "to": 1e4, "points": 5}) == [100, 316, 1000, 3162, 10000]
    assert len(list(expand({"spikes": [3, 2], "n": [1, 2]}, ["spikes"]))) == 2
    assert len(list(expand({"spikes": [[3], [3, 2]], "n": [1, 2]}, ["spikes"]))) == 4
    for values, cells in [(["1e3", 2], 1), (["a.csv", "b.csv"], 2), ([min, "mine:f", [1, 2]], 3)]:
        assert len(list(expand({"variances": values}, ["variances"]))) == cells


def test_a_formula_sees_the_rounded_axis():
    cells = coin(n={"from": 1, "to": 10, "points": 3}, floor="1/n", estimators=[]).cells
    assert cells["floor"].tolist() == [1, 1 / 3, 1 / 10]


def test_designs(workdir):
    (workdir / "design.csv").write_text("N;floor\n2;0,01\n\n5;\n")
    frame = pd.DataFrame({"n": [2, 5], "floor": [0.01, None]})
    for design in ("design.csv", frame, [{"n": 2, "floor": 0.01}, {"n": 5}]):
        cells = coin(cells=design, estimators=[]).cells
        assert cells[["n", "floor"]].to_numpy().tolist() == [[2, 0.01], [5, 0.05]]


def test_invalid_corners_are_skipped_and_listed():
    results = coin(n=[12, 13], estimators=[])
    assert (results.cells["n"].tolist(), results.skipped) == ([12], ["n=13: 13 is unlucky."])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"n": 13}, "unlucky"),
        ({"flor": 1}, "Did you mean 'floor'"),
        ({"n": []}, "no values"),
        ({"n": {"from": 1, "to": 9}}, "no axis"),
        ({"n": range(1, 1001), "floor": range(1000)}, "limit is 200,000"),
        ({"n": 3, "cells": [{"n": 4}]}, "every row"),
        ({"estimators": ["absent"]}, "Unknown estimator"),
        ({"reference": "absent"}, "Unknown estimator"),
        ({"estimators": [lambda x: 0, lambda x: 1]}, "both called"),
        ({"claims": [lambda n: 0, lambda n: 1]}, "one name"),
        ({"floor": 0, "model.floor": 1}, "one setting"),
        ({"cells": [{"reps": 4}]}, "whole command"),
        ({"estimators": [{"use": "toy:shrink", "pull": 1, "tune": ["push"]}]}, "no values"),
        ({"claims": [{"use": "toy:modest", "above": "absent"}], "estimators": ["flip"]}, "none of"),
        ({"metrics": ["toy:modest"]}, "estimate, truth"),
        ({"metrics": ["width"]}, "module:callable"),
        ({"reps": 1}, "at least 2"),
        ({"seed": -1}, "seed must"),
        ({"shard": 0}, "go together"),
        ({"shard": 2, "shards": 2}, "at most 1"),
        ({"claims": ["toy:shrink"]}, "may name these arguments: n, floor"),
        ({"model": dict}, "Subclass"),
    ],
)
def test_bad_input_writes_nothing(workdir, settings, said):
    with pytest.raises(simlab.BadInput, match=said):
        coin(out="out", **settings)
    assert not (workdir / "out").exists()


def test_risks_differences_and_efficiency_match_closed_forms():
    results = coin(estimators=["flip", "bayes", "picky"], reps=60_000)
    risks = results.risks.set_index("estimator")
    flip, bayes, optimal = risks.loc["flip"], risks.loc["bayes"], results.optimal.iloc[0]
    assert_close(flip["risk"], flip["se"], 1 / 6)
    assert_close(optimal["risk"], optimal["se"], 1 / 18)
    assert_close(bayes["diff"], bayes["diff_se"], 1 / 18 - 1 / 6)
    assert_close(flip["efficiency"], flip["efficiency_se"], 1 / 3)
    assert risks.loc["picky", "reason"] == "it wants two coins"

    own, best = results.losses("flip"), results.losses("bayes")
    assert_mean(own, 1 / 6)
    assert len(own) == 60_000
    assert bayes["diff_se"] == pytest.approx(np.std(best - own, ddof=1) / np.sqrt(60_000))
    paired = np.std(best - flip["efficiency"] * own, ddof=1) / np.sqrt(60_000) / own.mean()
    assert flip["efficiency_se"] == pytest.approx(paired)

    verdicts = results.verdicts.query("estimator == 'optimal'").set_index("bound")["verdict"]
    assert verdicts.pop("floor") == "holds"
    assert set(verdicts) == {"not_comparable"}


def test_a_row_ignores_what_else_is_listed():
    alone = coin(n=2, estimators=["toy:shrink"], rtol=0.03).risks
    crowd = coin(n=[1, 2], estimators=["bayes", "toy:shrink"], seed=[1, 0], rtol=0.03).risks
    same = crowd.query("n == 2 and seed == 0 and estimator == 'toy:shrink'")
    columns = ["risk", "se", "reps", "diff", "median"]
    assert same[columns].to_numpy().tolist() == alone[columns].to_numpy().tolist()
    assert crowd["risk"].is_unique


def test_the_winning_parameter_is_measured_again_on_fresh_draws():
    results = coin(estimators=[{"use": "toy:shrink", "pull": [0, 1 / 3, 0.9]}], reps=20_000)
    risks = results.risks
    best = risks[risks["estimator"] == "toy:shrink (best)"].iloc[0]
    first = risks[(risks["estimator"] == "toy:shrink") & (risks["pull"] == 1 / 3)].iloc[0]
    assert best["pull"] == 1 / 3
    assert_close(best["risk"], best["se"], 1 / 18)
    correlation = np.corrcoef(results.losses(best["label"]), results.losses(first["label"]))[0, 1]
    assert abs(correlation) < 4.5 / np.sqrt(20_000)


def test_claims_get_the_evidence_that_they_need():
    results = coin(n=[1, 4], claims=["toy:too_high", "toy:modest"], reps=13_000)
    claims = results.claims.set_index("bound")
    assert claims["violated"].to_dict() == {"toy:modest": 0, "toy:too_high": 2}
    modest = claims.loc["toy:modest"]
    assert_close(modest["constant"], modest["constant_se"], 1 / 0.8)
    assert results.violations.empty
    assert set(results.risks["reps"]) == {13_000}


def test_a_failure_names_its_replicate_and_spares_the_rest():
    results = coin(estimators=["flip", "toy:broken"], reps=100)
    (failure,) = results.failures.to_dict("records")
    assert results.risks["estimator"].tolist() == ["flip"]
    assert "ZeroDivisionError: heads" in failure["reason"]
    replicate = int(failure["replay"].rpartition("replay=")[2])
    with pytest.raises(ZeroDivisionError):
        simlab.replay(model="toy:Coin", estimators=["toy:broken"], replay=replicate)


def test_a_replay_gives_the_stored_loss():
    settings = {"model": "toy:Coin", "estimators": ["toy:shrink"], "reps": 300}
    losses = simlab.run(**settings).losses("toy:shrink")
    assert [simlab.replay(**settings, replay=i) for i in (0, 16, 299)] == list(losses[[0, 16, 299]])


def test_a_failing_reference_is_reported():
    results = coin(estimators=["flip"], reference="toy:broken", reps=100)
    assert results.failures["estimator"].tolist() == ["toy:broken"]
    assert results.risks["diff"].isna().tolist() == [True]


def test_a_claim_that_nothing_judges_says_so():
    assert coin(estimators=[], claims=["toy:modest"]).claims["cells"].tolist() == [0]


@pytest.mark.slow
def test_a_time_limit_stops_code_that_hangs_and_nothing_else():
    results = coin(estimators=["toy:hangs", "bayes"], time_limit=1, reps=100)
    assert "time_limit" in results.failures["reason"].item()
    assert results.risks["estimator"].tolist() == ["bayes"]


def test_a_parameter_may_have_the_name_of_a_column():
    def spectrum(p, role, risk):
        return [role + risk, *[1] * (p - 1)]

    results = simlab.run(
        spectrum=spectrum, p=3, d=1, role=[2, 3], risk=1, estimators=["pca"], reps=8
    )
    assert results.axes == ["model_role"]
    assert results.risks[["model_role", "role"]].to_numpy().tolist() == [[2, "plain"], [3, "plain"]]
    assert results.risks["unseen"].isna().all()
