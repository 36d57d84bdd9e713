"""All p eigenvalues from a file, which may hold a matrix, or only the leading values."""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.limits import require_memory
from simlab.files.matrices import as_matrix
from simlab.files.options import NO_KEYS, FileOptions
from simlab.files.spectrum_columns import SpectrumColumn, last_digit, spectrum_columns
from simlab.files.tabular import read_table
from simlab.problems.eigenspace.spectra.eigenvalue_lists import (
    before_cliff,
    checked_eigenvalues,
    require_decreasing,
)

_KINDS = {
    "variances": "eigenvalues",
    "roots": "roots of eigenvalues (squared here)",
    "cumulative": "cumulative shares",
}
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
    """A file's eigenvalues, the `kind` of value they were made from, and its `place`.

    `total` is the whole variance if the file shows it, and `doubt` says why the values may be
    only the leading ones. `guess` says what was assumed of values that the file leaves unexplained.
    """

    values: Floats
    kind: str
    place: str
    total: float | None = None
    doubt: str = ""
    identity: str = ""
    guess: str = ""


def read_spectrum_file(
    path: str | Path,
    *,
    p: int | None = None,
    total: float | None = None,
    covariance: bool = True,
    reach: int | None = None,
    column: str | None = None,
    holds: str | None = None,
    options: FileOptions = NO_KEYS,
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
    column, holds, options
        Which column to read, what it holds, and where in the file the table is.
    """
    path = Path(path).expanduser()
    status = path.stat() if path.is_file() else None
    version = status and (status.st_ino, status.st_size, status.st_mtime_ns)
    listed, read = _read(path, options, column, holds, covariance, version)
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
        note = f"Read {count:,} {listed.kind} from {listed.place}, as the whole spectrum."
        if covariance and p is None and len(values) == count and not listed.identity:
            note += (
                " If they are only the leading ones, set p, and total to the variance of all p in "
                f"the units in which these sum to {values.sum():.4g}."
            )
        notes.append(note + listed.guess)
    zeros = max((p or count) - len(values), 0)
    return SpectrumFile(
        values,
        (*notes[:-1], " ".join([notes[-1], *read])),
        listed.identity or digest(values),
        zeros,
    )


@functools.lru_cache(maxsize=16)
def _read(
    path: Path,
    options: FileOptions,
    column: str | None,
    holds: str | None,
    covariance: bool,
    version: object,
) -> tuple[_Listed, tuple[str, ...]]:
    """What the file lists, and notes on the part of it that was read."""
    table = read_table(path, options=options)
    may_be_matrix = column is None and holds in (None, "eigenvalues", "roots")
    if may_be_matrix and (matrix := as_matrix(table)) is not None:
        matrix = matrix @ matrix if holds == "roots" else matrix
        return _from_matrix(path, matrix, covariance), table.notes
    columns = spectrum_columns(table, column, holds, covariance)
    return _from_columns(path, columns, covariance), table.notes


def _from_columns(path: Path, columns: list[SpectrumColumn], covariance: bool) -> _Listed:
    holds, values = columns[0].holds, columns[0].eigenvalues()
    listed = _Listed(values, _KINDS.get(holds, holds), f"{path} ({columns[0].name})")
    variance = math.fsum(values)
    of_shares = [
        each for kind in ("cumulative", "shares") for each in columns if each.holds == kind
    ]
    share = next(filter(None, (each.share_listed(variance) for each in of_shares)), None)
    if share == 1:
        return listed  # They may have been divided by their own sum, so they show no total.
    if share and columns[0].in_percent and len(columns) == 1 and share < 0.01:
        doubt = f"they sum to {variance:.3g}, of total=100 as percentages or total=1 as fractions"
        return listed._replace(doubt=doubt)
    if share:
        return listed._replace(total=variance / share, doubt=f"their shares sum to {share:.1%}")
    if path.suffix.lower() == ".eigenval":
        return listed._replace(doubt="PLINK saves no others")
    if holds == "cumulative":
        return listed._replace(doubt="the last is not 100%")
    if holds == "variances" and covariance and 0.02 < 1 - variance < _PLAUSIBLE_TAIL * values[-1]:
        return listed._replace(total=1.0, doubt=f"they sum to {variance:.3g}, as shares would")
    if holds == "variances" and covariance and len(columns) == 1:
        guess = " That they are eigenvalues is assumed: the numbers cannot show it. For standard "
        guess += "deviations or singular values, set spectrum.holds=roots."
        if 1.02 < variance < 98:
            guess += " For percentages of the variance, set spectrum.holds=shares and p."
        return listed._replace(guess=guess)
    return listed


def _from_matrix(path: Path, matrix: Floats, covariance: bool) -> _Listed:
    values: Floats = np.asarray(np.linalg.eigvalsh(matrix), dtype=np.float64)[::-1]
    size = np.abs(values).max() or 1.0
    # Rounding restores ties, such as those of equal correlations.
    values = values.round(11 - math.floor(math.log10(size)))
    noise = min(last_digit(matrix) * math.sqrt(len(matrix)), 1e-2 * size)
    if covariance and -noise <= values[-1] < 0:
        values = np.where(values <= -2 * values[-1], 0, values)
    return _Listed(values, "eigenvalues of the matrix", str(path), identity=digest(matrix))


def _with_tail(
    path: Path, listed: _Listed, p: int, total: float | None, reach: int
) -> tuple[Floats, list[str]]:
    """The leading values, and then equal ones that make up the total."""
    values, count = listed.values, len(listed.values)
    require_decreasing(values, str(path))
    require_memory(costs.array_bytes(p, copies=6), f"A spectrum with p={p:,}", "Lower p.")
    if listed.total and listed.kind.endswith("shares"):
        total = None  # Shares have their own total, whatever the variables' scale.
    if (total := total or listed.total) is None:
        raise InvalidCell(
            f"{path} holds {count} values and p={p}, so the rest must be filled in. Set total to "
            f"the variance of all p, in the units in which these sum to {values.sum():.4g}. For "
            "the eigenvalues of standardised variables, that is p. Or else remove p."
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
        f"Read the {count:,} leading {listed.kind} from {listed.place}. The other {p - count:,} "
        f"directions of p = {p:,} were given equal parts of the remaining {rest / total:.1%} of "
        "the variance. An uneven tail would be somewhat harder."
    )
    return np.append(values, np.full(p - count, min(level, values[-1]))), [note]
