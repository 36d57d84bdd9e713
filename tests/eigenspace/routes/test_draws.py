"""True-frame draws against the definitions of the models, and decompositions against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.base.errors import Unsupported
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Identity
from simlab.problems.eigenspace.sampling import draws
from tests.support import assert_mean

ALPHA = 1e-5


def model_of(**settings):
    return simlab.problem(**settings).model


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"n": 2}, {"n": 7}, {"n": 3, "df": 2}, {"n": 20, "df": 5}])
def test_observed_matrix_has_the_law_of_sampled_rows(settings):
    model = model_of(spectrum="explicit", values=[5, 2, 1, 0.3], **settings)
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((6000, model.n, 4)) * np.sqrt([5, 2, 1, 0.3])
    if df := settings.get("df"):
        rows /= np.sqrt(rng.chisquare(df, (6000, model.n, 1)) / df)
    ours, direct = draws.observed(model, Chunk("law", 6000)), rows.mT @ rows
    for i, j in zip(*np.triu_indices(4), strict=True):
        assert stats.ks_2samp(ours[:, i, j], direct[:, i, j]).pvalue > ALPHA
    largest = np.linalg.eigvalsh(ours)[:, -1], np.linalg.eigvalsh(direct)[:, -1]
    assert stats.ks_2samp(*largest).pvalue > ALPHA


def test_noise_has_variance_two_on_the_diagonal_and_one_off_it():
    noise = draws.noise(model_of(model="denoising", p=3), Chunk("noise", 30_000))
    assert (noise == noise.mT).all()
    for i, j in np.ndindex(3, 3):
        assert_mean(noise[:, i, j] ** 2, 2 if i == j else 1)


@pytest.mark.parametrize("settings", [{"n": 2}, {"n": 5}, {"n": 30}, {"n": 30, "df": 4}])
def test_rows_are_honest_and_match_the_factor(settings):
    model = model_of(spectrum="explicit", values=[9, 4, 1], **settings)
    chunk = Chunk("rows", 1000)
    rows = draws.rows(model, chunk, range(chunk.size), Identity(chunk.size, 3))
    np.testing.assert_allclose(rows.mT @ rows, draws.observed(model, chunk), atol=1e-8)
    law = stats.t(settings["df"]) if "df" in settings else stats.norm()
    for row, column in [(0, 0), (0, 2), (-1, 1)]:
        assert stats.kstest(rows[:, row, column] / (3 - column), law.cdf).pvalue > ALPHA


def test_too_many_rows_are_refused():
    with pytest.raises(Unsupported, match="lower n"):
        draws.require_rows(model_of(n=1e9))


def test_the_route_ignores_target_loss_and_prior():
    def address(**settings):
        return draws.dense_route(model_of(spectrum="polynomial", **settings), "any").address

    assert address(d=2) == address(d=5, loss="excess") == address(indices=[3], prior="trace")
    assert address(d=2) != address(d=2, n=101) != address(d=2, n=101, alpha=2)


@pytest.mark.parametrize(
    "settings",
    [
        {"spectrum": "exponential", "alpha": 12, "n": 9},
        {"spectrum": "exponential", "alpha": 12, "n": 5},
        {"spectrum": "exponential", "alpha": 30, "n": 1e14},
        {"spectrum": "exponential", "alpha": 12, "model": "denoising", "sigma": 1e-30},
        {"spectrum": "polynomial", "model": "denoising", "sigma": 1e-20},
    ],
)
def test_graded_eigenvectors_are_accurate_entry_by_entry(settings):
    model, chunk = model_of(p=8, **settings), Chunk("graded", 1)
    with mpmath.workdps(300):
        if "sigma" in settings:
            matrix = mpmath.matrix(draws.observed(model, chunk)[0].tolist())
        else:
            lower = mpmath.matrix(draws.factor(model, chunk)[0].tolist())
            matrix = lower * lower.T
        exact = np.array(mpmath.eigsy(matrix)[1].tolist(), dtype=float)[:, ::-1]
    found = draws.decomposition(model, chunk).vectors[0]
    np.testing.assert_allclose(np.abs(found[:, :5]), np.abs(exact[:, :5]), rtol=1e-6)


@pytest.mark.parametrize("alpha", [0.1, 20])
def test_signs_and_null_spaces_do_not_betray_the_truth(alpha):
    model = model_of(spectrum="exponential", alpha=alpha, p=5, n=2, d=1)
    found = draws.decomposition(model, Chunk("null", 4000))
    assert not found.values[:, 2:].any()
    assert stats.binomtest(int((found.vectors[:, 0, 0] > 0).sum()), 4000).pvalue > ALPHA
    # The three null vectors share any axis's weight as a uniform frame does.
    weights = found.vectors[:, 2, 2:] ** 2
    assert stats.kstest(weights[:, 0] / weights.sum(axis=1), stats.beta(0.5, 1).cdf).pvalue > ALPHA
