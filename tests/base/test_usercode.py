import importlib
import pickle
import subprocess
import sys

import pytest

import simlab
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
    monkeypatch.setattr("simlab.base.sources._imported", {})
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


@pytest.mark.parametrize(
    ("helper", "top", "body"),
    [
        ("helper.py", "", "import helper; return helper.K"),
        ("helper.py", "from helper import K", "return K"),
        ("helper.py", "import importlib", "return importlib.import_module('helper').K"),
        ("tools/helper.py", "", "import tools.helper; return tools.helper.K"),
        (
            "lib/helper.py",
            "import os, sys; sys.path.insert(0, os.path.dirname(__file__) + '/lib')",
            "from helper import K; return K",
        ),
    ],
)
def test_each_folder_keeps_its_own_helper(workdir, monkeypatch, helper, top, body):
    monkeypatch.setattr("sys.path", list(sys.path))
    for start in (1, 4):
        for value, folder in enumerate((".", "v1", "v2"), start):
            (workdir / folder / helper).parent.mkdir(parents=True, exist_ok=True)
            (workdir / folder / helper).write_text(f"K = {value}\n")
            (workdir / folder / "est.py").write_text(f"{top}\ndef f():\n    {body}\n")
        codes = [UserCode.load(name) for name in ("est:f", "v1/est:f", "v2/est.py:f")]
        assert [code.target() - start for code in codes] == [0, 1, 2]
    sys.modules.pop("helper", None)


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_two_versions_of_an_estimator_run_in_one_study(workdir, n_jobs):
    for value in (1, 2):
        (workdir / f"v{value}").mkdir()
        (workdir / f"v{value}/helper.py").write_text(f"K = {value}\n")
        (workdir / f"v{value}/est.py").write_text("def f(X):\n import helper\n return helper.K\n")
    estimators = ["v1/est:f", "v2/est:f"]
    results = simlab.run(
        model="gaussian_mean", theta=0, estimators=estimators, reps=600, n_jobs=n_jobs, out=None
    )
    assert results.risks.set_index("estimator")["risk"][estimators].tolist() == [1, 4]


def test_any_process_can_unpickle_a_class_from_another_folder(workdir):
    (workdir / "v1").mkdir()
    (workdir / "v1/thing.py").write_text("class Thing:\n    size = 7\n")
    sent = pickle.dumps(UserCode.load("v1/thing:Thing").target())
    script = "import pickle, sys; sys.exit(pickle.load(sys.stdin.buffer).size)"
    assert subprocess.run([sys.executable, "-c", script], input=sent, check=False).returncode == 7
