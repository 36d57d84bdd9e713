"""Numbers and lists as text, for the terminal and the page alike."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: Any) -> str:
    """A parameter or a bound, briefly.

    >>> number(1000.0), number(0.123456), number(1e14), number(math.nan)
    ('1000', '0.1235', '1e+14', '')
    """
    if is_blank(value):
        return ""
    if isinstance(value, str | bool) or not hasattr(value, "__float__"):
        return str(value)
    if not float(value).is_integer() or abs(value) >= 1e15:
        return f"{value:.4g}"
    whole = str(int(value))
    return whole if abs(value) < 1e7 else min(whole, _scientific(value), key=len)


def typeset(value: Any) -> str:
    """As `number`, with real powers and signs.

    >>> [typeset(value) for value in (0.05, 25000, 1e4, 2.5e-7, -1, float("inf"), "1e+06")]
    ['0.05', '25000', '10⁴', '2.5×10⁻⁷', '−1', '∞', '1e+06']
    """
    text = number(value)
    if isinstance(value, str | bool) or not text:
        return text
    if "e" in text or re.fullmatch(r"10000|\d{1,2}0{5,}", text):
        text = as_power(float(text))
    return text.replace("inf", "∞").replace("-", "−")


def rounded(value: Any) -> str:
    return typeset(float(f"{value:.3g}"))


def as_power(value: float) -> str:
    """
    >>> as_power(0.01), as_power(3e5), as_power(0)
    ('10⁻²', '3×10⁵', '0')
    """
    return with_powers(_scientific(value)).removeprefix("1×") if value else "0"


def with_powers(text: str) -> str:
    """
    >>> with_powers("3.300e-09 ± 2.1e-11")
    '3.300×10⁻⁹ ± 2.1×10⁻¹¹'
    """
    return re.sub(r"e([+-]\d+)", lambda e: f"×10{str(int(e[1])).translate(RAISED)}", text)


def with_error(value: float, se: float) -> str:
    """As many digits as the error allows, up to five. A smaller error is rounded up.

    >>> with_error(0.70441, 0.00071), with_error(3.3e-9, 2.1e-11), with_error(0.25, 0)
    ('0.70441 ± 0.00071', '3.300e-09 ± 2.1e-11', '0.25')
    >>> with_error(0.999999972, 2.8e-8)
    '1.0000 ± 0.0001'
    """
    if not is_uncertain(value, se):
        return number(value)
    mantissa, error, power = _digits(value, se, error_digits=2, most=5)
    if not power:
        return f"{mantissa} ± {error}"
    return f"{mantissa}e{power:+03d} ± {float(error) * 10.0**power:.1e}"


def bracketed(value: float, se: float) -> str:
    """As papers print it: up to four digits, and the error in brackets.

    >>> bracketed(0.70441, 0.0071), bracketed(3.3e-9, 2.1e-11), bracketed(1520, 310)
    ('0.704 (0.007)', '3.30 (0.02)e-09', '1520 (310)')
    """
    if not is_uncertain(value, se):
        return number(value)
    mantissa, error, power = _digits(value, se, *_in_a_paper(se))
    return f"{mantissa} ({error})" + (f"e{power:+03d}" if power else "")


def describe(row: Mapping[str, Any], keys: Iterable[str]) -> str:
    """
    >>> describe({"n": 100, "h": math.nan, "loss": "hs"}, ["n", "h", "loss"])
    'n=100 loss=hs'
    """
    return " ".join(f"{key}={number(row[key])}" for key in keys if not is_blank(row[key]))


def in_words(items: Sequence[str], most: int = 6, last: str = "and") -> str:
    """
    >>> in_words(["a"]), in_words(["a", "b", "c"]), in_words(["a", "b", "c", "d"], most=3)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_blank(value: Any) -> bool:
    return value is None or str(value) in ("", "nan", "<NA>")


def is_uncertain(value: float, se: float) -> bool:
    return not is_blank(value) and 1e-12 * abs(value) < se < math.inf


def leading_place(value: float, digits: int = 4) -> int:
    """The power of ten of the first digit, once the value is rounded to so many."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def last_place(value: float, se: float) -> int:
    """The power of ten of the last digit that a paper prints."""
    return _last_place(value, se, *_in_a_paper(se))


def _in_a_paper(se: float) -> tuple[int, int]:
    """The digits of the error, which has two if it begins with 1, and the most of the value."""
    return 1 + f"{se:e}".startswith("1"), 4


def _last_place(value: float, se: float, error_digits: int, most: int) -> int:
    leading = leading_place(max(abs(value), se), most)
    return max(math.floor(math.log10(se)) + 1 - error_digits, leading + 1 - most)


def _digits(value: float, se: float, error_digits: int, most: int) -> tuple[str, str, int]:
    """The value and its error to the same decimal place, and the power of ten that they share."""
    leading = leading_place(max(abs(value), se), most)
    last = _last_place(value, se, error_digits, most)
    if se < 10.0 ** (last + error_digits - 1):
        se = math.ceil(se / 10.0**last) * 10.0**last
    power = 0 if -4 <= leading < 5 else leading
    shown = (each / 10.0**power for each in (value, se))
    mantissa, error = (f"{each:.{max(power - last, 0)}f}" for each in shown)
    return mantissa, error, power


def _scientific(value: float) -> str:
    return np.format_float_scientific(float(value), trim="-")
