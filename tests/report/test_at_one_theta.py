"""What a study at one θ says and draws: each coordinate, and bounds for unbiased estimators."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simlab
from simlab.report.answer import answer
from simlab.report.view.view import View
from tests.support import assert_close

pytestmark = pytest.mark.slow


class Polar(simlab.Model):
    snr_db: float = 20
    names = ("length", "angle")

    def space(self):
        return simlab.Box([-9, 0], [9, 360], periodic=[False, True])

    def law(self, theta):
        sd, angle = 10 ** (-self.snr_db / 20), np.radians(theta[1])
        return stats.norm(
            [theta[0], np.cos(angle), np.sin(angle)], [sd, sd / 57.29578, sd / 57.29578]
        )


def plain(data):
    return np.array([data[0], np.degrees(np.arctan2(data[2], data[1])) % 360])


def shrunk(data, snr_db):
    return plain(data) * [0, 1] + [1 + 0.5 * 10 ** (-snr_db / 20), 0]


def run(**settings):
    estimators = [plain, shrunk]
    return simlab.run(model=Polar, theta=[[1, 0]], estimators=estimators, n_jobs=1, **settings)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return run(snr_db=[5, 10, 40], reps=6000, out=tmp_path_factory.mktemp("sweep"))


def test_each_coordinate_is_wrapped_and_stands_beside_its_bound(sweep):
    rows = pd.read_parquet(sweep.out / "coordinates.parquet")
    assert list(rows["coordinate"]) == ["length", "angle"] * 6
    for row in rows.itertuples():
        sd = 10 ** (-row.snr_db / 20)
        assert row.cramer_rao_sd == pytest.approx(sd, rel=1e-4)
        if row.coordinate == "length" and "shrunk" in row.estimator:
            assert (row.bias, row.sd, row.rmse) == pytest.approx((sd / 2, 0, sd / 2))
        else:
            assert_close(row.sd, row.sd_se, sd)
            assert abs(row.bias) < 4.5 * row.bias_se
    squares = (rows["rmse"] ** 2).groupby([rows["cell"], rows["label"]], sort=False).sum()
    np.testing.assert_allclose(squares, sweep.risks["risk"])


def test_a_bias_is_explained_and_is_no_violation(sweep):
    biased = sweep.summary["verdict"] == "biased"
    assert list(biased) == list(sweep.summary["estimator"].str.contains("shrunk"))
    assert sweep.violations.empty
    assert "unbiased estimators" in simlab.latex(sweep)
    for results in (sweep, run(reps=1000)):
        said = " ".join(answer(View(results, flat=True)))
        assert "shrunk is under the Cramér–Rao bound" in said
        assert "no violation" in said
        assert "can beat" not in said


def test_the_figure_has_a_panel_for_each_coordinate(sweep):
    panels = simlab.plot(sweep, "rmse").axes
    assert [axes.get_title() for axes in panels] == ["length", "angle"]
    assert {(axes.get_xscale(), axes.get_yscale()) for axes in panels} == {("linear", "log")}
    (axes,) = simlab.plot(sweep, "rmse", coordinate="angle", curves=["cramer_rao"]).axes
    assert len(axes.lines) == 3
    np.testing.assert_allclose(axes.lines[-1].get_ydata(), 10 ** -np.array([0.25, 0.5, 2]), 1e-4)
    with pytest.raises(simlab.BadInput, match="angle"):
        simlab.plot(sweep, "rmse", coordinate="angel")


def test_any_squared_error_has_a_root():
    results = simlab.run(model="gaussian_mean", n=[4, 16], estimators=[], n_jobs=1)
    heights = [line.get_ydata() for line in simlab.plot(results, "rmse").axes[0].lines]
    np.testing.assert_allclose(np.max(heights, axis=0), [0.5, 0.25])


def test_the_report_leads_with_the_figure(sweep):
    page = simlab.write_report(sweep).read_text()
    assert page.index("figures/rmse") < page.index("figures/risk")
    assert "Each coordinate of the target" in page


class Decay(simlab.Model):
    def space(self):
        return simlab.Box(0.05, 5)

    def law(self, rate):
        return stats.norm(np.exp(-rate * np.arange(6)), 0.6)


class UniformEnd(Decay):
    def law(self, end):
        return stats.uniform(0, end)


def test_a_soaring_barankin_bound_does_not_stand_for_its_cell():
    results = simlab.run(model=Decay, theta=0.5, reps=200, n_jobs=1)
    expected = 0.36 / (np.arange(6) ** 2 * np.exp(-np.arange(6))).sum()
    assert results.bounds.set_index("bound")["value"]["barankin"] > 25
    (row,) = results.summary.itertuples()
    assert (row.bound, row.verdict) == ("cramer_rao", "holds")
    assert (row.bound_value, row.ratio) == pytest.approx((expected, row.risk / expected), rel=1e-4)
    assert simlab.table(results)["Cramér–Rao bound"].iloc[0] == "0.19ᵇ"
    assert "Rao" in simlab.latex(results)


def test_barankins_bound_stands_in_where_there_is_no_score():
    (row,) = simlab.run(model=UniformEnd, theta=3, reps=200, n_jobs=1).summary.itertuples()
    assert (row.bound, row.bound_value) == ("barankin", pytest.approx(3, rel=0.02))
