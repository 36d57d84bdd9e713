"""How often the checks on a pilot's numbers refuse honest data, and how often they catch a fault.

python benchmarks/refusals.py [PILOTS]
"""

import sys

import numpy as np

from simlab.base.errors import BadInput
from simlab.planning.pilot_data.table import read_pilot

SHAPES = ((20, 4), (60, 8), (250, 20), (30, 100))


def gaussian(rng, n, p):
    return (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) / np.sqrt(2)


def returns(rng, n, p, df=3):
    return (gaussian(rng, n, p) / np.sqrt(rng.chisquare(df, (n, 1)) / df)).round(2)


def counts(rng, n, p, mean=20):
    means = mean * rng.lognormal(size=p) * rng.lognormal(0, 0.5, (n, 1))
    return rng.poisson(rng.gamma(0.5, 2 * means))


def ratings(rng, n, p):
    return (3 + gaussian(rng, n, p)).round().clip(1, 5)


def coded(rng, n, p, code):
    return np.where(rng.random((n, p)) < 0.05, code, ratings(rng, n, p))


def with_row(values, summary):
    return np.vstack([values, summary(values, axis=0).round(2)])


def with_slip(values):
    values[0, 0] = 9999
    return values


KINDS = {
    "Gaussian": gaussian,
    "returns, t with 3 degrees of freedom": returns,
    "returns, t with 2": lambda *shape: returns(*shape, df=2),
    "log-normal, σ = 2": lambda *shape: np.exp(2 * gaussian(*shape)),
    "overdispersed counts": counts,
    "sparse counts": lambda *shape: counts(*shape, mean=0.3),
    "ratings from 1 to 5": ratings,
    "FAULT: 5% of ratings are -99": lambda *shape: coded(*shape, -99),
    "FAULT: 5% of ratings are 9": lambda *shape: coded(*shape, 9),
    "FAULT: one rating is 9999": lambda *shape: with_slip(ratings(*shape)),
    "FAULT: counts with their totals": lambda *shape: with_row(counts(*shape), np.sum),
    "FAULT: counts with their means": lambda *shape: with_row(counts(*shape), np.mean),
}


def is_refused(values):
    try:
        read_pilot(values, (), (), transpose=False)
    except BadInput:
        return True
    return False


if __name__ == "__main__":
    pilots, rng = int(sys.argv[1]) if sys.argv[1:] else 500, np.random.default_rng(0)
    print(f"{f'Refused of {pilots}':40}", *(f"{f'{n}×{p}':>8}" for n, p in SHAPES))
    for name, draw in KINDS.items():
        refused = [sum(is_refused(draw(rng, *shape)) for _ in range(pilots)) for shape in SHAPES]
        print(f"{name:40}", *(f"{count:8}" for count in refused), flush=True)
