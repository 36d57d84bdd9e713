"""Identities and corrections for Chandak, *Minimax theory*."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from simlab import inequalities as ineq


def test_affinity_scheffe_neyman_pearson_and_bretagnolle_huber():
    rng = np.random.default_rng(0)
    tests = np.array(list(itertools.product([0, 1], repeat=5)))
    for p, q in rng.dirichlet(np.full(5, 0.5), (100, 2)):
        affinity = np.minimum(p, q).sum()
        errors = tests @ p + (1 - tests) @ q
        assert affinity == pytest.approx(1 - ineq.total_variation(p, q))
        assert affinity == pytest.approx(errors.min())
        assert (tests[errors.argmin()] == (q > p)).all()
        assert affinity >= math.exp(-ineq.kl_divergence(p, q)) / 2


def test_the_mle_is_not_minimax_at_a_finite_n():
    n, counts, chances = 10, np.arange(11), np.linspace(0, 1, 101)[:, None]

    def worst(estimates):
        return np.sum(
            stats.binom.pmf(counts, n, chances) * (estimates - chances) ** 2, axis=1
        ).max()

    assert worst(counts / n) == pytest.approx(0.025)
    assert worst((counts + math.sqrt(n) / 2) / (n + math.sqrt(n))) == pytest.approx(
        0.0144, abs=5e-5
    )


def test_a8_the_averaged_information_needs_a_factor_n():
    n, means = 1000, 0.1 * np.arange(8)
    kl = (means[:, None] - means) ** 2 / 2
    packing = {"separation": 0.1**2, "log_count": math.log(8)}
    printed = ineq.fano(information=kl.mean(), **packing)
    assert printed == pytest.approx(0.0016, abs=5e-5)
    assert printed > 1 / n
    exact = ineq.gaussian_mutual_information(math.sqrt(n) * means)
    assert kl.mean() < exact < ineq.averaged_information(kl, n)
    assert ineq.fano(information=ineq.averaged_information(kl, n), **packing) == 0
