import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import ortho_group

from simlab.base.errors import BadInput
from simlab.files.tabular import read_table
from simlab.planning import plan
from simlab.planning.pilot_data.completion import completions
from simlab.planning.pilot_data.incomplete_rows import incomplete_margin
from simlab.planning.pilot_data.plausible import Components, examine
from simlab.planning.pilot_data.spectrum_range import pair_difficulties
from tests.support import SIGMAS, assert_mean

VALUES = np.array([6, 3, 1, 0.6, 0.3])
AXES = ortho_group.rvs(5, random_state=0)


def gaussian(shape, seed=0, axes=AXES):
    return np.random.default_rng(seed).normal(size=(*shape, 5)) * np.sqrt(VALUES) @ axes


def with_gaps(rows, share, seed=1):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def components(rows):
    return Components.of(read_table(rows), False)


def test_a_completion_keeps_what_was_seen_and_restores_the_covariance():
    """Means in the gaps would take a fifth from every variance, in any units."""
    units = np.array([1, 1e3, 1, 1e-3, 1])
    rows = with_gaps(7 + gaussian([40_000]) * units, 0.2)
    (completed,) = completions(read_table(rows), 1)
    seen = ~np.isnan(rows)
    np.testing.assert_allclose(completed[seen], rows[seen], rtol=1e-12)
    found = np.linalg.eigvalsh(np.cov((completed / units).T))[::-1]
    np.testing.assert_allclose(found, VALUES, rtol=SIGMAS * np.sqrt(4 / len(rows)))


def test_gaps_cost_the_information_that_the_rest_of_a_row_cannot_give():
    """With independent columns, a product of two is known only where both were seen."""
    rows = with_gaps(gaussian([20_000], axes=np.eye(5)), 0.2)
    assert examine(components(rows), np.arange(2), 0.9, 0).kept == pytest.approx(0.64, abs=0.03)


def test_gaps_do_not_hide_dependence():
    """The products of two AR(1) series have the long-run factor (1 + ρ²)/(1 − ρ²)."""
    rows = with_gaps(lfilter([1], [1, -0.7], gaussian([40_000], axes=np.eye(5)), 0), 0.2)
    found = examine(components(rows), np.arange(2), 0.9, 0)
    assert found.factor == pytest.approx(1.49 / 0.51, rel=0.12)


def test_a_constant_column_stays_constant_and_a_nearly_empty_one_is_refused():
    rows = with_gaps(np.c_[gaussian([60]), np.full(60, 0.1)], 0.1)
    assert components(rows).p == 5
    rows[2:, 1] = np.nan
    with pytest.raises(BadInput, match=r"drop=\[column 2\]"):
        components(rows)


def test_a_target_past_the_fitted_factors_is_refused():
    rows = with_gaps(np.random.default_rng(0).normal(size=(200, 60)), 0.1)
    with pytest.raises(BadInput, match="can judge only 39"):
        plan(data=rows, d=40)


@pytest.mark.slow
def test_a_pilot_without_a_complete_row_plans_nearly_as_its_complete_twin():
    rows = np.random.default_rng(0).normal(size=(100, 50)) * np.sqrt([40, 20] + [1] * 48)
    rows = rows @ ortho_group.rvs(50, random_state=0)
    whole = plan(data=rows, d=2)
    rows[np.arange(100), np.arange(100) % 50] = np.nan
    answer = plan(data=rows, d=2)
    assert answer.pca.n == pytest.approx(whole.pca.n, rel=0.08)
    assert "Read 100 observations" in str(answer)
    assert "Sizes count complete rows" in str(answer)
    assert "observed=0.98" in str(answer)


def pairwise_losses(n, observed, axes, reps):
    """The risk per direction of PCA of the pairwise covariances, for d = 2."""
    rows = with_gaps(gaussian([reps, n], 2, axes), 1 - observed)
    seen, rows = 1.0 * ~np.isnan(rows), np.nan_to_num(rows)
    vectors = np.linalg.eigh(rows.mT @ rows / (seen.mT @ seen))[1][:, :, -2:]
    return 2 - ((axes[..., :2, :] @ vectors) ** 2).sum(axis=(1, 2))


@pytest.mark.slow
def test_a_spectrum_s_plan_for_incomplete_rows_comes_true_on_average():
    answer = plan(spectrum="explicit", values=VALUES, d=2, observed=0.7, tolerance=0.02, rtol=0.01)
    axes = ortho_group.rvs(5, 20_000, random_state=1)
    losses = pairwise_losses(answer.pca.n, 0.7, axes, len(axes))
    assert_mean(losses, 0.02, 0.02 * 0.01, detects=0.1)
    assert answer.parameters["observed"] == 0.7
    assert "seen with probability 0.7" in str(answer)


@pytest.mark.slow
@pytest.mark.parametrize("axes", [AXES, np.eye(5)])
def test_a_pilot_s_plan_for_incomplete_rows_is_for_its_own_eigenvectors(axes):
    noise = np.random.default_rng(0).normal(size=(2000, 5))
    rows = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(VALUES) @ axes
    answer = plan(data=rows, d=2, observed=0.6, tolerance=0.02, rtol=0.01, independent=True)
    losses = pairwise_losses(answer.pca.n - 1, 0.6, axes, 20_000)
    assert_mean(losses, 0.02, 0.02 * 0.01, detects=0.1)


@pytest.mark.slow
def test_the_margin_for_incomplete_rows_is_the_spread_that_the_gap_does_not_explain():
    """Beside a far larger component, the second's error is its leak, and the gap says little."""
    values, indices = np.array([40, 2, 0.01, 0.01, 0.01]), np.arange(2)
    rng = np.random.default_rng(0)

    def rows_like(values, axes, shape):
        return rng.normal(size=(*shape, 5)) * np.sqrt(values) @ axes

    def log_risk(pilot):
        """Of pairwise covariances, to first order, if the pilot were the population."""
        rows = rows_like(pilot.values, pilot.vectors.T, [20_000])
        seen = rng.random(rows.shape) < 0.6
        weights = seen[:, :, None] * seen[:, None] / np.where(np.eye(5), 0.6, 0.36)
        covariance = pilot.vectors * pilot.values @ pilot.vectors.T
        errors = weights * (rows[:, :, None] * rows[:, None] - covariance)
        turns = pilot.vectors[:, :2].T @ errors @ pilot.vectors[:, 2:]
        return np.log(((turns / (pilot.values[:2, None] - pilot.values[2:])) ** 2).sum())

    pilots = [components(rows_like(values, AXES, [100])) for _ in range(100)]
    complete = [np.log(pair_difficulties(each.values, indices).sum()) for each in pilots]
    risks = [log_risk(each) for each in pilots]
    spread = np.std(risks) * np.sqrt(1 - np.corrcoef(complete, risks)[0, 1] ** 2)
    margin = incomplete_margin(pilots[0], examine(pilots[0], indices, 0.9, 0, True), 0.6, 0)
    assert margin == pytest.approx(1.645 * spread, rel=SIGMAS * np.sqrt(1 / 200 + 1 / 400))
