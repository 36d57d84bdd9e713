"""`simlab.estimators`: the built-in estimators that can run on a cell."""

import re

import pytest
from scipy import stats

import simlab
from simlab.montecarlo.protocol import Method
from simlab.problems import MODELS


class Coin(simlab.Model):
    def space(self):
        return simlab.Box(0, 1)

    def law(self, theta):
        return stats.binom(3, theta)


def names(**settings):
    return set(simlab.estimators(**settings)["name"])


@pytest.mark.slow
@pytest.mark.parametrize("model", [*MODELS, Coin])
def test_it_agrees_with_the_names_and_parameters_that_a_run_accepts(model):
    listed, problem = simlab.estimators(model=model), simlab.problem(model=model)
    assert listed.columns.tolist() == ["name", "parameters", "meaning"]
    assert set(problem.default_estimators()) <= set(listed["name"])
    with pytest.raises(simlab.BadInput) as refusal:
        problem.simulation(Method("unheard_of"))
    for name in re.search("Choose from: (.*), or your", str(refusal.value))[1].split(", "):
        if name not in set(listed["name"]):
            with pytest.raises((simlab.Unsupported, simlab.BadInput)):
                problem.simulation(Method(name))
    for name, parameters, meaning in listed.itertuples(index=False):
        assert len(meaning) > 10
        takes = re.sub("=[^,]*", "", parameters) or "none"
        with pytest.raises(simlab.BadInput, match=re.escape(f"(it takes {takes})")):
            problem.simulation(Method(name, {"unheard_of": 1}))


def test_it_depends_on_the_cell():
    assert "tyler" in names(p=5, n=20) - names(p=20, n=5)
    assert "ledoit_wolf" in names(target="matrix") - names()
    assert "hard_threshold" in names(model="denoising", target="matrix") - names(target="matrix")


def test_a_studys_settings_can_be_passed_whole_but_not_a_sweep_or_a_typo():
    assert names(p=5, reps=3, estimators=["pca"], out="anywhere", seed=[1, 2]) == names(p=5)
    with pytest.raises(simlab.BadInput, match="one value each"):
        simlab.estimators(p=[5, 6])
    with pytest.raises(simlab.BadInput, match="obsreved"):
        simlab.estimators(obsreved=0.5)
