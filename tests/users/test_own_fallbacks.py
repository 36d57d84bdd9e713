"""A fallback of the user's own is called only where it is needed."""

import numpy as np
import pytest

import simlab

pytestmark = pytest.mark.slow


def answering(answer, low, high):
    def estimator(X):
        if not low < X.flat[0] <= high:
            raise ArithmeticError("out of range")
        return answer(X)

    return estimator


@pytest.mark.parametrize(
    ("settings", "answer"),
    [
        ({"model": "gaussian_mean", "n": 1, "theta": 0}, np.mean),
        ({"p": 4, "n": 9, "certify": False}, lambda X: X[0]),
        ({"p": 4, "n": 9, "certify": False, "target": "matrix"}, lambda X: X.T @ X / 9),
        ({"model": "svd", "p": 3, "q": 4, "certify": False, "target": "matrix"}, lambda X: X / 2),
    ],
)
def test_fallbacks_may_fail_where_they_are_not_needed(settings, answer):
    first, second, third, whole = (
        answering(answer, *ends)
        for ends in [(0.5, np.inf), (-0.5, 0.5), (-np.inf, -0.5), (-np.inf, np.inf)]
    )
    chain = {"use": first, "name": "chain", "fallback": {"use": second, "fallback": third}}
    results = simlab.run(
        estimators=[chain, {"use": whole, "name": "whole"}], reps=100, n_jobs=1, **settings
    )
    np.testing.assert_allclose(results.losses("chain"), results.losses("whole"))


def test_a_fallback_that_cannot_run_is_named():
    estimators = [{"use": lambda X: X[0], "fallback": "tyler"}]
    row = simlab.run(p=5, n=4, certify=False, estimators=estimators, n_jobs=1).risks.iloc[0]
    assert row["reason"].startswith("its fallback, tyler, cannot run")
