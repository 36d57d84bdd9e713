"""Which column of a table is the spectrum, and what it holds.

The numbers decide where they can, in any language, and a few words of the header decide the rest.
What neither settles is a question for the user.
"""

import math
import re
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
    "cumulative": r"\bcum",
    "shares": r"%|share|\bprop|\bratio|perc|\bpct|\bfrac|\bp[ve][ve]\b",
    "roots": r"deviation|\bs(t|td)? ?d(ev)?s?\b|singular",
    "eigenvalues": r"eig|lambda|λ|ss loadings",
    "variances": r"\bvar(iance)?s?\b|^total$",
}
_NO_HEADER = re.compile(r"(column|row) \d+")
# Columns agree if they differ by less than this share of the largest value, as rounding may.
_AGREEMENT = 0.03


class Column(NamedTuple):
    """`holds` is one of `HOLDS`, or "variances", or empty if unknown."""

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
) -> list[Column]:
    """The column that gives the spectrum, and then the others that agree with it.

    `name` and `holds` are the user's word. A signal, which is no `covariance`, has no shares.
    """
    # R's summary has a column for each component, and "Variance 1" may name one too.
    by_rows = set(map(_said_by, table.labels)) - {""}
    if len(table.values) == 1 or name in table.labels or 2 * len(by_rows) >= len(table.labels) > 0:
        table = table if name in table.names and len(table.values) > 1 else table.transposed()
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
    if chosen.holds == "cumulative":
        _require_falling_steps(table, chosen)
    agreeing, rivals = [chosen], []
    for each in others:
        if each.follows_from(chosen.eigenvalues()):
            agreeing.append(each)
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


def _column(table: Table, at: int, covariance: bool) -> Column:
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
    rising = covariance and holds != "eigenvalues" and _rises_ever_more_slowly(values)
    if rising and (_is_whole(values[-1]) or len(table.names) > 1):
        holds = "cumulative"
    elif covariance and not holds and _is_whole(values.sum()):
        holds = "shares"
    in_percent = name not in table.percent and bool(re.search("%|perc|pct", name.lower()))
    return Column(name, values, holds, in_percent)


def _require_clear(table: Table, column: Column, covariance: bool) -> None:
    where = f"The values in {table.source} ({column.name})"
    rising = covariance and column.holds != "cumulative" and _rises_ever_more_slowly(column.values)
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
            "rows to the lines that hold the spectrum. For observations, use simlab-plan data=FILE."
        )
    if not column.holds:
        raise BadInput(
            f"{where} may be eigenvalues, or their roots, as standard deviations and singular "
            f"values are. Set spectrum.holds to one of {', '.join(HOLDS)}."
        )


def _require_falling_steps(table: Table, column: Column) -> None:
    steps = _steps(np.sort(column.values))
    if not len(steps) or (np.diff(steps) > 2.1 * last_digit(column.values)).any():
        raise BadInput(
            f"The steps between the cumulative values in {table.source} ({column.name}) do not "
            "fall, as eigenvalues would. Correct the values, or set spectrum.holds."
        )


def _which_column(table: Table, columns: list[Column]) -> BadInput:
    return BadInput(
        f"{table.source} is no symmetric matrix, and has several columns that could be the "
        f"spectrum: {some([each.name for each in columns])}. Set spectrum.column to the one that "
        "is, and spectrum.holds to what it holds. It needs a line for each repeat of a value. For "
        "observations, use simlab-plan data=FILE."
    )


def _steps(cumulative: Floats) -> Floats:
    return np.diff(cumulative[cumulative > 0], prepend=0).round(14)


def _rises_ever_more_slowly(values: Floats) -> bool:
    values = values[1:] if values[0] == 0 else values
    if len(values) < 3 or not values[0] < values[1] <= values[-1] < 100.5:
        return False
    steps, slack = np.diff(values, prepend=0), min(last_digit(values), 1e-3 * values[-1])
    slowing = steps[0] > 1.5 * steps[-1] and np.diff(steps).max() <= 2.1 * slack
    return bool(slowing and steps.min() >= 0)


def _is_whole(share: float) -> bool:
    return any(math.isclose(share, whole, rel_tol=2e-4) for whole in (1, 100))


def _is_ordered(values: Floats) -> bool:
    return bool((np.diff(values) <= 0).all() or (np.diff(values) >= 0).all())


def _is_multiple(values: Floats, form: Floats) -> bool:
    scale = values @ form / (form @ form or 1)
    return bool(np.abs(values - scale * form).max() <= _AGREEMENT * np.abs(values).max())
