"""Numbers that would mislead are withheld, set apart or labelled, wherever they show."""

import numpy as np
import pytest
from sklearn.covariance import EmpiricalCovariance

import simlab
from simlab.report.answer import answer
from simlab.report.tables import sheets
from simlab.report.view import points
from simlab.report.view.view import View
from tests import toy


class Pareto(toy.Coin):
    """`shrink` has even quantiles of the Pareto law whose shape is its `pull`, in one chunk."""

    def simulation(self, method, route=None):
        shape = method.parameters.get("pull", 0.1)

        def run(chunk):
            losses = ((np.arange(chunk.size) + 0.5) / chunk.size) ** -shape
            return {"loss": losses} | {f"metric:{each.name}": losses for each in method.metrics}

        route = simlab.Route("plain", law=self.n, first_chunk=20_000, largest_chunk=20_000)
        return simlab.Simulation(route, ("uniform",), run)


def said(results):
    return " ".join(answer(View(results, flat=True)))


def ladder(results):
    """Each name's kind and value."""
    return {row[1]: (row[0], row[2]) for row in sheets.ladder(View(results, flat=True)).rows}


def size(estimate, truth):
    return abs(estimate)


def plain(X, d):
    return np.linalg.eigh(X.T @ X)[1][:, -d:]


def ceiling():
    return 1e3


@pytest.mark.slow
@pytest.mark.parametrize("sweep", [{}, {"n": [1, 2], "seed": [0, 1]}])
def test_words_stand_in_place_of_what_a_heavy_tail_spoils(study, sweep):
    shapes = {"wild": 1.0, "rough": 0.7, "tame": 0.2}
    estimators = [{"use": toy.shrink, "name": name, "pull": k} for name, k in shapes.items()]
    results = study(model=Pareto, estimators=estimators, metrics=[size], reps=20_000, **sweep)
    rows = results.summary.drop_duplicates("name").set_index("name").loc[list(shapes)]
    assert rows["untrusted"].tolist() == ["mean", "error", ""]
    assert rows["verdict"].tolist() == ["inconclusive", "inconclusive", "holds"]
    assert rows["risk"].isna().tolist() == [True, False, False]
    assert rows[["se", "ci_high", "ratio", "diff_se"]][:2].isna().all(axis=None)

    for metric in (None, "size"):
        entries = simlab.table(results, metric).iloc[0]
        assert entries.filter(like="wild").item() == "unreliableʰ"
        assert entries.filter(like="rough").item().endswith(" ± ?ᵉ")
    assert r"unreliable\rlap" in simlab.latex(results)
    assert "may be infinite" in said(results)
    assert "has no standard error" in said(results)
    page = simlab.write_report(results, compact=True).read_text("utf-8")
    assert "unreliableʰ" in page
    assert "Not drawn where a heavy tail" in page


def test_an_infinite_risk_confirms_no_upper_claim(study):
    wild, claim = {"use": toy.shrink, "pull": 1.0}, {"use": ceiling, "above": "shrink"}
    results = study(model=Pareto, estimators=[wild], claims=[claim], reps=20_000)
    assert results.verdicts.query("claim")["verdict"].tolist() == ["inconclusive"]
    assert simlab.write_report(results, compact=True).exists()


def test_the_sample_covariance_of_rows_without_a_fourth_moment_gets_no_risk(study):
    """With 2.5 degrees of freedom the loss has the shape 1.6."""
    cell = {"model": "pca", "p": 3, "n": 10, "df": 2.5, "target": "matrix"}
    results = study(**cell, estimators=[EmpiricalCovariance], reps=1000)
    assert ladder(results)["EmpiricalCovariance"] == ("estimator", "unreliableʰ")
    assert " gets " not in said(results)


def test_a_truncations_risks_are_not_set_beside_the_whole_problems(study):
    cell = {"model": "pca", "spectrum": "polynomial", "alpha": 1, "p": "inf", "d": 1, "n": 50}
    results = study(**cell, estimators=["pca", plain], reps=16)
    whole, truncated = answer(View(results, flat=True))[:2]
    assert "can beat" in whole
    assert "pca gets" in whole
    assert "plain" not in whole
    assert truncated.startswith("On a truncation, which is another problem, plain gets")
    assert list(ladder(results))[-2:] == ["pca", "plain"]
    entries = simlab.table(results).iloc[0]
    assert entries["plain"].endswith("ᵗ")
    assert "*" not in "".join(entries)
    assert points.guaranteed_points(View(results))["name"].tolist() == ["pca"]


def test_each_risk_meets_the_bounds_of_its_own_problem(study):
    cell = {"model": "pca", "spectrum": "polynomial", "alpha": 0.1, "p": "inf", "d": 1, "n": 300}
    results = study(**cell, estimators=["pca", plain], reps=8)
    met = results.summary.set_index("other_problem")["bound_value"]
    assert met[""] == results.bounds.query("proven")["value"].max()
    assert met["a truncation"] < 0.9 * met[""]


def test_an_efficiency_against_a_lower_end_is_a_least_one(study):
    results = study(model="pca", p=3, n=20, prior="trace", h=20, observed=0.5, reps=32)
    sheet = sheets.risks(View(results, flat=True))
    (efficiency,) = (column for column in sheet.columns if column.header == "efficiency")
    assert efficiency.entries[0].startswith("≥ 0.")


def test_a_cell_to_which_no_bound_applies_says_so(study):
    results = study(model="pca", p=3, noise=0, observed=0.6, n=20, reps=32)
    assert "No lower bound above zero is known" in said(results)


@pytest.mark.parametrize("garbling", [{}, {"observed": 0.5}])
def test_a_bound_under_another_prior_is_no_bayes_bound(study, garbling):
    results = study(model="pca", p=6, prior="trace", h=20, estimators=[], **garbling)
    bounds = results.bounds.query("reason == '' and proven")
    assert ((bounds["applies_to"] == "bayes") == (bounds["covers"] == "trace")).all()
    assert ladder(results)["paths"][0] == "minimax bound"
    own = bounds.query("covers == 'trace'")["value"].max()
    assert f"nder this prior, no method can beat {own:.4g} " in said(results)
    assert 0.999 * own < float(simlab.table(results)["lower bound"].item()) <= own


def test_a_problems_own_bound_under_another_prior_names_it(study):
    kinds = ladder(study(estimators=["flip"], reps=32))
    assert kinds["elsewhere"][0] == "Bayes bound (another prior)"
    assert kinds["floor"][0] == "Bayes bound"


def test_a_bound_of_zero_is_not_quoted(study):
    class Trivial(toy.Coin):
        def bounds(self):
            return super().bounds()[:1]

    for estimators in (["flip"], []):
        text = said(study(model=Trivial, floor=0, estimators=estimators, reps=32))
        assert "can beat" not in text
        assert "No lower bound above zero is known" in text


def test_unseen_failures_are_not_held_against_a_small_risk(study):
    results = study(model="pca", p=3, n=2000, estimators=[plain], reps=64)
    assert "too rare" not in said(results)
    assert "ᵘ" not in simlab.table(results, unseen=True)["plain"].item()
