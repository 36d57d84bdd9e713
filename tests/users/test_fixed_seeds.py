"""Code that draws data from a fixed seed is refused, and all other ways to draw are not."""

import functools
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simlab
from simlab.base.errors import BadInput
from simlab.users.fixed_seeds import has_fixed_seed

KEPT, UNUSED = np.random.default_rng(0), np.random.default_rng(1)


def named(rng, seed=0):
    legacy = np.random.RandomState(seed)
    return legacy.randn(3) + rng.random()


def varying_count(rng):
    return np.random.default_rng(0).random(rng.integers(1, 100))


@functools.cache
def made_once():
    return np.random.default_rng(0).standard_normal((4, 1))


@pytest.mark.parametrize(
    "draw",
    [
        named,
        varying_count,
        lambda rng: np.random.default_rng(0).random(),
        lambda rng: np.random.RandomState(0).randn(),
        lambda rng: np.random.Generator(np.random.Philox(3)).random(),
        lambda rng: (np.random.seed(0), np.random.rand()),  # noqa: NPY002
        lambda rng: (random.seed(0), random.random()),
        lambda rng: random.Random(0).random(),
        lambda rng: stats.t.rvs(3, random_state=0) + rng.random(),
        lambda rng: pd.Series(range(9)).sample(3, random_state=1),
    ],
)
def test_a_fixed_seed_is_found(draw):
    draw(np.random.default_rng(0))  # As when the user has tried the function first.
    assert has_fixed_seed(draw, draw)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: 1,
        lambda rng, spare=UNUSED: rng.random(),
        lambda rng: KEPT.random(),
        lambda rng: np.random.rand() + random.random(),  # noqa: NPY002
        lambda rng: np.random.default_rng().random() + random.SystemRandom().random(),
        lambda rng: np.random.default_rng(rng).random(),
        lambda rng: np.random.default_rng(rng.integers(2)).random(),
        lambda rng: np.random.RandomState(rng.integers(2**32)).rand(),
        lambda rng: rng.spawn(2)[1].random(),
        lambda rng: stats.qmc.Sobol(1, rng=rng).random(1),
        lambda rng: stats.t(3).rvs(random_state=rng),
        lambda rng: stats.ortho_group.rvs(3, random_state=rng),
        lambda rng: made_once() + rng.random(),
    ],
)
def test_other_draws_are_not_taken_for_one(draw):
    assert not has_fixed_seed(draw, draw)


def fixed_noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@dataclass(frozen=True)
class FixedRows(simlab.Observation):
    declared = (simlab.Setting.integer("n", 10, "The number of rows."),)
    n: int

    def draw(self, truth, rng):
        return truth.frames.turn(fixed_noise(truth.size, self.n, truth.p) * truth.spectrum.roots)


class FixedRowsPCA(simlab.Eigenspace):
    observation = FixedRows


@pytest.mark.slow
@pytest.mark.parametrize(
    "part",
    [
        {"model": FixedRowsPCA},
        {"corrupt": lambda X: X + fixed_noise(*X.shape)},
        {"corrupt": lambda X, rng: X + fixed_noise(*X.shape) * (rng.random(X.shape) < 0.1)},
        {"prior": lambda p, k: fixed_noise(p, k)},
    ],
)
def test_a_part_with_a_fixed_seed_gives_no_risk(part):
    settings = {"p": 4, "n": 10, "estimators": [lambda X: X[0]], "reps": 50, "n_jobs": 1}
    results = simlab.run(out=None, **settings, **part)
    assert results.risks.empty
    assert "fixed seed" in results.failures["reason"].item()


def test_a_generator_may_fix_only_what_it_makes_once():
    def sample(rng, loadings):
        return rng.standard_normal((10, 1)) @ loadings.T + rng.standard_normal((10, 4)), loadings

    with pytest.raises(BadInput, match=r"fixed seed.*functools.cache"):
        simlab.problem(model=lambda rng: sample(rng, fixed_noise(4, 1)))
    results = simlab.run(model=lambda rng: sample(rng, made_once()), reps=50, n_jobs=1, out=None)
    assert len(set(results.losses("pca"))) == 50


def test_a_sampler_with_a_fixed_seed_is_refused():
    class Shift(simlab.Model):
        def space(self):
            return simlab.Box(-1, 1)

        def sample(self, theta, size, rng):
            return theta + fixed_noise(size)

        def log_likelihood(self, theta, data):
            return -((data - theta) ** 2) / 2

    with pytest.raises(BadInput, match=r"Shift.sample uses a fixed seed"):
        simlab.problem(model=Shift)


def test_estimators_and_spectra_may_fix_their_seeds():
    results = simlab.run(
        spectrum=lambda p: np.sort(fixed_noise(p) ** 2)[::-1],
        p=4,
        d=1,
        estimators=[lambda X: X.T @ X @ fixed_noise(4, 1)],
        reps=50,
        n_jobs=1,
        out=None,
    )
    assert len(results.risks) == 1
    assert results.failures.empty
