"""Wahl's (3.1), and Proposition 1 on finite groups."""

import itertools
import math

import numpy as np
import pytest

from simlab import BadInput
from simlab import inequalities as ineq

S3 = list(itertools.permutations(range(3)))
TABLE = np.array([[S3.index(tuple(g[i] for i in h)) for h in S3] for g in S3])
INVERSE = np.argmin(TABLE, axis=1)


def random_model(rng):
    """The data are the truth g times an independent group element."""
    noise = rng.dirichlet(np.full(6, 8))
    laws = noise[TABLE[INVERSE]]
    model = {
        "prior": rng.dirichlet(np.full(6, 3)),
        "targets": rng.normal(size=(6, 2)),
        "chi2": ineq.chi2_divergence(laws, laws[0]),
    }
    return laws, model


def test_unbiased_bound_is_attained_for_a_binomial_with_one_trial():
    theta, others = np.array([0.3, 0.6]), np.array([0.5, 0.6 + 0.2 * 0.24 / 0.21])
    chi2 = (others - theta) ** 2 / (theta * (1 - theta))
    assert ineq.chapman_robbins(shifts=others - theta, chi2=chi2) == pytest.approx(0.21 + 0.24)


def test_unbiased_bound_tends_to_cramer_rao():
    shifts = np.array([[1.0], [0.1], [1e-5]])
    bounds = ineq.chapman_robbins(shifts=shifts, chi2=np.expm1(10 * shifts**2))
    assert bounds[0] < bounds[1] < bounds[2] == pytest.approx(1 / 10)


def test_proposition_1_holds_on_a_nonabelian_group():
    rng = np.random.default_rng(0)
    ratios = []
    for _ in range(300):
        laws, model = random_model(rng)
        joint = model["prior"][:, None] * laws
        means = joint.T @ model["targets"] / joint.sum(axis=0)[:, None]
        risk = np.sum(joint * ((model["targets"][:, None] - means) ** 2).sum(axis=-1))
        ratios.append(ineq.finite_group_chapman_robbins(group=S3, **model) / risk)
    assert 0.5 < max(ratios) <= 1


def test_the_moves_are_the_best_of_all():
    rng = np.random.default_rng(1)
    for _ in range(20):
        _, model = random_model(rng)
        prior, targets = model["prior"], model["targets"]
        every = [
            ineq.bayesian_chapman_robbins(
                shifts=[
                    prior @ (targets[TABLE[:, INVERSE[h]], j] - targets[:, j])
                    for j, h in enumerate(moves)
                ],
                chi2=model["chi2"][list(moves)],
                prior_chi2=[ineq.chi2_divergence(prior[TABLE[:, h]], prior) for h in moves],
            )
            for moves in list(itertools.product(range(6), repeat=2))[1:]
        ]
        assert ineq.finite_group_chapman_robbins(group=S3, **model) == pytest.approx(max(every))
        matrices = [np.eye(3)[:, g] for g in S3]
        assert ineq.finite_group_chapman_robbins(group=matrices, **model) == pytest.approx(
            max(every)
        )


def test_a_uniform_prior_or_a_point_mass_gives_zero():
    model = {"group": S3, "targets": np.arange(6), "chi2": np.zeros(6)}
    assert ineq.finite_group_chapman_robbins(prior=np.full(6, 1 / 6), **model) == 0
    assert ineq.finite_group_chapman_robbins(prior=np.eye(6)[2], **model) == 0


def test_two_point_form_is_at_the_best_prior():
    q = np.linspace(0.5, 0.99, 5000)[:, None]
    bounds = ineq.bayesian_chapman_robbins(
        shifts=3 * (2 * q - 1), chi2=0.7, prior_chi2=(2 * q - 1) ** 2 / (q * (1 - q))
    )
    assert ineq.two_point_chapman_robbins(separation=9, chi2=0.7) == pytest.approx(bounds.max())
    assert ineq.two_point_chapman_robbins(separation=9, chi2=math.inf) == 0


@pytest.mark.parametrize("group", [S3[:3], [S3[0], S3[1], S3[1]], [[0, 1], [1, 1], [0, 0]]])
def test_what_is_not_a_group_is_refused(group):
    with pytest.raises(BadInput, match="not a group"):
        ineq.finite_group_chapman_robbins(
            group=group, prior=[0.5, 0.3, 0.2], targets=[1, 2, 3], chi2=[0, 1, 1]
        )
