"""One study gives the same tables, bit for bit, wherever it runs."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from pathlib import Path

import joblib
import pytest

import simlab
from simlab.study.workers.work import Step
from simlab.study.workers.workers import Workers
from tests.support import assert_same_tables

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
MINE = """
import numpy as np

def thresholded(X, d, level=0.0):
    covariance = X.T @ X / len(X)
    return np.linalg.eigh(covariance * (abs(covariance) >= level))[1][:, -d:]

def claim(n):
    return 1 / n
"""
STUDY = [
    "spectrum=polynomial",
    "p=6",
    "d=2",
    "estimators=[pca,bayes,{use:mine:thresholded,level:[0,0.02]}]",
    "claims=[mine:claim]",
    "rtol=0.05",
]
SIZES = "20,40,80"


def require(available, reason):
    """Skip where a service cannot run, except in CI, which installs them all."""
    if not available:
        (pytest.fail if os.environ.get("SIMLAB_TEST_CLUSTERS") else pytest.skip)(reason)


@pytest.fixture
def study(command, workdir):
    """Runs the study with further arguments, after running it serially into `serial`."""
    (workdir / "mine.py").write_text(MINE)

    def run(*arguments):
        status, said = command(*STUDY, f"n=[{SIZES}]", *arguments)
        assert status == 0, said

    run("n_jobs=1", "out=serial")
    return run


@pytest.fixture
def slurm():
    """Runs a shell script beside a Slurm cluster that lives as long as the script does."""
    isolate = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
    programs = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
    require(all(map(shutil.which, programs)), "Slurm, munge or iproute2 is not installed")
    require(os.geteuid() == 0, "a private Slurm needs root")
    require(not subprocess.run([*isolate, "true"]).returncode, "namespaces are not allowed here")
    require(find_spec("submitit"), "the slurm extra is not installed")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def run(script, *arguments):
        cluster = [*isolate, "bash", Path(__file__).with_name("slurm.sh")]
        done = subprocess.run(
            [*cluster, "bash", "-ec", script, "script", *arguments],
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_two_workers(study, backend):
    study("n_jobs=2", f"backend={backend}", "out=out")
    assert_same_tables("out", "serial")


def test_three_shards(study):
    for shard in (2, 0, 1):
        study("n_jobs=1", f"shard={shard}", "shards=3", "out=out")
    assert_same_tables("out", "serial")


def test_dask(study):
    require(find_spec("distributed"), "the dask extra is not installed")
    from distributed import Client, LocalCluster

    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback) as cluster:
        study(f"scheduler={cluster.scheduler_address}", "out=out")
        with Client(cluster) as client:
            assert all(
                client.run(lambda: "simlab.study.workers.worker_process" in sys.modules).values()
            )
    assert_same_tables("out", "serial")


def test_joblibs_dask_backend(study):
    require(find_spec("distributed"), "the dask extra is not installed")
    from distributed import Client, LocalCluster

    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **on_loopback) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        study("out=out")
        assert all(
            client.run(lambda: "simlab.study.workers.worker_process" in sys.modules).values()
        )
        crashed = simlab.run(model="toy:Coin", reps=64, estimators=["flip", "toy:always_dies"])
    assert_same_tables("out", "serial")
    assert crashed.failures["estimator"].tolist() == ["toy:always_dies"]


class Plain(joblib.ParallelBackendBase):
    """A backend that gives its results only all together, as Ray's does."""

    calls = 0

    def effective_n_jobs(self, n_jobs):
        return 2

    def submit(self, func, callback=None):
        self.calls += 1
        return self.pool.apply_async(func, callback=callback)


def test_a_backend_that_simlab_does_not_know(study):
    backend = Plain()
    with ThreadPool(2) as backend.pool, joblib.parallel_config(backend=backend):
        study("out=out")
    assert backend.calls
    assert_same_tables("out", "serial")


@pytest.mark.parametrize(
    ("configured", "setting", "is_here"),
    [
        ("threading", "auto", True),
        ("sequential", "auto", True),
        ("loky", "auto", False),
        ("threading", "loky", False),
    ],
)
def test_joblibs_configuration_decides_unless_the_setting_does(configured, setting, is_here):
    with (
        joblib.parallel_config(backend=configured, n_jobs=2),
        Workers(None, setting, None, []) as workers,
    ):
        done = workers.run([Step(number, os.getpid) for number in range(4)], may_crash=True)
        assert [place == os.getpid() for _, place, _ in done] == [is_here] * 4


def test_slurm_job_array_and_hydras_launcher(slurm, study):
    script = f"""
    sbatch --array=0-2 {ROOT}/examples/sweep.sbatch "$@" 'n=[{SIZES}]' out=array
    simlab -m hydra/launcher=submitit_slurm "$@" n={SIZES} out=launched
    while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done
    simlab-report array
    """
    slurm(script, *STUDY)
    assert len(list(Path("launched/launcher").rglob("*_result.pkl"))) == 3
    assert_same_tables("array", "serial")
    assert_same_tables("launched", "serial")
