"""A report replaces or deletes only what a report wrote."""

import shutil
from pathlib import Path

import pytest

import simlab
from simlab.cli import report
from simlab.report import folder

RELEASED = Path(__file__).with_name("released")


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def put(path, text="mine"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", ["report.html", "figures/efficiency.pdf", "tables/summary.tex"])
def test_a_users_file_in_the_way_stops_the_report(command, workdir, name):
    command("model=toy:Coin", "reps=64", "n_jobs=1", "out=.")
    put(workdir / name)
    before = contents(workdir)
    status, said = command(".", program=report)
    assert (status, name in said) == (2, True)
    assert contents(workdir) == before


@pytest.mark.slow
def test_a_report_can_go_elsewhere(command, workdir):
    command("model=toy:Coin", "reps=64", "n_jobs=1", "out=.")
    mine = put(workdir / "report.html")
    assert command(".", "--to", "paper", program=report)[0] == 0
    assert (mine.read_text(), (workdir / "paper/report.html").exists()) == ("mine", True)


def test_only_unedited_files_of_the_last_report_go(tmp_path):
    folder.replace_report(tmp_path, dict.fromkeys(["figures/a.pdf", "tables/b.tex"], b"1"))
    kept = [put(tmp_path / "figures/risk-7.pdf"), put(tmp_path / "tables/b.tex")]
    with pytest.raises(simlab.BadInput, match=r"b\.tex"):
        folder.require_replaceable(tmp_path, ["figures/a.pdf", "tables/b.tex"])
    folder.replace_report(tmp_path, {"report.html": b"2"})
    assert [path.read_text() for path in kept] == ["mine", "mine"]
    assert not (tmp_path / "figures/a.pdf").exists()


def test_an_interrupted_report_can_be_replaced(tmp_path, monkeypatch):
    names = ["figures/a.pdf", "figures/b.pdf"]
    folder.replace_report(tmp_path, dict.fromkeys(names, b"1"))
    write = folder.write_atomically

    def stop_at_b(path, content):
        if path.name == "b.pdf":
            raise KeyboardInterrupt
        write(path, content)

    monkeypatch.setattr(folder, "write_atomically", stop_at_b)
    with pytest.raises(KeyboardInterrupt):
        folder.replace_report(tmp_path, dict.fromkeys(names, b"2"))
    assert [(tmp_path / name).read_bytes() for name in names] == [b"2", b"1"]
    folder.require_replaceable(tmp_path, names)


def test_a_report_of_the_first_release_is_replaced(study, tmp_path):
    """Its page and tables are as that release wrote them. The figures are left empty."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    for name in ("risk.pdf", "risk.png", "efficiency.pdf", "efficiency.png", "risk-7.pdf"):
        put(tmp_path / "figures" / name, "")
    simlab.write_report(study(estimators=[]), tmp_path)
    left = {path.name: path.stat().st_size > 0 for path in tmp_path.glob("figures/*")}
    assert left == {"risk.pdf": True, "risk.png": True, "risk-7.pdf": False}
    assert not (tmp_path / "tables/summary.csv").exists()
