"""The optimal risk: its speed, and how near the bounds come. `python benchmarks/optimal.py`."""

import itertools
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import simlab
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.optimal.bracket import Bracket
from simlab.problems.eigenspace.optimal.rules import PosteriorMean
from simlab.problems.eigenspace.optimal.samplers.rotations import dense_sampler
from simlab.problems.eigenspace.sampling import draws

SQUARES = {"spectrum": "polynomial", "alpha": 1}
GEOMETRIC = {"spectrum": "exponential", "alpha": 1, "p": 12}
# The settings, and the CPU seconds within which the optimal risk should be found to 1%.
TIMED = [
    (SQUARES | {"p": 500, "d": 10, "n": 1000}, 3),
    ({"height": 3, "p": 1000, "d": 5, "n": 1000}, 4),
    (SQUARES | {"p": 2000, "d": 10, "n": 500}, 15),
    ({"height": 3, "p": 100_000, "d": 5, "n": 100_000}, 30),
    ({"spectrum": "polynomial", "alpha": 0.5, "p": 800, "d": 4, "n": 300}, None),
    ({"spikes": [12, 6, 4], "p": 20_000, "d": 2, "n": 6000}, None),
]
TIGHTNESS = [
    {"height": 2, "p": 30, "d": 1, "n": 100},
    {"height": 1.5, "p": 30, "d": 1, "n": 120},
    {"height": 3, "p": 30, "d": 5, "n": 60},
    {"model": "denoising", "height": 8, "noise": 0, "sigma": 1, "p": 30, "d": 1},
    *(SQUARES | {"p": 20, "d": 5, "n": n} for n in (500, 50, 5)),
    *(GEOMETRIC | {"d": d, "n": n} for d, n in ((3, 20), (8, 5), (8, 8))),
    {"height": 100, "p": 30, "d": 5, "n": 5},
    GEOMETRIC | {"alpha": 3, "d": 4, "n": 4},
]
DIGITS = [(2, 100), (4, 100), (4, 1000), (10, 30), (10, 300)]
IN_PROCESS = {"estimators": ["bayes"], "n_jobs": 1, "backend": "threading"}
TARGET_RATIO = 10
SPECTRA = {
    "λ_j = j⁻², d=5": {"spectrum": "polynomial", "alpha": 1, "d": 5},
    "λ_j = e⁻ʲ, d=3": {"spectrum": "exponential", "alpha": 1, "d": 3},
    "two spikes of 3": {"spectrum": "spiked", "height": 3, "d": 2},
}
SWEEPS = 16


def timing_rows():
    """CPU seconds on one core, with compiled kernels, and the gain on 128 dense replicates."""
    for p in (130, 4000):
        simlab.run(height=3, d=2, p=p, n=p, reps=2, **IN_PROCESS)
    simlab.run(**SQUARES, p=130, n=300, reps=2, **IN_PROCESS)
    rows = []
    for settings, goal in TIMED:
        started = time.process_time()
        optimal = simlab.run(**settings, **IN_PROCESS).optimal.iloc[0]
        seconds = time.process_time() - started
        found = optimal[["lower", "upper", "se", "converged"]].to_dict()
        gain = 128 * _dense_seconds(settings) / seconds if settings["p"] <= 2000 else None
        rows.append(
            {"problem": _name(settings), "goal": goal, "cpu": seconds, "gain": gain} | found
        )
    return rows


def _dense_seconds(settings):
    """One replicate with a whole decomposition, and the shortest chains."""
    rule = PosteriorMean(simlab.problem(**settings).loss)
    bracket = Bracket(rule, dense_sampler(rule.model, rule.weights))
    started = time.process_time()
    bracket.run(Chunk("dense", 1, {"sweeps": 4, "coefficient": 1}), ends=True)
    return time.process_time() - started


def tightness_rows():
    """The minimax risk over each bound, and the CPU seconds that all the bounds take."""
    from sklearn.datasets import load_digits

    digits = np.linalg.eigvalsh(np.cov(load_digits().data, rowvar=False))[:2:-1].tolist()
    real = [{"spectrum": "explicit", "values": digits, "d": d, "n": n} for d, n in DIGITS]
    rows = []
    for settings in (*TIGHTNESS, *real):
        started = time.process_time()
        bounds = [bound for bound in simlab.problem(**settings).bounds() if bound.established]
        seconds = time.process_time() - started
        risk = simlab.run(**settings, certify=False, **IN_PROCESS).optimal["risk"].item()
        best = max((bound for bound in bounds if bound.proven), key=lambda bound: bound.value)
        shown = ("corollary4", "laplacian", "matched", "certified")
        ratios = {bound.name: risk / bound.value for bound in bounds if bound.name in shown}
        proven = {"proven": risk / best.value, "by": best.name, "cpu": seconds}
        rows.append({"problem": _name(settings)} | ratios | proven)
    return rows


def _name(settings):
    return " ".join(f"{key}={'digits' if key == 'values' else v}" for key, v in settings.items())


def sampler_rows(dimensions=(10, 20, 50)):
    """Effective draws per CPU second, here and from a vectorised NumPy Givens sampler.

    An average is worth as many independent draws as would estimate the posterior mean equally
    well. Its error is found from two independent chains on each data set, with n = 10p.
    """
    return [
        {"spectrum": name, "p": p} | _compare(simlab.problem(**settings, p=p, n=10 * p).loss)
        for (name, settings), p in itertools.product(SPECTRA.items(), dimensions)
    ]


def _compare(loss):
    model = loss.model
    rule, chunk = PosteriorMean(loss), Chunk("sampler benchmark", 10_000 // model.p)
    sampler, sample = dense_sampler(model, rule.weights), draws.decomposition(model, chunk)
    coefficient = Bracket(rule, sampler).tune(Pilot("benchmark"), SWEEPS)["coefficient"]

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


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.4g}'.format)}")


if __name__ == "__main__":
    with threadpool_limits(1):
        show("The optimal risk to 1%", timing_rows())
        show("The minimax risk over each bound", tightness_rows())
        show(f"Effective draws per second (target: {TARGET_RATIO} times NumPy)", sampler_rows())
