"""Calling users' code that builds SciPy distributions, without paying for them.

`stats.binom(10, theta)` takes half a millisecond, nearly all of it to format docstrings. A solver
makes many thousands. `deferring` copies the user's function, and gives the copy a `stats` of its
own, where that call only records its arguments. The arguments of many θ can then be stacked and
given to SciPy at once. SciPy and the user's module stay as they are.
"""

import builtins
import dis
import functools
from collections.abc import Callable
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from scipy import stats

from simlab.base.folders import is_installed
from simlab.problems.parametric.laws.many import elementwise

_UNIVARIATE = (stats.rv_continuous, stats.rv_discrete)
_FAMILIES = (*_UNIVARIATE, type(stats.multinomial), type(stats.multivariate_normal))
_ELEMENTWISE = {"pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"}
# A copy would assign to globals of its own, and `is` or `type` would tell a stand-in from a family.
_UNSAFE_TO_COPY = {"STORE_GLOBAL", "DELETE_GLOBAL", "globals", "IS_OP", "type"}


class Deferred:
    """A distribution's family and arguments. Any other use builds the distribution itself."""

    def __init__(self, dist: Any, /, *args: Any, **kwds: Any) -> None:
        self.dist, self.args, self.kwds = dist, args, kwds
        # The user may fill the same array or list again for the next θ.
        self.values = [
            np.array(value) if isinstance(value, np.ndarray | list | tuple) else value
            for value in (*args, *kwds.values())
        ]

    @functools.cached_property
    def built(self) -> Any:
        named = dict(zip(self.kwds, self.values[len(self.args) :], strict=True))
        return self.dist(*self.values[: len(self.args)], **named)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "built":
            raise AttributeError(name)
        return getattr(self.built, name)


def deferring(law: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The same function, in which freezing a common SciPy distribution returns a `Deferred`.

    What the copy cannot reach, such as a family kept in an attribute, is frozen by SciPy as usual,
    and then recorded.
    """
    copy = with_stand_ins(law)

    def call(theta: Any) -> Any:
        try:
            return _stackable(copy(theta))
        except Exception:
            # The code may need SciPy's real objects. If not, this raises the user's own error.
            return _stackable(law(theta))

    return call


def with_stand_ins(function: Callable[..., Any]) -> Any:
    """The copy itself. In it, such calls as `stats.norm.cdf(x)` also take a `Many`."""
    return _StandIns(getattr(function, "__module__", None)).of(function)


def _stackable(law: Any) -> Any:
    """SciPy gives each frozen law a copy of its family. Laws are stacked only if they share one."""
    if isinstance(law, tuple | list):
        return tuple(map(_stackable, law))
    if type(law) is not Deferred and isinstance(own := getattr(law, "dist", None), _UNIVARIATE):
        family: Any = getattr(stats, own.name, None)
        if type(family) is type(own) and (family.a, family.b) == (own.a, own.b):
            return Deferred(family, *law.args, **law.kwds)
    return law


class _StandIn:
    """Acts as a module or a family of SciPy's, but for deferring."""

    def __init__(self, original: Any, stand_ins: "_StandIns") -> None:
        self._original, self._stand_ins = original, stand_ins

    def __call__(self, *args: Any, **kwds: Any) -> Deferred:
        return Deferred(self._original, *args, **kwds)

    def __getattr__(self, name: str) -> Any:
        value = self if name == "freeze" else self._stand_ins.of(getattr(self._original, name))
        if name in _ELEMENTWISE and isinstance(self._original, _UNIVARIATE):
            value = elementwise(value)
        setattr(self, name, value)
        return value

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """What `isinstance` goes by."""
        return type(self._original)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._original

    def __hash__(self) -> int:
        return hash(self._original)


class _StandIns:
    """The stand-ins for what a user's function names, and for what its helpers name in turn.

    Libraries' functions are left alone, but for those of `home`: a model may itself be installed.
    """

    def __init__(self, home: str | None) -> None:
        self._home = home
        self._made: dict[Any, Any] = {}

    def of(self, value: Any) -> Any:
        if type(value) is _StandIn:
            return value
        if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
            return MethodType(self.of(value.__func__), value.__self__)
        is_scipy = isinstance(value, ModuleType) and value.__name__ in ("scipy", "scipy.stats")
        if is_scipy or isinstance(value, _FAMILIES):
            return self._made.setdefault(value, _StandIn(value, self))
        if isinstance(value, FunctionType) and _may_copy(
            value.__code__, value.__module__ == self._home
        ):
            if value not in self._made:
                self._made[value] = value  # A function that calls itself finds this.
                self._made[value] = self._copy(value)
            return self._made[value]
        return value

    def _copy(self, function: FunctionType) -> FunctionType:
        code, names = function.__code__, dict(function.__globals__)
        names |= {name: self.of(names[name]) for name in _words(code) & names.keys()}
        if "IMPORT_NAME" in _words(code):
            builtin = names.get("__builtins__", builtins)
            usual = builtin if isinstance(builtin, dict) else vars(builtin)
            names["__builtins__"] = usual | {
                "__import__": lambda *given: self.of(usual["__import__"](*given))
            }
        cells = tuple(map(self._cell, function.__closure__ or ()))
        copy = FunctionType(code, names, function.__name__, function.__defaults__, cells)
        copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, function.__dict__
        return copy

    def _cell(self, cell: CellType) -> CellType:
        """An enclosed variable stays shared with the original, unless it has a stand-in."""
        try:
            value = cell.cell_contents
        except ValueError:  # It is not assigned yet.
            return cell
        stand_in = self.of(value)
        return cell if stand_in is value else CellType(stand_in)


@functools.lru_cache(maxsize=256)
def _may_copy(code: CodeType, at_home: bool) -> bool:
    is_users = at_home or not is_installed(Path(code.co_filename))
    return is_users and not _words(code) & _UNSAFE_TO_COPY


@functools.lru_cache(maxsize=256)
def _words(code: CodeType) -> frozenset[str]:
    """The names and the operations in the code, and in the functions that are nested in it."""
    nested = (_words(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    operations = (instruction.opname for instruction in dis.get_instructions(code))
    return frozenset(code.co_names).union(operations, *nested)
