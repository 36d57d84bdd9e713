"""Deferring SciPy's distributions changes neither SciPy nor what users' code means."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy
from scipy import stats
from scipy.stats import norm

from simlab.problems.parametric.laws.freezing import Deferred, deferring

FROZEN = type(stats.norm(0, 1))
calls = 0


def helper(theta, *, scale=2):
    return stats.norm(theta, scale=scale)


def imports_it(theta):
    from scipy.stats import norm as normal

    return normal(theta, 2)


def enclosing(family):
    return lambda theta: family(theta, 2)


class Model:
    family = stats.norm

    def law(self, theta):
        return stats.norm(theta, 2)

    def from_an_attribute(self, theta):
        return self.family(theta, 2)

    def by_identity(self, theta):
        return stats.norm(theta, 2 if self.family is stats.norm else 9)

    def by_equality(self, theta):
        return stats.norm(theta, {stats.norm: 2}.get(self.family, 9))


@pytest.mark.parametrize(
    ("law", "is_frozen"),
    [
        (Model().law, False),
        (lambda theta: norm(theta, 2), False),
        (lambda theta: scipy.stats.norm.freeze(theta, 2), False),
        (lambda theta: next(helper(each) for each in [theta]), False),
        (lambda theta: norm(theta, 2 * isinstance(norm, stats.rv_continuous)), False),
        (imports_it, False),
        (enclosing(stats.norm), False),
        (Model().by_equality, False),
        (Model().by_identity, True),
        (Model().from_an_attribute, True),
    ],
)
def test_a_law_is_the_same_however_it_names_scipy(monkeypatch, law, is_frozen):
    frozen, freeze = [], stats.rv_continuous.freeze

    def counted(*arguments, **keywords):
        frozen.append(arguments)
        return freeze(*arguments, **keywords)

    monkeypatch.setattr(stats.rv_continuous, "freeze", counted)
    found = deferring(law)(1.0)
    assert (found.dist, bool(frozen)) == (stats.norm, is_frozen)
    assert (found.mean(), found.std()) == (1, 2)


def test_other_threads_get_scipys_own_meanwhile():
    seen = []

    def law(theta):
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(Model().law, 0).result())
        return stats.norm(theta, 1)

    assert isinstance(deferring(law)(1.0), Deferred)
    assert [type(each) for each in seen] == [FROZEN]


def test_a_law_may_assign_to_its_globals():
    def law(theta):
        global calls
        calls += 1
        return stats.norm(theta, 1)

    before = calls
    deferring(law)(1.0)
    assert calls == before + 1


def test_code_that_needs_scipys_real_objects_gets_them():
    assert deferring(lambda theta: stats.make_distribution(stats.gamma)(a=theta))(3.0).mean() == 3


def test_a_model_in_an_installed_package_is_deferred_too():
    from simlab.experiments.models import Shares

    assert type(deferring(Shares().law)([0.5, 0.25, 0.25])) is Deferred
