"""A change of low rank to many rows, each made while the row is in the cache."""

from simlab.base.arrays import Floats
from simlab.base.compiled import vector_kernel


@vector_kernel
def subtract_products(rows: Floats, left: Floats, right: Floats, images: Floats) -> None:
    """images = rows − rows·leftᵀ·right, for batches of rows (m, p) and of factors (k, p).

    k must be a multiple of 3, since three vectors at a time share their loads of the row.
    """
    size, count, p = left.shape
    for at in range(size):
        for i in range(rows.shape[1]):
            for k in range(0, count, 3):
                a = b = c = 0.0
                for j in range(p):
                    a += rows[at, i, j] * left[at, k, j]
                    b += rows[at, i, j] * left[at, k + 1, j]
                    c += rows[at, i, j] * left[at, k + 2, j]
                for j in range(p):
                    change = a * right[at, k, j] + b * right[at, k + 1, j] + c * right[at, k + 2, j]
                    images[at, i, j] = (images[at, i, j] if k else rows[at, i, j]) - change
