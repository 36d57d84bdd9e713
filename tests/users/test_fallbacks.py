"""Estimators that sometimes fail or warn, and metrics that are sometimes NaN."""

import warnings

import numpy as np
import pytest
from scipy import stats

import simlab
from tests.support import assert_close

MEAN = {"model": "gaussian_mean", "n": 1, "theta": 0}


def run(estimators, **settings):
    return simlab.run(estimators=estimators, n_jobs=1, backend="threading", **settings)


def raises(X):
    if X[0] > 1:
        raise ArithmeticError("too large")
    return 0.0


def gives_nan(X):
    return np.nan if X[0] > 1 else 0.0


def warns(X):
    if X[0] < 0:
        warnings.warn("negative", stacklevel=1)
    return X[0]


def first(X):
    return X[0]


def share(row, name):
    return row[name], np.sqrt(row[name] * (1 - row[name]) / row["reps"])


@pytest.mark.slow
@pytest.mark.parametrize(("use", "fallback"), [(raises, "sample_mean"), (gives_nan, first)])
def test_the_fallback_is_scored_where_the_estimator_fails(use, fallback):
    row = run([{"use": use, "fallback": fallback}], **MEAN, reps=150_000).risks.iloc[0]
    assert_close(row["risk"], row["se"], stats.norm.sf(1) + stats.norm.pdf(1))  # E X²·1{X > 1}.
    assert_close(*share(row, "fallbacks"), stats.norm.sf(1))
    assert ("too large" if use is raises else "NaN") in row["detail"]
    assert row["warnings"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_warnings_are_counted_and_not_shown(backend, recwarn):
    risks = simlab.run(
        estimators=[warns, first], **MEAN, reps=30_000, n_jobs=2, backend=backend
    ).risks.set_index("estimator")
    assert_close(*share(risks.loc["warns"], "warnings"), 0.5)
    assert risks.loc["warns", "detail"] == "it first warned: UserWarning: negative"
    assert risks.loc["first", "warnings"] == 0
    assert not recwarn.list


def svd_pca(X, d):
    return np.linalg.svd(X, full_matrices=False)[2][:d].T


def sign(X):
    return svd_pca(X / np.linalg.norm(X, axis=1, keepdims=True), 1)


def on_rows(X):
    return np.nan if X[0, 0] > 0 else svd_pca(X, 1)


def by_hand(X):
    return sign(X) if X[0, 0] > 0 else svd_pca(X, 1)


def whole(X):
    return X if X[0, 0] > 0 else X * np.nan


def moments(covariance):
    return covariance if covariance[0, 1] > 0 else 1 / 0


def functional(X, direction):
    return 1 / 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "use", "fallback", "twin"),
    [
        ({"p": 5, "n": 30}, on_rows, "spatial_sign", by_hand),
        ({"p": 5, "n": 30}, on_rows, sign, by_hand),
        ({"p": 5, "n": 30, "target": "matrix"}, moments, "pca", "pca"),
        ({"model": "svd", "p": 4, "q": 6, "target": "matrix"}, whole, "pca", "pca"),
        ({"model": "functional", "p": 4}, functional, "plug_in", "plug_in"),
    ],
)
@pytest.mark.filterwarnings("ignore::simlab.StudyWarning")
def test_a_fallback_sees_the_same_data(settings, use, fallback, twin):
    results = run([{"use": use, "fallback": fallback, "name": "backed"}, twin], **settings, reps=64)
    assert results.risks.set_index("estimator").loc["backed", "fallbacks"] > 0.1
    twin = getattr(twin, "__name__", twin)
    np.testing.assert_allclose(results.losses("backed"), results.losses(twin), rtol=1e-5, atol=1e-9)


class Count(simlab.Model):
    def space(self):
        return simlab.Box(0, 1)

    def law(self, theta):
        return stats.binom(10, theta)


def refuses_small(data):
    return data / 10 if data > 3 else np.nan


def refuses_small_at_once(batch):
    return np.where(batch > 3, batch / 10, np.nan)


@pytest.mark.slow
@pytest.mark.parametrize("use", [refuses_small, refuses_small_at_once])
def test_a_model_falls_back_on_mle(use):
    row = run([{"use": use, "fallback": "mle"}], model=Count, theta=0.3, reps=40_000).risks.iloc[0]
    assert_close(row["risk"], row["se"], 0.021)
    assert_close(*share(row, "fallbacks"), stats.binom.cdf(3, 10, 0.3))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "use", "built_in", "at"),
    [
        ("density", lambda X, points: 1 / 0, "kde", "two_point"),
        ("regression", lambda X, y, points: 1 / 0, "kernel", "two_point"),
    ],
)
def test_a_curve_falls_back_on_its_smoother(model, use, built_in, at):
    with pytest.warns(simlab.StudyWarning, match="every replicate"):
        results = run(
            [{"use": use, "fallback": built_in}, built_in],
            model=model,
            n=50,
            at=at,
            loss="pointwise",
            reps=30_000,
        )
    backed, own = results.risks.to_dict("records")
    assert_close(backed["risk"], backed["se"], own["risk"], own["se"])


def test_a_wrong_shape_still_ends_the_row():
    with pytest.warns(simlab.StudyWarning, match="Failed: .*shape"):
        results = run([{"use": lambda X: [1, 2], "fallback": "sample_mean"}], **MEAN, reps=8)
    assert results.risks.empty


def test_an_estimator_that_never_answers_is_reported():
    with pytest.warns(simlab.StudyWarning, match="every replicate.*ZeroDivisionError"):
        run([{"use": lambda X: 1 / 0, "fallback": "sample_mean"}], **MEAN, reps=8)


def test_another_fallback_is_another_row(tmp_path):
    risks = [
        run([{"use": raises, "fallback": each}], **MEAN, reps=200, out=tmp_path)
        .risks["risk"]
        .item()
        for each in (first, lambda X: 2 * X[0])
    ]
    assert risks[1] == pytest.approx(4 * risks[0])


@pytest.mark.parametrize(
    "entry",
    [
        {"use": "sample_mean", "fallback": "sample_mean"},
        {"use": raises, "fallback": "no_such"},
        {"use": raises, "fallback": ["sample_mean", first]},
        {"use": lambda X, fallback=1: 0, "fallback": "sample_mean"},
    ],
)
def test_a_bad_fallback_is_refused(entry):
    with pytest.raises(simlab.BadInput):
        run([entry], **MEAN)


def test_a_metric_that_is_nan_fails_alone():
    def root(estimate, truth):
        return np.nan if estimate < 0 else estimate**0.5

    def size(estimate, truth):
        return abs(estimate)

    with pytest.warns(simlab.StudyWarning, match="root of first: it has no finite value in"):
        results = run([first], **MEAN, metrics=[root, size], reps=300)
    assert results.risks["risk"].item() == run([first], **MEAN, reps=300).risks["risk"].item()
    assert results.metrics.set_index("metric")["value"].isna().to_dict() == {
        "size": False,
        "root": True,
    }
    assert simlab.table(results, "root")["first"].item() == "failed"
    simlab.write_report(results, results.out / "report")
