"""Short, stable names for values: the addresses of random streams and of stored work."""

import hashlib
import json
from typing import Any

import numpy as np

_encode = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: Any) -> str:
    """128 bits, in hexadecimal, that depend only on the given JSON values, bytes and arrays.

    A number counts by its value and not by its type. Give it what the user wrote: the last bits
    of `np.exp` and `np.log` differ between processors.

    >>> digest({"n": 2}, np.array([1, 2])) == digest({"n": 2.0}, np.array([1.0, 2.0]))
    True
    """
    return hashlib.sha256(_encode(_canonical(parts)).encode()).hexdigest()[:32]


def _canonical(value: Any) -> Any:
    if isinstance(value, str | int) or value is None:
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, list | tuple):
        return [_canonical(entry) for entry in value]
    if isinstance(value, dict):
        return {key: _canonical(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray):
        # Adding zero turns −0 into 0.
        return [value.shape, _canonical((value.astype(float) + 0.0).tobytes())]
    if isinstance(value, np.generic):
        return _canonical(value.item())
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    raise TypeError(f"{value!r} has no stable identity; use numbers, text, lists or arrays.")
