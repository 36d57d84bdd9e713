import numpy as np
import pytest
from scipy import stats

from simlab.montecarlo import verdicts
from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.risk import Tally
from simlab.montecarlo.schedule import Precision
from simlab.montecarlo.streams import stream
from simlab.montecarlo.verdicts import Evidence, Risk, judge

BOUND = Bound("b", 1.0, "minimax", ("haar",))


@pytest.mark.parametrize(
    ("risk", "verdict"),
    [
        (Risk(1.1, 1.2, ["haar"]), "holds"),
        (Risk(0.99, 1.01, ["haar"]), "tight"),
        (Risk(0.9, 1.1, ["haar"]), "inconclusive"),
        (Risk(0.5, 0.6, ["haar"]), "inconclusive"),
        (Risk(0.5, 0.6, ["haar"], evidence=Evidence(50, 0.55, 0.2, 2)), "inconclusive"),
        (Risk(0.5, 0.6, ["haar"], evidence=Evidence(500, 0.55, 0.2, 2)), "violated"),
        (Risk(0.5, 0.999, ["haar"], certain=True), "violated"),
        (Risk(1 - 1e-12, 1 - 1e-12, ["haar"], certain=True), "tight"),
        (Risk(0.1, 0.1, ["trace"], certain=True), "not_comparable"),
        (Risk(1.1, 1.2, ["trace", "haar"]), "holds"),
    ],
)
def test_verdicts(risk, verdict):
    assert judge(risk, BOUND) == verdict


def test_limits_and_bounds_for_other_estimators_judge_nothing():
    risk = Risk(0.1, 0.1, ["haar"], certain=True)
    limit = Bound("limit", 1.0, "minimax", ("haar",), proven=False)
    assert judge(risk, limit) == "not_comparable"
    assert judge(risk, limit, claimed=True) == "violated"
    assert judge(risk, Bound("b", 1.0, "minimax", ("haar",), ("projection",))) == "not_comparable"


@pytest.mark.parametrize("chance", [1e-4, 0.01, 0.5, 0.99])
@pytest.mark.parametrize("count", [100, 1000, 30_000])
def test_false_alarms_are_as_rare_as_stated(chance, count):
    """Exactly, for losses that are 0 or 1: the most skewed that a bounded loss can be."""
    hits = np.arange(int(count * chance) + 1)
    deviations = np.sqrt(hits * (count - hits) / count / (count - 1))
    alarms = [
        Evidence(count, hit / count, deviation, 1.0).refutes(chance)
        for hit, deviation in zip(hits, deviations, strict=True)
    ]
    assert stats.binom.pmf(hits, count, chance)[alarms].sum() <= verdicts.FALSE_ALARM


def test_the_test_has_power():
    """With many replicates it needs under eight standard errors."""
    evidence = Evidence(10**6, 0.5, 0.3, 2.0)
    assert evidence.refutes(0.5 + 8 * 0.3e-3)
    assert not evidence.refutes(0.5 + 6 * 0.3e-3)


@pytest.mark.parametrize("law", [stats.chi2(1), stats.lognorm(1.5)])
@pytest.mark.parametrize("count", [30, 300])
def test_chance_never_contradicts_an_attained_bound_and_a_wrong_one_is_caught(law, count):
    def verdict(losses, value, above):
        tally = Tally(Precision(count, None))
        tally.add({"loss": losses})
        mean = tally.means()["risk"]
        risk = Risk(mean.low, mean.high, ["haar"], mean=mean, reps=count)
        return judge(risk, Bound("b", value, "minimax", ("haar",)), above=above)

    samples = law.rvs((500, count), random_state=stream("contradictions"))
    for above in (False, True):
        assert "contradicted" not in {verdict(losses, law.mean(), above) for losses in samples}
    caught = [verdict(losses, 30 * law.mean(), False) == "contradicted" for losses in samples]
    assert np.mean(caught) > 0.9
