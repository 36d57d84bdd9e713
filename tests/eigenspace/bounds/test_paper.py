"""The numbered results of Wahl's paper, and the reductions to testing, against plain statements."""

import itertools

import numpy as np
import pytest
from scipy import linalg, optimize, stats

from simlab.base.errors import BadInput
from simlab.groups import TracePrior
from simlab.groups.rotations import plane_rotation
from simlab.inequalities import pca_kl
from simlab.problems.eigenspace import bounds
from simlab.problems.eigenspace.bounds.classical import hypotheses, windows
from simlab.problems.eigenspace.model import plane
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from tests.support import assert_mean, eigenspace_model


def model_of(eigenvalues, indices, **data):
    return eigenspace_model(
        Spectrum.of(np.array(eigenvalues, dtype=float)), np.array(indices), **data
    )


def found(model, name):
    return next(bound for bound in bounds.all_bounds(model) if bound.name == name)


def all_windows(model):
    """For every subset J that meets both sides, its size and the informations across it."""
    values = model.spectrum.eigenvalues
    information = model.n * np.subtract.outer(values, values) ** 2 / np.outer(values, values)
    inside = np.isin(np.arange(model.p), model.indices)
    for chosen in itertools.product((False, True), repeat=model.p):
        if (block := information[np.ix_(inside & chosen, ~inside & chosen)]).size:
            yield sum(chosen), block


@pytest.mark.parametrize("n", [1, 8, 60, 10**4])
@pytest.mark.parametrize(
    ("eigenvalues", "indices"),
    [
        (np.arange(1.0, 9) ** -2, [0, 1, 2]),
        (np.arange(1.0, 9) ** -2, [4]),
        ([9, 2, 2, 1.5, 1, 1, 1, 1], [0, 1, 2]),
    ],
)
def test_theorem_1_is_maximised_over_all_subsets(eigenvalues, indices, n):
    model = model_of(eigenvalues, indices, n=n)
    best = max(np.minimum(1 / block, 1 / size).sum() for size, block in all_windows(model))
    assert bounds.theorem1_sum(model) == pytest.approx(best)
    assert found(model, "theorem1").value == pytest.approx(2 / 3 * best)


def test_theorem_1_fails_with_a_constant_above_0_83():
    model = model_of([2.54, 1], [0], n=2)
    minimax = plane.minimax_risks(model, np.array([0]), np.array([1]))[0]
    assert minimax / bounds.theorem1_sum(model) == pytest.approx(0.83, abs=0.005)


@pytest.mark.parametrize("n", [2, 40, 10**4])
@pytest.mark.parametrize("eigenvalues", [np.arange(1.0, 6) ** -2, [3, 3, 1, 1, 1]])
def test_corollary_4_is_maximised_over_subsets_and_concentrations(eigenvalues, n):
    model = model_of(eigenvalues, [0, 1], n=n)

    def best_of(size, block):
        def negative(log_h):
            prior = TracePrior(size, np.exp(log_h))
            return -2 * prior.prefactor**2 * (1 / (block + prior.information)).sum()

        return -optimize.minimize_scalar(negative, bounds=(-2, 8)).fun

    best = max(best_of(*window) for window in all_windows(model))
    assert 0.995 * best <= found(model, "corollary4").value <= best


def test_corollary_4_past_the_largest_exact_prior(monkeypatch):
    model = model_of([2] + [1] * 1999, [0], n=8000)
    exact = found(model, "corollary4").value
    monkeypatch.setattr(windows, "MAX_DIMENSION", 1000)
    assert 0.985 * exact < found(model, "corollary4").value < exact


def test_corollary_4_with_the_exact_prior_information():
    """A11: the printed 8h²p halves this bound."""
    assert found(model_of([2, 1], [0], n=20, h=1), "corollary4").value == pytest.approx(
        0.0480, abs=5e-5
    )
    assert 2 * TracePrior(2, 1).prefactor ** 2 / (10 + 16) == pytest.approx(0.0248, abs=5e-5)


@pytest.mark.parametrize("h", [0.05, 1, 4, 300])
@pytest.mark.parametrize("data", [{"n": 1}, {"n": 50}, {"n": 10**10}, {"sigma": 0.5}])
def test_theorem_2_holds_with_its_explicit_constant(h, data):
    """§4.3 and §4.4, for any index set (A5)."""
    model = model_of([5, 3, 2, 1, 1], [0, 2], h=h, **data)
    result, laplacian = bounds.theorem2(model), found(model, "laplacian").value
    assert 0 < result.bound <= laplacian
    if (h, data) == (300, {"n": 10**10}):
        assert result.bound == pytest.approx(laplacian, rel=0.01)


def test_inequality_4_11():
    x, y, delta = np.random.default_rng(0).random((3, 1000))
    assert (1 / (x + y) >= np.minimum((1 - delta) / x, delta / y)).all()


@pytest.mark.parametrize("n", [1, 30, 10**6])
@pytest.mark.parametrize(("p", "d"), [(2, 1), (30, 4), (10, 5)])
def test_corollaries_1_and_2_follow_from_theorem_1(n, p, d):
    spikes = np.linspace(6, 2, d)
    for heights, result in [
        ([3] * d, bounds.corollary1(n=n, p=p, d=d, height=3)),
        (spikes, bounds.corollary2(n=n, p=p, spikes=spikes)),
    ]:
        theorem1 = 2 / 3 * bounds.theorem1_sum(model_of([*heights] + [1] * (p - d), range(d), n=n))
        assert theorem1 / 2 * (1 - 1e-12) <= result.bound <= theorem1 * (1 + 1e-12)


@pytest.mark.parametrize("alpha", [0.1, 1, 4])
@pytest.mark.parametrize("d", [1, 2, 7, 40])
def test_corollary_3_follows_from_theorem_1(alpha, d):
    places = np.arange(1.0, 2 * d + 1)
    for n in (1, 20, 10**3, 10**7):
        exponential = bounds.corollary3_exponential(n=n, alpha=alpha)
        for target, indices in [("single", [d - 1]), ("leading", range(d))]:
            polynomial = bounds.corollary3_polynomial(n=n, d=d, alpha=alpha, target=target)
            for values, result in [
                (places ** (-alpha - 1), polynomial),
                (np.exp(-alpha * places), exponential),
            ]:
                total = bounds.theorem1_sum(model_of(values, indices, n=n))
                assert 0 < result.bound <= 2 / 3 * total * (1 + 1e-12)


def test_corollary_3_has_the_rates_of_1_4_and_sharp_constants_for_one_pair():
    single = bounds.corollary3_polynomial(n=10**6, d=10, alpha=1, target="single")
    leading = bounds.corollary3_polynomial(n=10**6, d=10, alpha=1)
    assert (single.rate, leading.rate) == pytest.approx((1e-4, 1e-4 * (1 + np.log(10))))
    pair = found(model_of(np.exp([-2, -4]), [0], n=100), "theorem1").value
    assert bounds.corollary3_exponential(n=100, alpha=2).bound == pytest.approx(pair)


def test_corollary_3s_printed_minorant_is_false():
    """A4: the proof needs α + 1 where it has α."""
    i, j, k = np.arange(6.0, 11)[:, None], np.arange(11.0, 16), np.arange(1, 6)
    total = np.minimum((i * j) ** 1.1 / (1000 * (j**1.1 - i**1.1) ** 2), 0.1).sum()
    printed, corrected = (
        np.minimum(25 / (1000 * k), k / 5).sum() / (2 * a**2 * 3**a) for a in (0.1, 1.1)
    )
    assert [total, printed, corrected] == pytest.approx([0.223, 2.557, 0.00704], rel=2e-3)


def test_lemma_8():
    """With (A.1) and (A.2) at the two ends."""
    ratios = []
    for m, x in itertools.product([1, 2, 3, 10, 1000], np.geomspace(1e-5, 1e4, 60)):
        k = np.arange(1, m + 1)
        total, result = np.minimum(x / k, k / m).sum(), bounds.lemma8(m, x)
        assert total >= result.bound
        assert x < m or total == pytest.approx((m + 1) / 2)
        assert x > 1 / m or total >= x * np.log(m + 1)
        ratios.append(total / result.rate)
    assert min(ratios) == pytest.approx(0.5, abs=1e-3)
    assert bounds.lemma8(5, 0).rate == 0


def test_results_refuse_parameters_outside_their_assumptions():
    with pytest.raises(BadInput, match="Corollary 1"):
        bounds.corollary1(n=5, p=4, d=1, height=0.5)
    with pytest.raises(BadInput, match="Corollary 2"):
        bounds.corollary2(n=5, p=3, spikes=[3, 2])
    with pytest.raises(BadInput, match="Theorem 2"):
        bounds.theorem2(model_of([2, 1], [0]))


@pytest.mark.slow
@pytest.mark.parametrize(("ratio", "n"), [(30, 1), (30, 3), (2, 40)])
def test_le_cam_uses_the_error_of_the_likelihood_ratio_test(ratio, n):
    model = model_of([ratio, 1], [0], n=n)
    (sine,), _ = hypotheses._best_turns(model, np.array([n * (ratio - 1) ** 2 / ratio]))
    turn = plane_rotation(2, 0, 1, np.arcsin(sine))
    rows = np.random.default_rng(0).standard_normal((160_000, n, 2)) * np.sqrt([ratio, 1])
    errors = ((rows @ turn) ** 2 - rows**2).sum(axis=1) @ [1 / ratio, 1] < 0
    assert_mean(2 * sine**2 / 4 * errors, found(model, "le_cam").value)


def test_le_cam_and_assouad_have_the_gaussian_constants():
    thresholds = np.linspace(1, 1.4, 1000)
    constant = (thresholds**2 * stats.norm.sf(thresholds)).max()
    model = model_of([30, 20, 20, 0, 0, -10, -50], [0, 1, 2], sigma=1)
    assert found(model, "le_cam").value == pytest.approx(2 * constant / 20**2, rel=1e-3)
    expected = 4 * constant * (2 / 20**2 + 1 / 40**2)
    assert found(model, "assouad").value == pytest.approx(expected, rel=1e-3)


def test_the_graphs_in_fanos_packing_are_far_apart_and_hard_to_tell():
    """Facts (i) and (ii), in the forms that the packing uses."""
    rng, values = np.random.default_rng(1), np.array([9.0, 5, 4, 3, 1, 0.5])
    for step in 10 ** rng.uniform(-2, 0.5, 30):
        slopes = step * rng.standard_normal((2, 4, 2))
        turns = [linalg.polar(np.block([[np.eye(2), -b.T], [b, np.eye(4)]]))[0] for b in slopes]
        first, second = (turn[:, :2] @ turn[:, :2].T for turn in turns)
        stretch = 1 + np.linalg.norm(slopes, 2, axis=(1, 2)).max() ** 2
        assert ((first - second) ** 2).sum() >= 2 * (
            (slopes[0] - slopes[1]) ** 2
        ).sum() / stretch**2
        assert pca_kl(values, turns[0], n=1) <= 8.5**2 / 4.5 * (slopes[0] ** 2).sum() / 2


@pytest.mark.parametrize("n", [10**2, 10**6, 10**12])
def test_fano_gives_the_rate_of_corollary_1(n):
    for p, d in [(1000, 1), (1000, 30), (10**4, 5000)]:
        rate = bounds.corollary1(n=n, p=p, d=d, height=2).rate
        value = found(model_of([2] * d + [1] * (p - d), range(d), n=n), "fano").value
        assert rate / 200 < value < rate / 20
    if n == 10**12:
        # Unsaturated, in high dimension: max ρ(ρ − 1 − log ρ)/8, at ρ ≈ 0.2.
        assert value == pytest.approx(0.02024 * rate, rel=0.01)
