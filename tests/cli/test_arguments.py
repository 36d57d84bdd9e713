"""Arguments mean what they mean to Hydra, and may hold the text that its grammar refuses."""

import logging
import os
import random
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from simlab.cli.arguments import hydra_text, quoted_values, read_values
from simlab.cli.hydra_jobs import read_jobs
from simlab.study.request.grid import flatten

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


def windows_path(rng):
    roots = ["C:\\", "\\\\server\\", "\\\\?\\D:\\", ".\\", "..\\", "\\", "C:", "~\\"]
    names = ["José", "new", "t", "Program Files (x86)", "Bob's", "'q", "c$", "(1)", "a=b", "1e3"]
    folders = "\\".join(rng.choices(names, k=rng.randint(1, 4)))
    return rng.choice(roots) + folders + rng.choice(["", "", "\\", "\\\\"])


def test_windows_paths_survive_hydras_grammar():
    rng, parser = random.Random(0), OverridesParser.create()

    def parsed(key, text):
        return parser.parse_overrides([f"{key}={quoted_values(key, text)}"])[0]

    for _ in range(200):
        one, other = windows_path(rng), windows_path(rng)
        assert parsed("out", one).value() == one
        assert parsed("out", f'"{one}"').value() == one
        listed = parsed("estimators", f"[{one}:f,{{use:{other}}},{one}]")
        assert listed.value() == [f"{one}:f", {"use": other}, one]
        swept = parsed("out", f"{one},{other}").sweep_string_iterator()
        assert [parser.parse_overrides([f"x={text}"])[0].value() for text in swept] == [one, other]


@pytest.mark.parametrize(
    ("typed", "folders"),
    [
        (r"out=C:\Users\José\res", [r"C:\Users\José\res"]),
        (r"++out=\\server\share", [r"\\server\share"]),
        (r"out=\\server\share\${seed}\[a]", [r"\\server\share\0\[a]"]),
        ("-m out=C:\\a\\,\\\\b\\c", ["C:\\a\\", r"\\b\c"]),
        (r"-m out=choice(\\a\b,C:\c)", [r"\\a\b", r"C:\c"]),
    ],
)
def test_windows_paths_reach_the_job_as_typed(typed, folders):
    assert [job.settings["out"] for job in read_jobs(typed.split())] == folders


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", {}),
        ("spectrum=polynomial p=min(n,9)", {"spectrum": "polynomial", "p": "min(n,9)"}),
        ("spectrum={name:polynomial,alpha:2}", {"spectrum": "polynomial", "alpha": 2}),
        ("model=density rtol=0.01 seed=null", {"model": "density", "rtol": 0.01}),
        ("model=~/é.py:M model.most=0.1", {"model": "~/é.py:M", "most": 0.1}),
        ("n=[1,2] n={from:1,to:9}", {"n": {"from": 1, "to": 9}}),
    ],
)
def test_a_job_holds_what_was_typed_and_no_defaults(typed, expected):
    (job,) = read_jobs(typed.split())
    assert flatten(job.settings) == {"model": "pca"} | expected


def test_a_long_list_is_a_setting_like_any_other():
    sizes = list(range(1, 500))
    (job,) = read_jobs([f"n={sizes}", "p=${n}", f"spectrum.spikes={sizes}"])
    assert flatten(job.settings) == {"model": "pca", "n": sizes, "p": sizes, "spikes": sizes}


def test_a_file_may_ask_for_a_multirun(workdir):
    (workdir / "conf").mkdir()
    (workdir / "conf/many.yaml").write_text(
        "defaults: [config, _self_]\nhydra: {mode: MULTIRUN, sweeper: {params: {n: '5,6'}}}\n"
    )
    jobs = read_jobs(["d=1,2", "--config-dir", "conf", "out=${now:%f}", "-cn", "many"])
    assert [(job.settings["n"], job.settings["d"]) for job in jobs] == [
        (5, 1),
        (5, 2),
        (6, 1),
        (6, 2),
    ]
    assert len({job.settings["out"] for job in jobs}) == 1


@pytest.mark.parametrize(
    ("typed", "shown"),
    [("p=7 --cfg job", "p: 7"), ("--hydra-help", "--multirun"), ("--info defaults", "model/pca")],
)
def test_hydra_prints_what_it_is_asked_for(command, workdir, monkeypatch, typed, shown):
    monkeypatch.setattr(logging.root, "handlers", [])  # --info prints through a handler of its own.
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    status, said = command(*typed.split())
    assert status == 0
    assert shown in said
    assert not (workdir / "results").exists()


def test_a_setting_may_refer_to_a_default():
    (job,) = read_jobs(["out=results/${seed}-${rtol}", "rtol=0.5"])
    assert job.settings["out"] == "results/0-0.5"
    for typed, folder in (([], "a1"), (["alpha=3"], "a3"), (["spectrum.alpha=2"], "a2")):
        (job,) = read_jobs(["out=a${spectrum.alpha}", "spectrum=polynomial", *typed])
        assert job.settings["out"] == folder


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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
