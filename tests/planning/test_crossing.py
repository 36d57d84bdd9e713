import math

import numpy as np
import pytest

from simlab.base.errors import BadInput
from simlab.planning.crossing import CurvePoint, crossing, first_success


def noisy(curve, rng):
    return lambda n, rtol: CurvePoint(curve(n) * math.exp(rtol * rng.normal()), rtol * curve(n))


@pytest.mark.parametrize(
    ("curve", "answer"),
    [
        (lambda n: 1000 / n, 1000),
        (lambda n: (3e9 / n) ** 0.5, 3e9),
        (lambda n: 1.1 / (1 + 0.1 * (n / 5000) ** 2), 5000),
    ],
)
def test_intervals_cover_the_crossing_from_any_start(curve, answer):
    """Nominally 95%; under 90% of 400 has probability 1e-5."""
    rng = np.random.default_rng(0)
    sizes = [
        crossing(noisy(curve, rng), 1, int(10 ** rng.uniform(0, 12)), 0.01) for _ in range(400)
    ]
    assert 0.9 < np.mean([size.low <= answer <= size.high for size in sizes]) < 0.995
    assert np.median([size.n for size in sizes]) == pytest.approx(answer, rel=0.02)


@pytest.mark.parametrize(("scale", "answer"), [(0.5, 1), (1.5, 2), (3.5, 4)])
def test_small_sizes_are_exact(scale, answer):
    measure = noisy(lambda n: scale / n, np.random.default_rng(0))
    assert crossing(measure, 1, 50, 0.01) == (answer, answer, answer)


def test_bisection_never_overstates():
    for answer in (1, 2, 9, 777, 10**15):
        assert 0.998 * answer <= first_success(lambda n, answer=answer: n >= answer) <= answer
    with pytest.raises(BadInput, match="needs more than"):
        first_success(lambda n: False)
