import numpy as np
import pytest
from scipy import linalg, stats

from simlab.groups.haar import haar, stiefel
from simlab.groups.rotations import axis_rotation, generator, plane_rotation
from tests.support import assert_mean


@pytest.mark.parametrize("p", [1, 2, 3, 8, 151])
def test_haar_draws_are_rotations(p):
    draws = haar(p, 10, np.random.default_rng(0))
    assert np.allclose(draws @ draws.swapaxes(1, 2), np.eye(p), atol=1e-13)
    assert np.allclose(np.linalg.det(draws), 1)


@pytest.mark.parametrize(("n", "k"), [(3, 3), (4, 4), (6, 2), (5, 1)])
def test_every_entry_is_a_coordinate_of_a_uniform_unit_vector(n, k):
    rng = np.random.default_rng(1)
    draws = haar(n, 20_000, rng) if n == k else stiefel(n, k, 20_000, rng)
    law = stats.beta((n - 1) / 2, (n - 1) / 2, loc=-1, scale=2)
    assert stats.kstest(draws, law.cdf, axis=0).pvalue.min() > 1e-7


@pytest.mark.parametrize("p", [3, 4, 7])
def test_trace_moments(p):
    draws = haar(p, 40_000, np.random.default_rng(2))
    assert_mean(np.einsum("bii->b", draws) ** 2, 1)
    assert_mean(np.einsum("bij,bji->b", draws, draws), 1)


def test_square_frames_take_both_orientations():
    assert_mean(np.linalg.det(stiefel(3, 3, 10_000, np.random.default_rng(3))) > 0, 0.5)


def test_frames_are_orthonormal_and_may_be_empty():
    rng = np.random.default_rng(4)
    frames = stiefel(400, 150, 2, rng)
    assert np.allclose(frames.swapaxes(1, 2) @ frames, np.eye(150), atol=1e-13)
    assert stiefel(4, 0, 2, rng).shape == (2, 4, 0)
    assert haar(4, 0, rng).shape == (0, 4, 4)
    with pytest.raises(ValueError, match="no 5 orthonormal columns"):
        stiefel(4, 5, 1, rng)


def test_closed_form_rotations_are_matrix_exponentials():
    direction, angles = np.array([0.6, 0, -0.48, 0.64]), np.array([-4, 0.3, 2])
    tangent = sum(direction[j] * generator(4, 1, j) for j in (0, 2, 3))
    rotations = axis_rotation(1, direction, angles)
    assert np.allclose(rotations, linalg.expm(angles[:, None, None] * tangent))
    column = np.outer(np.cos(angles), np.eye(4)[1]) - np.outer(np.sin(angles), direction)
    assert np.allclose(rotations[:, :, 1], column)
    assert np.allclose(plane_rotation(4, 3, 1, 0.7), linalg.expm(0.7 * generator(4, 3, 1)))
    with pytest.raises(ValueError, match="length 1"):
        axis_rotation(0, direction, 1.0)
