"""The settings `observed`, `variances` and `prior=sparse`: their laws, refusals and labels."""

import numpy as np
import pytest

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.montecarlo.protocol import Method
from tests.eigenspace.incomplete.support import drawn, named, references
from tests.support import assert_mean, simulate

RISING = [0, 1, 2, 3, 4, 5]
BOTH = {"p": 6, "observed": 0.7, "variances": RISING}
SPARSE = {"prior": "sparse", "support": 3}


@pytest.mark.slow
@references()
def test_pca_has_the_reference_risk(row):
    losses = simulate(simlab.problem(**row.settings), "pca", 4000)["loss"]
    assert_mean(losses, *row.plain, detects=0.09)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"observed": 0}, "observed must be positive"),
        ({"observed": 50}, "at most 1"),
        ({"variances": [0, 1, -2, 0, 0, 0]}, "Entry 3 of variances=0 1 -2 0 0 0 is -2"),
        ({"variances": [1, 2]}, "length 2, but p=6"),
        ({"variances": [1, 2, 3, 4, 5, np.nan]}, "entry 6 is nan"),
        ({"variances": lambda p: np.ones(p + 1)}, "length 7, but p=6"),
        ({"variances": "nowhere.csv"}, "no such file"),
        ({"prior": "sparse", "support": 2, "d": 3}, "Raise support to at least 3"),
        ({"prior": "sparse", "support": 7}, "more than the p=6"),
        ({"prior": "sparse", "support": 3, "spectrum": "polynomial"}, "use a spiked spectrum"),
    ],
)
def test_bad_values_are_refused(settings, message):
    with pytest.raises(BadInput, match=message):
        simlab.problem(p=6, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    "idle", [{"observed": 1}, {"variances": [0] * 6}, {"prior": "sparse", "support": 6}], ids=named
)
def test_an_idle_setting_keeps_its_column_and_changes_nothing(idle):
    plain, same = (simlab.problem(spikes=[5, 3], p=6, n=40, **more) for more in ({}, idle))
    assert idle.keys() <= same.parameters.keys()
    assert (same.least_favourable, same.lower_end) == ("haar", "")
    assert repr(same.bounds()) == repr(plain.bounds())
    for name in ("pca", "bayes", "diagonal_thresholding", "tyler"):
        np.testing.assert_array_equal(*(simulate(each, name, 16)["loss"] for each in (plain, same)))


def test_variances_mean_the_same_from_a_list_a_file_or_a_function(tmp_path):
    (path := tmp_path / "noise.csv").write_text("variance\n0\n1\n2\n3\n4\n5\n", encoding="utf-8")
    given = RISING, str(path), lambda p, step: step * np.arange(p)
    problems = [
        simlab.problem(p=6, variances=each, **({"step": 1} if callable(each) else {}))
        for each in given
    ]
    losses = [simulate(problem, "pca", 16)["loss"] for problem in problems]
    np.testing.assert_array_equal(losses[0], losses[1])
    np.testing.assert_array_equal(losses[0], losses[2])
    assert problems[0].identity()[0] == problems[1].identity()[0]


@pytest.mark.parametrize("header", ["sd", "noise_std", "Std. Dev", "Standard deviation"])
def test_a_file_of_deviations_is_not_taken_for_variances(header, tmp_path):
    (path := tmp_path / "noise.csv").write_text(f"{header}\n0.5\n2\n", encoding="utf-8")
    with pytest.raises(BadInput, match="Square them"):
        simlab.problem(p=2, variances=str(path))


def test_a_noisy_matrix_stays_symmetric_and_gets_the_stated_noise():
    data = drawn(simlab.problem(model="denoising", height=1e-9, **BOTH), 40_000).observed()
    np.testing.assert_array_equal(data, data.mT)
    assert_mean(~np.isnan(data[:, 1, 4]), 0.7)
    for i, j, variance in [(1, 4, 1 + 2.5), (3, 3, 2 * (1 + 3))]:
        entries = data[:, i, j]
        assert_mean(entries[~np.isnan(entries)] ** 2, variance)


def test_sparse_spikes_share_a_uniform_support():
    spikes = drawn(simlab.problem(spikes=[5, 3], p=6, **SPARSE), 10_000).truths.matrices[:, :, :2]
    occupied = np.abs(spikes).max(axis=2) > 1e-12
    assert (occupied.sum(axis=1) == 3).all()
    assert_mean(occupied[:, 0], 0.5)


def knowing(X, d, observed, variances):
    assert (observed, variances.tolist()) == (0.7, RISING)
    assert X.shape in ((100, 6), (6, 100), (6, 6))
    assert np.isnan(X).any() or len(X) == X.shape[1]
    return np.eye(6, d)


@pytest.mark.parametrize("prior", [{}, SPARSE], ids=named)
@pytest.mark.parametrize(
    ("more", "solved"),
    [
        ({}, True),
        ({"target": "matrix"}, True),
        ({"model": "svd", "q": 20}, False),
        ({"model": "denoising"}, True),
        ({"df": 9}, False),
        ({"mean": "unknown"}, False),
    ],
    ids=str,
)
def test_settings_work_together_or_say_why_not(more, solved, prior):
    problem = simlab.problem(**BOTH, **more, **prior)
    bounds = [b for b in problem.bounds_with(False) if b.established]
    assert {b.applies_to for b in bounds} == {"bayes"}
    assert problem.least_favourable is None
    assert 0 < max(b.value for b in bounds) < simulate(problem, "pca", 200)["loss"].mean()
    assert bool(problem.solver and not problem.lower_end) == solved
    if not solved:
        with pytest.raises(Unsupported, match="Bayes rule"):
            problem.simulation(Method("bayes_projection"))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["pca", "svd", "denoising"])
def test_a_users_estimator_sees_nan_and_may_name_the_settings(model, tmp_path):
    results = simlab.run(
        model=model,
        **BOTH,
        estimators=[knowing],
        reps=8,
        certify=False,
        out=tmp_path,
        n_jobs=1,
        backend="threading",
    )
    assert results.risks["reps"].tolist() == [8]


@pytest.mark.slow
def test_pca_is_compared_with_the_sparse_optimum_which_is_not_called_minimax(tmp_path):
    settings = {"spikes": [2], "p": 20, "n": 60, "prior": "sparse", "support": 2}
    estimators = ["pca", {"use": "bayes", "sweeps": 128}]
    results = simlab.run(
        **settings, estimators=estimators, rtol=0.05, certify=False, out=tmp_path, n_jobs=1
    )
    assert results.optimal[["truth", "minimax"]].to_numpy().tolist() == [["sparse", False]]
    assert set(results.bounds["applies_to"]) == {"bayes"}
    pca = results.summary.query("estimator == 'pca'").iloc[0]
    assert pca["efficiency"] == pytest.approx(0.25782 / 1.014, rel=0.3)
