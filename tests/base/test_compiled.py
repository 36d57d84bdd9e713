"""The kernels' cache is never stale, and its faults cost only time."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from simlab.base.compiled import kernel


def double(x):
    return 2 * x


def loads_from_the_cache(x=21):
    compiled = kernel(double)
    assert compiled(x) == 2 * x
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_was_cut_short_is_replaced(cache, suffix):
    assert [loads_from_the_cache(), loads_from_the_cache()] == [False, True]
    (file,) = cache.rglob(f"*.{suffix}")
    for damaged in (b"", file.read_bytes()[:-9]):
        file.write_bytes(damaged)
        assert [loads_from_the_cache(), loads_from_the_cache()] == [False, True]


def test_code_saved_under_another_signatures_name_is_not_run(cache):
    loads_from_the_cache(21), loads_from_the_cache(0.25)
    for_integers, for_floats = sorted(cache.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert kernel(double)(0.25) == 0.5


def test_a_full_disk_costs_only_time(cache, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert [loads_from_the_cache(), loads_from_the_cache()] == [False, False]


def test_without_a_writable_folder_nothing_is_cached_elsewhere(cache):
    cache.touch()
    assert [loads_from_the_cache(), loads_from_the_cache()] == [False, False]


def test_users_numba_code_keeps_its_own_cache():
    before = numba.njit(cache=True)(double).stats.cache_path
    assert kernel(double).stats.cache_path != before
    assert numba.njit(cache=True)(double).stats.cache_path == before


@pytest.mark.slow
def test_only_an_edit_to_what_a_kernel_uses_compiles_it_again(cache, workdir):
    def write(name, imports, body):
        head = f"from simlab.base.compiled import kernel\n{imports}\n"
        Path(f"{name}.py").write_text(f"{head}@kernel\ndef {name}(x):\n    return {body}\n")

    def run():
        script = "from outer import outer; print(outer(1), len(outer.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", script], text=True).split()

    Path("plain.py").write_text("STEP = 1\n")
    write("inner", "from plain import STEP", "x + STEP")
    write("outer", "from inner import inner", "10 * inner(x)")
    assert run() == ["20", "0"]
    Path("plain.py").write_text("STEP = 1  # A remark.\n")
    assert run() == ["20", "1"]
    Path("plain.py").write_text("STEP = 2\n")
    assert run() == ["30", "0"]
    write("inner", "from plain import STEP", "x - STEP")
    assert run() == ["-10", "0"]


@pytest.mark.slow
def test_a_kernel_gives_the_same_bits_when_compiled_as_when_loaded(tmp_path):
    study = "spectrum='polynomial', p=6, d=2, n=40, estimators=['pca'], reps=200, certify=False"
    script = f"import simlab; print(simlab.run({study}, n_jobs=1).losses('pca').tolist())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, loaded = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert any(tmp_path.rglob("*.nbc"))
    assert compiled == loaded
