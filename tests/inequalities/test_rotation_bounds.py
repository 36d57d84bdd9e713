"""Wahl's Propositions 1 to 3 on SO(p), from draws, against closed forms."""

import math

import numpy as np
import pytest
from scipy import special

from simlab import BadInput, TracePrior
from simlab import inequalities as ineq
from simlab.groups.rotations import axis_rotation, plane_rotation
from tests.support import assert_close


def projector(rotations):
    return rotations[:, :, :1] @ rotations[:, :, :1].mT


def trace_prior(p, h, size):
    return {
        "draws": TracePrior(p, h).sample(size, 0),
        "log_prior": lambda rotations: h * p * np.trace(rotations, axis1=1, axis2=2),
    }


def angle(rotations):
    return np.arctan2(rotations[:, 0, 1], rotations[:, 0, 0])


def test_proposition_3_gives_corollary_4():
    information, prior = ineq.pca_information([4, 2, 1], 10), TracePrior(3, 1)
    bound = ineq.rotation_van_trees(
        **trace_prior(3, 1, 50_000), target=projector, fisher_info=ineq.fisher_form(information)
    )
    exact = 2 * prior.prefactor**2 * np.sum(1 / (information[0, 1:] + prior.information))
    assert_close(*bound, exact)


def test_proposition_2_on_a_subgroup_gives_the_functional_bound():
    """The third setting of the functional's table: k = 3, n = 50."""
    information = ineq.pca_information([4, 2, 1], 50)
    x = np.append(0, 1 / (information[0, 1:] + 36))
    x /= np.linalg.norm(x)
    direction = np.outer([1, 0, 0], x) - np.outer(x, [1, 0, 0])
    angles = np.arcsin(2 * np.random.default_rng(0).beta(1.5, 1.5, 400_000) - 1) / 3
    bound = ineq.rotation_van_trees(
        draws=axis_rotation(0, x, angles),
        log_prior=lambda u: np.log(np.cos(3 * np.arctan2(u[:, 0] @ x, u[:, 0, 0])) ** 2),
        target=lambda u: u[:, :, 0].sum(axis=1) / math.sqrt(3),
        fisher_info=ineq.fisher_form(information, [direction]),
        directions=[direction],
    )
    assert_close(*bound, 0.00744, detects=0.1)


def test_proposition_1_on_the_circle():
    """Under exp(κ·cos t), Bessel functions give the shift and the prior's χ²."""
    kappa, step = 4, 0.3
    move = plane_rotation(2, 0, 1, step)
    bound = ineq.rotation_chapman_robbins(
        **trace_prior(2, 1, 100_000),
        target=lambda u: u[:, 0, 1],
        moves=move,
        chi2=lambda h: ineq.pca_chi2([2, 1], h, 5),
    )
    exact = ineq.bayesian_chapman_robbins(
        shifts=math.sin(step) * special.i1(kappa) / special.i0(kappa),
        chi2=ineq.pca_chi2([2, 1], move, 5),
        prior_chi2=special.i0(kappa * abs(2 * np.exp(1j * step) - 1)) / special.i0(kappa) - 1,
    )
    assert_close(*bound, exact)


def test_proposition_1_tends_to_proposition_2():
    information, prior = ineq.pca_information([4, 2, 1], 10), TracePrior(3, 1)
    moves = np.tile(np.eye(3), (3, 3, 1, 1))
    for j in (1, 2):
        turn = plane_rotation(3, 0, j, 0.01 / (information[0, j] + prior.information))
        moves[0, j] = moves[j, 0] = turn
    bound = ineq.rotation_chapman_robbins(
        **trace_prior(3, 1, 50_000),
        target=projector,
        moves=moves,
        chi2=lambda h: ineq.pca_chi2([4, 2, 1], h, 10),
    )
    exact = 2 * prior.prefactor**2 * np.sum(1 / (information[0, 1:] + prior.information))
    assert_close(*bound, exact)


def test_a_prior_on_an_arc_is_refused_or_gives_zero():
    arc = {
        "draws": plane_rotation(2, 0, 1, np.random.default_rng(1).uniform(-0.5, 0.5, 4000)),
        "log_prior": lambda u: np.where(abs(angle(u)) < 0.5, 0.0, -np.inf),
        "target": angle,
    }
    with pytest.raises(BadInput, match="does not vanish"):
        ineq.rotation_van_trees(**arc, fisher_info=1)
    move = plane_rotation(2, 0, 1, 0.1)
    assert ineq.rotation_chapman_robbins(**arc, moves=move, chi2=lambda h: 0.1) == (0, 0)


def test_draws_from_another_prior_are_refused():
    wrong = trace_prior(2, 1, 20_000) | {"draws": TracePrior(2, 3).sample(20_000, 0)}
    with pytest.raises(BadInput, match="not from it"):
        ineq.rotation_van_trees(**wrong, target=projector, fisher_info=1)
    with pytest.raises(BadInput, match="not from it"):
        ineq.rotation_chapman_robbins(
            **wrong, target=angle, moves=plane_rotation(2, 0, 1, 0.3), chi2=lambda h: 0.1
        )


def test_a_move_too_large_for_the_draws_is_refused():
    with pytest.raises(BadInput, match="smaller moves"):
        ineq.rotation_chapman_robbins(
            **trace_prior(2, 50, 2000),
            target=angle,
            moves=plane_rotation(2, 0, 1, 1.0),
            chi2=lambda h: 0.1,
        )
