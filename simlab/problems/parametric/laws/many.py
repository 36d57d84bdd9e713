"""Running NumPy code that was written for one θ on many θ at once.

The code is given a `Many`, which looks like one θ and holds them all along a hidden last axis.
Arithmetic acts on all of them together. Whatever would need a single value, such as an `if`, raises
`TypeError`, and the caller then goes back to one θ at a time.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

AT_ONCE = 2048
"""How many θ a call should take."""
MOST_ENTRIES = 2**12
"""With larger arrays for each θ, a call costs little beside its arithmetic."""
_ELEMENTWISE = {np.where, np.clip, np.sinc, np.real, np.imag, np.angle, np.i0}
_REDUCTIONS = {np.sum, np.prod, np.mean, np.var, np.std, np.max, np.min, np.all, np.any}
_ALONG = {np.diff: -1, np.sort: -1, np.cumsum: None, np.cumprod: None}
"""Functions that work along one axis, with the default one."""
# As methods these leave their array as it is, and take the same arguments as the functions.
_METHODS = {"ravel", "dot", "clip", "cumsum", "cumprod", "copy", "round", "squeeze", "trace"}
_METHODS |= {"repeat", "sum", "prod", "mean", "var", "std", "max", "min", "all", "any"}


class Many(NDArrayOperatorsMixin):
    """A number or an array for each of many θ.

    Examples
    --------
    >>> base, slope = Many(np.array([[1, 2], [10, 20]]))
    >>> (base + slope * np.arange(3)).values.T
    array([[ 1, 11, 21],
           [ 2, 22, 42]])
    """

    made = 0
    """How many there have been, which measures the work of a call."""
    refusals = 0
    """How often one has been asked for what it cannot give."""

    def __init__(self, values: Any) -> None:
        Many.made += 1
        self.values, self.dtype = values, values.dtype
        self.shape, self.ndim = values.shape[:-1], values.ndim - 1
        self.size = values.size // values.shape[-1]
        if self.size > MOST_ENTRIES or self.dtype.kind not in "biufc":
            raise TypeError("Only small arrays of numbers are held for many θ.")

    def _refuse(self, *_: Any) -> NoReturn:
        Many.refusals += 1
        raise TypeError("This needs the value at a single θ.")

    __bool__ = __float__ = __int__ = __index__ = __complex__ = __round__ = __str__ = _refuse

    def __len__(self) -> int:
        return len(self.values[..., 0])

    def __iter__(self) -> Iterator["Many"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> "Many":
        parts = index if isinstance(index, tuple) else (index,)
        if any(isinstance(part, Many) for part in parts):
            return _one_by_one(operator.getitem, (self, index), {})
        return Many(self.values[(*parts, slice(None))])

    def __getattr__(self, name: str) -> Any:
        """An array of objects applies `np.exp`, say, by calling each one's method `exp`."""
        if name in _METHODS or isinstance(vars(np).get(name), np.ufunc):
            return functools.partial(getattr(np, name), self)
        if name in ("real", "imag"):
            return Many(getattr(self.values, name))
        if name == "T":
            return Many(np.moveaxis(self.values.T, 0, -1))
        raise AttributeError(name)

    def reshape(self, *shape: Any) -> "Many":
        return Many(self.values.reshape(*np.ravel(shape), self.values.shape[-1]))

    def flatten(self) -> "Many":
        return self.reshape(-1)

    def astype(self, dtype: Any) -> "Many":
        return Many(self.values.astype(dtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """`np.array` and `np.full` make an array of objects, which `gathered` turns back."""
        if dtype not in (None, object):
            self._refuse()
        entries = np.empty(self.size, object)
        for at, entry in enumerate(self.flatten()):
            entries[at] = entry
        # `np.asarray` shares a true array's memory, and an edit here would not reach the original.
        entries.flags.writeable = bool(copy)
        return entries.reshape(self.shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        # `x += 1` makes a new number, but changes an array that other names may share.
        if "out" in options and not (options.pop("out")[0] is self and self.ndim == 0):
            self._refuse()
        if method == "__call__" and not options:
            if ufunc is np.matmul:
                return _product(ufunc, *args)
            if ufunc.nout == 1 and ufunc.signature is None:
                spread = list(map(_spread, args))
                if _unlike_python(ufunc, spread):
                    self._refuse()
                return Many(ufunc(*spread))
        return _one_by_one(getattr(ufunc, method), args, options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        first, *others = args
        if function in (np.shape, np.ndim, np.size, np.ones_like, np.zeros_like):
            return function(first.values[..., 0], *others, **options)
        if function in _REDUCTIONS and len(args) <= 2 and options.keys() <= {"axis", "keepdims"}:
            axis = others[0] if others else options.get("axis")
            axes = normalize_axis_tuple(range(first.ndim) if axis is None else axis, first.ndim)
            return Many(function(first.values, **options | {"axis": axes}))
        if function in _ALONG and not others and options.keys() <= {"axis"}:
            axis = options.get("axis", _ALONG[function])
            first, axis = (first.flatten(), 0) if axis is None else (first, axis)
            return Many(function(first.values, axis=normalize_axis_index(axis, first.ndim)))
        if function is np.interp and not _holds_many(*others, *options.values()):
            return Many(function(first.values, *others, **options))
        if function in (np.concatenate, np.stack) and not others and options.keys() <= {"axis"}:
            parts = _each_spread(args[0])
            axis = options.get("axis", 0)
            axis = normalize_axis_index(axis, parts[0].ndim - (function is np.concatenate))
            return Many(function(parts, axis))
        if not options:
            if function in _ELEMENTWISE and (function is not np.where or others):
                return Many(function(*map(_spread, args)))
            if function is np.dot:
                return _product(function, *args)
            if function is np.outer:
                return np.ravel(gathered(first))[:, None] * np.ravel(gathered(*others))
            if function is np.ravel and not others:
                return first.flatten()
        return _one_by_one(function, args, options)


@contextmanager
def unrefused() -> Iterator[None]:
    """Raise a refusal again if the code caught it, and so took its `except` branch at every θ."""
    before = Many.refusals
    yield
    if Many.refusals > before:
        raise TypeError("The code needs the value at a single θ.")


def elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that broadcasts all its arguments, made to take a `Many` for any of them."""

    def call(*args: Any, **named: Any) -> Any:
        if not _holds_many(*args, *named.values()):
            return function(*args, **named)
        return Many(function(*map(_spread, args), **{k: _spread(v) for k, v in named.items()}))

    return call


def copied(value: Any) -> Any:
    """An array that stays as it is when the user fills theirs again for the next θ."""
    if isinstance(value, Many):
        return value
    array = np.array(value)
    return gathered(array) if array.dtype == object else array


def gathered(value: Any) -> Any:
    """A list or an array with some `Many` in it as one `Many`. Anything else stays as it is."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, list | tuple):
        if value and all(isinstance(entry, Many) for entry in value):
            return Many(np.array([entry.values for entry in value]))
        entries = [gathered(entry) for entry in value]
        if any(isinstance(entry, Many) for entry in entries):
            return Many(np.array(_each_spread(entries)))
    return value


def _unlike_python(ufunc: np.ufunc, operands: list[Any]) -> bool:
    """Single numbers may stand for Python's own, for which True + True is 2 and 1/0 raises."""
    if ufunc not in (np.add, np.divide) or any(np.ndim(each) > 1 for each in operands):
        return False
    if ufunc is np.divide:
        return not np.all(operands[1])
    return all(np.asarray(each).dtype == bool for each in operands)


def _holds_many(*values: Any) -> bool:
    return any(isinstance(gathered(value), Many) for value in values)


def _spread(value: Any) -> Any:
    """A form that broadcasts along the hidden axis."""
    value = gathered(value)
    if isinstance(value, Many):
        return value.values
    return value if value is None or np.isscalar(value) else np.asanyarray(value)[..., None]


def _each_spread(values: Any) -> list[Any]:
    """The same, with the hidden axis at its full length in each."""
    arrays = [np.atleast_1d(_spread(value)) for value in values]
    count = max(array.shape[-1] for array in arrays)
    return [np.broadcast_to(array, (*array.shape[:-1], count)) for array in arrays]


def _product(function: Callable[..., Any], *factors: Any) -> Many:
    left, right = factors = tuple(map(gathered, factors))
    if not {np.ndim(left), np.ndim(right)} <= {1, 2}:
        return _one_by_one(function, factors, {})
    rows, columns = "i" * (np.ndim(left) - 1), "j" * (np.ndim(right) - 1)
    if np.shape(left)[-1] != np.shape(right)[0]:
        raise ValueError("The matrices do not fit.")
    arrays = [each.values if isinstance(each, Many) else each for each in factors]
    one_matrix = not (isinstance(left, Many) and isinstance(right, Many))
    rule = f"{rows}k...,k{columns}...->{rows}{columns}..."
    return Many(np.einsum(rule, *arrays, optimize=one_matrix))


def _one_by_one(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Many:
    """Any other function of NumPy's is called for each θ, if it returns an array or a number."""

    def versions(value: Any) -> list[Any] | None:
        if isinstance(value, list | tuple):
            columns = [versions(entry) for entry in value]
            if not (count := max((len(each) for each in columns if each), default=0)):
                return None
            filled = [each or [entry] * count for each, entry in zip(columns, value, strict=True)]
            return list(map(type(value), zip(*filled, strict=True)))
        value = gathered(value)
        return list(np.moveaxis(value.values, -1, 0)) if isinstance(value, Many) else None

    results = [
        function(*given, **dict(zip(options, named, strict=True)))
        for given, named in versions((tuple(args), tuple(options.values()))) or ()
    ]
    if type(results[0]) is not np.ndarray and not isinstance(results[0], np.generic):
        raise TypeError(f"{function} does not return an array.")
    return Many(np.moveaxis(np.array(results), 0, -1))
