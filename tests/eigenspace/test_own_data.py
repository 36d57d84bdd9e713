"""`simlab.estimator`: the built-in estimators as functions of users' own data."""

import pickle

import numpy as np
import pandas as pd
import pytest

import simlab
from simlab.base.errors import ReplicateFailed, Unsupported
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.routes.plain import Trial

SIGMA = 0.37
SPIKED = {"p": 9, "spikes": [9, 5]}
ROWS = SPIKED | {"model": "pca", "n": 48, "noise": 0.6}
SYMMETRIC = SPIKED | {"model": "denoising", "sigma": SIGMA}
RECTANGLE = SPIKED | {"model": "svd", "q": 14, "sigma": SIGMA}
CELLS = [
    ROWS | {"prior": "sparse", "support": 4},
    ROWS | {"observed": 0.8, "mean": "unknown"},
    ROWS | {"target": "matrix", "observed": 0.8},
    ROWS | {"target": "inverse", "mean": "unknown"},
    SYMMETRIC,
    SYMMETRIC | {"target": "matrix", "observed": 0.8},
    RECTANGLE,
    RECTANGLE | {"target": "matrix"},
    RECTANGLE | {"target": "matrix", "observed": 0.7},
]
NAMES = sorted({kind.name for kind in choices.ESTIMATORS} - {"prior_mean"})
RANDOMISED = {"oja"}


def losses(problem, method):
    """On the plain route, with the data turned by U even for an equivariant estimator."""
    built = choices.estimator_for(method, problem.loss, problem.known)
    built.check()
    built.equivariant = False
    return Trial(built, problem.model.prior).run(Chunk("own data", 3))["loss"]


def sample(n=300, p=6):
    return np.random.default_rng(0).standard_normal((n, p)) * np.arange(p, 0, -1)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_built_in_gives_its_own_losses_or_says_what_it_must_be_told(name):
    compared = 0
    for cell in CELLS:
        problem = simlab.problem(**cell)
        try:
            expected = losses(problem, Method(name))
        except Unsupported:
            continue
        given = {"target": "leading"}
        given |= {key: cell[key] for key in ("model", "target", "mean") if key in cell}
        told = {
            "sigma": SIGMA,
            "cardinality": cell.get("support", 3),
            "gap": problem.model.spectrum.values[1] - problem.model.spectrum.values[2],
        }
        while True:
            code = UserCode.load(simlab.estimator(name, **given))
            try:
                found = losses(problem, Method("mine", code=code))
                break
            except ReplicateFailed as error:
                asked = [key for key in told if f"Set {key}" in str(error)]
                if not asked:
                    raise
                given[asked[0]] = told.pop(asked[0])
        compared += 1
        if name in RANDOMISED:
            assert np.isfinite(found).all()
        else:
            np.testing.assert_allclose(found, expected, rtol=1e-5, err_msg=str(cell))
    assert compared


@pytest.mark.parametrize(
    ("name", "given", "remedy"),
    [
        ("oja", {}, "eigenvalues.*Set gap"),
        ("truncated_power", {}, "prior.*Set cardinality"),
        ("optimal_shrinker", {}, "noise level.*Set sigma or level='median'"),
        ("shrunk_svd", {}, r"noise level.*Set sigma\."),
        ("prior_mean", {}, "prior.*another estimator"),
        ("bayes", {}, "eigenvalues and the prior"),
    ],
)
def test_what_only_a_model_knows_is_asked_for(name, given, remedy):
    with pytest.raises(simlab.BadInput, match=remedy):
        simlab.estimator(name, **given)(sample(), 2)


def test_the_truncated_svd_needs_a_rank_and_is_numpys():
    X = sample(5, 8)
    with pytest.raises(simlab.BadInput, match="Set d or rank"):
        simlab.estimator("truncated_svd")(X)
    left, values, right = np.linalg.svd(X)
    expected = left[:, :2] * values[:2] @ right[:2]
    np.testing.assert_allclose(simlab.estimator("truncated_svd", rank=2)(X), expected)
    np.testing.assert_allclose(simlab.estimator("truncated_svd")(X, 2), expected)


@pytest.mark.slow
def test_oja_with_a_gap_finds_the_leading_direction_from_its_seed():
    X, oja = sample(4000), simlab.estimator("oja", gap=11)
    assert abs(oja(X, 1)[0, 0]) > 0.97
    assert (oja(X, 1) == oja(X, 1)).all()
    assert (oja(X, 1) != oja(X, 1, rng=1)).any()


def test_it_centres_only_if_the_mean_is_unknown():
    X = sample() + 20
    centring = simlab.estimator("pca", target="matrix", mean="unknown")
    np.testing.assert_allclose(centring(X), np.cov(X.T))
    with pytest.warns(UserWarning, match="does not centre"):
        np.testing.assert_allclose(simlab.estimator("pca", target="matrix")(X), X.T @ X / len(X))


def test_it_says_when_it_takes_a_missing_entry_for_zero():
    X, pca = sample(), simlab.estimator("pca", target="matrix")
    X[0, 0] = np.nan
    with pytest.warns(UserWarning, match="missing entries for zero"):
        np.testing.assert_array_equal(pca(X), pca(np.nan_to_num(X)))


def test_it_names_the_columns_that_were_never_seen():
    X = sample()
    X[:, 2] = np.nan
    with pytest.warns(UserWarning, match=r"only NaN in columns \[2\]"):
        simlab.estimator("ipw")(X, 1)


def test_pca_resolves_columns_in_very_different_units():
    turn = np.linalg.qr(sample(4, 4))[0]
    X = sample(300, 4) * [1e10, 1, 1e-3, 1e-3] @ turn
    found = simlab.estimator("pca")(X, 2)
    np.testing.assert_allclose(found @ found.T, turn[:2].T @ turn[:2], atol=1e-3)


def test_a_frame_with_missing_entries_is_read_and_left_alone():
    X = sample()
    X[::3, 1] = np.nan
    before, function = X.copy(), pickle.loads(pickle.dumps(simlab.estimator("ipw")))
    expected = function(X, 2)
    for same in (pd.DataFrame(X), pd.DataFrame(X).astype("Float64"), np.ma.masked_invalid(X)):
        np.testing.assert_allclose(function(same, 2), expected)
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize(
    ("name", "given", "X", "d", "message"),
    [
        ("hetero", {}, sample(), 1, "Did you mean 'hetero_pca'"),
        ("hetero_pca", {"step": 3}, sample(), 1, "no parameter 'step'"),
        ("hetero_pca", {"steps": [3, 4]}, sample(), 1, "steps must be"),
        ("tyler", {"target": "inverse"}, sample(), 1, "does not estimate"),
        ("tyler", {}, sample(5), 1, "only for n > p"),
        ("pca", {}, sample(), 6, "d must be at most 5"),
        ("pca", {}, sample(), None, r"\bd\b"),
        ("pca", {}, sample()[0], 1, "shape"),
        ("pca", {}, sample() + np.inf, 1, "infinity"),
        ("pca", {}, pd.DataFrame(sample()).assign(who="a"), 1, "text"),
        ("pca", {"model": "denoising"}, sample(6), 1, "symmetric"),
        ("pca", {"sigma": 1}, sample(), 1, "noise level"),
        ("pca", {"target": "inverse"}, sample()[:, [0, 1, 1]], None, "repeat others"),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, given, X, d, message):
    with pytest.raises(simlab.BadInput, match=message):
        simlab.estimator(name, **given)(X, d)


@pytest.mark.slow
def test_passed_back_to_a_study_it_has_the_built_ins_risk():
    estimators = [{"use": "hetero_pca", "steps": 5}, simlab.estimator("hetero_pca", steps=5)]
    risks = simlab.run(**ROWS, observed=0.8, estimators=estimators, reps=20, n_jobs=1).risks
    risks = risks.set_index("estimator")["risk"]
    assert risks["hetero_pca[steps=5]"] == pytest.approx(risks["hetero_pca"])
