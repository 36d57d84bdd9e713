"""Le Cam, Fano and Assouad against Bayes risks found by enumeration."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from simlab import BadInput
from simlab import inequalities as ineq


def bayes_risk(laws, targets):
    """Under squared error and a uniform choice of row."""
    joint = laws / len(laws)
    means = joint.T @ targets / joint.sum(axis=0)[:, None]
    return np.sum(joint * ((targets[:, None] - means) ** 2).sum(axis=-1))


def test_reduction_to_testing_is_half_the_risk_without_information():
    assert bayes_risk(np.ones((2, 1)), np.array([[0.0], [3.0]])) == 9 / 4
    assert ineq.reduction_to_testing(separation=9, error=0.5) == 9 / 8
    assert ineq.reduction_to_testing(separation=3, error=0.5, triangle=1) == 3 / 4
    assert ineq.assouad(separation=9, tv=0) == 9 / 4


def test_le_cam_forms_are_ordered_below_the_bayes_risk():
    rng = np.random.default_rng(0)
    for _ in range(200):
        laws, targets = rng.dirichlet(np.full(4, 2), 2), rng.normal(size=(2, 3))
        separation = np.sum((targets[0] - targets[1]) ** 2)
        tv = ineq.total_variation(*laws)
        by_kl = ineq.le_cam_kl(separation=separation, kl=ineq.kl_divergence(*laws))
        by_tv = ineq.le_cam_tv(separation=separation, tv=tv)
        doubled = ineq.assouad(separation=separation, tv=tv)
        assert 0 < by_kl <= by_tv == doubled / 2
        assert doubled <= bayes_risk(laws, targets) <= 2 * doubled


@pytest.mark.parametrize("triangle", [1, 2])
def test_the_corollaries_constants(triangle):
    """Chandak's Corollary 1, 1/(16C), and Corollary 2, 1/(8C), which is sharp at N = 4."""
    loss = {"separation": 1, "triangle": triangle}
    assert ineq.le_cam_kl(kl=math.log(2) / 50, n=50, **loss) == pytest.approx(1 / (16 * triangle))
    logs = np.log([4, 5, 100, 1e300])
    bounds = ineq.fano(information=logs / 4, log_count=logs, **loss)
    assert bounds[0] == pytest.approx(1 / (8 * triangle))
    assert (np.diff(bounds) > 0).all()


def test_fano_with_exact_averaged_and_maximal_information():
    n, chances = 6, np.linspace(0.4, 0.6, 8)
    laws = stats.binom.pmf(np.arange(n + 1), n, chances[:, None])
    single = np.column_stack([chances, 1 - chances])
    kl = ineq.kl_divergence(single[:, None], single)
    informations = [
        ineq.mutual_information(laws),
        ineq.averaged_information(kl, n),
        ineq.maximal_information(kl, n),
    ]
    assert informations[0] == pytest.approx(
        stats.entropy(laws.mean(axis=0)) - stats.entropy(laws, axis=1).mean()
    )
    assert informations[1] == pytest.approx(ineq.kl_divergence(laws[:, None], laws).mean())
    assert informations[2] == pytest.approx(stats.entropy(laws[0], laws[-1]))

    bounds = ineq.fano(separation=2, information=informations, log_count=math.log(8))
    best_test = ineq.reduction_to_testing(separation=2, error=1 - laws.max(axis=0).sum() / 8)
    assert 0 < bounds[2] < bounds[1] < bounds[0] < best_test < bayes_risk(laws, np.eye(8))


def test_assouad_is_within_a_factor_two_on_independent_signs():
    flips, sizes = np.array([0.1, 0.3, 0.45]), np.array([1.0, 2.0, 0.5])
    corners = np.array(list(itertools.product([0, 1], repeat=3)))
    laws = np.where(corners[:, None] == corners, 1 - flips, flips).prod(axis=-1)
    bound = ineq.assouad(separation=sizes**2, tv=1 - 2 * flips).sum()
    assert bound == pytest.approx(sizes**2 @ flips / 2)
    assert bound <= bayes_risk(laws, corners * sizes) <= 2 * bound


def test_distinguishable_hypotheses_give_zero():
    assert ineq.le_cam_kl(separation=1, kl=math.inf) == 0
    assert ineq.fano(separation=1, information=math.inf, log_count=3) == 0


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (ineq.le_cam_tv, {"tv": 1.5}, "tv must lie between 0 and 1, got 1.5"),
        (ineq.le_cam_tv, {"tv": [0.1, math.nan]}, "got nan"),
        (ineq.le_cam_tv, {"tv": "0.1"}, "real numbers"),
        (ineq.le_cam_tv, {"tv": 0.1, "triangle": 0.1}, "triangle"),
        (ineq.le_cam_kl, {"kl": -1}, "kl must lie"),
        (ineq.le_cam_kl, {"kl": 1, "n": 0}, "n must lie"),
        (ineq.fano, {"information": 0, "log_count": 0}, "two hypotheses"),
        (ineq.assouad, {"tv": 0, "separation": math.inf}, "finite"),
    ],
)
def test_impossible_input_is_refused(function, arguments, words):
    with pytest.raises(BadInput, match=words):
        function(**{"separation": 1} | arguments)
