import numpy as np
import pytest
from scipy import stats

from simlab.montecarlo.coordinates import Errors
from tests.support import assert_mean


def test_a_huge_bias_costs_no_digits():
    noise, errors = np.random.default_rng(0).normal(size=3000), Errors()
    for batch in np.split(1e9 + noise, 3):
        errors.add(batch)
    found = errors.summary()
    assert found["sd"] == pytest.approx(noise.std(ddof=1), rel=1e-6)
    assert found["bias_se"] == pytest.approx(stats.sem(noise), rel=1e-6)
    assert found["sd_se"] == pytest.approx(6000**-0.5, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("spread", [1, 2])
def test_the_errors_are_calibrated_with_and_without_weights(spread):
    """The errors are N(0.75, 1), drawn this many times as widely."""
    rng, found = np.random.default_rng(0), []
    for _ in range(2000):
        draws, errors = spread * rng.normal(size=1000), Errors()
        errors.add(0.75 + draws, spread * np.exp((spread**-2 - 1) * draws**2 / 2))
        found.append(errors.summary())
    for name, expected in {"bias": 0.75, "sd": 1, "rmse": 1.25}.items():
        values, ses = (np.array([each[key] for each in found]) for key in (name, f"{name}_se"))
        assert_mean(values, expected)
        assert_mean(((values - expected) / ses) ** 2, 1, detects=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_the_noise_of_the_weights_keeps_the_sd_under_the_rmse(seed):
    rng, errors = np.random.default_rng(seed), Errors()
    errors.add(rng.normal(size=500), rng.choice([0.01, 1.99], 500))
    found = errors.summary()
    assert found["sd"] ** 2 * 499 / 500 <= found["rmse"] ** 2
    assert np.hypot(found["bias"], found["sd"]) == pytest.approx(found["rmse"], rel=0.005)
