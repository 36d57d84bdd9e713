"""Tables and figures in a user's own words, order and digits."""

import itertools
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text

import simlab
from simlab.report.figures.gallery import Gallery
from simlab.report.figures.scales import set_y
from simlab.report.tables.digits import RowDigits
from simlab.report.view.renaming import renamer

LABELS = {"pca": "PCA", "n": "rows", "optimal": "Best", "bound": "Floor", "absent": "unused"}


def leading(X, d, quarters):
    # Its bias grows with the rows that it uses, so different values win at different n.
    return np.linalg.svd(X[: len(X) * quarters // 4], full_matrices=False)[2][:d].T + (
        0.03 * quarters * (len(X) > 100)
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    tuned = {"use": leading, "quarters": [2, 4], "tune": ["quarters"]}
    return simlab.run(
        p=5,
        n=[30, 300],
        height=4,
        estimators=["spatial_sign", tuned, "bayes", "shrunk_pca", "pca"],
        reps=200,
        n_jobs=1,
        backend="threading",
        out=tmp_path_factory.mktemp("to_order"),
    )


def test_columns_stand_as_the_run_listed_them(results):
    asked = ["spatial_sign", "leading (best)", "bayes", "shrunk_pca", "pca"]
    assert simlab.table(results, numeric=True).columns.tolist() == asked
    assert [name for name in simlab.table(results) if name in asked] == asked
    assert re.search(r"spatial.*leading.*shrunk.* pca ", simlab.latex(results))


def test_columns_are_chosen_and_renamed(results):
    table = simlab.table(
        results, columns=["pca", "optimal", "spatial_sign", "bound"], labels=LABELS
    )
    assert table.columns.tolist() == ["PCA", "Best", "spatial_sign", "Floor"]
    assert table.index.name == "rows"
    # The better estimators are not shown, and so take no star from it.
    assert table["PCA"].str.endswith("*").all()
    with pytest.raises(simlab.BadInput, match="spatial_sign"):
        simlab.table(results, columns=["spatial_sing"])


def test_a_label_stays_text(results):
    assert r"50\% \textbackslash{}x" in simlab.latex(results, labels={"pca": r"50% \x"})


def test_a_winner_takes_a_label_whole(results):
    for cells in ({}, {"n": 30}):
        assert "Ours" in simlab.table(results, labels={"leading (best)": "Ours"}, **cells)
    assert renamer({"f (best)": "Ours"})("f (best k, as marked)") == "Ours"


def test_what_cannot_be_shown_is_refused(results):
    with pytest.raises(simlab.BadInput, match="number 4"):
        simlab.table(results, labels={4: "strong"})
    with pytest.raises(simlab.BadInput, match="'bound' is no estimator"):
        simlab.table(results, columns=["pca", "bound"], numeric=True)


@pytest.mark.slow
def test_the_note_owns_up_to_a_fallback():
    def fussy(X):
        return X[0] if X[0] > 0 else np.nan

    def gap(estimate, truth):
        return abs(estimate - truth)

    estimators = ["sample_mean", {"use": fussy, "fallback": "sample_mean"}]
    backed = simlab.run(
        model="gaussian_mean", n=2, theta=0, estimators=estimators, metrics=[gap], reps=50, n_jobs=1
    )
    share, labels = backed.risks["fallbacks"].max(), {"fussy": "Ours", "gap": "distance"}
    said = f"fallback: {share:.0%} for Ours."
    assert said in simlab.table(backed, labels=labels).attrs["notes"][0]
    (note,) = simlab.table(backed, "gap", labels=labels).attrs["notes"]
    assert note.startswith("Mean distance")
    assert said in note
    assert "fallback" not in simlab.latex(backed, columns=["sample_mean"])


def test_a_weak_bound_keeps_one_digit():
    write = RowDigits.of([(0.114, 0.006)], 1)
    assert list(map(write.lower_bound, [0.08646, 0.099999, 3.7e-9])) == ["0.08", "0.09", "3e-09"]


@pytest.mark.parametrize("digits", [None, 3, 5, 10])
def test_a_row_has_one_number_of_decimals(results, digits):
    table = simlab.table(results, digits=digits).drop(columns="best quarters")
    exact = simlab.table(results, numeric=True)
    for n, row in table.iterrows():
        (places,) = {len(decimals) for decimals in re.findall(r"\.(\d+)", " ".join(row))}
        assert places == (digits or places)
        assert float(row["pca"].split()[0]) == round(exact["pca"][n], places)


def test_digits_never_raise_a_bound_or_hide_a_risk():
    rng = np.random.default_rng(0)
    for value, decimals in itertools.product(10 ** rng.uniform(-12, 8, 200), [None, 0, 2, 6]):
        write = RowDigits.of([(value, value / 100), (30 * value, value)], decimals)
        assert value / 2 < float(write.lower_bound(value)) <= value * (1 + 5e-6)
        assert 2 / 3 < float(re.sub(r" \(.*\)", "", write(value, value / 100))) / value < 3 / 2


def test_a_figure_takes_labels(results):
    own = Figure()
    own.add_subplot(1, 2, 2).set_xlabel("n")
    for figure in (
        simlab.plot(results, "risk", labels=LABELS),
        simlab.plot(results, "risk", labels=LABELS, ax=own.add_subplot(1, 2, 1)),
    ):
        shown = {text.get_text() for text in figure.findobj(Text)}
        assert {"PCA", "rows", "Best", "shrunk_pca"} <= shown
        assert "pca" not in shown
    assert own.axes[0].get_xlabel() == "n"
    ladder = simlab.plot(results, "risk", labels=LABELS, n=30)
    ladder.draw_without_rendering()
    assert "PCA" in [tick.get_text() for tick in ladder.axes[0].get_yticklabels()]


def test_winning_values_cover_no_marker(results):
    figure = simlab.plot(results, "risk")
    figure.draw_without_rendering()
    (axes,) = figure.axes
    markers = [line.get_xydata() for line in axes.lines if line.get_marker() != "None"]
    boxes = [Text.get_window_extent(text) for text in figure.findobj(Annotation)]
    assert len(boxes) == 2
    assert not any(
        box.count_contains(axes.transData.transform(np.vstack(markers))) for box in boxes
    )


def test_an_axis_has_three_ticks():
    rng, axes = np.random.default_rng(0), Figure().add_subplot()
    for low, ratio in zip(
        10 ** rng.uniform(-1, 1, 300), 10 ** rng.uniform(0, 1.5, 300), strict=True
    ):
        axes.set_yscale("linear")
        set_y(axes, np.array([low, low * ratio]), logarithmic=rng.random() < 0.5)
        bottom, top = axes.get_ylim()
        assert sum(bottom <= tick <= top for tick in axes.get_yticks()) >= 3


def test_captions_say_that_the_optimum_knows_the_eigenvalues(results, study):
    assert "knows the eigenvalues" in next(Gallery(results).kinds["risk"]()).caption
    assert "knows the eigenvalues" in simlab.latex(results)
    assert "eigenvalues" not in simlab.latex(results, columns=["pca"])
    assert "eigenvalues" not in simlab.latex(study())
