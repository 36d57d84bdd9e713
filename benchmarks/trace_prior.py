"""The cost of a trace-prior draw, in Haar draws from SciPy: `python benchmarks/trace_prior.py`."""

import time
import timeit
from functools import partial

import numpy as np
from scipy.stats import special_ortho_group

from simlab.groups.trace_prior import TracePrior

TARGET = 1.5


def draw_ratios(dimensions=(20, 50, 100, 200, 500), h=1.0):
    """CPU time of a batch of trace-prior draws over that of as many Haar draws, for each p."""
    rng = np.random.default_rng(0)
    ratios = {}
    for p in dimensions:
        size = max(2, 400_000 // p**2)
        ours = partial(TracePrior(p, h).sample, size, rng)
        scipys = partial(special_ortho_group.rvs, p, size, rng)
        ratios[p] = _seconds(ours) / _seconds(scipys)
    return ratios


def _seconds(draw):
    return min(timeit.repeat(draw, timer=time.process_time, number=1, repeat=4))


if __name__ == "__main__":
    for p, ratio in draw_ratios().items():
        print(f"p={p:<4} {ratio:.2f} Haar draws (target: at most {TARGET})")
