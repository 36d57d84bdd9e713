"""Checks of the inequalities' arguments. A bound computed from impossible input is no bound."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput

Numbers: TypeAlias = Any
"""A float if every argument is a number, and otherwise an array of their broadcast shape."""


def within(name: str, given: ArrayLike, low: float = 0, high: float = math.inf) -> Floats:
    """Real numbers in [low, high], whose ends may be infinite."""
    values = np.asarray(given)
    if values.dtype.kind not in "fiu":
        raise BadInput(f"{name} must hold real numbers, got {given!r}.")
    inside = (values >= low) & (values <= high)
    if not inside.all():
        raise BadInput(
            f"{name} must lie between {low:g} and {high:g}, got {values[~inside].flat[0]:g}. "
            "Check how it was computed."
        )
    return values.astype(float, copy=False)


def finite(name: str, given: ArrayLike, low: float = -math.inf) -> Floats:
    """Finite numbers, none below `low`."""
    values = within(name, given, low)
    if np.isinf(values).any():
        raise BadInput(f"{name} must be finite, got infinity. Check how it was computed.")
    return values


def numbers(values: Any) -> Numbers:
    """A result as a plain float, unless it is an array."""
    return values if np.ndim(values) else float(values)


def quotient(numerator: Any, denominator: Any) -> Numbers:
    """A Cauchy–Schwarz bound. It is 0 where the numerator is, even without information."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return numbers(np.where(numerator == 0, 0.0, np.divide(numerator, denominator)))
