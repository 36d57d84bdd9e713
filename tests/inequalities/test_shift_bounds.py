"""Ziv–Zakai, Weiss–Weinstein and Fano's inequality in full, where each is an equality."""

import numpy as np
import pytest
from scipy import special

from simlab import BadInput
from simlab import inequalities as ineq

SHIFTS = np.linspace(0, 20, 100_001)[1:]


@pytest.mark.parametrize(("power", "risk"), [(2, 1), (1, np.sqrt(2 / np.pi))])
def test_ziv_zakai_gives_the_risk_of_a_standard_normal_posterior(power, risk):
    bound = ineq.ziv_zakai(shifts=SHIFTS, overlaps=2 * special.ndtr(-SHIFTS / 2), power=power)
    assert 0.999 * risk < bound < risk


def test_ziv_zakai_fills_valleys_in_any_order():
    bound = ineq.ziv_zakai(shifts=[6, 2, 4], overlaps=[0.25, 0.5, 0])
    assert bound == 0.5 * 1 + 0.25 * (9 - 1)


def test_weiss_weinstein_tends_to_the_variance_of_a_normal_posterior():
    h = np.array([0.01, 2])
    bounds = ineq.weiss_weinstein(
        shift=h, affinity=np.exp(-(h**2) / 8), double_affinity=np.exp(-(h**2) / 2)
    )
    assert bounds == pytest.approx([1, 1 / np.sinh(1)])


@pytest.mark.parametrize("count", [2, 3, 50])
def test_fano_gives_the_error_of_a_symmetric_channel(count):
    errors = np.array([0, 1e-6, 0.1, 0.45])
    rows = np.column_stack([1 - errors, *[errors / (count - 1)] * (count - 1)])
    found = ineq.fano_error(entropy=special.entr(rows).sum(axis=1), count=count)
    assert found == pytest.approx(errors)


def test_impossible_input_is_refused():
    with pytest.raises(BadInput, match="overlaps must lie"):
        ineq.ziv_zakai(shifts=[1], overlaps=[1.5])
    with pytest.raises(BadInput, match="below inside"):
        ineq.weiss_weinstein(shift=1, affinity=0.5, double_affinity=0.6, inside=0.5)
    with pytest.raises(BadInput, match="nats"):
        ineq.fano_error(entropy=3, count=8)
