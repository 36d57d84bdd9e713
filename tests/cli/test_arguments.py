"""Our reader of plain arguments agrees with Hydra's, and takes the text that Hydra refuses."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from simlab.cli.arguments import hydra_text, read_values
from simlab.cli.configs import read_jobs
from simlab.cli.hydra_jobs import compose_jobs
from simlab.study.grid import flatten

COIN = ("model=toy:Coin", "n_jobs=1", "reps=50")
WORDS = (
    *("0", "7", "-3", "+2", "007", "1_000", "1__0", "1.", ".5", "0.25", "1e6", "1E-3", "01.5"),
    *("inf", "-inf", "true", "False", "null", "NULL", "pca", "mine:f", "a/b.py:f", "4*d", "n/100"),
    *("two words", "'1'", '"a,b"', "''", "e5", "1e", "-", "tcp://127.0.0.1:1"),
)


def random_value(rng, depth=0):
    kind, comma = rng.random() + 0.2 * depth, rng.choice([",", ", "])
    if kind > 0.6:
        return rng.choice(WORDS)
    entries = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind > 0.35:
        return "{" + comma.join(f"k{i}:{entry}" for i, entry in enumerate(entries)) + "}"
    return f"[{comma.join(entries)}]"


def test_values_mean_what_they_mean_to_hydra():
    rng, parser = random.Random(0), OverridesParser.create()
    for text in [*WORDS, *(random_value(rng) for _ in range(200))]:
        expected = parser.parse_overrides([f"x={text}"])[0].value()
        (value,) = read_values("x", text)
        assert repr(value) == repr(expected), text
        assert repr(parser.parse_overrides([f"x={hydra_text(value)}"])[0].value()) == repr(value)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["spectrum=polynomial", "spectrum.alpha=2", "n={from:10,to:1e3,points:3}", "p=min(n,9)"],
        ["model=density", "n=[1,2]", "rtol=0.01", "seed=null", "out=Bob's (1)"],
        ["model=~/é.py:M", "model.most=0.1", "estimators=[{use:é:f,k:[1,sqrt(n)]}]"],
    ],
)
def test_a_plain_command_means_the_same_through_hydra(arguments):
    """So the defaults that configs/ shows do not count as keys that the user set."""
    (plain,), (composed,) = read_jobs(arguments), compose_jobs(arguments, "config")
    assert {"model": "pca"} | flatten(plain.settings) == flatten(composed.settings)


def test_a_setting_may_refer_to_a_default():
    (job,) = read_jobs(["out=results/${seed}-${rtol}", "rtol=0.5"])
    assert job.settings["out"] == "results/0-0.5"


@pytest.mark.parametrize("flags", [(), ("-m",)])
@pytest.mark.parametrize("name", ["2027_01_02", "1e3", "true", "résultats", "a (1)", "n=5", "~/x"])
def test_out_is_the_folder_that_was_typed(command, workdir, monkeypatch, name, flags):
    monkeypatch.setenv("HOME", str(workdir / "home"))
    assert command(*flags, *COIN, "estimators=[]", f"out={name}")[0] == 0
    assert (Path(name).expanduser() / "bounds.parquet").exists()


def test_a_spectrum_file_may_have_any_name(command, workdir):
    (workdir / "eig (1).csv").write_text("4\n2\n1\n")
    assert command("spectrum=file", "spectrum.path=eig (1).csv", "estimators=[]")[0] == 0
    assert pd.read_parquet("results/default/cells.parquet")["p"].item() == 3


def test_hydras_sweep_folder_is_the_users_and_lasts(command, workdir):
    sweep = ("-m", *COIN, "n=1,2", "out=${hydra:runtime.output_dir}")
    assert command(*sweep, "hydra.sweep.dir=2027_01_02")[0] == 0
    assert pd.read_parquet("2027_01_02/1/risks.parquet")["n"].item() == 2
    assert command(*sweep[:-1])[0] == 0
    assert not (workdir / "multirun").exists()
    assert command(*sweep)[0] == 0
    assert len(list(workdir.glob("multirun/*/*/*/risks.parquet"))) == 2


def test_tab_completion(command, monkeypatch):
    status, said = command("-sc", "install=bash")
    assert status == 0
    assert "complete -o" in said
    monkeypatch.setenv("COMP_LINE", "simlab spectrum=po")
    assert command("-sc", "query=bash") == (0, "spectrum=polynomial\n")


@pytest.mark.parametrize(
    "setting",
    [
        {"PYTHONIOENCODING": "cp1252"},
        {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    ],
)
def test_output_that_is_not_utf8(workdir, setting):
    def said(*arguments):
        started = [sys.executable, "-m", "simlab", *arguments]
        return subprocess.run(started, env=os.environ | setting, capture_output=True, check=True)

    assert b"Lambda" in said("--help").stdout
    assert (b" +/- " if "LC_ALL" in setting else b" \xb1 ") in said(*COIN, "out=été").stdout
    assert (workdir / "été/risks.parquet").exists()
