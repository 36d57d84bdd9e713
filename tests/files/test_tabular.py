import numpy as np
import pandas as pd
import pytest

from simlab.base.errors import BadInput
from simlab.files.design_files import read_design
from simlab.files.tabular import read_column, read_matrix, read_table

VALUES = [1234.5, 3.25, 1.0, -7e-16]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "1234.5\n3.25\n1\n-7e-16",
        "\ufeffeigenvalue\r\n1234.5\r\n3.25\r\n\r\n1\r\n−7E-16\r\n",
        "Run 5 of 2024, cleaned\n\nλ\n1234.5\n3.25\n1\n-7e-16\n",
        "# from numpy\n1234.5 3.25 1 -7e-16\n",
        "1234.5,3.25,1,-7e-16\n",
        "PC1;PC2;PC3;PC4\n1234,5;3,25;1;-7e-16\n",
        "eigenvalue\n1.234,5\n3,25\n1,0\n-7,0E-16\n",
        "1234,5\n3,25\n1\n-7E-16\n",
        'value\n"1,234.5"\n3.25\n1\n-7e-16\n',
        ",0\n0,1234.5\n1,3.25\n2,1.0\n3,-7e-16\n",
        "0\n1234.5\n3.25\n1.0\n-7e-16\n",
        '"x"\n"1" 1234.5\n"2" 3.25\n"3" 1\n"4" -7e-16\n',
        '"","x"\n"1",1234.5\n"2",3.25\n"3",1\n"4",-7e-16\n',
        "sep=;\nScree;;\n;;\nname;value;\nPC 1;1 234,5;\nPC 2;3,25;\nPC 3;1;\nPC 4;-7e-16;\n",
        "value\tk\n(g)\t-\n1234.5\t1\n3.25\t2\n1\t3\n-7e-16\t4\n",
        '@ title "Run"\n@TYPE xy\n   1  1234.5\n   2    3.25\n   3       1\n   4  -7e-16\n',
    ],
)
def test_a_column_reads_the_same_however_it_was_saved(saved, text):
    assert read_column(saved(text)).tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1\n2\n3\n", [1, 2, 3]),
        ("−7\n1\n", [-7, 1]),
        ("0\n0\n0.5\n", [0, 0, 0.5]),
        ("k,value\n1,5\n2,3\n3,2\n", [5, 3, 2]),
        ("PC 1,5\nPC 2,3\n", [5, 3]),
        ("5,3,2\n", [5, 3, 2]),
        ("value\n3,5\n2,25\n", [3.5, 2.25]),
    ],
)
def test_whole_numbers_are_not_taken_for_an_index_or_a_decimal(saved, text, values):
    assert read_column(saved(text)).tolist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('value\n""\n2\n1\n', "line 2: .* is missing"),
        ("pc,value\nPC1,\nPC2,2.5\nPC3,1.5\n", "line 2: .* is missing"),
        ("eigenvalue\n", "no column of numbers"),
        ("3.O\n2\n1\n", "line 1: '3.O' is not a plain number"),
        ("value\nabout 6\n2\n1\n", "line 2, column 'value': 'about 6' is not a plain"),
        ("NaN\n2\n1\n", "line 1: .* is missing"),
        ("value\n3\n#DIV/0!\n1\n", "line 3: the value under 'value' is missing"),
        ("3,5\n2,1\n", "'3,5' may be two values"),
        ("title\n1,5\n2,3\n3,1\n", "'1,5' may be two values"),
        ('value\n"1,234"\n12\n', "the mark in '1,234' on line 2 may be decimal"),
        ("k;value\n1;3,5\n2;2.5\n", "mixes decimal marks"),
        ("0\n0.5\n1.5\n", "line 1: these numbers may name the columns"),
        ("eigenvalue,multiplicity\n3.5,1\n1.5,9\n", "2 columns of numbers"),
        ("pc,value\na,3.5\nb,1.5\nTotal,5\n", "line 4, column 'pc': 'Total' marks a summary"),
        ("component,eigenvalue\n1,\n2,\n3,\n", "no column of numbers apart from labels"),
    ],
)
def test_a_doubtful_column_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(BadInput, match=message):
        read_column(saved(content))


def test_missing_and_mislabelled_files_are_refused(saved, tmp_path):
    for path, message in [
        (tmp_path / "absent.csv", "no such file"),
        (tmp_path, "directory"),
        (saved("1\n", "text.npy"), "Cannot read"),
        (saved("1\n", "text.parquet"), "Cannot read"),
        (saved("PK", "book.xlsx"), "Cannot read"),
    ]:
        with pytest.raises(BadInput, match=message):
            read_column(path)


@pytest.mark.parametrize("width", [2, 3, 7])
def test_a_matrix_survives_every_writer(tmp_path, width):
    values = np.random.default_rng(width).normal(size=(6, width)) * 1000
    plain = pd.DataFrame(values)
    named = plain.add_prefix("x").assign(patient_id=[7, 3, 9, 12, 5, 8], site=list("aabbcc"))
    writers = {
        "a.csv": plain.to_csv,
        "b.csv": lambda path: plain.to_csv(path, index=False),
        "c.csv": lambda path: plain.to_csv(path, index=False, header=False),
        "d.csv": lambda path: named.to_csv(path, sep=";", decimal=","),
        "e.tsv": lambda path: named.to_csv(path, sep="\t", index=False),
        "f.txt": lambda path: np.savetxt(path, values, header="made by numpy"),
        "f.csv.gz": named.to_csv,
        "g.npy": lambda path: np.save(path, values),
        "h.parquet": named.set_axis([4, 1, 8, 2, 9, 0]).to_parquet,
    }
    for name, write in writers.items():
        write(tmp_path / name)
        np.testing.assert_array_equal(read_matrix(tmp_path / name), values, err_msg=name)


def test_a_workbook_is_read_like_text(tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2024", periods=3), "a": [1.5, None, 3], "b": 1e-9})
    frame.to_excel(tmp_path / "book.xlsx", startrow=2, startcol=1, index=False)
    table = read_table(tmp_path / "book.xlsx")
    np.testing.assert_array_equal(table.values, frame[["a", "b"]])
    assert (table.names, table.left_out, table.lines[0]) == (("a", "b"), ("day",), 4)


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "NA"}])
def test_the_rest_of_a_long_file_is_read_like_its_head(tmp_path, monkeypatch, style):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    frame.iloc[[3, 50], 1] = np.nan
    text = "# A comment\n" + frame.assign(site="x").to_csv(index=False, **style) + "\nSource\n"
    (tmp_path / "long.csv").write_text(text)
    monkeypatch.setattr("simlab.files.delimited._HEAD", 1000)
    table = read_table(tmp_path / "long.csv")
    np.testing.assert_allclose(table.values, frame, rtol=1e-12)
    assert table.lines.tolist() == list(range(3, 63))


@pytest.mark.parametrize("header", ["400,500,600,700", "401.5,517.2,788.1"])
def test_numbers_that_may_name_the_columns_are_not_taken_for_data(saved, header):
    rows = np.random.default_rng(0).normal(size=(20, header.count(",") + 1))
    text = "\n".join(",".join(map(str, row)) for row in rows)
    assert read_matrix(saved(text)).shape == rows.shape
    with pytest.raises(BadInput, match="line 1: these numbers may name the columns"):
        read_matrix(saved(f"{header}\n{text}"))


def test_a_table_names_what_it_left_out(saved):
    path = saved(
        "Pilot study,,,,\n,,,,\nID,day,a,b,class\n7,01.02.2024,1.5,2,0\n,,,,\n"
        "4,02.02.2024,2.5,3,1\nSource: the lab,,,,\n"
    )
    table = read_table(path, drop=["class"])
    assert table.values.tolist() == [[1.5, 2], [2.5, 3]]
    assert (table.names, table.left_out) == (("a", "b"), ("day", "ID", "class"))
    assert read_table(path, keep=["ID"]).names == ("ID", "a", "b", "class")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1.5,2\n2.5,\n3.5,1\n", "line 3: the value under 'b' is missing"),
        (",2.5\n1.5,3.5\n2.5,1.5\n", "line 1: the value under 'column 1' is missing"),
        ("a,b\nNA,NA\n2.5,1\n3.5,1\n", "line 2: the value under 'a' is missing"),
        ("a,b\n1.5,12%\n2.5,14\n", "line 3: '14' has no percent sign"),
        ("a,b\n1.5,2\n2.5,3,4\n3.5,1\n4.5,2\n", "line 3: '4' is outside the table"),
    ],
)
def test_a_damaged_matrix_is_refused_with_the_line(saved, text, message):
    with pytest.raises(BadInput, match=message):
        read_matrix(saved(text))


@pytest.mark.parametrize("row", [0, 2])
def test_a_gap_in_a_parquet_file_is_refused_with_its_row(tmp_path, row):
    frame = pd.DataFrame({"a": [0.5, 1.5, 2.5], "b": [1.5, 2, 1]})
    frame.loc[row, "a"] = np.nan
    frame.to_parquet(tmp_path / "gap.parquet")
    with pytest.raises(BadInput, match=f"line {row + 1}: the value under 'a' is missing"):
        read_matrix(tmp_path / "gap.parquet")


def test_designs_keep_numbers_text_and_gaps(saved):
    expected = [
        {"spectrum": "polynomial", "alpha": 0.5, "n": 1000},
        {"spectrum": "spiked", "alpha": None, "n": 1e6},
    ]
    for text in (
        "spectrum,alpha,n\npolynomial,0.5,1000\nspiked,,1e6\n",
        "My design;;\n\n Spectrum ;ALPHA;N\npolynomial;0,5;1000\n;;\nspiked;;1,0E+06\n",
        "spectrum,alpha,n,Remarks\nPOLYNOMIAL,0.5,1000,first try\nSpiked,,1e6,\n",
        ",spectrum,alpha,n\n0,polynomial,0.5,1000\n1,spiked,,1000000\n",
    ):
        assert read_design(saved(text))[0] == expected
    for text, message in [
        ("1,2\n3,4\n5,6.5\n", "no header"),
        ("n,N\n1,2\n", "two columns named 'n'"),
        ("n,spikes\n10,[4,3]\n", "line 2: '3]' is under no header"),
    ]:
        with pytest.raises(BadInput, match=message):
            read_design(saved(text))


def test_a_design_says_what_it_passed_over(saved):
    _, notes = read_design(saved("spectrum,alpha,notes\npolynomial,2,a\npolynomial,,b\n"))
    assert "'notes'" in notes[0]
    assert notes[1].startswith("alpha is empty")
    assert "row 2" in notes[1]
