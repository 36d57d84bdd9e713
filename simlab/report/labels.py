"""Names and parameters as they appear in figures and captions. All of it is plain text."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from simlab.report.words import is_blank, number

_GREEK = {
    "alpha": "α",
    "beta": "β",
    "gamma": "γ",
    "delta": "δ",
    "sigma": "σ",
    "pi": "π",
    "theta": "θ",
    **dict.fromkeys(("eps", "epsilon"), "ε"),
}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

_AXES = {
    "df": "degrees of freedom",
    "observed": "fraction of entries observed",
    "support": "size of the support",
    "variances": "variances of the extra noise",
    "corrupt": "corruption",
}
# What it means that a cell lacks a parameter which others have.
_UNSET = {
    "df": "Gaussian rows",
    "h": "Haar prior",
    "observed": "complete data",
    "variances": "no extra noise",
    "corrupt": "clean data",
    "support": "dense spikes",
    "mean": "known mean",
    "radius": "unbounded mean",
    **dict.fromkeys(("at", "theta"), "averaged over the prior"),
}
# By the cell's target, or else its loss, or else its model.
_LOSSES = {
    "matrix": "squared Frobenius error, matrix",
    "inverse": "squared Frobenius error, inverse",
    "hs": "squared Hilbert–Schmidt error",
    "operator": "squared operator-norm error",
    "excess": "excess reconstruction error",
    "sin_theta": "Frobenius norm of sin Θ",
    "sin_theta_operator": "operator norm of sin Θ",
    "absolute": "absolute error",
    "pointwise": "squared error at a point",
    "l2": "squared L² error",
    "empirical": "squared error at the design",
    "sup": "squared sup-norm error",
    **dict.fromkeys(("squared", "gaussian_mean", "conjugate", "functional"), "squared error"),
}
_LIMITS = {
    "asymptotic": "limit as the noise vanishes",
    "large_p": "large-p limit of the optimum",
    "large_p_pca": "large-p limit of PCA",
    "local_limit": "local minimax limit",
}


def axis_label(name: str) -> str:
    return _AXES.get(name) or symbol(name)


def unset_label(name: str) -> str:
    return _UNSET.get(name, f"default {symbol(name)}")


def limit_label(name: str) -> str:
    return _LIMITS.get(name, f"{name.replace('_', ' ')} (a limit, no bound)")


def loss_label(cells: pd.DataFrame) -> str:
    """The loss in words, if these cells share one.

    >>> loss_label(pd.DataFrame({"model": ["pca"], "target": ["leading"], "loss": ["sin_theta"]}))
    'Frobenius norm of sin Θ'
    """
    names = set()
    for cell in cells.reindex(columns=["target", "loss", "model"]).drop_duplicates().itertuples():
        if not is_blank(cell.loss) and cell.loss not in _LOSSES:
            names.add(f"loss {cell.loss}")
        else:
            names.add(next((_LOSSES[key] for key in cell[1:] if key in _LOSSES), ""))
    return names.pop() if len(names) == 1 else ""


def symbol(formula: str) -> str:
    """A parameter's name, or a formula in such names.

    >>> symbol("p * sigma**2 / height")
    'p·σ² / height'
    """
    formula = re.sub(r"\w+", lambda word: _GREEK.get(word[0], word[0]), formula)
    formula = re.sub(r"\*\*(-?\d+)(?![\d.])", lambda power: power[1].translate(_RAISED), formula)
    return re.sub(r" ?\* ?", "·", formula.replace("**", "^"))


def typeset(value: Any) -> str:
    """
    >>> [typeset(value) for value in (0.05, 25000, 1e4, 2.5e-7, -1, float("inf"), "1e+06")]
    ['0.05', '25000', '10⁴', '2.5×10⁻⁷', '−1', '∞', '1e+06']
    """
    text = number(value)
    if isinstance(value, str) or not re.fullmatch(r"-?([\d.e+-]+|inf)", text):
        return text
    if "e" in text or re.fullmatch(r"10000|\d{1,2}0{5,}", text):
        text = as_power(float(text))
    return text.replace("inf", "∞").replace("-", "−")


def rounded(value: Any) -> str:
    return typeset(float(f"{value:.3g}"))


def as_power(value: float) -> str:
    """
    >>> as_power(0.01), as_power(3e5), as_power(10)
    ('10⁻²', '3×10⁵', '10')
    """
    mantissa, _, exponent = f"{value:.14e}".partition("e")
    if int(exponent) in (0, 1):
        return f"{value:g}"
    factor = f"{float(mantissa):.15g}×".removeprefix("1×")
    return f"{factor}10{str(int(exponent)).translate(_RAISED)}"


def with_powers(text: str) -> str:
    """
    >>> with_powers("3.300e-09 ± 2.1e-11")
    '3.300×10⁻⁹ ± 2.1×10⁻¹¹'
    """
    return re.sub(r"e([+-]\d+)", lambda e: f"×10{str(int(e[1])).translate(_RAISED)}", text)


def assignments(row: Mapping[Any, Any], keys: Iterable[str]) -> str:
    """
    >>> assignments({"alpha": 0.5, "h": None, "loss": "hs"}, ["alpha", "h", "loss"])
    'α = 0.5, loss = hs'
    """
    return ", ".join(f"{symbol(k)} = {typeset(row[k])}" for k in keys if not is_blank(row[k]))


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """As `to_dict("records")`, which is several times slower on a small table."""
    names = list(frame.columns)
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object).tolist()]


def varying(cells: pd.DataFrame) -> list[str]:
    return [name for name in cells.columns if cells[name].nunique(dropna=False) > 1]


def shared_settings(cells: pd.DataFrame) -> str:
    """What all these cells have in common."""
    differing = varying(cells)
    shared = [name for name in cells.columns if name not in differing]
    return assignments(records(cells[:1])[0], shared) if len(cells) else ""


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


def short_names(names: Iterable[str]) -> dict[str, str]:
    """`module:callable` without its module, unless two names would then be the same.

    >>> short_names(["mine:f(k=1)", "a:g", "b:g"])
    {'mine:f(k=1)': 'f(k=1)', 'a:g': 'a:g', 'b:g': 'b:g'}
    """
    short = {name: re.sub(r"^[\w.]+:(?=\w)", "", name) for name in names}
    uses = Counter(short.values())
    return {name: brief if uses[brief] == 1 else name for name, brief in short.items()}


def shortened(names: "pd.Series[str]") -> "pd.Series[str]":
    return names.map(short_names(names.unique())).astype(names.dtype)
