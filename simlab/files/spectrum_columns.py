"""Which column of a table is the spectrum, and what it holds.

The numbers decide where they can, in any language, and a few words of the header decide the rest.
What neither settles is a question for the user.
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, unknown
from simlab.files.tabular import Table, some

# Of columns that agree, the one that comes first here is the most exact.
HOLDS = ("eigenvalues", "roots", "shares", "cumulative")
# The first pattern that a header matches counts. "Variances" may be eigenvalues or their shares.
_WORDS = {
    "": r"\blog|\bln\b|sqrt|squared|root|[√²^]",  # A function of the values is not understood.
    "cumulative": r"\bcum",
    "shares": r"%|share|\bprop|\bratio|perc|\bpct|\bfrac|\bp[ve][ve]\b",
    "roots": r"deviation|\bs(t|td)? ?d(ev)?s?\b|singular",
    "eigenvalues": r"\beig(?!enf)|eigenv|lambda|λ|ss loadings",
    "variances": r"\bvar(iance)?s?\b|^total$",
}
_NO_HEADER = re.compile(r"(column|row) \d+")
# Columns agree if they differ by less than this share of the largest value, as rounding may.
_AGREEMENT = 0.03


class SpectrumColumn(NamedTuple):
    """`holds` is one of `HOLDS`, or "variances", or empty if unknown.

    `in_percent` says that the header speaks of percentages, and the cells have no percent signs.
    """

    name: str
    values: Floats
    holds: str
    in_percent: bool

    def eigenvalues(self) -> Floats:
        """In decreasing order, unless the file has them in none."""
        if self.holds == "cumulative":
            return np.sort(_steps(np.sort(self.values)))[::-1]
        values = self.values[::-1] if self.values[0] < self.values[-1] else self.values
        return values * np.abs(values) if self.holds == "roots" else values

    def follows_from(self, eigenvalues: Floats) -> bool:
        """Whether it is a multiple of them, their roots, their running sum or their differences."""
        own, sums = np.sort(self.values), eigenvalues.cumsum()
        forms = [eigenvalues, np.sqrt(np.abs(eigenvalues)), sums]
        pairs = [(own, np.sort(form)) for form in forms if len(form) == len(own)]
        if len(own) == len(eigenvalues) > 2:
            pairs.append((self.values[:-1], -np.diff(eigenvalues)))
        return any(_is_multiple(*pair) for pair in pairs)

    def rescales(self, other: "SpectrumColumn") -> bool:
        """Whether it restates eigenvalues in other units under a vague header, as shares do."""
        if self.holds not in ("", "variances") or other.holds not in ("eigenvalues", "roots"):
            return False
        if "singular" in other.name.lower():
            return False  # The eigenvalues themselves are a multiple of their squares.
        own, eigenvalues = np.sort(self.values), np.sort(other.eigenvalues())
        return _is_multiple(own, eigenvalues) and not np.isclose(own[-1], eigenvalues[-1], 0.01, 0)

    def share_listed(self, variance: float) -> float | None:
        """The share of the total that these shares make up, or None. Nearly 1 is rounded to 1."""
        are_steps = self.holds == "shares"
        listed = math.fsum(self.values) if are_steps else float(self.values.max())
        slack = last_digit(self.values) * (math.sqrt(len(self.values)) if are_steps else 0.5)
        whole = 100 if listed > 1.02 or (self.in_percent and listed < 0.98) else 1
        if abs(listed - whole) <= min(max(slack, 1e-5 * whole), 0.02 * whole):
            return 1.0
        # "Cumulative" may also be the running sum of the eigenvalues themselves.
        says_share = are_steps or _said_by(self.name.lower().replace("cum", "")) == "shares"
        running_sum = not says_share and listed > 1 and math.isclose(listed, variance, rel_tol=1e-3)
        return listed / whole if 0 < listed < whole and not running_sum else None


def spectrum_columns(
    table: Table, name: str | None, holds: str | None, covariance: bool
) -> list[SpectrumColumn]:
    """The column that gives the spectrum, and then the others that agree with it.

    `name` and `holds` are the user's word. A signal, which is no `covariance`, has no shares.
    """
    if _lies_in_rows(table, name):
        table = table.transposed()
    _require_components(table)
    if name is not None and name not in table.names:
        raise unknown(f"column of numbers in {table.source}", name, table.names[:30])
    columns = [_column(table, at, covariance) for at in range(len(table.names))]
    candidates = [each for each in columns if each.name == name] or columns
    preferred = (holds, "eigenvalues", "variances", *HOLDS[1:], "")
    chosen = min(candidates, key=lambda each: preferred.index(each.holds))
    table.only(np.array([each is chosen for each in columns])).complete()
    # Beside a whole column, one with gaps holds differences or the retained components.
    others = [each for each in columns if each is not chosen and not np.isnan(each.values).any()]
    if others and name is None and (not chosen.holds or holds not in (None, chosen.holds)):
        raise _which_column(table, candidates)

    if holds is None:
        _require_clear(table, chosen, covariance)
    chosen = chosen._replace(holds=holds or chosen.holds)
    if chosen.holds == "cumulative" and not _has_falling_steps(np.sort(chosen.values)):
        raise BadInput(
            f"The steps between the cumulative values in {table.source} ({chosen.name}) do not "
            "fall, as eigenvalues would. Correct the values, or set spectrum.holds."
        )
    agreeing, rivals = [chosen], []
    for each in others:
        if each.follows_from(chosen.eigenvalues()):
            agreeing.append(each._replace(holds="shares") if each.rescales(chosen) else each)
        elif each.holds or _is_ordered(each.values) or not (each.values % 1).any():
            rivals.append(each)  # Whole numbers may say how often each value is repeated.
    if rivals and name is None:
        raise _which_column(table, [chosen, *rivals])
    return agreeing


def last_digit(values: Floats) -> float:
    """The place of the last decimal that was saved, down to single precision."""
    return next((10.0**-k for k in range(7) if np.array_equal(values, values.round(k))), 1e-7)


def _said_by(header: str) -> str:
    words = re.sub(r"[_.]|(?<=[a-z])(?=[A-Z])", " ", header).lower().strip()
    return next((holds for holds, pattern in _WORDS.items() if re.search(pattern, words)), "")


def _stems(names: Sequence[str]) -> set[str]:
    """The names without their numbers: PC1, PC2, … have one stem."""
    return {re.sub(r"[\d\W_]", "", name).lower() for name in names}


def _lies_in_rows(table: Table, name: str | None) -> bool:
    """Whether each component has a column, as in R's summary."""
    if len(table.values) == 1 or name in (*table.names, *table.labels):
        return len(table.values) == 1 or name not in table.names
    if len(_stems(table.names)) == 1 < len(_stems(table.labels)):
        return len(table.names) >= len(table.labels)
    # "Variance 1", "Variance 2", … name components, so the labels must say different things.
    return 2 * len(set(map(_said_by, table.labels)) - {""}) >= len(table.labels) > 0


def _require_components(table: Table) -> None:
    """Refuse an end row whose label is unlike the others', as that of a total or the rest is."""
    labels = table.labels
    if len(labels) > 3 and len(stem := _stems(labels[1:-1])) == 1:
        could_be_total = (table.values[0] >= 0.98 * table.values[1:].sum(axis=0)).any()
        for row in (0, -1) if could_be_total else (-1,):
            if _stems([labels[row]]) != stem:
                raise BadInput(
                    f"{table.source}, {table.place(row)}: {labels[row]!r} seems to be a total or "
                    f"a remainder, and no component like {labels[1]!r}. Leave it out with "
                    "spectrum.rows, or label it as the others are."
                )


def _column(table: Table, at: int, covariance: bool) -> SpectrumColumn:
    name, values = table.names[at], table.values[:, at]
    holds = _said_by(name)
    if "singular" in name.lower() and not covariance:
        holds = "eigenvalues"  # A signal's singular values are its spectrum.
    if name in table.percent and holds != "cumulative":
        holds = "shares"  # The reader has made fractions of them.
    elif _NO_HEADER.fullmatch(name) and len(table.names) == 1:
        # A file's name is weak evidence. Roots change a plan most, so they are asked about.
        named = _said_by(Path(table.source).stem) if covariance else ""
        holds = {"shares": "shares", "roots": ""}.get(named, "variances")
    rising = covariance and holds != "eigenvalues" and _could_be_cumulative(values)
    beside_others, to_whole = len(table.names) > 1, len(values) > 2 and _is_whole(values[-1])
    if rising and _has_falling_steps(values) and (to_whole or beside_others):
        holds = "cumulative"
    elif covariance and not holds and _is_whole(values.sum()):
        holds = "shares"
    in_percent = name not in table.percent and bool(re.search("%|perc|pct", name.lower()))
    return SpectrumColumn(name, values, holds, in_percent)


def _require_clear(table: Table, column: SpectrumColumn, covariance: bool) -> None:
    where = f"The values in {table.source} ({column.name})"
    rising = covariance and column.holds != "cumulative" and _could_be_cumulative(column.values)
    if rising and (_is_whole(column.values[-1]) or column.holds not in ("eigenvalues", "roots")):
        raise BadInput(
            f"{where} may be cumulative shares, or eigenvalues in increasing order. Set "
            "spectrum.holds=cumulative or spectrum.holds=eigenvalues."
        )
    if not column.holds and not _is_ordered(column.values):
        directions = np.sign(np.diff(column.values))
        turn = np.argmax(directions == -directions[directions != 0][0]) + 1
        raise BadInput(
            f"{where} are not in order at {table.place(int(turn))}, as a spectrum's would be. Set "
            "spectrum.rows to the lines that hold it. For observations, use simlab-plan data=FILE."
        )
    if not column.holds:
        raise BadInput(
            f"{where} may be eigenvalues, or their roots, as standard deviations and singular "
            f"values are. Set spectrum.holds to one of {', '.join(HOLDS)}."
        )


def _which_column(table: Table, columns: list[SpectrumColumn]) -> BadInput:
    return BadInput(
        f"{table.source} is no symmetric matrix, and has several columns that could be the "
        f"spectrum: {some([each.name for each in columns])}. Set spectrum.column to the one that "
        "is, and spectrum.holds to what it holds. It needs a line for each repeat of a value. For "
        "observations, use simlab-plan data=FILE."
    )


def _steps(cumulative: Floats) -> Floats:
    return np.diff(cumulative[cumulative > 0], prepend=0).round(14)


def _could_be_cumulative(values: Floats) -> bool:
    """Running sums of falling shares rise to 100 at most, and bulge above a straight line.

    That survives rounding, and eigenvalues in increasing order nearly always sag below the line.
    """
    values = values[1:] if values[0] == 0 else values
    if len(values) < 2 or not 0 < values[0] < values[-1] < 100.5 or np.diff(values).min() < 0:
        return False
    line = values[-1] * np.arange(1, len(values) + 1) / len(values)
    return bool(values[0] > 1.02 * line[0] and (values >= 0.99 * line).all())


def _has_falling_steps(cumulative: Floats) -> bool:
    """Rounding can make a step exceed an earlier one by one in the last digit."""
    if not len(steps := _steps(cumulative)):
        return False
    slack = last_digit(cumulative) + 1e-4 * cumulative[-1]
    return bool((steps - np.minimum.accumulate(steps)).max() <= slack)


def _is_whole(share: float) -> bool:
    return any(math.isclose(share, whole, rel_tol=2e-4) for whole in (1, 100))


def _is_ordered(values: Floats) -> bool:
    return bool((np.diff(values) <= 0).all() or (np.diff(values) >= 0).all())


def _is_multiple(values: Floats, form: Floats) -> bool:
    scale = values @ form / (form @ form or 1)
    return bool(np.abs(values - scale * form).max() <= _AGREEMENT * np.abs(values).max())
