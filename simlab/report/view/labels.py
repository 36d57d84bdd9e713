"""Names and parameters as they appear in figures and captions. All of it is plain text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from simlab.report.view.frames import Record, records, varying
from simlab.report.view.words import RAISED, is_blank, typeset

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
_AXES = {
    "df": "degrees of freedom",
    "observed": "fraction of entries observed",
    "support": "size of the support",
    "variances": "variances of the extra noise",
    "corrupt": "corruption",
    "snr_db": "SNR (dB)",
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
IF_UNBIASED = " (if unbiased)"
"""Ends the name of a curve that bounds unbiased estimators only."""
KNOWS = " The optimal risk is that of a rule that knows the eigenvalues."


def what_the_optimum_knows(cells: pd.DataFrame) -> str:
    """A sentence for a caption, where the cells have a spectrum."""
    return KNOWS if "spectrum" in cells and cells["spectrum"].notna().any() else ""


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
    formula = re.sub(r"\*\*(-?\d+)(?![\d.])", lambda power: power[1].translate(RAISED), formula)
    return re.sub(r" ?\* ?", "·", formula.replace("**", "^"))


def assignments(cell: Record, keys: Iterable[str]) -> str:
    """
    >>> assignments({"alpha": 0.5, "h": None, "loss": "hs"}, ["alpha", "h", "loss"])
    'α = 0.5, loss = hs'
    """
    return ", ".join(f"{symbol(k)} = {typeset(cell[k])}" for k in keys if not is_blank(cell[k]))


def title(cell: Record, keys: Sequence[str]) -> str:
    """As `assignments`, and with words for a parameter that the cell lacks.

    >>> title({"p": 8, "df": None, "k": None}, ["p", "df", "k"]), title({"k": None}, ["k"])
    ('p = 8, Gaussian rows', 'default k')
    """
    keys = [k for k in keys if not (k == "h" and "prior" in keys and is_blank(cell[k]))]
    parts = [assignments(cell, [key]) or unset_label(key) for key in keys]
    telling = [part for part in parts if not part.startswith("default ")]
    return ", ".join(dict.fromkeys(telling or parts[:1]))


def with_model(title: str, cells: pd.DataFrame, study: pd.DataFrame) -> str:
    """A panel's title, after the model if its figure shows one of the study's several."""
    if cells["model"].nunique() == 1 < study["model"].nunique():
        return str(cells["model"].iloc[0]) + (title and f", {title}")
    return title


def shared_settings(cells: pd.DataFrame) -> str:
    """What all these cells have in common."""
    shared = cells.columns.drop(varying(cells))
    return assignments(records(cells[:1])[0], shared) if len(cells) else ""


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
