"""The rows of `engineers.py` on a tone, whose rare outliers carry its risk near the threshold."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from periodogram import LEVELS, THETA, periodogram, script

import simlab


class Tone(simlab.Model):
    snr_db: float = 0

    period = 2 * np.pi

    def space(self):
        return simlab.Box([-np.pi, -np.pi], [np.pi, np.pi], periodic=True)

    def law(self, theta):
        signal = np.exp(1j * (theta[0] * np.arange(16) + theta[1]))
        return simlab.ComplexNormal(signal, 10 ** (-self.snr_db / 10))

    def target(self, theta):
        return theta[0]


def command(*words):
    """The CPU seconds of a whole command, with its workers."""
    before = sum(os.times()[2:4])
    subprocess.run(words, cwd=Path(__file__).parent, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def simlab_command(levels, estimator):
    with tempfile.TemporaryDirectory() as out:
        settings = [f"theta={[THETA]}", f"snr_db={list(levels)}", f"estimators=[{estimator}]"]
        settings += ["model=threshold:Tone", "rtol=0.01", "n_jobs=1", f"out={out}"]
        return command(Path(sys.executable).with_name("simlab"), *settings), simlab.load(out).risks


def outliers():
    """`mle` at 2 dB to 1%, against plain draws for the periodogram, which is nearly the same."""
    ours, risks = simlab_command([2], "mle")
    start, (risk, _, reps), row = time.process_time(), script(2), risks.iloc[0]
    remark = f"{row.risk:.4g} from {row.reps:,} replicates, the script's {risk:.4g} from {reps:,}"
    return ours, time.process_time() - start, remark


def sweep():
    """A periodogram as f(batch) at every level to 1%, as whole commands."""
    ours, risks = simlab_command(LEVELS, f"periodogram:{periodogram.__name__}")
    return ours, command(sys.executable, "periodogram.py"), f"{risks.reps.sum():,} replicates"
