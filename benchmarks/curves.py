"""How wide is the bracket on a curve's minimax risk, and how long does it take?

Where no upper end is proven, the simulated risk of `kernel` at `at=envelope` stands for it.
Run it from the project's root: python -m benchmarks.curves [MODEL]
"""

import sys
import time
from itertools import product

import simlab
from simlab.base.threads import one_blas_thread


def cells(model, **axes):
    return [
        {"model": model, **dict(zip(axes, values, strict=True))}
        for values in product(*axes.values())
    ]


DESIGNS, INTEGRATED = ["fixed", "random"], ["empirical", "l2"]
CELLS = [
    *cells("regression", d=[1], loss=INTEGRATED, design=DESIGNS, n=[1e3, 1e4, 1e5, 1e7]),
    *cells("regression", d=[1], loss=["l2"], design=["random"], n=[1e10, 1e15]),
    *cells("regression", d=[2, 3], loss=INTEGRATED, design=DESIGNS, n=[1e3, 1e6]),
    *cells("regression", d=[1, 2, 3], loss=["pointwise"], design=DESIGNS, n=[1e3, 1e6]),
    *cells("regression", d=[1, 2, 3], loss=["sup"], design=DESIGNS, n=[1e3, 1e4]),
    *[
        cell
        for beta, holder in [(0.5, 1), (1, 1), (1.5, 1), (2, 10), (3, 100)]
        for cell in cells(
            "density",
            smoothness=[beta],
            holder=[holder],
            loss=["pointwise", "l2"],
            n=[1e3, 1e5, 1e9],
        )
    ],
    *cells("density", loss=["l2"], n=[1e3], holder=[1e-3, 0.03, 0.1, 0.3, 30, 1e3, 1e4, 1e9]),
]


def bracket(cell):
    """The best bound, and the upper end with its estimator."""
    problem = simlab.problem(**cell)
    best = max((bound for bound in problem.bounds() if bound.established), key=lambda b: b.value)
    if ends := problem.optimal():
        return best, ends.upper, ends.upper_from
    results = simlab.run(**cell, at="envelope", reps=32, n_jobs=1, out=None)
    return best, results.risks["risk"].item(), "kernel, simulated"


def main(model=None):
    for cell in CELLS:
        if model in (None, cell["model"]):
            start = time.process_time()
            best, upper, estimator = bracket(cell)
            name = " ".join(
                f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in cell.items()
            )
            print(
                f"{name:62} {upper / best.value:5.2f} {time.process_time() - start:5.1f} s  "
                f"{best.value:.4g} ({best.name}) to {upper:.4g} ({estimator})",
                flush=True,
            )


if __name__ == "__main__":
    with one_blas_thread():
        main(*sys.argv[1:])
