"""The class that users subclass to describe a model, and the settings that its fields become."""

import typing
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from simlab.base.errors import BadInput, unknown
from simlab.base.settings import Setting, Settings

_PLAIN = (int, float, str, list, tuple, np.ndarray, np.generic, type(None))


class Model:
    """A parametric model, described by its likelihood.

    Subclass it, and name the subclass as `model`. Annotated fields are its settings: they sweep,
    and are columns of the tables. Define `space` or `prior`, and then `law` or both `sample` and
    `log_likelihood`. Each method gets one θ: a float, or a 1-d array if the space holds vectors.

    Two attributes without annotations describe the target. `names` has a string for each of its
    coordinates. `period` is a number, or one for each coordinate with None for those on a line,
    and makes the built-in losses wrap. Where the target is θ, it follows a periodic `Box`.

    Parameters
    ----------
    fields
        Values in place of the fields' defaults.

    Examples
    --------
    >>> import simlab
    >>> from scipy import stats
    >>> class RareEvent(simlab.Model):
    ...     n: int = 10
    ...     def space(self):
    ...         return simlab.Box(0, 0.2)
    ...     def law(self, theta):
    ...         return stats.binom(self.n, theta)
    >>> round(simlab.problem(model=RareEvent).optimal().lower, 5)
    0.00362
    """

    _hints: typing.ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        # From Python 3.14 on, a class that is pickled by value arrives without its annotations.
        cls._hints = {}
        with suppress(NameError, TypeError):
            cls._hints = typing.get_type_hints(cls)

    def __init__(self, **fields: Any) -> None:
        names = [setting.key for setting in field_settings(type(self))]
        for name, value in fields.items():
            if name not in names:
                raise unknown("field", name, names)
            setattr(self, name, value)
        self.__post_init__()

    def __post_init__(self) -> None:
        """Check the fields, or derive what the other methods share, such as a design matrix."""

    def space(self) -> Any:
        """Where θ lies: a `Box`, `Simplex` or `Finite`. The optimal risk is the minimax risk."""
        raise NotImplementedError

    def prior(self) -> Any:
        """θ's SciPy distribution, or a tuple of independent ones. The optimal risk is Bayes."""
        raise NotImplementedError

    def law(self, theta: Any) -> Any:
        """The data's SciPy distribution or `ComplexNormal`, or a tuple of independent ones."""
        raise NotImplementedError

    def sample(self, theta: Any, size: int, rng: np.random.Generator) -> Any:
        """`size` data sets along the first axis of an array, or of each array in a tuple."""
        raise NotImplementedError

    def log_likelihood(self, theta: Any, data: Any) -> Any:
        """One number for each data set in `data`. Terms without θ may be left out."""
        raise NotImplementedError

    def target(self, theta: Any) -> Any:
        """What is estimated: a number or a 1-d array. It is θ by default."""
        return theta


def defines(model: Model, method: str) -> bool:
    return getattr(type(model), method) is not getattr(Model, method)


def field_settings(kind: type[Model]) -> tuple[Setting[Any], ...]:
    """A setting for each annotated field.

    Private and `ClassVar` fields are left as they are, as are those that hold other objects.
    """
    try:
        hints = typing.get_type_hints(kind) | kind._hints
    except (NameError, TypeError) as error:
        raise BadInput(f"Cannot read the fields of {kind.__name__}: {error}.") from None
    return tuple(
        _setting(name, hint, getattr(kind, name, None))
        for name, hint in hints.items()
        if not name.startswith("_") and typing.ClassVar not in (hint, typing.get_origin(hint))
        if isinstance(getattr(kind, name, None), _PLAIN)
    )


def read_field(kind: type[Model], field: Setting[Any], settings: Settings) -> Any:
    """A field's value as the model gets it: a list takes the type of the default."""
    if field.default is None and hasattr(kind, field.key):
        return settings.optional(field)
    value = settings[field]
    if isinstance(field.default, np.ndarray):
        return np.array(value)
    if field.holds_list and not isinstance(value, list | tuple | np.ndarray):
        value = [value]
    return tuple(value) if isinstance(field.default, tuple) else value


def _setting(name: str, hint: Any, default: Any) -> Setting[Any]:
    meaning = "A field of the model."
    if type(None) in typing.get_args(hint) and typing.get_origin(hint) is not Literal:
        hint = typing.get_args(hint)[0]
    origin = typing.get_origin(hint) or hint
    if origin is bool:
        return Setting.flag(name, default, meaning)
    if origin is int:
        return Setting.integer(name, default, meaning, minimum=-(10**18))
    if origin is float:
        return Setting.number(name, default, meaning)
    if origin is Literal:
        return Setting.choice(name, default, meaning, options=typing.get_args(hint))
    return Setting.value(
        name,
        default,
        meaning,
        holds_list=origin in (list, tuple, Sequence, np.ndarray)
        or isinstance(default, list | tuple | np.ndarray),
    )
