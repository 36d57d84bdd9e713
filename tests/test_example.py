"""The studies in examples/ run, and end in tables that compile."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import simlab
from tests.report.test_tables import compiled

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.slow
def test_the_study_ends_in_a_table_and_a_figure(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "missing_entries/study.py", tmp_path], check=True)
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


@pytest.mark.slow
def test_the_prime_pca_table_at_a_small_size(tmp_path):
    size = ["--n=300", "--p=100", "--reps=4", "--jobs=1"]
    study = EXAMPLES / "prime_pca_table/study.py"
    subprocess.run([sys.executable, study, tmp_path, *size], check=True)
    results = simlab.load(tmp_path)
    assert results.failures.empty
    start, refined = simlab.table(results, numeric=True).to_numpy().T
    assert len(start) == 12
    assert 0 < refined.mean() < start.mean() / 2

    table = (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert table.count("H4") == 3
    if shutil.which("pdflatex"):
        assert "Overfull" not in compiled([table], tmp_path)
