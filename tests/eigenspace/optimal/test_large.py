"""The samplers for large p, against whole decompositions of the same data."""

import numpy as np
import pytest

import simlab
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.optimal.bracket import Bracket
from simlab.problems.eigenspace.optimal.rules import PosteriorMean
from simlab.problems.eigenspace.optimal.samplers import spikes
from simlab.problems.eigenspace.optimal.samplers.band_spectrum_kernel import band_spectrum
from simlab.problems.eigenspace.optimal.samplers.head import HeadSampler
from simlab.problems.eigenspace.optimal.samplers.rotations import dense_sampler
from simlab.problems.eigenspace.sampling import draws
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate

DENOISING = {"model": "denoising", "noise": 0, "sigma": 1}


def columns(kind, problem, chunk):
    rule = PosteriorMean(problem.loss)
    return Bracket(rule, kind(problem.model, rule.weights)).run(chunk, ends=True)


def midpoints(found):
    return (found["lower"] + found["upper"]) / 2


@pytest.mark.parametrize(("size", "width"), [(2, 1), (9, 1), (7, 6), (40, 3), (101, 7)])
def test_the_band_kernel_matches_lapack(size, width):
    band = np.random.default_rng(size).standard_normal((size, width + 1))
    band[np.triu_indices(size, 1, width + 1)] = 0
    matrix = sum(np.diag(band[k:, k], -k) for k in range(width + 1))
    expected, vectors = np.linalg.eigh(matrix)
    values, heads = band_spectrum(band)
    order = np.argsort(values)
    np.testing.assert_allclose(values[order], expected, atol=1e-12)
    signs = np.sign((heads[order] * vectors[:width].T).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(signs * heads[order], vectors[:width].T, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"spikes": [6, 4], "noise": 0.5, "n": 40, "d": 2},
        {"spikes": [30, 24], "n": 12, "d": 1},
        {"spikes": [9, 9], "n": 23, "indices": list(range(3, 25))},
        {"spikes": [9, 7], "d": 1, **DENOISING, "sigma": 0.8},
    ],
    ids=str,
)
def test_the_band_has_the_law_of_the_dense_draws(settings):
    problem = simlab.problem(p=24, **settings)
    chunk = Chunk("band", 2000, {"sweeps": 6, "coefficient": 0.5})
    band, dense = (columns(kind, problem, chunk) for kind in (spikes.BandSampler, dense_sampler))
    for name in ("lower", "upper", "standard"):
        assert_close(*mean_and_se(band[name]), *mean_and_se(dense[name]), detects=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"spikes": [3, 3, 3], "n": 1200},
        {"spikes": [1.1, 1.1], "n": 4000},
        {"spikes": [1.02, 1.02], "n": 10**7},
        {"spikes": [1e5, 12], "n": 300, "indices": [2]},
        {"spikes": [4, 3], "n": 1190, "indices": list(range(3, 1201))},
        {"spikes": [60, 35], **DENOISING},
    ],
    ids=str,
)
def test_the_lumped_bulk_gives_up_at_least_what_it_hides(settings):
    """On each draw its lower end is under Σ w(1 − w), from all the eigenvectors, and near it."""
    problem = simlab.problem(p=1200, **settings)
    chunk = Chunk("lump", 2, {"sweeps": 0, "coefficient": 0})
    lumped, whole = (columns(k, problem, chunk) for k in (spikes.LumpedBulk, spikes.BandSampler))
    np.testing.assert_allclose(lumped["standard"], whole["standard"], rtol=1e-9)
    assert (lumped["lower"] <= whole["lower"] * (1 + 1e-9)).all()
    np.testing.assert_allclose(lumped["lower"], whole["lower"], rtol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "overlap"), [(20_000, 1 / 2), (10_000, 1 / 4), (2000, 0)])
def test_spikes_in_a_huge_space_reach_their_limit(n, overlap):
    problem = simlab.problem(height=3, d=2, p=20_000, n=n)
    found, expected = simulate(problem, "bayes", 12), 2 * (1 - overlap**2)
    assert_mean(midpoints(found), expected, 0.001 * expected)
    assert np.mean(found["upper"] - found["lower"]) < 0.005 * expected


@pytest.mark.slow
def test_a_near_tie_makes_the_pilot_give_up_the_lump():
    def tuned(second):
        problem = simlab.problem(spikes=[9, second], d=1, p=1510, n=1510)
        return problem.simulation(Method("bayes")).tune(Pilot("tie", rtol=0.05))

    assert (tuned(3)["refinements"], tuned(8.9)["refinements"]) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"spectrum": "polynomial", "alpha": 1, "d": 4, "n": 300},
        {"spectrum": "polynomial", "alpha": 1, "indices": [3], "n": 50},
        {"spectrum": "polynomial", "alpha": 1, "d": 4, "n": 12},
        {"spectrum": "exponential", "alpha": 0.7, "d": 5, "n": 10**6},
        {"spectrum": "polynomial", "alpha": 1, "d": 3, "model": "denoising", "sigma": 0.0002},
    ],
    ids=str,
)
def test_the_head_agrees_with_all_directions_on_the_same_data(settings, monkeypatch):
    problem = simlab.problem(p=128, **settings)
    assert problem.simulation(Method("bayes")).route.name == "head"
    chunk = Chunk("head", 64, {"sweeps": 16, "coefficient": 1})
    quiet = columns(HeadSampler.plan, problem, chunk)
    monkeypatch.setattr(HeadSampler, "noise", lambda *_: (0, 0))
    head, dense = (columns(kind, problem, chunk) for kind in (HeadSampler.plan, dense_sampler))
    risk = dense["upper"].mean()
    widths = [np.mean(each["upper"] - each["lower"]) for each in (head, dense)]
    assert widths[0] < 2 * widths[1] + 0.01 * risk
    for name in ("lower", "upper", "standard"):
        assert_mean(1 + (head[name] - dense[name]) / risk, 1, 0.001, detects=0.12)
        # The companions take away noise, and add no bias.
        change, se = mean_and_se(quiet[name] - head[name])
        assert abs(change) < SIGMAS * se
        assert quiet[name].std() <= head[name].std() or settings.get("n", 1e6) == 1e6


def test_the_head_hides_no_more_than_its_slack():
    problem, chunk = simlab.problem(spectrum="polynomial", p=128, d=4, n=60), Chunk("slack", 8)
    head = HeadSampler(problem.model, problem.loss.diagonal, 12)
    weights = (draws.decomposition(problem.model, chunk).vectors[:, :4] ** 2).sum(axis=1)
    np.testing.assert_allclose(head.true_offsets(chunk)[:, 4:12], weights[:, 4:12], rtol=1e-8)
    assert ((weights[:, 12:] ** 2).sum(axis=1) <= head.slack(chunk)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"spectrum": "polynomial", "d": 3, "n": 400}, {"spikes": [5, 4], "n": 200, "loss": "excess"}],
    ids=str,
)
def test_pca_is_paired_on_these_routes(settings):
    problem = simlab.problem(p=128, **settings)
    route = problem.simulation(Method("bayes")).route
    assert route.name in ("head", "band spectrum")
    paired, own = simulate(problem, "pca", 400, route), simulate(problem, "pca", 800)
    assert_close(*mean_and_se(paired["loss"]), *mean_and_se(own["loss"]), detects=0.25)
