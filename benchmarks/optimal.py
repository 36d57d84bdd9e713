"""The speed of the optimal risk and of its sampler: `python benchmarks/optimal.py`."""

import itertools
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import simlab
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.posterior.bracket import Bracket
from simlab.problems.eigenspace.posterior.rules import PosteriorMean
from simlab.problems.eigenspace.posterior.samplers import dense_sampler

# The command's settings, and the seconds within which it should finish on two cores.
TIMED = {
    "spectrum=polynomial spectrum.alpha=1 p=100 d=10 n=1000": 10,
    "spectrum=spiked spectrum.height=2 p=500 d=1 n=1000": 20,
}
TARGET_RATIO = 10
SPECTRA = {
    "λ_j = j⁻², d=5": {"spectrum": "polynomial", "alpha": 1, "d": 5},
    "λ_j = e⁻ʲ, d=3": {"spectrum": "exponential", "alpha": 1, "d": 3},
    "two spikes of 3": {"spectrum": "spiked", "height": 3, "d": 2},
}
SWEEPS = 16


def timing_rows():
    """The whole command that finds a minimax risk to 1%, once its kernels are compiled."""
    rows = []
    for settings, target in TIMED.items():
        _run_command(settings, "reps=2")
        rows.append({"problem": settings, "target": target} | _run_command(settings, "rtol=0.01"))
    return rows


def _run_command(settings, precision):
    with tempfile.TemporaryDirectory() as out:
        command = [*settings.split(), "estimators=[bayes]", precision, "n_jobs=2", f"out={out}"]
        started, used = time.perf_counter(), _children_seconds()
        subprocess.run([sys.executable, "-m", "simlab", *command], check=True, capture_output=True)
        times = {"seconds": time.perf_counter() - started, "cpu": _children_seconds() - used}
        optimal = pd.read_parquet(f"{out}/optimal.parquet").iloc[0]
    return times | optimal[["risk", "se", "converged"]].to_dict()


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sampler_rows(dimensions=(10, 20, 50)):
    """Effective draws per CPU second, here and from a vectorised NumPy Givens sampler.

    An average is worth as many independent draws as would estimate the posterior mean equally
    well. Its error is found from two independent chains on each data set, with n = 10p.
    """
    with threadpool_limits(1):
        return [
            {"spectrum": name, "p": p} | _compare(simlab.problem(**settings, p=p, n=10 * p).loss)
            for (name, settings), p in itertools.product(SPECTRA.items(), dimensions)
        ]


def _compare(loss):
    model = loss.model
    rule, chunk = PosteriorMean(loss), Chunk("sampler benchmark", 10_000 // model.p)
    sampler, sample = dense_sampler(model, rule.weights), draws.decomposition(model, chunk)
    coefficient = Bracket(rule, sampler).tune(Pilot("benchmark"), 128, SWEEPS)["coefficient"]

    started = time.process_time()
    chains = sampler.from_truth(chunk, SWEEPS), sampler.from_data(chunk, SWEEPS)
    seconds = time.process_time() - started
    first, second = (chain.corrected(coefficient) for chain in chains)
    truth = sampler.offsets(sampler.truths(chunk))
    variance = np.sum((truth - first) * (truth - second))
    ours = 2 * chunk.size * variance / (np.sum((first - second) ** 2) / 2) / seconds

    rng, guesses = chunk.rng("numpy"), np.broadcast_to(np.eye(model.p), sample.vectors.shape)
    started = time.process_time()
    first = numpy_givens(model, sample.values, sample.vectors, 0, rng)
    second = numpy_givens(model, sample.values, guesses, SWEEPS // 4, rng)
    seconds = time.process_time() - started
    theirs = 2 * chunk.size * variance / (np.sum((first - second) ** 2) / 2) / seconds
    return {"ours": ours, "numpy": theirs, "ratio": ours / theirs}


def numpy_givens(model, values, starts, burn_in, rng):
    """The mean weights Σ_{i∈I} V_ki² of Gibbs chains, all chains at once, skipping tied pairs."""
    betas = -0.5 / model.spectrum.eigenvalues
    pairs = [(i, j) for i, j in itertools.combinations(range(model.p), 2) if betas[i] != betas[j]]
    columns, values = starts.transpose(1, 2, 0).copy(), values.T.copy()
    total = np.zeros_like(values)
    for sweep in range(burn_in + SWEEPS):
        for i, j in pairs:
            x, y, gap = columns[i], columns[j], betas[i] - betas[j]
            weighted = values * x
            a = np.einsum("kc,kc->c", weighted, x) - np.einsum("kc,kc,kc->c", values, y, y)
            a, b = gap * a / 2, gap * np.einsum("kc,kc->c", weighted, y)
            angle = rng.vonmises(np.arctan2(b, a), np.hypot(a, b)) / 2
            c, s = np.cos(angle), np.sin(angle)
            columns[i], columns[j] = c * x + s * y, c * y - s * x
        if sweep >= burn_in:
            total += (columns[model.indices] ** 2).sum(axis=0)
    return total.T / SWEEPS


if __name__ == "__main__":
    print(pd.DataFrame(timing_rows()).to_string(index=False, float_format="{:.3g}".format))
    print(f"\nEffective draws per second (target: {TARGET_RATIO} times NumPy)")
    print(pd.DataFrame(sampler_rows()).to_string(index=False, float_format="{:,.0f}".format))
