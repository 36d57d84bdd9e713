"""The digits of a paper's table, which are the same along a row so that it can be compared."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from simlab.report.view.words import bracketed, is_blank, is_uncertain, last_place, leading_place

# An entry that would need more digits than this to match its row keeps its own. It may have
# more where a user has asked for them.
_MOST_DIGITS, _MOST_ASKED_FOR = 8, 15
_SURE_DIGITS = 6


@dataclass(frozen=True)
class RowDigits:
    """Writes numbers down to the place 10^`last`, as multiples of 10^`power`.

    >>> write = RowDigits.of([(0.0267, 0.0003), (0.41, 0.02)])
    >>> write(0.41, 0.02), write(0.25, 0), write.lower_bound(0.02619)
    ('0.4100 (0.0200)', '0.2500', '0.0261')
    """

    last: int
    power: int
    most: int = _MOST_DIGITS

    @classmethod
    def of(cls, means: Iterable[tuple[float, float]], decimals: int | None = None) -> "RowDigits":
        """For a row's values with their errors: as the most precise needs, or else `decimals`."""
        known = [(value, se) for value, se in means if math.isfinite(value) and value]
        if not known:
            return cls(-3 if decimals is None else -decimals, 0)
        least = min(leading_place(value) for value, _ in known)
        places = [last_place(value, se) for value, se in known if is_uncertain(value, se)]
        # A power of ten is also what keeps fixed decimals from showing a small risk as zero.
        power = 0 if (-4 if decimals is None else -decimals) <= least < 5 else least
        if decimals is None:
            return cls(min(places, default=least - 3), power)
        return cls(power - decimals, power, _MOST_ASKED_FOR)

    def __call__(self, value: float, se: float) -> str:
        if not self._suits(value):
            return bracketed(value, se)
        error = f" ({self._text(max(se, 10.0**self.last))})" if is_uncertain(value, se) else ""
        return self._text(value) + error + self._exponent

    def lower_bound(self, value: float) -> str:
        """Rounded down, so that what is printed holds too."""
        if is_blank(value) or not math.isfinite(value):
            return bracketed(value, 0)
        # A bound of 0.01 less its rounding error is 0.01, unless so many digits are shown.
        if value and leading_place(value) - self.last < _SURE_DIGITS - 1:
            value = float(f"{value:.{_SURE_DIGITS}g}")
        digits = self if self._suits(value) else self.of([(value, 0)])
        # Rounding down to one digit can halve a bound, so it gets two unless a user set them.
        place = Decimal(f"{value:.15g}").adjusted() - (self.most == _MOST_DIGITS)
        if value and place < self.last:
            digits = RowDigits(place, self.power if place - self.power >= -4 else place)
        return digits._text(value, ROUND_FLOOR) + digits._exponent

    def _suits(self, value: float) -> bool:
        if is_blank(value) or not math.isfinite(value):
            return False
        return not value or 0 <= leading_place(value) - self.last < self.most

    def _text(self, value: float, rounding: str = ROUND_HALF_EVEN) -> str:
        rounded = Decimal(f"{value:.15g}").quantize(Decimal(1).scaleb(self.last), rounding)
        return f"{rounded.scaleb(-self.power):f}"

    @property
    def _exponent(self) -> str:
        return f"e{self.power:+03d}" if self.power else ""
