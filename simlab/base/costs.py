"""The units in which time and memory are estimated: seconds on one core, and bytes.

An estimate counts the work from a problem's sizes, and is never timed, so every machine makes the
same choices. It need only be right to a small factor. But estimates choose routes, defaults and
numbers of draws, so changing a unit can change seeded results.
"""

import math

STEP = 1e-9
"""One step of arithmetic in a compiled loop."""
ENTRY = 1e-8
"""One entry of an array, taken through a few NumPy operations."""
LOOKUP = 1e-7
"""One entry that is sorted, searched for, or made by a special function."""

NORMAL_DRAW = 1e-8
GAMMA_DRAW = 3e-8
ANGLE_DRAW = 8e-8
"""A von Mises angle, for one rotation of a Markov chain."""

NUMPY_CALL = 1e-6
"""A call of NumPy or of a kernel, on small arrays."""
PYTHON_CALL = 2e-5
"""A Python function that makes a few dozen such calls, as a user's estimator does."""
OBJECT_FIT = 1e-3
"""Copying and fitting an object in the manner of scikit-learn, on small data."""


def product(rows: float, inner: float, columns: float) -> float:
    """The seconds to multiply a rows×inner matrix by an inner×columns one."""
    return 1e-10 * rows * inner * columns


def rotation(length: float) -> float:
    """The seconds to turn two adjacent vectors in their plane, once the angle is drawn."""
    return 6e-10 * length


def tridiagonalisation(size: float) -> float:
    """The seconds to bring a symmetric matrix to tridiagonal form."""
    return 6e-11 * size**3


def eigenvalues(size: float) -> float:
    """The seconds to find every eigenvalue of a tridiagonal or narrowly banded matrix."""
    return 3e-8 * size**2


def decomposition(longer: float, shorter: float) -> float:
    """The seconds to find every eigenvector, or singular vector, of a matrix with these sides."""
    return longer * shorter * (1e-7 + 1.2e-10 * shorter)


def array_bytes(*shape: float, copies: float = 1) -> float:
    """The bytes of so many arrays of doubles, each of this shape."""
    return 8.0 * copies * math.prod(shape)
