"""What a model says of its target's coordinates: their `names` and their `period`."""

from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput
from simlab.base.returned import real_array
from simlab.problems.parametric.model import Model, defines, field_settings
from simlab.problems.parametric.spaces import Space


def periods_of(model: Model, space: Space, size: int, is_complex: bool) -> Floats:
    """The period of each of the floats in a row of targets, or infinity where there is none."""
    if (given := _declared(model, "period")) is None:
        return (
            np.full(size * (1 + is_complex), np.inf) if defines(model, "target") else space.periods
        )
    name = type(model).__name__
    if is_complex:
        raise BadInput(f"{name} has a period and a complex target. Make the target an angle.")
    listed = list(given) if np.ndim(given) else [given] * size
    try:
        periods = real_array([np.inf if each is None else each for each in listed])
    except (BadOutput, ValueError):
        periods = np.zeros(0)
    if periods.shape != (size,) or not (periods > 0).all():
        raise BadInput(
            f"{name}.period is {given!r}. Give a positive number, or one for each of the target's "
            f"{size} coordinates, with None for those that have none."
        )
    return periods


def names_of(model: Model, size: int) -> tuple[str, ...]:
    """A name for each coordinate of the target, which by default is `theta_1` or `target_1`, …"""
    if (given := _declared(model, "names")) is None:
        stem = "target" if defines(model, "target") else "theta"
        return (stem,) if size == 1 else tuple(f"{stem}_{k + 1}" for k in range(size))
    names = tuple(given) if np.ndim(given) == 1 else (given,)
    if not all(isinstance(name, str) for name in names) or not size == len(names) == len({*names}):
        raise BadInput(
            f"{type(model).__name__}.names is {given!r}. Give a different string for each of the "
            f"target's {size} coordinates."
        )
    return tuple(map(str, names))


def _declared(model: Model, attribute: str) -> Any:
    """A field or a method of this name is the user's own, and says nothing of the target."""
    value = getattr(model, attribute, None)
    is_field = value is not None and any(f.key == attribute for f in field_settings(type(model)))
    return None if is_field or callable(value) else value
