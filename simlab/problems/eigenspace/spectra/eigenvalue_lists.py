"""Checking a list of eigenvalues, and telling its rounding noise from its small values."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput


def checked_eigenvalues(values: Floats, source: str, covariance: bool) -> tuple[Floats, list[str]]:
    """A decreasing list without its rounding noise, and notes on what was changed.

    Of a covariance matrix's eigenvalues, only the positive ones are returned.
    """
    if len(values) < 2 or (covariance and values.max() <= 0):
        raise BadInput(
            f"{source} has too few eigenvalues to leave a direction to estimate. Give at least "
            "two" + (", of which one is positive." if covariance else ".")
        )
    notes = []
    # A signal's eigenvalues may be negative or tiny, so clean them only if they are out of order.
    if covariance or (np.diff(values) > 0).any():
        values = _without_noise(values)
        if not covariance:
            notes.append(f"Eigenvalues in {source} that are rounding noise were set to zero.")
    require_decreasing(values, source)
    if covariance:
        if values[-1] < 0:
            raise BadInput(
                f"{source} has the negative eigenvalue {values[-1]:g}, which is too large to be "
                "rounding noise, and a covariance matrix has none. Correct or remove it."
            )
        values = values[values > 0]
    return values, notes


def require_decreasing(values: Floats, source: str) -> None:
    faulty = np.diff(values) > 0
    if faulty.any():
        at = int(faulty.argmax())
        raise BadInput(
            f"The eigenvalues in {source} are not in decreasing order: {values[at]:.12g} comes "
            f"before {values[at + 1]:.12g}, so it is unclear which ones lead. Sort them."
        )


def _without_noise(values: Floats) -> Floats:
    """Zero the rounding noise, if a zero or a negative value shows that there is some."""
    if not len(values) or values.min() > 0:
        return values
    size, top = -values.min(), values.max()
    noisy = np.abs(values) <= 10 * size
    # Single precision leaves errors near 1e-7 of the largest value. Treat errors that large as
    # noise only if at least two values are far above them.
    if size > 1e-12 * top and (size > 1e-6 * top or (values > 100 * size).sum() < 2):
        return values
    noisy[before_cliff(values) :] = True
    return np.where(noisy, 0, values)


def before_cliff(values: Floats) -> int:
    """How many values come before a sheer drop to the rounding error of the largest."""
    largest_after = np.maximum.accumulate(np.abs(values[::-1]))[::-1][1:]
    cliffs = (largest_after < 1e-4 * values[:-1]) & (largest_after < 1e-14 * values[0])
    cliffs &= values[:-1] > 1e-12 * values[0]
    return int(np.argmax(cliffs)) + 1 if cliffs.any() else len(values)
