"""The Cramér–Rao and Barankin bounds at one θ, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab import BadInput, Box, Finite, Simplex
from simlab.problems.parametric.solve import minimax
from tests.parametric.engineers import Emax, Tone, TwoSources
from tests.parametric.models import cell, model, reasons, values
from tests.support import assert_close

DESIGN = np.random.default_rng(0).normal(size=(120, 50))
LAGS = abs(np.subtract.outer(np.arange(6), np.arange(6)))


def at(theta, space, law=None, **methods):
    return cell(space, law, {"theta": [theta]}, **methods)


@pytest.mark.parametrize(
    ("kind", "theta", "fields", "expected"),
    [
        (Tone, [0.7, 0.3], {"snr_db": -10}, 0.0147059),
        (Tone, [np.pi, -np.pi], {"snr_db": 10}, 0.000147059),
        (Emax, [0, 2, 30, 1.5], {}, 43.0323),
        (TwoSources, [-0.1, 0.15, 1, 1, 1], {}, 7.81628e-05),
    ],
)
def test_reference_values(kind, theta, fields, expected):
    problem = simlab.problem(model=kind, theta=[theta], **fields)
    assert values(problem)["cramer_rao"] == pytest.approx(expected, rel=2e-5)
    assert np.trace(problem.cramer_rao(theta)) == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize(
    ("law", "theta", "expected"),
    [
        (lambda t: stats.cauchy(np.full(5, t)), 1, 2.5),
        (lambda t: stats.laplace(t, 2), 1, 0.25),
        (lambda t: stats.gamma(0.5, scale=t), 2, 0.5 / 4),
        (lambda t: stats.nbinom(3, t), 0.3, 3 / 0.09 / 0.7),
        (lambda t: stats.binom(10, t), 1e-9, 1e10),
        (lambda t: stats.norm(t, 1e-9), 0, 1e18),
        (lambda t: (stats.norm(t, t), stats.poisson(t)), 2, 3 / 4 + 1 / 2),
        (lambda t: stats.multivariate_normal(np.ones(6), t * 0.5**LAGS), 2, 3 / 4),
        (lambda t: simlab.ComplexNormal(np.full(3, 1j * t), t), 2, 3 + 3 / 4),
    ],
)
def test_the_information_of_each_kind_of_law(law, theta, expected):
    box = Box(0, 1) if theta in (0, 1e-9) else Box(0.01, 0.99 if theta < 1 else 9)
    assert cell(box, law).fisher(theta).item() == pytest.approx(expected, rel=1e-4)


def test_nuisance_parameters_in_any_units():
    units = 10.0 ** np.random.default_rng(1).integers(-6, 6, 50)
    design = DESIGN / units
    problem = at(list(units), Box(-9 * units, 9 * units), lambda t: stats.norm(design @ t))
    scales = np.outer(units, units)
    np.testing.assert_allclose(problem.fisher() * scales, DESIGN.T @ DESIGN, atol=1e-6)
    expected = np.linalg.inv(DESIGN.T @ DESIGN)
    np.testing.assert_allclose(problem.cramer_rao() / scales, expected, atol=1e-9)


def test_fifty_categories_need_no_minimax_work(monkeypatch):
    monkeypatch.delattr(minimax, "solve")
    shares = np.arange(1, 51) / 1275
    problem = at(list(shares), Simplex(50), lambda t: stats.multinomial(200, t))
    expected = (np.diag(shares) - np.outer(shares, shares)) / 200
    np.testing.assert_allclose(problem.cramer_rao(), expected, atol=1e-9)
    np.testing.assert_allclose(np.linalg.pinv(problem.fisher(), 1e-10), expected, atol=1e-9)
    assert values(problem) == pytest.approx(dict.fromkeys(values(problem), expected.trace()))
    assert list(values(problem)) == ["cramer_rao", "barankin"]


@pytest.mark.parametrize("n", [1, 5, 100])
def test_a_moving_support_has_only_barankins_bound(n):
    problem = at(2, Box(1e-3, 5), lambda t: stats.uniform(0, np.full(n, t)))
    assert "support of the data moves" in reasons(problem)["cramer_rao"]
    assert 0.99 < values(problem)["barankin"] / (4 / n / (n + 2)) <= 1
    with pytest.raises(BadInput, match="support of the data moves"):
        problem.fisher()


@pytest.mark.parametrize(("n", "rate"), [(1, 1), (5, 2), (1, 5), (40, 0.1)])
def test_barankin_reaches_the_best_unbiased_estimator_of_a_poisson_zero(n, rate):
    law, target = lambda t: stats.poisson(np.full(n, t)), lambda t: np.exp(-t)
    found = values(at(rate, Box(0, np.inf), law, target=target))
    assert found["cramer_rao"] == pytest.approx(np.exp(-2 * rate) * rate / n, rel=1e-4)
    assert 0.99 < found["barankin"] / (np.exp(-2 * rate) * np.expm1(rate / n)) < 1 + 1e-6


def test_barankin_finds_the_sidelobes_of_a_tone():
    """One point with the frequency π away, and any phase, has χ² = exp(4·n·SNR) − 1."""
    low, high = (values(simlab.problem(model=Tone, theta=[[0, 0]], snr_db=s)) for s in (-12, 5))
    assert low["barankin"] > np.pi**2 / np.expm1(64 * 10**-1.2) + low["cramer_rao"]
    assert high["barankin"] == pytest.approx(high["cramer_rao"], rel=1e-3)


def test_two_points_give_chapman_robbins():
    assert values(at(0, Finite([0, 1]), stats.norm)) == {"barankin": pytest.approx(1 / np.expm1(1))}


def test_what_cannot_be_identified_is_named():
    space, law = Box([0.1] * 3, 3), lambda t: stats.norm([t[0] * t[1], t[2]], 0.1)
    named = type("Named", (model(space, law),), {"names": ("gain", "dose", "offset")})
    problem = simlab.problem(model=named, theta=[[1, 2, 1]])
    assert reasons(problem)["cramer_rao"].startswith("gain, dose cannot be identified")
    with pytest.raises(BadInput, match="gain, dose cannot be identified"):
        problem.cramer_rao()
    assert np.linalg.matrix_rank(problem.fisher(), 1e-6) == 2
    sds = [own["cramer_rao_sd"] for own in problem.coordinate_bounds().values()]
    assert sds == pytest.approx([np.inf, np.inf, 0.1])
    product = at([1, 2, 1], space, law, target=lambda t: t[0] * t[1])
    assert product.cramer_rao().item() == pytest.approx(0.01)


def test_refusals():
    assert "infinite" in reasons(at(0, Box(0, 1), lambda t: stats.binom(9, t)))["cramer_rao"]
    jump = at(0, Box(-1, 1), stats.norm, target=lambda t: float(t > 0))
    assert "no derivative" in reasons(jump)["cramer_rao"]
    absolute = cell(Box(-1, 1), stats.norm, {"theta": 0, "loss": "absolute"})
    assert set(reasons(absolute).values()) == {"it bounds the squared error only"}
    for theta in (None, 2, [0, 0], "a", np.nan):
        with pytest.raises(BadInput, match="Give one point"):
            cell(Box(-1, 1), stats.norm).fisher(theta)


def poisson_counts(theta):
    return at(
        theta,
        Box(1e-12, 30),
        target=lambda t: np.exp(-t),
        sample=lambda t, size, rng: rng.poisson(5 * t, size),
        log_likelihood=lambda t, total: total * np.log(t) - 5 * t,
    )


@pytest.mark.slow
def test_a_sampler_gives_both_bounds_with_their_errors():
    first, second = poisson_counts(2).bounds()
    assert_close(first.value, first.se, np.exp(-4) * 0.4)
    assert_close(second.value, second.se, np.exp(-4) * np.expm1(0.4))
    assert not first.proven
    assert "rare data" in reasons(poisson_counts(1e-9))["cramer_rao"]


@pytest.mark.slow
def test_a_sampler_whose_support_moves():
    problem = at(
        2,
        Box(0.01, 9),
        sample=lambda t, size, rng: rng.uniform(0, t, (size, 5)),
        log_likelihood=lambda t, x: np.where(x.max(axis=1) <= t, -5 * np.log(t), -np.inf),
    )
    first, second = problem.bounds()
    assert "support of the data moves" in first.reason
    assert_close(second.value, second.se, 4 / 35)


@pytest.mark.slow
def test_a_kink_off_the_median_is_left_to_draws():
    bound, _ = at(1, Box(-9, 9), lambda t: stats.laplace_asymmetric(2, t)).bounds()
    assert_close(bound.value, bound.se, 1)


@pytest.mark.slow
def test_the_minimax_risk_is_found_on_request():
    coin = model(Box(0, 1), lambda t: stats.binom(4, t))
    settings = {"model": coin, "theta": 0.3, "reps": 64, "n_jobs": 1}
    plain = simlab.run(**settings)
    assert list(plain.risks["estimator"]) == ["mle"]
    assert plain.optimal.empty
    for asked in ({"estimators": ["bayes"]}, {"claims": [lambda: 0.01]}):
        results = simlab.run(**settings, **asked)
        assert results.optimal["risk"].item() == pytest.approx(1 / 36, rel=1e-3)
        assert {"cramer_rao", "le_cam"} <= set(results.bounds["bound"])
    assert simlab.problem(model=coin, theta=0.3).optimal().upper == pytest.approx(1 / 36, rel=1e-3)
