"""Operations on vectors, as plain loops: numba's array expressions would allocate."""

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel


@vector_kernel
def inner(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@vector_kernel
def add(vector: Floats, other: Floats, weight: float) -> None:
    """vector += weight·other."""
    for j in range(len(vector)):
        vector[j] += weight * other[j]


@vector_kernel
def scale(vector: Floats, factor: float) -> None:
    for j in range(len(vector)):
        vector[j] *= factor
