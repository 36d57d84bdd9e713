"""The catalogue of bounds: reference values, what each covers, and extreme inputs."""

import math

import numpy as np
import pytest
from scipy import optimize

import simlab
from simlab.problems.eigenspace.bounds import all_bounds
from simlab.problems.eigenspace.bounds.networks import excess, nodes
from simlab.problems.eigenspace.model import plane
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from tests.support import eigenspace_model

POLYNOMIAL = {"spectrum": "polynomial", "alpha": 1}
EXPONENTIAL = {"spectrum": "exponential", "alpha": 1}
DENOISING = {"model": "denoising", "noise": 0, "sigma": 1, "d": 1}

# Settings, the Laplacian bound and the minimax risk, computed independently of the package.
HAAR_REFERENCE = [
    ({"height": 2, "p": 2, "d": 1, "n": 5}, 0.3076923077, 0.3856889241),
    ({"height": 2, "p": 2, "d": 1, "n": 200}, 0.01923076923, 0.02066810012),
    ({**DENOISING, "height": 2, "p": 2}, 0.25, 0.3274255985),
    ({"height": 2, "p": 30, "d": 1, "n": 100}, 0.5272727273, 0.7044),
    ({"height": 3, "p": 30, "d": 5, "n": 60}, 1.785714286, 2.3182),
    ({**POLYNOMIAL, "p": 20, "d": 5, "n": 50}, 0.5283153202, 0.69327),
    ({**POLYNOMIAL, "p": 20, "d": 5, "n": 500}, 0.07419815609, 0.080086),
    ({**POLYNOMIAL, "p": 20, "indices": [5], "n": 100}, 0.2647517119, 0.38115),
    ({**EXPONENTIAL, "p": 12, "d": 3, "n": 20}, 0.1309878723, 0.19667),
    ({**EXPONENTIAL, "p": 12, "d": 8, "n": 5}, 0.3963818464, 1.7816),
    ({**DENOISING, "height": 8, "p": 30}, 0.4677419355, 0.7025),
]
# Settings, the Laplacian bound and Corollary 4.
TRACE_REFERENCE = [
    ({**POLYNOMIAL, "p": 10, "d": 3, "n": 20, "h": 1}, 0.2785514472, 0.1099917614),
    ({"height": 3, "p": 10, "d": 2, "n": 50, "h": 0.5}, 0.3482636909, 0.02750308059),
    ({"height": 3, "p": 10, "d": 2, "n": 50, "h": 4}, 0.1973461292, 0.1738943277),
]


def cell(**settings):
    return {
        bound.name: bound
        for bound in simlab.problem(**{"model": "pca", **settings}).bounds_with(False)
    }


def values(eigenvalues, indices, loss="hs", **data):
    model = eigenspace_model(
        Spectrum.of(np.array(eigenvalues, dtype=float)), np.array(indices), **data
    )
    return {bound.name: bound.value for bound in all_bounds(model, loss)}


def plain_energy(conductances, y, costs=1.0):
    laplacian, masses = np.diag(conductances.sum(axis=1)) - conductances, costs * np.ones(len(y))
    return (masses * y) @ np.linalg.solve(np.diag(masses) + laplacian, laplacian @ y)


def inverse_information(eigenvalues, n):
    gaps = np.subtract.outer(eigenvalues, eigenvalues) + np.diag([np.inf] * len(eigenvalues))
    return np.outer(eigenvalues, eigenvalues) / (n * gaps**2)


@pytest.mark.parametrize(("settings", "laplacian", "minimax"), HAAR_REFERENCE)
def test_haar_reference_rows(settings, laplacian, minimax):
    bounds = cell(**settings)
    assert bounds["laplacian"].value == pytest.approx(laplacian, rel=1e-8)
    best = np.nanmax([bound.value for bound in bounds.values() if bound.proven])
    assert minimax / 1.15 <= best <= minimax * (1 + 1e-9)
    if settings.get("n", math.inf) >= settings.get("d", 1):
        assert minimax / bounds["matched"].value <= (1.3 if "spectrum" in settings else 1.55)


@pytest.mark.parametrize(("settings", "laplacian", "corollary4"), TRACE_REFERENCE)
def test_trace_reference_rows(settings, laplacian, corollary4):
    bounds = cell(prior="trace", **settings)
    assert bounds["laplacian"].value == pytest.approx(laplacian, rel=1e-8)
    assert bounds["corollary4"].value == pytest.approx(corollary4, rel=1e-8)


@pytest.mark.parametrize("loss", ["hs", "excess", "operator"])
def test_each_bound_covers_only_the_risks_that_it_bounds(loss):
    haar, trace = cell(loss=loss), cell(loss=loss, prior="trace", h=4)
    assert list(haar) == list(trace)
    for name, bound in trace.items():
        assert bound.proven == (name not in ("asymptotic", "large_p", "large_p_pca"))
        assert bound.needs == (("projection",) if loss != "hs" and bound.proven else ())
        assert bool(bound.reason) == math.isnan(bound.value)
        if name in ("laplacian", "corollary4", "projection"):
            assert (bound.applies_to, bound.covers) == ("bayes", ("trace",))
        elif not bound.reason:
            assert (bound.applies_to, bound.covers) == ("minimax", ("haar", "worst"))
            assert bound == haar[name]


def test_a_flat_trace_prior_is_haar():
    flat = cell(prior="trace", h=0)
    assert flat["laplacian"].value == cell()["laplacian"].value
    assert flat["corollary4"].value == 0
    assert "trace" in flat["paths"].covers


def test_a_near_tie_does_not_ruin_the_solve():
    tied = values([3, 2, 1, 1, 0.5], [0, 1], n=10)
    assert tied["laplacian"] == pytest.approx(0.589, abs=5e-4)
    for gap in (1e-6, 1e-9, 3e-16):
        near = values([3, 2, 1 + gap, 1, 0.5], [0, 1], n=10)
        assert near["laplacian"] == pytest.approx(tied["laplacian"], rel=1e-5)
        assert near["matched"] <= near["paths"] <= tied["paths"]


def test_a_near_tie_across_the_boundary_is_a_coin_toss():
    bounds = values([1e9, 1 + 1e-15, 1, 1e-9], [0, 1], n=1000)
    assert [bounds["laplacian"], bounds["paths"]] == pytest.approx([0.5, 0.5], rel=1e-7)


@pytest.mark.parametrize("n", [10**14, 10**18])
def test_huge_samples_give_equation_1_3(n):
    eigenvalues = np.arange(1.0, 21) ** -2
    limit = 2 * inverse_information(eigenvalues, n)[:5, 5:].sum()
    bounds = values(eigenvalues, range(5), n=n)
    for name in ("laplacian", "matched", "paths", "asymptotic"):
        assert bounds[name] == pytest.approx(limit, rel=1e-9, abs=0)
    assert 1 - 1e-5 < bounds["corollary4"] / limit < 1


def test_ratios_of_eigenvalues_outlive_their_underflow():
    deep = cell(**EXPONENTIAL, p=2000, d=1500, n=10**9)
    shallow = cell(**EXPONENTIAL, p=70, d=40, n=10**9)
    for name in ("laplacian", "matched", "theorem1", "assouad", "asymptotic"):
        assert deep[name].value == pytest.approx(shallow[name].value, rel=1e-5, abs=0)


@pytest.mark.parametrize("data", [{"n": 1}, {"n": 3}, {"n": 10**7}, {"sigma": 0.3}, {"sigma": 1e3}])
@pytest.mark.parametrize("ratio", [1.001, 2.54, 1e8])
def test_matched_is_the_minimax_risk_in_two_dimensions(data, ratio):
    model = eigenspace_model(Spectrum.of(np.array([ratio, 1.0])), np.array([1]), **data)
    exact = plane.minimax_risks(model, np.array([0]), np.array([1]))[0]
    bounds = {bound.name: bound.value for bound in all_bounds(model) if bound.proven}
    assert bounds["matched"] == pytest.approx(exact, rel=1e-8, abs=0)
    assert np.nanmax(list(bounds.values())) <= exact


@pytest.mark.parametrize(("indices", "n"), [([0, 1], 30), ([2], 60), ([0, 3], 15)])
def test_matched_is_near_the_best_fractional_matching(indices, n):
    eigenvalues, (first, second) = np.arange(1.0, 6) ** -2, np.triu_indices(5, 1)
    model = eigenspace_model(Spectrum.of(eigenvalues), np.array(indices), n=n)
    risks, plain = plane.minimax_risks(model, first, second), inverse_information(eigenvalues, n)

    def energy(shares):
        conductances = np.triu(2 * plain)
        conductances[first, second] *= 1 - shares
        conductances[first, second] += shares * risks / (1 - 2 * risks)
        return plain_energy(conductances + conductances.T, model.in_target * 1.0)

    loads = optimize.LinearConstraint(np.eye(5)[:, first] + np.eye(5)[:, second], ub=1)
    options = {"bounds": [(0, 1)] * 10, "constraints": loads, "tol": 1e-12}
    best = -optimize.minimize(lambda shares: -energy(shares), np.zeros(10), **options).fun
    assert 0.995 * best <= values(eigenvalues, indices, n=n)["matched"] <= best * (1 + 1e-7)


def test_t_rows_carry_less_information():
    eigenvalues = np.array([5.0, 3, 2, 1])
    heavy, light = values(eigenvalues, [0, 1], n=40, df=3), values(eigenvalues, [0, 1], n=40)
    conductances = 2 * inverse_information(eigenvalues, 40 * 7 / 9)
    assert heavy["laplacian"] == pytest.approx(plain_energy(conductances, np.array([1.0, 1, 0, 0])))
    assert heavy["asymptotic"] == pytest.approx(light["asymptotic"] * 9 / 7)
    assert heavy["assouad"] == light["assouad"]
    assert light["matched"] < heavy["matched"] <= heavy["paths"]


@pytest.mark.parametrize("n", [3, 30, 2000])
@pytest.mark.parametrize("eigenvalues", [np.arange(1.0, 13) ** -2, np.linspace(3, 1, 12)])
def test_excess_bound_is_the_weighted_minimum_at_the_best_pivot(eigenvalues, n):
    y, plain = 1.0 * (np.arange(12) < 5), inverse_information(eigenvalues, n)
    costs = np.abs(eigenvalues - np.linspace(eigenvalues[5], eigenvalues[4], 500)[:, None])
    best = max(plain_energy(plain * np.add.outer(w, w), y, w) for w in costs)
    bounds = values(eigenvalues, range(5), "excess", n=n)
    assert bounds["laplacian"] == pytest.approx(best, rel=1e-4)
    limit = (plain * np.subtract.outer(eigenvalues, eigenvalues))[:5, 5:].sum()
    assert bounds["asymptotic"] == pytest.approx(limit)


def test_operator_bounds_are_a_share_of_the_hilbert_schmidt_ones():
    hs, operator = (cell(height=3, p=8, d=5, n=20, loss=loss) for loss in ("hs", "operator"))
    assert operator["laplacian"].value == pytest.approx(hs["laplacian"].value / 6)
    assert "no closed-form limit" in operator["asymptotic"].reason


@pytest.mark.parametrize(("n", "expected"), [(10**5, 1), (4 * 10**6, 0.4)])
def test_the_projection_bound_is_the_risk_of_pca_at_large_p(n, expected):
    bounds = cell(height=2, p=10**6, d=1, n=n, loss="operator")
    assert bounds["projection"].value == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("data", [{"n": 50}, {"n": 10**8}, {"sigma": 1e-3}])
@pytest.mark.parametrize("indices", [range(5), range(150), [99], range(0, 300, 2)])
def test_binning_a_long_spectrum_loses_little_and_gains_nothing(monkeypatch, data, indices):
    eigenvalues = np.arange(1.0, 301) ** -1.1
    exact = values(eigenvalues, indices, **data)["laplacian"]
    monkeypatch.setattr(nodes, "_MAX_UNBINNED", 0)
    monkeypatch.setattr(nodes, "_MAX_BINS", 40)
    binned = values(eigenvalues, indices, **data)["laplacian"]
    assert 0.95 * exact < binned <= exact * (1 + 1e-12)


@pytest.mark.parametrize("data", [{"n": 50}, {"sigma": 0.01}])
@pytest.mark.parametrize("eigenvalues", [np.arange(1.0, 901) ** -2, 1 + 1e-12 * np.arange(900)])
def test_bins_hold_the_mean_information_of_their_pairs(data, eigenvalues):
    model = eigenspace_model(
        Spectrum.of(eigenvalues.repeat(1 + np.arange(900) % 3)), np.arange(3), **data
    )
    (bins,) = nodes.split(model)
    levels, counts = np.arange(900), model.spectrum.counts
    totals = model.information(levels[:, None], levels) * np.outer(counts, counts)
    totals = np.add.reduceat(np.add.reduceat(totals, bins.top, axis=0), bins.top, axis=1)
    assert len(bins.top) < 400
    np.testing.assert_allclose(bins.information, totals / np.outer(bins.counts, bins.counts), 1e-9)


def test_many_distinct_eigenvalues():
    bounds = cell(**POLYNOMIAL, p=10**5, d=50, n=10**12)
    head, tail = np.arange(1.0, 51)[:, None] ** -2, np.arange(51.0, 10**5 + 1) ** -2
    limit = 2e-12 * (head * tail / (head - tail) ** 2).sum()
    assert "approximate" in bounds["asymptotic"].detail
    assert 0.999 * limit < bounds["laplacian"].value < bounds["asymptotic"].value < limit


@pytest.mark.parametrize(("d", "n"), [(1, 2), (3, 10), (5, 4), (5, 200)])
def test_the_excess_projection_bound_solves_its_convex_program(d, n):
    eigenvalues = np.array([3, 1, 0.8, 0.5, 0.45, 0.4])
    y, plain = 1.0 * (np.arange(6) < d), inverse_information(eigenvalues, n)
    constraints = [
        {"type": "eq", "fun": lambda b: b.sum() - d},
        {"type": "ineq", "fun": lambda b: b - b**2 - (plain * (b[:, None] - b) ** 2).sum(axis=1)},
    ]
    start = np.full(6, d / 6)
    least = optimize.minimize(
        lambda b: eigenvalues @ (y - b), start, constraints=constraints, tol=1e-12
    ).fun
    model = eigenspace_model(Spectrum.of(eigenvalues), np.arange(d), n=n)
    assert 0.99 * least < excess.projection(model, *nodes.split(model)).value < least * (1 + 1e-7)


def test_rank_bound_and_its_refusals():
    assert cell(height=9, p=30, d=10, n=4)["rank"].value == pytest.approx(6 * 16 / 22)
    assert "n < min(d, p − d) = 10" in cell(height=9, p=30, d=10, n=10)["rank"].reason
    assert "denoising" in cell(**DENOISING)["coordinates"].reason


@pytest.mark.parametrize("alpha", [0.05, 1, 8])
@pytest.mark.parametrize(("indices", "n"), [(range(8), 5), (range(8, 12), 5), ([0, 4, 5, 9], 2)])
def test_coordinates_is_below_the_risk_given_the_coordinates(alpha, indices, n):
    eigenvalues, y = np.exp(-alpha * np.arange(12)), np.isin(np.arange(12), indices)
    rows = np.random.default_rng(0).standard_normal((2000, 12, n)) * np.sqrt(eigenvalues)[:, None]
    seen = np.linalg.qr(rows).Q[:, y]
    missed = y.sum() - (seen**2).sum(axis=(1, 2))
    risks = missed * (12 - n - missed) / (12 - n)
    bound = values(eigenvalues, indices, n=n)["coordinates"]
    assert bound <= risks.mean() + 4.5 * risks.std() / np.sqrt(2000)
    if alpha == 8 and n == 5:
        assert bound == pytest.approx(risks.mean(), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_extreme_inputs_give_ordered_finite_bounds(seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(2, 10)
    logs = -np.cumsum(10 ** rng.uniform(*[(-2, 0.5), (-12, 1), (-1, 3)][seed % 3], levels))
    counts = np.where(rng.random(levels) < 0.3, 10 ** rng.integers(0, 5, levels), 1)
    inside = rng.permutation(levels) < rng.integers(1, levels)
    if seed % 4:
        spectrum = Spectrum(np.exp(logs), logs, counts)
        data = {"n": int(10 ** rng.uniform(0, rng.choice([2, 18])))}
    else:
        spectrum, data = Spectrum(logs, logs - np.inf, counts), {"sigma": 10 ** rng.uniform(-9, 9)}
    model = eigenspace_model(spectrum, np.flatnonzero(inside.repeat(counts)), **data)

    bounds = {b.name: b.value for b in all_bounds(model) if b.proven and not b.reason}
    assert all(0 <= value <= model.d * (1 - model.d / model.p) for value in bounds.values())
    assert max(bounds["theorem1"], bounds["corollary4"]) <= bounds["laplacian"] * (1 + 1e-7)
    assert bounds["laplacian"] <= bounds["matched"] <= bounds["paths"]
    assert bounds["le_cam"] <= bounds["assouad"] / 2 * (1 + 1e-9)
