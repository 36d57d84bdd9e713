"""A time limit interrupts work, but not the loading of code, which it would leave broken."""

import importlib
import sys
import time

import pytest

from simlab.study.workers import alarm
from simlab.study.workers.work import TOO_LATE, Step, perform


@pytest.fixture
def slow_import(tmp_path, monkeypatch):
    (tmp_path / "slow_library.py").write_text("import time\ntime.sleep(0.5)\nVALUE = 7")
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: importlib.import_module("slow_library").VALUE
    sys.modules.pop("slow_library", None)


def test_an_import_finishes_and_a_hang_after_it_is_stopped(slow_import):
    ((value, _),) = perform([Step("", lambda: time.sleep(slow_import()), time_limit=0.2)])
    assert value == TOO_LATE
    assert sys.modules["slow_library"].VALUE == 7


@pytest.mark.parametrize("limit", [0.4, 60])
def test_an_import_is_not_charged(slow_import, limit):
    start = time.perf_counter()
    ((value, seconds),) = perform([Step("", slow_import, time_limit=limit)])
    assert value == 7
    assert seconds <= time.perf_counter() - start - 0.25


def test_an_import_that_hangs_is_stopped(slow_import, monkeypatch):
    monkeypatch.setattr(alarm, "LONGEST_LOAD_SECONDS", 0.1)
    ((value, _),) = perform([Step("", slow_import, time_limit=0.05)])
    assert value == TOO_LATE
    assert "slow_library" not in sys.modules
