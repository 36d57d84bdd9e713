import numpy as np
import pytest
from scipy import stats

from simlab.montecarlo.moments import Moments
from simlab.montecarlo.risk import Tally
from simlab.montecarlo.schedule import Precision, Schedule
from simlab.montecarlo.streams import stream


def finished(draw, precision, ceiling=np.inf):
    tally, schedule, index = Tally(precision, ceiling, 128), Schedule(32, 4096), 0
    while tally.count < tally.wanted:
        tally.add({"loss": draw(schedule.size(index))})
        index += 1
    risk = tally.means()["risk"]
    return tally.summary() | dict(zip(("risk", "se", "ci_low", "ci_high"), risk, strict=True))


@pytest.mark.parametrize("scale", [1e-150, 1.0, 1e150])
def test_merged_moments_are_those_of_the_whole(scale):
    values = stream("moments").lognormal(size=1000)
    moments = Moments()
    for batch in np.split(values, [1, 3, 40, 500]):
        moments.add(batch * scale)
    assert moments.mean / scale == pytest.approx(values.mean(), rel=1e-12)
    assert moments.se / scale == pytest.approx(stats.sem(values), rel=1e-12)
    assert moments.skewness == pytest.approx(stats.skew(values), rel=1e-10)
    assert moments.kurtosis == pytest.approx(stats.kurtosis(values, fisher=False), rel=1e-10)


def test_schedule_agrees_with_adding_up_its_sizes():
    rng = stream("schedule")
    for _ in range(50):
        schedule = Schedule(int(rng.integers(1, 50)), int(rng.integers(1, 3000)))
        ends = np.cumsum([schedule.size(index) for index in range(80)])
        index = int(rng.integers(1, 79))
        assert schedule.start(index) == ends[index - 1]
        assert schedule.count(ends[index - 1]) == index
        assert schedule.count(ends[index - 1] + 1) == index + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "precision"),
    [
        (stats.norm(5), Precision(100, None)),
        (stats.chi2(1), Precision(100, None)),
        (stats.chi2(1), Precision(None, 0.1, 10**6)),
        (stats.lognorm(1.3), Precision(None, 0.2, 10**6)),
    ],
)
def test_intervals_cover(law, precision):
    """At 1,000 runs a coverage of 95% is measured to 0.7%."""
    rng, covered, truth = stream("coverage"), 0, law.mean()
    pool = iter(np.split(law.rvs(2**20, random_state=rng), 2**15))

    def draw(size):
        return law.rvs(size, random_state=rng) if size > 32 else next(pool)

    for _ in range(1000):
        row = finished(draw, precision)
        covered += row["ci_low"] <= truth <= row["ci_high"]
    assert 930 <= covered <= 985


def test_stopping_meets_rtol_without_much_to_spare():
    row = finished(stream("rtol").standard_exponential, Precision(None, 0.01, 10**6))
    assert row["precise"]
    assert 0.0085 < row["se"] / row["risk"] <= 0.01
    assert row["quantiles"]["median"] == pytest.approx(np.log(2), abs=4.5 / np.sqrt(row["reps"]))


def test_the_cap_is_reported():
    row = finished(stream("cap").standard_exponential, Precision(None, 0.001, 1000))
    assert (row["reps"], row["precise"]) == (1000, False)


def test_a_loss_never_seen_still_gets_an_interval():
    row = finished(np.zeros, Precision(None, 0.01, 10**6), ceiling=2.0)
    assert row["ci_high"] == pytest.approx(2 * stats.beta.ppf(0.975, 1, row["reps"]), rel=0.01)


@pytest.mark.parametrize(("level", "reps"), [(1e-2, 600), (1e-4, 1000), (0.5, 128)])
def test_users_code_runs_until_unseen_failures_could_not_double_the_risk(level, reps):
    """Here rtol asks for 100 replicates, so that ten times as many is the most."""
    tally = Tally(Precision(None, 0.01, 10**6), ceiling=2.0, wary=True)
    while tally.count < tally.wanted:
        tally.add({"loss": level * np.array([0.9, 1.1])})
    assert tally.count == pytest.approx(reps, abs=2)
    # With this chance of a failure, 5% of such runs would meet none.
    chance = tally.summary()["unseen"] / 2.0
    assert (1 - chance) ** tally.count == pytest.approx(0.05, rel=0.04)


def test_a_constant_loss_is_doubted_unless_it_is_an_exact_estimate():
    """A jump in one replicate of 500, which 128 replicates would miss."""
    losses = iter(np.where(np.arange(10**6) % 500 == 499, 600.0, 100.0))
    precision = Precision(None, 0.01, 10**6)
    jumping = finished(lambda size: np.fromiter(losses, float, size), precision)
    assert jumping["risk"] == pytest.approx(101, abs=0.1)
    constant = finished(np.ones, precision)
    assert constant["ci_low"] < 1 < constant["ci_high"] < 1.004

    exact = Tally(precision)
    exact.add({"loss": np.ones(128), "estimate": np.ones(128)})
    assert (exact.wanted <= 128, exact.means()["risk"]) == (True, (1, 0, 1, 1))
