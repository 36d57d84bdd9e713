import pytest

import simlab
from tests.support import assert_close


@pytest.mark.parametrize(
    "prior",
    [
        {"family": "gamma_poisson", "shape": 1e-5},
        {"family": "beta_binomial", "b": 1e9},
        {"family": "dirichlet_multinomial", "shapes": [1e-6, 3, 3], "weights": [1e9, 1]},
    ],
)
def test_a_risk_that_draws_would_miss_is_not_simulated(prior):
    results = simlab.run(model="conjugate", **prior)
    assert results.risks["reason"].str.contains("would miss").all()
    assert results.optimal["risk"].item() > 0


def test_a_rare_count_is_waited_for():
    cell = {"model": "conjugate", "family": "gamma_poisson", "shape": 2e-4, "n": 10}
    row = simlab.run(**cell, estimators=["bayes"], rtol=0.5).risks.iloc[0]
    assert row["reps"] >= 500_000
    # Only the order of magnitude is at stake: a short run is a thousand times too low.
    assert_close(row["risk"], row["se"], 2e-4 / 11, detects=0.9)
