"""Counterexamples to formulas in Wahl, *Lower bounds for invariant statistical models*."""

import math

import numpy as np
import pytest
from scipy import linalg, special

import simlab
from simlab import inequalities as ineq


def plane_bayes_risk(n, h):
    """For λ = (2, 1) under the trace prior, by quadrature over the sufficient statistic."""
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    prior = special.softmax(4 * h * np.cos(angles))
    radii = np.linspace(1e-3, 40 + 10 * n, 1500)[:, None, None]
    phases = angles[::2, None]
    law = radii ** (n / 2) * special.kv(n / 2 - 1, 3 * radii / 8)
    joint = law * np.exp(radii / 8 * np.cos(phases - 2 * angles)) * prior
    # The projector is half the identity plus a vector of squared length 1/2, at twice the angle.
    lengths = np.abs(joint @ np.exp(2j * angles)) ** 2 / joint.sum(axis=-1)
    return (1 - lengths.sum() / joint.sum()) / 2


def test_a2_lemma_1s_proof_exchanges_the_measures():
    def determinant_form(first, second):
        return np.linalg.det(2 * np.eye(len(first)) - first @ np.linalg.inv(second)) ** -0.5 - 1

    spectrum = np.array([3.0, 2.0, 1.0])
    rotation = linalg.expm(0.3 * ineq.plane_generators(3).sum(axis=0))
    turned = rotation * spectrum @ rotation.T
    assert determinant_form(np.diag(spectrum), turned) == pytest.approx(0.27717, abs=5e-6)

    nodes, weights = special.roots_hermitenorm(40)
    x = np.stack(np.meshgrid(nodes, nodes, nodes), axis=-1) * np.sqrt(spectrum)
    squared_ratio = np.exp(np.sum(x * (x / spectrum - x @ np.linalg.inv(turned)), axis=-1))
    quadrature = squared_ratio @ weights @ weights @ weights / weights.sum() ** 3 - 1
    assert quadrature == pytest.approx(0.18348, abs=5e-6)
    assert ineq.pca_chi2(spectrum, rotation, n=1) == pytest.approx(quadrature)

    exchanged = determinant_form(np.diag([1, 1, 4, 4]), np.diag([4, 4, 1, 1]))
    assert exchanged == pytest.approx(-0.714, abs=5e-4)
    assert ineq.pca_chi2([4, 4, 1, 1], np.eye(4)[[2, 3, 0, 1]], n=1) == math.inf


def test_a3_corollary_5_can_be_negative():
    square = (simlab.TracePrior(2, 0.1).mean_trace / 2) ** 2
    minorant = square - 2 * (1 - square)
    assert minorant == pytest.approx(-1.885, abs=5e-4)
    assert 2 * minorant**2 / (1 + 8 * 0.1**2 * 2) == pytest.approx(6.12, abs=5e-3)
    assert plane_bayes_risk(n=2, h=0.1) == pytest.approx(0.448, abs=5e-4)


def test_a5_theorem_2_sums_across_the_boundary_of_the_index_set():
    """With I = {1}, a sum split at d = 2 is of order 1/h², while the risk is of order 1/n."""
    n, h, spectrum = 10**8, 1, [4, 1.0001, 1]
    terms = 1 / np.maximum(ineq.pca_information(spectrum, n), h**2 * 3)
    results = simlab.run(
        spectrum="explicit",
        values=spectrum,
        indices=[1],
        n=n,
        prior="trace",
        h=h,
        estimators=["pca"],
        reps=20_000,
        n_jobs=1,
        out=None,
    )
    risk, se = results.risks.loc[0, ["risk", "se"]]
    assert risk == pytest.approx(2 * terms[0, 1:].sum(), abs=4.5 * se)
    assert terms[:2, 2:].sum() > 1e6 * risk


def test_a11_corollary_4_with_the_exact_prior_information():
    prior = simlab.TracePrior(2, 1)
    bounds = simlab.problem(spectrum="explicit", values=[2, 1], n=20, prior="trace", h=1).bounds()
    exact = next(bound.value for bound in bounds if bound.name == "corollary4")
    assert exact == pytest.approx(0.0480, abs=5e-5)
    assert 2 * prior.prefactor**2 / (10 + 8 * 2) == pytest.approx(0.0248, abs=5e-5)
    assert plane_bayes_risk(n=20, h=1) == pytest.approx(0.1638, abs=5e-5)
