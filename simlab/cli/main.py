"""The `simlab` command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from simlab.cli.terminal import FAILED, exit_with, say


def main() -> NoReturn:
    exit_with(_command)


def _command(arguments: list[str]) -> int:
    # Imported late: help should not wait for pandas, and Ctrl-C during imports gets its message.
    if {"-h", "--help"}.intersection(arguments):
        from simlab.cli.help import help_text

        say(help_text(arguments))
        return 0
    from simlab.cli.sweep import sweep

    with _no_early_success():
        return sweep(arguments)


@contextmanager
def _no_early_success() -> Iterator[None]:
    """Make sure that users' code in this process, such as a claim, cannot exit with status 0."""
    real_exit, process = os._exit, os.getpid()

    def failure() -> int:
        say("Error: your code ended the process before the study had finished.", "red", error=True)
        return FAILED

    def guarded_exit(status: int) -> NoReturn:
        real_exit(failure() if os.getpid() == process else status)

    os._exit = guarded_exit
    try:
        yield
    except SystemExit as stop:
        raise SystemExit(stop.code or failure()) from None
    finally:
        os._exit = real_exit
