"""Missing entries, unequal noise and sparse spikes: `python benchmarks/incomplete.py`."""

import os
import subprocess
import sys
import tempfile
import time
import warnings

import pandas as pd
from sklearn.decomposition import FactorAnalysis
from threadpoolctl import threadpool_limits

import simlab
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.incomplete.observations.unequal_noise import ramp
from simlab.problems.eigenspace.sampling.data import Data

# The commands' settings, and the seconds within which each should finish on two cores.
TIMED = {
    "p=30 n=200 d=2 observed=0.5": 10,
    "p=30 n=200 spectrum.spikes=[8,5] observed=0.5": 10,
}
# Each size with its number of replicates.
SIZES = {"small": ({"p": 30, "n": 200}, 100), "large": ({"p": 500, "n": 2000}, 2)}
COMPETITORS = [
    ({"observed": 0.5}, ["pca", "ipw", "ppca", "prime_pca"]),
    ({"variances": ramp}, ["pca", "diagonal_deletion", "hetero_pca", "factor_analysis"]),
    ({"prior": "sparse", "support": 8}, ["pca", "truncated_power", "covariance_thresholding"]),
]


def timing_rows():
    """The whole command that finds a Bayes risk to 1%, once its kernels are compiled."""
    _command("p=4 n=10 observed=0.5 certify=false reps=2")
    return [
        {"problem": settings, "target": target} | _command(settings)
        for settings, target in TIMED.items()
    ]


def _command(settings):
    with tempfile.TemporaryDirectory() as out:
        arguments = [*settings.split(), "estimators=[bayes]", "n_jobs=2", f"out={out}"]
        started, used = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(
            [sys.executable, "-m", "simlab", *arguments], check=True, capture_output=True
        )
        times = {"seconds": time.perf_counter() - started, "cpu": sum(os.times()[2:4]) - used}
        return times | simlab.load(out).optimal.iloc[0][["risk", "se", "converged"]].to_dict()


def competitor_rows():
    """The CPU milliseconds of one fit on one core, apart from drawing the data."""
    for settings, names in COMPETITORS:
        for size, (shape, reps) in SIZES.items():
            problem = simlab.problem(spikes=[8, 5], **shape, **settings)
            data = Data(problem.model, Chunk("benchmark", reps), problem.model.prior)
            about = {"problem": next(iter(settings)), "size": size}
            for name in names:
                estimator = choices.estimator_for(Method(name), problem.loss, problem.known)
                yield about | {
                    "estimator": name,
                    "ms": _seconds(estimator.estimate, data) / reps * 1e3,
                }
            if "variances" in settings:
                seconds = _seconds(_scikit_learn, data)
                yield about | {"estimator": "FactorAnalysis", "ms": seconds / reps * 1e3}


def _scikit_learn(data):
    with warnings.catch_warnings(action="ignore"):
        return [FactorAnalysis(2).fit(sample) for sample in data.observed()]


def _seconds(fit, data):
    fit(data)  # This draws the data and loads the kernels.
    started = time.process_time()
    fit(data)
    return time.process_time() - started


if __name__ == "__main__":
    print(pd.DataFrame(timing_rows()).to_string(index=False, float_format="{:.3g}".format))
    with threadpool_limits(1):
        table = pd.DataFrame(competitor_rows())
    table = table.pivot_table("ms", ["problem", "estimator"], "size", sort=False)
    print(f"\nMilliseconds a fit\n{table.to_string(float_format='{:.3g}'.format)}")
