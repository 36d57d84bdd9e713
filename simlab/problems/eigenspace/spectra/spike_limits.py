"""One singular value s in a large p×q matrix of unit noise (Benaych-Georges and Nadakuditi).

Past s⁴ = pq, it shows as the singular value y, where y² = (s² + p)(s² + q)/s².
"""

import numpy as np

from simlab.base.arrays import Floats


def missed(strengths: Floats, p: int, q: int) -> Floats:
    """1 − c², where c is the limiting overlap of its left vector with the observed one.

    >>> missed(np.array([5.0, 20.0]), 100, 400).tolist()
    [1.0, 0.4]
    """
    squares = np.maximum(strengths**2, 1e-100)
    return np.asarray(np.minimum(p * (1 + q / squares) / (squares + p), 1))


def strengths(observed: Floats, p: int, q: int) -> Floats:
    """s from y, and 0 within the noise's own singular values.

    >>> strengths(np.array([29.0, 1000**0.5]), 100, 400).round(9).tolist()
    [0.0, 20.0]
    """
    excess, edge = observed**2 - p - q, 2 * np.sqrt(float(p * q))
    roots = np.sqrt(((excess - edge) * (excess + edge)).clip(0))
    return np.sqrt(np.where(excess > edge, (excess + roots) / 2, 0))
