"""The sample size at which a decreasing, noisily measured curve falls to a level."""

import functools
import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from simlab.base.errors import BadInput
from simlab.base.limits import MAX_N

_Z = 1.96
_COARSE_RTOL = 0.05
_NEAR = 1.12
_REFINEMENTS = 6


class SampleSize(NamedTuple):
    """A number of rows, with the ends of its range. Each is whole, or infinite.

    Attributes
    ----------
    n
        The best estimate. It is infinite if a pilot suggests a tie, or is not stationary.
    low, high
        From a spectrum, the simulation's 95% interval. From a pilot, a range that covers the
        true size in the share `confidence` of pilots. To be safe, plan for `high`.

    Examples
    --------
    >>> n, low, high = SampleSize(120, 60, math.inf)
    >>> low <= n <= high
    True
    """

    n: float
    low: float
    high: float


class CurvePoint(NamedTuple):
    value: float
    se: float


def first_success(succeeds: Callable[[int], bool]) -> int:
    """An n that succeeds while n − 1 fails, by bisection: to within 0.1% from below."""
    failing, n = 0, 1
    while not succeeds(n):
        failing, n = n, _within_limit(8 * n)
    while n - failing > max(1, failing // 1000):
        middle = max(math.isqrt(failing * n), failing + 1)
        failing, n = (failing, middle) if succeeds(middle) else (middle, n)
    return failing + 1


def crossing(
    measure: Callable[[int, float], CurvePoint], level: float, start: int, rtol: float
) -> SampleSize:
    """The least n with a value at most `level`, and its 95% interval.

    `measure(n, rtol)` gives a positive value to that relative error. Precise measurements are
    spread until they lie clearly on both sides of the level, and interpolated on log scales.
    """
    centre = _locate(lambda n: measure(n, max(rtol, _COARSE_RTOL)).value / level, start)
    points: set[int] = set()

    @functools.cache
    def excess(n: int) -> CurvePoint:
        points.add(n)
        value, se = measure(n, rtol)
        return CurvePoint(math.log(value / level), se / value)

    spread = max(_NEAR, 1 + 4 * rtol)
    low, step = max(math.floor(centre / spread), 1), spread
    while excess(low).value <= _Z * excess(low).se and low > 1:
        low, step = max(math.floor(low / step), 1), step**1.5
    high, step = _within_limit(math.ceil(centre * spread)), spread
    while excess(high).value >= -_Z * excess(high).se:
        high, step = _within_limit(math.ceil(high * step)), step**1.5
    # A wide bracket may be curved, so halve its widest gap a few times.
    for _ in range(_REFINEMENTS):
        gaps = pairwise(sorted(n for n in points if low <= n <= high))
        first, last = max(gaps, key=lambda gap: gap[1] / gap[0], default=(1, 1))
        if last <= first * spread**2 + 3:
            break
        middle = max(math.isqrt(first * last), first + 1)
        value, se = excess(middle)
        low = middle if value > _Z * se else low
        high = middle if value < -_Z * se else high

    after = min(n for n in points if excess(n).value <= 0)
    if after == 1:
        return SampleSize(1, 1, min(n for n in points if excess(n).value < -_Z * excess(n).se))
    before = max(n for n in points if n < after)
    left, right = excess(before), excess(after)
    share = left.value / (left.value - right.value)
    root = before * (after / before) ** share
    slope = (excess(low).value - excess(high).value) / math.log(high / low)
    margin = math.exp(min(_Z * math.hypot((1 - share) * left.se, share * right.se) / slope, 50))
    ends = max(root / margin, low), min(root * margin, high)
    return SampleSize(math.ceil(root), math.ceil(ends[0]), math.ceil(ends[1]))


def _locate(ratio: Callable[[int], float], n: int) -> float:
    """Roughly where a ratio that falls about as 1/n is 1."""
    failing, passing, boldness = 0, math.inf, 1.0
    while True:
        found = ratio(n)
        failing, passing = (n, passing) if found > 1 else (failing, n)
        if passing <= max(failing + 1, failing * _NEAR):
            return math.sqrt(max(failing, 1) * passing)
        if 1 / _NEAR < found < _NEAR and boldness < 4:
            return n * found
        # Where the curve is flat, steps that assume 1/n fall short, so they grow.
        guess = n * math.exp(min(max(boldness * math.log(found), -10), 10))
        if failing and math.isfinite(passing) and not failing * 1.03 < guess < passing / 1.03:
            guess = math.sqrt(failing * passing)
        boldness *= 1 if failing and math.isfinite(passing) else 1.5
        n = _within_limit(int(min(max(round(guess), failing + 1), passing - 1)))


def _within_limit(n: int) -> int:
    if n > MAX_N:
        raise BadInput(
            f"The goal needs more than about {MAX_N:.0e} rows. Loosen it, or choose a target "
            "with a wider gap."
        )
    return n
