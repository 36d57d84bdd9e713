"""Whether plans made from pilots come true, and how long large pilots take.

Usage: python benchmarks/planning.py [coverage] [gaps] [series] [real] [speed] [--pilots N]

The default is a quick look. The manual's figures use 100, 200, 200 and 50 pilots.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import ortho_group
from sklearn.datasets import load_breast_cancer, load_digits
from threadpoolctl import threadpool_limits

from simlab.planning import plan
from simlab.planning.crossing import CurvePoint, crossing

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


def simulated_rows(values, rows, df, rng):
    data = rng.normal(size=(rows, len(values))) * np.sqrt(values)
    return data / np.sqrt(rng.chisquare(df, (rows, 1)) / df) if df else data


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
            data = simulated_rows(values, rows, df, rng)
            sizes.append(plan(data=data, d=d, tolerance=TOLERANCE, seed=seed).pca)
        n, low, high = np.array(sizes).T
        print(
            f"{name:<33}{rows:>5}{true:>8}{np.median(n):>10.0f}"
            f"{np.mean((low <= true) & (true <= high)):>8.0%}{np.mean(high < true):>9.0%}"
            f"{np.mean(low > true):>9.0%}{np.isinf(high).mean():>6.0%}"
            f"{(time.process_time() - start) / pilots:>7.1f}",
            flush=True,
        )


def gaps(pilots):
    """Each pilot is of the next kind in turn, in random axes, and loses entries at random."""
    print("Pilots with gaps. The 90% range should cover PCA's true n for complete rows.")
    kinds = list(SIMULATED.items())
    truths = [
        plan(spectrum="explicit", values=values, d=d, df=df, tolerance=TOLERANCE).pca.n + 1
        for _, (values, d, _, df) in kinds
    ]
    for missing in (0.2, 0.02):
        rng, found = np.random.default_rng(0), []
        for seed in range(pilots):
            name, (values, d, rows, df) = kinds[seed % len(kinds)]
            axes = ortho_group.rvs(len(values), random_state=rng)
            data = simulated_rows(values, rows, df, rng) @ axes
            data[rng.random(data.shape) < missing] = np.nan
            # This coarse `rtol` adds little to a pilot's error.
            n, low, high = plan(data=data, d=d, tolerance=TOLERANCE, rtol=0.06, seed=seed).pca
            true = truths[seed % len(kinds)]
            found.append((name, n / true, low <= true <= high, high < true, math.isinf(high)))
        table = pd.DataFrame(found, columns=["kind", "n / true", "covers", "too low", "open"])
        summary = dict.fromkeys(table.columns[1:], "mean") | {"n / true": "median"}
        print(f"\n{missing:.0%} missing: {table['covers'].mean():.1%} of {pilots} ranges cover.")
        print(table.groupby("kind", sort=False).agg(summary).round(2), flush=True)


def autoregressive(coefficient, noise):
    return lfilter([math.sqrt(1 - coefficient**2)], [1, -coefficient], noise, axis=0)


def clustered(shared, noise):
    """GARCH(1, 1) with α = 0.1 and β = 0.88: one volatility for all components, or one each."""
    variance = 1.0
    for row in noise:
        row *= np.sqrt(variance)
        variance = 0.02 + 0.1 * (row[..., :1] if shared else row) ** 2 + 0.88 * variance
    return noise


# What is done to white noise, d, and the pilot's rows.
SERIES = {
    "AR(1), 0.5": (partial(autoregressive, 0.5), 2, 300),
    "AR(1), 0.9": (partial(autoregressive, 0.9), 1, 600),
    "GARCH, shared": (partial(clustered, True), 2, 1000),
    "GARCH, separate": (partial(clustered, False), 1, 1000),
}
SERIES_VALUES = np.array([6, 2.5, 1, 0.6, 0.3])


def stretches(colour, n, count, rng):
    """`count` series of n rows, after a start that is thrown away."""
    noise = rng.normal(size=(n + 300, count, len(SERIES_VALUES)))
    return (colour(noise)[300:] * np.sqrt(SERIES_VALUES)).swapaxes(0, 1)


def squared_sines(samples, indices):
    """Of the angles between PCA's components and the true ones, the largest first."""
    centred = samples - samples.mean(axis=1, keepdims=True)
    vectors = np.linalg.eigh(centred.mT @ centred)[1][:, :, ::-1][:, :, indices]
    return np.linalg.svd(np.delete(vectors, indices, axis=1), compute_uv=False) ** 2


def series(pilots):
    print("Dependent rows. Angles are those of components 1 and 2 and their span, at n=pilot.")
    for name, (colour, d, rows) in SERIES.items():
        rng = np.random.default_rng(0)

        def risk(n, rtol, colour=colour, d=d, rng=rng):
            samples = stretches(colour, n, round(2 / rtol**2), rng)
            losses = 2 * squared_sines(samples, np.arange(d)).mean(axis=1)
            return CurvePoint(losses.mean(), losses.std() / math.sqrt(len(losses)))

        true = crossing(risk, TOLERANCE, 100, 0.025).n
        samples = stretches(colour, rows, 2000, rng)
        losses = np.array([squared_sines(samples, at)[:, 0] for at in ([0], [1], [0, 1])]).T
        own, expected = (np.degrees(np.arcsin(x**0.5)) for x in (losses, losses.mean(axis=0)))
        sizes, tables = [], []
        for seed, data in enumerate(samples[:pilots]):
            sizes.append(plan(data=data, d=d, tolerance=TOLERANCE, rtol=0.06, seed=seed).pca)
            tables.append(
                plan(data=data, d=2, n="pilot", rtol=0.04, seed=seed).angles[
                    ["low", "angle", "high"]
                ]
            )
        n, low, high = np.array(sizes).T
        lows, angles, highs = np.moveaxis(tables, 2, 0)
        covers = [((lows <= x) & (x <= highs)).mean(axis=0) for x in (own[:pilots], expected)]
        print(
            f"{name}, d={d}, {rows} rows: true n {true}, median plan {np.median(n):.0f}, covers "
            f"{np.mean((low <= true) & (true <= high)):.1%} (too low {np.mean(high < true):.1%}, "
            f"no promise {np.isinf(low).mean():.1%}), median range {np.median(low):.0f} to "
            f"{np.median(high):.0f}\n  expected angles {expected.round(1)}, median answer "
            f"{np.nanmedian(angles, axis=0).round(1)}; ranges cover the pilot's own angle "
            f"{covers[0].round(3)} and the expected one {covers[1].round(3)}",
            flush=True,
        )


def speed(_):
    print("The whole command, from a CSV file with six digits a value.")
    for rows, columns in ((100_000, 200), (500, 30_000)):
        spikes = np.r_[3, 2, np.zeros(columns - 2)] * math.sqrt(columns)
        data = np.random.default_rng(0).normal(size=(rows, columns)) * np.sqrt(1 + spikes)
        header = ",".join(f"x{k}" for k in range(columns))
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(f"{folder}/pilot.csv", data, "%.6g", ",", header=header, comments="")
            command = [sys.executable, "-m", "simlab.cli.plan", "data=pilot.csv", "d=2"]
            start = time.perf_counter()
            child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        print(
            f"{rows:,} rows of {columns:,} columns: {time.perf_counter() - start:.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 2**20:.2f} GiB",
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
    return CurvePoint(losses.mean(), losses.std() / math.sqrt(reps))


def real(pilots):
    print(f"Real data. The goal is a risk per direction of {TOLERANCE}.")
    for name, (load, d, standardize) in REAL.items():
        data, rng = load().data, np.random.default_rng(0)
        settings = {"d": d, "standardize": standardize, "tolerance": TOLERANCE}

        def risk(n, reps=1000, arguments=(data, d, standardize)):
            return subsampled_risk(*arguments, n, reps)

        needed = crossing(lambda n, rtol: risk(n, round(rtol**-2)), TOLERANCE, 200, 0.02).n
        whole = plan(data=data, independent=True, **settings)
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
    parts = {"coverage": coverage, "gaps": gaps, "series": series, "real": real, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["series", "speed"])
    parser.add_argument("--pilots", type=int, default=5)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts:
            parts[part](arguments.pilots)
