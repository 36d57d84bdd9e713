"""Workers inherit none of the caller's threads, and keep nothing from one study to the next."""

import subprocess
import sys
from pathlib import Path

import pytest

import simlab

pytestmark = pytest.mark.usefixtures("workdir")

# Each starts a pool of two threads, for which a forked copy of the process would wait for ever.
THREADED = {
    "lightgbm": "lightgbm.LGBMRegressor(n_estimators=1, n_jobs=2, verbose=-1).fit(X, X[:, 0])",
    "sklearn.cluster": "with threadpool_limits(2): sklearn.cluster.KMeans(2, max_iter=1).fit(X)",
    "scipy.optimize": (
        "scipy.optimize.milp(-X[:30, 0], integrality=1, bounds=(0, 1), options={'threads': 2}, "
        "constraints=(X[:30].T ** 2, 0, 5))"
    ),
}
SCRIPT = """
import os, pathlib
import numpy as np, simlab, {library}
from threadpoolctl import threadpool_limits

def fit():
    import {library}
    # A process would hang at its first fit, so one is enough.
    done = pathlib.Path("fitted", str(os.getpid()))
    if done.exists():
        return
    X = np.random.default_rng(0).normal(size=(600, 3))
    {fit}
    done.touch()

def estimator(data):
    fit()
    return data.mean(axis=0)

fit()
results = simlab.run(model="gaussian_mean", estimators=[estimator], reps=4, n_jobs=2)
assert results.risks["reps"].tolist() == [4], results.failures
"""
SHIFTED = """
import functools, os, pathlib
import helper

@functools.cache
def stored():
    return float(pathlib.Path("shift.txt").read_text())

def estimator(data):
    return data.mean(axis=0) + helper.SHIFT + stored() + float(os.environ["SHIFT"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("library", THREADED)
def test_a_library_whose_threads_have_started_does_not_hang_the_workers(library, monkeypatch):
    pytest.importorskip(library)
    # OpenMP's threads spin while they wait for each other, which takes minutes on a busy machine.
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    script = SCRIPT.format(library=library, fit=THREADED[library])
    Path("fitted").mkdir()
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    assert len(list(Path("fitted").iterdir())) > 1, "No worker fitted."


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_workers_see_edits_data_variables_and_a_new_directory(n_jobs, monkeypatch):
    def write(in_code, in_data):
        Path("shifted.py").write_text(SHIFTED)
        Path("helper.py").write_text(f"SHIFT = {in_code}")
        Path("shift.txt").write_text(str(in_data))

    def shift():
        """The shift is so large that the risk is about its square."""
        study = {"model": "gaussian_mean", "n": [1, 2, 3, 4], "reps": 16, "n_jobs": n_jobs}
        risks = simlab.run(**study, estimators=["shifted:estimator"]).risks["risk"]
        return (risks**0.5).tolist()

    monkeypatch.setenv("SHIFT", "0")
    for in_code, in_data in [(1000, 0), (2000, 0), (2000, 1000)]:
        write(in_code, in_data)
        assert shift() == pytest.approx([in_code + in_data] * 4, abs=10)

    monkeypatch.setenv("SHIFT", "1000")
    assert shift() == pytest.approx([4000] * 4, abs=10)

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    write(2000, 2000)
    assert shift() == pytest.approx([5000] * 4, abs=10)
