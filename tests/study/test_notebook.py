"""What a run says in a real Jupyter kernel."""

import re
import sys

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

import simlab

SETUP = """
import time
import simlab

def slow(X):
    time.sleep(0.001)
    return X.mean()

def broken(X):
    raise ArithmeticError("no answer")

settings = dict(model="gaussian_mean", n=4, n_jobs=2)
"""


@pytest.fixture
def kernel(workdir, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(workdir))
    # Without folders to search, the kernel is this very Python's.
    specs = KernelSpecManager(kernel_dirs=[])
    manager = KernelManager(
        kernel_spec_manager=specs, transport="tcp" if sys.platform == "win32" else "ipc"
    )
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=120)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel()


def cell(kernel, code, interrupt_at=None):
    """All that the cell shows. It is interrupted once that matches `interrupt_at`."""
    manager, client = kernel
    shown = ""

    def show(message):
        nonlocal shown, interrupt_at
        content = message["content"]
        shown += content.get("text", "") + content.get("data", {}).get("text/plain", "")
        shown += "\n".join(content.get("traceback", ()))
        if interrupt_at and re.search(interrupt_at, shown):
            interrupt_at = None
            manager.interrupt_kernel()

    client.execute_interactive(code, output_hook=show, timeout=240, stop_on_error=False)
    return shown


@pytest.mark.slow
def test_a_run_a_failure_and_an_interruption(kernel):
    assert cell(kernel, SETUP) == ""

    shown = cell(kernel, "simlab.run(**settings, estimators=[slow], reps=3000)")
    assert re.search(r"risks: +\d+%", shown)
    assert re.search(r"slow +0\.2\d", shown)
    assert "%" not in cell(kernel, "simlab.run(**settings, reps=30, progress=False)")

    shown = cell(kernel, "results = simlab.run(**settings, estimators=[broken], reps=30)")
    assert re.search(r"StudyWarning: Failed: broken: .*no answer", shown)

    long_run = "simlab.run(**settings, estimators=[slow], reps=200_000)"
    shown = cell(kernel, long_run, interrupt_at=r"risks: +[1-9]\d*%")
    assert re.search(r"risks so far:\s+label +risk +se +partial\s+0 +slow +0\.2\d+ .* True", shown)
    assert cell(kernel, "import sys; len(sys.last_value.results.risks)") == "0"
    assert re.search(
        r"slow +0\.", cell(kernel, "simlab.run(**settings, estimators=[slow], reps=9)")
    )


def test_help_lists_the_keys():
    listed = re.findall(r"^ +(\w+)\b", simlab.run.__doc__, re.MULTILINE)
    assert {"estimators", "rtol", "reps", "seed", "out", "n_jobs", "p", "observed"} <= set(listed)
