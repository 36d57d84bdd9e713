"""Classes, pipelines and searches give what a plain function gives that does the same."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.covariance import EmpiricalCovariance, ShrunkCovariance
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

import simlab

ROWS = {"height": 8, "p": 4, "n": 30}


def run(*estimators, **settings):
    entries = [{"use": use, "name": f"e{at}"} for at, use in enumerate(estimators)]
    return simlab.run(estimators=entries, reps=8, out=None, n_jobs=1, **settings)


def assert_same(given, function, **settings):
    results = run(given, function, **settings)
    assert results.risks["risk"].notna().all(), results.risks["reason"].tolist()
    np.testing.assert_allclose(results.losses("e0"), results.losses("e1"), rtol=1e-6)


def axes(X, d):
    return np.linalg.svd(X - X.mean(axis=0))[2][:d].T


def of_correlations(X, d):
    return X.std(axis=0)[:, None] * axes(X / X.std(axis=0), d)


class OwnPCA(BaseEstimator):
    def __init__(self, n_components=1):
        self.n_components = n_components

    def fit(self, X, y=None):
        self.components_ = axes(X, self.n_components).T
        return self


class Slotted:
    __slots__ = ("components_", "n_components")
    __init__, fit = OwnPCA.__init__, OwnPCA.fit


class OwnMean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "function"),
    [
        (OwnPCA, axes),
        (OwnPCA(), axes),
        (Slotted, axes),
        (make_pipeline(StandardScaler(), PCA()), of_correlations),
        (
            make_pipeline(StandardScaler().set_output(transform="pandas"), PCA(3), OwnPCA()),
            of_correlations,
        ),
        (make_pipeline("passthrough", make_pipeline(PCA(3), PCA())), axes),
        (
            make_pipeline(Normalizer(), PCA()),
            lambda X, d: axes(X / np.linalg.norm(X, axis=1, keepdims=True), d),
        ),
        (GridSearchCV(PCA(), {"tol": [0, 1]}, cv=2), axes),
        (
            GridSearchCV(make_pipeline(StandardScaler(), PCA()), {"pca__tol": [0]}, cv=2),
            of_correlations,
        ),
    ],
)
def test_a_subspace_is_in_the_coordinates_of_the_data(given, function):
    assert_same(given, function, d=2, **ROWS)


@pytest.mark.slow
def test_a_pipeline_may_impute():
    def imputed(X, d):
        return of_correlations(np.where(np.isnan(X), np.nanmean(X, axis=0), X), d)

    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), PCA())
    assert_same(pipeline, imputed, observed=0.8, **ROWS)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "power"), [("matrix", 1), ("inverse", -1)])
@pytest.mark.parametrize("step", [StandardScaler(), PCA(whiten=True)])
def test_a_matrix_is_in_the_coordinates_of_the_data(step, target, power):
    def function(X):
        return np.linalg.matrix_power(np.cov(X.T, bias=True), power)

    assert_same(make_pipeline(step, EmpiricalCovariance()), function, target=target, **ROWS)


def test_a_search_gives_its_best_estimator():
    search = GridSearchCV(ShrunkCovariance(), {"shrinkage": [0.05, 0.5]}, cv=2)
    assert_same(
        search, lambda X: search.fit(X).best_estimator_.covariance_, target="matrix", **ROWS
    )


def test_a_density_is_in_the_units_of_the_data():
    def function(X, points):
        fitted = KernelDensity(bandwidth=0.3 * X.std()).fit(X[:, None])
        return np.exp(fitted.score_samples(points[:, None]))

    pipeline = make_pipeline(StandardScaler(), KernelDensity(bandwidth=0.3))
    assert_same(pipeline, function, model="density", n=40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "target", "reason"),
    [
        (FunctionTransformer(np.tanh), "matrix", "not linear"),
        (FunctionTransformer(lambda X: X / X.std(axis=0)), "matrix", "not linear"),
        (Normalizer(), "matrix", "not linear"),
        (PCA(2), "inverse", "number of dimensions"),
    ],
)
def test_a_pipeline_that_cannot_be_undone_is_refused(step, target, reason):
    risks = run(make_pipeline(step, EmpiricalCovariance()), target=target, **ROWS).risks
    assert reason in risks["reason"].item()


def test_a_regressor_of_ones_own():
    def function(X, y, points):
        return np.full(len(points), y.mean())

    assert_same(OwnMean, function, model="regression", n=40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "name", "quiet"),
    [("lightgbm", "LGBMRegressor", {"verbose": -1}), ("xgboost", "XGBRegressor", {})],
)
def test_boosted_trees(library, name, quiet):
    kind = getattr(pytest.importorskip(library), name)
    parameters = {"n_estimators": 3, "n_jobs": 1, **quiet}

    def function(X, y, points):
        return kind(**parameters).fit(X, y).predict(points)

    assert_same(kind(**parameters), function, model="regression", n=60)
    entry = {"use": kind, **parameters}
    risks = simlab.run(model="regression", n=60, estimators=[entry], reps=8, out=None).risks
    assert risks["risk"].item() == pytest.approx(
        run(function, model="regression", n=60).risks["risk"].item()
    )
