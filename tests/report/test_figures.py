import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import simlab
from simlab.report.figures import scales, style
from simlab.report.figures.gallery import Gallery
from simlab.report.view import flags, points
from simlab.report.view.view import View


def curves(figure, panel=0):
    """Each legend entry's line in one panel, found by its look, as a reader finds it."""

    def look(line):
        return line.get_color(), line.get_marker(), line.get_linestyle(), line.get_markersize()

    (legend,) = figure.legends or [figure.axes[panel].get_legend()]
    drawn = {look(line): line for line in figure.axes[panel].lines}
    entries = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {text.get_text(): drawn[look(handle)] for text, handle in entries}


def test_curves_show_the_tables_numbers(everything):
    drawn, risks = curves(simlab.plot(everything)), everything.risks
    flip = risks[risks["label"] == "flip"]
    assert_allclose(drawn["flip"].get_xydata(), flip[["n", "risk"]])
    assert_allclose(drawn["optimal risk"].get_ydata(), everything.optimal["risk"])
    assert_allclose(drawn["floor (bound)"].get_ydata(), 0.05)
    efficiency = curves(simlab.plot(everything, "efficiency"))["flip"]
    assert_allclose(efficiency.get_ydata(), flip["efficiency"])


def test_bands_are_the_intervals(study):
    results = study(n=[1, 2], estimators=["flip"])
    (band,) = simlab.plot(results).axes[0].collections
    heights = np.unique(band.get_paths()[0].vertices[:, 1])
    assert_allclose(heights, np.sort(results.risks[["ci_low", "ci_high"]].to_numpy().ravel()))


def test_limits_claims_and_bounds_differ_in_name_and_line(everything):
    drawn = curves(simlab.plot(everything))
    assert not any("limit" in name for name in drawn), "no risk comes near it"
    asked = curves(simlab.plot(everything, curves=["optimal", "floor", "limit", "modest"]))
    kinds = ["floor (bound)", "limit (a limit, no bound)", "modest (claim)", "optimal risk"]
    assert len({str(asked[name]._unscaled_dash_pattern) for name in kinds}) == 4
    assert not any("elsewhere" in name for name in drawn), "it bounds none of these risks"
    assert_allclose(drawn["violated"].get_ydata(), [0.09] * 3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["risk", "efficiency", "overview"])
def test_an_unconverged_optimum_is_marked_in_its_cell_alone(everything, kind):
    marks = curves(simlab.plot(everything, kind))[flags.UNCONVERGED]
    assert set(marks.get_xdata()) == ({0.05} if kind == "overview" else {2})
    settled = simlab.plot(everything, kind, n=[1, 3])
    assert flags.UNCONVERGED not in curves(settled)


def test_a_tuned_estimator_is_one_curve_and_has_a_figure_of_its_own(everything):
    assert [name for name in curves(simlab.plot(everything)) if "shrink" in name] == [
        "shrink (best: pull=0.3)"
    ]
    figure = simlab.plot(everything, "tuning", n=1)
    pull = np.array([0, 0.3, 0.9])
    expected = np.c_[pull, 1 / 12 - pull / 6 + pull**2 / 4]
    assert figure.axes[0].get_xlabel() == "pull"
    assert_allclose(curves(figure)["shrink"].get_xydata(), expected, rtol=0.09)


def test_seeds_are_pooled_and_their_errors_shrink(study):
    results = study(n=[1, 2], seed=[0, 1, 2, 3], estimators=["flip"])
    pooled = points.risk_points(View(results)).query("kind == 'estimator'").set_index("cell")
    rows = results.risks.groupby("cell")
    assert_allclose(pooled["value"], rows["risk"].mean()[pooled.index])
    single = (rows["ci_high"].mean() - rows["ci_low"].mean())[pooled.index]
    assert_allclose(pooled["high"] - pooled["low"], single / 2, rtol=0.01)


def test_a_minimax_bound_is_not_drawn_over_a_bayes_risk():
    settings = {"prior": "trace", "h": [30, 100], "p": 3, "n": 5, "reps": 64, "n_jobs": 1}
    results = simlab.run(**settings, estimators=["pca", "bayes"])
    assert (
        results.bounds.query("bound == 'theorem1'")["value"].min() > results.optimal["risk"].max()
    )
    drawn = curves(simlab.plot(results))
    bounds = [line for name, line in drawn.items() if name.endswith(("(bound)", "proven bound"))]
    assert bounds
    assert all((line.get_ydata() < 1.5 * results.optimal["risk"]).all() for line in bounds)


def test_one_cell_is_a_ladder_in_order_of_value(study):
    axes = simlab.plot(study(estimators=["flip", "bayes"], floor=0.04)).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names == ["floor (bound)", "optimal risk", "flip"]


def test_names_stay_text_even_under_a_users_settings(everything, odd_name):
    with matplotlib.rc_context({"text.usetex": True, "text.parse_math": True}):
        figure = simlab.plot(everything)
    assert {odd_name, "_hidden"} <= set(curves(figure))
    figure.savefig(io.BytesIO())  # As mathtext, the name would not parse.
    assert simlab.plot(everything, n=1)._repr_png_().startswith(b"\x89PNG")


def test_no_two_of_many_curves_look_alike():
    for kind in points.KINDS[0], "bound":
        looks = style.styles(pd.DataFrame({"kind": kind, "name": list(map(str, range(20)))}))
        assert len({str(look) for key, look in looks.items() if key[1].isdigit()}) == 20


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([10, 100, 1000], "log"),
        ([1, 2, 3, 4, 5, 6], "linear"),
        ([0, 0.1, 1, 10], "symlog"),
        ([-1, 1, 100], "linear"),
    ],
)
def test_scales_follow_the_spacing_of_the_sweep(values, scale):
    assert scales.scale_for(np.array(values, float), swept=True)["value"] == scale


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([1000, 2000, 5000, 10_000], "1000 2000 5000 10000"),
        ([1, 100, 10_000, 10**6], "10⁰ 10² 10⁴ 10⁶"),
    ],
)
def test_the_ticks_of_an_axis_are_written_alike(study, values, ticks):
    axes = simlab.plot(study(model="gaussian_mean", n=values, estimators=[]), "risk").axes[0]
    assert " ".join(label.get_text() for label in axes.get_xticklabels()) == ticks


def test_a_figure_of_one_model_among_several_names_it(study):
    results = study(model=["gaussian_mean", "conjugate"], n=[1, 2], estimators=[])
    titles = [each.draw().axes[0].get_title() for each in Gallery(results).kinds["risk"]()]
    assert titles == ["conjugate", "gaussian_mean"]
    assert simlab.plot(results, model="conjugate").axes[0].get_title() == ""


def test_plot_takes_an_axis_and_cells_and_says_what_it_leaves_out(study):
    results = study(n=list(range(20, 40)), floor=list(np.arange(1, 15) / 1000), estimators=[])
    with pytest.warns(UserWarning, match="240 of 280 cells"):
        assert len(simlab.plot(results).axes) == 12
    figure = simlab.plot(results, x="floor", n=[20, 21])
    assert [(a.get_title(), a.get_xlabel()) for a in figure.axes] == [
        ("n = 20", "floor"),
        ("n = 21", "floor"),
    ]
    assert not Gallery(results).shows_every_cell


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "risks"}, "Did you mean 'risk'"),
        ({"m": 1}, "Unknown parameter 'm'"),
        ({"n": 7}, "Its values are: 1, 2 and 3"),
        ({"x": "floor"}, "The parameters that vary are: n"),
        ({"kind": "bounds", "n": 1}, "it needs a sweep"),
    ],
)
def test_bad_requests_are_explained(everything, arguments, message):
    with pytest.raises(simlab.BadInput, match=message):
        simlab.plot(everything, **arguments)


def test_the_terminal_does_not_wait_for_matplotlib():
    code = "import sys, simlab.cli.sweep, simlab.cli.report; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_random_design_from_a_table_gets_no_curves(study):
    rng = np.random.default_rng(0)
    design = pd.DataFrame({"n": rng.permutation(20) + 20, "floor": rng.uniform(0, 0.05, 20)})
    gallery = Gallery(study(cells=design, reps=16))
    assert [chart.x for chart in gallery.charts] == [None]
    assert not gallery.shows_every_cell


def test_an_untuned_parameter_is_an_axis_and_winners_are_marked(designed):
    figure = simlab.plot(designed, n=1)
    drawn, axes = curves(figure), figure.axes[0]
    assert axes.get_xlabel() == "keep"
    # The pull is keep·gain and is best at 1/3, so the winning gain falls as keep grows.
    pull = np.array([0.1 * 3, 1 * 0.3])
    assert_allclose(drawn["damped (best gain, as marked)"].get_xdata(), [0.1, 1])
    expected = 1 / 12 - pull / 6 + pull**2 / 4
    assert_allclose(drawn["damped (best gain, as marked)"].get_ydata(), expected, rtol=0.09)
    assert [text.get_text() for text in axes.texts] == ["3", "0.3"]
    assert np.ptp(drawn["flip"].get_ydata()) == 0

    along_n = simlab.plot(designed, x="n", keep=1, estimators=["damped"], curves=[])
    assert list(curves(along_n)) == ["damped (best: gain=0.3)"]
    tuning = simlab.plot(designed, "tuning", n=1)
    assert [(a.get_title(), a.get_xlabel()) for a in tuning.axes] == [
        ("keep = 0.1", "gain"),
        ("keep = 1", "gain"),
    ]


def test_an_upper_claim_follows_the_estimators_parameter(designed):
    drawn = curves(simlab.plot(designed, n=1))["ceiling (claimed upper bound)"]
    assert_allclose(drawn.get_xydata(), [[0.1, 0.11], [1, 0.2]])


def test_plot_draws_into_a_users_axes(designed):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert simlab.plot(designed, ax=right, n=1, estimators=["flip", "damped"]) is figure
    assert not left.lines
    assert "flip" in curves(figure, panel=1)
    with pytest.raises(simlab.BadInput, match="2 panels"):
        simlab.plot(designed, ax=left)


def test_coinciding_curves_lead_with_their_ratio_and_name_the_loss(study):
    settings = {"model": "pca", "p": 4, "estimators": ["pca"], "certify": False}
    results = study(**settings, n=[100, 1000, 10_000])
    figure = simlab.plot(results)
    label = "risk / best proven bound\n(squared Hilbert–Schmidt error)"
    assert figure.axes[0].get_ylabel() == label
    assert_allclose(curves(figure)["pca"].get_ydata(), results.summary["ratio"])
    assert "limit as the noise vanishes" in curves(simlab.plot(results, "risk"))

    early = simlab.plot(study(**settings, n=[1, 2]))
    assert early.axes[0].get_ylabel().startswith("risk\n")
    assert "limit as the noise vanishes" not in curves(early)


def test_an_unset_parameter_is_described_in_a_title_or_on_the_axis(study):
    results = study(model="pca", p=3, n=[5, 9], df=[5, None], estimators=["pca"], reps=64)
    assert [axes.get_title() for axes in simlab.plot(results).axes] == ["df = 5", "Gaussian rows"]
    axes = simlab.plot(results, x="df", n=5).axes[0]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["5", "Gaussian rows"]


def test_a_risk_is_not_drawn_under_an_optimum_that_does_not_bound_it(study):
    results = study(model="gaussian_mean", n=1, radius=1, theta=[0, 0.5], estimators=["bayes"])
    assert results.summary["risk"].max() < results.optimal["risk"].min()
    drawn = curves(simlab.plot(results))
    assert all((line.get_ydata() <= drawn["bayes"].get_ydata()).all() for line in drawn.values())
    assert "optimal risk" in curves(simlab.plot(results, curves=["optimal"]))


def test_an_edited_spectrum_file_never_shares_a_curve(study, tmp_path):
    path = tmp_path / "eigenvalues.csv"
    settings = {"model": "pca", "spectrum": "file", "path": path, "d": 1, "out": tmp_path / "o"}
    for values, sizes in (("4\n2\n1", [10, 20, 40, 80]), ("9\n2\n1", [10, 20])):
        path.write_text(values)
        study(**settings, n=sizes, estimators=["pca"], reps=64)
    figure = simlab.plot(simlab.load(tmp_path / "o"), "risk")
    assert {tuple(line.get_xdata()) for axes in figure.axes for line in axes.lines} == {
        (10, 20),
        (40, 80),
    }
    assert any("older" in axes.get_title() for axes in figure.axes)


class Proportion(simlab.Model):
    n: int = 4

    def space(self):
        return simlab.Box(0, 1)

    def law(self, theta):
        return stats.binom(self.n, theta)


def test_risk_functions_stand_above_the_least_favourable_prior(study):
    results = study(model=Proportion, estimators=["mle", "bayes"], reps=64)
    figure = simlab.plot(results, "prior")
    drawn = curves(figure)
    theta, risk = drawn["mle"].get_xydata().T
    assert_allclose(risk, theta * (1 - theta) / 4, atol=1e-6)
    assert_allclose(drawn["minimax risk"].get_ydata(), 1 / 36, rtol=2e-3)
    assert_allclose(drawn["minimax rule"].get_ydata(), 1 / 36, rtol=0.05)
    atoms, weights = figure.axes[1].lines[0].get_xydata().T
    assert np.average(atoms, weights=weights) == pytest.approx(0.5, abs=0.01)
    assert weights.sum() == pytest.approx(1, abs=0.01)
    assert np.diff(np.sort(atoms)).min() > 0.03, "no two atoms crowd each other"
