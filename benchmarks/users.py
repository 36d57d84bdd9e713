"""Users' estimators against the script that they would write: `python benchmarks/users.py`.

The script draws only the spiked columns of U (or all of it, for a decaying spectrum), draws the
rows, calls the same function and scores it. simlab also runs PCA on every sample, for `diff`.

On one core, the targets for simlab's pace over the script's are 1.2, 1.2, 1, 6, 1.2, 1.2 and 1.5
for the rows of CASES in order, and 2 for the function of the covariance.
"""

import contextlib
import inspect
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg

import simlab
from simlab.base.threads import one_blas_thread
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.schedule import Schedule

DECAY = {"spectrum": "polynomial", "alpha": 0.7}
CASES = [
    {"height": 5, "d": 3, "p": 2000, "n": 200},
    {"height": 20, "d": 2, "p": 10_000, "n": 100},
    {"height": 5, "d": 3, "p": 500, "n": 300},
    DECAY | {"d": 5, "p": 1000, "n": 200},
    {"height": 5, "d": 3, "p": 100, "n": 2000},
    DECAY | {"d": 6, "p": 150, "n": 1500},
    DECAY | {"d": 3, "p": 20, "n": 200},
]
BUILT_IN = [{"p": 30, "n": 100}, CASES[5], DECAY | {"d": 10, "p": 500, "n": 5000}]
OTHER_SIZES = [
    {"height": 9, "d": 4, "p": 3500, "n": 60},
    DECAY | {"d": 2, "p": 1400, "n": 90},
    DECAY | {"d": 4, "p": 70, "n": 700},
]


def of_covariance(covariance, d):
    p = len(covariance)
    return scipy.linalg.eigh(covariance, subset_by_index=(p - d, p - 1), check_finite=False)[1]


def of_rows(X, d):
    if len(X) >= X.shape[1]:
        return of_covariance(X.T @ X, d)
    return X.T @ of_covariance(X @ X.T, d)


def script(model, reps, rng):
    """The losses, and the seconds spent in the function."""
    n, p, d, roots = model.n, model.p, model.d, model.spectrum.roots
    losses, inside = np.empty(reps), 0.0
    for at in range(reps):
        X = rng.standard_normal((n, p))
        if model.spectrum.above_bulk == d:
            U = np.linalg.qr(rng.standard_normal((p, d)))[0]
            X += (X @ U * (roots[:d] - 1)) @ U.T
        else:
            U = np.linalg.qr(rng.standard_normal((p, p)))[0]
            X = X @ (U * roots).T
        start = time.thread_time()
        basis = of_rows(X, d)
        inside += time.thread_time() - start
        losses[at] = 2 * (d - ((np.linalg.qr(basis)[0].T @ U[:, :d]) ** 2).sum())
    return losses, inside


def timed(action, clock=time.thread_time):
    """By default only this thread counts, since idle BLAS threads spin for a while."""
    start = clock()
    return action(), clock() - start


def per_replicate(cell, function=of_rows, seconds=0.8, rounds=5):
    """Milliseconds of the function, the script and `simlab.run`, the speed-ups, and peak MiB.

    simlab's time is the difference of a long and a short run. Each figure is the median of several
    rounds that take turns, so that the machine's drift affects all alike.
    """
    problem, rng = simlab.problem(**cell), np.random.default_rng(0)
    on_all_cores = partial(simlab.run, **cell, estimators=[function])
    on_one_core = partial(on_all_cores, backend="threading", n_jobs=1)
    # Chunks are computed whole, so these are numbers of replicates that end one.
    route = problem.simulation(Method("mine", code=UserCode.load(function))).route
    schedule = Schedule(route.first_chunk, route.largest_chunk)
    short = max(schedule.start(1), 2)
    on_one_core(reps=short)
    tracemalloc.start()
    on_one_core(reps=short)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    reps = max(int(seconds / (timed(lambda: script(problem.model, 4, rng))[1] / 4)), 4)
    long = schedule.start(schedule.count(max(reps, 200)) + 1)

    def pace(run, clock, long):
        first, second = (timed(partial(run, reps=count), clock)[1] for count in (short, long))
        return (second - first) / (long - short)

    def one_round():
        (_, inside), total = timed(lambda: script(problem.model, reps, rng))
        one = pace(on_one_core, time.process_time, long)
        both = pace(on_all_cores, time.perf_counter, 3 * long)
        theirs = total / reps
        return 1e3 * inside / reps, 1e3 * theirs, 1e3 * one, theirs / one, theirs / both

    return *np.median([one_round() for _ in range(rounds)], axis=0), peak / 2**20


def whole_wait(cell, rtol, estimator="mine:of_rows"):
    """Seconds to a precision: the script's, projected from a short run, and the whole command's."""
    model = simlab.problem(**cell).model
    (losses, _), seconds = timed(lambda: script(model, 40, np.random.default_rng(0)))
    variation = simlab.run(**cell, estimators=["pca"], reps=2000).losses("pca")
    projected = seconds / len(losses) * (variation.std() / variation.mean() / rtol) ** 2
    typed = [f"{key}={value}" for key, value in cell.items()]
    command = [sys.executable, "-m", "simlab", *typed, f"rtol={rtol}", f"estimators=[{estimator}]"]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        functions = "\n".join(map(inspect.getsource, (of_covariance, of_rows)))
        Path("mine.py").write_text(f"import scipy.linalg\n{functions}")
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        ours = time.perf_counter() - start
    return projected, ours, projected / ours


def show(cell, *figures):
    name = " ".join(f"{key}={value}" for key, value in cell.items() if key not in DECAY)
    print("|", " | ".join([name, *(f"{figure:.3g}" for figure in figures)]), "|", flush=True)


if __name__ == "__main__":
    with one_blas_thread():
        parts = sys.argv[1:] or ["replicate", "wait"]
        if "replicate" in parts:
            print(
                "| Problem | Function, ms | Script, ms | simlab, ms | One core | All cores | MiB |"
            )
            for cell in CASES + OTHER_SIZES:
                show(cell, *per_replicate(cell))
            show(CASES[5] | {"f": "covariance"}, *per_replicate(CASES[5], of_covariance))
        if "wait" in parts:
            print("| Problem | Script, s | Command, s | Ratio |")
            for cell in BUILT_IN:
                show(cell | {"estimator": "pca"}, *whole_wait(cell, 0.01, "pca"))
            for rtol in (0.01, 0.002):
                for cell in CASES[2], CASES[4], CASES[5], CASES[6]:
                    show(cell | {"rtol": rtol}, *whole_wait(cell, rtol))
