"""A feature can be deleted, and no choice rests on the order in which parts are found."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import simlab
from simlab.base.catalogue import CONFIGS
from simlab.problems.eigenspace import features
from simlab.problems.eigenspace.routes.shortcuts.shortcut import quickest

STUDY = {
    "p": 4,
    "n": 30,
    "estimators": ["pca", "shrunk_pca"],
    "certify": False,
    "reps": 16,
    "n_jobs": 1,
}


@pytest.mark.parametrize("feature", features.FEATURES)
def test_a_study_is_the_same_without_a_feature(feature, tmp_path):
    copy = shutil.copytree(Path(simlab.__file__).parent, tmp_path / "simlab")
    shutil.copytree(CONFIGS, tmp_path / "configs")
    shutil.rmtree(copy / "problems/eigenspace" / feature)
    listing = copy / "problems/eigenspace/features.py"
    others = tuple(name for name in features.FEATURES if name != feature)
    listing.write_text(f"{listing.read_text('utf-8')}FEATURES = {others}\n", "utf-8")

    script = f"import simlab; print(simlab.__file__, *simlab.run(**{STUDY}).risks.risk, sep='\\n')"
    # The copy has no compiled kernels, and so small a study is quicker without them.
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    source, *risks = done.stdout.splitlines()
    assert Path(source).parent.samefile(copy)
    assert [float(risk) for risk in risks] == pytest.approx(list(simlab.run(**STUDY).risks.risk))


def choices_for(settings):
    problem = simlab.problem(p=6, height=6, **settings)
    bounds = {bound.name: repr(bound) for bound in problem.bounds_with(False)}
    return type(problem.solver), type(quickest(problem.loss)), bounds


@pytest.mark.parametrize(
    "model", [{}, {"df": 5}, {"model": "denoising"}, {"model": "svd"}], ids=str
)
@pytest.mark.parametrize(
    "extra",
    [{}, {"target": "matrix"}, {"observed": 0.6}, {"prior": "sparse"}, {"loss": "sin_theta"}],
    ids=str,
)
def test_no_choice_rests_on_the_order_of_files(model, extra, monkeypatch):
    usual, found = choices_for(model | extra), features._subclasses
    monkeypatch.setattr(features, "_subclasses", lambda *where: found(*where)[::-1])
    assert choices_for(model | extra) == usual
