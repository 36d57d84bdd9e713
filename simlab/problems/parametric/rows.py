"""Users' data and targets as rows of floats, and back. Nothing is cast with loss."""

from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadOutput
from simlab.base.returned import real_array


def as_rows(values: Any, is_complex: bool) -> Floats:
    """A row for each entry of the first axis. A complex number takes two places in it.

    >>> as_rows([1j, 2], True).tolist()
    [[0.0, 1.0], [2.0, 0.0]]
    """
    if np.ma.is_masked(values):
        raise BadOutput("it gave masked entries, whose mask would be lost")
    array = np.asarray(values)
    if is_complex:
        array = np.stack([array.real, array.imag], axis=-1)
    elif np.iscomplexobj(array) and not array.imag.any():
        array = array.real
    rows = real_array(array).reshape(len(array), -1)
    if array.dtype.kind in "iu" and (abs(rows) >= 2**53).any():
        raise BadOutput("it gave whole numbers beyond 2**53, which floats cannot tell apart")
    return rows


def from_rows(rows: Floats, shape: tuple[int, ...], dtype: Any) -> Any:
    """The reverse of `as_rows`, in this type if it holds the values.

    >>> from_rows(np.array([[1.0]]), (), int), from_rows(np.array([[0.5]]), (), int)
    (array([1]), array([0.5]))
    """
    whole = np.array(rows, order="C").view(complex if np.dtype(dtype).kind == "c" else float)
    whole = whole.reshape(len(rows), *shape)
    if whole.dtype == dtype:
        return whole
    with np.errstate(all="ignore"):
        cast = whole.astype(dtype)
    return cast if np.array_equal(cast, whole) else whole
