"""Times for `model=svd` and the matrix targets: `python benchmarks/matrices.py`.

The target for the optimal risk to 1% is 10 s, as a whole command.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import scipy.linalg

import simlab
from simlab.base.threads import one_blas_thread
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk

OPTIMAL = [
    "model=svd spikes=[30,20,15] p=100 q=300",
    "model=svd spikes=[30,20,15] p=100 q=300 target=matrix",
    "spectrum=polynomial p=50 n=100 target=matrix",
    "spectrum=polynomial p=50 n=100 target=inverse",
    "spikes=[10,10,10,10,10,3,3,3,3,3] p=50 n=100 target=matrix",
]
TRUNCATED = {"model": "svd", "spikes": [90, 60, 45], "p": 500, "q": 2000}
COVARIANCES = [{"spectrum": "polynomial", "p": p, "n": 3 * p} for p in (20, 400)]
SIGNALS = [{"model": "svd", "spikes": [12, 9], "p": 12, "q": 30}, TRUNCATED]
COMPETITORS = [
    (COVARIANCES, "matrix", ["pca", "ledoit_wolf", "oas", "nonlinear_shrinkage"]),
    (COVARIANCES, "inverse", ["pca", "ledoit_wolf", "oas", "nonlinear_shrinkage"]),
    (SIGNALS, "leading", ["pca", "shrunk_svd"]),
    (SIGNALS, "matrix", ["pca", "truncated_svd", "hard_threshold", "optimal_shrinker"]),
]


def command_seconds(arguments):
    """The whole command's wait, and the processor time of all its workers."""
    with tempfile.TemporaryDirectory() as out:
        start, before = time.perf_counter(), sum(os.times()[2:4])
        command = [sys.executable, "-m", "simlab", *arguments.split(), f"out={out}"]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start, sum(os.times()[2:4]) - before


def script(spikes, p, q, reps, **_):
    """A good script: it leaves U and V at the identity, and finds only the leading eigenvectors."""
    rng, d, losses = np.random.default_rng(0), len(spikes), []
    for _ in range(reps):
        X = rng.standard_normal((p, q))
        X[range(d), range(d)] += spikes
        basis = scipy.linalg.eigh(X @ X.T, subset_by_index=(p - d, p - 1), check_finite=False)[1]
        losses.append(2 * (basis[d:] ** 2).sum())
    return np.array(losses)


def cpu_seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def truncated_svd(rtol):
    """Seconds to a precision: the script's, projected from a short run, then simlab's."""

    def run(**precision):
        return simlab.run(**TRUNCATED, estimators=["pca"], n_jobs=1, **precision)

    losses = run(reps=2000).losses("pca")
    each = cpu_seconds(lambda: script(**TRUNCATED, reps=20)) / 20
    projected = each * (losses.std() / losses.mean() / rtol) ** 2
    inside = cpu_seconds(lambda: run(rtol=rtol, backend="threading"))
    typed = " ".join(f"{key}={value}".replace(" ", "") for key, value in TRUNCATED.items())
    command = command_seconds(f"{typed} estimators=[pca] rtol={rtol}")[0]
    return projected, inside, projected / inside, command, projected / command


def replicate_milliseconds(cell, name):
    simulation = simlab.problem(**cell).simulation(Method(name))
    size = min(simulation.route.largest_chunk, 256)
    chunks = [Chunk(at, size) for at in range(2 if size > 4 else 4)]
    simulation.run(chunks.pop())
    seconds = cpu_seconds(lambda: [simulation.run(chunk) for chunk in chunks])
    return 1e3 * seconds / size / len(chunks)


def show(label, *figures):
    print("|", " | ".join([label, *(f"{figure:.3g}" for figure in figures)]), "|", flush=True)


if __name__ == "__main__":
    for arguments in OPTIMAL[::2]:
        command_seconds(f"{arguments} estimators=[pca,bayes] reps=2")  # Compiles the kernels.
    print("| The optimal risk to 1% | Command, s | Processor, s |")
    for arguments in OPTIMAL:
        show(arguments, *command_seconds(f"{arguments} estimators=[pca,bayes]"))
    with one_blas_thread():
        print("| Truncated SVD, 500×2,000 | Script, s | Python, s | Ratio | Command, s | Ratio |")
        for rtol in (1e-2, 3e-3, 1e-3, 3e-4):
            show(f"rtol={rtol}", *truncated_svd(rtol))
        print("| Estimator | Small, ms a replicate | Large, ms |")
        for cells, target, names in COMPETITORS:
            for name in names:
                times = [replicate_milliseconds(cell | {"target": target}, name) for cell in cells]
                show(f"{cells[0].get('model', 'pca')} {target}: {name}", *times)
