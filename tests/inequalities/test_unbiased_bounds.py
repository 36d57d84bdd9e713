import numpy as np
import pytest

from simlab import BadInput
from simlab import inequalities as ineq


@pytest.mark.parametrize("seed", range(5))
def test_least_squares_attains_cramer_rao(seed):
    rng = np.random.default_rng(seed)
    design, contrasts = rng.normal(size=(9, 4)), rng.normal(size=(2, 4))
    weights = contrasts @ np.linalg.pinv(design)
    bound = ineq.cramer_rao(fisher_info=design.T @ design, jacobian=contrasts, n=3)
    np.testing.assert_allclose(bound, weights @ weights.T / 3)


def test_a_singular_information_serves_only_what_it_identifies():
    information = [[4, 4], [4, 4]]
    assert ineq.cramer_rao(fisher_info=information, jacobian=[[1, 1]]) == pytest.approx(0.25)
    with pytest.raises(BadInput, match="Row 1 of the target cannot be identified"):
        ineq.cramer_rao(fisher_info=information, jacobian=[[1, 1], [1, 0]])


@pytest.mark.parametrize("seed", range(5))
def test_barankin_is_the_variance_of_the_only_unbiased_estimator(seed):
    rng = np.random.default_rng(seed)
    laws, targets = rng.dirichlet(np.ones(4), 4) / 2 + np.eye(4) / 2, rng.normal(size=4)
    estimates, excess = np.linalg.solve(laws, targets), laws[1:] / laws[0] - 1
    covariance = excess * laws[0] @ excess.T
    bound = ineq.barankin(shifts=targets[1:] - targets[0], ratio_covariance=covariance)
    assert bound == pytest.approx(laws[0] @ (estimates - targets[0]) ** 2)


def test_a_repeated_test_point_adds_nothing():
    bound = ineq.barankin(shifts=[2, 2], ratio_covariance=np.full((2, 2), 8))
    assert bound == pytest.approx(ineq.chapman_robbins(shifts=2, chi2=8))
    with pytest.raises(BadInput, match="negative eigenvalue"):
        ineq.barankin(shifts=[2, 2], ratio_covariance=[[1, 2], [2, 1]])
