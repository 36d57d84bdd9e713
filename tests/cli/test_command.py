import shlex
import subprocess
import sys

import pandas as pd
import pytest

from simlab.cli import report

COIN = ("model=toy:Coin", "n_jobs=1", "reps=200")


def table(name, out="results/default"):
    return pd.read_parquet(f"{out}/{name}.parquet")


@pytest.mark.slow
def test_no_arguments_gives_the_answer(command):
    status, said = command()
    assert status == 0
    assert "No method can beat 0.6" in said
    assert table("optimal")["risk"].item() == pytest.approx(0.7044, rel=0.045)


@pytest.mark.slow
def test_under_the_trace_prior_the_answer_quotes_that_priors_bound(command):
    _, said = command("prior=trace", "h=1e4", "p=5", "n=5", "estimators=[pca,bayes]", "reps=50")
    bound = table("bounds").query("applies_to == 'bayes'")["value"].max()
    assert f"Under this prior, no method can beat {bound:.4g} (proven)" in said
    _, said = command("prior=trace", "h=1e4", "p=5", "n=5", "estimators=[pca]", "reps=50")
    assert "In the worst case, no method can beat" in said


@pytest.mark.slow
def test_lists_axes_and_multirun_add_up_in_one_folder(command):
    assert command(*COIN, "n=[1,2]")[0] == 0
    assert command(*COIN, "n={from:10,to:1e3,points:3}")[0] == 0
    assert command("-m", *COIN, "n=3,4", "model.floor=0.01,0.02")[0] == 0
    assert sorted(table("risks")["n"]) == [1, 2, 3, 3, 4, 4, 10, 100, 1000]


@pytest.mark.slow
def test_a_long_list_means_what_a_short_one_does(command):
    sizes = ",".join(map(str, range(20, 140)))
    assert command(*COIN, "estimators=[]", f"n=[{sizes},1e3, 2000.0]")[0] == 0
    assert table("cells")["n"].tolist() == [*range(20, 140), 1000, 2000]


@pytest.mark.slow
def test_a_list_of_group_names_is_an_axis(command):
    assert command("spectrum=[polynomial,exponential]", "estimators=[]")[0] == 0
    assert set(table("bounds")["spectrum"]) == {"polynomial", "exponential"}


@pytest.mark.slow
def test_a_key_needs_only_one_job_that_uses_it(command):
    assert command("prior.h=1", "estimators=[]")[0] == 2
    assert command("-m", "prior=haar,trace", "prior.h=1", "estimators=[]")[0] == 0
    assert table("cells").set_index("prior")["h"].fillna(0).to_dict() == {"haar": 0, "trace": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("n=0", "n must be at least 1, got 0"),
        ("nn=5", "Did you mean 'n'"),
        ("spectrum=polynomal", "polynomial"),
        ("estimators=[pcaa]", "Did you mean 'pca'"),
        ("estimators=[f(k=3)]", "{use:NAME,k:3}"),
        ("prior=1", "prior"),
        ("spectrum=polynomial alpha=1 spectrum.alpha=3", "one setting"),
        ("n=1,2", "--multirun"),
        ("n", "key=value"),
        ("experiment=absent", "Unknown experiment"),
        ("cells=absent.csv", "absent.csv"),
        ("out=toy.py", "Cannot write"),
        ("-m n=5,0", "at least 1"),
        ("hydra/launcher=basic", "Add -m"),
    ],
)
def test_bad_input_gets_one_message(command, workdir, arguments, said):
    status, output = command(*arguments.split())
    assert status == 2
    assert said in output
    assert len(output.splitlines()) == 1
    assert not (workdir / "results").exists()


@pytest.mark.slow
def test_exit_statuses(command):
    assert command(*COIN, "estimators=[flip,toy:broken]")[0] == 1
    assert table("risks")["estimator"].tolist() == ["flip"]
    status, said = command(*COIN, "estimators=[flip,toy:broken]", "model.floor=0.6")
    assert status == 3
    assert "VIOLATED" in said
    # The folder still holds both troubles, but this command has neither.
    assert command(*COIN)[0] == 0


@pytest.mark.slow
def test_a_refuted_claim_is_a_result(command):
    status, said = command("model=toy:Coin", "n_jobs=1", "claims=[toy:too_high]")
    assert status == 0
    assert "too_high is refuted in 1 of 1 cell" in said


@pytest.mark.slow
def test_the_replay_command_works_as_printed(command):
    _, said = command(*COIN, "n=[1,2]", "estimators=[toy:broken]")
    printed = [line for line in said.splitlines() if "Replay it with" in line]
    assert len(printed) == 2
    status, said = command(*shlex.split(printed[1].partition("with: simlab ")[2]))
    assert status == 1
    assert 'raise ZeroDivisionError("heads")' in said


def test_names_that_look_like_markup_stay_text(command):
    _, said = command(*COIN, "estimators=[{use:toy:shrink,name:'[/bold] :smile:'}]")
    assert "[/bold] :smile:" in said


def test_a_dry_run_lists_cells_and_writes_nothing(command, workdir):
    status, said = command(*COIN, "n=[7,8]", "dry_run=true")
    assert status == 0
    assert "2 cells" in said
    assert not (workdir / "results").exists()


def test_the_report_names_missing_shards(command):
    command(*COIN, "n=[1,2,3,4]", "shard=1", "shards=3")
    status, said = command("results/default", "--status", program=report)
    assert status == 0
    assert "Missing shards, of 3: 0, 2." in said


@pytest.mark.slow
def test_a_users_experiment_yields_to_the_arguments(command, workdir):
    (workdir / "experiments").mkdir()
    (workdir / "experiments/broken.yaml").write_text("n: [")
    (workdir / "experiments/mine.yaml").write_text(
        "title: My own\nspectrum: {name: polynomial, alpha: 2}\nestimators: []\n"
        "n: [1e2, 1e3]\nd: {from: 1, to: 2, points: 2}\ncells: [{p: 5}, {p: 6}]\n"
    )
    assert "My own" in command("--help")[1]
    assert command("experiment=broken")[0] == 2
    typed = ("spectrum=exponential", "alpha=3", "p=9", "n={from:10,to:1000,points:3}", "d=[3]")
    assert command("experiment=mine", *typed)[0] == 0
    cells = table("cells", "results/mine")
    assert cells[["spectrum", "alpha", "p", "d", "n"]].to_numpy().tolist() == [
        ["exponential", 3, 9, 3, n] for n in (10, 100, 1000)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", ["numpy", "hydra"]),
        ("estimators=[]", ["numba", "sklearn", "scipy.stats"]),
    ],
)
def test_quick_commands_import_nothing_heavy(workdir, arguments, unwanted):
    started = [sys.executable, "-X", "importtime", "-m", "simlab", arguments]
    log = subprocess.run(started, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "rich" in imported
    assert not imported.intersection([*unwanted, "matplotlib"])
