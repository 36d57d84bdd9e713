"""What every command shares: consoles, tables, the progress bar and the exit status."""

import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NoReturn

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from simlab.base.errors import BadInput

FAILED, BAD_INPUT, VIOLATED = 1, 2, 3
LOG_SECONDS = 30

_STYLES = {"holds": "green", "tight": "green", "inconclusive": "yellow", "violated": "bold red"}


def say(text: str = "", style: str = "", *, error: bool = False) -> None:
    """Print text as text: users' names may look like markup."""
    Console(stderr=error).print(Text(text, style), soft_wrap=True)


def say_some(lines: Sequence[str], style: str = "", *, most: int = 20, error: bool = False) -> None:
    for line in lines[:most]:
        say(line, style, error=error)
    if len(lines) > most:
        say(f"… and {len(lines) - most:,} more.", style, error=error)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], total: int = 0, most: int = 60
) -> None:
    """Columns that are empty throughout are left out, and no number is ever cut short."""
    shown = list(islice(rows, most))
    kept = [i for i in range(len(header)) if any(row[i] for row in shown)]
    table = Table(*(Column(Text(header[i])) for i in kept), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in shown:
        table.add_row(*(Text(row[i], _STYLES.get(row[i], "")) for i in kept))
    Console(width=1000).print(table)
    if total > len(shown):
        say(f"… and {total - len(shown):,} more rows.")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, int], None]]:
    """A bar on a terminal, and now and then a line in a log."""
    console = Console(stderr=True)
    columns = (progress.SpinnerColumn(), *progress.Progress.get_default_columns())
    bar = progress.Progress(
        *columns,
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("starting", total=None)
    logged = time.monotonic()

    def update(stage: str, done: float, total: int) -> None:
        nonlocal logged
        waiting = " (a first run also compiles)" if stage == "risks" and not done else ""
        bar.update(task, description=stage + waiting, completed=done, total=total)
        if not console.is_terminal and time.monotonic() > logged + LOG_SECONDS:
            logged = time.monotonic()
            say(f"{stage}: {done:,.1f} of {total:,}", error=True)

    with bar:
        yield update


class _Terminated(KeyboardInterrupt):
    pass


def exit_with(command: Callable[[list[str]], int]) -> NoReturn:
    """Run a command on the arguments. Bad input, signals and a full disk get one message each."""

    def terminate(*_: object) -> None:
        raise _Terminated

    signal.signal(signal.SIGTERM, terminate)
    try:
        status = command(sys.argv[1:])
    except BadInput as error:
        say(f"Error: {error}", "red", error=True)
        status = BAD_INPUT
    except KeyboardInterrupt as error:
        say("Stopped. Whatever had finished is stored: run the same command to go on.", error=True)
        status = 128 + (signal.SIGTERM if isinstance(error, _Terminated) else signal.SIGINT)
    except BrokenPipeError:
        status = 128 + 13
    except OSError as error:
        say(f"Error: {error}. Stored work is intact: mend this and run again.", "red", error=True)
        status = FAILED
    sys.exit(status)
