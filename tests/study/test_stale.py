"""Stored work is reused only if it is what would be computed now."""

import json
from pathlib import Path

import pandas as pd
import pytest

import simlab
from simlab.study.run.rows import Row

pytestmark = pytest.mark.usefixtures("workdir")

READS_A_FILE = """
import json, random
import numpy as np
import simlab, toy

def setting():
    return json.load(open("params.json"))

def scaled(X):
    return setting() * X.mean()

def loss(estimate, truth):
    return setting() * float(np.abs(estimate - truth).max())

def metric(estimate, truth):
    return setting()

def first_axis(X, d):
    return np.eye(X.shape[1])[:, :d]

def spectrum(p):
    return [1 + setting()] + [1] * (p - 1)

def claim(n):
    return setting() / n

def unseeded(x):
    return random.SystemRandom().random()

class Model(toy.Coin):
    def bounds(self):
        return [simlab.Bound("floor", 0.01 * setting(), "bayes", ("uniform",))]

    def simulation(self, method, route=None):
        plain = super().simulation(method, route)
        run = lambda chunk: {"loss": setting() * plain.run(chunk)["loss"]}
        # Each precision has a pilot of its own, and all choose the same.
        return simlab.Simulation(
            plain.route, plain.truths, run, tune=lambda pilot: {}, tunes_to_precision=True
        )
"""


def run(value, **settings):
    Path("mine.py").write_text(READS_A_FILE)
    Path("params.json").write_text(json.dumps(value))
    return simlab.run(**{"n_jobs": 1, "reps": 64, "out": "out"} | settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "table", "column"),
    [
        ({"model": "gaussian_mean", "estimators": ["mine:scaled"]}, "risks", "risk"),
        ({"model": "gaussian_mean", "estimators": ["mine:scaled"], "reps": 5000}, "risks", "risk"),
        ({"model": "gaussian_mean", "reference": "mine:scaled"}, "risks", "diff"),
        ({"model": "gaussian_mean", "metrics": ["mine:metric"]}, "metrics", "value"),
        ({"p": 3, "loss": "mine:loss", "estimators": ["pca"]}, "risks", "risk"),
        ({"model": "mine:Model"}, "risks", "risk"),
        ({"model": "mine:Model", "estimators": []}, "bounds", "value"),
    ],
)
def test_an_edited_data_file_is_noticed(settings, table, column):
    before = run(1, **settings).tables[table][column]
    again = run(1, **settings)
    assert (again.reused, again.rechecked, again.recomputed) == (*[len(again.risks)] * 2, 0)
    after, fresh = run(3, **settings), run(3, **settings | {"out": None})
    assert after.recomputed == len(after.risks)
    pd.testing.assert_series_equal(after.tables[table][column], fresh.tables[table][column])
    assert not before.equals(after.tables[table][column])
    assert simlab.load("out").tables[table][column].equals(after.tables[table][column])
    assert run(3, **settings).recomputed == 0


def test_chunks_are_checked_before_another_precision_extends_them():
    run(1, model="mine:Model")
    longer = [run(3, model="mine:Model", reps=128, out=out).risks["risk"] for out in ("out", None)]
    assert longer[0].item() == longer[1].item()


@pytest.mark.slow
def test_work_that_could_not_be_checked_is_checked_again_and_not_lost():
    settings = {"model": "gaussian_mean", "estimators": ["mine:scaled"]}
    before = run(1, **settings).risks
    for _ in range(2):
        broken = run(None, **settings)
        assert (len(broken.risks), len(broken.failures)) == (0, 1)
    mended = run(1, **settings)
    assert (mended.reused, mended.recomputed) == (1, 0)
    pd.testing.assert_frame_equal(simlab.load("out").risks, before)
    run(None, **settings)
    assert run(3, **settings).risks["risk"].item() != before["risk"].item()


@pytest.mark.slow
def test_a_short_time_limit_discards_no_finished_work():
    settings = {"model": "toy:Coin", "pause": 0.2, "estimators": ["toy:shrink"], "reps": 16}
    run(1, **settings)
    again = run(1, **settings, time_limit=0.1)
    assert (again.reused, len(again.failures)) == (1, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("column", "recomputed"), [("reference", 0), ("loss", 1)])
def test_only_a_built_in_reference_may_round_coarsely(monkeypatch, column, recomputed):
    """In single precision, PCA's losses differ between processors in the sixth digit."""
    settings = {"model": "pca", "p": 4, "estimators": ["mine:first_axis"], "backend": "threading"}
    run(1, **settings)
    exact = Row.simulate

    def rounded(*arguments, **keywords):
        columns = exact(*arguments, **keywords)
        return columns | ({column: columns[column] * (1 + 2e-5)} if column in columns else {})

    monkeypatch.setattr(Row, "simulate", rounded)
    assert run(1, **settings | {"reps": 200}).recomputed == recomputed


@pytest.mark.slow
def test_code_that_is_never_the_same_is_never_reused():
    settings = {"model": "toy:Coin", "estimators": ["mine:unseeded"]}
    assert [run(1, **settings).recomputed for _ in range(3)] == [0, 1, 1]


def test_rows_that_read_the_older_file_are_marked_until_they_run_again():
    def labels(value, n):
        run(value, model="gaussian_mean", estimators=["mine:scaled"], n=n)
        return simlab.load("out").risks["label"].str.removeprefix("mine:scaled").tolist()

    assert labels(1, [1, 2, 3]) == ["", "", ""]
    assert labels(2, [1]) == ["", " (older code)", " (older code)"]
    assert labels(2, [2]) == ["", "", " (older code)"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "table", "column"),
    [
        ({"spectrum": "mine:spectrum", "estimators": ["pca"]}, "risks", "label"),
        ({"claims": ["mine:claim"], "estimators": []}, "bounds", "bound"),
    ],
)
def test_a_spectrum_or_claim_that_read_the_older_file_is_marked(settings, table, column):
    def older(value, n):
        run(value, p=2, d=1, n=n, **settings)
        found = simlab.load("out").tables[table]
        return found["n"][found[column].str.contains("older")].tolist()

    assert [older(1, [10, 20, 30]), older(2, 10), older(2, 20)] == [[], [20, 30], [30]]


def test_a_file_is_one_input_however_it_is_spelt():
    for text, path, n in [("2\n1\n", "s.csv", [10, 20]), ("9\n1\n", "./s.csv", 10)]:
        Path(path).write_text(text)
        run(1, spectrum="file", path=path, n=n, estimators=["pca"])
    assert simlab.load("out").risks["label"].tolist() == ["pca", "pca (older input)"]


def test_a_loss_that_read_the_older_file_is_blamed_through_any_estimator():
    run(1, p=3, loss="mine:loss", estimators=["pca", "mine:first_axis"])
    run(3, p=3, loss="mine:loss", estimators=["mine:first_axis"])
    assert simlab.load("out").risks["label"].tolist() == ["mine:first_axis", "pca (older input)"]


def test_bounds_that_read_the_older_file_are_marked():
    run(1, model="mine:Model", estimators=[], n=[1, 2, 3])
    for n in (1, 2):
        run(2, model="mine:Model", estimators=[], n=n)
    assert simlab.load("out").bounds["input_version"].tolist() == ["current", "current", "older"]


@pytest.mark.parametrize(
    ("file", "texts", "settings"),
    [
        ("s.csv", ["2\n1\n", "9\n1\n"], {"spectrum": "file", "path": "s.csv"}),
        ("own.py", ["f = lambda a, b: 1", "f = lambda a, b: 2"], {"p": 2, "loss": "own:f"}),
    ],
)
def test_an_edited_input_never_shares_an_unmarked_curve(file, texts, settings):
    def rerun(text, n, estimators):
        Path(file).write_text(text)
        run(1, **settings, n=n, estimators=estimators)
        return pd.read_parquet("out/risks.parquet")

    rerun(texts[0], [10, 20], ["pca", "constant"])
    mixed = rerun(texts[1], [10], ["pca"])
    assert set(zip(mixed["n"], mixed["label"], mixed["input_version"], strict=True)) == {
        (10, "pca", "current"),
        (10, "constant (older input)", "older"),
        (20, "pca (older input)", "older"),
        (20, "constant (older input)", "older"),
    }
    renewed = rerun(texts[1], [10, 20], ["pca", "constant"])
    assert renewed["label"].tolist() == ["constant", "pca"] * 2
    assert "input_version" not in renewed
