"""Missing entries, unequal noise and sparse spikes: `python benchmarks/incomplete.py`."""

import os
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import eigsh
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
    ({"observed": 0.5}, ["pca", "ipw", "ppca", "prime_pca", "soft_impute"]),
    (
        {"variances": ramp},
        ["pca", "diagonal_deletion", "hetero_pca", "deflated_hetero_pca", "factor_analysis"],
    ),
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


def script_rows():
    """CPU seconds a fit, beside the script that a user would write, on the same data."""
    signal = {"model": "svd", "target": "matrix", "spikes": [400, 300], "p": 100, "q": 150}
    cases = [
        ("prime_pca", _prime_script, {"spikes": [401, 401], "n": 2000, "p": 500, "observed": 0.05}),
        ("soft_impute", _imputing_script, signal | {"observed": 0.5}),
    ]
    for name, script, settings in cases:
        problem, reps = simlab.problem(**settings), 3
        data = Data(problem.model, Chunk("benchmark", reps), problem.model.prior)
        estimator = choices.estimator_for(Method(name), problem.loss, problem.known)
        ours = _seconds(estimator.estimate, data) / reps
        started = time.process_time()
        fits = np.array([script(sample, 2) for sample in data.observed()])
        theirs = (time.process_time() - started) / reps
        apart = np.linalg.norm(estimator.estimate(data).matrices().mT - fits) / np.linalg.norm(fits)
        yield {
            "estimator": name,
            "simlab": ours,
            "script": theirs,
            "ratio": theirs / ours,
            "fits differ by": apart,
        }


def _prime_script(X, d):
    """primePCA on scipy.sparse, with one step of the power method in place of each SVD."""
    rows, columns = np.nonzero(~np.isnan(X))
    values = sparse.csr_array((X[rows, columns], (rows, columns)), X.shape)
    seen = sparse.csr_array((np.ones(len(rows)), (rows, columns)), X.shape)
    pairwise = (values.T @ values).toarray() / (seen.T @ seen).toarray().clip(1)
    basis, counts, residuals = eigsh(pairwise, d, which="LA")[1], seen.sum(axis=1), values.copy()
    for _ in range(1000):
        grams = (seen @ (basis[:, :, None] * basis[:, None]).reshape(-1, d * d)).reshape(-1, d, d)
        good = (counts > d) & (np.linalg.eigvalsh(grams)[:, 0] >= counts / len(basis) / 100)
        scores = np.zeros((len(X), d))
        scores[good] = np.linalg.solve(grams[good], (values @ basis)[good, :, None])[:, :, 0]
        fitted = np.einsum("ij,ij->i", scores.take(rows, axis=0), basis.take(columns, axis=0))
        residuals.data = (values.data - fitted) * good[rows]
        last, basis = basis, np.linalg.qr(basis @ (scores.T @ scores) + residuals.T @ scores)[0]
        if d - np.sum((last.T @ basis) ** 2) < 1e-10:
            break
    return basis @ basis.T


def _imputing_script(X, d):
    """Fill the gaps from the truncated SVD, until that settles."""
    seen, fit = ~np.isnan(X), np.zeros_like(X)
    for _ in range(1000):
        left, values, right = np.linalg.svd(np.where(seen, X, fit), full_matrices=False)
        last, fit = fit, left[:, :d] * values[:d] @ right[:d]
        if np.linalg.norm(fit - last) < 1e-4 * values[0]:
            break
    return fit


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
        table, scripts = pd.DataFrame(competitor_rows()), pd.DataFrame(script_rows())
    table = table.pivot_table("ms", ["problem", "estimator"], "size", sort=False)
    print(f"\nMilliseconds a fit\n{table.to_string(float_format='{:.3g}'.format)}")
    print(f"\nSeconds a fit\n{scripts.to_string(index=False, float_format='{:.3g}'.format)}")
