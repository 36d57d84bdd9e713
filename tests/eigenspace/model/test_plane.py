"""The two-dimensional risks against their closed forms in high precision."""

import itertools

import mpmath as mp
import numpy as np
import pytest

from simlab.problems.eigenspace.model.plane import minimax_risks, pca_risks
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from tests.support import eigenspace_model

FIRST, SECOND = np.array([0]), np.array([1])


def risks(large, small, **noise):
    model = eigenspace_model(Spectrum.of(np.array([large, small])), FIRST, **noise)
    return pca_risks(model, FIRST, SECOND)[0], minimax_risks(model, FIRST, SECOND)[0]


def bessel_risks(log_density, b, knots):
    """(1 − E q, (1 − E q²)/2) where r has the density exp(log_density)·I₀(br), unnormalised."""
    nodes, weights = np.polynomial.legendre.leggauss(20)
    mass = first = second = 0
    for low, high in itertools.pairwise(knots):
        for node, weight in zip(nodes, weights, strict=True):
            r = low + (high - low) * (1 + mp.mpf(node)) / 2
            i0, i1 = mp.besseli(0, b * r), mp.besseli(1, b * r)
            share = weight * (high - low) * mp.exp(log_density(r))
            mass, first, second = mass + share * i0, first + share * i1, second + share * i1**2 / i0
    return float(1 - first / mass), float((1 - second / mass) / 2)


@pytest.mark.parametrize(
    ("values", "noise", "expected"),
    [
        ((2, 1), {"n": 5}, (0.5679012346, 0.3856889241)),
        ((2, 1), {"n": 200}, (0.02090112992, 0.02066810012)),
        ((2, 0), {"sigma": 1}, (0.4428205316, 0.3274255985)),
    ],
)
def test_reference_values(values, noise, expected):
    assert risks(*values, **noise) == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 30, 201, 3001])
@pytest.mark.parametrize("ratio", [1 + 1e-9, 1.01, 1.5, 4, 100, 1e8, 1e40])
def test_pca_risk_is_the_hypergeometric_form(n, ratio):
    with mp.workdps(90):
        rho = (mp.mpf(ratio) - 1) / (mp.mpf(ratio) + 1)
        half = mp.mpf(n) / 2
        scale = mp.gamma(1.5) * mp.gamma(half + 0.5) / mp.gamma(half)
        expected = float(1 - rho * scale * mp.hyp2f1(1.5 - half, 0.5, 2, rho**2, maxprec=40_000))
    assert risks(ratio, 1, n=n)[0] == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "ratio"), [(1, 3), (1, 1e8), (3, 1.01), (3, 1e5), (41, 2)])
def test_wishart_risks_are_the_bessel_integrals(n, ratio):
    with mp.workdps(30):
        a, b = (1 + 1 / mp.mpf(ratio)) / 2, (1 - 1 / mp.mpf(ratio)) / 2
        knots = [0, *(2 ** mp.mpf(k) for k in range(-2, int(np.log2(ratio * (n + 60))) + 2))]
        order = mp.mpf(n) / 2 - 1
        expected = bessel_risks(
            lambda r: mp.log(r ** (order + 1) * mp.besselk(order, a * r)), b, knots
        )
    assert risks(ratio, 1, n=n) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize("gap", [1e-7, 0.3, 3, 7, 11, 44, 1e3, 1e8])
def test_denoising_risks_are_the_rice_integrals(gap):
    with mp.workdps(50):
        b = mp.mpf(gap) / 2
        knots = mp.linspace(max(b - 10, 0), b + 10, 16)
        expected = bessel_risks(lambda r: mp.log(r) - r**2 / 2, b, knots)
    assert risks(gap, 0, sigma=1) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("n", [10**13, 10**18])
@pytest.mark.parametrize("information", [1e-3, 1, 30, 1e12])
def test_huge_samples_are_denoising(n, information):
    ratio = 1 + np.sqrt(information / n)
    gap = np.sqrt(n / ratio) * (ratio - 1)
    assert risks(ratio, 1, n=n) == pytest.approx(risks(gap, 0, sigma=1), rel=1e-10, abs=0)


def test_pairs_broadcast_in_either_order_and_past_underflow():
    logs = -np.array([0.0, 1, 2, 2000, 2001])
    model = eigenspace_model(Spectrum(np.exp(logs), logs, np.ones(5, dtype=int)), FIRST, n=2, df=5)
    levels = np.arange(5)
    table = pca_risks(model, levels[:, None], levels)
    assert table == pytest.approx(table.T)
    assert np.diag(table) == pytest.approx(1)
    assert [table[0, 1], table[3, 4]] == pytest.approx([risks(np.e, 1, n=2)[0]] * 2, rel=1e-11)
    assert table[0, 4] < 1e-290
