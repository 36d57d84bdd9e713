"""A reduced size of every experiment passes every one of its checks."""

import os
import runpy

import pandas as pd
import pytest

import simlab.report
from simlab.base.catalogue import experiment_files, read_experiment

REDUCED = {
    "asymptotic_efficiency": "p=4 d=2 n=[1e4]",
    "beyond_n": "d=[2,12] p=20",
    "classical_minimax": (
        "cells=[{model:simlab.experiments.models:Proportion,n:[3,1000]},"
        "{model:simlab.experiments.models:Shares,n:3},"
        "{model:simlab.experiments.models:Difference,each:3},"
        "{model:simlab.experiments.models:BoundedMean,reach:1}]"
    ),
    "competitors": "cells=[{df:[inf,3],n:100},{n:16}] estimators=[pca,shrunk_pca,tyler,bayes]",
    "corollary1": "d=1 p=400 gamma=[0.05,0.5,4]",
    "corollary2": "gamma=[0.03,3]",
    "corollary3_exponential": "d=[2,8] n=[1000,1e4]",
    "corollary3_polynomial": "d=[2,4,12] n=[16,65536]",
    "covariance": "p=[10,80] target=matrix rtol=0.02",
    "denoising": "strength=[0.1,1.5] rtol=0.015",
    "density": "n=[300,3000]",
    "errata": "max_reps=20000",
    "functional": "n=[10,1e6]",
    "is_pca_minimax": "n=3 rtol=0.008",
    "le_cam_fano": "n=[256,4096]",
    "missing_entries": "observed=0.35 rtol=0.04 estimators=[pca,ipw,ppca,bayes]",
    "posterior_cramer_rao": "n=[1,1000]",
    "prior_concentration": "h=[0.2,2]",
    "sharp_constant": "gamma=[0.1,0.5]",
    "sparse_spikes": "n=2000 rtol=0.04 estimators=[pca,truncated_power,bayes]",
    "svd": "strength=[1.5,3] rtol=0.015",
    "theorem1_constant": "n=[2,12,1000] rtol=0.02",
    "theorem2": "h=[10,1000] n=[20,500]",
    "threshold": "snr_db=[-10,-4,8]",
    "unequal_noise": "rtol=0.04",
}
# The one check whose cells an override removes.
LEFT_OUT = {"le_cam_fano": 1}


def test_every_experiment_has_a_reduced_size_a_title_and_a_claim():
    assert set(experiment_files()) == set(REDUCED)
    for path in experiment_files().values():
        experiment = read_experiment(path)
        assert len(experiment["title"]) < 60
        assert experiment["claim"].endswith(".")


@pytest.mark.slow
@pytest.mark.parametrize("name", REDUCED)
def test_experiment(name, command, monkeypatch):
    conclusions = []

    def keep(results, folder, conclusion):
        conclusions.append(conclusion)
        return results.out

    # Drawing would take longer than the simulations, and the last test does it.
    monkeypatch.setattr(simlab.report, "write_report", keep)
    status, said = command(f"experiment={name}", "n_jobs=1", *REDUCED[name].split())
    assert status == 0, said
    outcomes = conclusions[0].checks["outcome"]
    assert (outcomes != "passed").sum() == LEFT_OUT.get(name, 0) < len(outcomes), said


@pytest.mark.slow
def test_a_wrong_constant_in_the_code_fails_a_check(command, monkeypatch):
    from simlab.groups import TracePrior

    exact = TracePrior.mean_trace.fget
    monkeypatch.setattr(TracePrior, "mean_trace", property(lambda prior: 0.99 * exact(prior)))
    status, said = command(
        "experiment=prior_concentration", "n_jobs=1", "backend=threading", "p=20", "h=2"
    )
    assert status == 1
    assert "failed: Draws from the prior agree" in said


@pytest.mark.slow
def test_publishing_keeps_three_files_and_rewrites_only_what_has_changed(tmp_path):
    name = "posterior_cramer_rao"
    script = runpy.run_path(str(experiment_files()[name].with_name("publish.py")))
    section = script["publish"](name, tmp_path)
    assert f"({name}/figures/check.png)" in section
    folder = tmp_path / name
    kept = {path.name: path for path in folder.rglob("*.*")}
    assert set(kept) == {"checks.csv", "summary.csv", "check.png"}
    assert set(pd.read_csv(folder / "tables/checks.csv")["outcome"]) == {"passed"}
    files = [path.read_bytes() for path in folder.rglob("*.*")]
    assert sum(map(len, files)) < 100_000
    for place in (tmp_path.parents[-2], simlab.report.__path__[0]):
        assert not any(f"{place}/".encode() in content for content in files)

    kept["checks.csv"].write_text("outdated")
    for path in kept.values():
        os.utime(path, (0, 0))
    assert script["publish"](name, tmp_path) == section
    assert [file for file, path in kept.items() if path.stat().st_mtime] == ["checks.csv"]
    assert [path.read_bytes() for path in kept.values()] == files
