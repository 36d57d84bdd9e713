"""Spectra that experiments sweep over p."""

import numpy as np

from simlab.base.arrays import Floats


def three_levels(p: int) -> Floats:
    """Two fifths at 10, two fifths at 3 and the rest at 1.

    >>> three_levels(5).tolist()
    [10.0, 10.0, 3.0, 3.0, 1.0]
    """
    share = 2 * p // 5
    return np.repeat([10.0, 3.0, 1.0], [share, share, p - 2 * share])
