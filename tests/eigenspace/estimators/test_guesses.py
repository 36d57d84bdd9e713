"""The estimators that ignore the data, against their exact risks."""

import pytest

import simlab
from tests.support import assert_mean, simulate


@pytest.mark.slow
@pytest.mark.parametrize("h", [None, 0.4, 2])
def test_risks(h):
    prior = {"prior": "trace", "h": h} if h else {}
    problem = simlab.problem(spectrum="polynomial", p=5, indices=[2, 4], **prior)
    prefactor, spread = simlab.TracePrior(5, h).prefactor if h else 0, 2 * 3 / 5
    assert_mean(simulate(problem, "constant", 4000)["loss"], 2 * (1 - prefactor) * spread)
    losses = simulate(problem, "prior_mean", 4000)["loss"]
    if h:
        assert_mean(losses, (1 - prefactor**2) * spread)
    else:
        assert losses == pytest.approx(spread)


def test_the_constant_is_perfect_at_the_identity():
    assert not simulate(simlab.problem(at="identity"), "constant", 8)["loss"].any()
