"""A model from a notebook reaches workers that never ran the notebook."""

import pytest
from scipy import stats

import simlab


@pytest.mark.slow
def test_a_model_that_is_pickled_by_value_keeps_its_fields():
    class Proportion(simlab.Model):
        n: int = 1

        def space(self):
            return simlab.Box(0, 1)

        def law(self, theta):
            return stats.binom(self.n, theta)

    results = simlab.run(model=Proportion, n=4, estimators=["mle"], reps=64, n_jobs=1)
    assert results.failures.empty
    assert results.optimal["risk"].item() == pytest.approx(1 / 36, rel=1e-3)
