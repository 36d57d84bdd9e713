"""The complete study in examples/ runs as it stands, and ends in a table that compiles."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import simlab
from tests.report.test_tables import compiled

STUDY = Path(__file__).parents[1] / "examples/missing_entries/study.py"


@pytest.mark.slow
def test_the_study_ends_in_a_table_and_a_figure(tmp_path):
    subprocess.run([sys.executable, STUDY, tmp_path], check=True)
    results = simlab.load(tmp_path)
    assert results.failures.empty
    assert results.violations.empty
    best = results.summary.query("role == 'best'")
    assert len(best) == 12
    assert best["efficiency"].between(0.65, 1.15).all()
    (claim,) = results.claims.itertuples()
    assert (claim.cells, claim.violated) == (6, 0)
    assert 0.7 < claim.constant < 1

    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    table = (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert table.count("toprule") == 1
    if shutil.which("pdflatex"):
        assert "Overfull" not in compiled([table], tmp_path)
