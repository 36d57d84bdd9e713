"""The optimal risk against reference values, closed forms and limits."""

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.groups import TracePrior
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, Pilot
from simlab.problems.eigenspace.sampling import draws
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate


def spiked(spikes, p, **settings):
    return {"spectrum": "spiked", "spikes": spikes, "p": p, "d": len(spikes)} | settings


def decaying(spectrum, p, d, n, **settings):
    return {"spectrum": spectrum, "alpha": 1, "p": p, "d": d, "n": n} | settings


def explicit(values, **settings):
    return {"spectrum": "explicit", "values": list(values)} | settings


def trace(h):
    return {"prior": "trace", "h": h}


def columns_of(settings, reps, name="bayes", **parameters):
    return simulate(simlab.problem(**settings), Method(name, parameters), reps)


def midpoints(columns):
    return (columns["lower"] + columns["upper"]) / 2


DENOISING = {"model": "denoising", "noise": 0, "sigma": 1}
# Computed independently of this package: settings, the optimal risk and its standard error.
PLANE = [
    (spiked([2], 2, n=5), 0.3856889241, 0),
    (spiked([2], 2, n=200), 0.02066810012, 0),
    (spiked([2], 2, **DENOISING), 0.3274255985, 0),
]
REFERENCES = [
    *PLANE,
    (spiked([2], 30, n=100), 0.7044, 0.0007),
    (spiked([3] * 5, 30, n=60), 2.3182, 0.0032),
    (decaying("polynomial", 20, 5, 50), 0.69327, 0.0022),
    (decaying("polynomial", 20, 5, 500), 0.080086, 0.00024),
    (decaying("polynomial", 20, 5, 100, target="single"), 0.38115, 0.0015),
    (decaying("exponential", 12, 3, 20), 0.19667, 0.0016),
    (decaying("exponential", 12, 8, 5), 1.7816, 0.00082),
    (spiked([8], 30, **DENOISING), 0.7025, 0.0006),
    (decaying("polynomial", 10, 3, 20, **trace(1)), 0.35761, 0.0018),
    (spiked([3, 3], 10, n=50, **trace(0.5)), 0.43823, 0.0025),
    (spiked([3, 3], 10, n=50, **trace(4)), 0.21395, 0.00053),
]


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "expected", "se"), REFERENCES, ids=str)
def test_the_reference_values(settings, expected, se):
    reps = 4096 if settings["p"] in (2, 12) else 800
    columns = columns_of(settings, reps, sweeps=8 if settings["p"] == 30 else 32)
    assert_mean(midpoints(columns), expected, se)
    assert np.mean(columns["upper"] - columns["lower"]) < 0.02 * expected
    noise, noise_se = mean_and_se(columns["loss"] - columns["estimate"])
    assert abs(noise) < SIGMAS * noise_se


@pytest.mark.parametrize(("settings", "expected", "se"), PLANE, ids=str)
def test_two_dimensions_need_no_simulation(settings, expected, se):
    optimal = simlab.problem(**settings).optimal()
    assert optimal.lower == optimal.upper == pytest.approx(expected, rel=1e-9)


def test_the_least_excess_in_two_dimensions_is_that_of_pca():
    settings, expected = spiked([2], 2, n=5, loss="excess"), 0.5679012346 / 2
    optimal = simlab.problem(**settings).optimal()
    assert (optimal.lower, optimal.traits) == (pytest.approx(expected, rel=1e-9), ("projection",))
    assert_mean(midpoints(columns_of(settings, 4000)), expected)


@pytest.mark.parametrize("other", [trace(1), {"df": 3}, {"loss": "operator"}], ids=str)
def test_no_closed_form_is_claimed_where_none_holds(other):
    assert simlab.problem(**spiked([2], 2, n=5), **other).optimal() is None


@pytest.mark.slow
@pytest.mark.parametrize("other", [{}, {"df": 3}, trace(0.3), trace(2)], ids=str)
@pytest.mark.parametrize("steps", [(5, 4, 3, 2, 1, 0), (1, 1, 0, 0, 0, 0)], ids=str)
def test_the_no_information_value(steps, other):
    """A truth that leaked into the estimator would take its loss below this."""
    settings = explicit(1 + 1e-7 * np.array(steps), d=2, n=1, **other)
    prefactor = TracePrior(6, other["h"]).prefactor if "h" in other else 0
    expected = (1 - prefactor**2) * 2 * 4 / 6
    columns = columns_of(settings, 600 if prefactor else 200, sweeps=32)
    assert columns["loss"].mean() + SIGMAS * mean_and_se(columns["loss"])[1] > expected
    assert midpoints(columns).mean() == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "overlap"),
    [
        (spiked([3], 4000, n=8000), (1 - 0.5 / 4) / (1 + 0.5 / 2)),
        (spiked([6], 4000, n=1000), (1 - 4 / 25) / (1 + 4 / 5)),
        (spiked([1.3], 400, n=800), 0),
        (spiked([100], 4000, **DENOISING), 1 - 4000 / 100**2),
        (spiked([3, 3], 250, n=500), (1 - 0.5 / 4) / (1 + 0.5 / 2)),
    ],
    ids=str,
)
def test_the_large_p_limit(settings, overlap):
    """Each spike costs 1 − c⁴, up to a finite-size error of about 4/p."""
    expected = settings["d"] * (1 - overlap**2)
    assert_mean(midpoints(columns_of(settings, 48)), expected, expected / settings["p"])


def test_one_spike_seen_in_one_row_matches_quadrature():
    """Given the row x, the spike is Watson about x."""
    p, spike, nodes = 128, 129.0, (np.arange(24) + 0.5) / 24

    def risk(squared_length):
        kappa = (1 - 1 / spike) * squared_length / 2
        along = watson_moment(p, kappa)
        return 1 - along**2 - (1 - along) ** 2 / (p - 1)

    # The squared length is spike·z² + χ² with p − 1 degrees of freedom.
    z = np.linspace(0, 5, 51)
    weights = stats.norm.pdf(z) * np.where(z > 0, 1, 0.5)
    lengths = spike * z[:, None] ** 2 + stats.chi2.ppf(nodes, p - 1)
    expected = np.average(np.vectorize(risk)(lengths).mean(axis=1), weights=weights)
    settings = spiked([spike], p, n=1)
    assert simlab.problem(**settings).simulation(Method("bayes")).route.name == "band spectrum"
    columns = columns_of(settings, 600)
    assert_mean(midpoints(columns), expected)


def watson_moment(p, kappa):
    """E u₁² under exp(κu₁²) on the sphere."""
    cosines = (np.arange(2000) + 0.5) / 2000
    logs = kappa * cosines**2 + (p - 3) / 2 * np.log1p(-(cosines**2))
    return np.average(cosines**2, weights=np.exp(logs - logs.max()))


def first_order_risk(problem):
    """Equation (1.3), and its counterpart for the excess risk."""
    model = problem.model
    inside, outside = np.ix_(np.flatnonzero(model.in_target), np.flatnonzero(~model.in_target))
    values, counts = model.spectrum.values, model.spectrum.counts
    costs = values[inside] - values[outside] if problem.loss.name == "excess" else 2
    return np.sum(costs * counts[inside] * counts[outside] / model.information(inside, outside))


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hs", "excess"])
@pytest.mark.parametrize(
    ("settings", "reps"),
    [
        (decaying("polynomial", 8, 3, 1e14), 200),
        (decaying("polynomial", 8, 3, 1e18, **trace(1)), 200),
        (spiked([3, 2], 8, n=1e14), 200),
        (spiked([3], 2000, n=1e9), 20),
        (spiked([3, 2], 8, **DENOISING) | {"sigma": 1e-12}, 200),
        (decaying("exponential", 70, 40, 1e6), 20),
        (decaying("exponential", 12, 8, 1e6, alpha=8, **trace(1)), 200),
    ],
    ids=str,
)
def test_tiny_risks_and_graded_spectra_keep_their_digits(settings, reps, loss):
    problem = simlab.problem(**settings, loss=loss)
    columns = simulate(problem, "bayes", reps)
    expected = first_order_risk(problem)
    assert_mean(midpoints(columns) / expected, 1, 1e-4)
    assert np.mean(columns["upper"] - columns["lower"]) < 1e-3 * expected


def test_t_rows_attain_their_own_information():
    """The Gaussian value is 29% smaller, and PCA's risk far larger."""
    problem = simlab.problem(**explicit([9, 3, 1], d=1, n=300, df=2))
    columns = simulate(problem, Method("bayes", {"sweeps": 16}), 600)
    expected = first_order_risk(problem)
    assert_mean(midpoints(columns), expected, expected / 300)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [(decaying("polynomial", 20, 5, 50), 0.69327), (spiked([3, 3], 10, n=50, **trace(4)), 0.21395)],
)
def test_stuck_chains_widen_the_bracket_and_still_cover(settings, expected):
    widths = []
    for sweeps in (0, 1, 4, 32):
        columns = columns_of(settings, 400, sweeps=sweeps)
        (lower, lower_se), (upper, upper_se) = map(
            mean_and_se, map(columns.get, ("lower", "upper"))
        )
        assert lower - SIGMAS * lower_se < expected < upper + SIGMAS * upper_se
        widths.append((upper - lower) / expected)
    assert widths == sorted(widths, reverse=True)
    assert widths[0] > 0.3
    assert widths[-1] < 0.02


def test_a_stuck_chain_is_reported_as_not_converged():
    settings = decaying("polynomial", 20, 5, 50)
    stuck = simlab.run(**settings, estimators=[{"use": "bayes", "sweeps": 1}], n_jobs=1).optimal
    tuned = simlab.run(**settings, estimators=["bayes"], n_jobs=1).optimal
    assert (stuck["converged"].item(), tuned["converged"].item()) == (False, True)
    assert stuck["lower"].item() < 0.69327 < stuck["upper"].item()
    assert_close(tuned["risk"].item(), tuned["se"].item(), 0.69327, 0.0022)


def test_the_pilot_lengthens_chains_for_a_finer_precision():
    simulation = simlab.problem(**decaying("exponential", 8, 3, 20)).simulation(Method("bayes"))
    lengths = []
    for rtol in (0.01, 0.0004):
        tuning = simulation.tune(Pilot("pilot", rtol=rtol))
        columns = simulation.run(Chunk("main", 500, tuning))
        assert np.mean(columns["upper"] - columns["lower"]) / 2 < rtol * columns["upper"].mean()
        lengths.append(tuning["sweeps"])
    assert 8 * lengths[0] <= lengths[1]


def test_the_best_projection_for_one_spike_is_pca():
    columns = columns_of(spiked([2], 30, n=100), 1100, "bayes_projection")
    assert_mean(columns["estimate"], 0.96516, 0.00086)
    assert "lower" not in columns


def test_the_best_projection_beats_pca_inside_an_unresolved_spectrum():
    """With two nearly equal spikes, the sample's first eigenvector is the better guess at both."""
    problem = simlab.problem(**explicit([2.01, 2, 1, 1, 1, 1, 1, 1], indices=[2], n=20))
    chunk = Chunk("projection", 3000, {"sweeps": 32, "coefficient": 0.25})
    best = problem.simulation(Method("bayes_projection")).run(chunk)["loss"]
    pca = problem.loss.of_basis(draws.decomposition(problem.model, chunk).vectors[:, :, [1]])
    gain, se = mean_and_se(pca - best)
    assert gain > SIGMAS * se


def test_the_operator_loss_has_no_optimal_row():
    """For a rank-one target in the plane, it is half the Hilbert–Schmidt loss."""
    problem = simlab.problem(**spiked([2], 2, n=5, loss="operator"))
    assert not problem.simulation(Method("bayes")).optimal
    assert_mean(simulate(problem, "bayes", 8000)["loss"], 0.3856889241 / 2)


@pytest.mark.parametrize(
    ("settings", "small"),
    [
        (spiked([2], 30, n=100), True),
        (spiked([2], 5000, n=10_000), True),
        (decaying("polynomial", 100, 10, 1000), True),
        (decaying("polynomial", 10, 3, 20, **trace(1)), True),
        (decaying("polynomial", 1000, 10, 1000), False),
        (decaying("polynomial", 100, 10, 1000, **trace(1)), False),
        (decaying("polynomial", 20, 5, 1e5, df=3), False),
        (decaying("exponential", 150, 100, 100), False),
        (spiked([2, 2], 10**7, n=10**7), False),
    ],
    ids=str,
)
def test_only_small_problems_get_the_optimal_risk_by_default(settings, small):
    assert simlab.problem(**settings).solver.is_quick is small


@pytest.mark.parametrize(
    "settings",
    [
        spiked([2, 2], 10**9, n=100),
        spiked([2, 2], 10**9, n=100, observed=0.5),
        spiked([2, 2], 10**9, n=100, prior="sparse", support=4),
        spiked([2, 2], 10**6, model="svd", q=5, loss="operator"),
    ],
    ids=str,
)
def test_what_would_take_days_or_terabytes_is_refused_at_once(settings):
    problem = simlab.problem(**settings)
    with pytest.raises(Unsupported, match="lower p"):
        problem.simulation(Method("bayes"))
    assert not any(bound.certified for bound in problem.bounds() if bound.established)


@pytest.mark.parametrize("parameters", [{"sweeps": -1}, {"sweeps": 2.5}, {"length": 3}])
def test_bad_parameters_are_named(parameters):
    with pytest.raises(BadInput, match=next(iter(parameters))):
        simlab.problem(**spiked([2], 5, n=10)).simulation(Method("bayes", parameters))


def test_the_trace_prior_mixes_where_few_sharp_observations_pin_a_subspace():
    """No rotation of two true eigenvectors can cross the boundary here."""
    settings = explicit([9, 5, 3, 2, 1e-12, 1e-13], d=4, n=1, **trace(1))
    columns = columns_of(settings, 200, sweeps=64)
    assert np.mean(columns["upper"] - columns["lower"]) < 0.1 * columns["upper"].mean()


def test_a_boundary_inside_the_noise_is_sampled_beside_a_sharp_eigenvalue():
    """The first direction is known, and nothing is known of the other four."""
    settings = explicit([1e6, 4e-20, 3e-20, 2e-20, 1e-20], model="denoising", sigma=1, d=3)
    columns = columns_of(settings, 200, sweeps=32)
    assert (columns["lower"].mean(), columns["upper"].mean()) == pytest.approx((1, 1), rel=0.01)


@pytest.mark.parametrize(
    "settings",
    [
        explicit([2, 1, 1e-40, 1e-41], d=2, n=10, **trace(1)),
        explicit([1, 0.7, 0.3], d=1, model="denoising", sigma=1e-18),
    ],
    ids=str,
)
def test_what_is_finer_than_double_precision_is_refused(settings):
    with pytest.raises(Unsupported, match="double precision"):
        simlab.problem(**settings).simulation(Method("bayes_projection"))


@pytest.mark.slow
def test_the_best_projection_is_no_worse_than_pca_near_a_tie():
    """Chains of four sweeps, which a pilot would accept, lose 1.1% here."""
    cell = {"spectrum": "polynomial", "p": 6, "d": 3, "n": 20}
    row = simlab.run(**cell, estimators=["bayes_projection"], reps=20_000, n_jobs=1).risks.iloc[0]
    assert abs(row["diff"]) < 4.5 * row["diff_se"] < 0.005 * row["risk"]
