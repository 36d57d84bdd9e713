"""Short, stable names for values: the addresses of random streams and of stored work."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """128 bits, in hexadecimal, that depend only on the given JSON values, bytes and arrays.

    A number counts by its value and not by its type. Give it what the user wrote: the last bits
    of `np.exp` and `np.log` differ between processors.

    >>> digest({"n": 2}, np.array([1, 2])) == digest({"n": 2.0}, np.array([1.0, 2.0]))
    True
    """
    text = _encode(parts)
    if ".0," in text or ".0]" in text or ".0}" in text or "e+" in text:  # A whole number's float.
        text = _encode(_decode(text))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        # Adding zero turns −0 into 0.
        return [value.shape, (value.astype(float) + 0.0).tobytes()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    raise TypeError(f"{value!r} has no stable identity; use numbers, text, lists or arrays.")


def _by_value(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_encode = json.JSONEncoder(sort_keys=True, default=_plain).encode
_decode = json.JSONDecoder(parse_float=_by_value).decode
