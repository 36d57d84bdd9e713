import numpy as np
import pytest

from simlab.montecarlo.certify import lower_limit, upper_limit

LAWS = {
    "exponential": lambda rng, size: rng.exponential(size=size),
    "rare": lambda rng, size: 20.0 * (rng.random(size) < 0.05),
    "rarely zero": lambda rng, size: (rng.random(size) < 0.99) / 0.99,
    "no variance": lambda rng, size: 0.5 * rng.pareto(1.5, size),
}


@pytest.mark.parametrize("law", LAWS)
def test_the_limit_is_wrong_no_more_often_than_its_level(law):
    rng = np.random.default_rng(0)
    limits = np.array([lower_limit(LAWS[law](rng, 200), level=0.1) for _ in range(200)])
    assert np.mean(limits > 1) <= 0.1
    assert np.median(limits) > 0.2


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_limit_is_about_seven_standard_errors_away(scale):
    draws = np.random.default_rng(0).random(40_000)
    se = draws.std() / 200
    assert 6.5 < (draws.mean() - lower_limit(scale * draws) / scale) / se < 7.5
    assert 6.5 < (upper_limit(scale * draws, scale) / scale - draws.mean()) / se < 7.5


def test_edge_cases():
    assert lower_limit(np.zeros(10)) == lower_limit([]) == 0
    assert 0.97 < lower_limit(np.ones(1000)) < 1e-9 ** (1 / 1000)
    with pytest.raises(ValueError, match="nonnegative"):
        lower_limit([1, -1e-9])
