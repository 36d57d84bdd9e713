"""Control variates keep the mean, cut the variance, and stand aside where they are not safe."""

import numpy as np
import pytest

from simlab.montecarlo.controls import Controlled
from simlab.montecarlo.streams import Chunk, Pilot
from tests.support import assert_mean


def uniforms(chunk):
    return chunk.rng("uniform").random((chunk.size, 1))


def controlled(function):
    """The mean of function(U), controlled by U."""
    return Controlled(
        lambda c: function(uniforms(c)[:, 0]), uniforms, lambda: np.array([0.5]), (200,)
    )


def run(simulation, pilot):
    return simulation.run(Chunk("main", 10_000, simulation.tune(pilot)))


@pytest.mark.parametrize("unit", [1, 1e-250])
def test_the_classic_example(unit):
    """For e^U, the best coefficient leaves 0.00394 of a variance of 0.242."""
    columns = run(controlled(lambda u: unit * np.exp(u)), Pilot("pilot", rtol=1e-3))
    assert_mean(columns["estimate"] / unit, np.e - 1, detects=0.002)
    assert (columns["estimate"] / unit).var() == pytest.approx(0.00394, rel=0.1)


def test_a_perfect_control_leaves_an_error_bar_above_rounding():
    estimates = run(controlled(lambda u: 4 * u), Pilot("pilot", reps=1000))["estimate"]
    assert_mean(estimates, 2)
    assert estimates.std() == pytest.approx(2e-3, rel=0.01)


def test_a_useless_control_is_dropped():
    assert "estimate" not in run(controlled(lambda u: (u - 0.5) ** 2), Pilot("pilot", rtol=1e-3))


def test_a_heavy_remainder_needs_a_long_run():
    simulation = controlled(lambda u: u + 0.1 * (np.abs(u - 0.5) < 0.01))
    assert not simulation.tune(Pilot("pilot", reps=100))
    assert simulation.tune(Pilot("pilot", rtol=1e-3))["min_reps"] > 200
