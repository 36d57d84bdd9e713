"""Laws whose draws round onto a pole of their density."""

import numpy as np
import pytest
from scipy import special, stats

import simlab


class Proportions(simlab.Model):
    def space(self):
        return simlab.Box([0.05, 0.05], [5, 5])

    def law(self, theta):
        return stats.beta(np.full(10, theta[0]), theta[1])


@pytest.mark.slow
@pytest.mark.parametrize("theta", [[0.1, 0.35], [2, 3]])
def test_small_shapes_in_the_space_leave_the_information_right(theta):
    expected = 10 * (np.diag(special.polygamma(1, theta)) - special.polygamma(1, sum(theta)))
    found = simlab.problem(model=Proportions, theta=[theta]).cramer_rao()
    np.testing.assert_allclose(np.diag(found), np.diag(np.linalg.inv(expected)), rtol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"theta": [[1, 0.1]]}])
def test_a_law_that_rounding_would_change_is_refused(settings):
    with pytest.raises(simlab.BadInput, match="too close to an end"):
        simlab.problem(model=Proportions, **settings)


class Shape(simlab.Model):
    def space(self):
        return simlab.Box([0, 0], [np.inf, np.inf])

    def law(self, theta):
        return stats.gamma(np.full(5, theta[0]), scale=theta[1])


@pytest.mark.slow
def test_a_shape_may_reach_zero():
    found = simlab.problem(model=Shape, theta=[[0.7, 3]]).fisher()
    expected = [[special.polygamma(1, 0.7), 1 / 3], [1 / 3, 0.7 / 9]]
    np.testing.assert_allclose(found / 5, expected, rtol=1e-3)


class Tail(Shape):
    def law(self, theta):
        return stats.lomax(np.full(5, theta[0]), scale=theta[1])


@pytest.mark.slow
def test_draws_may_overflow_at_the_edge_of_an_unbounded_box():
    found = simlab.problem(model=Tail, theta=[[3, 2]]).fisher()
    np.testing.assert_allclose(found / 5, [[1 / 9, -1 / 8], [-1 / 8, 3 / 20]], rtol=0.02)
