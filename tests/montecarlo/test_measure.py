import math

import numpy as np
import pytest

from simlab.montecarlo.measure import measure
from simlab.montecarlo.protocol import Route, Simulation
from simlab.montecarlo.schedule import Precision
from tests.support import assert_close


def exponential(chunk):
    loss = chunk.tuning["scale"] * chunk.rng("loss").standard_exponential(chunk.size)
    return {"loss": loss, "lower": loss - 1, "upper": loss}


def simulation(**fields):
    return Simulation(Route("plain", 0), (), exponential, tune=lambda _: {"scale": 3}, **fields)


def test_a_risk_and_a_bracket_meet_rtol():
    precision = Precision(None, 0.01, 10**6)
    risk, optimal = (measure(simulation(optimal=flag), precision) for flag in (False, True))
    assert_close(risk.risk, risk.se, 3)
    assert_close(optimal.risk, optimal.se, 2.5)
    assert 0.0095 < risk.se / risk.risk <= 0.01
    assert (risk.half_width, optimal.half_width) == (0, pytest.approx(0.5))


def test_another_statistic_decides_when_to_stop():
    def median(losses):
        return np.median(losses), 3 / math.sqrt(len(losses))

    found = measure(simulation(), Precision(None, 0.01, 10**6), statistic=median)
    assert_close(found.risk, found.se, 3 * math.log(2))
    assert found.se <= 0.01 * found.risk
    for precision in (Precision(77, None), Precision(None, 0.01, 77)):
        assert measure(simulation(), precision, statistic=median).reps == 77
