"""Hydra's launchers, through submitit's local executor, and the signal of pre-emption."""

import os
import signal
from pathlib import Path

import pandas as pd
import pytest

import simlab

pytestmark = pytest.mark.slow

COIN = ("model=toy:Coin", "n_jobs=1", "reps=50")
CONFIG = """
defaults:
  - config
  - override hydra/launcher: submitit_local
  - _self_
hydra:
  launcher:
    timeout_min: 5
out: results/${now:%H-%M-%S}
"""


def test_a_launcher_in_a_config_file_runs_the_jobs(command, workdir):
    pytest.importorskip("submitit")
    (workdir / "conf").mkdir()
    (workdir / "conf/cl.yaml").write_text(CONFIG)
    status, said = command("--config-dir", "conf", "--config-name", "cl", "-m", *COIN, "n=1,2")
    assert status == 0, said
    (out,) = Path("results").iterdir()
    assert sorted(pd.read_parquet(out / "risks.parquet")["n"]) == [1, 2]
    assert len(list(out.rglob("*_result.pkl"))) == 2


@pytest.mark.parametrize("estimators", ["[flip]", "[]"])
def test_a_launcher_whose_nodes_compute_something_else_fails(command, estimators):
    pytest.importorskip("submitit")
    differs = "n=${oc.decode:${oc.env:SUBMITIT_LOCAL_NTASKS,7}}"  # Only the nodes have it, as 1.
    launched = ("-m", "hydra/launcher=submitit_local", *COIN, f"estimators={estimators}", differs)
    status, said = command(*launched)
    assert status == 1
    assert "unfinished" in said


@pytest.mark.parametrize("backend", ["auto", "threading"])
@pytest.mark.parametrize("raised", [SystemExit, RuntimeError])
def test_preemption_is_not_blamed_on_the_estimator(workdir, backend, raised):
    """submitit's handler exits after it has requeued a job, and raises after a time-out."""
    parent = os.getpid()

    def handler(*_):
        raise raised("from the launcher")

    def signalled(data):
        # Slurm signals every process of the job, once.
        if not (sent := workdir / "sent").exists():
            sent.touch()
            for process in {parent, os.getpid()}:
                os.kill(process, signal.SIGUSR2)
        return 0.0

    study = {"model": "gaussian_mean", "estimators": [signalled], "n_jobs": 1, "out": "out"}
    previous = signal.signal(signal.SIGUSR2, handler)
    try:
        with pytest.raises(raised, match="from the launcher"):
            simlab.run(**study, backend=backend, reps=2)
        assert signal.getsignal(signal.SIGUSR2) is handler
    finally:
        signal.signal(signal.SIGUSR2, previous)
    assert simlab.load("out").failures.empty
