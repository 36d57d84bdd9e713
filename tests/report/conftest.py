import pytest

import simlab
from tests import toy

NAME = r"<img src=x onerror=alert(1)> $\frac$ 50% & #_{~}^"


class Bracket(toy.Coin):
    """The Bayes rule's bracket is far too wide where n is 2."""

    def simulation(self, method, route=None):
        plain = super().simulation(method, route)

        def run(chunk):
            columns = plain.run(chunk)
            if plain.optimal and self.n == 2:
                columns |= {"lower": 0.95 * columns["loss"], "upper": 1.15 * columns["loss"]}
            return columns

        return simlab.Simulation(**vars(plain) | {"run": run})


def damped(x, keep, gain):
    return toy.shrink(x, keep * gain)


def ceiling(keep):
    return 0.1 + 0.1 * keep


def run(**settings):
    return simlab.run(**{"model": "tests.toy:Coin", "reps": 4000, "n_jobs": 1} | settings)


@pytest.fixture(scope="session")
def study():
    return run


@pytest.fixture(scope="session")
def odd_name():
    return NAME


@pytest.fixture(scope="session")
def everything():
    """An unconverged cell, a failure, a refusal, a tuned estimator, claims and awkward names."""
    estimators = [
        *("flip", "bayes", "picky", "tests.toy:broken"),
        {"use": "tests.toy:shrink", "pull": [0.0, 0.3, 0.9]},
        *({"use": "tests.toy:shrink", "name": name} for name in (NAME, "=1+1", "_hidden")),
    ]
    claims = [lambda n: 0.09, "tests.toy:modest"]
    return run(model=Bracket, n=[1, 2, 3], estimators=estimators, claims=claims)


@pytest.fixture(scope="session")
def designed():
    """An estimator with a design parameter and a tuned one, under a claimed upper bound."""
    mine = {"use": damped, "keep": [0.1, 1], "gain": [0.3, 3], "tune": ["gain"]}
    claim = {"use": ceiling, "above": "damped"}
    return run(n=[1, 2], estimators=["flip", "bayes", mine], claims=[claim])


@pytest.fixture(scope="session")
def page(everything, tmp_path_factory):
    return simlab.write_report(everything, tmp_path_factory.mktemp("report"))
