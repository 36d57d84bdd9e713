"""The choice of axes and panels, on tables of parameters alone."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

from simlab.report.figures.layout import MOST_PANELS, charts


def grid(**axes):
    return pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))


def plan(*parts, chosen=None):
    cells = pd.concat(parts, ignore_index=True)
    cells = cells if "model" in cells else cells.assign(model="m")
    return charts(cells, set(cells.columns) if chosen is None else chosen)


def shapes(found):
    return [(chart.x, sorted(chart.facets), len(chart.cells)) for chart in found]


def test_the_longest_axis_runs_along_x_and_n_wins_a_tie():
    assert shapes(plan(grid(n=[1, 2], d=[1, 2, 3], loss=["a", "b"]))) == [("d", ["loss", "n"], 12)]
    assert shapes(plan(grid(d=[1, 2, 3], n=[1, 2, 3]))) == [("n", ["d"], 9)]


def test_tied_parameters_follow_the_axis():
    cells = grid(d=[1, 2, 4], alpha=[1, 2]).eval("p = 4 * d").eval("n = 100 * d")
    (chart,) = plan(cells, chosen={"d", "alpha"})
    assert (chart.x, chart.facets, chart.tied) == ("d", ["alpha"], ["p", "n"])
    # A design read from a file does not say which of them were chosen.
    assert [(chart.facets, len(chart.cells)) for chart in plan(cells)] == [(["alpha"], 6)]


def test_a_derived_parameter_is_not_preferred_to_the_one_that_was_swept():
    cells = grid(gamma=[0.1, 0.3, 1.0], p=[20, 70]).eval("n = p / gamma")
    assert shapes(plan(cells, chosen={"gamma", "p"})) == [("gamma", ["p"], 6)]


def test_crossing_sweeps_share_their_common_cell():
    parts = grid(n=[1, 2, 3, 4, 5], d=[2]), grid(n=[3], d=[1, 3, 4])
    assert shapes(plan(*parts)) == [("n", [], 5), ("d", [], 4)]


def test_models_get_a_chart_each_and_infinity_stays_off_the_axis():
    parts = grid(model=["a"], p=[10, 20, 40, math.inf]), grid(model=["b"], h=[0, 1])
    assert shapes(plan(*parts)) == [("p", [], 3), ("h", [], 2), (None, [], 1)]


def test_a_title_names_all_that_differs_between_panels():
    (chart,) = plan(grid(n=[1, 2, 3], d=[1], p=[2]), grid(n=[1, 2, 3], d=[4], p=[8]))
    assert [title for title, _ in chart.panels()] == ["d = 1, p = 2", "d = 4, p = 8"]


def test_a_random_design_is_not_joined_into_curves():
    rng = np.random.default_rng(0)
    assert shapes(plan(pd.DataFrame(rng.random((50, 3)), columns=["n", "p", "d"])))[0][::2] == (
        None,
        50,
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_any_cells_are_all_charted_and_no_curve_doubles_back(seed):
    rng = np.random.default_rng(seed)
    cells = grid(**{name: range(rng.integers(1, 7)) for name in "npd"}, loss=["a", "b"])
    cells = cells.sample(frac=rng.uniform(0.5, 1) ** 3, random_state=seed, ignore_index=True)
    found = plan(cells)
    assert {cell for chart in found for cell in chart.cells.index} == set(cells.index)
    for chart in found:
        thinned = chart.thinned().panels()
        assert min(len(chart.panels()), MOST_PANELS // 2) <= len(thinned) <= MOST_PANELS
        for _, own in chart.panels():
            assert own[chart.x].is_unique if chart.x else len(own) == 1
