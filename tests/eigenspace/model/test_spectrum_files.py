import numpy as np
import pandas as pd
import pytest

import simlab
from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.problems.eigenspace.spectra.files import read_spectrum_file

VALUES = np.array([4, 2.5, 1.2, 0.7, 0.4, 0.2])
SHARES = VALUES / VALUES.sum()
NAMES = [f"PC{k}" for k in range(1, 7)]


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="file.csv", **settings):
        text = content if isinstance(content, str) else content.to_csv(float_format="%.6f")
        (tmp_path / name).write_text(text)
        return read_spectrum_file(tmp_path / name, **settings)

    return save_and_read


def table(**columns):
    return pd.DataFrame(columns, index=NAMES)


def bare(values):
    return "\n".join(map(str, values))


def covariance():
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    return pd.DataFrame(frame * VALUES @ frame.T, list("uvwxyz"), list("uvwxyz"))


SUMMARY = table(
    **{"Standard deviation": VALUES**0.5, "Proportion of Variance": SHARES},
    **{"Cumulative Proportion": SHARES.cumsum()},
)
SPSS = table(Total=VALUES, **{"% of Variance": 100 * SHARES, "Cumulative %": 100 * SHARES.cumsum()})


@pytest.mark.parametrize(
    "content",
    [
        bare(VALUES[::-1]),
        bare(SHARES),
        bare(SHARES.cumsum().round(6)),
        table(sdev=VALUES**0.5),
        table(singular_values=VALUES**0.5),
        table(cumulative_variance=SHARES.cumsum()),
        table(CumPercent=100 * SHARES.cumsum()),
        table(percent=100 * SHARES),
        table(eigenvalue=VALUES, cumulative=VALUES.cumsum()),
        table(Eigenvalue=VALUES, Difference=np.r_[-np.diff(VALUES), np.nan], Proportion=SHARES),
        table(explained_variance=SHARES.cumsum()),
        table(Kumuliert=100 * SHARES.cumsum()),
        table(Anteil=SHARES),
        table(eigenvalue=VALUES).rename({"PC1": "size"}),
        bare(["kept", 0, *SHARES.cumsum().round(6)]),
        table(Gesamt=VALUES, **{"% der Varianz": 100 * SHARES, "Kumuliert": 100 * SHARES.cumsum()}),
        table(Eigenvalue=VALUES, Difference=np.r_[-np.diff(VALUES), 0.1]),
        table(eigenvalue=VALUES, pvalue=[0.01, 0.3, 0.2, 0.9, 0.5, 0.7]),
        table(share=[f"{share:.5%}" for share in SHARES]),
        SUMMARY,
        SUMMARY.T,
        table(Standardabweichung=VALUES**0.5, Anteil=SHARES, Kumuliert=SHARES.cumsum()).T,
        table(eigenvalue=VALUES, Varianz=VALUES, Anteil=SHARES),
        "Importance of components:\n" + SUMMARY.T.to_string(),
        SPSS,
        covariance(),
        covariance().iloc[::-1],
        covariance().where(np.tri(6, dtype=bool)),
    ],
)
def test_every_form_of_a_spectrum_gives_its_eigenvalues(read, content):
    found = read(content).eigenvalues
    np.testing.assert_allclose(found / found.sum(), SHARES, rtol=1e-4)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (table(explained_variance_ratio_=SHARES)[:3], {}),
        (table(cumulative=SHARES.cumsum())[:3], {}),
        (table(cum_pct=100 * SHARES.cumsum())[:3], {}),
        (table(cumulative=VALUES.cumsum())[:3], {"total": 9}),
        (bare(SHARES[:3]), {}),
        (SUMMARY.T.iloc[:, :3], {}),
        (SPSS[:3], {}),
        (table(Eigenwert=VALUES, Anteil=SHARES)[:3], {}),
        (table(sd=VALUES**0.5, Prozent=100 * SHARES)[:3], {}),
        (table(percent=SHARES)[:3], {"total": 1}),
        (table(**{"Explained Variance": SHARES})[:3], {}),
        (table(**{"% of variance": [f"{share:.4%}" for share in SHARES]})[:3], {}),
        (bare(100 * SHARES[:3]), {"name": "percent.txt"}),
        (bare(100 * SHARES[:3]), {"holds": "shares"}),
        (bare(VALUES[:3]), {"name": "plink.eigenval", "total": 9}),
        (bare(VALUES[:3] / 100), {"total": 0.09}),
    ],
)
def test_leading_values_need_p_and_get_an_even_tail(read, content, settings):
    reading = {key: value for key, value in settings.items() if key != "total"}
    with pytest.raises(BadInput, match=r"only the 3 leading values.*set p "):
        read(content, **reading)
    found, notes, *_ = read(content, p=6, **settings)
    np.testing.assert_allclose(9 * found / found.sum(), [4, 2.5, 1.2, *[1.3 / 3] * 3], rtol=1e-4)
    assert "equal parts of the remaining 14.4%" in notes[0]
    assert len(read(content, p=3, **reading).eigenvalues) == 3


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (bare(VALUES), {"p": 9}, "Set total"),
        (bare(VALUES), {"total": 20}, "set p to"),
        (bare(VALUES), {"p": 4}, "more than p=4"),
        (bare(VALUES), {"p": 6, "total": 20}, "not to total=20"),
        (bare(VALUES), {"p": 9, "total": 5}, "leaves none"),
        (bare(VALUES), {"p": 9, "total": 11.9}, "Raise p to at least 21"),
        (bare(VALUES), {"p": 90, "total": 12, "reach": 6}, "gap below the target is unknown"),
        (bare(SHARES.cumsum()[:4]), {}, "may be cumulative shares"),
        (bare([19, 31, 36, 39, 42, 44, 45, 47]), {}, "may be cumulative shares"),
        (bare([0.5, 0.5, 0.6, 0.8, 1]), {}, "may be cumulative shares"),
        (bare([0.7, 1]), {}, "may be cumulative shares"),
        ("PC,eigenvalue\nInertia,7\nPC1,4\nPC2,2\nPC3,1\n", {}, "line 2: 'Inertia' seems"),
        ("PC,share\nF1,0.5\nF2,0.3\nF3,0.15\nRest,0.05\n", {}, "line 5: 'Rest' seems"),
        (table(cumulative=VALUES), {}, "do not fall"),
        (table(eigenvalue=VALUES, multiplicity=2.0), {}, "a line for each repeat"),
        (table(a=VALUES, b=VALUES + 1), {}, "simlab-plan data=FILE"),
        (table(a=[8, 3, 8, 1, 0, 0]), {}, "not in order at line 4"),
        (table(a=VALUES, b=SHARES), {"column": "c"}, "column of numbers"),
        (table(eigenvalue=[np.nan, *VALUES[1:]], share=SHARES), {}, "line 2.*missing"),
        (table(sd=[3, 2, 1, 1, 1, -1]), {}, "negative eigenvalue"),
        ("a,b,c\n0,1.5,2.5\n1.5,0,1.5\n2.5,1.5,0\n", {}, "negative eigenvalue"),
    ],
)
def test_doubtful_spectra_are_refused(read, content, settings, message):
    with pytest.raises(BadInput, match=message):
        read(content, **settings)


@pytest.mark.parametrize(
    ("content", "name", "keys"),
    [
        (table(x=VALUES**0.5), "file.csv", {"holds": "roots"}),
        (table(sqrt_eigenvalue=VALUES**0.5), "file.csv", {"holds": "roots"}),
        (table(weight=VALUES**0.5), "file.csv", {"holds": "roots"}),
        (table(**{"sdev^2": VALUES}), "file.csv", {"holds": "eigenvalues"}),
        (table(Wert=VALUES), "file.csv", {"holds": "eigenvalues"}),
        (bare(VALUES**0.5), "singular_values.txt", {"holds": "roots"}),
        (table(eigenvalue=SHARES.cumsum()), "file.csv", {"holds": "cumulative"}),
        (table(eigenvalue=VALUES, random_eigenvalue=VALUES + 1), "a.csv", {"column": "eigenvalue"}),
        (
            table(seen=VALUES, random_eigenvalue=VALUES + 1),
            "file.csv",
            {"column": "seen", "holds": "eigenvalues"},
        ),
    ],
)
def test_a_question_names_the_keys_that_answer_it(read, content, name, keys):
    with pytest.raises(BadInput, match=".*".join(f"spectrum.{key}" for key in keys)):
        read(content, name)
    found = read(content, name, **keys).eigenvalues
    np.testing.assert_allclose(found / found.sum(), SHARES, rtol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_rounded_cumulative_shares_are_known_however_flat(read, seed):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.uniform(1, rng.choice([1.5, 10]), rng.integers(4, 40)))[::-1]
    values[0] *= 1.2
    shares, digits = 100 * values / values.sum(), rng.integers(3)
    found = read(bare(shares.cumsum().round(digits))).eigenvalues
    np.testing.assert_allclose(found[:3], shares[:3], atol=10.0**-digits)


@pytest.mark.parametrize("values", [[1, 1, 1, 2], [1, 2, 3, 4], [0.2, 0.3, 1], [5, 20, 50, 100]])
def test_eigenvalues_in_increasing_order_are_not_cumulative(read, values):
    assert read(bare(values)).eigenvalues.tolist() == values[::-1]


def test_the_note_says_what_was_assumed_of_bare_values(read):
    note = read(bare(100 * SHARES[:3])).notes[-1]
    assert all(words in note for words in ("assumed", "holds=roots", "holds=shares"))
    assert "assumed" not in read(bare(VALUES), holds="eigenvalues").notes[-1]


def test_a_matrix_may_be_said_to_hold_eigenvalues_or_roots(read):
    for holds, power in (("eigenvalues", 1), ("roots", 0.5)):
        diagonal = pd.DataFrame(np.diag(VALUES**power), NAMES, NAMES)
        np.testing.assert_allclose(read(diagonal, holds=holds).eigenvalues, VALUES, rtol=1e-4)


def test_shares_of_their_own_sum_can_be_given_the_rest(read):
    content = table(pve=100 * VALUES / VALUES[:3].sum())[:3]
    assert "If they are only the leading ones" in read(content).notes[-1]
    found = read(content, p=6, total=100 * 9 / 7.7).eigenvalues
    np.testing.assert_allclose(9 * found / found.sum(), [4, 2.5, 1.2, *[1.3 / 3] * 3], rtol=1e-4)


def test_the_keys_choose_values_and_are_no_part_of_a_cell_s_identity(tmp_path):
    table(eigenvalue=VALUES).to_csv(tmp_path / "clean.csv")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        table(eigenvalue=VALUES + 1).to_excel(book, sheet_name="null")
        both = table(random=VALUES + 1, seen=VALUES)
        pd.concat([both, both]).to_excel(book, sheet_name="fit")
    keys = {"sheet": "fit", "rows": "1:7", "column": "seen", "holds": "eigenvalues"}
    chosen = simlab.problem(spectrum="file", path=str(tmp_path / "book.xlsx"), **keys)
    clean = simlab.problem(spectrum="file", path=str(tmp_path / "clean.csv"))
    assert digest(chosen.identity()) == digest(clean.identity())
    assert all(words in chosen.notes[0] for words in ("(seen)", "lines 2 to 7", "sheet 'fit'"))


def test_single_precision_noise_is_left_out(read):
    values = 0.1 ** np.arange(0, 8, 0.5)
    found, _, _, zeros = read(bare([*values, -2e-9, -7e-9]))
    np.testing.assert_array_equal(found, values[values > 7e-8])
    assert zeros == len(values) + 2 - len(found)


def test_a_matrix_keeps_its_ties_and_loses_the_noise_of_its_digits(read):
    equal = pd.DataFrame(0.3 + 0.7 * np.eye(6), NAMES, NAMES)
    assert read(equal).eigenvalues.tolist() == [2.5] + [0.7] * 5
    singular = np.corrcoef(np.random.default_rng(0).normal(size=(12, 4))).round(3)
    assert len(read(pd.DataFrame(singular).add_prefix("x")).eigenvalues) == 3


def test_the_singular_values_of_a_signal_stand(read):
    assert read(table(singular=VALUES), covariance=False).eigenvalues.tolist() == VALUES.tolist()
