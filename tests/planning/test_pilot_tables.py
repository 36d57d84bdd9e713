import numpy as np
import pandas as pd
import pytest

from simlab.base.errors import BadInput
from simlab.files.options import FileOptions
from simlab.planning import plan
from simlab.planning.pilot_data.table import read_pilot
from simlab.planning.planner import points_of

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(40, 3)) * [3, 2, 1], columns=list("abc"))
YEARS, SERIALS = RNG.integers(2018, 2022, 40), 44256 + 5 * np.arange(40)
GENES = pd.DataFrame(RNG.normal(size=(30, 10)) + 4 * RNG.normal(size=(30, 1)))


@pytest.fixture(params=["file", "frame"])
def read(request, tmp_path):
    def save_and_read(frame, drop=(), columns=(), transpose=None, keep_outliers=False, **keys):
        frame.to_csv(tmp_path / "pilot.csv")
        source = frame if request.param == "frame" else tmp_path / "pilot.csv"
        table, notes = read_pilot(
            source, drop, columns, transpose, FileOptions(**keys), keep_outliers
        )
        return table, " ".join(notes)

    return save_and_read


@pytest.mark.parametrize(
    ("name", "values"), [("Year", YEARS), ("visit_date", SERIALS), ("sample_no", range(1, 41))]
)
def test_a_label_by_name_and_values_is_left_out_and_named(read, name, values):
    table, notes = read(FRAME.assign(**{name: values}))
    assert table.names == ("a", "b", "c")
    assert f"labels: {name} (" in notes
    assert read(FRAME.assign(**{name: values}), columns=["a", name])[0].names == ("a", name)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("when", YEARS, "looks like years"),
        ("x", RNG.permutation(SERIALS), "looks like dates"),
        ("x", RNG.integers(60000, 70000, 40), "looks like codes"),
        ("hospid", RNG.integers(600, 1500, 40), "named like a label"),
        ("age", np.sort(RNG.integers(20, 70, 40)), "in order"),
        ("t", np.arange(40) / 10, "in order"),
    ],
)
def test_one_sign_of_a_label_is_refused_until_a_key_settles_it(read, name, values, cause):
    frame = FRAME.copy()
    frame.insert(0, name, values)
    with pytest.raises(BadInput, match=rf"{name} \({cause}\).*drop=\[{name}\].*columns"):
        read(frame)
    assert read(frame, drop=[name])[0].names == ("a", "b", "c")
    assert read(frame, columns=["all"])[0].names == (name, "a", "b", "c")


def test_counts_are_measurements(read):
    counts = pd.DataFrame(RNG.poisson(np.geomspace(0.1, 1e5, 2000), (9, 2000))).add_prefix("g")
    assert read(counts.assign(lipid=RNG.integers(5, 90, 9)))[0].values.shape == (9, 2001)


@pytest.mark.parametrize(
    ("rows", "columns", "clue"),
    [
        ("ENSG000{}", "x{}", "rows are named like variables"),
        ("ABC{}", "GSM10{}", "columns are named like observations"),
        ("ABC{}", "liver{}", "a level of its own"),
    ],
)
def test_variables_in_rows_are_refused_until_transpose_is_set(read, rows, columns, clue):
    frame = GENES.rename(index=rows.format, columns=columns.format)
    with pytest.raises(BadInput, match=f"{clue}.*transpose=true"):
        read(frame)
    table, _ = read(frame, transpose=True, drop=[rows.format(0), columns.format(9)])
    np.testing.assert_allclose(table.values, GENES.T.iloc[:9, 1:], rtol=1e-12)
    assert table.names[0] == rows.format(1)
    assert read(frame, transpose=False)[0].values.shape == (30, 10)
    assert read(frame.T)[0].values.shape == (10, 30)


def test_a_gene_s_length_is_not_taken_for_a_sample(read):
    frame = GENES.add_prefix("sample").assign(Length=RNG.integers(500, 9000, 30))
    with pytest.raises(BadInput, match=r"drop=\[Length\]"):
        read(frame, transpose=True)
    assert read(frame, drop=["Length"], transpose=True)[0].values.shape == (10, 30)


def test_incomplete_rows_are_kept_and_empty_ones_named(read):
    frame = FRAME.assign(empty=np.nan)
    frame.loc[[0, 7, 39], "b"] = [np.nan, np.inf, np.nan]
    frame.loc[5] = np.nan
    table, notes = read(frame)
    expected = frame[["a", "b", "c"]].replace(np.inf, np.nan).drop(5)
    np.testing.assert_allclose(table.values, expected, rtol=1e-12)
    assert "Left out as empty: line" in notes


@pytest.mark.parametrize("codes", [[9], [-99], [-9.99], [98, 99]])
def test_codes_are_refused_until_they_are_named_or_kept(read, codes):
    clean = pd.DataFrame(np.resize([2.0, 1, 3, 5, 4, 3, 3], (60, 4)), columns=list("abcd"))
    clean["e"] = RNG.uniform(20, 80, 60)
    clean, frame = clean.copy(), clean
    for at in range(16):
        frame.iloc[3 * at + 1, at % 4] = codes[at // 4 % len(codes)]
        clean.iloc[3 * at + 1, at % 4] = np.nan
    with pytest.raises(BadInput, match=rf"missing=\[{','.join(map(str, codes))}\]"):
        read(frame)
    np.testing.assert_allclose(read(frame, missing=tuple(map(str, codes)))[0].values, clean)
    np.testing.assert_allclose(read(frame, keep_outliers=True)[0].values, frame)


@pytest.mark.parametrize("summary", ["sum", "mean", "std", "median", "min", "max"])
@pytest.mark.parametrize("label", ["Summe", ""])
def test_a_summary_is_known_by_its_numbers_and_the_advice_removes_it(tmp_path, summary, label):
    frame = (100 * FRAME).round().rename(index="farm {}".format)
    last = frame.agg(summary).round(1).to_frame(label).T
    pd.concat([frame, last]).to_csv(tmp_path / "a.csv")
    with pytest.raises(BadInput, match=f"line 42 holds the {summary[:2]}.*rows=1:41"):
        read_pilot(tmp_path / "a.csv", (), (), None)
    table, _ = read_pilot(tmp_path / "a.csv", (), (), None, FileOptions(rows=(":41",)))
    np.testing.assert_array_equal(table.values, frame)


def test_the_advice_on_a_summary_keeps_the_lines_that_were_chosen(tmp_path):
    rows = (100 * FRAME).round()
    second = pd.concat([rows, rows.sum().to_frame().T])
    (tmp_path / "a.csv").write_text(FRAME.to_csv(index=False) + second.to_csv(index=False))
    with pytest.raises(BadInput, match=r"line 83 holds the sum.*rows=42:82"):
        read_pilot(tmp_path / "a.csv", (), (), None, FileOptions(rows=("42:",)))


def test_one_value_may_not_decide_the_plan(read):
    frame = FRAME.copy()
    frame.loc[6, "b"] = 9999
    with pytest.raises(BadInput, match=r"9999 under 'b'.*keep_outliers"):
        read(frame)
    assert read(frame, keep_outliers=True)[0].values.max() == 9999


@pytest.mark.slow
def test_heavy_tails_are_seldom_refused():
    """Such pilots are refused under 0.3% of the time, so 8 of 300 has a chance below 1e-5."""
    rng, refused = np.random.default_rng(1), 0
    for _ in range(100):
        returns = rng.normal(size=(60, 5)) / np.sqrt(rng.chisquare(3, (60, 1)))
        counts = rng.negative_binomial(0.4, 0.1, (60, 5))
        doses = np.c_[returns, rng.choice([1, 2, 4, 8], 60, p=[0.2, 0.2, 0.2, 0.4])]
        for values in (rng.choice(returns, 60), counts, doses):
            try:
                read_pilot(values, (), (), False)
            except BadInput:
                refused += 1
    assert refused < 8


def test_a_list_of_names_is_one_plan_and_a_list_of_lists_is_swept():
    lists = {"columns": ["a", "b"], "missing": ["***", -99], "rows": [":9", "12:"]}
    points = points_of(lists | {"drop": [["a", "b"], ["c"]]})
    assert list(points) == [lists | {"drop": ["a", "b"]}, lists | {"drop": ["c"]}]


def test_all_columns_means_all(read):
    frame = FRAME.assign(NO=RNG.integers(70, 99, 40), id=RNG.permutation(40))
    table, notes = read(frame, columns=["all"])
    assert table.names == ("a", "b", "c", "NO", "id")
    assert "columns=all includes id" in notes


def test_a_column_of_wavelengths_names_the_variables(read):
    frame = GENES.add_prefix("leaf")
    frame.insert(0, "wavelength", 900 + 10 * np.arange(30))
    with pytest.raises(BadInput, match="set transpose=true"):
        read(frame)
    table, _ = read(frame, transpose=True)
    np.testing.assert_allclose(table.values, GENES.T)
    assert table.names[:2] == ("900", "910")


def test_wrong_names_and_covariance_matrices_are_refused(read):
    with pytest.raises(BadInput, match="Did you mean 'weight'"):
        read(FRAME.assign(weight=1.5), drop=["weigt"])
    with pytest.raises(BadInput, match="Unknown column of numbers"):
        read(FRAME.assign(site="x"), columns=["a", "site"])
    with pytest.raises(BadInput, match="spectrum=file"):
        read(GENES.add_prefix("x").cov())


def test_a_plan_begins_with_what_was_read_and_points_to_the_angles():
    lines = str(plan(data=FRAME, rtol=0.1)).splitlines()
    assert lines[0] == "Read 40 observations of 3 variables, which were centred: a, b, c."
    assert "n=pilot" in lines[-1]


def test_a_covariance_file_given_as_a_pilot_is_planned_as_a_spectrum(tmp_path):
    (tmp_path / "matrix.csv").write_text("a,b,c\n3.0,1.0,0.0\n1.0,3.0,0.0\n0.0,0.0,1.0\n")
    answer = plan(data=tmp_path / "matrix.csv")
    assert answer.proven == plan(spectrum="explicit", values=[4, 2, 1]).proven
    assert str(answer).startswith("Read 3 eigenvalues of the matrix")


@pytest.mark.parametrize(("name", "method"), [("variance", "var"), ("standard error", "sem")])
def test_a_row_of_variances_or_errors_is_a_summary(read, name, method):
    with pytest.raises(BadInput, match=f"holds the {name}"):
        read(pd.concat([FRAME, FRAME.agg([method]).round(3)], ignore_index=True))


def test_a_column_of_totals_is_refused_until_dropped_or_asked_for(read):
    frame = FRAME.assign(Summe=FRAME.sum(axis=1)).round(2)
    with pytest.raises(BadInput, match=r"drop=\[Summe\]"):
        read(frame)
    assert read(frame, drop=["Summe"])[0].names == ("a", "b", "c")
    assert read(frame, columns=["all"])[0].names == ("a", "b", "c", "Summe")


def test_sparse_counts_are_not_taken_for_standard_errors():
    rng = np.random.default_rng(0)
    for _ in range(20):
        counts = rng.poisson(rng.gamma(0.5, 0.6 * rng.lognormal(size=100), (30, 100)))
        assert len(read_pilot(counts, (), (), False, keep_outliers=True)[0].values) == 30
