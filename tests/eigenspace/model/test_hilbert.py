"""p=inf: the tail is in PCA's risk, and bounds are judged where they were simulated."""

import numpy as np
import pytest

import simlab
from simlab.montecarlo.protocol import Method
from tests.support import assert_close, mean_and_se, simulate

SLOW = {"spectrum": "polynomial", "alpha": 0.1, "p": "inf"}


@pytest.mark.slow
def test_a_slow_tail_is_in_the_risk_the_limit_and_the_details():
    problem = simlab.problem(**SLOW, d=5, n=1e6)
    ratios = (np.arange(1, 6)[:, None] / np.arange(6, 200_001)) ** 1.1
    beyond = (np.arange(1, 6) ** 1.1).sum() * 200_000.5**-0.1 / 0.1
    limit = 2 * ((ratios / (1 - ratios) ** 2).sum() + beyond) / 1e6

    risk = simulate(problem, "pca", 400)["estimate"].mean()
    assert risk == pytest.approx(limit, rel=1e-3)
    bounds = {bound.name: bound for bound in problem.bounds()}
    assert bounds["asymptotic"].value == pytest.approx(limit, rel=1e-4)
    assert bounds["laplacian"].judged < bounds["laplacian"].value < limit

    details = problem.details()
    cut = simlab.problem(**SLOW | {"p": details["p_simulated"]}, d=5, n=1e6)
    without = simulate(cut, "pca", 400)["estimate"].mean()
    assert details["tail_risk"] == pytest.approx(risk - without, rel=0.01)
    assert bounds["laplacian"].judged == pytest.approx(without, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "loss"), [(8, "hs"), (8, "excess"), (2, "hs")])
def test_small_samples_against_a_long_simulation_in_sample_space(n, loss):
    """The n×n Gram matrix of 1,000 directions, with the mean of the rest."""
    rng, eigenvalues = np.random.default_rng(0), np.arange(1, 1001) ** -1.1
    rows = rng.standard_normal((1500, n, 1000)) * np.sqrt(eigenvalues)
    values, duals = np.linalg.eigh(rows @ rows.mT + 1000.5**-0.1 / 0.1 * np.eye(n))
    captured = ((rows.mT @ duals[:, :, -3:]) ** 2 / values[:, None, -3:]).sum(axis=2)
    direct = 6 - 2 * captured[:, :3].sum(axis=1)
    if loss == "excess":
        direct = eigenvalues[:3].sum() - captured @ eigenvalues
    ours = simulate(simlab.problem(**SLOW, d=3, n=n, loss=loss), "pca", 1500)["loss"]
    assert_close(*mean_and_se(ours), *mean_and_se(direct))


def test_a_fast_decay_is_cut_early():
    problem = simlab.problem(spectrum="exponential", p=float("inf"), d=3)
    assert problem.truncated
    assert problem.details()["p_simulated"] == 10
    assert problem.simulation(Method("pca")).route.name == "dense+tail"
