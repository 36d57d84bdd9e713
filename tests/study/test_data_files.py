"""The files that users' code opens are part of its version, however rarely they matter."""

from pathlib import Path

import pytest

import simlab

pytestmark = pytest.mark.usefixtures("workdir")

# One sample in a hundred uses the file, which is too few for a check of some replicates to meet.
RARELY = """
import functools, os, tempfile
from concurrent.futures import ThreadPoolExecutor
import numpy as np

def read():
    return float(np.loadtxt("rare.txt"))

def estimate(X, shift):
    return X.mean() + (shift() if X.mean() % 1 < 0.01 else 0)

def when_called(X):
    return estimate(X, read)

once = functools.cache(read)

def cached(X):
    return estimate(X, once)

def in_a_thread(X):
    return estimate(X, lambda: ThreadPoolExecutor(1).submit(read).result())

def if_there(X):
    def shift():
        try:
            return float(open("rare.txt").read())
        except FileNotFoundError:
            return 0
    return estimate(X, shift)

def keeps_notes(X):
    with open("log.txt", "a") as log, tempfile.NamedTemporaryFile() as scratch:
        log.write("called")
        open(scratch.name).close()
    open("log.txt").close()
    return X.mean()
"""
AT_IMPORT = """
from rarely import estimate, read
SHIFT = read()

def f(X):
    return estimate(X, lambda: SHIFT)
"""


def run(shift, estimators, **settings):
    Path("rarely.py").write_text(RARELY)
    Path("early.py").write_text(AT_IMPORT)
    Path("other.py").write_text("def f(X):\n    return X.mean()\n")
    if shift is None:
        Path("rare.txt").unlink(missing_ok=True)
    else:
        Path("rare.txt").write_text(str(shift))
    usual = {"model": "gaussian_mean", "n": 1, "n_jobs": 2, "reps": 2000, "out": "out"}
    return simlab.run(**usual | settings, estimators=estimators)


def as_an_object(X):
    return X.mean() + (float(Path("rare.txt").read_text()) if X.mean() % 1 < 0.01 else 0)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.parametrize(
    "estimator",
    ["rarely:when_called", "rarely:cached", "rarely:in_a_thread", "early:f", as_an_object],
)
def test_an_edit_that_rarely_matters_is_noticed(estimator, backend):
    settings = {"estimators": [estimator], "backend": backend, "seed": [0, 1]}
    before = run(0, **settings).risks["risk"]
    assert run(0, **settings).rechecked == 2
    after = run(50, **settings)
    assert (after.reused, after.recomputed) == (0, 2)
    assert (after.risks["risk"] > before + 1).all()
    assert after.risks["risk"].equals(run(50, **settings, out=None).risks["risk"])
    assert run(50, **settings).rechecked == 2


def test_only_the_code_that_read_the_file_runs_again():
    estimators = ["rarely:when_called", "other:f"]
    run(0, estimators)
    after = run(50, estimators)
    assert (after.reused, after.recomputed) == (1, 1)


def test_a_file_that_appears_is_noticed():
    before, after = (run(shift, ["rarely:if_there"]).risks["risk"].item() for shift in (None, 50))
    assert after > before + 1


def test_work_is_kept_while_its_file_is_missing():
    run(0, ["rarely:when_called"])
    assert len(run(None, ["rarely:when_called"]).failures) == 1
    assert run(0, ["rarely:when_called"]).reused == 1


def test_files_that_the_code_writes_are_not_its_data():
    assert [run(0, ["rarely:keeps_notes"], reps=64).reused for _ in range(2)] == [0, 1]


def test_a_model_that_reads_its_file_as_it_is_built():
    Path("built.py").write_text(
        "import toy\n"
        "class Model(toy.Coin):\n"
        "    def __init__(self, settings):\n"
        "        super().__init__(settings)\n"
        "        self.rare = open('rare.txt').read()\n"
    )
    assert [run(shift, None, model="built:Model").recomputed > 0 for shift in (0, 0, 1)] == [
        0,
        0,
        1,
    ]
