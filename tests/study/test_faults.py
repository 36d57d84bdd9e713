"""Real processes and real signals."""

import multiprocessing
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import simlab
from simlab.montecarlo.streams import stream
from tests.support import assert_same_tables

pytestmark = pytest.mark.usefixtures("workdir")

# Imports once, then forks for each attempt. Each kill is timed from the start of the simulations.
KILLER = """
import os, signal, sys, time
import scipy.linalg, toy
from simlab.study import provenance
from simlab.study.store import store
from simlab.study.workers import work
from simlab.study.study import Study

provenance.environment()
store.FLUSH_SECONDS = work.LONGEST_BATCH_SECONDS = work.OVERDUE_SECONDS = 0.01
for delay in sys.argv[2:]:
    started, start = os.pipe()
    if not (child := os.fork()):
        Study([eval(sys.argv[1])]).run(lambda what, *_: what == "risks" and os.write(start, b"."))
        os._exit(0)
    os.close(start)
    os.read(started, 1)
    time.sleep(float(delay))
    os.kill(child, signal.SIGKILL)
    print(os.waitpid(child, 0)[1])
"""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_fifty_kills_change_nothing():
    study = {
        "model": "toy:Coin",
        "n": [1, 2, 3, 4, 5, 6],
        "estimators": ["flip", "bayes", {"use": "toy:shrink", "pull": [0.2, 0.5]}],
        "rtol": 0.03,
        "n_jobs": 1,
        "backend": "threading",
    }
    delays = [str(delay) for delay in stream("kills").uniform(0, 0.15, 50)]
    slow = repr(study | {"out": "killed", "pause": 0.01})
    killer = [sys.executable, "-W", "ignore", "-c", KILLER, slow, *delays]
    endings = subprocess.run(killer, capture_output=True, text=True, check=True).stdout.split()
    assert endings == [str(signal.SIGKILL.value)] * 50
    assert simlab.load("killed").pending["reps"].any()

    simlab.run(**study, out="killed")
    simlab.run(**study, out="calm")
    assert_same_tables("killed", "calm")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_keeps_the_work_and_leaves_no_worker(stop):
    arguments = ["model=toy:Coin", "pause=0.02", "reps=1e7", "n_jobs=2", "out=out"]
    process = psutil.Popen(
        [sys.executable, "-m", "simlab", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job would otherwise inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def replicates_stored():
        stored = any(Path("out/store").glob("v*"))
        return simlab.load("out").pending["reps"].sum() if stored else 0

    try:
        wait_until(replicates_stored)
        before, workers = replicates_stored(), process.children(recursive=True)
        process.send_signal(stop)
        said = process.communicate(timeout=60)[1]
    finally:
        process.poll() is None and process.kill()

    def gone(worker):
        return not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE

    assert len(workers) >= 2
    wait_until(lambda: all(map(gone, workers)), seconds=20)
    assert replicates_stored() >= before
    if stop != signal.SIGKILL:
        assert process.returncode == 128 + stop
        assert said.startswith("Stopped.")


@pytest.mark.slow
def test_a_killed_worker_costs_nothing_and_a_crashing_estimator_only_its_row(monkeypatch):
    monkeypatch.setattr("simlab.study.workers.workers.available_cores", lambda: 2)
    study = {"model": "toy:Coin", "reps": 64}
    simlab.run(**study, estimators=["flip", "toy:dies_once"], n_jobs=1, out="calm")
    Path("alive").touch()
    estimators = ["flip", "toy:dies_once", "toy:always_dies"]
    results = simlab.run(**study, estimators=estimators, out="out")
    assert not Path("alive").exists()
    assert results.failures["estimator"].tolist() == ["toy:always_dies"]
    assert_same_tables("out", "calm")


@pytest.mark.slow
def test_processes_write_to_one_folder_at_once():
    def start(*arguments):
        common = ["-m", "simlab", "model=toy:Coin", "reps=300", "pause=0.01", "n_jobs=1", "out=out"]
        return subprocess.Popen([sys.executable, *common, *arguments], stdout=subprocess.DEVNULL)

    processes = [start("n=[1,2,3]"), start("n=[3,4,5]"), start("n=[5,6,1]")]
    assert [process.wait() for process in processes] == [0, 0, 0]
    simlab.run(model="toy:Coin", reps=300, n=range(1, 7), n_jobs=1, out="alone")
    assert_same_tables("out", "alone")
