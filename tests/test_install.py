"""Installed rather than checked out, simlab finds its configs from an empty directory."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_from_an_empty_directory(source, tmp_path):
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no git checkout")
    site, empty = tmp_path / "site", tmp_path / "empty"
    run(*pip, "install", *offline, "--no-compile", "--target", site, package)
    empty.mkdir()

    there = {"cwd": empty, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert "corollary1" in run(site / "bin/simlab", "--help", **there)
    run(site / "bin/simlab", "model=pca", "spectrum=spiked", "estimators=[constant]", **there)
    run(site / "bin/simlab-report", "results/default", **there)
    assert str(site) in run(sys.executable, "-c", "import simlab; print(simlab.__file__)", **there)
    bounds = pd.read_parquet(empty / "results/default/bounds.parquet").set_index("bound")
    assert bounds["value"]["laplacian"] == pytest.approx(29 / 55)
    assert (empty / "results/default/report.html").exists()
