"""Identities, seeds and shards follow from what the user wrote, on any processor."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

import simlab
from simlab.base.digest import digest

pytestmark = pytest.mark.usefixtures("workdir")

OPTIONAL_FEATURES = [name for name in __cpu_dispatch__ if __cpu_features__[name]]
STUDY = """
import sys
import simlab
from simlab.study.study import Study

axis = {"from": 0.3, "to": 1.7, "points": 4}
cells = [
    {"spectrum": ["polynomial", "exponential"], "alpha": axis, "p": 9, "estimators": ["pca"]},
    {"spectrum": "polynomial", "alpha": 0.7, "p": "inf", "estimators": ["pca"]},
    {"model": "functional", "alpha": axis},
    {"model": "gaussian_mean", "radius": axis, "estimators": ["sample_mean"]},
    {"model": ["density", "regression"], "smoothness": 1.3, "n": 50},
    {"model": "conjugate"},
]
rows = Study([{"cells": cells}]).rows
keys = "draws", "min_reps", "seconds"
plans = [[row.key, *(row.record["plan"][key] for key in keys)] for row in rows]
print(plans)
simlab.run(cells=cells[:1], reps=32, n_jobs=1, out="mixed", shard=int(sys.argv[1]), shards=2)
"""


@pytest.mark.slow
@pytest.mark.skipif(not OPTIONAL_FEATURES, reason="NumPy has one set of loops on this processor")
def test_two_kinds_of_processor_make_one_study():
    def shard(number, disabled):
        environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(disabled)}
        command = [sys.executable, "-c", STUDY, str(number)]
        return subprocess.run(command, env=environment, capture_output=True, check=True).stdout

    assert shard(0, []) == shard(1, OPTIONAL_FEATURES)
    mixed = simlab.load("mixed")
    assert mixed.status.complete
    (settings,) = mixed.runs[0]["settings"]
    alone = simlab.run(cells=settings["cells"], reps=32, n_jobs=1)
    assert len(alone.risks) == 8
    columns = ["cell", "risk", "se"]
    pd.testing.assert_frame_equal(mixed.risks[columns], alone.risks[columns], rtol=1e-9)


def test_no_identity_rests_on_the_last_bit_of_exp_or_log(monkeypatch):
    """As on a processor that rounds differently, which this machine may not be able to imitate."""
    planning = STUDY.partition("print")[0]
    exec(planning, before := {})
    for name in ("exp", "log", "log1p", "expm1", "power", "geomspace"):
        exact = getattr(np, name)
        monkeypatch.setattr(np, name, lambda *a, f=exact, **k: f(*a, **k) * (1 + 2**-51))
    exec(planning, after := {})
    assert before["plans"] == after["plans"]


def test_a_number_counts_by_its_value():
    assert digest([2, 1e18, -0.0], np.arange(3)) == digest([2.0, 10**18, 0], np.arange(3.0))
    assert len({digest(value) for value in (1, True, "1", 1 + 2**-52, [1])}) == 5


@pytest.mark.parametrize(
    "spellings",
    [
        ({"height": 2, "d": 1}, {"spikes": [2.0]}),
        ({"n": 100}, {"n": 1e2}),
        ({"spectrum": "polynomial", "alpha": 1}, {"spectrum": "polynomial", "alpha": 1.0}),
        tuple({"estimators": [{"use": "oja", "rate": rate}]} for rate in (2, 2.0)),
    ],
)
def test_two_spellings_are_one_row(spellings):
    common = {"p": 4, "estimators": ["pca"], "reps": 8, "n_jobs": 1, "out": "out"}
    assert [simlab.run(**common | settings).reused for settings in spellings] == [0, 1]
    assert len(simlab.load("out").risks) == 1
