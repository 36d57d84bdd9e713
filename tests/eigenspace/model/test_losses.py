"""Each form of each loss against its definition."""

import numpy as np
import pytest
from scipy.linalg import expm

import simlab
from simlab.base.errors import ReplicateFailed
from simlab.groups.haar import haar
from simlab.problems.eigenspace.model.estimates import Weighted
from tests.support import simulate

VALUES = np.array([7.0, 4, 4, 2, 1, 0.5])
DEFINITIONS = {
    "hs": lambda error: np.linalg.norm(error, axis=(1, 2)) ** 2,
    "operator": lambda error: np.linalg.norm(error, 2, axis=(1, 2)) ** 2,
    "sin_theta": lambda error: np.linalg.norm(error, axis=(1, 2)) / np.sqrt(2),
    "sin_theta_operator": lambda error: np.linalg.norm(error, 2, axis=(1, 2)),
    "excess": lambda error: -np.einsum("bkk,k->b", error, VALUES),
}
CASES = [(name, [1, 2, 3, 4]) for name in DEFINITIONS] + [("hs", [1, 5]), ("operator", [2, 3, 6])]


def loss_of(name, indices, values=VALUES):
    return simlab.problem(spectrum="explicit", values=values, indices=indices, loss=name).loss


@pytest.mark.parametrize(("name", "indices"), CASES)
def test_all_forms_agree_with_the_definition(name, indices):
    loss, rng = loss_of(name, indices), np.random.default_rng(0)
    target = np.diag(np.isin(np.arange(1, 7), indices).astype(float))
    vectors, weights = haar(6, 20, rng), rng.random((20, 6))
    basis, weighted = vectors[:, :, : len(indices)], (vectors * weights[:, None]) @ vectors.mT

    expected = DEFINITIONS[name](basis @ basis.mT - target)
    np.testing.assert_allclose(loss.of_basis(basis), expected)
    np.testing.assert_allclose(loss.of_matrix(basis @ basis.mT), expected)
    expected = DEFINITIONS[name](weighted - target)
    np.testing.assert_allclose(loss.of(Weighted(vectors, weights)), expected)
    np.testing.assert_allclose(loss.of_matrix(weighted), expected)
    for width in (1, 4):
        thin = Weighted(vectors[:, :, :width], weights[:, :width], rest=weights[:, -1])
        np.testing.assert_allclose(loss.of(thin), DEFINITIONS[name](thin.matrices() - target))


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("d", [1, 3, 4])
def test_the_ceiling_is_the_loss_of_the_worst_projection(name, d):
    loss = loss_of(name, list(range(1, d + 1)))
    assert loss.of_basis(np.eye(6)[None, :, -d:]) == pytest.approx(loss.ceiling)


@pytest.mark.parametrize(("name", "weight"), [("hs", 2), ("operator", 1), ("excess", 5)])
def test_tiny_losses_keep_their_digits(name, weight):
    loss, turn = loss_of(name, [1, 2, 3]), np.zeros((6, 6))
    turn[3, 0] = 1e-12
    vectors = expm(turn - turn.T)[None]
    basis, weights = vectors[:, :, :3], np.array([[1.0, 1, 1, 0, 0, 0]])
    expected = pytest.approx(weight * 1e-24, rel=1e-6, abs=0)
    assert loss.of_basis(basis)[0] == expected
    assert loss.of(Weighted(vectors, weights))[0] == expected
    assert loss.of_matrix(basis @ basis.mT)[0] == expected


def test_huge_eigenvalues_do_not_magnify_rounding_in_the_excess():
    loss = loss_of("excess", [1, 2], [1e40, 1e40, 1])
    basis = np.concatenate([haar(2, 20, np.random.default_rng(0)), np.full((20, 1, 2), 1e-20)], 1)
    np.testing.assert_allclose(loss.of_basis(basis), 2)


def test_a_slightly_shrunk_projector_is_not_taken_for_a_projection():
    shrunk = (1 - 1e-9) * np.diag([1.0, 0, 0, 0, 0, 0])[None]
    assert loss_of("excess", [1]).of_matrix(shrunk)[0] == pytest.approx(7e-9, rel=1e-6)


def test_a_users_loss_sees_the_rotated_truth_and_has_no_bounds():
    def frobenius(estimate, truth, eigenvalues):
        assert truth[0, 1] != 0
        return ((estimate - truth) ** 2).sum() * eigenvalues[0]

    own = simlab.problem(p=4, loss=frobenius, prior="trace")
    assert not own.bounds()
    assert own.loss.equivariant_truths == ("trace",)
    built_in = simulate(simlab.problem(p=4), "pca", 50)["loss"]
    np.testing.assert_allclose(simulate(own, "pca", 50)["loss"], 2 * built_in)


def test_a_users_loss_must_return_a_number():
    with pytest.raises(ReplicateFailed, match="shape"):
        simulate(simlab.problem(p=4, loss=lambda estimate, truth: estimate - truth), "pca", 4)
