"""Worker processes, the limits of a job, and the cache of kernels."""

import os
import resource
import subprocess
import sys
import threading
import time
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

from simlab.base import limits
from simlab.study.workers.backends import Loky
from simlab.study.workers.work import DIED, TOO_LATE, Step
from simlab.study.workers.workers import Workers

EXITS = """
import os, sys

def estimator(data):
    os._exit(0)

def polite_claim(n):
    sys.exit(0)
"""


def results(function, steps=4, n_jobs=2, **needs):
    with Workers(n_jobs, "auto", None, []) as workers:
        done = workers.run([Step(number, function) for number in range(steps)], **needs)
        return {step.owner: value for step, value, _ in done}


def simlab_command(*arguments, **options):
    started = [sys.executable, "-m", "simlab", *arguments]
    return subprocess.run(started, capture_output=True, text=True, **options)


def test_users_code_runs_in_workers_that_serve_the_next_study_too():
    first, second = (results(os.getpid, n_jobs=1, may_crash=True) for _ in range(2))
    assert sorted(first) == [0, 1, 2, 3]
    assert first == second
    assert os.getpid() not in first.values()


@pytest.fixture
def cheap_processes(monkeypatch):
    monkeypatch.setattr(Loky, "is_warm", lambda: True)


@pytest.mark.slow
def test_work_that_proves_slow_moves_to_processes(cheap_processes):
    steps = [Step(number, lambda: time.sleep(0.02) or os.getpid(), 0.002) for number in range(100)]
    with Workers(2, "auto", None, []) as workers:
        places = [place for _, place, _ in workers.run(steps)]
    assert len(places) == 100
    assert places[0] == os.getpid() != places[-1]


def test_work_that_proves_quick_stays_here(cheap_processes):
    steps = [Step(number, os.getpid, 0.01) for number in range(100)]
    with Workers(2, "auto", None, []) as workers:
        assert {place for _, place, _ in workers.run(steps)} == {os.getpid()}


def test_short_work_stays_here_and_large_work_gets_fewer_workers():
    assert set(results(os.getpid).values()) == {os.getpid()}
    large = 0.6 * limits.memory_budget()

    def interval():
        start = time.time()
        time.sleep(0.1)
        return start, time.time()

    intervals = sorted(results(interval, may_crash=True, memory=large).values())
    assert all(end <= start for (_, end), (start, _) in pairwise(intervals))


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_worker_that_exits_has_died(n_jobs):
    assert results(lambda: os._exit(0), steps=1, n_jobs=n_jobs, may_crash=True) == {0: DIED}


def test_a_step_that_asks_to_exit_has_failed():
    assert results(lambda: sys.exit(0), steps=1, may_crash=True)[0].reason == "SystemExit: 0"


def test_queued_batches_do_not_each_wait_out_a_hang():
    steps = [Step("row", lambda: time.sleep(60), 1.0, time_limit=0.5)] * 8
    with Workers(2, "auto", None, []) as workers:
        done = list(workers.run(steps, may_crash=True))
    assert [value for _, value, _ in done] == [TOO_LATE] * 8
    assert sum(seconds >= 0.5 for *_, seconds in done) <= 2


@pytest.mark.slow
def test_built_in_work_that_killed_a_worker_is_not_tried_in_this_process(cheap_processes):
    here = os.getpid()
    steps = [Step(number, lambda: os.getpid() == here or os._exit(1), 5.0) for number in range(2)]
    with Workers(2, "auto", None, []) as workers:
        assert [value for _, value, _ in workers.run(steps)] == [DIED, DIED]


@pytest.mark.slow
@pytest.mark.parametrize(
    "argument",
    [
        "estimators=[sample_mean,exits:estimator]",
        "claims=[exits:polite_claim]",
    ],
)
def test_an_exit_in_users_code_is_no_success(workdir, argument):
    (workdir / "exits.py").write_text(EXITS)
    done = simlab_command("model=gaussian_mean", "n_jobs=1", "reps=50", argument)
    assert done.returncode in (1, 2), done.stderr
    if "estimators" in argument:
        assert pd.read_parquet("results/default/risks.parquet")["estimator"].tolist() == [
            "sample_mean"
        ]


@pytest.mark.parametrize(
    ("job", "gibibytes"),
    [
        ({"MEM_PER_CPU": 2048, "CPUS_ON_NODE": 16}, 32),
        ({"MEM_PER_CPU": 2048, "CPUS_ON_NODE": 16, "CPUS_PER_TASK": 4}, 8),
        ({"MEM_PER_CPU": 2048, "CPUS_ON_NODE": 16, "STEP_NUM_TASKS": 16}, 2),
        ({"MEM_PER_NODE": 4096, "CPUS_ON_NODE": 16}, 4),
    ],
)
def test_the_memory_of_a_slurm_job(monkeypatch, job, gibibytes):
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    machine = limits.memory_budget.__wrapped__()
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert limits.memory_budget.__wrapped__() == min(machine, 0.75 * gibibytes * 2**30)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_work_past_a_ulimit_is_refused(workdir):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))

    done = simlab_command("spectrum=polynomial", "p=1e8", preexec_fn=limit)
    assert done.returncode == 2
    assert "GiB" in done.stderr


@pytest.mark.slow
def test_dask_waits_for_workers_runs_users_code_apart_and_keeps_the_time_limit(workdir):
    distributed = pytest.importorskip("distributed")
    import simlab

    def hangs(data):
        Path(f"pid-{os.getpid()}").touch()
        time.sleep(60)

    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, threads_per_worker=2, **on_loopback) as cluster:
        threading.Timer(1, cluster.scale, [1]).start()
        study = {"model": "gaussian_mean", "n": [1, 2], "estimators": [hangs], "time_limit": 3}
        failures = simlab.run(**study, scheduler=cluster.scheduler_address).failures
    assert failures["reason"].str.contains("time_limit").tolist() == [True, True]
    assert len(list(workdir.glob("pid-*"))) == 2
