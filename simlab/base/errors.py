"""The ways in which a request can fail. A message gives the value, the reason and the remedy."""

import difflib
from collections.abc import Iterable


class BadInput(ValueError):
    """The request is wrong, so nothing runs."""


class InvalidCell(BadInput):
    """Each value is fine but the combination is not, such as d ≥ p. A sweep skips the cell."""


class Unsupported(Exception):
    """An estimator cannot run on a cell. Its row records the reason, and the study goes on."""


class BadOutput(Exception):
    """Users' code returned something unusable, or changed its input."""


class NotFinite(BadOutput):
    """Users' code returned NaN or infinity, which is how much code says that it has no answer."""


class StudyWarning(UserWarning):
    """A run has finished, but some of its rows or metrics failed."""


class ReplicateFailed(Exception):
    """One replicate raised. Leaving it out would bias the risk, so the whole row fails."""

    def __init__(self, replicate: int, reason: str) -> None:
        super().__init__(replicate, reason)
        self.replicate = replicate
        self.reason = reason

    def __str__(self) -> str:
        return f"replicate {self.replicate}: {self.reason}"


def unknown(kind: str, name: object, options: Iterable[str], otherwise: str = "") -> BadInput:
    """The error for a name that is not among the options, with the nearest one."""
    options = sorted(options)
    nearest = difflib.get_close_matches(str(name), options, n=1)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = ", ".join(options) + (f", or {otherwise}" if otherwise else "")
    return BadInput(f"Unknown {kind} {name!r}.{guess} Choose from: {choices}.")
