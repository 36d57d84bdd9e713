"""The table of a paper, and the LaTeX of all tables."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simlab
from simlab.experiments.quantities import quantities
from simlab.report.tables.sheet import Sheet, numbers, texts
from simlab.report.tables.tex import latex_table
from simlab.report.view.view import View
from simlab.report.view.words import bracketed, with_error
from tests import toy

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def compiled(tables, folder):
    """The log of a paper that holds these tables."""
    preamble = (
        r"\documentclass{article}\usepackage{booktabs,longtable}\setlength{\textwidth}{6.5in}"
    )
    paper = [preamble, r"\begin{document}", *tables, r"\end{document}"]
    (folder / "paper.tex").write_text("\n\n".join(paper), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False, timeout=120)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-1500:]
    return log


@pytest.mark.slow
def test_a_row_for_each_cell_and_a_column_for_each_method(designed):
    table = simlab.table(designed)
    assert table.index.tolist() == [(1, 0.1), (1, 1), (2, 0.1), (2, 1)]
    assert table.columns.tolist() == [
        *("lower bound", "optimal risk", "ceiling (upper claim)"),
        *("flip", "bayes", "damped (best)", "best gain"),
    ]
    assert table["best gain"].tolist() == ["3", "0.3"] * 2
    assert table["ceiling (upper claim)"].tolist() == ["0.1100", "0.2000"] * 2
    assert re.fullmatch(r"0\.1[67]\d\d \(0\.003\d\)", table["flip"].iloc[0])
    assert table["damped (best)"].str.endswith("*").all()
    assert "<b>0.05" in table._repr_html_()

    flip = designed.summary.query("label == 'flip'")["risk"]
    values = simlab.table(designed, estimators=["flip"], numeric=True)
    assert_allclose(values["flip"], flip)
    assert "bayes" not in simlab.latex(designed)


def test_no_two_settings_of_an_estimator_are_pooled(study):
    def guess(x, origin=0.5, scale=None):
        return origin + 0 * x * (scale or 1)

    mine = {"use": guess, "origin": [0, 0.25], "scale": [None, 2], "tune": []}
    results = study(estimators=[guess, mine], reps=64)
    table = simlab.table(results, numeric=True)
    assert table.shape == (4, 2)
    assert set(table.to_numpy().ravel()) == set(results.summary["risk"])


def test_ties_follow_the_paired_difference(study):
    """Two guesses that differ a little are told apart on the same draws, and equal ones tie."""
    pulls = {"a": 0.9, "same": 0.9, "worse": 0.901}
    results = study(
        estimators=[{"use": toy.shrink, "name": k, "pull": v} for k, v in pulls.items()]
    )
    risks = results.summary
    assert np.ptp(risks["risk"]) < risks["se"].min() / 2
    row = simlab.table(results).iloc[0]
    assert row.index[row.str.endswith("*")].tolist() == ["a(pull=0.9)", "same(pull=0.9)"]
    assert simlab.latex(results).count(r"\mathbf") == 2


@pytest.mark.slow
def test_an_unconverged_optimum_shows_both_ends_in_its_cell_alone(everything):
    table = simlab.table(everything)
    end = r"0\.0\d+ \(0\.00\d+\)"
    assert re.fullmatch(rf"{end} \[{end}, {end}\]† {end}", " ".join(table["optimal risk"]))
    assert "has not converged" in table.attrs["notes"][1]


def test_numbers_keep_their_value_and_never_understate_their_error():
    rng = np.random.default_rng(0)
    for value, relative in 10 ** rng.uniform([-12, -10], [12, 0.3], (500, 2)):
        se = value * relative
        shown, error, power = re.fullmatch(r"(\S+) \((\S+)\)(e.+|)", bracketed(value, se)).groups()
        for pair in ([shown + power, error + power], with_error(value, se).split(" ± ")):
            printed, margin = map(float, pair)
            assert abs(printed - value) <= 0.51 * margin
            assert 0.79 * se <= margin <= 1.25 * se + 1.01e-3 * value
            assert len(re.sub(r"^[0.]+|\.|e.*", "", pair[0])) <= 5


@pytest.mark.slow
@needs_latex
def test_any_text_compiles(page, tmp_path):
    awkward = ["[1] *", '* "α" ≥ <Ω|', "a\n\nb -- … ± × \\input{x}", "x⁴ y₂ ‖P̂‖ é ą ð 中文 ϑ \x00"]
    columns = [texts("λ²", awkward * 15), numbers("x", [1e-9, float("inf"), -2] * 20)]
    own = [path.read_text("utf-8") for path in page.parent.glob("tables/*.tex")]
    compiled([latex_table(Sheet("Long\n\\oops", columns, 99)), *own], tmp_path)


@pytest.mark.slow
@needs_latex
def test_a_wide_table_fits_the_page(study, tmp_path):
    many = [{"use": toy.shrink, "name": f"method_{k}", "pull": k / 9} for k in range(14)]
    table = simlab.latex(study(n=[1, 2], estimators=many, reps=200))
    assert all(f"method\\_{k}" in table for k in range(14))
    assert "Overfull \\hbox" not in compiled([table], tmp_path)


@needs_latex
def test_the_tables_of_an_experiment_compile(command, workdir):
    status, said = command("experiment=posterior_cramer_rao", "n=[1,1000]", "n_jobs=1")
    assert status == 0, said
    tables = {path.stem: path.read_text("utf-8") for path in workdir.glob("results/*/tables/*.tex")}
    assert {"checks", "summary", "bounds"} <= set(tables)
    compiled(list(tables.values()), workdir)


class Measured(toy.Coin):
    def optimal(self):
        return simlab.Optimal(0.056, 0.056, ("uniform",), se=0.002, reps=1000)


def test_an_optimum_that_is_measured_once_gains_nothing_from_seeds(study):
    results = study(model=Measured, seed=[0, 1, 2, 3], estimators=["flip"])
    assert simlab.table(results)["optimal risk"].tolist() == ["0.0560 (0.0020)"]
    (known,) = quantities(View(results, flat=True)).values()
    flip, efficiency = known["flip"], known["flip.efficiency"]
    assert known["optimal"].se == 0.002
    relative = np.hypot(0.002 / 0.056, flip.se / flip.value)
    assert efficiency.se == pytest.approx(efficiency.value * relative, rel=0.01)
