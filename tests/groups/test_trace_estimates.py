import math

import pytest

from simlab.base.errors import BadInput
from simlab.groups import TracePrior
from simlab.groups.trace_estimates import (
    concentration_for,
    gross_witten_wadia,
    overlap_floor,
    prefactor_floor,
)


@pytest.mark.parametrize("p", [2, 3, 8, 41, 400])
@pytest.mark.parametrize("h", [0, 0.1, 0.5, 1, 7, 1e4])
def test_corollary_5_and_the_overlap_floor(p, h):
    prior = TracePrior(p, h)
    overlap = prior.mean_trace / p
    assert overlap_floor(p, h) <= overlap
    assert prefactor_floor(p, overlap) <= prior.prefactor
    if h >= 1:
        assert overlap - overlap_floor(p, h) < 4.25 / p
        assert prior.prefactor - prefactor_floor(p, overlap) < 1.2 / (p - 1)


def test_corollary_5_needs_the_positive_part():
    """A3: squaring the printed expression would put 6.12 below a Bayes risk of 0.448."""
    prior = TracePrior(2, 0.1)
    overlap = prior.mean_trace / 2
    printed = overlap**2 - 2 * (1 - overlap**2)
    assert printed == pytest.approx(-1.885, abs=1e-3)
    assert 2 * printed**2 / (1 + 8 * 0.1**2 * 2) == pytest.approx(6.12, abs=0.01)
    assert prefactor_floor(2, overlap) == 0


@pytest.mark.parametrize("delta", [0.9, 0.3, 0.01])
def test_proposition_4_has_one_concentration_for_every_dimension(delta):
    limit = 1 / (4 * delta) if delta < 0.5 else 1 - delta
    found = {p: concentration_for(p, delta) for p in (2, 3, 10, 101)}
    for p, h in found.items():
        assert TracePrior(p, h).mean_trace == pytest.approx((1 - delta) * p, rel=1e-8)
        assert h <= limit * (1 + 1e-8)
    assert found[101] == pytest.approx(limit, rel=0.02)
    with pytest.raises(BadInput, match="delta"):
        concentration_for(5, 1 + delta)


@pytest.mark.parametrize("p", [2, 5, 30])
def test_the_normalizer_grows_as_in_4_5(p):
    """(4.5) for δ = 0.1, and the convexity step that turns it into Proposition 4."""
    prior = TracePrior(p, 15)
    assert 0.9 * 15 * p**2 <= prior.log_normalizer <= 15 * p * prior.mean_trace


@pytest.mark.parametrize("h", [0.2, 0.5, 0.8, 3, 1e3])
def test_gross_witten_wadia_limit(h):
    """(4.9)–(4.10). The gap closes like log(h)/p."""
    gaps = [TracePrior(p, h).log_normalizer / p**2 - gross_witten_wadia(h) for p in (100, 600)]
    assert abs(gaps[1]) <= abs(gaps[0]) / 5 + 1e-12
    assert abs(gaps[1]) < (1 + math.log1p(h)) / 2400


def test_gross_witten_wadia_at_p_40():
    assert TracePrior(40, 1).log_normalizer / 1600 == pytest.approx(0.4547, abs=5e-5)
