import math

import numpy as np
import pytest
from scipy.signal import lfilter

from simlab.files.tabular import read_table
from simlab.planning import plan
from simlab.planning.pilot_data.dependence import NotStationary, find_dependence
from simlab.planning.pilot_data.plausible import Components, examine
from tests.support import assert_mean

ROOTS = np.sqrt([6, 2, 1, 0.5])


def autoregressive(coefficient, *shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=(*shape, len(ROOTS)))
    noise[..., 1:, :] *= math.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], noise, axis=-2) * ROOTS


def dependence(rows):
    scores = Components.of(read_table(rows), False).scores
    gaps = scores[:, :1] ** 2 - scores[:, 1:2] ** 2
    return find_dependence(scores[:, :3], scores[:, :1] * scores[:, 1:2], gaps)


@pytest.mark.slow
@pytest.mark.parametrize("coefficient", [0.5, -0.5, 0.9])
def test_the_long_run_factor_matches_its_closed_form(coefficient):
    factors = [
        dependence(autoregressive(coefficient, 8000, seed=k)).products.factor for k in range(100)
    ]
    assert_mean(factors, (1 + coefficient**2) / (1 - coefficient**2), detects=0.07)


def test_independent_rows_of_any_law_are_seldom_called_dependent():
    """At a rate of 0.5%, over 9 of 400 has probability 4e-5."""
    rng = np.random.default_rng(0)
    laws = (rng.normal, rng.standard_cauchy, rng.lognormal, lambda size: rng.poisson(0.5, size))
    pilots = [law(size=(rows, 4)) * ROOTS for law in laws for rows in [20, 300] * 50]
    assert sum(dependence(rows) is not None for rows in pilots) <= 9


def test_the_planned_stretch_of_a_series_meets_the_tolerance():
    answer = plan(data=autoregressive(0.8, 30_000))
    assert "serially dependent" in str(answer)
    assert answer.proven.n == pytest.approx(answer.best.low, rel=0.2)
    series = autoregressive(0.8, 4000, answer.pca.n, seed=1)
    series -= series.mean(axis=1, keepdims=True)
    leading = np.linalg.eigh(series.mT @ series)[1][:, 0, -1]
    # The plan's own error is about 6%. Ignoring the dependence gives five times the risk.
    assert_mean(2 * (1 - leading**2), 0.05, 0.06 * 0.05, detects=0.35)


def test_dependence_in_the_products_alone_is_counted():
    """The rows are uncorrelated, but their leading direction swings to and fro."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000, 4)) * ROOTS
    turn = np.repeat(rng.choice([-0.3, 0.3], 400), 50)
    rows[:, 1] += turn * rows[:, 0]
    # The product's mean is ±0.3·6 for 50 rows at a time, and its variance is 6·2 + 3·(0.3·6)².
    assert dependence(rows).products.factor == pytest.approx(
        1 + 49 * 1.8**2 / (12 + 3 * 1.8**2), rel=0.35
    )


def test_volatility_clusters_are_resampled_in_blocks():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 4)) * ROOTS * np.repeat(rng.choice([1, 3], 100), 40)[:, None]
    found = dependence(rows)
    assert found.block >= 40
    assert found.products.factor < 1.5
    assert not found.has_own_spells


def test_separate_spells_of_volatility_leave_the_range_open():
    rng = np.random.default_rng(0)
    spells = np.repeat(rng.choice([1, 1.5], (80, 4)), 50, axis=0)
    rows = rng.normal(size=(4000, 4)) * [2, 1.4, 0.5, 0.3] * spells
    assert not dependence(autoregressive(0.8, 4000)).has_own_spells
    found = plan(data=rows, d=1, rtol=0.1)
    assert found.pca.n < found.pca.high == math.inf
    assert "own spells" in " ".join(found.notes)


def test_random_walks_are_not_stationary():
    """About 99% are found out; under 45 of 50 has probability 1e-5."""
    missed = 0
    for seed in range(50):
        try:
            dependence(autoregressive(0, 500, seed=seed).cumsum(axis=0))
            missed += 1
        except NotStationary:
            pass
    assert missed <= 5


def test_prices_get_no_size_and_sorted_rows_can_be_declared_independent():
    rows = autoregressive(0, 300)
    ordered = rows[np.argsort(rows[:, 0])]
    answer = plan(data=ordered)
    assert answer.pca.low == math.inf
    assert "No size can be promised" in str(answer)
    assert "n =" not in str(answer)
    assert "No angle can be promised" in str(plan(data=ordered, n="pilot"))
    assert plan(data=ordered, independent=True).pca == pytest.approx(plan(data=rows).pca, rel=0.15)


def test_a_wide_series_counts_as_a_smaller_pilot():
    noise = np.random.default_rng(0).normal(size=(120, 200)) * np.sqrt(np.r_[80, np.ones(199)])
    pilots = (
        Components.of(read_table(x), False) for x in (noise, lfilter([1], [1, -0.7], noise, 0))
    )
    plain, serial = (examine(pilot, np.arange(1), 0.9, 0) for pilot in pilots)
    widths = [np.log(each.spectra.easy[0] / each.spectra.hard[0]) for each in (plain, serial)]
    assert serial.factor > 1.5
    assert widths[1] > 1.15 * widths[0]
