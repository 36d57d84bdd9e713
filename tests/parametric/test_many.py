"""A law that is run on many θ at once gives what single calls give, or is not run so."""

import math

import numpy as np
import pytest
from scipy import linalg, special, stats

from simlab import BadInput, Box, ComplexNormal
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.many import Many
from tests.parametric.models import model

X = np.linspace(0.1, 2, 4)
MATRIX = np.arange(12.0).reshape(4, 3)


def shifted_in_place(t):
    mean = t * 1
    alias = mean
    mean += 1
    return alias


def summed(t):
    total = t[0]
    total += t[1]
    return total + t[0]


@pytest.mark.parametrize(
    "code",
    [
        lambda t: t[0] * np.exp(-t[1] * X) + t[2],
        lambda t: special.expit(MATRIX @ t) - X @ MATRIX @ t,
        lambda t: np.outer(X, np.sin(t[:2])) * t[1:] @ np.outer(X, t[::2]).T,
        lambda t: np.exp(1j * np.outer(t, X)).conj().T.imag,
        lambda t: np.where(t[0] < X, t[1], 0) + np.clip(X, t[0], None) + np.sinc(X - t[2]),
        lambda t: (t[:, None] * X).sum(axis=-1) / np.mean(t[:, None] * X, 1) + t.max(),
        lambda t: (t[:, None] * X).std(axis=0, keepdims=True).reshape(2, 2)[[1, 0], ..., None],
        lambda t: np.concatenate([t, [1, t[0]], X]) + np.stack([t, X[:3]], axis=-1).ravel()[1],
        lambda t: np.interp(X - t[0], X, X**2) + np.sort(t)[1] + np.linalg.norm(t, ord=1),
        lambda t: np.cumsum(t) + np.diag(t) + np.subtract.outer(t, t) + t[np.argmax(t)],
        lambda t: np.exp(np.full(4, t[0]) * X) + np.array([t[0], 1, t[2], 2]) * t[1],
        lambda t: np.dot(np.array([[1, t[0]], [t[0], 1]]), t[:2]) + len(t) * np.ones_like(t[:2]),
        lambda t: np.diff(np.sort(np.outer(t, t - 0.5), axis=0)) + np.cumprod(np.outer(t, X))[5],
        lambda t: np.interp(X, X + t[0], X**2) + np.interp(t, X, X**2, left=9).sum(),
        summed,
    ],
)
def test_numpy_code_gives_the_same_at_once(code):
    # With as many θ as coordinates, a mistaken axis raises no error.
    for count in (3, 4, 7):
        thetas = np.random.default_rng(count).random((count, 3))
        found = np.moveaxis(code(Many(thetas.T.copy())).values, -1, 0)
        np.testing.assert_allclose(found, [code(theta) for theta in thetas], rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    "code",
    [
        lambda t: t if t[0] > 0.5 else -t,
        lambda t: max(t[0], 0.5),
        lambda t: math.exp(t[0]),
        lambda t: X[: int(4 * t[0])],
        lambda t: t[t > 0.5],
        lambda t: np.fill_diagonal(np.eye(3) * t, 1),
        lambda t: np.asarray(t, dtype=float),
        shifted_in_place,
    ],
)
def test_code_that_needs_one_value_is_refused(code):
    with pytest.raises((TypeError, ValueError)):
        code(Many(np.random.default_rng(0).random((3, 20))))


def swallowing(t):
    try:
        return stats.norm(math.exp(t[0]) * X)
    except TypeError:
        return stats.norm(X)


@pytest.mark.parametrize(
    ("law", "together"),
    [
        (lambda t: stats.norm(t[0] * X, scale=t[1]), True),
        (lambda t: stats.norm(scale=t[1] * X), True),
        (lambda t: (stats.poisson(t[0] * X), stats.binom(n=3, p=t[1])), True),
        (lambda t: stats.multinomial(5, [t[0] / 2, t[1] / 2, 1 - t.mean()]), True),
        (lambda t: stats.multivariate_normal(t, [[1, t[0] / 2], [t[0] / 2, 1]]), True),
        (lambda t: stats.multivariate_normal(X, linalg.toeplitz(t[0] ** np.arange(4))), None),
        (lambda t: stats.norm(t[0] if t[0] < 0.89 else t[1]), False),
        (lambda t: stats.poisson(t[0], loc=1), False),
        (lambda t: stats.bernoulli(stats.norm.cdf(X, t[0], scale=t[1])), True),
        (swallowing, False),
    ],
)
def test_the_likelihood_is_scipys(law, together):
    calls = []

    def counted(theta):
        calls.append(theta)
        return law(theta)

    likelihood = Estimation(model(Box([0.1, 0.1], 0.9), counted)()).likelihood
    rng = np.random.default_rng(0)
    thetas = rng.uniform(0.1, 0.9, (60, 2))
    data = likelihood.draw(thetas, np.arange(60), rng)
    calls.clear()
    found = likelihood.paired(thetas, data)
    assert together is None or (len(calls) < 10) == together
    assert np.diag(likelihood.crossed(thetas, data)) == pytest.approx(found, rel=1e-9)
    for theta, row, log in zip(thetas[:9], data, found, strict=False):
        laws, parts = law(theta), likelihood.present(row[None])
        pairs = zip(laws, parts, strict=True) if likelihood.several else [(laws, parts)]
        logs = [np.sum((getattr(p, "logpmf", None) or p.logpdf)(x[0])) for p, x in pairs]
        assert log == pytest.approx(sum(logs), rel=1e-9)


def test_a_log_likelihood_is_called_once_for_many():
    calls = []

    def sample(t, size, rng):
        return rng.normal(t[0], t[1], (size, 4)), rng.poisson(t[1], size)

    def log_likelihood(t, data):
        calls.append(t)
        return stats.norm.logpdf(data[0], *t).sum(axis=1) + data[1] * np.log(t[1]) - t[1]

    kind = model(Box([0.1, 0.1], 0.9), sample=sample, log_likelihood=log_likelihood)
    likelihood, rng = Estimation(kind()).likelihood, np.random.default_rng(0)
    thetas = rng.uniform(0.1, 0.9, (60, 2))
    data = likelihood.draw(thetas, np.arange(60), rng)
    singly = np.diag(likelihood.crossed(thetas, data))
    calls.clear()
    assert likelihood.paired(thetas, data) == pytest.approx(singly, rel=1e-12)
    assert len(calls) < 10


def test_a_fault_at_one_theta_among_many_is_named():
    for law in (lambda t: stats.norm(1 / t), lambda t: ComplexNormal(1, abs(t))):
        likelihood = Estimation(model(Box(-1, 1), law)()).likelihood
        with pytest.raises(BadInput, match="fails at θ = 0:"):
            likelihood.product(np.arange(-32, 32)[:, None] / 32)


def caught_root(t):
    try:
        return math.sqrt(1e-4 - (t - 0.375) ** 2)
    except Exception:
        return 0


def caught_division(t):
    try:
        return np.exp(-1 / (t - 0.375) ** 2)
    except ZeroDivisionError:
        return 1


def edited_view(t):
    mean = t * X
    np.asarray(mean)[0] += abs(t - 0.375) < 0.01
    return mean


@pytest.mark.parametrize(
    "mean",
    [
        caught_root,
        caught_division,
        edited_view,
        lambda t: (t > 0.37) + (t < 0.38),
        lambda t: np.sum([t > 0.37, t < 0.38]),
        lambda t: np.select([t < 0.37, t < 0.38], [0, 1]),
    ],
)
def test_a_branch_that_spot_checks_miss(mean):
    likelihood = Estimation(model(Box(0, 1), lambda t: stats.norm(t * X + mean(t)))()).likelihood
    thetas = np.arange(129) / 128
    logs = [stats.norm.logpdf(X, t * X + mean(t)).sum() for t in thetas.tolist()]
    assert likelihood.crossed(thetas[:, None], X[None])[:, 0] == pytest.approx(logs)
