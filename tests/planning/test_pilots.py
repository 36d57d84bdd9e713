import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wishart

from simlab.base.errors import BadInput
from simlab.files.tabular import read_table
from simlab.planning import plan
from simlab.planning.goals import RiskGoal
from simlab.planning.pilot_data.plausible import Components, examine
from simlab.planning.pilot_data.spectrum_range import pair_difficulties
from simlab.planning.sizes import Sizes
from tests.support import SIGMAS, assert_mean

VALUES = np.array([6, 3, 1, 0.6, 0.3])


def gaussian(rows, eigenvalues=VALUES, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, len(eigenvalues))) * np.sqrt(eigenvalues)


def findings(rows, d, confidence=0.9, seed=0):
    return examine(Components.of(read_table(rows), False), np.arange(d), confidence, seed)


def difficulty(eigenvalues, d):
    """Proportional to the n that a tight tolerance needs."""
    return pair_difficulties(eigenvalues, np.arange(d)).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("eigenvalues", "d", "rows", "pilots"),
    [([3, 2, 1, 0.5], 1, 80, 300), ([9, 6] + [1] * 18, 2, 16, 100)],
)
def test_ranges_cover_at_their_stated_rate(eigenvalues, d, rows, pilots):
    eigenvalues = np.array(eigenvalues, dtype=float)
    found = [findings(5 + gaussian(rows, eigenvalues, k), d, 0.7, k) for k in range(pilots)]
    ratios = np.array([[difficulty(s, d) for s in each.spectra] for each in found])
    too_low = (ratios < difficulty(eigenvalues, d)).mean(axis=0)
    nominal = np.array([0.85, 0.5, 0.15])
    assert (abs(too_low - nominal) < SIGMAS * np.sqrt(nominal * (1 - nominal) / pilots)).all()
    assert np.mean([bool(each.kurtosis or each.dependence) for each in found]) < 0.03


@pytest.mark.slow
def test_a_large_pilot_gives_the_plan_of_its_spectrum():
    known = plan(spectrum="explicit", values=VALUES, d=2, tolerance=0.01)
    large, small = (plan(data=7 + gaussian(m), d=2, tolerance=0.01) for m in (200_000, 150))
    for name in ("proven", "best", "pca"):
        assert getattr(large, name).n == pytest.approx(getattr(known, name).n, rel=0.1)
    assert small.pca.high / small.pca.low > 1.5 > 1.2 > large.pca.high / large.pca.low


def test_a_tie_is_reported_and_leaves_the_range_open():
    answer = plan(data=gaussian(100, [9, 2, 2, 1, 0.5]), d=2)
    assert answer.pca.high == answer.best.high == math.inf > answer.pca.low
    assert "cannot tell the gap" in str(answer)
    assert "consider d = 1" in str(answer)
    assert "or more" in str(answer)


def test_heavy_tails_are_reported_and_raise_the_size():
    """Rows scaled by √(1/4) or √(7/4) have fourth moments 1 + (3/4)² times a Gaussian's."""
    light = gaussian(40_000)
    heavy = light * np.sqrt(np.resize([1 / 4, 7 / 4], (len(light), 1)))
    plain, scaled = (plan(data=rows, d=2, tolerance=0.005) for rows in (light, heavy))
    assert "far from Gaussian" in str(scaled)
    assert "far from Gaussian" not in str(plain)
    assert scaled.pca.n / plain.pca.n == pytest.approx(25 / 16, rel=0.15)


def test_a_standardised_plan_meets_its_tolerance_on_correlation_matrices():
    correlation = np.array([[1, 0.8, 0.5], [0.8, 1, 0.3], [0.5, 0.3, 1]])
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(correlation))
    rows = gaussian(30_000, values) @ vectors.T * [1, 50, 0.1]
    answer = plan(data=rows, standardize=True, tolerance=0.002)
    assert answer.proven.n <= answer.best.n <= answer.pca.n
    samples = wishart(answer.pca.n - 1, correlation).rvs(20_000, random_state=0)
    scales = np.sqrt(np.diagonal(samples, axis1=1, axis2=2))
    leading = np.linalg.eigh(samples / scales[:, :, None] / scales[:, None, :])[1][:, :, -1]
    # The plan's own error is about 4%. Ignoring the scaling would give a fifth of the risk.
    assert_mean(2 * (1 - (leading @ vectors[:, 0]) ** 2), 0.002, 0.04 * 0.002, detects=0.2)


@pytest.mark.slow
def test_files_frames_and_arrays_agree(tmp_path):
    rows = gaussian(60)
    frame = pd.DataFrame(rows, columns=list("abcde")).assign(same=1.0, label=np.arange(60) % 3)
    frame.insert(0, "subject", [f"S{k}" for k in range(60)])
    text = frame.to_csv(index=False, sep=";", decimal=",").replace("\nS9;", "\n;;\n\nS9;")
    (tmp_path / "pilot.csv").write_text(f"My pilot\n\n{text}")
    expected = plan(data=rows, d=2, angle=20)
    for data in (frame, tmp_path / "pilot.csv"):
        answer = plan(data=data, drop="label", d=2, angle=20)
        assert answer.pca == pytest.approx(expected.pca, rel=0.15)
        assert "dropped: subject, label." in str(answer)
        assert "constant: same." in str(answer)


def test_dependent_columns_lower_the_dimension():
    rows = gaussian(50)
    assert Components.of(read_table(np.c_[rows, rows[:, 0] - rows[:, 1]]), False).p == 5
    assert Components.of(read_table(gaussian(10, np.ones(40))), False).p == 40


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": gaussian(5)}, "has 5 rows"),
        ({"data": gaussian(30)[:, :1]}, "only 1 direction"),
        ({"data": np.ones((30, 3))}, "only 0 direction"),
        ({"data": gaussian(30), "d": 5}, "can judge only 4"),
        ({"data": gaussian(30), "p": 5}, "no effect with data"),
        ({"data": np.tile(gaussian(10, np.ones(40)), (2, 1))}, "Remove the repeats"),
    ],
)
def test_unusable_pilots_are_refused(settings, message):
    with pytest.raises(BadInput, match=message):
        plan(**settings)


def test_the_three_sizes_are_in_order_at_a_coarse_precision():
    for seed in range(4):
        answer = plan(data=gaussian(30, [100, 9, 1], seed), rtol=0.1, seed=seed)
        assert (np.diff([answer.proven, answer.best, answer.pca], axis=0) >= 0).all()


@pytest.mark.parametrize("eigenvalues", [np.r_[40, 20, np.ones(598)], 1 / np.arange(1.0, 601)])
def test_the_limit_for_far_directions_agrees_with_simulating_them(eigenvalues):
    exact, wide = (
        Sizes({}, RiskGoal(1), 0.005, 0, True, wide).of(eigenvalues, np.arange(2)).losses(60)
        for wide in (False, True)
    )
    assert_mean(wide, exact.mean(), 0.01 * exact.mean(), detects=0.07)
