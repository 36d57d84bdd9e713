"""Which tails spoil a mean. The square of Student's t with ν degrees has the shape 2/ν."""

import math

import numpy as np
import pytest

from simlab.montecarlo.risk import Tally
from simlab.montecarlo.schedule import Precision
from simlab.montecarlo.streams import stream
from simlab.montecarlo.tails import Tail

HONEST = {
    "squared error": lambda rng, size: rng.chisquare(1, size),
    "lognormal": lambda rng, size: rng.lognormal(0, 1, size),
    "squared t, 10 degrees": lambda rng, size: rng.standard_t(10, size) ** 2,
    "counts": lambda rng, size: (rng.poisson(0.5, size) - rng.normal(0.5, 0.01, size)) ** 2,
    "zero or one": lambda rng, size: 1.0 * (rng.random(size) < 0.01),
    "constant but for rounding": lambda rng, size: 1 + 1e-15 * rng.standard_cauchy(size),
}


def judged(values, ceiling=math.inf):
    tail = Tail()
    for chunk in np.array_split(values, 3):
        tail.add(chunk)
    return tail.untrusted(ceiling)


def summary(columns):
    tally = Tally(Precision(len(columns["loss"]), None))
    tally.add(columns)
    return tally.summary()


def pareto(shape, size=20_000):
    """Evenly spaced quantiles, which leave nothing to chance."""
    return ((np.arange(size) + 0.5) / size) ** -shape


@pytest.mark.parametrize("size", [128, 2000])
@pytest.mark.parametrize("name", HONEST)
def test_honest_skewed_losses_raise_few_alarms(name, size):
    """At a rate of 1.5%, over 12 alarms in 200 runs have a chance of 1e-5."""
    rng = stream("honest", name)
    assert sum(bool(judged(HONEST[name](rng, size))) for _ in range(200)) <= 12


@pytest.mark.parametrize(("degrees", "size"), [(1, 500), (2, 5000)])
def test_an_infinite_mean_is_noticed(degrees, size):
    rng = stream("infinite")
    assert sum(judged(rng.standard_t(degrees, size) ** 2) == "mean" for _ in range(100)) >= 85


@pytest.mark.parametrize("scale", [1e-150, 1, -1e150])
@pytest.mark.parametrize(("shape", "spoilt"), [(0.45, ""), (0.7, "error"), (1, "mean")])
def test_the_shape_decides_what_is_spoilt(shape, spoilt, scale):
    assert judged(scale * pareto(shape)) == spoilt


def test_failures_that_were_met_often_are_no_heavy_tail():
    rng = stream("failures")
    assert not judged(np.append(rng.chisquare(1, 20_000), rng.uniform(500, 1000, 100)))


def test_a_few_failures_of_one_size_are_no_heavy_tail():
    rng = stream("swaps")
    for _ in range(20):
        assert not judged(np.append(rng.chisquare(10, 500) / 1000, rng.uniform(1.8, 2, 6)), 10)


def test_what_is_known_of_a_tail_outweighs_its_looks():
    tally = Tally(Precision(None, 1e-6, 10**6), spoilt={"loss": "mean", "metric:a": "error"})
    light = pareto(0.1, 2000)
    tally.add({"loss": light, "estimate": light, "metric:a": light, "metric:b": light})
    assert tally.summary()["untrusted"] == {"risk": "mean", "metric:a": "error"}
    assert tally.wanted <= tally.count


def test_losses_over_many_decades_with_a_light_end_are_no_heavy_tail():
    assert not judged(stream("decades").gamma(2e-3, size=50_000) ** 2)


def test_a_tail_that_ends_at_the_ceiling_is_trusted():
    losses = pareto(1)
    assert judged(losses, ceiling=2 * losses.max()) == ""
    assert judged(losses, ceiling=losses.max() / 2) == "mean"


def test_each_mean_is_judged_by_its_own_replicates():
    heavy, light = pareto(1), pareto(0.1)
    assert summary({"loss": heavy, "estimate": light})["untrusted"] == {}
    found = summary({"loss": light, "reference": heavy, "metric:a": heavy, "metric:b": light})
    assert found["untrusted"] == {"diff": "mean", "metric:a": "mean"}


def test_a_run_does_not_stop_early_on_a_tail_that_looks_heavy():
    tally = Tally(Precision(None, 0.5, 10**6), min_reps=2)
    tally.add({"loss": 100 + pareto(1, 1000)})
    assert tally.wanted > tally.count


@pytest.mark.parametrize(("loss", "ceiling"), [(-0.2, 2), (1e-14, 2), (0, 2), (0.1, math.inf)])
def test_unseen_is_missing_where_it_says_nothing(loss, ceiling):
    tally = Tally(Precision(100, None), ceiling, wary=True)
    tally.add({"loss": np.full(100, loss)})
    assert math.isnan(tally.summary()["unseen"])
