"""Users' models: how narrow the bracket is, and how long it and the bounds take on one core.

The reference ends were computed independently, on fixed grids. Name rows to run only those.
"""

import sys
import time

import numpy as np
from scipy import special, stats

import simlab
from simlab.base.threads import one_blas_thread


def model(space, law=None, **methods):
    members = {"space": lambda self: space} | ({"law": lambda self, t: law(t)} if law else {})
    return type("Row", (simlab.Model,), members | methods)


def binomial(n, low, high):
    return model(simlab.Box(low, high), lambda t: stats.binom(n, t))


def difference(first, second):
    return model(
        simlab.Box([0, 0], [1, 1]),
        lambda t: (stats.binom(first, t[0]), stats.binom(second, t[1])),
        target=lambda self, t: t[0] - t[1],
    )


def logistic(n, reach, by_law):
    space, z = simlab.Box([-reach] * 2, [reach] * 2), np.linspace(-1, 1, n)
    if by_law:
        return model(space, lambda t: stats.bernoulli(special.expit(t[0] + t[1] * z)))

    def sample(self, t, size, rng):
        return rng.random((size, n)) < special.expit(t[0] + t[1] * z)

    def log_likelihood(self, t, data):
        return data @ (t[0] + t[1] * z) - np.logaddexp(0, t[0] + t[1] * z).sum()

    return model(space, sample=sample, log_likelihood=log_likelihood)


def closed(value):
    return value, value


Box = simlab.Box
ROWS = {
    "binomial 10": (binomial(10, 0, 1), 0.0144303, 0.0144318),
    "binomial 10, small": (binomial(10, 0, 0.2), 0.00361931, 0.00361968),
    "binomial 25": (binomial(25, 0.3, 0.6), 0.00534844, 0.00534899),
    "binomial 40": (binomial(40, 0, 0.1), 0.000614465, 0.000614528),
    "Poisson 2": (model(Box(0, 2), stats.poisson), 0.392727, 0.392767),
    "Poisson 5": (model(Box(0, 5), stats.poisson), 1.38782, 1.38797),
    "normal": (model(Box(-3, 3), stats.norm), 0.750588, 0.750664),
    "Cauchy": (model(Box(-3, 3), stats.cauchy), 2.84672, 2.84701),
    "Laplace": (model(Box(-2, 2), stats.laplace), 0.952328, 0.952425),
    "largest of 5": (model(Box(1, 2), lambda t: stats.beta(5, 1, scale=t)), 0.0473716, 0.0473759),
    "difference 5, 5": (difference(5, 5), 0.0577160, 0.0577218),
    "difference 4, 9": (difference(4, 9), 0.0508018, 0.0508070),
    "entropy": (
        model(
            simlab.Simplex(3),
            lambda t: stats.multinomial(6, t),
            target=lambda self, t: stats.entropy(t),
        ),
        0.0565338,
        0.0565395,
    ),
    "binomial 1000": (binomial(1000, 0, 1), *closed(0.25 / (1 + 1000**0.5) ** 2)),
    "difference 30, 30": (difference(30, 30), *closed((1 + 60**0.5) ** -2)),
    "multinomial 4": (
        model(simlab.Simplex(4), lambda t: stats.multinomial(10, t)),
        *closed(0.75 / (1 + 10**0.5) ** 2),
    ),
    "logistic 20, law": (logistic(20, 1, True), 0.4740, 0.4774),
    "logistic 12, law": (logistic(12, 1.5, True), 0.9567, 0.9623),
    "logistic 20, sampler": (logistic(20, 1, False), 0.4740, 0.4774),
    "logistic 12, sampler": (logistic(12, 1.5, False), 0.9567, 0.9623),
    "5 Cauchy": (model(Box(-2, 2), lambda t: stats.cauchy(np.full(5, t))), 0.4271, 0.4295),
}

if __name__ == "__main__":
    print("Model | Lower | Upper | Width | Reference | Best bound | CPU s: bracket | bounds")
    with one_blas_thread():
        for name, (kind, low, high) in ROWS.items():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            start = time.process_time()
            problem = simlab.problem(model=kind)
            ends = problem.optimal()
            solved = time.process_time()
            best = max((b for b in problem.bounds() if not b.reason), key=lambda b: b.value)
            print(
                f"{name} | {ends.lower:.6g} | {ends.upper:.6g} | {ends.upper / ends.lower - 1:.3%}"
                f" | {low:.6g} to {high:.6g} | {best.name} {best.value:.4g}"
                f" | {solved - start:.2f} | {time.process_time() - solved:.2f}",
                flush=True,
            )
