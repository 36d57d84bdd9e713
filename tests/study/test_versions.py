"""Which edits of simlab's own source make stored rows run again."""

import ast
import re

import pytest

from simlab.problems import problem_class
from simlab.study import versions
from simlab.study.versions import bare_code, files_behind, problem_version

ALL = "gaussian_mean density functional pca svd"


@pytest.mark.parametrize(
    ("file", "rerun"),
    [
        ("files/delimited.py", ""),
        ("report/page.py", ""),
        ("problems/curves/density/problem.py", "density"),
        ("problems/eigenspace/routes/shortcuts/lazy.py", "functional pca svd"),
        ("problems/eigenspace/sampling/lanczos_kernel.py", "functional pca svd"),
        ("montecarlo/risk.py", ALL),
        ("study/run/rows.py", ALL),
        ("base/digest.py", ALL),
    ],
)
def test_an_edit_reruns_the_problems_that_can_reach_it(file, rerun, monkeypatch):
    assert (versions._PACKAGE / file).is_file()
    before = {name: problem_version(problem_class(name)) for name in ALL.split()}
    code = versions._code
    monkeypatch.setattr(versions, "_code", lambda name: code(name) + "\nx = 1" * (name == file))
    after = {name: problem_version.__wrapped__(problem_class(name)) for name in before}
    assert [name for name in before if before[name] != after[name]] == rerun.split()


def test_eigenspace_bounds_are_no_part_of_a_rows_version():
    rows, everything = (set(files_behind(problem_class("pca"), bounds)) for bounds in (False, True))
    assert "problems/eigenspace/bounds/networks/paths.py" in everything - rows
    reaching = {
        file.removeprefix("problems/eigenspace/")
        for file in rows
        if any(map(versions._BOUNDS.match, versions._files(versions._imports(file))))
    }
    # The problem calls on them in `bounds_with` alone, and `features.py` finds them for it.
    assert reaching == {"problem.py", "features.py"}


def test_comments_docstrings_and_line_breaks_do_not_count():
    written = '"""It\'s (new."""\n\ndef f(\n    a,  # "So\n    b,\n):\n    """Doc."""\n\n    g(a)\n'
    assert bare_code(written) == bare_code("def f(a, b):\n    g(a)")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('x = "# a"', 'x = "# b"'),
        ('x = "a b"', 'x = "a  b"'),
        ('f(\n    """a"""\n)', 'f(\n    """b"""\n)'),
        ("x = (\n    f(a, b),\n)", "x = (\n    f(a, b)\n)"),
        ("if a:\n    b\n    c", "if a:\n    b\nc"),
    ],
)
def test_whatever_changes_the_meaning_counts(one, other):
    assert bare_code(one) != bare_code(other)


def test_every_import_is_of_a_form_that_is_followed():
    for file in files_behind(None):
        code = versions._code(file)
        assert "from ." not in code, file
        if file.startswith("problems/") and ("import_module(" in code or "resolve_name(" in code):
            assert file in (*versions._SEARCHES, *versions._CALLERS)


def test_the_bare_code_of_real_files_means_what_their_source_does(monkeypatch):
    # A docstring may be a whole body, so here they stay.
    monkeypatch.setattr(versions, "_DOCSTRING", re.compile("(?!)"))
    for file in files_behind(None)[::10]:
        source = (versions._PACKAGE / file).read_text(encoding="utf-8")
        shown = re.sub(r'"(\w*)"', lambda text: bytes.fromhex(text[1]).decode(), bare_code(source))
        assert ast.dump(ast.parse(shown)) == ast.dump(ast.parse(source)), file
