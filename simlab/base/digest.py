"""Short, stable names for values: the addresses of random streams and of stored work."""

import hashlib
import json
from typing import Any

import numpy as np


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(np.ascontiguousarray(value).tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    raise TypeError(f"{value!r} has no stable identity; use numbers, text, lists or arrays.")


_encode = json.JSONEncoder(sort_keys=True, default=_plain).encode


def digest(*parts: Any) -> str:
    """128 bits, in hexadecimal, that depend only on the given JSON values, bytes and arrays."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:32]
