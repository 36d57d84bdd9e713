import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from simlab import BadInput
from simlab.inequalities import gilbert_log_count, varshamov_gilbert


@pytest.mark.parametrize("m", [8, 9, 17, 40, 75])
def test_the_code_is_large_and_well_separated(m):
    """Chandak's Lemma 3."""
    code = varshamov_gilbert(m)
    assert code.shape[0] >= 2 ** (m / 8)
    assert code.shape[1] == m
    assert set(np.unique(code)) == {0, 1}
    assert pdist(code, "cityblock").min() >= m / 8


def test_a_chosen_distance_and_count():
    code = varshamov_gilbert(1000, distance=450, count=100)
    assert code.shape == (100, 1000)
    assert pdist(code, "cityblock").min() >= 450


def test_the_counting_bound_is_exact_and_implies_the_lemma():
    for m in [*range(8, 600), 5000]:
        for distance in (1, math.ceil(m / 8), m // 2):
            ball, term = 0, 1
            for radius in range(distance):
                ball, term = ball + term, term * (m - radius) // (radius + 1)
            assert gilbert_log_count(m, distance) == pytest.approx(m * math.log(2) - math.log(ball))
        assert gilbert_log_count(m, math.ceil(m / 8)) >= m / 8 * math.log(2)
    assert gilbert_log_count(10, 10) == math.log(2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"m": 1000}, "gilbert_log_count"),
        ({"m": 8, "distance": 6, "count": 4}, "Found only 2 of 4"),
        ({"m": 8, "distance": 9}, "from 1 to 8"),
        ({"m": 8.5}, "whole number"),
    ],
)
def test_impossible_codes_are_refused(arguments, words):
    with pytest.raises(BadInput, match=words):
        varshamov_gilbert(**arguments)
