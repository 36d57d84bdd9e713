"""Ziv–Zakai, Weiss–Weinstein and the Bayes risk's own bound, pinned from both sides."""

import math

import numpy as np
import pytest
from scipy import special, stats

import simlab
from tests.parametric.engineers import KnownPhase
from tests.parametric.models import binomial, cell, model, reasons, values
from tests.support import assert_mean, simulate

pytestmark = pytest.mark.slow

NAMES = ("ziv_zakai", "weiss_weinstein", "bayes_risk")
# The Bayes risk by a plain simulation, and the two bounds by their formulas for a flat prior.
KNOWN_PHASE = {
    -15: (0.296567, 0.162579, 0.186175),
    -10: (0.209241, 0.0736359, 0.0682121),
    -5: (0.0527977, 0.0109951, 0.00285142),
    0: (0.000766615, 0.000463136, 0.000395153),
    10: (4.03157e-05, 4.02836e-05, 3.98474e-05),
}


@pytest.mark.parametrize("snr_db", KNOWN_PHASE)
def test_a_tone_through_its_threshold(snr_db):
    risk, *formulas = KNOWN_PHASE[snr_db]
    bounds = {b.name: b for b in simlab.problem(model=KnownPhase, snr_db=snr_db).bounds()}
    for name, formula in zip(NAMES, formulas, strict=False):
        assert 0.99 * formula < bounds[name].value < 1.001 * formula
        assert bounds[name].numerical
    assert risk / 1.15 < bounds["bayes_risk"].value < risk
    assert (bounds["bayes_risk"].numerical, bounds["bayes_risk"].certified) == (True, None)


@pytest.mark.parametrize(("snr_db", "se"), [(0, 1.3e-5), (10, 6e-9)])
def test_the_optimal_risk_includes_the_outliers(snr_db, se):
    columns = simulate(simlab.problem(model=KnownPhase, snr_db=snr_db), "bayes", 8192)
    for end in ("lower", "upper"):
        assert_mean(columns[end], KNOWN_PHASE[snr_db][0], se, detects=0.1)


def test_a_sampler_gets_certified_bounds():
    """With a normal prior and law, all three would be the Bayes risk but for their margins."""
    problem = cell(
        stats.norm(0, 2),
        sample=lambda t, size, rng: rng.normal(t, 1, size),
        log_likelihood=lambda t, x: -((x - t) ** 2) / 2,
        target=lambda t: -3 * t,
    )
    for bound in problem.bounds():
        if bound.name in NAMES:
            assert 0.87 * 7.2 < bound.value < 7.2
            # The posterior is a quadrature over θ, whose error is only estimated.
            assert bound.numerical == (bound.name == "bayes_risk") == (bound.certified is None)


def test_a_vector_with_a_nuisance_parameter():
    design = np.array([[1, 0.9, 0], [0.9, 1, 0.3], [0, 0.3, 2]]) * 3
    risk = np.linalg.inv(design.T @ design + np.eye(3))[[0, 2], [0, 2]].sum()
    law = lambda t: stats.multivariate_normal(design @ t, np.eye(3))  # noqa: E731
    found = values(cell(stats.norm(np.zeros(3)), law, target=lambda t: t[[0, 2]]))
    assert all(0.87 * risk < found[name] < risk for name in NAMES), found


def test_without_data_the_bounds_are_those_of_the_flat_prior():
    """Weiss–Weinstein's is h²(1 − h)²/2h at h = 1/3."""
    found = values(cell(stats.uniform(), lambda _: stats.bernoulli(0.5)))
    assert 0.97 / 12 < found["ziv_zakai"] < 1 / 12
    assert 0.93 * 2 / 27 < found["weiss_weinstein"] < 2 / 27


def test_a_support_that_moves():
    """Data within 1/20 of θ overlap by 1 − 10h at a shift of h."""
    found = values(cell(stats.uniform(), lambda t: stats.uniform(t - 0.05, 0.1)))
    h = np.linspace(0, 0.1, 100_001)[1:]
    overlap = (1 - h) * (1 - 10 * h)
    formula = np.trapezoid(h / 2 * overlap, h)
    assert 0.88 * formula < found["ziv_zakai"] < formula
    doubled = (1 - 2 * h) * np.maximum(1 - 20 * h, 0)
    formula = ((h * overlap) ** 2 / (2 * (overlap - doubled) + 1e-300)).max()
    assert 0.85 * formula < found["weiss_weinstein"] < formula


def test_a_target_that_jumps():
    """The best shift h for the sign of θ confuses (−h, 0) with (0, h)."""
    found = values(cell(stats.uniform(-1, 2), stats.norm, target=lambda t: float(t > 0)))
    h = np.linspace(0, 1, 1001)
    formula = (h * special.ndtr(-h / 2)).max() / 4
    assert 0.95 * formula < found["ziv_zakai"] < formula


def test_absolute_error():
    problem = cell(stats.norm(0, 2), stats.norm, {"loss": "absolute"})
    assert 0.98 < values(problem)["ziv_zakai"] / math.sqrt(1.6 / math.pi) < 1
    assert "squared error only" in reasons(problem)["weiss_weinstein"]


def test_what_does_not_apply_is_refused_with_its_reason():
    circle = model(stats.uniform(0, 6), lambda t: stats.poisson(2 + np.cos(t * np.pi / 3)))
    circle.period = 6
    wrapped = reasons(simlab.problem(model=circle))
    assert all("has a period" in wrapped[name] for name in NAMES[:2])
    assert "bayes_risk" not in wrapped
    assert "discrete" in reasons(cell(stats.binom(3, 0.5), stats.norm))["ziv_zakai"]
    own = reasons(cell(stats.binom(3, 0.5), stats.norm, {"loss": lambda a, b: abs(a - b)}))
    assert set(NAMES) <= set(own)
    assert set(NAMES) <= set(reasons(cell(stats.uniform(), binomial(2), target=lambda _: 1.0)))
