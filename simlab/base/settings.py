"""One cell's settings, read through getters that validate them and note which were used."""

import math
import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import simpleeval

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, InvalidCell, unknown

_FUNCTIONS = {"log": math.log, "sqrt": math.sqrt, "round": round, "min": min, "max": max}


class Settings:
    """Flat keys and values: `spectrum.alpha=1` on the command line is `alpha` here.

    A getter without a default requires its key. A number may be a formula in other keys, as in
    `p="4*d"`. Read a key only where it matters: one that no cell reads is reported to the user.

    >>> Settings({"d": 3, "p": "4*d"}).integer("p")
    12
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {key: value for key, value in values.items() if value is not None}
        self.formulas: set[str] = set()
        self._evaluating: set[str] = set()
        self.used: set[str] = set()
        self.rounded: dict[str, int] = {}

    def __contains__(self, key: str) -> bool:
        """Whether the user set this key. Asking does not count as using it."""
        return key in self._values

    def get(self, key: str, default: Any = None) -> Any:
        """The value as given, unchecked."""
        self.used.add(key)
        return self._values.get(key, default)

    def number(
        self,
        key: str,
        default: float | None = None,
        *,
        minimum: float = -math.inf,
        maximum: float = math.inf,
        positive: bool = False,
    ) -> float:
        """A finite number within the limits."""
        value = self._required(key, default)
        if isinstance(value, str):
            value = self._evaluate(key, value)
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise BadInput(f"{key} must be a number, got {value!r}.")
        number = float(value)
        if not math.isfinite(number):
            raise BadInput(f"{key} must be a finite number, got {number}.")
        if positive and number <= 0:
            raise self._refusal(key)(f"{key} must be positive, got {number:g}. Raise {key}.")
        if number < minimum:
            raise self._refusal(key)(
                f"{key} must be at least {minimum:g}, got {number:g}. Raise {key}."
            )
        if number > maximum:
            raise self._refusal(key)(
                f"{key} must be at most {maximum:g}, got {number:g}. Lower {key}."
            )
        return number

    def integer(
        self, key: str, default: int | None = None, *, minimum: int = 1, maximum: float = 1e18
    ) -> int:
        """A whole number, such as `1e6`. A log-spaced axis or a formula is rounded to one."""
        number = self.number(key, default, minimum=minimum, maximum=maximum)
        if not number.is_integer() and not self._rounds(key):
            raise BadInput(f"{key} must be a whole number, got {number!r}. Round it.")
        if key in self and self._values[key] != round(number):
            self.rounded[key] = round(number)
        return round(number)

    def numbers(self, key: str, default: Collection[float] | None = None) -> Floats:
        """A non-empty list of finite numbers. Name the key in the problem's `vector_keys`."""
        given = self._required(key, default)
        try:
            values = np.array(given, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            raise BadInput(f"{key} must be a list of numbers, got {given!r}.") from None
        if values.ndim != 1 or not values.size:
            raise BadInput(f"{key} must be a non-empty list of numbers, got {given!r}.")
        if not np.isfinite(values).all():
            position = int(np.argmin(np.isfinite(values)))
            raise BadInput(
                f"{key} must hold finite numbers, but entry {position + 1} is "
                f"{values[position]}. Correct or remove it."
            )
        return values

    def choice(self, key: str, options: Collection[str], default: str | None = None) -> str:
        """One of the given names."""
        value = self._required(key, default)
        if not isinstance(value, str) or value not in options:
            raise unknown(key, value, options)
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        """True or false."""
        value = self.get(key, default)
        if not isinstance(value, bool):
            raise BadInput(f"{key} must be true or false, got {value!r}.")
        return value

    def _required(self, key: str, default: Any) -> Any:
        value = self.get(key, default)
        if value is None:
            raise BadInput(f"{key} is missing, and has no default here. Set it.")
        return value

    def _rounds(self, key: str) -> bool:
        return key in self.formulas or isinstance(self._values.get(key), AxisPoint)

    def _refusal(self, key: str) -> type[BadInput]:
        # A formula that leaves the range is a corner of the grid, not a typing error.
        return InvalidCell if key in self.formulas else BadInput

    def _evaluate(self, key: str, formula: str) -> Any:
        try:
            return float(formula)
        except ValueError:
            pass
        if key in self._evaluating:
            raise BadInput(f"{key}={formula} depends on itself. Give one of its keys a number.")
        self.formulas.add(key)
        self._evaluating.add(key)
        try:
            return simpleeval.simple_eval(formula, functions=_FUNCTIONS, names=self._named)
        except BadInput:
            raise
        except Exception:
            raise BadInput(
                f"{key} must be a number, or a formula such as 4*d in keys that you set; "
                f"got {formula!r}."
            ) from None
        finally:
            self._evaluating.remove(key)

    def _named(self, node: Any) -> float:
        if node.id not in self:
            raise KeyError(node.id)
        return self.number(node.id)


class AxisPoint(float):
    """A point of a log-spaced axis, which is rounded where a whole number is needed."""
