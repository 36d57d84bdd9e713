import numpy as np
import pytest
from sklearn.utils.extmath import randomized_svd

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.groups import TracePrior
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.choices import ESTIMATORS
from simlab.problems.eigenspace.estimators.estimator import SubspaceMethod
from simlab.problems.eigenspace.estimators.robust import tyler_factor
from simlab.problems.eigenspace.estimators.scalable import sketched_axes
from simlab.problems.eigenspace.estimators.shrinkage import overlaps
from simlab.problems.eigenspace.model.placements import Placement
from simlab.problems.eigenspace.routes.plain import Trial
from tests.support import SIGMAS, assert_close, assert_mean, mean_and_se, simulate

COMPETITORS = {
    kind.name: kind
    for kind in ESTIMATORS
    if "subspace" in kind.targets and kind.name not in ("constant", "prior_mean", "shrunk_svd")
}


def losses(problem, name, reps, **parameters):
    return simulate(problem, Method(name, parameters), reps)["loss"]


def pca_losses(problem, reps):
    """PCA on the draws that the competitors see."""
    route = problem.simulation(Method("shrunk_pca")).route
    return simulate(problem, "pca", reps, route)["loss"]


def ratio_and_se(top, bottom):
    ratio = top.mean() / bottom.mean()
    return ratio, mean_and_se(top - ratio * bottom)[1] / bottom.mean()


def assert_less(smaller, larger):
    difference, se = mean_and_se(larger - smaller)
    assert difference > SIGMAS * se


def built(name, problem, **parameters):
    return COMPETITORS[name](problem.loss, simlab.Settings(parameters))


class Unaligned(Trial):
    aligned = False


@pytest.mark.slow
@pytest.mark.parametrize("name", COMPETITORS)
def test_contract(name):
    """Each runs on the models that it names, and is equivariant just if it says so."""
    kind = COMPETITORS[name]
    cells = {"pca": {"n": 120, "height": 3}, "denoising": {"height": 12}}
    for model, settings in cells.items():
        problem = simlab.problem(model=model, p=10, d=2, **settings)
        if model == "denoising" and not kind.takes_symmetric:
            with pytest.raises(Unsupported, match="model=pca"):
                problem.simulation(Method(name))
            continue
        simulation = problem.simulation(Method(name))
        first, again = (simulation.run(Chunk("contract", 4))["loss"] for _ in range(2))
        assert first.tolist() == again.tolist()
        assert (first > 0).all()
        assert (first <= simulation.ceiling).all()
        under_trace = simlab.problem(model=model, p=10, d=2, prior="trace", **settings)
        assert ("haar" in under_trace.simulation(Method(name)).truths) == kind.equivariant
        if not issubclass(kind, SubspaceMethod):
            continue

        size = {"sparse_pca": 12, "oja": 10_000, "randomized": 1500}.get(name, 300)
        parameters = {"oversamples": 1, "iterations": 1} if name == "randomized" else {}
        method, chunk = built(name, problem, **parameters), Chunk("contract", size)
        frames = np.eye(10), TracePrior(10, 0).sample(1, chunk.rng("frame"))[0]
        before, after = (
            Unaligned(method, Placement("fixed", frame.copy)).run(chunk)["loss"] for frame in frames
        )
        if name in ("ipw", "ppca", "prime_pca", "soft_impute"):  # Without gaps, these are PCA.
            np.testing.assert_allclose(after, before, rtol=1e-6)
        elif name in ("diagonal_deletion", "hetero_pca", "deflated_hetero_pca", "factor_analysis"):
            assert_less(after, before)  # They need eigenvectors that are spread out.
        elif not kind.equivariant:
            assert_less(before, after)
        elif name in ("oja", "randomized"):
            # Their own randomness is not rotated, so they agree only in law.
            assert_close(*ratio_and_se(after, before), 1, detects=0.05 if name == "oja" else 0.12)
        else:
            np.testing.assert_allclose(after, before, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("randomized", {"oversamples": 8}),
        ("divide_and_conquer", {"machines": 1}),
        ("diagonal_thresholding", {"threshold": -1e9}),
    ],
)
@pytest.mark.parametrize("indices", [[1, 2], [2, 5]])
def test_limiting_cases_are_pca_draw_by_draw(name, parameters, indices):
    problem = simlab.problem(spectrum="polynomial", p=8, indices=indices, n=40)
    np.testing.assert_allclose(losses(problem, name, 20, **parameters), pca_losses(problem, 20))


def test_tylers_scatter_solves_its_equation():
    rows = np.random.default_rng(0).standard_t(2, (5, 7, 6)) * np.logspace(0, -2, 6)
    factors = tyler_factor(rows)
    white = rows @ np.linalg.inv(factors).mT
    white /= np.linalg.norm(white, axis=2, keepdims=True)
    np.testing.assert_allclose(white.mT @ white * 6 / 7, np.tile(np.eye(6), (5, 1, 1)), atol=3e-4)


def test_tylers_efficiency_on_gaussian_rows_tends_to_p_over_p_plus_2():
    problem = simlab.problem(height=9, p=6, d=3, n=400)
    ratio, se = ratio_and_se(pca_losses(problem, 2500), losses(problem, "tyler", 2500))
    assert_close(ratio, se, 6 / 8)


def test_robust_methods_beat_pca_on_t3_rows():
    problem = simlab.problem(height=5, p=6, d=1, n=200, df=3)
    pca = pca_losses(problem, 400)
    for name in ("tyler", "spatial_sign"):
        robust = losses(problem, name, 400)
        assert_less(2 * robust, pca)


def test_spatial_sign_has_its_limiting_risk_in_the_plane():
    """The signs' covariance has eigenvalues a, b ∝ √λ, and n·risk tends to ab/(a − b)²."""
    problem = simlab.problem(spectrum="explicit", values=[9, 1], n=300)
    first, second = 3 / 4, 1 / 4
    assert_mean(300 * losses(problem, "spatial_sign", 20_000), first * second / 0.5**2)


@pytest.mark.parametrize(("n", "iterations"), [(40, 0), (40, 2), (5, 1)])
def test_the_sketch_is_scikit_learns(n, iterations):
    rows = np.random.default_rng(0).normal(size=(n, 20)) / np.arange(1, 21)
    options = {"n_oversamples": 4, "n_iter": iterations, "transpose": False, "random_state": 1}
    theirs = randomized_svd(rows, 3, **options)[2]
    sketch = np.random.RandomState(1).normal(size=(1, 20, 7))
    ours = sketched_axes(rows[None], sketch, iterations)[0, :, :3]
    np.testing.assert_allclose(np.abs(theirs @ ours), np.eye(3), atol=1e-9)


def test_ojas_rule_loses_the_known_factor():
    """With step c/(gap·t) the risk tends to c²/(2c − 1) times PCA's.

    With c = 3 and n = 1000, one run in twenty would meet a start whose error had not died away.
    """
    problem = simlab.problem(height=6, p=8, d=2, n=3000)
    ratio, se = ratio_and_se(losses(problem, "oja", 2400, rate=4), pca_losses(problem, 2400))
    assert_close(ratio, se, 16 / 7)


def test_dividing_costs_nothing_until_the_shares_are_small():
    problem = simlab.problem(height=6, p=8, d=2, n=600)
    pca = pca_losses(problem, 200)
    few, many = (losses(problem, "divide_and_conquer", 200, machines=m) for m in (3, 150))
    assert few.mean() == pytest.approx(pca.mean(), rel=0.03)
    assert_less(1.2 * pca, many)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "overlap"),
    [({"height": 3, "n": 300}, 0.875 / 1.25), ({"model": "denoising", "height": 20}, 0.625)],
)
def test_shrunk_pca_approaches_the_minimax_risk_of_one_spike(settings, overlap):
    """The limits are 1 − c⁴ and, for PCA, 2(1 − c²). 3% is left for finite size."""
    problem = simlab.problem(p=150, d=1, **settings)
    shrunk = losses(problem, "shrunk_pca", 400)
    assert_mean(shrunk, 1 - overlap**2, 0.03 * (1 - overlap**2) / SIGMAS, detects=0.07)
    assert shrunk.mean() < 0.9 * 2 * (1 - overlap)


def test_shrunk_pca_lies_between_the_optimum_and_pca():
    for n, d, spectrum, p, optimal in [
        (50, 5, "polynomial", 20, 0.693),
        (5, 8, "exponential", 12, 1.78),
    ]:
        problem = simlab.problem(spectrum=spectrum, alpha=1, p=p, d=d, n=n)
        shrunk = losses(problem, "shrunk_pca", 1000)
        assert_less(shrunk, pca_losses(problem, 1000))
        assert optimal < shrunk.mean() < 1.15 * optimal


def test_shrinking_splits_a_tie_evenly_and_ignores_the_spectrum():
    models = [simlab.problem(spectrum="explicit", values=[top, 1], n=50).model for top in (2, 99)]
    for model in models:
        np.testing.assert_allclose(overlaps(model, np.array([[1.0, 1.0]]), 50)[0], [[0.5, 0.5]])
    assert len({overlaps(model, np.array([[3.0, 1.0]]), 50)[0].tobytes() for model in models}) == 1


@pytest.mark.parametrize("name", ["sparse_pca", "diagonal_thresholding"])
def test_sparse_methods_win_at_a_sparse_truth_and_lose_under_haar(name):
    settings = {"height": 4, "p": 40, "d": 1, "n": 100}
    sparse, haar = simlab.problem(**settings, at="sparse", support=2), simlab.problem(**settings)
    pca = pca_losses(haar, 32)
    assert_less(losses(sparse, name, 32), pca / 2)
    assert_less(pca, losses(haar, name, 32))


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("tyler", {"n": 30, "p": 30}, "only for n > p"),
        ("divide_and_conquer", {"n": 10, "d": 3}, "each of 4 machines"),
        ("spatial_sign", {"n": 2, "d": 3}, "do not determine direction 3"),
        ("oja", {"n": 10**9}, "needs the sample's rows"),
        ("sparse_pca", {"spectrum": "polynomial", "target": "single", "d": 2}, "in no order"),
        ("spatial_sign", {"spectrum": "exponential", "p": 70, "d": 40, "n": 1000}, "precision"),
    ],
)
def test_a_cell_that_it_cannot_run_gives_the_reason(name, settings, reason):
    with pytest.raises(Unsupported, match=reason):
        simlab.problem(**settings).simulation(Method(name))


def test_matrices_too_large_to_hold_are_declared_without_being_built():
    assert simlab.problem(p=10**7, n=10**7).simulation(Method("shrunk_pca")).memory > 8 * 10**14


def test_bad_parameters_are_refused_before_running():
    for parameters, message in [({"speed": 1}, "it takes rate"), ({"rate": 0}, "positive")]:
        with pytest.raises(BadInput, match=message):
            simlab.problem().simulation(Method("oja", parameters))


def random_cell(rng):
    p = int(rng.integers(2, 9))
    indices = 1 + rng.choice(p, rng.integers(1, p), replace=False)
    values = np.exp(-np.cumsum(rng.exponential(rng.choice([0.01, 1, 3]), p)))
    cell = {"spectrum": "explicit", "indices": indices.tolist()}
    cell |= {
        "loss": str(rng.choice(["hs", "operator"])),
        "at": str(rng.choice(["prior", "sparse"])),
    }
    if rng.random() < 0.2:
        return cell | {"model": "denoising", "values": np.log(values), "sigma": rng.exponential()}
    df = [None, 1, 5][rng.integers(3)]
    scale = 10.0 ** rng.choice([-60, 0, 60])
    return cell | {"values": values * scale, "n": int(rng.integers(1, 40)), "df": df}


@pytest.mark.slow
@pytest.mark.parametrize("name", COMPETITORS)
def test_any_cell_gives_losses_in_range_or_a_reason(name):
    rng, ran = np.random.default_rng(0), 0
    for _ in range(12 if name == "sparse_pca" else 40):
        cell = random_cell(rng)
        try:
            simulation = simlab.problem(**cell).simulation(Method(name))
        except Unsupported:
            continue
        loss = simulation.run(Chunk("any cell", 2))["loss"]
        assert (loss <= simulation.ceiling + 1e-12).all()
        # A sparse method can find a target that lies along the axes exactly.
        assert (loss > 0).all() or (cell["at"] == "sparse" and not COMPETITORS[name].equivariant)
        ran += 1
    assert ran
