"""Replicates are independent and can be replayed, whichever generator users' code draws from."""

import pickle
import random
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import norm, qmc

import simlab
from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.repeats import first_repeat
from simlab.montecarlo.streams import Chunk
from simlab.users.estimator import UserEstimator

RNG, LEGACY, PYTHONS = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
FROZEN = norm()
FROZEN.random_state = 0


def helper():
    return sum(RNG.random() for _ in range(2))


def enclosing(rng):
    return lambda X: rng.random()


class Holder:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __call__(self, X):
        return self.rng.random()


@pytest.mark.slow
@pytest.mark.parametrize(
    "function",
    [
        lambda X: RNG.random(),
        lambda X: LEGACY.rand(),
        lambda X: PYTHONS.random(),
        lambda X: helper(),
        lambda X: FROZEN.rvs(),
        lambda X, source=RNG: source.random(),
        partial(lambda X, rng: rng.random(), rng=RNG),
        enclosing(np.random.default_rng(0)),
        enclosing(np.random.RandomState(0)),
        Holder(),
        lambda X, rng: qmc.Sobol(1, rng=rng).random(1).item(),
        lambda X, rng: rng.spawn(1)[0].random() - rng.spawn(1)[0].random(),
        lambda X, rng: pickle.loads(pickle.dumps(rng)).spawn(1)[0].random(),
    ],
)
def test_draws_follow_from_the_replicate_alone(function):
    user = UserEstimator(Method("mine", code=UserCode.load(function)), ["X"], {})
    before, chunk = RNG.bit_generator.state, Chunk("first", 20)
    first, other = (user.estimates(each, lambda _: [0]) for each in (chunk, Chunk("other", 20)))
    assert len({*first, *other}) == 40
    assert user.estimates(chunk, lambda _: [0]).tolist() == first.tolist()
    assert user.estimates(replace(chunk, only=13), lambda _: [0])[0] == first[13]
    assert RNG.bit_generator.state == before


def sample(rng):
    return rng.standard_normal((10, 3)), np.eye(3, 1)


def test_a_module_level_generator_gives_independent_replicates():
    results = simlab.run(model=lambda: sample(RNG), reps=300, out=None)
    assert len(set(results.losses("pca"))) == 300


@pytest.mark.slow
@pytest.mark.parametrize("normal", [RNG.standard_normal, np.random.standard_normal])
def test_an_observation_draws_the_same_whatever_its_generator_has_drawn(normal):
    @dataclass(frozen=True)
    class Rows(simlab.Observation):
        n: int = 10

        def draw(self, truth, rng):
            return truth.frames.turn(normal((truth.size, self.n, truth.p)) * truth.spectrum.roots)

    class Mine(simlab.Eigenspace):
        observation = Rows

    settings = {"model": Mine, "p": 3, "estimators": ["pca"], "reps": 100, "n_jobs": 1, "out": None}
    first = simlab.run(**settings).losses("pca")
    normal()
    assert simlab.run(**settings).losses("pca").tolist() == first.tolist()
    assert len(set(first.round(9))) == 100
    assert simlab.replay(replay=70, **settings) == first[70]


def test_a_fixed_seed_is_refused():
    with pytest.raises(BadInput, match=r"fixed seed.*parameter rng"):
        simlab.problem(model=lambda seed=0: sample(np.random.default_rng(seed)))


def test_a_generator_that_draws_nothing_is_refused():
    saved = sample(np.random.default_rng(0))
    with pytest.raises(BadInput, match=r"same sample.*parameter rng"):
        simlab.problem(model=lambda: saved)


def test_samples_that_come_round_again_are_refused(tmp_path):
    seeds = iter(list(range(100)) * 100)  # Python 3.14 cannot pickle a cycle.
    results = simlab.run(
        model=lambda: sample(np.random.default_rng(next(seeds))), reps=300, out=tmp_path, n_jobs=1
    )
    for found in (results, simlab.load(tmp_path)):
        assert found.risks.empty
        assert "parameter rng" in found.failures["reason"].item()


def test_a_discrete_law_may_repeat_its_samples():
    def one_of_three(rng):
        return sample(np.random.default_rng(rng.integers(3)))

    assert len(set(simlab.run(model=one_of_three, reps=500, out=None).losses("pca"))) == 3


@pytest.mark.parametrize("chances", [[0.5, 0.5], [0.99, 0.01], [0.9, *[0.001] * 100], [0.01] * 100])
def test_independent_losses_never_count_as_repeats(chances):
    losses = np.random.default_rng(0).choice(len(chances), 5000, p=chances)
    assert first_repeat(losses) is None
    assert first_repeat(np.r_[losses, losses, losses]) is not None
