"""A user's problem for testing the engine: θ uniform on [0, 1], guessed from one coin flip.

The posterior mean (1 + x)/3 has risk 1/18. The flip itself has risk 1/6, and the guess
1/2 + pull·(x − 1/2) has risk 1/12 − pull/6 + pull²/4.
"""

import os
import time
from pathlib import Path

import numpy as np

import simlab

OPTIMAL = 1 / 18


class Coin(simlab.Problem):
    reference = "flip"
    least_favourable = "uniform"

    def __init__(self, settings):
        self.n = settings.integer("n", 1)
        self.floor = settings.number("floor", 0.05)
        self.pause = settings.number("pause", 0)
        if self.n == 13:
            raise simlab.InvalidCell("13 is unlucky.")
        self.parameters = {"n": self.n, "floor": self.floor}

    def bounds(self):
        return [
            simlab.Bound("floor", self.floor, "bayes", ("uniform",)),
            simlab.Bound("elsewhere", 1.0, "bayes", ("another prior",)),
            simlab.Bound("limit", 1.0, "bayes", ("uniform",), proven=False),
            simlab.Bound.refused("never", "it never applies"),
        ]

    def simulation(self, method, route=None):
        if method.name == "picky":
            raise simlab.Unsupported("it wants two coins")
        if not method.code and method.name not in ("flip", "bayes"):
            raise simlab.BadInput(f"Unknown estimator {method.name!r}.")
        bayes = method.name == "bayes"

        def run(chunk):
            time.sleep(self.pause)
            theta = chunk.rng("theta").random(chunk.size)
            x = 1.0 * (chunk.rng("flip").random(chunk.size) < theta)
            if method.code:
                guess = chunk.each(lambda i: method.code.target(x[i], **method.parameters))
            else:
                guess = 0.5 + chunk.tuning.get("pull", 1) * (x - 0.5)
            loss = (guess - theta) ** 2
            return {"loss": loss} | ({"lower": loss, "upper": loss} if bayes else {})

        return simlab.Simulation(
            simlab.Route("plain", law=self.n, first_chunk=16, largest_chunk=512),
            ("uniform",),
            run,
            seconds=1e-4,
            ceiling=1.0,
            optimal=bayes,
            tune=(lambda pilot: {"pull": 1 / 3}) if bayes else None,
        )


def shrink(x, pull=0.5):
    return 0.5 + pull * (x - 0.5)


def broken(x):
    if x:
        raise ZeroDivisionError("heads")
    return 0.5


def hangs(x):
    time.sleep(600)


def dies_once(x):
    if Path("alive").exists():
        Path("alive").unlink(missing_ok=True)
        os._exit(1)
    return shrink(x)


def always_dies(x):
    os._exit(1)


def too_high(n):
    return 1.1 * OPTIMAL


def modest(n):
    return 0.8 * OPTIMAL / np.sqrt(n)
