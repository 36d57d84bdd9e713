"""Users' own words for what a table or a figure shows."""

import re
from collections.abc import Callable, Mapping

from simlab.base.errors import BadInput
from simlab.report.view.labels import axis_label, limit_label, short_names, symbol
from simlab.report.view.variants import BEST

Labels = Mapping[str, str]

# The names by which `curves` and `columns` know these, and the patterns that show them.
_SHOWN_AS = {"optimal": "optimal risk", "bound": r"lower bound|best (?:[a-z]+ )*?bound"}


def renamer(labels: Labels | None) -> Callable[[str], str]:
    """A function that replaces whole names in a text, whether given as typed or as shown.

    >>> rename = renamer({"pca": "PCA", "sigma": "noise", "mine:f": "Ours"})
    >>> rename("pca"), rename("shrunk_pca"), rename("f(k=2) at σ = 1")
    ('PCA', 'shrunk_pca', 'Ours(k=2) at noise = 1')
    """
    if not labels:
        return str
    if not isinstance(labels, Mapping):
        raise BadInput(f"labels={labels!r} is no mapping. Give one such as {{'pca': 'PCA'}}.")
    given = {str(getattr(key, "__name__", key)): str(text) for key, text in labels.items()}
    if numbers := [name for name in given if re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", name)]:
        raise BadInput(
            f"labels has the number {numbers[0]}, which any parameter might take. Label names only."
        )
    # Where one name begins another, the longer must be tried first.
    names = sorted(filter(None, given), key=len, reverse=True)
    groups = "|".join(f"({_spellings(name)})" for name in names)
    pattern = re.compile(rf"(?<![\w.])(?:{groups})(?!\w|\.\d)")
    return lambda text: pattern.sub(lambda found: given[names[(found.lastindex or 1) - 1]], text)


def _spellings(name: str) -> str:
    if name.endswith(BEST):  # It may be shown with its winning values.
        return rf"(?:{_spellings(name.removesuffix(BEST))}) \(best\b[^()]*\)"
    shown = {name, symbol(name), axis_label(name), limit_label(name), short_names([name])[name]}
    patterns = map(re.escape, sorted(shown, key=len, reverse=True))
    return _SHOWN_AS.get(name) or "|".join(patterns)
