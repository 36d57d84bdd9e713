"""Stores written by each format's first release, beside the tables that it derived from them.

Never rewrite one of these. They hold every kind of record, and a row that was never finished.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import simlab
from simlab.study.store.store import FORMAT

STORES = Path(__file__).with_name("stores")


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    """The release's folder, and a copy of its store alone."""
    released = STORES / f"v{request.param}"
    shutil.copytree(released / "store", tmp_path / "store")
    return released, tmp_path


def test_it_opens_whole(old):
    released, copy = old
    results = simlab.load(copy)
    assert results.status.damaged == []
    for file in released.glob("*.parquet"):
        then = pd.read_parquet(file)
        assert len(then)
        now = results.tables[file.stem][then.columns]
        now, then = (table.astype(object).where(table.notna(), None) for table in (now, then))
        pd.testing.assert_frame_equal(now, then, check_dtype=False, rtol=1e-12)

    row = results.risks.query("model == 'toy:Coin' and label == 'flip'").iloc[0]
    assert results.losses("flip", row["cell"]).mean() == pytest.approx(row["risk"])
    assert results.runs[0]["versions"]["numpy"]


def test_it_can_be_added_to(old):
    released, copy = old
    simlab.run(model="gaussian_mean", n=77, reps=10, out=copy)
    then, now = (pd.read_parquet(folder / "risks.parquet") for folder in (released, copy))
    assert len(now) == len(then) + 1
    assert set(then["risk"].dropna()) < set(now["risk"])


def test_a_rerun_replaces_its_rows_and_keeps_the_others(old):
    released, copy = old
    then = pd.read_parquet(released / "risks.parquet")
    for estimators in (["pca"], ["pca", "bayes"]):
        settings = {"spectrum": "polynomial", "p": [2, 5], "d": 1, "n": 20, "reps": 32}
        simlab.run(**settings, estimators=estimators, n_jobs=1, out=copy)
        now = pd.read_parquet(copy / "risks.parquet")
        assert now["label"].tolist() == then["label"].tolist()
        rerun = now["label"].isin(estimators) & (now["model"] == "pca")
        assert set(now["reps"][rerun]) == {32}
        assert now["risk"][~rerun].equals(then["risk"][~rerun])
        assert now["cell"].nunique() == then["cell"].nunique()
