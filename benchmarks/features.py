"""Seconds for each feature at the default precision of 1%, on a small and a large input.

`python benchmarks/features.py [WORD]` times the features whose name holds the word, in a warm
Python process and as a whole command, both on all cores and with nothing stored.
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from engine import at_the_prompt

import simlab

SMALL = {"spectrum": "polynomial", "alpha": 0.7, "p": 15, "d": 2, "n": 150}
LARGE = {"spectrum": "polynomial", "alpha": 0.7, "p": 150, "d": 6, "n": 1500}
MINE = """
import numpy as np

def mine(X, d):
    return np.linalg.eigh(X.T @ X)[1][:, -d:]

def of_covariance(covariance, d):
    return np.linalg.eigh(covariance)[1][:, -d:]

def rounded(X):
    return X.round(1)

def factors(rng, n, p, d):
    loadings = rng.standard_normal((p, d))
    return rng.standard_normal((n, d)) @ loadings.T + rng.standard_normal((n, p)), loadings
"""
ESTIMATORS = [
    *("pca", "bayes", "bayes_projection", "constant", "shrunk_pca", "randomized", "oja", "tyler"),
    *("spatial_sign", "divide_and_conquer", "diagonal_thresholding", "sparse_pca"),
    *("mine:mine", "mine:of_covariance"),
]
BOTH = {"estimators": ["pca", "bayes"]}


def sizes(large=None, **settings):
    return SMALL | settings, LARGE | settings | (large or {})


FEATURES = {
    "All bounds (large: p=1e5)": sizes({"p": 10**5}, estimators=[]),
    **{f"`{name}`": sizes(estimators=[name]) for name in ESTIMATORS},
    "`pca`, `corrupt`": sizes(corrupt="mine:rounded", estimators=["pca"]),
    "`pca`, `mean=unknown`": sizes(mean="unknown", estimators=["pca"]),
    "`pca`, a user's generator": [
        {"model": "mine:factors", "p": p, "d": d, "n": 10 * p} for p, d in ((15, 2), (150, 6))
    ],
    "`pca`, `sin_theta`": sizes(loss="sin_theta", estimators=["pca"]),
    "`pca` (large: p=1e4)": sizes({"p": 10**4}, estimators=["pca"]),
    "`pca`, p=inf": sizes(p="inf", estimators=["pca"]),
    "`pca` and `bayes`, excess loss": sizes(loss="excess", **BOTH),
    "`pca`, operator loss": sizes(loss="operator", estimators=["pca"]),
    "`pca` and `bayes`, denoising": sizes(
        {"sigma": 1e-3}, model="denoising", sigma=0.01, n=None, **BOTH
    ),
    "`pca` and `bayes`, trace prior (large: p=40)": sizes({"p": 40}, prior="trace", **BOTH),
    "`pca` and `bayes`, t rows (large: p=40)": sizes({"p": 40, "n": 400}, df=6, **BOTH),
    "Worst-case search (large: p=40)": sizes(
        {"p": 40}, at="worst", estimators=["diagonal_thresholding"]
    ),
    "`pca` on 50 cells of n and d": sizes(
        n={"from": 100, "to": 1e5, "points": 10}, d=[1, 2, 3, 4, 5], estimators=["pca"]
    ),
    "`functional` (large: p=150)": [cell | {"model": "functional"} for cell in (SMALL, LARGE)],
    **{
        f"`{model}`, {loss} (n=300 and 1e5)": [
            {"model": model, "loss": loss, "n": n} for n in (300, 10**5)
        ]
        for model, loss in [
            ("density", "pointwise"),
            ("density", "l2"),
            ("regression", "pointwise"),
            ("regression", "l2"),
            ("regression", "sup"),
        ]
    },
    "`gaussian_mean`, bounded (n=3 and 1e5)": [
        {"model": "gaussian_mean", "radius": 1.3, "n": n} for n in (3, 10**5)
    ],
    "`conjugate`, Dirichlet (n=3 and 1e4)": [
        {"model": "conjugate", "family": "dirichlet_multinomial", "n": n} for n in (3, 10**4)
    ],
}


def seconds(settings):
    """In Python and at the prompt."""
    start = time.perf_counter()
    simlab.run(**settings, out=tempfile.mkdtemp(dir="."))
    in_python = time.perf_counter() - start
    typed = [f"{key}={json.dumps(value)}".replace('"', "") for key, value in settings.items()]
    return in_python, at_the_prompt(*typed, f"out={tempfile.mkdtemp(dir='.')}")


if __name__ == "__main__":
    word = "".join(sys.argv[1:])
    print("| Feature | Small, Python | Small, command | Large, Python | Large, command |")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("mine.py").write_text(MINE)
        for name, (small, large) in FEATURES.items():
            if word in name:
                simlab.run(**small | {"reps": 64, "n_jobs": 1})
                times = (f"{value:.2g}" for cell in (small, large) for value in seconds(cell))
                print("|", " | ".join([name, *times]), "|", flush=True)
