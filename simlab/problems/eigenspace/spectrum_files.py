"""What the numbers in a spectrum file mean.

Programs save eigenvalues, standard deviations, shares of the variance, cumulative shares or the
matrix itself, and often only the leading values. `read_spectrum_file` turns each into eigenvalues.
"""

import functools
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.limits import require_memory
from simlab.files.tabular import Table, read_table, some
from simlab.problems.eigenspace.eigenvalue_lists import (
    before_cliff,
    checked_eigenvalues,
    require_decreasing,
)

# The first pattern that a header matches says what its column holds.
_HEADERS = {
    "multiplicities": r"^(mult|count|freq|times|repeat)",
    "cumulative shares": r"\bcum",
    "shares": r"%|share|\bprop|\bratio|perc|\bpct|\bfrac|\bp[ve][ve]\b",
    "standard deviations": r"deviation|\bs(t|td)? ?d(ev)?s?\b",
    "singular values": r"singular",
    "eigenvalues": r"eig|lambda|λ|\bvar(iance)?s?\b|^total$|ss loadings",
}
_MOST_EXACT_FIRST = (
    *("eigenvalues", "standard deviations", "singular values"),
    *("shares", "cumulative shares"),
)
_TELLING_FILE_NAME = re.compile(r"sdev|variance.ratio|cumulative|shares$", re.I)
# Small values are not taken for shares if the remainder would need more directions than this.
_PLAUSIBLE_TAIL = 5000


class SpectrumFile(NamedTuple):
    """All p eigenvalues in decreasing order, and notes that say how they were found.

    `identity` is a digest of them, unless they were computed from a matrix. Their last digits
    then depend on the CPU, so it is a digest of the matrix. A covariance matrix's `zeros` are
    counted, and not listed.
    """

    eigenvalues: Floats
    notes: tuple[str, ...]
    identity: str
    zeros: int


class _Listed(NamedTuple):
    """The eigenvalues that a file gives, and what they were made from.

    `total` is the whole variance if the file shows it, and `doubt` says why the values may be
    only the leading ones.
    """

    values: Floats
    kind: str
    total: float | None = None
    doubt: str = ""
    identity: str = ""


def read_spectrum_file(
    path: str | Path,
    *,
    p: int | None = None,
    total: float | None = None,
    covariance: bool = True,
    reach: int | None = None,
) -> SpectrumFile:
    """The spectrum that a file describes.

    Parameters
    ----------
    p, total
        The dimension and the total variance, for a file of the leading values only.
    covariance
        Whether the eigenvalues must be positive, as a covariance matrix's are.
    reach
        The target's last index, counted from 1.
    """
    path = Path(path).expanduser()
    status = path.stat() if path.is_file() else None
    listed = _read(path, covariance, status and (status.st_ino, status.st_size, status.st_mtime_ns))
    values, count = listed.values, len(listed.values)
    if p is None and (listed.doubt or total is not None):
        raise BadInput(
            f"{path} seems to hold only the {count} leading values: "
            f"{listed.doubt or 'total is set'}. The rest matter, so set p to the number of "
            f"variables{'' if listed.total or total else ' and total to their total variance'}. "
            f"If these are all the values, set p={count}."
        )
    if p is not None and p > count:
        values, notes = _with_tail(path, listed, p, total, reach or 1)
    elif p is not None and p < count and values[p] > 1e-6 * values[0]:
        raise InvalidCell(f"{path} holds {count} values, which is more than p={p}. Remove p.")
    elif total is not None and not math.isclose(total, values.sum(), rel_tol=0.02):
        raise InvalidCell(
            f"The {count} values in {path} are all p of them, and sum to {values.sum():g}, not to "
            f"total={total:g}. Raise p, or remove total."
        )
    else:
        # Rounding noise may be all positive, so a sheer drop in a file is read as noise. A list
        # that the user types is not treated so, since there the drop would be intended.
        if covariance and (kept := before_cliff(values)) > (reach or 1):
            values = np.where(np.arange(count) < kept, values, 0)
        values, notes = checked_eigenvalues(values, str(path), covariance)
        note = f"Read {count:,} {listed.kind} from {path}, as the whole spectrum."
        if (
            covariance
            and p is None
            and len(values) == count
            and not (listed.total or listed.identity)
        ):
            note += " If they are only the leading ones, set p and total."
        notes.append(note)
    zeros = max((p or count) - len(values), 0)
    return SpectrumFile(values, tuple(notes), listed.identity or digest(values), zeros)


def as_symmetric(table: Table) -> Floats | None:
    """The symmetric matrix that a table holds, whole or as one triangle, or else None."""
    values = table.values
    if not len(values) == values.shape[1] > 1:
        return None
    if sorted(table.labels) == sorted(table.names):
        values = values[np.ix_(np.argsort(table.labels), np.argsort(table.names))]
    whole = np.where(np.isnan(values), values.T, values)
    symmetric = np.abs(whole - whole.T).max() <= 1e-6 * np.abs(whole).max()
    return whole if symmetric else None


@functools.lru_cache(maxsize=16)
def _read(path: Path, covariance: bool, version: object) -> _Listed:
    table = read_table(path)
    if (matrix := as_symmetric(table)) is not None:
        return _from_matrix(matrix, covariance)
    columns = _columns(path, table)
    kind = next(kind for kind in (*_MOST_EXACT_FIRST, "values") if kind in columns)
    values = columns[kind].complete().ravel()
    if kind == "values" and covariance and _rises_ever_more_slowly(values):
        if values[-1] not in (1, 100):
            raise BadInput(
                f"The values in {path} may be cumulative shares, or eigenvalues in increasing "
                "order. Put the header 'cumulative' or 'eigenvalue' above them."
            )
        kind, columns = "cumulative shares", {"cumulative shares": columns[kind]}
    if kind == "cumulative shares":
        values = _differences(path, np.sort(values))
    elif values[0] < values[-1]:
        values = values[::-1]
    if kind == "standard deviations" or (kind == "singular values" and covariance):
        values, kind = values * np.abs(values), f"{kind} (squared here)"

    share, variance = _share_listed(columns, values), math.fsum(values)
    if share is not None:
        doubt = f"their shares sum to {share:.1%}" if share < 1 else ""
        return _Listed(values, kind, variance / share, doubt)
    if path.suffix.lower() == ".eigenval" or kind == "cumulative shares":
        doubt = "PLINK saves no others" if kind == "values" else "the last is not 100%"
        return _Listed(values, kind, None, doubt)
    if kind == "values" and covariance and 0.02 < 1 - variance < _PLAUSIBLE_TAIL * values[-1]:
        return _Listed(values, kind, 1.0, f"they sum to {variance:.3g}, as shares would")
    return _Listed(values, "eigenvalues" if kind == "values" else kind)


def _kind(header: str) -> str:
    words = re.sub(r"[_.]|(?<=[a-z])(?=[A-Z])", " ", header).lower().strip()
    return next((kind for kind, pattern in _HEADERS.items() if re.search(pattern, words)), "")


def _columns(path: Path, table: Table) -> dict[str, Table]:
    """The table's columns, by what they hold. A lone column that does not say holds "values"."""
    # R's summary has a column for each component, and "Variance 1" may name one too.
    by_rows = set(map(_kind, table.labels)) - {""}
    if len(table.values) == 1 or (by_rows and len(by_rows) >= len(table.labels) / 2):
        table = table.transposed()
    kinds = list(map(_kind, table.names))
    if kinds == [""]:
        kinds = [(_TELLING_FILE_NAME.search(path.stem) and _kind(path.stem)) or "values"]
    repeated = kinds.count("eigenvalues") > 1 and not {"shares", "cumulative shares"} & {*kinds}
    if "multiplicities" in kinds or repeated or not any(kinds):
        raise BadInput(
            f"{path} has {len(kinds)} columns of numbers ({some(table.names)}) and is no complete "
            "symmetric matrix, so the spectrum is unclear. Keep one column, headed 'eigenvalue', "
            "with a line for each repeat of a value. For observations, use simlab-plan data=FILE."
        )
    places = np.arange(len(kinds))
    return {kind: table.only(places == kinds.index(kind)) for kind in kinds if kind}


def _from_matrix(matrix: Floats, covariance: bool) -> _Listed:
    values: Floats = np.asarray(np.linalg.eigvalsh(matrix), dtype=np.float64)[::-1]
    size = np.abs(values).max() or 1.0
    # Rounding restores ties, such as those of equal correlations.
    values = values.round(11 - math.floor(math.log10(size)))
    noise = min(_last_digit(matrix) * math.sqrt(len(matrix)), 1e-2 * size)
    if covariance and -noise <= values[-1] < 0:
        values = np.where(values <= -2 * values[-1], 0, values)
    return _Listed(values, "eigenvalues of the matrix", identity=digest(matrix))


def _last_digit(values: Floats) -> float:
    """The place of the last decimal that was saved, down to single precision."""
    return next((10.0**-k for k in range(7) if np.array_equal(values, values.round(k))), 1e-7)


def _rises_ever_more_slowly(values: Floats) -> bool:
    steps, slack = np.diff(values, prepend=0), min(_last_digit(values), 1e-3 * values[-1])
    slowing = len(values) > 2 and steps[0] > 1.5 * steps[-1] and np.diff(steps).max() <= 2 * slack
    return bool(slowing and steps.min() >= 0 and values[1] > values[0] and values[-1] <= 100)


def _differences(path: Path, cumulative: Floats) -> Floats:
    steps = np.diff(cumulative[cumulative > 0], prepend=0).round(14)
    if not len(steps) or (np.diff(steps) > 2.1 * _last_digit(cumulative)).any():
        raise BadInput(
            f"The steps between the cumulative values in {path} do not fall, as eigenvalues "
            "would. Correct the values, or their header."
        )
    return np.sort(steps)[::-1]


def _share_listed(columns: dict[str, Table], values: Floats) -> float | None:
    """The share of the total variance that the file lists, or None. Nearly 1 is rounded to 1."""
    for kind in ("cumulative shares", "shares"):
        if kind not in columns:
            continue
        shares = columns[kind].complete().ravel()
        listed = math.fsum(shares) if kind == "shares" else shares.max()
        slack = _last_digit(shares) * (math.sqrt(len(shares)) if kind == "shares" else 0.5)
        header = columns[kind].names[0].lower()
        says_share = kind == "shares" or _kind(header.replace("cum", "")) == "shares"
        is_percent = listed > 1.02 or (re.search("%|perc|pct", header) and listed < 0.98)
        whole = 100 if is_percent else 1
        if abs(listed - whole) <= min(max(slack, 1e-5 * whole), 0.02 * whole):
            return 1.0
        # "Cumulative" may also be the running sum of the eigenvalues themselves.
        running_sum = (
            not says_share and listed > 1 and math.isclose(listed, values.sum(), rel_tol=1e-3)
        )
        if 0 < listed < whole and not running_sum:
            return float(listed / whole)
    return None


def _with_tail(
    path: Path, listed: _Listed, p: int, total: float | None, reach: int
) -> tuple[Floats, list[str]]:
    """The leading values, and then equal ones that make up the total."""
    values, count = listed.values, len(listed.values)
    require_decreasing(values, str(path))
    require_memory(48 * p, f"A spectrum with p={p:,}", "Lower p.")
    if listed.total and listed.kind.endswith("shares"):
        total = None  # Shares have their own total, whatever the variables' scale.
    if (total := total or listed.total) is None:
        raise InvalidCell(
            f"{path} holds {count} values and p={p}, so the rest must be filled in. Set total to "
            "the total variance, which is p for standardised variables, or remove p."
        )
    rest = total - math.fsum(values)
    if rest <= 1e-9 * total or values[-1] <= 0:
        raise InvalidCell(
            f"The {count} values in {path} hold all the variance ({total:g}), which leaves none "
            f"for the other directions of p={p}. Remove p, or correct total."
        )
    level = rest / (p - count)
    if level > 1.05 * values[-1]:
        raise InvalidCell(
            f"With p={p}, the eigenvalues after the {count} in {path} would average {level:.3g}, "
            f"more than the last one there, {values[-1]:.3g}. Raise p to at least "
            f"{count + math.ceil(rest / values[-1]):,}, or correct total."
        )
    if reach >= count:
        raise InvalidCell(
            f"The target reaches eigenvector {reach}, but {path} ends at {count}, so the gap "
            "below the target is unknown. Lower d, or save more values."
        )
    note = (
        f"Read the {count:,} leading {listed.kind} from {path}. The other {p - count:,} directions "
        f"of p = {p:,} were given equal parts of the remaining {rest / total:.1%} of the variance. "
        "An uneven tail would be somewhat harder."
    )
    return np.append(values, np.full(p - count, min(level, values[-1]))), [note]
