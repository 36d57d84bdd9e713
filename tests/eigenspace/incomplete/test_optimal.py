"""The Bayes rules for missing entries, unequal noise and sparse spikes."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import simlab
from simlab.montecarlo.streams import Chunk
from tests.eigenspace.incomplete.support import bracket, named, references
from tests.support import SIGMAS, assert_mean, mean_and_se

pytestmark = pytest.mark.slow

ALPHA = 1e-6
SPARSE = {"prior": "sparse", "support": 3}
NOISE = {"variances": [0, 0, 1, 3, 6]}


@references()
def test_the_optimal_risk_is_the_reference(row):
    sparse = "support" in row.settings
    columns = bracket(simlab.problem(**row.settings), 4000 if sparse else 800)
    assert_mean(columns["middle"], *row.optimal, detects=0.09)
    # The upper end stands in for the honest estimator's own loss.
    gap, se = mean_and_se(columns["loss"] - columns["upper"])
    assert abs(gap) < SIGMAS * se


def log_likelihoods(problem, data, states):
    """Of each replicate's data at its state, from the definition of the model."""
    model, known = problem.model, problem.known()
    values, p = model.spectrum.eigenvalues, model.p
    strengths = values[: states.shape[1], None] - values[-1]
    signals = values[-1] * np.eye(p) + states.mT @ (strengths * states)
    if model.observation.symmetric:
        noises = known["sigma"] ** 2 + known.get("variances", np.zeros(p))
        return -np.nansum((data - signals) ** 2 / np.add.outer(noises, noises), axis=(1, 2)) / 2
    seen, rows = ~np.isnan(data), np.nan_to_num(data)
    covariances = signals[:, None] + np.diag(known.get("variances", np.zeros(p)))
    covariances = np.where(seen[..., None] & seen[..., None, :], covariances, np.eye(p))
    distances = np.vecdot(rows, np.linalg.solve(covariances, rows[..., None])[..., 0])
    if df := problem.parameters.get("df"):
        distances = (df + seen.sum(axis=2)) * np.log1p(distances / df)
    return -(np.linalg.slogdet(covariances)[1] + distances).sum(axis=1) / 2


def sampler_and_data(problem, size):
    sampler, chunk = problem.solver.chains(problem.solver.rule()), Chunk("calibration", size)
    blocks = sampler.source.blocks(problem.model, chunk, False, prior=problem.model.prior)
    return sampler, chunk, np.concatenate([block.observed() for block in blocks])


@pytest.mark.parametrize(
    "settings",
    [
        {"observed": 0.6},
        NOISE,
        {"observed": 0.7, **NOISE},
        {"observed": 0.7, "df": 3},
        {"observed": 0.7, **NOISE, **SPARSE},
        SPARSE,
        {"model": "denoising", "noise": 0.5, "sigma": 1.5, **SPARSE},
        {"model": "denoising", "noise": 0.5, "sigma": 1.5, "observed": 0.7, **NOISE},
        {"model": "denoising", "sigma": 1.5, "observed": 0.7, **SPARSE},
        {"observed": 0.6, "spikes": [8, 5, 3, 2]},
        {"observed": [0, 0.3, 0.6, 0.9, 1]},
        {"model": "denoising", "sigma": 1.5, "observed": [0.2, 0.3, 0.6, 0.9, 1]},
    ],
    ids=named,
)
def test_simulation_based_calibration(settings):
    """Among the draws of a chain from the data, the truth's rank is uniform for any statistic."""
    size = {} if "model" in settings else {"n": 8}
    problem = simlab.problem(**{"spikes": [7, 3], "p": 5, "d": 1} | size | settings)
    sampler, chunk, data = sampler_and_data(problem, 1000)

    def statistics(states):
        own = (states[:, 0] ** 4).sum(axis=1), states[:, -1, -1] ** 2 + states[:, 0, 0] ** 2
        return np.array([log_likelihoods(problem, data, states), *own])

    states, rng, draws = sampler.guesses(chunk), chunk.rng("chain"), []
    for sweeps in (40, 20, 20, 20):
        sampler.advance(states, chunk, sweeps, rng)
        draws.append(statistics(states))
    truth, ties = statistics(sampler.truths(chunk)), 1e-9 * rng.standard_normal(np.shape(draws))
    for ranks, gaps in zip(
        (draws + ties < truth).sum(axis=0), np.mean(draws, axis=0) - truth, strict=True
    ):
        assert stats.chisquare(np.bincount(ranks, minlength=5)).pvalue > ALPHA
        gap, se = mean_and_se(gaps)
        assert abs(gap) < SIGMAS * se


def test_the_sparse_posterior_mean_is_that_of_enumeration():
    problem = simlab.problem(spikes=[2.5], p=5, n=12, prior="sparse", support=2)
    sampler, chunk, data = sampler_and_data(problem, 6)
    angles, axes = np.linspace(0, np.pi, 200, endpoint=False)[:, None], np.eye(5)
    pairs = itertools.combinations(axes, 2)
    points = np.concatenate([np.cos(angles) * x + np.sin(angles) * y for x, y in pairs])
    weights = special.softmax((1 - 1 / 2.5) / 2 * ((data @ points.T) ** 2).sum(axis=1), axis=1)
    exact = np.einsum("sm,mi,mj->sij", weights, points, points)
    found = sampler.from_data(chunk, 100_000).plain + np.diag(axes[0])
    np.testing.assert_allclose(found, exact, atol=0.02)


@pytest.mark.parametrize("more", [{"n": 60}, {"model": "denoising"}], ids=named)
def test_the_control_has_mean_zero_and_quietens_the_chains(more):
    problem = simlab.problem(spikes=[12, 5], d=1, p=5, observed=0.8, **NOISE, **more)
    sampler, chunk, _ = sampler_and_data(problem, 1000)
    first, second = sampler.from_truth(chunk, 24), sampler.from_data(chunk, 24)
    # It is uncorrelated with any function of the data, such as the other chain's mean.
    gap, se = mean_and_se((first.control * second.plain).sum(axis=(1, 2)))
    assert abs(gap) < SIGMAS * se < 0.05 * 0.3
    noises = [((first.corrected(c) - second.corrected(c)) ** 2).mean() for c in (0, 1)]
    assert noises[1] < 0.9 * noises[0]


def test_equal_variances_have_the_optimal_risk_of_a_raised_spectrum():
    noisy = simlab.problem(spikes=[6, 4], p=6, n=40, d=1, variances=[2] * 6)
    raised = simlab.problem(spikes=[8, 6], noise=3, p=6, n=40, d=1)
    ours, theirs = (bracket(each, 1500)["middle"] for each in (noisy, raised))
    assert_mean(ours, *mean_and_se(theirs), detects=0.06)
