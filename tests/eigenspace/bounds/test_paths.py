"""Each step of the path bound's proof, and its value against a plain sum over all sets."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from scipy.sparse import csgraph

import simlab
from simlab.problems.eigenspace.bounds.networks.matching import best_matching
from simlab.problems.eigenspace.bounds.networks.nodes import split
from simlab.problems.eigenspace.bounds.networks.paths import loop_sum, path_energy
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from tests.support import assert_mean, eigenspace_model


def variance_bound(n, edges):
    exact = {3: n * (n**2 + 3 * n + 4), 4: n * (n**3 + 6 * n**2 + 21 * n + 20)}
    return exact.get(edges) or n * math.prod(n + 2 * r - 3 for r in range(2, edges + 1))


def edge_matrix(p, path, amounts):
    matrix = mp.zeros(p)
    for (first, second), amount in zip(itertools.pairwise(path), amounts, strict=True):
        matrix[first, second] = matrix[second, first] = amount
    return matrix


def mixed_derivative(function, count, step):
    corners = itertools.product((-1, 1), repeat=count)
    total = sum(math.prod(signs) * function([step * s for s in signs]) for signs in corners)
    return total / (2 * step) ** count


def least_energy_over_all_sets(model, between):
    """Ties are split by 1e-20 in 300-digit arithmetic, so that no derivative is needed."""
    p, counts = model.p, model.spectrum.counts
    level = np.arange(len(counts)).repeat(counts)
    values = [mp.mpf(x) + k * mp.mpf(10) ** -20 for k, x in enumerate(model.spectrum.eigenvalues)]
    form = mp.zeros(p)
    for size in range(2, p + 1):
        for members in itertools.combinations(range(p), size):
            if size == 2 and (ends := tuple(level[list(members)]))[0] != ends[1]:
                gap = values[members[0]] - values[members[1]]
                weight = between[ends] / counts[ends[0]] / counts[ends[1]] * gap**2
            elif model.observation.symmetric:
                weight = math.factorial(size) * mp.mpf(model.observation.sigma) ** (2 * size - 2)
            else:
                pairs = sum(
                    1 / (values[j] * values[k]) for j, k in itertools.permutations(members, 2)
                )
                weight = math.factorial(size - 2) * pairs / variance_bound(model.n, size - 1)
                weight *= math.prod(values[j] ** 2 for j in members)
            row = {
                j: 1 / math.prod(values[j] - values[k] for k in members if k != j) for j in members
            }
            for j, k in itertools.product(members, repeat=2):
                form[j, k] += weight * row[j] * row[k]
    y = mp.matrix(model.in_target.repeat(counts).astype(int).tolist())
    return float((y.T * mp.lu_solve(mp.eye(p) + form, form * y))[0])


@pytest.mark.parametrize(
    ("eigenvalues", "indices", "data"),
    [
        ([9, 5, 3, 2, 1, 0.5], [0, 1, 2], {"n": 4}),
        ([9, 5, 3, 2, 1, 0.5], [1, 4], {"n": 9}),
        ([1e9, 1e6, 1e3, 1, 0.1], [0, 1, 2, 3], {"n": 2}),
        ([4, 4, 4, 1, 1, 1, 1], [0, 1, 2], {"n": 3}),
        ([6, 3, 3, 2, 1, 1, 1], [1, 2], {"n": 5}),
        ([3, 0, 0, 0, 0, 0], [0], {"sigma": 1.2}),
        ([4, 2, 2, 1, -1, -1], [0, 3], {"sigma": 0.9}),
    ],
)
def test_the_energy_is_the_minimum_over_all_sets(eigenvalues, indices, data):
    model = eigenspace_model(
        Spectrum.of(np.array(eigenvalues, dtype=float)), np.array(indices), **data
    )
    (nodes,) = split(model)
    matched, between = best_matching(model, nodes)
    with mp.workdps(300):
        expected = least_energy_over_all_sets(model, between)
    assert expected > 1.01 * matched
    assert expected * (1 - 1e-4) <= path_energy(nodes, between) <= expected


def test_a_matrix_functions_derivative_along_a_path_is_a_divided_difference():
    values, path = [3, 2, 1.5, 0.25], (1, 3, 0, 2)
    with mp.workdps(60):
        found = mixed_derivative(
            lambda t: mp.expm(mp.diag(values) + edge_matrix(4, path, t))[1, 2], 3, mp.mpf(1e-9)
        )
    expected = sum(math.exp(x) / math.prod(x - z for z in values if z != x) for x in values)
    assert float(found) == pytest.approx(expected)


@pytest.mark.parametrize("n", [1, 6])
def test_the_covariances_of_wishart_path_scores(n):
    """They are derivatives of E[L_A·L_B] = det(Id − AB)^(−n/2), for covariances Id + A, Id + B."""

    def covariance(first, second):
        edges = len(first) - 1

        def kernel(t):
            product = edge_matrix(4, first, t[:edges]) * edge_matrix(4, second, t[edges:])
            return mp.det(mp.eye(4) - product) ** (-mp.mpf(n) / 2)

        with mp.workdps(80):
            return float(mixed_derivative(kernel, edges + len(second) - 1, mp.mpf(1e-8)))

    assert covariance((0, 1, 3), (0, 1, 3)) == pytest.approx(variance_bound(n, 2))
    assert covariance((0, 1, 3), (0, 2, 3)) == pytest.approx(0)
    assert covariance((0, 1, 3), (0, 3)) == pytest.approx(0)
    assert covariance((0, 1, 2, 3), (0, 1, 3)) == pytest.approx(0)
    row_sum = covariance((0, 1, 2, 3), (0, 1, 2, 3)) + covariance((0, 1, 2, 3), (0, 2, 1, 3))
    assert row_sum == pytest.approx(variance_bound(n, 3))


@pytest.mark.parametrize("edges", [2, 3, 4, 5])
def test_the_loop_sums_count_the_ways_to_join_two_paths(edges):
    """At each inner vertex, the two half-edges of one path meet those of the other in two ways."""
    by_loops = np.zeros(edges + 1)
    for inner in itertools.permutations(range(1, edges)):
        other = (0, *inner, edges)
        for swaps in itertools.product((0, 1), repeat=edges - 1):
            joins = np.zeros((2 * edges, 2 * edges))
            joins[0, edges] = joins[edges - 1, -1] = 1
            for place, swap in enumerate(swaps, 1):
                joins[other[place] - swap, edges + place] = 1
                joins[other[place] - 1 + swap, edges + place - 1] = 1
            by_loops[csgraph.connected_components(joins, directed=False)[0]] += 1
    for n in (1, 2, 7):
        counted = by_loops @ float(n) ** np.arange(edges + 1) / n**edges
        assert counted <= loop_sum(n, edges) * (1 + 1e-12)
        assert edges > 4 or counted == pytest.approx(loop_sum(n, edges))


@pytest.mark.parametrize("drops", [(5.1, 22.8, 39), (30.9, 32.2, 35.9), (17.6, 28.6, 29.8)])
def test_paths_survive_large_ties_with_huge_ratios(drops):
    """One row shows one direction, which leaves nearly the risk of a blind guess, 507.6."""
    logs = -np.array([0, *drops])
    spectrum = Spectrum(np.exp(logs), logs, np.array([1000, 30, 1000, 1]))
    model = eigenspace_model(spectrum, np.arange(1000), n=1)
    (nodes,) = split(model)
    assert 470 < path_energy(nodes, best_matching(model, nodes)[1]) < 507.6


@pytest.mark.slow
def test_pca_correlates_with_a_path_score_by_the_divided_difference():
    values, n = np.array([3.0, 1.5, 1.0]), 6
    rows = np.random.default_rng(0).standard_normal((300_000, n, 3)) * np.sqrt(values)
    scatter = rows.mT @ rows
    leading = np.linalg.eigh(scatter).eigenvectors[:, :, -1]
    b = (leading**2).mean(axis=0)
    difference = sum(b[j] / np.prod(values[j] - np.delete(values, j)) for j in range(3))
    score = scatter[:, 1, 0] * scatter[:, 0, 2] - values[0] * scatter[:, 1, 2]
    score /= values[0] * values.prod()
    assert_mean(leading[:, 1] * leading[:, 2] * score, difference, 5e-4, detects=0.1)


@pytest.mark.parametrize("strength", [0.5, 1, 1.5, 3, 30])
@pytest.mark.parametrize("model", ["pca", "denoising"])
def test_paths_reach_the_large_p_limit_through_the_phase_transition(model, strength):
    p = 10**7
    if model == "pca":
        settings = {"height": 3, "n": strength * p / 4}
        overlap = max(1 - 1 / strength, 0) / (1 + 2 / strength)
    else:
        settings = {"height": math.sqrt(strength * p), "noise": 0, "sigma": 1}
        overlap = max(1 - 1 / strength, 0)
    bounds = {
        b.name: b.value
        for b in simlab.problem(model=model, p=p, d=3, **settings).bounds_with(False)
    }
    assert bounds["large_p"] == pytest.approx(3 * (1 - overlap**2))
    assert bounds["large_p_pca"] == pytest.approx(6 * (1 - overlap))
    assert 0.98 < bounds["paths"] / bounds["large_p"] < 1
