"""The adapter for users' code, apart from any problem."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

from simlab.base.errors import BadInput, ReplicateFailed, Unsupported
from simlab.base.settings import Settings
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk
from simlab.users.estimator import UserEstimator
from simlab.users.functions import UserFunction
from simlab.users.measures import metric_columns, user_losses
from simlab.users.objects import fitted_attribute
from simlab.users.seeding import each_replicate

CHUNK = Chunk("adapter", 40)
ROWS = np.random.default_rng(0).normal(size=(12, 5))


def adapter(code, parameters=None, shapes=(), **options):
    method = Method("mine", parameters or {}, UserCode.load(code))
    return UserEstimator(method, ["X"], {}, shapes, **options)


def components(estimator, X):
    estimator.fit(X)
    return fitted_attribute(estimator, "components_")


RANDOMISED = [
    lambda X, rng: rng.random(dtype=np.float32),
    lambda X: np.random.normal(),  # noqa: NPY002
    lambda X: random.gauss(0, 1),
    lambda X: np.random.rand() if X == 37 else X,  # noqa: NPY002
]


@pytest.mark.parametrize("function", RANDOMISED)
def test_random_draws_repeat_in_a_replay_and_leave_the_global_state_alone(function):
    user = adapter(function)
    before = np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002
    first = user.estimates(CHUNK, lambda at: [at])
    assert before == (np.random.get_state()[1].tolist(), random.getstate())  # noqa: NPY002
    np.random.rand(), random.random()  # noqa: NPY002
    assert len(set(first)) == CHUNK.size
    assert user.estimates(CHUNK, lambda at: [at]).tolist() == first.tolist()
    assert user.estimates(replace(CHUNK, only=37), lambda at: [at])[0] == first[37]


def test_the_first_draw_of_each_replicate_is_uniform():
    draws = adapter(lambda X, rng: rng.random()).estimates(Chunk("many", 5000), lambda _: [0])
    assert stats.kstest(draws, "uniform").pvalue > 1e-6


def test_threads_overlap_unless_the_code_draws_globally():
    both = threading.Barrier(2, timeout=20)
    code = UserCode.load(abs)
    with ThreadPoolExecutor(4) as pool:
        met = pool.map(lambda _: each_replicate(Chunk("t", 1), code, lambda _: both.wait()), "ab")
        assert sorted(met) == [[0], [1]]

        def slow(X):
            threading.Event().wait(1e-4)
            return np.random.rand() + random.random()  # noqa: NPY002

        user, chunks = adapter(slow), [Chunk(at, 10) for at in range(8)]
        together = list(pool.map(lambda chunk: user.estimates(chunk, lambda _: [0]), chunks))
    np.testing.assert_array_equal(together, [user.estimates(c, lambda _: [0]) for c in chunks])


@pytest.mark.parametrize(
    "data",
    [
        np.array([1, np.nan]),
        ROWS.T,
        np.empty((0, 3)),
        np.ma.masked_invalid([1, np.nan]),
        pd.DataFrame(ROWS),
        ([1], {"a": np.nan}),
    ],
)
def test_data_of_any_type_arrive_as_a_copy(data):
    (seen,), _ = adapter(lambda X: [X]).outputs(Chunk("any", 1), lambda _: [data])
    assert seen[0] is not data
    assert repr(seen[0]) == repr(data)


def test_filling_in_nan_is_a_change():
    with pytest.raises(ReplicateFailed, match="changed its input"):
        adapter(lambda X: X.fill(0)).outputs(CHUNK, lambda _: [np.array([np.nan])])


def test_shapes_may_vary_and_extras_come_apart():
    def varied(X):
        return (np.ones(3), {"rank": 1}) if X else np.eye(3)

    user = adapter(varied, shapes=[(3, 1), (3, 3), (3,)])
    estimates, extras = user.outputs(Chunk("shapes", 2), lambda at: [at])
    assert [each.shape for each in estimates] == [(3, 3), (3, 1)]
    assert extras == [{}, {"rank": 1}]


def test_a_pipeline_is_cloned_seeded_and_read_at_its_last_step():
    pipeline = make_pipeline(GaussianRandomProjection(4), PCA())
    parameters = {"whiten": True, "gaussianrandomprojection__n_components": 3}
    user = adapter(pipeline, parameters, fit=components, required={"n_components": 2})
    first, again = (user.estimates(Chunk("pipeline", 2), lambda _: [ROWS]) for _ in range(2))
    assert first.shape == (2, 2, 3)
    assert first.tolist() == again.tolist()
    assert first[0].tolist() != first[1].tolist()
    assert user.blueprint.make(5)[0].random_state == 5
    assert pipeline[-1].n_components is None
    assert not hasattr(pipeline[-1], "components_")


def test_a_random_state_that_the_user_set_stays():
    for user in (
        adapter(PCA(random_state=7), fit=components),
        adapter(PCA, {"random_state": 7}, fit=components),
    ):
        assert user.blueprint.make(1).random_state == 7


def test_a_loss_names_settings_and_extras():
    loss = UserCode.load(lambda estimate, truth, n, radius, df=5: n * radius + df)
    offered, extras = {"n": 10, "df": None}, [{"radius": 1}, {"radius": 2}]
    arguments = Chunk("loss", 2), lambda _: (0, 0), offered
    assert user_losses(loss, *arguments, extras).tolist() == [15, 25]
    with pytest.raises(Unsupported, match="names radius"):
        user_losses(loss, *arguments)


def test_a_failing_metric_is_named():
    def broken(estimate, truth):
        return 1 / 0

    with pytest.raises(ReplicateFailed, match="broken failed: ZeroDivisionError"):
        metric_columns([UserCode.load(broken)], CHUNK, lambda _: (0, 0), {})


def test_a_functions_further_parameters_are_settings():
    def corrupt(X, rng, share, size=3):
        X += share * size
        return X, rng

    settings = Settings({"corrupt": corrupt, "share": 2})
    function, clean = UserFunction.read(settings, "corrupt", data=["X"]), np.zeros(1)
    assert function(clean, rng="stream") == (6, "stream")
    assert clean == 0
    assert function.columns == {"corrupt": "corrupt", "share": 2}
    with pytest.raises(BadInput, match="needs share, which is not set"):
        UserFunction.read(Settings({"corrupt": corrupt}), "corrupt", data=["X"])


def test_a_change_that_goes_unchecked_spoils_no_other_call():
    shared = np.ones(3)

    def sly(X, position):
        total = X.sum()
        X *= 1 + position
        return total

    user = UserEstimator(Method("sly", code=UserCode.load(sly)), ["X", "position"], {}, [()])
    assert user.estimates(Chunk("sly", 8), lambda at: [shared, at]).tolist() == [3] * 8
