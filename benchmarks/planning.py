"""Whether plans made from pilots come true: on simulated rows, and on two real data sets.

Usage: python benchmarks/planning.py [coverage] [real] [--pilots N]
"""

import argparse
import math
import time

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from threadpoolctl import threadpool_limits

from simlab.planning import plan
from simlab.planning.crossing import Estimate, crossing

TOLERANCE = 0.05
PLACES = np.arange(1.0, 201)

# The eigenvalues, d, the pilot's rows, and the degrees of freedom of t rows.
SIMULATED = {
    "λ_j = j⁻², p=10": (PLACES[:10] ** -2, 3, 100, None),
    "a narrow gap, p=5": (np.array([3, 2.4, 1, 0.5, 0.3]), 1, 100, None),
    "one spike of 4, p=30": (np.r_[4, np.ones(29)], 1, 60, None),
    "spikes 12 and 8, p=60": (np.r_[12, 8, np.ones(58)], 2, 30, None),
    "λ_j = j⁻², p=10, t rows (10 df)": (PLACES[:10] ** -2, 3, 300, 10),
}
# The loader, d, and whether to standardise.
REAL = {"digits": (load_digits, 4, False), "breast cancer": (load_breast_cancer, 2, True)}
REAL_PILOT_ROWS = 200


def coverage(pilots):
    print("Simulated pilots. The 90% range should miss the true n of PCA 5% of the time each way.")
    print(
        f"{'':<33}{'rows':>5}{'true n':>8}{'median n':>10}{'covers':>8}{'too low':>9}"
        f"{'too high':>9}{'open':>6}{'CPU s':>7}"
    )
    for name, (values, d, rows, df) in SIMULATED.items():
        rng = np.random.default_rng(0)
        known = plan(spectrum="explicit", values=values, d=d, df=df, tolerance=TOLERANCE)
        true = known.pca.n + 1  # Centring costs a row.
        start, sizes = time.process_time(), []
        for seed in range(pilots):
            data = rng.normal(size=(rows, len(values))) * np.sqrt(values)
            if df:
                data /= np.sqrt(rng.chisquare(df, (rows, 1)) / df)
            sizes.append(plan(data=data, d=d, tolerance=TOLERANCE, seed=seed).pca)
        n, low, high = np.array(sizes).T
        print(
            f"{name:<33}{rows:>5}{true:>8}{np.median(n):>10.0f}"
            f"{np.mean((low <= true) & (true <= high)):>8.0%}{np.mean(high < true):>9.0%}"
            f"{np.mean(low > true):>9.0%}{np.isinf(high).mean():>6.0%}"
            f"{(time.process_time() - start) / pilots:>7.1f}",
            flush=True,
        )


def leading(rows, d, standardize):
    centred = rows - rows.mean(axis=0)
    if standardize:
        centred /= centred.std(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1][:, -d:]


def subsampled_risk(data, d, standardize, n, reps):
    """The risk per direction on n rows drawn with replacement. The whole set is the truth."""
    rng, truth = np.random.default_rng(int(n)), leading(data, d, standardize)
    estimates = (leading(rng.choice(data, int(n)), d, standardize) for _ in range(reps))
    losses = np.array([2 - 2 * ((truth.T @ basis) ** 2).sum() / d for basis in estimates])
    return Estimate(losses.mean(), losses.std() / math.sqrt(reps))


def real(pilots):
    print(f"Real data. The goal is a risk per direction of {TOLERANCE}.")
    for name, (load, d, standardize) in REAL.items():
        data, rng = load().data, np.random.default_rng(0)
        settings = {"d": d, "standardize": standardize, "tolerance": TOLERANCE}

        def risk(n, reps=1000, arguments=(data, d, standardize)):
            return subsampled_risk(*arguments, n, reps)

        needed = crossing(lambda n, rtol: risk(n, round(rtol**-2)), TOLERANCE, 200, 0.02).n
        whole = plan(data=data, **settings)
        met = risk(whole.pca.n)
        print(f"\n{name}, d={d}: subsampling needs n = {needed}\n{whole}")
        print(f"Subsamples of the planned size have the risk {met.value:.4f} ± {met.se:.4f}.")

        chosen = (rng.choice(data, REAL_PILOT_ROWS) for _ in range(pilots))
        sizes = [plan(data=rows, seed=seed, **settings).pca for seed, rows in enumerate(chosen)]
        n, low, high = np.array(sizes).T
        risks = [risk(min(size, 20_000), 100).value for size in n[np.isfinite(n)]]
        print(
            f"{pilots} pilots of {REAL_PILOT_ROWS} rows: median n {np.median(n):.0f}, "
            f"range covers in {np.mean((low <= needed) & (needed <= high)):.0%} "
            f"(too low in {np.mean(high < needed):.0%}); risk at the planned n has quartiles "
            f"{np.quantile(risks, [0.25, 0.5, 0.75]).round(3).tolist()}",
            flush=True,
        )


if __name__ == "__main__":
    parts = {"coverage": coverage, "real": real}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--pilots", type=int, default=100)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts:
            parts[part](arguments.pilots)
