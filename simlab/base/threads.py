"""Limiting BLAS and OpenMP to one thread. More threads change rounding and slow small matrices."""

import os
from typing import Any

_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)
ONE_THREAD = dict.fromkeys(_VARIABLES, "1")


def limit_new_libraries() -> None:
    """Limit the libraries that load later. This is never undone: use it only in our processes."""
    os.environ.update(ONE_THREAD)


def one_blas_thread() -> Any:
    """Limit the libraries that are loaded. As a context manager, it restores them at the end."""
    from threadpoolctl import threadpool_limits

    if any(os.environ.get(name) != "1" for name in _VARIABLES):
        import scipy.linalg  # noqa: F401 (its BLAS would otherwise load later, with all its threads)
    return threadpool_limits(1)
