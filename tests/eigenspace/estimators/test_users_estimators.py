import cloudpickle
import numpy as np
import pytest
from sklearn.decomposition import PCA, TruncatedSVD

import simlab
from simlab.base.errors import BadInput, ReplicateFailed, Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from tests.support import assert_mean, simulate

CELL = {"spectrum": "polynomial", "p": 6, "d": 2, "n": 30}


def method(code, **parameters):
    return Method("mine", parameters, UserCode.load(code))


def columns(code, reps=16, parameters=None, **settings):
    return simulate(simlab.problem(**CELL | settings), method(code, **parameters or {}), reps)


def pca_losses(reps=16, **settings):
    problem = simlab.problem(**CELL | settings)
    return simulate(problem, "pca", reps, problem.simulation(method(by_index)).route)["loss"]


def svd(X, d):
    return np.linalg.svd(X, full_matrices=False)[2][:d].T


def by_index(X, d, indices):
    return np.linalg.svd(X)[2][indices - 1].T


class Minimal:
    def __init__(self, n_components, scale=1):
        self.n_components, self.scale = n_components, scale

    def fit(self, X):
        self.components_ = self.scale * svd(X, self.n_components).T


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hs", "excess", "operator"])
@pytest.mark.parametrize(
    "code",
    [
        svd,
        lambda X, d: svd(X, d) @ svd(X, d).T,
        lambda X, d: svd(X, d) @ np.array([[1e-9, 5], [0, 2]]),
        lambda X, d: svd(X, d).tolist(),
        Minimal,
        TruncatedSVD,
    ],
)
def test_pca_in_any_form_gives_pcas_losses_draw_by_draw(code, loss):
    result = columns(code, loss=loss)
    np.testing.assert_allclose(result["loss"], pca_losses(loss=loss), rtol=1e-6)
    assert result["is_projection"].all()


def test_denoising_gives_the_symmetric_matrix_and_sigma():
    def top(X, d, sigma):
        assert (sigma, X.tolist()) == (0.1, X.T.tolist())
        return np.linalg.eigh(X)[1][:, -1]

    problem = simlab.problem(model="denoising", p=5, d=1, sigma=0.1)
    route = problem.simulation(method(top)).route
    mine, pca = simulate(problem, method(top), 16), simulate(problem, "pca", 16, route)
    np.testing.assert_allclose(mine["loss"], pca["loss"])


def test_an_instance_keeps_its_settings_and_is_left_unfitted():
    instance = PCA(n_components=5, svd_solver="full")
    centred = columns(lambda X, d: svd(X - X.mean(axis=0), d))["loss"]
    np.testing.assert_allclose(columns(instance)["loss"], centred)
    assert not hasattr(instance, "components_")


def test_other_targets_need_a_function_that_asks_for_them():
    for code in (by_index, Minimal):
        losses = columns(code, indices=[2, 4])["loss"]
        np.testing.assert_allclose(losses, pca_losses(indices=[2, 4]))
    with pytest.raises(Unsupported, match="give it a parameter `indices`"):
        columns(svd, target="single")


def test_the_truth_is_hidden_by_a_real_rotation():
    """Guessing the first axes has the risk 2d(1 − d/p) under Haar, and none at the identity."""

    def axes(X, d):
        return np.eye(X.shape[1])[:, :d]

    assert_mean(columns(axes, reps=800)["loss"], 2 * 2 * (1 - 2 / 6))
    assert not columns(axes, at="identity")["loss"].any()


def test_an_estimate_that_is_no_projection_is_scored_as_it_stands():
    result = columns(lambda X, d: np.eye(6) * d / 6)
    np.testing.assert_allclose(result["loss"], 2 * (6 - 2) / 6)
    assert not result["is_projection"].any()
    assert not columns(lambda X, d: svd(X, 1) @ svd(X, 1).T)["is_projection"].any()


def test_parameters_eigenvalues_and_rng_arrive():
    def noisy(X, d, rng, eigenvalues, size):
        np.testing.assert_allclose(eigenvalues, np.arange(1.0, 7) ** -2)
        return svd(X, d) + size * rng.standard_normal((6, d))

    quiet, loud, again = (columns(noisy, parameters={"size": s})["loss"] for s in (0, 1, 1))
    np.testing.assert_allclose(quiet, pca_losses())
    assert loud.tolist() == again.tolist() != quiet.tolist()


def test_a_graded_spectrum_is_carried_by_the_rows_or_refused():
    steep = {"spectrum": "exponential", "p": 70, "d": 40, "n": 1000}
    np.testing.assert_allclose(columns(svd, 4, **steep)["loss"], pca_losses(4, **steep), rtol=1e-3)
    with pytest.raises(Unsupported, match="double precision"):
        columns(svd, **steep | {"d": 65})
    with pytest.raises(Unsupported, match="needs the sample's rows"):
        columns(svd, n=10**12)


def centre_in_place(X, d):
    X -= X.mean(axis=0)
    return svd(X, d)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (lambda X, d: svd(X, d).T, r"shape \(2, 6\), expected \(6, 2\) or \(6, 6\)"),
        (lambda X, d: svd(X, d) * np.nan, "NaN"),
        (lambda X, d: None, "NoneType"),
        (lambda X, d: svd(X, d)[:, [0, 0]], "span only 1 dimensions"),
        (lambda X, d: np.zeros((6, 2)), "span only 0 dimensions"),
        (lambda X, d: svd(X, 6), "not symmetric"),
        (lambda X, d: 1 / 0, "ZeroDivisionError"),
        (centre_in_place, "changed its input"),
    ],
)
def test_bad_output_fails_with_its_replicate(code, message):
    with pytest.raises(ReplicateFailed, match=f"replicate 0: .*{message}"):
        columns(code)


@pytest.mark.parametrize(
    ("code", "parameters", "message"),
    [
        (lambda: 0, {}, "too many positional"),
        (lambda X, d, k: X, {}, "missing a required argument: 'k'"),
        (svd, {"k": 1}, "unexpected keyword argument 'k'"),
        (Minimal, {"k": 1}, "unexpected keyword argument 'k'"),
        (Minimal, {"n_components": 1}, "Set d instead"),
        (PCA(), {"k": 1}, "parameter 'k'"),
    ],
)
def test_a_bad_signature_is_refused_before_running(code, parameters, message):
    with pytest.raises(BadInput, match=message):
        simlab.problem(**CELL).simulation(method(code, **parameters))


def test_a_class_checks_its_own_parameters_when_it_is_fitted():
    with pytest.raises(ReplicateFailed, match=r"replicate 0: .*svd_solver"):
        columns(PCA, parameters={"svd_solver": "quick"})


@pytest.mark.parametrize("code", [svd, Minimal, PCA(svd_solver="randomized")])
def test_a_simulation_gives_the_same_losses_in_a_worker(code):
    run = simlab.problem(**CELL).simulation(method(code)).run
    sent = cloudpickle.loads(cloudpickle.dumps(run))
    assert sent(Chunk("worker", 3))["loss"].tolist() == run(Chunk("worker", 3))["loss"].tolist()
