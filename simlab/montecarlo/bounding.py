"""From a function that computes a bound, or says why it cannot, to a `Bound`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from simlab.montecarlo.protocol import AppliesTo, Bound


class Inapplicable(Exception):
    """A bound's assumptions fail. The message is the reason shown in the tables."""


class Found(NamedTuple):
    """A bound's value, with the free parameters that attain it in a few words."""

    value: float
    detail: str = ""


def find_bound(
    name: str,
    find: Callable[[], float | Found | Bound],
    applies_to: AppliesTo = "minimax",
    covers: tuple[str, ...] = (),
    **fields: Any,
) -> Bound:
    """Compute a bound, or record why it does not apply.

    Parameters
    ----------
    find
        Returns the value or raises `Inapplicable`. It returns a whole `Bound` if other fields
        depend on what it finds.
    name, applies_to, covers, fields
        Those of the `Bound`.

    Examples
    --------
    >>> def van_trees():
    ...     raise Inapplicable("the prior does not vanish at 0")
    >>> find_bound("van_trees", van_trees).reason
    'the prior does not vanish at 0'
    >>> find_bound("le_cam", lambda: Found(0.25, "gap 1"), covers=("two_point",)).value
    0.25
    """
    try:
        found = find()
    except Inapplicable as refusal:
        return Bound.refused(name, str(refusal), applies_to)
    if isinstance(found, Bound):
        return found
    value, detail = found if isinstance(found, Found) else Found(found)
    fields.setdefault("detail", detail)
    return Bound(name, float(value), applies_to, covers, **fields)
