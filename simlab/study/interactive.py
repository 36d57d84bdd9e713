"""What a run says in Python: its progress, its troubles, and its risks so far if it is stopped."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from simlab.base.errors import StudyWarning
from simlab.study.run.scheduler import Progress

if TYPE_CHECKING:
    from simlab.study.results import Results

_MOST_TROUBLES = 5
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def is_watched() -> bool:
    """Whether this is a notebook or a terminal, and not a script that writes to a log."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def progress_line(wanted: bool) -> Iterator[Progress]:
    """A bar in plain text, which a notebook shows without widgets."""
    if not wanted:
        yield lambda *_: None
        return
    from tqdm import tqdm

    with tqdm(desc="starting", total=1, leave=False, bar_format=_BAR, miniters=0) as bar:

        def update(stage: str, done: float, total: int) -> None:
            if stage != bar.desc:
                bar.set_description_str(stage, refresh=False)
                bar.reset()
            bar.update(min(done / max(total, 1), 1) - bar.n)

        yield update


def warn_of_troubles(results: "Results") -> None:
    """A script may never look at `failures`, and would take the other rows for the whole study."""
    troubles = results.troubles()
    if len(troubles) > _MOST_TROUBLES:
        more = len(troubles) - _MOST_TROUBLES
        troubles[_MOST_TROUBLES:] = [f"… and {more:,} more: see results.troubles()."]
    if troubles:
        warnings.warn("\n".join(troubles), StudyWarning, stacklevel=3)
