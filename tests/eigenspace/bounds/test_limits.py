"""Every estimator and loss where rounding threatens: huge samples, steep and shifted spectra."""

import numpy as np
import pytest

import simlab
from simlab.base.errors import Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace import choices
from tests.support import assert_mean, simulate

LOSSES = [name for target, name in choices.LOSSES if target == "subspace"]
VALUES = np.array([4, 2, 1, 0.5])


def of_covariance(covariance, d):
    return np.linalg.eigh(covariance)[1][:, -d:]


def as_matrix(covariance, d):
    return of_covariance(covariance, d) @ of_covariance(covariance, d).T


METHODS = [Method(kind.name) for kind in choices.ESTIMATORS if "subspace" in kind.targets]
METHODS += [Method(f.__name__, code=UserCode.load(f)) for f in (of_covariance, as_matrix)]


def simulation(method, loss, n):
    problem = simlab.problem(spectrum="explicit", values=VALUES, d=2, n=n, loss=loss)
    return problem.simulation(method)


def takes_any_n(method):
    try:
        return method.name not in ("constant", "prior_mean") and simulation(method, "hs", 1e18)
    except Unsupported:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("method", list(filter(takes_any_n, METHODS)), ids=lambda m: m.name)
def test_scaled_losses_do_not_move_as_n_grows_to_1e18(method, loss):
    """On the same draws, a consistent estimator's loss is a multiple of 1/n, or of its root."""
    moderate, huge = (
        simulation(method, loss, n).run(simlab.Chunk("same draws", 32))["loss"] for n in (1e8, 1e18)
    )
    if moderate.max() < 1e-3:
        np.testing.assert_allclose(huge * (1e5 if "sin" in loss else 1e10), moderate, rtol=0.02)
    else:  # A sparse method's bias stays.
        assert huge.max() > 1e-4


@pytest.mark.parametrize("n", [1e6, 1e15, 1e18])
def test_shrinking_keeps_its_excess_at_any_n(n):
    """PCA's n·excess is Σ λ_i·λ_j/(λ_i − λ_j), and shrinking gives as much away again."""
    pca = (np.outer(VALUES[:2], VALUES[2:]) / np.subtract.outer(VALUES[:2], VALUES[2:])).sum()
    problem = simlab.problem(spectrum="explicit", values=VALUES, d=2, n=n, loss="excess")
    assert_mean(n * simulate(problem, "shrunk_pca", 4000)["loss"], 2 * pca)


@pytest.mark.slow
def test_shrinking_keeps_its_excess_on_a_steep_spectrum():
    problem = simlab.problem(spectrum="exponential", p=70, d=60, n=1000, loss="excess")
    assert_mean(simulate(problem, "shrunk_pca", 1000)["loss"], 6.39e-28, 0.02e-28)


@pytest.mark.parametrize("name", ["pca", "shrunk_pca"])
def test_a_shift_of_the_signal_changes_no_loss(name):
    plain, shifted = (
        simlab.problem(
            model="denoising", spectrum="explicit", values=VALUES + shift, sigma=0.3, d=2
        )
        .simulation(Method(name))
        .run(simlab.Chunk("same draws", 50))["loss"]
        for shift in (0, 1e14)
    )
    np.testing.assert_allclose(shifted, plain, rtol=1e-9)
