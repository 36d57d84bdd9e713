"""Finding a covariance or correlation matrix in a table."""

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.files.tabular import Table

# Papers print up to this many columns or rows beside a matrix, such as means and deviations.
_MARGIN = 3


def as_matrix(table: Table) -> Floats | None:
    """The symmetric matrix that a table holds, whole or as one triangle, or else None."""
    values, size = table.values, min(table.values.shape)
    margin = max(values.shape) - size
    if not margin and len(set(table.names)) == size and set(table.labels) == set(table.names):
        values = values[[table.labels.index(name) for name in table.names]]
    if margin and (margin > _MARGIN or size < 3 or not (np.abs(values - values.round()) > 0).any()):
        return None
    for square in (values[:size, :size], values[-size:, -size:]) if size > 1 else ():
        if (matrix := _symmetric(square, table.source)) is not None:
            return matrix
    return None


def _symmetric(square: Floats, source: str) -> Floats | None:
    off_diagonal, diagonal = np.tri(len(square), k=-1, dtype=bool), np.diag(square)
    lower, upper = square[off_diagonal], square.T[off_diagonal]
    for side, other in ((lower, upper), (upper, lower)):
        if len(square) > 2 and not side.any() and (np.abs(other) > 0).mean() > 0.5:
            if (diagonal != 1).any():
                raise BadInput(
                    f"{source} is a triangle beside zeros: half of a covariance matrix, or a "
                    "factor of one. Give the whole matrix, or empty cells in place of the zeros."
                )
            side[:] = np.nan
    lower, upper = np.where(np.isnan(lower), upper, lower), np.where(np.isnan(upper), lower, upper)
    matrix = square.copy()
    matrix[off_diagonal] = matrix.T[off_diagonal] = lower
    if not np.abs(lower - upper).max() <= 1e-6 * np.abs(np.nan_to_num(matrix)).max():
        return None
    if np.isnan(diagonal).any() and len(square) > 2:
        raise BadInput(f"{source} is a symmetric matrix with gaps on its diagonal. Fill them in.")
    return None if np.isnan(diagonal).any() else matrix
