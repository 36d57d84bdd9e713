"""Nothing that is finished, and nothing of the user's, is lost."""

from pathlib import Path

import pandas as pd
import pytest

import simlab
from simlab.study.study import Study

pytestmark = pytest.mark.usefixtures("workdir")

COIN = {"model": "toy:Coin", "n_jobs": 1, "backend": "threading", "out": "out"}


@pytest.mark.parametrize("name", ["summary", "cells", "metrics"])
@pytest.mark.parametrize("in_a_study", [False, True])
def test_a_users_table_is_never_replaced(name, in_a_study):
    if in_a_study:
        simlab.run(**COIN | {"out": "."}, reps=10)
    pd.DataFrame({"n": [2, 3]}).to_parquet(path := Path(f"{name}.parquet"))
    before = {file: file.read_bytes() for file in Path().rglob("*.parquet")}
    with pytest.raises(simlab.BadInput, match=path.name):
        simlab.run(**COIN | {"out": "."}, cells=path.name if name == "cells" else None)
    assert {file: file.read_bytes() for file in Path().rglob("*.parquet")} == before


def test_a_file_that_is_no_table_is_refused_or_else_kept():
    Path("risks.parquet").write_text("mine")
    with pytest.raises(simlab.BadInput, match="did not write"):
        simlab.run(**COIN | {"out": "."}, reps=10)
    simlab.run(**COIN, reps=10)
    Path("out/risks.parquet").write_text("damaged")
    simlab.run(**COIN, reps=10)
    assert [file.read_text() for file in Path("out").glob("risks.damaged*")] == ["damaged"]


def test_a_finished_row_stays_until_its_replacement_is_finished():
    def interrupt(what, done, _):
        if what == "risks" and done:
            raise KeyboardInterrupt

    first = simlab.run(**COIN, reps=100).risks
    for reps in (1e9, 1e8):
        with pytest.raises(KeyboardInterrupt):
            Study([COIN | {"reps": reps}]).run(interrupt)
        pd.testing.assert_frame_equal(pd.read_parquet("out/risks.parquet"), first)
        assert simlab.load("out").pending["reps_wanted"].tolist() == [reps]
    simlab.run(**COIN, reps=200)
    assert simlab.load("out").risks["reps"].tolist() == [200]
    assert simlab.load("out").status.complete


def test_a_row_whose_new_code_fails_stays_marked_and_out_of_the_commands_results():
    for body in ("0.5", "1 / 0"):
        Path("mine.py").write_text(f"guess = lambda x: {body}")
        results = simlab.run(**COIN, estimators=["mine:guess"], reps=10)
    assert (len(results.risks), len(results.failures)) == (0, 1)
    assert simlab.load("out").risks["label"].tolist() == ["mine:guess (older code)"]


@pytest.mark.parametrize("use", ["toy:shrink", "bayes"])
def test_a_users_name_never_takes_a_built_ins_row(use):
    flip = simlab.run(**COIN, reps=100).risks["risk"].item()
    own = simlab.run(**COIN, reps=100, estimators=[{"use": use, "name": "flip"}]).risks.iloc[0]
    assert (own["label"], own["diff"] < 0) == ("flip (yours)", True)
    risks = simlab.load("out").risks.set_index("label")["risk"].to_dict()
    assert risks == {"flip": flip, "flip (yours)": own["risk"]}


def test_reading_a_folder_writes_nothing():
    for shard in (0, 1):
        settings = {"estimators": ["flip", "bayes"], "reps": 3000, "out": f"part{shard}"}
        simlab.run(**COIN | settings, shard=shard, shards=2)
    for file in Path("part1/store").iterdir():
        file.rename(Path("part0/store") / file.name)
    files = set(Path("part0/store").iterdir())
    merged = simlab.load("part0")
    merged.save()
    assert set(Path("part0/store").iterdir()) == files
    whole = simlab.run(**COIN | settings | {"out": None})
    pd.testing.assert_frame_equal(merged.summary, whole.summary)


def test_what_no_process_has_started_counts_as_unfinished():
    settings = COIN | {"n": range(1, 9), "reps": 10}
    simlab.run(**settings, shard=0, shards=2)
    status = simlab.load("out").status
    assert (status.finished, status.pending) == (4, 4)
    assert simlab.run(**COIN, n=20, reps=10).status.complete
    assert len(Study([settings]).collect().pending) == 8  # Four rows, and their cells' bounds.
