"""Binary codes, which prune a hypercube of hypotheses to well-separated ones for Fano's method."""

import math
import numbers

import numpy as np
from numpy.typing import NDArray

from simlab.base.errors import BadInput

MAX_BITS = 2**28
_ATTEMPTS = 1000


def varshamov_gilbert(
    m: int, *, distance: int | None = None, count: int | None = None
) -> NDArray[np.int8]:
    """Construct `count` words in {0, 1}^m, any two of which differ in `distance` places or more.

    The defaults are those of Chandak's Lemma 3: at least 2^(m/8) words, at least m/8 apart. The
    same arguments give the same code, whose first word is zero.

    Notes
    -----
    Varshamov's greedy construction doubles a linear code by a word whose whole coset is far from
    zero. Every weight is checked, and the distances of a linear code are its weights.

    Examples
    --------
    >>> varshamov_gilbert(64).shape
    (256, 64)
    """
    _require_whole("m", m, MAX_BITS)
    distance = math.ceil(m / 8) if distance is None else distance
    _require_whole("distance", distance, m)
    count = 2 ** math.ceil(m / 8) if count is None else count
    _require_whole("count", count, math.inf)
    if count * m > MAX_BITS:
        raise BadInput(
            f"2^{math.log2(count):.0f} words of {m} bits exceed the limit of 2^28 bits. Ask for a "
            "smaller count, or use gilbert_log_count, which is all that Fano's bound needs."
        )

    rng = np.random.default_rng(m)
    words = np.zeros((1, math.ceil(m / 8)), dtype=np.uint8)
    while len(words) < count:
        for _ in range(_ATTEMPTS):
            coset = words ^ np.packbits(rng.integers(2, size=m))
            if np.bitwise_count(coset).sum(axis=1).min() >= distance:
                break
        else:
            raise BadInput(
                f"Found only {len(words)} of {count} words of {m} bits that are {distance} apart. "
                "Lower count or distance."
            )
        words = np.concatenate([words, coset])
    return np.unpackbits(words[:count], axis=1, count=m).view(np.int8)


def gilbert_log_count(m: int, distance: int) -> float:
    """A lower bound on log N, for the largest code in {0, 1}^m with that minimum distance.

    It is log(2^m / V), where V counts the words within `distance` − 1 of a given one.

    >>> round(math.exp(gilbert_log_count(7, distance=2)))
    16
    """
    _require_whole("m", m, 1e12)
    _require_whole("distance", distance, m)
    if 2 * (distance - 1) >= m:
        return math.log(2)  # A word and its complement.
    # Sum the binomial coefficients downwards. They shrink faster than a Gaussian of variance m/4.
    top = distance - 1
    radii = np.arange(top, max(top - 5 * math.isqrt(m) - 40, 0), -1)
    below = np.cumprod(radii / (m - radii + 1)).sum()
    largest = math.lgamma(m + 1) - math.lgamma(top + 1) - math.lgamma(m - top + 1)
    return m * math.log(2) - largest - math.log1p(below)


def _require_whole(name: str, value: int, maximum: float) -> None:
    if not isinstance(value, numbers.Integral) or not 1 <= value <= maximum:
        raise BadInput(f"{name} must be a whole number from 1 to {maximum:g}, got {value!r}.")
