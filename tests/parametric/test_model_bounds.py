"""The bounds that are found from a likelihood alone, pinned from both sides."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from simlab import Box, Finite
from tests.parametric.models import binomial, cell, reasons, values

LE_CAM = 0.16572  # The largest value of t²·Φ(−t).


@pytest.mark.slow
def test_a_normal_mean():
    found = values(cell(Box(-3, 3), stats.norm))
    assert found["van_trees"] == pytest.approx(1 / (1 + (math.pi / 3) ** 2), rel=0.02)
    assert found["le_cam"] == pytest.approx(LE_CAM, rel=1e-3)
    assert found["assouad"] == pytest.approx(2 * LE_CAM, rel=1e-3)
    assert 0.058 < found["fano"] < 0.07

    def two_points(a):
        return a**2 * integrate.quad(lambda x: stats.norm.pdf(x) / np.cosh(a * x), -20, 20)[0]

    best = max(two_points(a) * math.exp(-(a**2) / 2) for a in np.linspace(1, 1.5, 51))
    assert found["chapman_robbins"] == pytest.approx(best, rel=1e-3)


def test_van_trees_for_a_binomial_and_a_target():
    prior = stats.cosine(0.45, 0.15 / math.pi)
    information = prior.expect(lambda t: 25 / t / (1 - t)) + (math.pi / 0.15) ** 2
    assert values(cell(Box(0.3, 0.6), binomial(25)))["van_trees"] == pytest.approx(
        1 / information, rel=0.03
    )
    squares = cell(Box(0.3, 0.6), binomial(25), target=lambda t: t**2)
    assert values(squares)["van_trees"] == pytest.approx(0.9**2 / information, rel=0.03)


@pytest.mark.slow
def test_certified_bounds_add_up_over_coordinates():
    found = values(cell(Box([-50] * 3, 50), stats.norm))
    assert 0.85 < found["van_trees"] / 3 < 1
    assert 0.85 < found["assouad"] / (3 * 2 * LE_CAM) < 1
    assert 0.85 < found["le_cam"] / LE_CAM < 1


@pytest.mark.slow
def test_what_does_not_apply_is_refused_with_its_reason():
    uniform = cell(Box(1, 2), lambda t: stats.uniform(0, t))
    assert "support of the data moves" in reasons(uniform)["van_trees"]
    assert values(uniform)["le_cam"] == pytest.approx(1 / 16, rel=1e-3)
    two = reasons(cell(Finite([0, 1]), stats.norm))
    assert "discrete" in two["van_trees"]
    assert "three hypotheses" in two["fano"]
    absolute = reasons(cell(Box(0, 1), binomial(3), {"loss": "absolute"}))
    assert set(absolute) == {"van_trees", "chapman_robbins"}
    assert (
        "triangle"
        in reasons(cell(Box(0, 1), binomial(3), {"loss": lambda a, b: abs(a - b)}))["fano"]
    )
    flat = reasons(cell(stats.uniform(), binomial(3)))
    assert "does not vanish" in flat["van_trees"]
    assert "has a prior" in flat["le_cam"]


def test_van_trees_is_not_fooled_by_a_law_that_jumps():
    problem = cell(Box(0, 1), lambda t: stats.binom(50, 0.1 if t < 0.5 else 0.9))
    assert values(problem)["van_trees"] <= problem.optimal().upper < 0.064
