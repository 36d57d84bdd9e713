"""What a user has set in memory reaches the workers, or the study is refused."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.base.errors import BadInput

pytestmark = pytest.mark.usefixtures("workdir")

TUNED = """
SHIFT = 0
OPTIONS = {"shift": 0}
CALLS = [0]

def estimator(data, k=0):
    CALLS[0] += 1
    return data.mean(axis=0) + SHIFT + OPTIONS["shift"] + k
"""
INTERRUPTED_AT_START = """
import os, signal, sys
if "--process-name" in sys.orig_argv:  # Only loky's workers have it.
    os.kill(os.getpid(), signal.SIGINT)
"""


def shift(estimator, **settings):
    """The shift is so large that the risk is about its square."""
    study = {"model": "gaussian_mean", "n": [1, 2, 3], "reps": 16, "n_jobs": 2} | settings
    shifts = simlab.run(**study, estimators=[estimator]).risks["risk"] ** 0.5
    (only,) = set(shifts.round(-2))
    return only


@pytest.fixture
def tuned(monkeypatch, workdir):
    """The user's own import of a file that was saved before Python started."""
    Path("tuned.py").write_text(TUNED)
    os.utime("tuned.py", (1e9, 1e9))
    monkeypatch.syspath_prepend(workdir)
    sys.modules.pop("tuned", None)
    return importlib.import_module("tuned")


@pytest.mark.parametrize("where", [{}, {"n_jobs": 1}, {"backend": "threading"}])
def test_libraries_settings_hold_for_one_study(where):
    sklearn = pytest.importorskip("sklearn")

    def estimator(data):
        finite, raises = sklearn.get_config()["assume_finite"], np.geterr()["divide"] == "raise"
        return data.mean(axis=0) + 1000 * finite + 2000 * raises

    with sklearn.config_context(assume_finite=True), np.errstate(divide="raise"):
        assert shift(estimator, **where) == 3000
    assert shift(estimator, **where) == 0


def test_a_function_is_sent_as_it_is_in_memory(tuned):
    tuned.SHIFT = 1000
    assert shift(tuned.estimator) == 1000


def test_a_name_is_refused_while_its_constants_differ_in_memory(tuned):
    tuned.SHIFT = 1000
    with pytest.raises(BadInput, match=r"tuned\.SHIFT was changed to 1000"):
        shift("tuned:estimator")
    tuned.SHIFT = 0
    for _ in range(2):  # The code's own count of its calls is no constant.
        assert shift("tuned:estimator", backend="threading") == 0
    for module in (tuned, importlib.import_module("tuned")):
        module.OPTIONS["shift"] = 1000
        with pytest.raises(BadInput, match=r"tuned\.OPTIONS was changed"):
            shift("tuned:estimator")
        module.OPTIONS["shift"] = 0


def test_an_edit_is_not_taken_for_a_change_in_memory(tuned):
    for saved in (1000, 2000):
        Path("tuned.py").write_text(TUNED.replace("SHIFT = 0", f"SHIFT = {saved}"))
        assert shift("tuned:estimator", backend="threading") == saved


@pytest.mark.parametrize(
    ("at_import", "in_call"),
    [
        ("MODEL = None\nif MODEL is None: MODEL = object()", "pass"),
        ("STATE = {'seen': []}", "STATE['seen'].append(1)"),
        ("ORDER = [2, 1]", "ORDER.sort()"),
        ("import tuned\ntuned.SHIFT = 5", "pass"),
    ],
)
def test_what_the_files_change_themselves_is_not_refused(tuned, at_import, in_call):
    Path("busy.py").write_text(f"{at_import}\ndef f(data):\n    {in_call}\n    return 1000.0")
    os.utime("busy.py", (1e9, 1e9))
    sys.modules.pop("busy", None)
    importlib.invalidate_caches()
    if "tuned" not in at_import:
        importlib.import_module("busy")
    for _ in range(2):
        assert shift("busy:f", backend="threading", theta=0) == 1000


def test_a_power_reaches_an_estimator_as_a_number(tuned):
    assert shift({"use": "tuned:estimator", "k": "10^3"}, backend="threading") == 1000


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_workers_that_are_starting_leave_ctrl_c_to_their_parent(tuned, workdir, n_jobs):
    Path("sitecustomize.py").write_text(INTERRUPTED_AT_START)
    study = ["model=gaussian_mean", "estimators=[tuned:estimator]", "reps=4", f"n_jobs={n_jobs}"]
    done = subprocess.run(
        [sys.executable, "-m", "simlab", *study],
        env=os.environ | {"PYTHONPATH": str(workdir)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, "KeyboardInterrupt" in done.stderr) == (0, False), done.stderr
