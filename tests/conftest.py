import shutil
from pathlib import Path

import pytest

from simlab.base.threads import one_blas_thread


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    with one_blas_thread():
        yield


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working directory, but for a user's file toy.py."""
    shutil.copy(Path(__file__).with_name("toy.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(workdir, monkeypatch, capsys):
    """Runs `simlab ARGUMENTS` in this process, and gives its exit status and all that it said."""
    import signal

    from simlab.cli import main

    def run(*arguments, program=main):
        monkeypatch.setattr("sys.argv", ["simlab", *arguments])
        previous = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as stop:
            program.main()
        signal.signal(signal.SIGTERM, previous)
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run
