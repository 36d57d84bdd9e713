"""Settings as the tables show them."""

from typing import Any

import numpy as np

from simlab.montecarlo.protocol import Scalar


def as_column(value: Any) -> Scalar:
    """A setting as a table's cell, which cannot hold a list.

    >>> as_column(np.array([1.0, 2.5])), as_column([[1, 2], [3, 4]]), as_column(3)
    ('1, 2.5', '1, 2; 3, 4', 3)
    """
    if not isinstance(value, list | tuple | np.ndarray):
        scalar: Scalar = value
        return scalar
    entries = (f"{entry:.15g}" if isinstance(entry, float) else as_column(entry) for entry in value)
    return ("; " if any(map(np.ndim, value)) else ", ").join(map(str, entries))
