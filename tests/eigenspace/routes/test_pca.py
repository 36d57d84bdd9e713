"""PCA's shortcuts against the plain simulation, closed forms and the reference values."""

import numpy as np
import pytest
from scipy import integrate, stats

import simlab
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.routes.shortcuts import band, lazy
from simlab.problems.eigenspace.routes.shortcuts.shortcut import quickest
from simlab.problems.eigenspace.sampling import draws
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate

ALPHA = 1e-5
POLYNOMIAL, EXPONENTIAL = {"spectrum": "polynomial"}, {"spectrum": "exponential"}
DENOISING = {"model": "denoising"}


@pytest.fixture
def small_shortcuts(monkeypatch):
    """Take the routes for large p at a p where the plain simulation is cheap."""
    monkeypatch.setattr(band, "_LEAST_P", 0)
    monkeypatch.setattr(lazy, "_LEAST_P", 0)


def estimates(settings, reps):
    columns = simulate(simlab.problem(**settings), "pca", reps)
    return columns.get("estimate", columns["loss"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "risk", "se"),
    [
        ({"p": 2, "n": 5}, 0.5679012346, 0),
        ({"p": 2, "n": 200}, 0.02090112992, 0),
        (DENOISING | {"p": 2, "height": 2}, 0.4428205316, 0),
        ({"p": 30, "n": 100}, 0.96516, 0.00086),
        ({"p": 30, "n": 60, "height": 3, "d": 5}, 2.9547, 0.0012),
        (POLYNOMIAL | {"p": 20, "d": 5, "n": 50}, 0.84232, 0.0011),
        (POLYNOMIAL | {"p": 20, "d": 5, "n": 500}, 0.08127, 0.00012),
        (POLYNOMIAL | {"p": 20, "indices": [5], "n": 100}, 0.46041, 0.00083),
        (EXPONENTIAL | {"p": 12, "d": 3, "n": 20}, 0.21769, 0.00059),
        (EXPONENTIAL | {"p": 12, "d": 8, "n": 5}, 3.5051, 0.0015),
        (DENOISING | {"p": 30, "height": 8}, 0.96561, 0.00087),
        (POLYNOMIAL | {"p": 10, "d": 3, "n": 20, "prior": "trace"}, 0.70079, 0.0011),
        ({"p": 10, "n": 50, "height": 3, "d": 2, "prior": "trace", "h": 0.5}, 0.51212, 0.00058),
        ({"p": 10, "n": 50, "height": 3, "d": 2, "prior": "trace", "h": 4}, 0.51178, 0.00058),
    ],
)
def test_reference_risks(settings, risk, se):
    assert_mean(estimates(settings, 8000), risk, se, detects=0.025)


@pytest.mark.slow
@pytest.mark.usefixtures("small_shortcuts")
@pytest.mark.parametrize(
    ("route", "settings"),
    [
        ("band", {"p": 20, "n": 40, "height": 3}),
        ("band", {"p": 24, "n": 10, "height": 1.5, "d": 2}),
        ("band", {"p": 30, "n": 60, "spikes": [9, 5, 5], "d": 1, "loss": "excess"}),
        ("band", {"p": 30, "n": 2, "spikes": [30, 9, 5]}),
        ("band", {"p": 20, "n": 20, "spikes": [9, 4], "indices": [1, *range(3, 21)]}),
        ("band", DENOISING | {"p": 20, "spikes": [12, 5], "loss": "operator"}),
        ("lazy", POLYNOMIAL | {"p": 24, "d": 2, "n": 40}),
        ("lazy", POLYNOMIAL | {"p": 24, "d": 2, "n": 11, "alpha": 0, "target": "single"}),
        ("lazy", EXPONENTIAL | {"p": 24, "d": 2, "n": 1e6, "alpha": 0.02, "loss": "excess"}),
        ("window", EXPONENTIAL | {"p": 18, "d": 9, "n": 30, "alpha": 20}),
        ("dense", POLYNOMIAL | {"p": 20, "d": 5, "n": 3}),
        ("dense", POLYNOMIAL | {"p": 10, "indices": [2, 3, 7], "n": 100}),
        ("dense", POLYNOMIAL | DENOISING | {"p": 10, "d": 2, "sigma": 0.03, "loss": "excess"}),
    ],
)
def test_shortcuts_keep_the_law_and_controls_keep_the_mean(route, settings):
    problem = simlab.problem(**settings)
    assert problem.simulation(Method("pca")).route.name == route
    dense = draws.dense_route(problem.model, "plain")
    trial = simulate(problem, "pca", 1000, dense)["loss"]
    reps = max(6000, int(22_000 * trial.var() / trial.mean() ** 2))  # Enough to show 5%.
    fast, plain = simulate(problem, "pca", reps), simulate(problem, "pca", reps, dense)
    assert "estimate" not in plain
    assert stats.ks_2samp(fast["loss"], plain["loss"], method="asymp").pvalue > ALPHA
    estimate = fast.get("estimate", fast["loss"])
    assert_close(*mean_and_se(estimate), *mean_and_se(plain["loss"]))

    source = quickest(problem.loss)
    controls = source.controls(Chunk("controls", 4000))
    errors = np.abs(controls.mean(axis=0) - source.means())
    assert (errors < SIGMAS * controls.std(axis=0) / np.sqrt(4000)).all()


def test_t_rows_against_sampled_ones():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((8000, 30, 6)) / np.sqrt(rng.chisquare(4, (8000, 30, 1)))
    rows[:, :, 0] *= 2
    direct = 2 - 2 * np.linalg.eigh(rows.mT @ rows)[1][:, 0, -1] ** 2
    ours = estimates({"p": 6, "n": 30, "height": 4, "df": 4}, 8000)
    assert stats.ks_2samp(ours, direct).pvalue > ALPHA


@pytest.mark.parametrize(
    ("settings", "risk"),
    [
        ({"p": 1e6, "n": 2e6, "height": 3}, 2 * (1 - (1 - 1 / 8) / (1 + 1 / 4))),
        (DENOISING | {"p": 1e6, "height": 2000}, 2 / 4),
        ({"p": 1e6, "n": 1e6, "height": 1.5}, 2),
        ({"p": 1e6, "n": 1e6, "height": 5, "d": 3}, 3 * 2 * (1 - (1 - 1 / 16) / (1 + 1 / 4))),
    ],
)
def test_large_p_limits(settings, risk):
    assert estimates(settings, 200).mean() == pytest.approx(risk, rel=1e-3)


@pytest.mark.slow
def test_the_band_is_long_enough_at_the_phase_transition():
    """The tridiagonal model in full, by SciPy. The squared overlap is of order p^(−1/3)."""
    from scipy.linalg import eigh_tridiagonal

    rng, p, overlaps = np.random.default_rng(0), 1000, []
    for _ in range(1500):
        diagonal = np.sqrt(2) * rng.standard_normal(p) + np.sqrt(p) * (np.arange(p) == 0)
        below = np.sqrt(rng.chisquare(np.arange(p - 1, 0, -1)))
        top = eigh_tridiagonal(diagonal, below, select="i", select_range=(p - 1, p - 1))
        overlaps.append(top[1][0, 0] ** 2)
    losses = simulate(simlab.problem(**DENOISING, p=p, height=np.sqrt(p)), "pca", 6000)["loss"]
    assert stats.ks_2samp(1 - losses / 2, overlaps).pvalue > ALPHA


def limit(eigenvalues, d):
    ratios = eigenvalues[d:] / eigenvalues[:d, None]
    return 2 * (ratios / (1 - ratios) ** 2).sum()


def less_the_control(shortcut, reps):
    """Losses with their control variate at the coefficient 1, which no pilot has to choose."""
    chunk = Chunk("controlled", reps)
    return shortcut.losses(chunk) - shortcut.controls(chunk)[:, 0] + shortcut.means()[0]


@pytest.mark.slow
def test_a_graded_spectrum():
    """Each of the 39 earlier directions costs one observation."""
    shortcut = quickest(simlab.problem(**EXPONENTIAL, p=70, d=40, n=1000).loss)
    expected = limit(np.exp(-np.arange(70.0)), 40) / (1000 - 39)
    assert less_the_control(shortcut, 300).mean() == pytest.approx(expected, rel=0.03)


@pytest.mark.slow
def test_eigenvalues_that_underflow():
    """Only ratios matter, and each earlier direction costs one observation."""
    shortcut = quickest(simlab.problem(**EXPONENTIAL, p=3000, d=1500, n=1500 + 10**5).loss)
    far = less_the_control(shortcut, 100) * 10**5
    assert_mean(far, limit(np.exp(-np.arange(80.0)), 40), detects=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("n", [1e14, 1e18])
@pytest.mark.parametrize("settings", [POLYNOMIAL | {"p": 20}, {"p": 100, "spikes": [9, 4, 3]}])
def test_huge_samples_give_equation_1_3(settings, n):
    problem = simlab.problem(**settings, d=3, n=n)
    columns, expected = simulate(problem, "pca", 6000), limit(problem.model.spectrum.eigenvalues, 3)
    assert_mean(n * columns["loss"], expected)
    assert_mean(n * columns["estimate"], expected, detects=0.002)


def test_the_excess_risk_under_huge_spikes():
    settings = {"p": 70, "spikes": [1e30, 1e30, 1e12], "n": 1e12, "loss": "excess"}
    assert_mean(estimates(settings, 500), 3 * 67 / 1e12)


@pytest.mark.slow
@pytest.mark.parametrize(("p", "height"), [(2, 1e8), (2, 1e40), (10, 1e8), (200, 1e12)])
def test_rare_large_losses_are_not_missed(p, height):
    """With one observation the loss is 2/(1 + height·F/(p − 1)), F being F(1, p − 1)."""

    def integrand(log):
        ratio = np.exp(log)
        return 2 * stats.f.pdf(ratio, 1, p - 1) * ratio / (1 + height * ratio / (p - 1))

    middle = -np.log(height)
    exact = integrate.quad(integrand, middle - 60, 30, points=[middle, 0], epsabs=0)[0]
    assert_mean(estimates({"p": p, "n": 1, "height": height}, 100_000), exact)


@pytest.mark.slow
def test_importance_sampling_keeps_the_mean():
    columns = simulate(simlab.problem(**EXPONENTIAL, alpha=3, p=6, d=4, n=5), "pca", 50_000)
    assert_close(*mean_and_se(columns["estimate"]), *mean_and_se(columns["loss"]))


def test_cells_that_differ_in_target_or_loss_share_their_draws():
    def losses(**settings):
        return simulate(simlab.problem(**settings), "pca", 50)["loss"]

    for shared in ({"p": 100, "spikes": [9, 4]}, POLYNOMIAL | {"p": 10}):
        np.testing.assert_allclose(
            losses(**shared, d=1), 2 * losses(**shared, d=1, loss="operator")
        )
        rest = list(range(2, shared["p"] + 1))
        np.testing.assert_allclose(losses(**shared, d=1), losses(**shared, indices=rest), rtol=1e-4)


def test_pca_is_replayed_on_the_route_of_the_bayes_rule_for_one_spike():
    risks = simlab.run(
        p=128, n=200, estimators=["pca", "bayes"], reps=1000, n_jobs=1, out=None
    ).risks
    pca, bayes = (risks[risks.estimator == name].iloc[0] for name in ("pca", "bayes"))
    assert_close(
        bayes["diff"], bayes.diff_se, bayes.risk - pca.risk, np.hypot(bayes.se, pca.se), detects=0.2
    )
