import numpy as np
import pandas as pd
import pytest

import simlab
from simlab.base.errors import BadInput
from simlab.files.design_files import read_design
from simlab.files.matrices import as_matrix
from simlab.files.options import FileOptions
from simlab.files.tabular import read_table

BODY, VALUES = "1.5,2\n2.5,7\n0.5,4\n", [[1.5, 2], [2.5, 7], [0.5, 4]]


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, encoding="utf-8", keep=(), **keys):
        (tmp_path / "table.csv").write_text(text, encoding=encoding)
        return read_table(tmp_path / "table.csv", keep=keep, options=FileOptions(**keys))

    return save_and_read


@pytest.mark.parametrize(
    "text",
    [
        f"# a,b\n{BODY}",
        f"# a,b\n# seed,5\n{BODY}",
        f"# made, by hand\na,b\n{BODY}",
        "# From biom\n#OTU ID\ta\tb\nx\t1.5\t2\ny\t2.5\t7\nz\t0.5\t4\n",
        "farm,a,b\n#1,1.5,2\nlot 2,2.5,7\n# 9,9,9\n#3,0.5,4\n",
        '"a" "b" "kind"\n"1" 1.5 2 "oak"\n"2" 2.5 7 "elm"\n"3" 0.5 4 "oak"\n',
        "a,b,taxon\n" + BODY.replace("\n", ",k__B;p__F;c__C;o__X;f__Y;g__;s__\n"),
        "a,b\n150%,2\n250 %,7\n50%,4\n",
        "k,a,b\nKind,First one,Second one\n{0},{1},{2}\nx,1.5,2\ny,2.5,7\nz,0.5,4\n",
        "Two things in a table\n\na b\n1.5 2\n2.5 7\n0.5 4\n",
    ],
)
def test_names_and_rows_are_found(read, text):
    table = read(text)
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_excel_s_encodings_are_read(read, encoding):
    table = read(f"blé,maïs\n{BODY}", encoding)
    assert (table.names, table.values.tolist()) == (("blé", "maïs"), VALUES)


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_french_numbers_are_not_split_at_their_commas(read, separator):
    values = np.random.default_rng(0).uniform(500, 4000, (40, 5)).round(1)
    text = "\n".join(separator.join(f"{value:,}" for value in row) for row in values)
    text = text.translate(str.maketrans(",.", "\u00a0,"))
    np.testing.assert_array_equal(read(text, "cp1252").values, values)


@pytest.mark.parametrize("head", range(200, 203))
def test_a_long_file_s_encoding_does_not_depend_on_where_its_head_ends(read, monkeypatch, head):
    monkeypatch.setattr("simlab.files.delimited._HEAD", head)
    table = read("名,a,b\n" + 50 * (30 * "名" + ",−1.5,2\n"))
    assert table.values.tolist() == 50 * [[-1.5, 2]]


def test_hundreds_between_spaces_are_columns(read):
    assert read("120 345 678\n230 456 789\n").values.tolist() == [[120, 345, 678], [230, 456, 789]]
    assert read("120 345 678\n2 056 789\n").values.tolist() == [[120345678], [2056789]]


def test_the_advice_on_a_word_gives_the_key_to_type(read):
    with pytest.raises(BadInput, match=r"'missing=\[#NV\]'"):
        read(f"a,b\n{BODY}3.5,#NV\n")
    counted = "3,2,oak\n1.5,2,0\n2.5,7,0\n0.5,4,1\n"
    with pytest.raises(BadInput, match="header=true"):
        read(counted)
    assert read(counted, header=True).values[:, :2].tolist() == VALUES


def test_a_study_joins_a_list_of_ranges_and_sweeps_a_list_of_lists(tmp_path):
    (tmp_path / "a.csv").write_text("eigenvalue\n5\n3\n2.5\n2\n0.5\n")
    study = {"spectrum": "file", "path": tmp_path / "a.csv", "n": 50, "d": 1, "estimators": []}
    assert simlab.run(rows=[":3", "5:"], **study).cells["p"].tolist() == [4]
    assert sorted(simlab.run(rows=[[":3", "5:"], [":4"]], **study).cells["p"]) == [3, 4]


def test_a_quotation_mark_loses_no_rows(read, monkeypatch):
    monkeypatch.setattr("simlab.files.delimited._HEAD", 200)
    assert read(('# a,"b\n' + 30 * BODY) * 3).values.tolist() == 90 * VALUES
    for before in (1, 50):
        with pytest.raises(BadInput, match=f"line {before + 2}: a quotation mark"):
            read("k,a,b\n" + before * "x,1.5,2\n" + '",2.5,7\n",0.5,4\nz,1,3\n')


@pytest.mark.parametrize("between", ["a,b\n", "c,d\n", "\nSecond\n", "\nSecond,2\nc,d\n"])
def test_a_second_table_is_refused_until_rows_chooses(read, between):
    text = f"a,b\n{BODY}{between}{BODY}"
    with pytest.raises(BadInput, match=r"another table.*rows=1:[46]"):
        read(text)
    assert read(text, rows=("1:4",)).values.tolist() == VALUES
    assert read(text, rows=(":4", f"{5 + between.count(chr(10))}:")).values.tolist() == 2 * VALUES


def test_keys_settle_what_is_in_doubt(read):
    grouped = "a\tb\n987\t1.204\n1.030\t850\n"
    with pytest.raises(BadInput, match=r"'1.204' on line 2.*decimal=comma"):
        read(grouped)
    assert read(grouped, decimal="comma").values.tolist() == [[987, 1204], [1030, 850]]
    assert read(grouped, decimal="point").values[0, 1] == 1.204
    assert read(f"10,20\n{BODY}", header=True).names == ("10", "20")
    assert read("Date,0.25,1\n2020-01,1.5,2\n2020-02,2.5,7\n").names == ("0.25", "1")
    starred = f"a,b\n{BODY}3.5,***\n"
    with pytest.raises(BadInput, match=r"line 5.*missing"):
        read(starred)
    assert read(starred, keep=["a"]).names == ("a",)
    assert np.isnan(read(starred, missing=("***", "7")).values[:, 1]).tolist() == [0, 1, 0, 1]
    for keys, message in [({"rows": ("7",)}, "no range"), ({"sheet": "1"}, "no sheet")]:
        with pytest.raises(BadInput, match=message):
            read(starred, **keys)


@pytest.mark.parametrize("before", [1, 50])
def test_a_short_row_between_spaces_is_refused(read, monkeypatch, before):
    monkeypatch.setattr("simlab.files.delimited._HEAD", 200)
    with pytest.raises(BadInput, match=f"line {before + 3} has too few cells"):
        read("a b\n" + before * "1.5 2\n" + "3.5 NA\n7\n0.5 4\n2.5 1\n")


def test_the_sheet_is_named_or_asked_for(tmp_path):
    path, data = tmp_path / "book.xlsx", pd.DataFrame(VALUES, columns=["a", "b"])

    def save(first):
        with pd.ExcelWriter(path) as book:
            first.to_excel(book, sheet_name="First", index=False)
            data.to_excel(book, sheet_name="Data", index=False)

    save(pd.DataFrame({"Version": [2]}))
    assert "lines 2 to 4 of the sheet 'Data'" in read_table(path).notes[0]
    save(data[:2])
    with pytest.raises(BadInput, match="sheet=Data"):
        read_table(path, options=FileOptions())
    for sheet in ("data", "2"):
        assert read_table(path, options=FileOptions(sheet=sheet)).values.tolist() == VALUES


def test_a_matrix_is_found_as_papers_print_it():
    rows = np.random.default_rng(0).normal(size=(20, 4))
    matrix = pd.DataFrame(rows, columns=list("abcd")).corr()
    lower = np.tri(4, dtype=bool)
    beside = pd.DataFrame({"M": [2.9, 3.1, 3, 2], "SD": 1.5}, matrix.index).join(matrix)
    for form in (matrix[::-1], matrix.where(lower), matrix.where(lower.T, 0), beside, beside.T):
        np.testing.assert_allclose(as_matrix(read_table(form)), matrix)
    assert as_matrix(read_table(rows[:4])) is None
    with pytest.raises(BadInput, match="a factor"):
        as_matrix(read_table(np.linalg.cholesky(matrix)))


def test_a_design_has_lists_and_no_doubtful_thousands(tmp_path):
    path = tmp_path / "design.csv"
    path.write_text('n,spikes\n50,"[5,3]"\n200,"[1e3, 2.5]"\n')
    assert [row["spikes"] for row in read_design(path)[0]] == [[5, 3], [1000, 2.5]]
    for text in ("n\tp\n500\t10\n2.500\t10\n", "n\tp\n1.000\t10\n2.000\t10\n"):
        path.write_text(text)
        with pytest.raises(BadInput, match="may group thousands"):
            read_design(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("about 6\n2.5\n0.5\n", "line 1: 'about 6'.*header=true"),
        (f"a,b\n<0.1,<0.1\n{BODY}", "line 2.*'<0.1'"),
        (f"a,b\n{BODY}3.5 kg,2 cm\n", "line 5.*'3.5 kg'"),
        (f"a,b\n{BODY}7\n{3 * BODY}", "line 5 has too few cells"),
        ("a,b\n" + BODY.replace("\n", " ± 0.1\n"), "line 2.*'2 ± 0.1'"),
        (f"a,b\n{BODY}" + 5 * "ND,1\n", "line 5.*'ND'"),
    ],
)
def test_no_value_is_silently_lost_or_moved(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_names_with_units_and_rows_without_their_empty_ends_are_read(read):
    assert read(f"Scan\n400nm,410nm\n{BODY}").names == ("400nm", "410nm")
    assert read("run 1\n2.5\n0.5\n", header=True).values.tolist() == [[2.5], [0.5]]
    assert np.isnan(read("a,b\n" + 4 * f"7\n{BODY}").values).sum(axis=0).tolist() == [0, 4]


def test_a_frame_s_decimals_may_be_text():
    frame = pd.DataFrame({"a": ["1.5", "-", "0.5"], "b": [2, 7, 4], "lot": ["07", "03", "09"]})
    with pytest.raises(BadInput, match="column 'a': '-'"):
        read_table(frame)
    table = read_table(frame, options=FileOptions(missing=("-",)))
    np.testing.assert_array_equal(table.values, [[1.5, 2], [np.nan, 7], [0.5, 4]])
    assert read_table(frame, drop=["a"]).names == ("b",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('n,spikes\n50,"5,3"\n60,"4,2"\n', "line 2.*may part a list"),
        ("n\tnoise\n500\t0.5\n2.000\t1.5\n", "line 3.*may group thousands"),
        ("n p d\n50 10 2\n200 2\n", "line 3 has too few cells"),
    ],
)
def test_a_doubtful_design_is_refused(tmp_path, text, cause):
    (tmp_path / "design.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_design(tmp_path / "design.csv")


def test_a_design_may_hold_numpy_s_arrays_and_r_s_gaps(tmp_path):
    (tmp_path / "design.csv").write_text("n,spikes,noise\n50,[5.  2.5],NA\n")
    assert read_design(tmp_path / "design.csv")[0] == [{"n": 50, "spikes": [5, 2.5], "noise": None}]


def test_header_true_takes_no_row_from_under_a_header(read):
    with pytest.raises(BadInput, match="set rows=2: as well"):
        read(f"a,b\n10,20\n{BODY}", header=True)
    assert read(f"a,b\n10,20\n{BODY}", header=True, rows=("2:",)).values.tolist() == VALUES


def test_a_design_may_be_a_markdown_table(tmp_path):
    (tmp_path / "design.md").write_text("| n | p |\n|--:|--:|\n| 50 | 10 |\n| 200 | 20 |\n")
    assert read_design(tmp_path / "design.md")[0] == [{"n": 50, "p": 10}, {"n": 200, "p": 20}]
