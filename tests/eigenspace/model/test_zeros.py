"""Zero eigenvalues and samples of low rank, against plain NumPy in all p dimensions."""

import numpy as np
import pytest
from scipy.stats import ortho_group

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from tests.support import SIGMAS, assert_close, mean_and_se, simulate

VALUES = [5, 2, 1, 0, 0, 0, 0, 0]
LISTED = {"spectrum": "explicit", "values": VALUES, "d": 1}


def script(garble, *, n, d=1, values=VALUES, reps=40_000):
    """PCA's losses. Past the rank of the sample, its directions are uniform."""
    rng, p = np.random.default_rng(1), len(values)
    frames = ortho_group.rvs(p, size=reps, random_state=rng)
    rows = garble(rng.standard_normal((reps, n, p)) * np.sqrt(values) @ frames.mT, rng)
    # Far below every true eigenvalue and far above rounding, this noise breaks only the ties.
    jitter = 1e-5 * rng.standard_normal((reps, p, p))
    axes = np.linalg.eigh(rows.mT @ rows + jitter @ jitter.mT)[1][:, :, -d:]
    return mean_and_se(2 * d - 2 * ((frames[:, :, :d].mT @ axes) ** 2).sum(axis=(1, 2)))


def with_noise(rows, rng):
    return rows + rng.standard_normal(rows.shape)


def half_missing(rows, rng):
    return rows * (rng.random(rows.shape) < 0.5)


def centred_with_gaps(rows, rng):
    seen = rng.random(rows.shape) < 0.4
    means = (rows * seen).sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(1)
    return (rows - means) * seen


def pca_risk(reps=40_000, **settings):
    return mean_and_se(simulate(simlab.problem(**settings), "pca", reps)["loss"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "garble"),
    [
        ({"variances": [1] * 8}, with_noise),
        ({"observed": 0.5}, half_missing),
        ({"corrupt": "numpy:sign"}, lambda rows, rng: np.sign(rows)),
    ],
)
def test_directions_that_get_data_are_kept(settings, garble):
    assert_close(*pca_risk(**LISTED, **settings, n=10), *script(garble, n=10))


@pytest.mark.slow
def test_too_few_rows_complete_the_estimate_in_all_dimensions():
    risk = pca_risk(**LISTED | {"d": 2, "n": 1})
    assert_close(*risk, *script(lambda rows, rng: rows, n=1, d=2))


@pytest.mark.slow
def test_noise_may_be_zero_where_something_is_left_to_estimate():
    spiked = {"spikes": [5, 2, 1], "noise": 0, "p": 8, "n": 10, "d": 1}
    assert_close(*pca_risk(**spiked), *script(lambda rows, rng: rows, n=10))
    within = simlab.problem(**LISTED, n=10)
    best, best_within = (
        max(bound.value for bound in problem.bounds_with(False) if bound.established)
        for problem in (simlab.problem(**spiked), within)
    )
    assert best == best_within > 0.2


@pytest.mark.parametrize(
    ("settings", "p"),
    [
        ({}, 3),
        ({"mean": "unknown"}, 3),
        ({"prior": "sparse", "support": 4}, 8),
        ({"prior": "trace", "h": 2}, 8),
        ({"at": "worst"}, 8),
    ],
)
def test_zeros_are_left_out_only_where_no_coordinate_matters(settings, p):
    assert simlab.problem(**LISTED, **settings).parameters["p"] == p


def largest_variance(X):
    return np.eye(len(VALUES))[np.argmax((X**2).sum(axis=0))]


@pytest.mark.slow
def test_other_estimators_than_pca_see_all_the_listed_dimensions():
    rng = np.random.default_rng(2)
    frames = ortho_group.rvs(len(VALUES), size=20_000, random_state=rng)
    rows = rng.standard_normal((len(frames), 10, len(VALUES))) * np.sqrt(VALUES) @ frames.mT
    chosen = (rows**2).sum(axis=1).argmax(axis=1)
    right = mean_and_se(2 - 2 * frames[np.arange(len(frames)), chosen, 0] ** 2)
    estimators = ["pca", "prior_mean", largest_variance]
    results = simlab.run(**LISTED, n=10, estimators=estimators, reps=4000, n_jobs=1, certify=False)
    risks = results.summary.set_index("name")
    own = risks.loc["largest_variance"]
    assert_close(own["risk"], own["se"], *right)
    assert own["diff"] == pytest.approx(right[0] - risks.loc["pca", "risk"], rel=0.1)
    assert risks.loc["prior_mean", "risk"] == pytest.approx(1 - 1 / len(VALUES))


def test_listed_zeros_leave_no_inverse():
    with pytest.raises(BadInput, match="does not exist"):
        simlab.problem(spectrum="explicit", values=VALUES, target="inverse")


def test_the_optimum_within_a_span_that_the_rows_do_not_reveal_is_a_lower_end():
    assert simlab.problem(**LISTED, n=2).lower_end == "a known span"
    assert not simlab.problem(**LISTED, n=3).lower_end


@pytest.mark.slow
def test_common_noise_is_as_good_as_a_raised_spectrum():
    shared, extra = {"p": 6, "n": 20}, np.array([0, 0, 0, 1, 1, 2.0])
    singular = simlab.problem(**shared, spikes=[4], noise=0, variances=list(1 + extra))
    raised = simlab.problem(**shared, spikes=[5], noise=1, variances=list(extra))
    bounds = [{b.name: b.value for b in each.bounds_with(False)} for each in (singular, raised)]
    for name in ("jensen", "paths", "large_p"):
        assert bounds[0][name] == pytest.approx(bounds[1][name])
        assert bounds[0][name] > 0.1
    bayes = Method("bayes", {"sweeps": 32})
    first, second = (simulate(each, bayes, 12_000)["upper"] for each in (singular, raised))
    assert_close(*mean_and_se(first), *mean_and_se(second))


@pytest.mark.slow
def test_the_null_space_of_centred_rows_with_gaps_is_completed_uniformly():
    settings = {"height": 30, "p": 5, "n": 2, "d": 2, "mean": "unknown", "observed": 0.4}
    risk, se = pca_risk(60_000, **settings)
    right, right_se = script(centred_with_gaps, n=2, d=2, values=[30, 30, 1, 1, 1], reps=60_000)
    assert abs(risk - right) < SIGMAS * np.hypot(se, right_se) < 0.01 * right


def excess_losses(function, **settings):
    problem = simlab.problem(**{"spectrum": "polynomial", "p": 6, "d": 2} | settings, loss="excess")
    return simulate(problem, Method("own", code=UserCode.load(function)), 16)["loss"]


@pytest.mark.parametrize("diagonal", [[1] * 6, [2, 0, 0, 0, 0, 0], [1, 1, 0.5, -0.5, 0, 0]])
def test_excess_refuses_a_matrix_that_could_gain_variance(diagonal):
    with pytest.raises(Unsupported, match="projection of rank d"):
        excess_losses(lambda X, d: np.diag(np.array(diagonal, float)))


def test_excess_scores_an_average_of_projections():
    values = np.arange(1, 7.0) ** -2
    losses = excess_losses(lambda X, d: np.eye(6) / 3)
    np.testing.assert_allclose(losses, values[:2].sum() - values.sum() / 3)


def test_tyler_is_refused_on_rows_in_a_subspace():
    with pytest.raises(Unsupported, match="lie in a subspace"):
        simlab.problem(spikes=[4, 2], noise=0, p=5, d=1).simulation(Method("tyler"))
