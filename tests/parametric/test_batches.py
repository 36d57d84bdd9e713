"""Estimators that take many data sets at once."""

import warnings

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.base.errors import ReplicateFailed
from tests.parametric.models import cell, model
from tests.parametric.test_signals import own
from tests.support import assert_mean, simulate

SAMPLE = simlab.Box(-9, 9), lambda t: stats.norm(np.full(4, t))


def losses(function, reps=600):
    return simulate(cell(*SAMPLE, {"theta": 1}), own(function), reps)["loss"]


def test_a_batch_scores_as_single_calls_do():
    sizes = []

    def mean(batch):
        sizes.append(len(batch))
        return batch.mean(axis=1)

    assert losses(mean) == pytest.approx(losses(lambda x: x.mean()))
    assert max(sizes) == 256
    assert len(sizes) < 10


def test_parts_of_two_shapes_come_as_a_tuple_and_extras_by_row():
    def first(batch):
        return batch[0][:, 0], {"other": batch[1], "one": 1}

    def total(estimate, truth, other, one):
        return other + one

    problem = cell(SAMPLE[0], lambda t: (stats.norm([t, t]), stats.norm(3, 0.1)), {"theta": 1})
    assert_mean(simulate(problem, own(first, total), 600)["metric:total"], 4)


@pytest.mark.parametrize(
    "noisy",
    [
        lambda batch, rng: 1 + rng.normal(size=len(batch)),
        lambda batch: 1 + np.random.normal(size=len(batch)),  # noqa: NPY002
    ],
)
def test_random_batches_repeat_and_differ_from_each_other(noisy):
    found = losses(noisy, 40_000)
    assert_mean(found, 1)
    assert len(set(found)) == len(found)
    assert np.array_equal(found, losses(noisy, 40_000))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda batch: batch.mean(), "an estimate for each"),
        (lambda batch: batch.mean(axis=0), "an estimate for each"),
        (lambda batch: batch, "expected"),
        (lambda batch: (batch[:, 0] + batch.mean()) / 2, "changes with the others"),
    ],
)
def test_a_wrong_axis_is_named(function, words):
    with pytest.raises(ReplicateFailed, match=words):
        losses(function)


def test_a_failure_names_its_own_replicate():
    worst = losses(lambda x: x[0])
    with pytest.raises(ReplicateFailed, match="NaN") as caught:
        losses(lambda batch: np.where((batch[:, 0] - 1) ** 2 >= worst.max(), np.nan, 0))
    assert caught.value.replicate == worst.argmax()


def wary(batch):
    if (batch[:, 0] > 2).any():
        warnings.warn("large", stacklevel=1)
    return batch.mean(axis=1)


@pytest.mark.slow
def test_warnings_are_counted_by_replicate_and_mle_is_paired_only_if_listed():
    results = simlab.run(model=model(*SAMPLE), theta=1, estimators=[wary, "mle"], reps=2000)
    row = results.risks.set_index("estimator").loc["wary"]
    assert row["warnings"] == pytest.approx(stats.norm.sf(1), abs=0.04)
    assert np.isnan(row["diff"])
    assert results.difference("wary", "mle") == pytest.approx((0, 0), abs=1e-3)


def leading(batch, d):
    return np.linalg.eigh(batch.mT @ batch)[1][..., -d:]


def single(X, d):
    return leading(X, d)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "pair"),
    [
        ({"model": "gaussian_mean", "n": 5}, [lambda batch: batch[:, 0], lambda X: X[0]]),
        ({"spectrum": "spiked", "p": 4, "d": 1, "n": 20}, [leading, single]),
    ],
)
def test_other_problems_take_batches(settings, pair):
    risks = [simlab.run(**settings, estimators=[f], reps=100).risks["risk"].item() for f in pair]
    assert risks[0] == pytest.approx(risks[1])
