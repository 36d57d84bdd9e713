"""What users' code returns, copied and converted without loss."""

import copy
import math
import numbers
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadOutput, NotFinite


def real_array(output: Any) -> Floats:
    """A new array of the output's real numbers, with NaN for those masked, or else `BadOutput`.

    >>> real_array(np.ma.array([1, 2], mask=[False, True])).tolist()
    [1.0, nan]
    """
    array = np.asarray(output.toarray() if hasattr(output, "toarray") else output)
    if array.dtype == object and hasattr(output, "isna"):
        array = np.where(output.isna(), np.nan, array)  # A DataFrame's nullable columns hold pd.NA.
    if array.dtype.kind not in "fiub" and not _holds_real_objects(array):
        found = "complex numbers" if array.dtype.kind == "c" else type(output).__name__
        raise BadOutput(f"it returned {found}, not real numbers")
    array = array.astype(float)
    if isinstance(output, np.ndarray) and hasattr(output, "mask"):
        array[np.ma.getmaskarray(output)] = np.nan
    return array


def checked_array(output: Any, *shapes: tuple[int, ...], is_complex: bool = False) -> Floats:
    """Users' output as finite numbers in one of the shapes, or else `BadOutput`.

    They must be real unless `is_complex`. An accepted output with as many entries as the first
    shape is reshaped to it.
    """
    array = real_array(np.real(output) if is_complex else output)
    if is_complex:
        array = np.asarray(array + 1j * real_array(np.imag(output)))
    if array.shape not in shapes:
        if array.shape == () and np.isnan(array):
            raise NotFinite("it returned NaN")
        expected = " or ".join(map(str, shapes))
        raise BadOutput(f"it returned shape {array.shape}, expected {expected}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        found = "masked entries" if np.ma.is_masked(output) else "NaN or infinity"
        raise NotFinite(f"it returned {found}")
    if array.shape != shapes[0] and array.size == math.prod(shapes[0]):
        array = array.reshape(shapes[0])
    return array


def own_copy(value: Any) -> Any:
    """A copy, so that users' code cannot spoil what other calls share or what it has returned."""
    if isinstance(value, int | float | str):
        return value
    return value.copy() if type(value) is np.ndarray else copy.deepcopy(value)


def kept_sample(sample: Any) -> Any:
    """A copy of a sample of any type, since the code that made it may use its buffer again.

    A masked array gets NaN under its mask, so that code which drops the mask sees nothing more.
    """
    if type(sample) is np.ndarray:
        return sample.copy(order="K")
    if isinstance(sample, np.ma.MaskedArray) and sample.dtype.kind in "fiubc":
        wide = sample if sample.dtype.kind in "fc" else sample.astype(float)
        return np.ma.array(np.ma.filled(wide, np.nan), mask=np.ma.getmaskarray(sample), copy=True)
    return own_copy(sample)


def _holds_real_objects(array: Any) -> bool:
    """As do fractions, and a DataFrame whose columns have several types."""
    return array.dtype == object and all(isinstance(each, numbers.Real) for each in array.flat)
