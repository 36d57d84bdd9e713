"""The `simlab` command."""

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

    try:
        return sweep(arguments)
    except SystemExit as stop:
        if stop.code:
            raise
        # Users' code in this process must not make an unfinished study look like a success.
        say("Error: your code ended the process before the study had finished.", "red", error=True)
        return FAILED
