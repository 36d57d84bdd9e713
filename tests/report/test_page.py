import csv
import html
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

import simlab
from simlab.cli import report
from simlab.study.study import Study

PROBE = """<script>addEventListener("load", () => document.body.replaceChildren(JSON.stringify({
  images: [...document.images].map(image => image.naturalWidth),
  sections: [...document.querySelectorAll("section")].map(section => section.id),
  cut: [...document.querySelectorAll(".scroll")].some(b => b.scrollWidth > b.clientWidth),
  overflow: document.documentElement.scrollWidth - innerWidth,
  text: document.body.textContent,
})))</script>"""


def words(page, section):
    found = re.search(rf'<section id="{section}".*?</section>', page.read_text("utf-8"), re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", found[0])).split())


def rows(page, name):
    with (page.parent / "tables" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
@pytest.mark.parametrize("width", [500, 1300])
def test_the_page_alone_renders_in_a_browser(page, odd_name, tmp_path, width):
    source = page.read_text("utf-8")
    assert not re.search(r"<script|<link|https?://", source)
    # The page's policy forbids scripts, this probe too.
    probed = re.sub(r"<meta http-equiv[^>]+>", "", source).replace("</head>", PROBE + "</head>")
    (tmp_path / "alone.html").write_text(probed.replace("<details", "<details open"), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += f" disable-component-update disable-sync window-size={width},900 dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "alone.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))

    assert len(seen["images"]) == len(list(page.parent.glob("figures/*.png"))) == 3
    assert min(seen["images"]) > 900
    assert seen["overflow"] <= 0
    assert seen["cut"] == (width == 500), "tables scroll on a phone alone"
    assert odd_name in seen["text"]
    expected = ["alarms", "answer", "risks", "verdicts", "failures", "provenance"]
    assert seen["sections"] == expected


def test_every_link_leads_to_a_file(page):
    links = re.findall(r'href="([^"]+)"', page.read_text("utf-8"))
    assert {"figures/risk.pdf", "tables/summary.csv", "tables/summary.tex"} <= set(links)
    assert all((page.parent / link).is_file() for link in links)
    pdf = (page.parent / "figures/risk.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_the_page_says_what_happened(page):
    assert "3 rows" in words(page, "alarms")
    answer = words(page, "answer")
    assert answer.startswith("<lambda> is refuted in 3 of 3 cells")
    assert "In 1 cell: optimal risk not converged" in answer
    for expected in ("ZeroDivisionError: heads", "it wants two coins", "it never applies"):
        assert expected in words(page, "failures")
    assert "n=[1, 2, 3]" in words(page, "provenance")
    assert f"pandas {pd.__version__}" in words(page, "provenance")


def test_csv_keeps_every_digit_and_runs_no_formula(page, everything, odd_name):
    summary = rows(page, "summary.csv")
    assert [float(row["risk"]) for row in summary] == everything.summary["risk"].tolist()
    assert {"'=1+1", odd_name} <= {row["label"] for row in summary}
    assert any(row["diff"].startswith("-") for row in rows(page, "risks.csv"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "sentence"),
    [
        (
            {"estimators": ["flip", "bayes"]},
            r"No method can beat 0\.05 \(proven\); "
            r"the best possible is 0\.05\d+ ± .*; flip gets 0\.1[67]",
        ),
        (
            {"model": "gaussian_mean", "n": [10, 100], "seed": [0, 1]},
            r"The optimal risk is 1 times .* sample_mean has efficiency [01]\.\d+ to",
        ),
        (
            {"model": "pca", "p": 4, "n": [10, 1000], "estimators": []},
            r"The best proven (or certified )?bound on the minimax risk is 0\.01\d+ to 0\.[45]",
        ),
        (
            {"model": "pca", "p": 4, "loss": "operator", "estimators": ["pca"]},
            r"No projection can beat 0\.0[56]",
        ),
        (
            {"model": "regression", "design": "fixed", "n": 50},
            r"the best possible lies between 0\.0\d+ and 0\.0\d+ \(the upper end is proven",
        ),
        ({"model": ["gaussian_mean", "conjugate"], "n": 5}, "sample_mean has efficiency"),
        ({"estimators": ["tests.toy:broken"]}, r"can beat"),
    ],
    ids=["one cell", "seeds", "bounds", "projections", "bracket", "two models", "all failed"],
)
def test_any_study_gets_a_page_that_leads_with_its_answer(study, settings, sentence):
    results = study(**settings)
    page = simlab.write_report(results)
    assert re.search(sentence, words(page, "answer"))
    assert (page.parent / "figures/risk.png").exists()


@pytest.mark.slow
def test_a_violation_comes_first_and_sets_the_status(command, workdir):
    command("model=toy:Coin", "floor=0.1", "estimators=[bayes]", "n_jobs=1", "out=o")
    assert command("o", program=report)[0] == 3
    answer = words(workdir / "o/report.html", "answer")
    assert answer.startswith("Contradiction: ")
    assert "can beat" not in answer


@pytest.mark.slow
def test_a_partial_study_says_so_and_is_replaced_whole(command, workdir):
    sweep = ["model=toy:Coin", "n=[1,2,3,4]", "reps=200", "n_jobs=1", "out=o", "shards=2"]
    command(*sweep, "shard=0")
    assert command("o", "--status", program=report)[0] == 0
    assert not (workdir / "o/report.html").exists()
    assert command("o", program=report)[0] == 1
    assert "Missing shards, of 2: 1" in words(workdir / "o/report.html", "alarms")

    command(*sweep, "shard=1")
    status, said = command("o", program=report)
    assert (status, said.split()[-1]) == (0, "o/report.html")
    assert 'id="alarms"' not in (workdir / "o/report.html").read_text("utf-8")
    assert "shard=1" in words(workdir / "o/report.html", "provenance")


def test_a_study_stopped_before_its_first_number_gets_a_page(tmp_path):
    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Study([{"model": "tests.toy:Coin", "n": [1, 2], "out": tmp_path, "n_jobs": 1}]).run(stop)
    assert "unfinished" in words(simlab.write_report(simlab.load(tmp_path)), "alarms")


@pytest.mark.slow
def test_a_large_study_is_thinned_but_every_cell_is_shown_once(study):
    results = study(n=list(range(20, 40)), floor=[step / 1000 for step in range(1, 21)], reps=16)
    page = simlab.write_report(results, compact=True)
    assert "Shown: 240 of 400 cells" in words(page, "risks")
    assert "a bound covers, in 400 cells" in words(page, "risks")
    assert len(rows(page, "summary.csv")) == 400
    assert "base64" not in page.read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("sizes", ["1", "[1,2]"])
def test_the_terminal_and_the_page_give_one_answer(command, workdir, sizes):
    arguments = ["model=toy:Coin", f"n={sizes}", "estimators=[flip,bayes]", "n_jobs=1", "out=o"]
    _, said = command(*arguments, "reps=500")
    answer = words(simlab.write_report(simlab.load("o")), "answer")
    assert f"{answer} Tables: o" in " ".join(said.split())
    assert "minus flip" in said
    assert "it never applies" not in said
    assert "Reused" not in said
    assert f"Reused {2 if sizes == '1' else 4} stored rows" in command(*arguments, "reps=500")[1]
