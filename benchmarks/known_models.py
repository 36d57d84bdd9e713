"""Random models with known optimal risks: does a bound pass the truth, or a bracket miss it?

Run it from the project's root: python -m benchmarks.known_models COUNT [FIRST_SEED]
"""

import sys
import time

import numpy as np

from simlab.base.threads import one_blas_thread
from tests.parametric.known_models import faults, known


def main(count, first=0):
    start, widths, wrong = time.process_time(), [], 0
    for seed in range(first, first + count):
        model = known(seed)
        found, ends = faults(model), model.problem.optimal()
        wrong += bool(found)
        if ends:
            widths.append((ends.upper - ends.lower) / model.high)
        if not ends or widths[-1] > 0.01:
            found.append(f"(the bracket is {widths[-1]:.1%} wide)" if ends else "(no bracket)")
        if found:
            print(f"{seed} {model.story}: {'; '.join(found)}", flush=True)
    print(
        f"{wrong} of {count} models are wrong. {len(widths)} have a bracket, with the median width "
        f"{np.median(widths):.4%} and the largest {max(widths):.2%}. "
        f"CPU time: {time.process_time() - start:.0f} s."
    )
    return wrong


if __name__ == "__main__":
    with one_blas_thread():
        sys.exit(main(*map(int, sys.argv[1:] or ["200"])) > 0)
