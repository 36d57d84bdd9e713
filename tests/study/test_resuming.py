import errno
from pathlib import Path

import pandas as pd
import pytest

import simlab
from simlab.study.run.scheduler import Scheduler
from simlab.study.store import store
from tests.support import assert_same_tables

pytestmark = pytest.mark.usefixtures("workdir")


def coin(out="out", **settings):
    return simlab.run(
        **{"model": "toy:Coin", "n_jobs": 1, "backend": "threading", "out": out} | settings
    )


@pytest.fixture
def simulated(monkeypatch):
    """Gives the chunks stored since it was last called, as (n, estimator, index)."""
    seen, absorb = [], Scheduler._absorb

    def spy(scheduler, row, index, *arguments):
        if index >= 0:
            seen.append((row.cell.problem.n, row.method.name, index))
        return absorb(scheduler, row, index, *arguments)

    def since():
        chunks, seen[:] = set(seen), []
        return chunks

    monkeypatch.setattr(Scheduler, "_absorb", spy)
    return since


def test_only_what_is_missing_is_computed(simulated):
    coin(reps=32)
    assert simulated() == {(1, "flip", 0), (1, "flip", 1)}
    coin(reps=32)
    assert simulated() == set()
    coin(reps=40)
    assert simulated() == {(1, "flip", 2)}
    coin(reps=16, n=[1, 2], estimators=["flip", "bayes"])
    assert simulated() == {(1, "bayes", 0), (2, "flip", 0), (2, "bayes", 0)}
    coin(rtol=0.02)
    loose = simulated()
    coin(rtol=0.01)
    assert loose
    assert not loose & simulated()


@pytest.mark.slow
def test_a_chance_dip_below_a_true_bound_is_not_chased_far(simulated):
    """Among 300 rows of four replicates, some lie far below a bound that is attained."""
    results = coin(n=range(20, 320), estimators=["bayes"], reference="bayes", floor=1 / 18, reps=4)
    assert results.violations.empty
    assert 0 < max(index for *_, index in simulated()) < 16


def test_a_refined_study_equals_a_direct_one():
    for rtol in (0.1, 0.01, 0.03):
        coin("steps", rtol=rtol, estimators=["flip", "bayes"])
    coin("direct", rtol=0.03, estimators=["flip", "bayes"])
    assert_same_tables("steps", "direct")


def test_cells_accumulate_but_results_cover_one_command():
    coin(n=1, reps=10)
    assert coin(n=2, reps=10).risks["n"].tolist() == [2]
    assert pd.read_parquet("out/risks.parquet")["n"].tolist() == [1, 2]


def test_an_edited_estimator_runs_again(workdir):
    risks = []
    for guess in (0.5, 0.9):
        (workdir / "mine.py").write_text(f"def guess(x):\n    return {guess}\n")
        coin(estimators=["mine:guess"], reps=2000)
        risks.append(pd.read_parquet("out/risks.parquet")["risk"].item())
    assert risks == pytest.approx([1 / 12, 1 / 12 + 0.16], rel=0.1)


def test_rows_of_older_code_are_marked(workdir):
    for guess, n in [(0.5, [1, 2]), (0.9, [2, 3])]:
        (workdir / "mine.py").write_text(f"guess = lambda x: {guess}\nclaim = lambda: {guess}\n")
        coin(estimators=["mine:guess"], claims=["mine:claim"], n=n, reps=20)
    results = simlab.load("out")
    assert results.risks["label"].tolist() == ["mine:guess (older code)", *["mine:guess"] * 2]
    assert results.claims["bound"].tolist() == ["mine:claim", "mine:claim (older code)"]


def test_a_winner_leaves_when_an_earlier_rival_beats_it():
    for pulls, winners in [([0.3, 2], [0.3]), ([3, 4], [])]:
        coin(estimators=[{"use": "toy:shrink", "pull": pulls}], reps=200)
        risks = simlab.load("out").risks
        assert risks["pull"][risks["estimator"] == "toy:shrink (best)"].tolist() == winners


def test_a_spectrum_file_is_known_by_its_values(workdir):
    def limit(path, top):
        (workdir / path).write_text(f"{top}\n1\n")
        simlab.run(spectrum="file", path=path, n=100, estimators=[], out="out")
        return pd.read_parquet("out/bounds.parquet").query("bound == 'asymptotic'")["value"].item()

    for path, top in [("a.csv", 2), ("a.csv", 3), ("a.csv", 2), ("b.csv", 2)]:
        assert limit(path, top) == pytest.approx(2 * top / (top - 1) ** 2 / 100)
    assert limit("b.csv", "4\n2") == pytest.approx((2 * 8 / 4 + 2 * 4 / 9) / 100)


def test_a_changed_algorithm_runs_again(simulated, monkeypatch):
    coin(reps=16)
    simulated()
    monkeypatch.setattr("simlab.study.request.cells.problem_version", lambda *_, **__: "new")
    coin(reps=16)
    assert simulated() == {(1, "flip", 0)}


@pytest.mark.slow
@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:99] + b"\xff\0" + b[101:]])
def test_any_damaged_file_is_noticed_and_redone(monkeypatch, damage):
    monkeypatch.setattr(store, "FILE_BYTES", 3000)
    settings = {"estimators": ["flip", "bayes"], "reps": 200}
    coin("whole", **settings)
    coin(**settings)
    files = list(Path("out/store").iterdir())
    assert len(files) > 3
    for count, file in enumerate(files, start=1):
        file.write_bytes(damage(file.read_bytes()))
        results = coin(**settings)
        assert len(results.status.damaged) == count
        assert len(results.losses("bayes")) == len(results.losses("flip")) == 200
        assert_same_tables("out", "whole")


def test_a_full_disk_loses_nothing_that_was_stored(monkeypatch, simulated):
    coin("whole", reps=500)
    everything = simulated()
    monkeypatch.setattr(store, "FILE_BYTES", 1000)
    room, write = iter(range(3)), Path.write_bytes

    def write_while_there_is_room(path, content):
        if next(room, None) is None:
            write(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_while_there_is_room)
        with pytest.raises(OSError, match="No space"):
            coin(reps=500)
    assert len(list(Path("out/store").iterdir())) == 3
    simulated()
    coin(reps=500)
    assert simulated() < everything
    assert_same_tables("out", "whole")


@pytest.mark.slow
def test_shards_merge_and_their_number_may_change():
    settings = {"n": range(1, 8), "estimators": ["flip", "bayes"], "rtol": 0.05}
    coin("whole", **settings)
    for shard in (0, 2):
        coin(shard=shard, shards=3, **settings)
    assert simlab.load("out").status.missing_shards == [(3, [1])]
    for shard in (0, 1):
        coin(shard=shard, shards=2, **settings)
    assert simlab.load("out").status.complete
    assert_same_tables("out", "whole")


def test_shards_share_one_huge_cell(simulated):
    coin("whole", reps=5000)
    everything, parts = simulated(), []
    for shard in range(3):
        assert coin(shard=shard, shards=3, reps=5000).status.complete == (shard == 2)
        parts.append(simulated())
    assert set.union(*parts) == everything
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert_same_tables("out", "whole")


def test_missing_or_altered_tables_are_derived_again():
    coin("whole", reps=10)
    coin(reps=10)
    for spoil in (Path.unlink, lambda path: path.write_text("?"), pd.DataFrame().to_parquet):
        spoil(Path("out/risks.parquet"))
        assert len(coin(reps=10).risks) == 1
        assert_same_tables("out", "whole")


def test_a_newer_format_is_refused():
    coin(reps=10)
    Path(f"out/store/v{store.FORMAT + 1}-0-00000000.parquet").touch()
    for attempt in (lambda: simlab.load("out"), coin):
        with pytest.raises(simlab.BadInput, match="Upgrade simlab"):
            attempt()
