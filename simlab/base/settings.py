"""Settings: how each is declared, and how one cell's are read, validated and noted as used."""

import math
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, InvalidCell, unknown
from simlab.base.formulas import arithmetic
from simlab.base.usercode import UserCode, is_user_code

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """One setting, declared once. Validation, `--help`, the manual and configs/ follow from it.

    Make one with `integer`, `number`, `numbers`, `choice`, `flag`, `code` or `value`, list it in
    the problem's `declared`, and read it as `settings[N]`.

    Parameters
    ----------
    key
        Its name on the command line, in Python and in the tables.
    default
        None if it is required, is optional, or has a default that depends on other settings.
    meaning
        A sentence or two for the reader. The first should make sense alone.
    unset
        What holds when it is not set, in words, where no constant default says so.
    when
        The choice under which it is read, as in `"spectrum=polynomial,exponential"`.
    limits
        Passed to the getter of `Settings`: `minimum`, `maximum`, `positive` or `options`.

    Examples
    --------
    >>> N = Setting.integer("n", 100, "The number of rows.", maximum=1e6)
    >>> K = Setting.integer("k", None, "The number of neighbours.", unset="√n")
    >>> settings = Settings({"n": 400})
    >>> settings[N], settings.read(K, default=20), settings.optional(K)
    (400, 20, None)
    """

    getter: Callable[..., T]
    key: str
    default: Any
    meaning: str
    unset: str = ""
    when: str = ""
    limits: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def integer(key: str, default: int | None, meaning: str, **more: Any) -> "Setting[int]":
        """A whole number or a formula, from `minimum` (1) to `maximum`."""
        return Setting(Settings.integer, key, default, meaning).but(**more)

    @staticmethod
    def number(key: str, default: float | None, meaning: str, **more: Any) -> "Setting[float]":
        """A finite number or a formula, with any of `minimum`, `maximum` and `positive`."""
        return Setting(Settings.number, key, default, meaning).but(**more)

    @staticmethod
    def numbers(
        key: str, default: Collection[float] | None, meaning: str, **more: Any
    ) -> "Setting[Floats]":
        """A list of numbers, each from `minimum` to `maximum`. It sweeps as a list of lists."""
        return Setting(Settings.numbers, key, default, meaning).but(**more)

    @staticmethod
    def choice(key: str, default: str | None, meaning: str, **more: Any) -> "Setting[str]":
        """One of the names in `options`."""
        return Setting(Settings.choice, key, default, meaning).but(**more)

    @staticmethod
    def flag(key: str, default: bool | None, meaning: str, **more: Any) -> "Setting[bool]":
        """True or false."""
        return Setting(Settings.flag, key, default, meaning).but(**more)

    @staticmethod
    def code(key: str, default: str | None, meaning: str, **more: Any) -> "Setting[str | UserCode]":
        """Users' code, loaded, or else one of the names in `options`."""
        return Setting(Settings.code, key, default, meaning).but(**more)

    @staticmethod
    def value(key: str, default: Any, meaning: str, **more: Any) -> "Setting[Any]":
        """An unchecked value, such as a path. With `holds_list=True`, a list is not swept.

        With `holds_matrix=True`, nor is a list of lists of numbers. With `holds_words=True`, nor
        is a list of names or codes. With `one_for_each="p"`, nor is a list of exactly p numbers.
        """
        return Setting(Settings.value, key, default, meaning).but(**more)

    @property
    def holds_list(self) -> bool:
        """Whether a list is one value, and not an axis of the sweep."""
        return self.getter is Settings.numbers or self.limits.get("holds_list", False)

    @property
    def holds_matrix(self) -> bool:
        """Whether a vector or a matrix of numbers is one value."""
        return bool(self.limits.get("holds_matrix"))

    @property
    def holds_words(self) -> bool:
        """Whether any flat list is one value. Otherwise words, such as files' names, are swept."""
        return bool(self.limits.get("holds_words"))

    @property
    def one_for_each(self) -> str:
        """The key whose value is the one length at which a list is not swept, if any."""
        return str(self.limits.get("one_for_each", ""))

    def but(self, **changes: Any) -> "Setting[T]":
        """The same setting with another default, meaning or limit, as in `N.but(default=10)`."""
        fields = changes.keys() & {"default", "meaning", "unset", "when"}
        own = {key: changes.pop(key) for key in fields}
        return replace(self, **own, limits={**self.limits, **changes})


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
        # The keys that the problem reads for itself, and those that it lends to users' code.
        self.taken: set[str] = set()
        self.lent: list[tuple[UserCode, str]] = []
        self.rounded: dict[str, int] = {}

    def __contains__(self, key: str | Setting[Any]) -> bool:
        """Whether the user set this key. Asking does not count as using it."""
        return (key if isinstance(key, str) else key.key) in self._values

    def __getitem__(self, setting: Setting[T]) -> T:
        """The validated value of a declared setting, or its default."""
        return setting.getter(self, setting.key, default=setting.default, **setting.limits)

    def read(self, setting: Setting[T], default: Any) -> T:
        """The value of a setting whose default depends on other settings."""
        return setting.getter(self, setting.key, default=default, **setting.limits)

    def optional(self, setting: Setting[T]) -> T | None:
        """The value of a setting, or None if the user did not set it."""
        self.used.add(setting.key)
        return self[setting] if setting.key in self._values else None

    def is_infinite(self, setting: Setting[Any]) -> bool:
        """Whether the user wrote `inf`, which the getters of numbers refuse."""
        return str(self.get(setting.key)).lower() in ("inf", ".inf", "infinity")

    def get(self, key: str, default: Any = None) -> Any:
        """The value as given, unchecked."""
        self.used.add(key)
        if not self._evaluating:
            self.taken.add(key)
        return self._values.get(key, default)

    def lend(self, key: str, code: UserCode) -> Any:
        """The value as given, for the parameter of this name in users' code."""
        self.used.add(key)
        self.lent.append((code, key))
        return self._values[key]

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
        value = self.value(key, default)
        if isinstance(value, str):
            value = self._evaluate(key, value)
        if isinstance(value, bool) or not isinstance(value, (int, float, numbers.Real)):
            raise BadInput(f"{key} must be a number, got {value!r}.")
        number = float(value)
        if not math.isfinite(number):
            raise BadInput(f"{key} must be a finite number, got {number}.")
        # A formula that leaves the range is a corner of the grid, not a typing error.
        refusal = InvalidCell if key in self.formulas else BadInput
        if positive and number <= 0:
            raise refusal(f"{key} must be positive, got {number:g}. Raise {key}.")
        if number < minimum:
            raise refusal(f"{key} must be at least {minimum:g}, got {number:g}. Raise {key}.")
        if number > maximum:
            raise refusal(f"{key} must be at most {maximum:g}, got {number:g}. Lower {key}.")
        return number

    def integer(
        self, key: str, default: int | None = None, *, minimum: int = 1, maximum: float = 1e18
    ) -> int:
        """A whole number, such as `1e6`. A log-spaced axis or a formula is rounded to one."""
        number = self.number(key, default, minimum=minimum, maximum=maximum)
        rounds = key in self.formulas or isinstance(self._values.get(key), AxisPoint)
        if not number.is_integer() and not rounds:
            raise BadInput(f"{key} must be a whole number, got {number!r}. Round it.")
        if key in self and self._values[key] != round(number):
            self.rounded[key] = round(number)
        return round(number)

    def numbers(
        self,
        key: str,
        default: Collection[float] | None = None,
        *,
        minimum: float = -math.inf,
        maximum: float = math.inf,
    ) -> Floats:
        """A non-empty list of finite numbers. An undeclared key must be in `vector_keys`."""
        given = self.value(key, default)
        try:
            values = np.array(given, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            raise BadInput(f"{key} must be a list of numbers, got {given!r}.") from None
        if values.ndim != 1 or not values.size:
            raise BadInput(f"{key} must be a non-empty list of numbers, got {given!r}.")
        valid = np.isfinite(values) & (values >= minimum) & (values <= maximum)
        if not valid.all():
            position = int(np.argmin(valid))
            within = f" from {minimum:g} to {maximum:g}" if np.isfinite(values[position]) else ""
            raise BadInput(
                f"{key} must hold finite numbers{within}, but entry {position + 1} is "
                f"{values[position]}. Correct or remove it."
            )
        return values

    def choice(self, key: str, options: Collection[str], default: str | None = None) -> str:
        """One of the given names."""
        value = self.value(key, default)
        if not isinstance(value, str) or value not in options:
            raise unknown(key, value, options)
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        """True or false."""
        value = self.get(key, default)
        if not isinstance(value, bool):
            raise BadInput(f"{key} must be true or false, got {value!r}.")
        return value

    def code(
        self, key: str, default: str | None = None, *, options: Collection[str] = ()
    ) -> str | UserCode:
        """Users' code, given as a callable or as `module:callable`, or one of the given names."""
        value = self.value(key, default)
        if isinstance(value, str) and value in options:
            return value
        if is_user_code(value):
            return UserCode.load(value)
        if not options:
            raise BadInput(f"{key} must name your code, as module:callable; got {value!r}.")
        raise unknown(key, value, options, "your own as module:callable")

    def value(self, key: str, default: Any = None, **_holds: bool | str) -> Any:
        """The value as given, which is required unless there is a default."""
        value = self.get(key, default)
        if value is None:
            raise BadInput(f"{key} is missing, and has no default here. Set it.")
        return value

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
            return arithmetic(formula, self._named)
        except BadInput:
            raise
        except Exception:
            raise BadInput(
                f"{key} must be a number, or a formula such as 4*d in keys that you set, with "
                f"+ - * / ^, log, sqrt, round, min and max; got {formula!r}."
            ) from None
        finally:
            self._evaluating.remove(key)

    def _named(self, key: str) -> float:
        if key not in self:
            raise KeyError(key)
        return self.number(key)


class AxisPoint(float):
    """A point of a log-spaced axis, which is rounded where a whole number is needed."""
