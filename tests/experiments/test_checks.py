"""A check passes, fails or stays undecided for the right reasons."""

import math
from collections import defaultdict

import pandas as pd
import pytest
import yaml

import simlab
from simlab.cli import report
from simlab.experiments.checks import read_checks
from simlab.experiments.outcomes import run_check
from simlab.experiments.quantities import Quantity, quantities
from simlab.report.view.view import View


def outcome(check, *cells):
    known = {
        str(position): {k: v if isinstance(v, Quantity) else Quantity(v) for k, v in cell.items()}
        for position, cell in enumerate(cells)
    }
    (read,) = read_checks(yaml.safe_load(check))
    return run_check(read, known, defaultdict(str))


@pytest.mark.parametrize(
    ("risk", "result"),
    [
        (Quantity(1.5, se=0.1), "passed"),
        (Quantity(2.0), "passed"),
        (Quantity(2.001), "failed"),
        (Quantity(0.999), "failed"),
        (Quantity(2.3, se=0.1), "inconclusive"),
        (Quantity(2.5, se=0.1), "failed"),
        (Quantity(0.5, se=0.1), "failed"),
        (Quantity(1.5, bias=0.4), "passed"),
        (Quantity(1.5, bias=0.6), "inconclusive"),
        (Quantity(2.5, bias=0.6), "inconclusive"),
        (Quantity(math.inf), "failed"),
    ],
)
def test_both_ends_bind_and_an_error_never_turns_a_miss_into_a_pass(risk, result):
    assert outcome("{value: risk, between: [1, 2]}", {"risk": 1.2}, {"risk": risk}).result == result


def test_slopes_and_their_errors_are_those_of_least_squares():
    cells = [
        {"n": n, "d": d, "risk": Quantity(7 * n ** (-2 / (2 + d)), se=0.07 * n ** (-2 / (2 + d)))}
        for d in (1, 2)
        for n in (1, math.e, math.e**2)
    ]
    check = "{take: slope, value: risk, x: n, by: d, between: [-2/(2+d) - 0.01, -2/(2+d) + 0.01]}"
    found = outcome(check, *cells)
    assert found.result == "passed"
    assert found.taken["value"].tolist() == pytest.approx([-2 / 3, -1 / 2])
    assert found.taken["se"].tolist() == pytest.approx([0.01 / math.sqrt(2)] * 2)
    assert outcome(check.replace("value: risk", "value: risk * n**0.1"), *cells).result == "failed"


@pytest.mark.parametrize(
    ("keys", "result"),
    [
        ("take: least", "passed"),
        ("take: greatest", "failed"),
        ("once: n < 3", "passed"),
        ("where: h > 0", "passed"),
        ("where: not has(h)", "failed"),
        ("where: n > 9", "not checked"),
        ("where: m > 9", "inconclusive"),
        ("let: {risk: h}", "inconclusive"),
        ("let: {risk: 1 / (n - 1)}", "inconclusive"),
        ("let: {risk: risk}", "inconclusive"),
        ("let: {risk: open(n)}", "inconclusive"),
        ("let: {risk: '\"text\"'}", "inconclusive"),
    ],
)
def test_conditions_choose_cells_and_a_missing_value_never_passes(keys, result):
    cells = [{"n": 1, "h": 1, "risk": 1.5}, {"n": 5, "risk": 3}]
    assert outcome(f"{{value: risk, between: [1, 2], {keys}}}", *cells).result == result


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("pca < 1", "needs `value` and `between`"),
        ({"value": "pca", "between": 1}, "Give both ends"),
        ({"value": "pca /", "between": [0, 1]}, "is no formula"),
        ({"value": [], "between": [0, 1]}, "is empty"),
        ({"value": "pca", "between": [0, 1], "were": "n"}, "Did you mean 'where'"),
        ({"value": "pca", "between": [0, 1], "take": "slope"}, "Add x"),
    ],
)
def test_malformed_checks_are_explained(check, message):
    with pytest.raises(simlab.BadInput, match=message):
        read_checks(check)


@pytest.mark.slow
def test_names_stand_for_the_tables_entries():
    tuned = {"use": "tests.toy:shrink", "pull": [0.3, 0.9]}
    settings = {"estimators": ["flip", "bayes", tuned], "claims": [lambda n: 0.1], "seed": [0, 1]}
    results = simlab.run(model="tests.toy:Coin", reps=4000, n_jobs=1, **settings)
    (known,) = quantities(View(results, flat=True)).values()
    risks = results.risks.groupby("estimator")[["risk", "diff", "efficiency"]].mean()
    assert known["flip"].value == pytest.approx(risks["risk"]["flip"])
    assert known["flip"].se == pytest.approx(math.sqrt((1 / 15 - 1 / 36) / 8000), rel=0.05)
    assert known["flip.efficiency"].value == pytest.approx(risks["efficiency"]["flip"])
    assert known["bayes.diff"].value == pytest.approx(risks["diff"]["bayes"])
    assert known["shrink"].value == pytest.approx(risks["risk"]["tests.toy:shrink (best)"])
    assert known["optimal"].value == pytest.approx(results.optimal["risk"].mean())
    assert known["bound"].value == 0.05, "the larger bound covers none of these risks"
    assert (known["<lambda>.refuted"].value, known["floor.refuted"].value) == (1, 0)


def test_a_claim_with_several_values_in_a_cell_lends_none_to_a_check():
    mine = {"use": "tests.toy:shrink", "pull": [0.3, 0.9], "tune": []}
    claim = {"use": lambda pull: 0.1 + pull, "above": "tests.toy:shrink"}
    results = simlab.run(
        model="tests.toy:Coin", estimators=[mine], claims=[claim], reps=64, n_jobs=1
    )
    (known,) = quantities(View(results, flat=True)).values()
    assert "<lambda>" not in known
    assert known["<lambda>.refuted"].value == 0


def write_experiment(workdir, **more):
    settings = {"model": {"name": "toy:Coin"}, "n": [1, 2], "estimators": ["flip", "bayes"]}
    (workdir / "experiments").mkdir(exist_ok=True)
    (workdir / "experiments/mine.yaml").write_text(yaml.safe_dump(settings | {"n_jobs": 1} | more))


@pytest.mark.slow
def test_a_users_experiment_is_checked_stored_and_checked_again(command, workdir):
    check = {"says": "A third", "value": "optimal / flip", "between": [0.31, 0.36], "x": "n"}
    write_experiment(workdir, title="Coins", claim="The <b>flip</b> is poor.", check=check)
    status, said = command("experiment=mine")
    assert status == 0
    assert "passed: A third" in said
    out = workdir / "results/mine"
    (stored,) = pd.read_csv(out / "tables/checks.csv").to_dict("records")
    assert 0.31 < stored["least"] < stored["greatest"] < 0.36
    assert (out / "figures/check.pdf").exists()

    (out / "report.html").unlink()
    assert command(str(out), program=report)[0] == 0
    assert "The &lt;b&gt;flip&lt;/b&gt; is poor." in (out / "report.html").read_text("utf-8")

    write_experiment(workdir, check=check | {"between": [0.5, 0.6]})
    status, said = command("experiment=mine")
    assert status == 1
    assert "failed: A third" in said
    assert command(str(out), program=report)[0] == 1


@pytest.mark.slow
def test_an_experiment_needs_no_check(command, workdir):
    write_experiment(workdir)
    assert command("experiment=mine")[0] == 0
    assert "<h1>mine</h1>" in (workdir / "results/mine/report.html").read_text("utf-8")
