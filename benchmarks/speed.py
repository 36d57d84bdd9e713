"""How much sooner PCA's risk reaches a given precision: `python benchmarks/speed.py`.

The measure is CPU seconds × variance, against the best of three NumPy scripts timed in the same
run on one thread. simlab's seconds cover a whole warm `simlab.run` of about a second: planning,
bounds, the pilot, the simulation and the tables.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.stats
import sklearn.decomposition
import trace_prior

import simlab
from simlab.base.threads import one_blas_thread
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk

SQUARES = {"spectrum": "polynomial", "alpha": 1, "d": 10}
CASES = [
    ("One spike of 3, p=1000, n=2000", 1000, {"height": 3, "p": 1000, "n": 2000}),
    ("Five spikes of 4, p=500, n=1000", 50, {"height": 4, "d": 5, "p": 500, "n": 1000}),
    ("Denoising, one spike of 64, p=1000", 1000, {"model": "denoising", "height": 64, "p": 1000}),
    ("j⁻², p=200, d=10, n=1e4", 200, SQUARES | {"p": 200, "n": 10_000}),
    ("j⁻², p=200, d=10, n=1000", 25, SQUARES | {"p": 200, "n": 1000}),
    ("e⁻ʲ, p=20, d=3, n=200", 50, {"spectrum": "exponential", "p": 20, "d": 3, "n": 200}),
    ("j⁻², p=50, d=10, n=60", 3, SQUARES | {"p": 50, "n": 60}),
]
MILLION = {"p": 10**6, "n": 10**6}
# With n = p the phase transition is at a height of 2, and for denoising at √p.
REPLICATES = [
    *((f"p=1e6, one spike of {h}", MILLION | {"height": h}) for h in (1.1, 2, 2.05, 10)),
    ("p=1e6, five spikes of 2", MILLION | {"height": 2, "d": 5}),
    ("p=1e6, denoising, one spike of 1000", {"model": "denoising", "p": 10**6, "height": 1000}),
    *((f"j⁻², p=50, d=10, n={n:.0e}", SQUARES | {"p": 50, "n": n}) for n in (1e2, 1e6, 1e12, 1e18)),
]


def sampled_rows(model, rng):
    rows = rng.standard_normal((model.n, model.p)) * model.spectrum.roots
    return [sklearn.decomposition.PCA(model.d).fit(rows).components_.T]


def partial_eigh(model, rng):
    leading = (model.p - model.d, model.p - 1)
    matrices = _matrices(model, rng)
    return [scipy.linalg.eigh(matrix, subset_by_index=leading)[1] for matrix in matrices]


def batched_eigh(model, rng):
    return np.linalg.eigh(_matrices(model, rng))[1][:, :, -model.d :]


def _matrices(model, rng):
    size, diagonal = max(200_000 // model.p**2, 1), np.diag(model.spectrum.eigenvalues)
    if not model.observation.symmetric:
        return scipy.stats.wishart.rvs(model.n, diagonal, size, rng).reshape(size, *diagonal.shape)
    gaussian = rng.standard_normal((size, model.p, model.p))
    return diagonal + model.observation.sigma * (gaussian + gaussian.mT) / np.sqrt(2)


def baseline(model, seconds):
    """The quickest script's name, and its seconds a replicate in its quickest batch."""
    rng, costs = np.random.default_rng(0), {}
    scripts = [partial_eigh, batched_eigh] + [sampled_rows] * (not model.observation.symmetric)
    for script in scripts:
        batches, deadline = [], time.process_time() + seconds / 3
        while len(batches) < 3 or time.process_time() < deadline:
            start = time.process_time()
            losses = 2 * (np.asarray(script(model, rng))[:, model.d :] ** 2).sum(axis=(1, 2))
            batches.append((time.process_time() - start) / len(losses))
        costs[script.__name__] = min(batches)
    return min(costs.items(), key=lambda item: item[1])


def replicate_seconds(settings, size=64):
    """The cost of one plain replicate, once compiled."""
    simulation = simlab.problem(**settings).simulation(Method("pca"))
    size = min(size, simulation.route.largest_chunk)
    simulation.run(Chunk("warm", size))
    start = time.process_time()
    simulation.run(Chunk("timed", size))
    return (time.process_time() - start) / size


def speed_rows(seconds=1.0):
    """A row for each case. The scripts' losses have the law, and so the variance, of simlab's."""
    rows = []
    for case, target, settings in CASES:
        script, cost = baseline(simlab.problem(**settings).model, seconds)
        request = settings | {"estimators": ["pca"], "n_jobs": 1, "out": None}
        request["reps"] = int(seconds / replicate_seconds(settings, 1024))
        tracemalloc.start()
        _ = simlab.run(**request, seed=1).risks
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

        start = time.process_time()
        results = simlab.run(**request)
        risk = results.risks.iloc[0]
        spent, variance = time.process_time() - start, results.losses("pca").var()
        rows.append(
            {
                "case": case,
                "route": risk.route,
                "baseline": script,
                "per_replicate": cost * risk.reps / spent,
                "variance": variance / risk.reps / risk.se**2,
                "ratio": cost * variance / (spent * risk.se**2),
                "target": target,
                "peak_mb": peak / 2**20,
            }
        )
    return rows


def replicate_rows():
    """Milliseconds a replicate, at p=1e6 (target: under 5) and as n grows."""
    return [{"case": case, "ms": 1e3 * replicate_seconds(cell)} for case, cell in REPLICATES]


if __name__ == "__main__":
    with one_blas_thread():
        print(pd.DataFrame(speed_rows()).to_string(index=False, float_format="{:,.1f}".format))
        print(f"\nA trace-prior draw, in Haar draws (target: at most {trace_prior.TARGET})")
        print(", ".join(f"p={p}: {ratio:.2f}" for p, ratio in trace_prior.draw_ratios().items()))
        print("\n" + pd.DataFrame(replicate_rows()).round(3).to_string(index=False))
