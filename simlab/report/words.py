"""Numbers and answers in words, for the terminal and the page alike."""

import math
from collections.abc import Iterable, Mapping
from typing import Any


def number(value: Any) -> str:
    """A parameter or a bound, briefly.

    >>> number(1000.0), number(0.123456), number(1e14), number(math.nan)
    ('1000', '0.1235', '1e+14', '')
    """
    if is_blank(value):
        return ""
    if isinstance(value, str | bool) or not hasattr(value, "__float__"):
        return str(value)
    if float(value).is_integer() and abs(value) < 1e15:
        return min(str(int(value)), f"{value:.15g}" if abs(value) < 1e7 else _short(value), key=len)
    return f"{value:.4g}"


def with_error(value: float, se: float) -> str:
    """As many digits as the error allows.

    >>> with_error(0.70441, 0.00071), with_error(3.3e-9, 2.1e-11), with_error(0.25, 0)
    ('0.70441 ± 0.00071', '3.300e-09 ± 2.1e-11', '0.25')
    """
    if is_blank(value) or not se > 1e-12 * abs(value):
        return number(value)
    decimals = 1 - math.floor(math.log10(se))
    if 0 <= decimals <= 7:
        return f"{value:.{decimals}f} ± {se:.{decimals}f}"
    digits = max(decimals + math.floor(math.log10(abs(value) or se)), 0)
    return f"{value:.{digits}e} ± {se:.1e}"


def describe(row: Mapping[str, Any], keys: Iterable[str]) -> str:
    """
    >>> describe({"n": 100, "h": math.nan, "loss": "hs"}, ["n", "h", "loss"])
    'n=100 loss=hs'
    """
    return " ".join(f"{key}={number(row[key])}" for key in keys if not is_blank(row[key]))


def is_blank(value: Any) -> bool:
    return value is None or str(value) in ("", "nan", "<NA>")


def claim_sentence(claim: Mapping[str, Any]) -> str:
    """A row of the `claims` table."""
    name, cells = claim["bound"], claim["cells"]
    if not cells:
        return f"{name} was not judged: no risk here is one that it bounds."
    if claim["violated"]:
        outcome = f"is refuted in {claim['violated']} of {cells} cells"
    elif claim["inconclusive"]:
        outcome = f"is undecided in {claim['inconclusive']} of {cells} cells"
        outcome += " (a refutation needs a bounded loss, and may need more replicates)"
    elif claim["with_optimal"] < cells:
        outcome = f"is not refuted in {cells} cells, but some lack the optimal risk"
    else:
        outcome = f"holds in all {cells} cells"
    if is_blank(claim["constant"]):
        return f"{name} {outcome}."
    limit = "" if claim["with_optimal"] == cells else "at most "
    constant = with_error(claim["constant"], claim["constant_se"])
    return f"{name} {outcome}. The largest constant for which it holds is {limit}{constant}."


def _short(value: float) -> str:
    mantissa, exponent = f"{value:.14e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{exponent}"
