import importlib
import pickle

import pytest

from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode


def test_an_edit_to_an_imported_module_is_noticed_at_once(workdir):
    (workdir / "outer.py").write_text("def f():\n    from inner import K\n    return K\n")
    versions = set()
    for value in (1, 2):
        (workdir / "inner.py").write_text(f"K = {value}\n")
        code = UserCode.load("outer:f")
        assert code.target() == value
        versions.add(code.version)
    assert len(versions) == 2


def test_code_in_memory_is_not_mistaken_for_its_edited_file(workdir, monkeypatch):
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    (workdir / "notebook_code.py").write_text("def f():\n    return 1\n")
    module = importlib.import_module("notebook_code")
    (workdir / "notebook_code.py").write_text("def f():\n    return 2\n")
    stale = UserCode.load(module.f)
    fresh = UserCode.load(importlib.reload(module).f)
    assert stale.version != fresh.version
    assert pickle.loads(pickle.dumps(stale)).target() == 1


def test_modules_that_are_imported_late_or_from_an_added_folder_count(workdir, monkeypatch):
    monkeypatch.syspath_prepend(workdir)
    (workdir / "lib").mkdir()
    (workdir / "adds.py").write_text("import sys\nsys.path.append('lib')\nfrom aside import f\n")

    def late():
        from aside import f

        return f()

    versions = set()
    for value in (1, 2):
        (workdir / "lib/aside.py").write_text(f"def f():\n    return {value}\n")
        code = UserCode.load("adds:f")
        assert code.target() == value
        versions |= {code.version, UserCode.load(late).version}
    assert len(versions) == 4


def test_a_worker_refuses_a_file_that_was_edited_meanwhile(workdir, monkeypatch):
    (workdir / "edited.py").write_text("def f():\n    return 1\n")
    sent = pickle.dumps(UserCode.load(f"{workdir}/edited.py:f"))
    (workdir / "edited.py").write_text("def f():\n    return 2\n")
    monkeypatch.setattr("simlab.base.usercode._imported_versions", {})
    with pytest.raises(BadInput, match="edited while"):
        pickle.loads(sent).target()


def test_a_closure_is_known_by_what_it_holds():
    def scaled(factor):
        return UserCode.load(lambda x: factor * x).version

    assert scaled(2) == scaled(2) != scaled(3)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("absent:f", "No module named"),
        ("toy:absent", "no attribute"),
        ("toy:OPTIMAL", "not a func"),
    ],
)
def test_what_cannot_be_loaded(workdir, source, said):
    with pytest.raises(BadInput, match=said):
        UserCode.load(source)
