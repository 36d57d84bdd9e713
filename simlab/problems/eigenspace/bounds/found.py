"""What a bound's function gives back."""

from typing import NamedTuple


class Found(NamedTuple):
    """A bound's value, with the free parameters that attain it in a few words."""

    value: float
    detail: str = ""


class Inapplicable(Exception):
    """A bound's assumptions fail. The message is the reason shown in the tables."""
