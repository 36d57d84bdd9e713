"""From the coordinates of a fitted pipeline's last step back to those of the data."""

from typing import Any, NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.returned import real_array
from simlab.users.objects import steps_of

# It allows the rounding of single precision.
_TOLERANCE = 1e-4
_REMEDY = "write a function that fits the pipeline and returns the estimate for the data as given"


class Coordinates(NamedTuple):
    """What a fitted object's last step saw.

    Attributes
    ----------
    rows
        The sample in the last step's coordinates.
    back
        The matrix that takes such a row, up to a shift, to the data's coordinates. It is None if
        the two are the same.
    """

    rows: Any
    back: Floats | None = None

    def invertible(self) -> Floats | None:
        """`back`, for estimates such as a precision or a density, which need every dimension."""
        if self.back is not None and np.linalg.matrix_rank(self.back) < max(self.back.shape):
            raise Unsupported(f"its pipeline changes the number of dimensions; {_REMEDY}")
        return self.back


def fit_in_coordinates(estimator: Any, sample: Any, *, spans: bool = False) -> Coordinates:
    """Fit the estimator, and undo each step before its last, which must be linear up to a shift.

    If only `spans` matter, a step may also rescale each row, as `Normalizer` does.
    """
    estimator.fit(sample)
    steps = [step for step in steps_of(estimator)[:-1] if hasattr(step, "transform")]
    if not steps:
        return Coordinates(sample)
    rows, back = np.nan_to_num(real_array(sample)), None
    for step in steps:
        images = _transformed(step, rows)
        linear = _linear_part(step, rows)
        if _agree((rows - rows[0]) @ linear, images - images[0]):
            undo = np.asarray(np.linalg.pinv(linear), dtype=float)
            back = undo if back is None else undo @ back
        elif not (spans and _rescales_rows(rows, images)):
            raise Unsupported(
                f"its pipeline's step {type(step).__name__} is not linear, so the last step's "
                f"estimate cannot be taken back to the data's coordinates; {_REMEDY}"
            )
        rows = images
    return Coordinates(rows, back)


def _transformed(step: Any, rows: Floats) -> Floats:
    names = getattr(step, "feature_names_in_", None)
    if names is None:
        return real_array(step.transform(rows.copy()))
    import pandas as pd

    return real_array(step.transform(pd.DataFrame(rows, columns=names, copy=True)))


def _linear_part(step: Any, rows: Floats) -> Floats:
    """The step's matrix if it is linear, from a move along each axis from the rows' mean."""
    moves = rows.std(axis=0)
    moves[moves == 0] = 1
    centre = rows.mean(axis=0)
    images = _transformed(step, np.vstack([centre, centre + np.diag(moves)]))
    return np.asarray((images[1:] - images[0]) / moves[:, None])


def _rescales_rows(rows: Floats, images: Floats) -> bool:
    if rows.shape != images.shape:
        return False
    squares = np.vecdot(rows, rows)
    factors = np.vecdot(rows, images) / np.where(squares > 0, squares, 1)
    return _agree(factors[:, None] * rows, images)


def _agree(predicted: Floats, found: Floats) -> bool:
    """Whether each column is as predicted. One that is nothing but rounding is let off."""
    sizes = np.abs(found).max(axis=0)
    return bool((np.abs(predicted - found) <= _TOLERANCE * sizes + 1e-12 * sizes.max()).all())
