"""`observed` as a list or a function, so that entries differ in their chances of being seen."""

import numpy as np
import pytest

import simlab
from simlab.base.errors import BadInput, Unsupported
from simlab.groups.haar import stiefel
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace import choices
from simlab.problems.eigenspace.incomplete.bounds import entrywise as proven
from simlab.problems.eigenspace.incomplete.entrywise import Entrywise
from simlab.study.request.cells import KeyUse, build_cells
from tests.eigenspace.incomplete.support import bracket, drawn, named
from tests.support import SIGMAS, assert_mean

CHANCES = np.array([0.2, 0.4, 0.9, 1])
SMALL = {"spikes": [6], "p": 4}


def by_row(n, low=0.3):
    return np.linspace(low, 1, n)[:, None]


def by_product(rng, n, p):
    return rng.uniform(0.5, 1, (n, 1)) * rng.uniform(0.2, 1, p)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"n": 3, "observed": CHANCES}, CHANCES),
        ({"n": 3, "observed": lambda: CHANCES}, CHANCES),
        ({"n": 3, "observed": by_row, "low": 0.1}, by_row(3, 0.1)),
        ({"n": 3, "observed": by_row, "mean": "unknown"}, by_row(3)),
        ({"n": 4, "observed": lambda n, p: CHANCES}, CHANCES),
        ({"n": 4, "observed": lambda n: CHANCES.reshape(n, 1)}, CHANCES[:, None]),
        ({"n": 3, "observed": by_product}, 0.75 * 0.6),
        ({"model": "denoising", "observed": CHANCES}, np.add.outer(CHANCES, CHANCES) / 2),
        ({"model": "svd", "q": 4, "observed": CHANCES}, CHANCES[:, None]),
        ({"model": "svd", "q": 4, "observed": lambda q: CHANCES[:q]}, CHANCES),
        ({"model": "svd", "q": 3, "observed": by_row}, by_row(3).T),
    ],
)
def test_entries_are_seen_with_their_chances(settings, expected):
    shares = (~np.isnan(drawn(simlab.problem(**SMALL, **settings), 4000).observed())).mean(axis=0)
    assert np.abs(shares - expected).max() < SIGMAS * 0.5 / np.sqrt(4000)


def columns(**settings):
    cells = build_cells({"estimators": []} | settings, KeyUse())
    return [cell.parameters["observed"] for cell in cells]


def test_only_a_list_of_length_p_is_one_value():
    assert columns(p=3, observed=[0.2, 0.5, 1]) == ["0.2 0.5 1"]
    assert columns(p=4, observed=[0.2, 0.5, 1]) == [0.2, 0.5, 1]
    assert columns(p=3, observed=[[0.2], [0.5], [1]]) == [0.2, 0.5, 1]
    assert columns(p=[3, 4], observed=[0.2, 0.5, 1]) == [0.2, 0.5, 1] * 2
    assert columns(p=2, observed=[[0.2, 0.5], [0.5, 0.5]]) == ["0.2 0.5", 0.5]
    with pytest.raises(BadInput, match="could be a sweep or one value for each coordinate"):
        columns(p="3*d", d=1, observed=[0.2, 0.5, 1])


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({"p": 3}, "is not swept. To sweep, write observed=[[0.2],[0.5],…]"),
        ({"cells": [{"p": 3}, {"p": 4}]}, "is not swept"),
        ({"p": [3, 4]}, "is swept, at p=3 too"),
        ({"p": 4}, ""),
        ({"p": 3, "observed": [[0.2, 0.5, 1]]}, ""),
        ({"p": 3, "observed": [0.2, 0.2, 1]}, ""),
    ],
)
def test_a_list_that_could_be_read_both_ways_says_how_it_was(settings, note):
    cells = build_cells({"estimators": [], "observed": [0.2, 0.5, 1]} | settings, KeyUse())
    said = " ".join(line for cell in cells for line in cell.notes)
    assert note in said
    assert bool(note) == bool(said)


def test_a_cell_is_identified_by_all_its_chances():
    first, second = np.full((2, 20), 0.5)
    first[9], second[10] = 0.6, 0.6
    laws = [simlab.problem(p=20, observed=each).model.observation.law for each in (first, second)]
    assert laws[0] != laws[1]
    even = simlab.problem(p=20, observed=0.5).model.observation
    assert even.law == [even.source.law, ["MissingEntries", {"observed": 0.5}]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"observed": [0.5, 0.5, 2, 1]}, "entry 3 is 2"),
        ({"observed": [0, 0, 0, 0]}, "no entry is ever seen"),
        ({"observed": [[0.5, 0.2]]}, "length 2, but p=4"),
        ({"observed": lambda n: np.ones(n), "n": 9}, r"each row has shape \(9, 1\)"),
        ({"observed": lambda n, p: np.ones(n), "n": 4}, r"each row has shape \(n, 1\)"),
        ({"observed": lambda p, q: np.ones(p), "model": "svd", "q": 4}, r"shape \(p, 1\)"),
        ({"observed": np.full((9, 4), 0.5), "n": 9}, "give a function that returns it"),
        ({"observed": lambda: np.nan}, "returned nan"),
        ({"observed": lambda: 50}, "returned 50, but a chance is from 0 to 1"),
        ({"observed": by_product, "model": "denoising"}, "not symmetric"),
    ],
)
def test_bad_chances_are_refused(settings, message):
    with pytest.raises(BadInput, match=message):
        simlab.problem(**SMALL, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"n": 200, "observed": CHANCES},
        {"n": 200, "observed": by_product},
        {"model": "denoising", "observed": np.tile([0.35, 1], 20), "p": 40, "spikes": [400]},
    ],
)
def test_ipw_is_unbiased(settings):
    problem = simlab.problem(**SMALL | settings, target="matrix")
    data, values = drawn(problem, 1000), problem.model.spectrum.eigenvalues
    estimator = choices.estimator_for(Method("ipw"), problem.loss, problem.known)
    frames = data.truths.matrices
    truths = frames * values @ frames.mT
    # The slope of the estimate on the truth, on the coordinates that are seen least.
    rare = np.s_[:, ::2, ::2]
    products = (estimator.estimate(data).matrices() - truths)[rare] * truths[rare]
    slopes = products.sum(axis=(1, 2)) / (truths[rare] ** 2).sum(axis=(1, 2)).mean()
    assert_mean(1 + slopes, 1)


def test_ipw_says_why_it_cannot_weight_a_symmetric_matrix():
    problem = simlab.problem(**SMALL, model="denoising", observed=by_row)
    with pytest.raises(Unsupported, match="use soft_impute"):
        problem.simulation(Method("ipw"))


def test_the_information_in_a_symmetric_matrix_is_that_of_its_entries():
    variances = np.array([3.0, 0, 1, 1])
    problem = simlab.problem(**SMALL, model="denoising", observed=CHANCES, variances=variances)
    first, second = stiefel(4, 2, 20_000, np.random.default_rng(0)).transpose(2, 0, 1)
    turned = first[:, :, None] * second[:, None]
    weights = np.add.outer(CHANCES, CHANCES) / (2 + np.add.outer(variances, variances))
    shares = ((turned + turned.mT) ** 2 * weights).sum(axis=(1, 2)) / 2
    assert_mean(shares, proven._matrix_share(4, Entrywise.of(problem.model), 1))


def bound_values(**settings):
    return {b.name: b.value for b in simlab.problem(**settings).bounds_with(False) if not b.reason}


@pytest.mark.slow
@pytest.mark.parametrize("more", [{"n": 100}, {"model": "denoising", "spikes": [14]}], ids=named)
def test_the_bound_uses_the_chances_and_lies_under_the_bayes_risk(more):
    settings = {"spikes": [6], "p": 6} | more
    name, chances = "jensen" if "n" in more else "laplacian", [0.4, 0.4, 0.4, 0.9, 0.9, 0.9]
    uneven = bound_values(**settings, observed=chances)
    low, high = (bound_values(**settings, observed=each)[name] for each in (0.9, 0.4))
    risk = bracket(simlab.problem(**settings, observed=chances), 400)["middle"].mean()
    assert low < uneven[name] < min(high, risk)
    assert "large_p" not in uneven


def test_a_function_keeps_the_bayes_rule_and_only_the_bounds_for_complete_data():
    settings = SMALL | {"n": 30}
    assert not simlab.problem(**settings, observed=by_product).lower_end
    complete = max(b.value for b in simlab.problem(**settings).bounds_with(False) if b.established)
    assert max(bound_values(**settings, observed=by_product).values()) == pytest.approx(complete)
