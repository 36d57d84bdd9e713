"""The `simlab` command."""

from typing import NoReturn

from simlab.cli.terminal import exit_with, say


def main() -> NoReturn:
    exit_with(_command)


def _command(arguments: list[str]) -> int:
    # Imported late: help should not wait for pandas, and Ctrl-C during imports gets its message.
    if {"-h", "--help"}.intersection(arguments):
        from simlab.cli.help import help_text

        say(help_text())
        return 0
    from simlab.cli.sweep import sweep

    return sweep(arguments)
