"""What every command shares: consoles, tables, the progress bar and the exit status."""

import codecs
import gc
import io
import os
import signal
import sys
import threading
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NoReturn

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from simlab.base.errors import BadInput
from simlab.base.threads import limit_new_libraries

FAILED, BAD_INPUT, VIOLATED = 1, 2, 3
LOG_SECONDS = 30
START_SECONDS = 3

_STYLES = {"holds": "green", "tight": "green", "inconclusive": "yellow", "violated": "bold red"}
_ASCII = {
    "±": "+/-",
    "−": "-",
    "–": "-",
    "—": "-",
    "×": "x",
    "·": "*",
    "≤": "<=",
    "≥": ">=",
    "≈": "~",
}
_ASCII |= {"²": "^2", "ᵀ": "'", "√": "sqrt", "‖": "||", "∞": "inf", "°": " deg", "’": "'"}


def say(text: str = "", style: str = "", *, error: bool = False) -> None:
    """Print text literally, since users' names may look like Rich's markup."""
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
    """Yield a callback that draws a bar on a terminal, or else logs a line now and then."""
    console = Console(stderr=True)
    logged = time.monotonic()

    def log(stage: str, done: float, total: int) -> None:
        nonlocal logged
        if time.monotonic() > logged + LOG_SECONDS:
            logged = time.monotonic()
            say(f"{stage}: {done:,.1f} of {total:,}", error=True)

    if not console.is_terminal:
        yield log
        return
    from rich import progress

    spinner = progress.SpinnerColumn("dots" if console.encoding == "utf-8" else "line")
    columns = (spinner, *progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    bar = progress.Progress(*columns, console=console, transient=True)
    task = bar.add_task("starting", total=None)

    def update(stage: str, done: float, total: int) -> None:
        waiting = " (a first run also compiles)" if stage == "risks" and not done else ""
        bar.update(task, description=stage + waiting, completed=done, total=total)

    with bar:
        yield update


class _Terminated(KeyboardInterrupt):
    pass


def exit_with(command: Callable[[list[str]], int]) -> NoReturn:
    """Run a command on the arguments. Bad input, signals and a full disk get one message each."""

    def terminate(*_: object) -> None:
        raise _Terminated

    signal.signal(signal.SIGTERM, terminate)
    limit_new_libraries()
    codecs.register_error("simlab", _spell_in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="simlab")
    try:
        with _quick_start():
            status = command(sys.argv[1:])
    except BadInput as error:
        say(f"Error: {error}", "red", error=True)
        status = BAD_INPUT
    except KeyboardInterrupt as error:
        say("Stopped. Whatever had finished is stored: run the same command to go on.", error=True)
        say_some(getattr(error, "__notes__", ()), error=True)
        status = 128 + (signal.SIGTERM if isinstance(error, _Terminated) else signal.SIGINT)
    except BrokenPipeError:
        status = 128 + 13
    except OSError as error:
        say(f"Error: {error}. Stored work is intact: mend this and run again.", "red", error=True)
        status = FAILED
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        say(f"Error: out of memory{detail}. Lower the sizes, or allow more.", "red", error=True)
        status = FAILED
    sys.exit(status)


@contextmanager
def _quick_start() -> Iterator[None]:
    """Imports make many objects, all live, so garbage collection waits and then skips those."""

    def resume() -> None:
        gc.freeze()
        gc.enable()

    gc.disable()
    timer = threading.Timer(START_SECONDS, resume)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        resume()


def _spell_in_ascii(error: UnicodeError) -> tuple[str | bytes, int]:
    """What to print for a character that the terminal's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    character, end = error.object[error.start], error.start + 1
    name = unicodedata.name(character, "")
    if "\udc80" <= character <= "\udcff":
        return os.fsencode(character), end  # A byte of a file's name, as it was typed.
    if name.startswith("GREEK"):
        letter = name.split()[-1].replace("LAMDA", "LAMBDA")
        return letter.title() if "CAPITAL" in name else letter.lower(), end
    parts = unicodedata.normalize("NFKD", character)
    spelled = _ASCII.get(character) or "".join(_ASCII.get(part, part) for part in parts)
    fallback = "" if unicodedata.combining(character) else "?"
    return spelled.encode("ascii", "ignore").decode() or fallback, end
