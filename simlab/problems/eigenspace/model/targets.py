"""What is to be estimated, read from a cell's settings."""

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Integers
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.limits import MAX_P, require_memory
from simlab.base.settings import Setting, Settings
from simlab.montecarlo.protocol import Scalar
from simlab.problems.eigenspace.spectra.reading import short_text
from simlab.problems.eigenspace.spectra.spectrum import Spectrum

D = Setting.integer(
    "d",
    None,
    "The number of leading eigenvectors.",
    unset="the number of spikes; 3 for a decaying spectrum; otherwise 1",
    maximum=MAX_P,
)
TARGET = Setting.choice(
    "target",
    "leading",
    "What is estimated: the `leading` eigenvectors {1..d}, the `single` one {d}, the whole "
    "[`matrix`](matrices.md), or its `inverse`.",
    options=("leading", "single", "matrix", "inverse"),
)
INDICES = Setting.numbers(
    "indices",
    None,
    "Any set of eigenvectors, counted from 1, in place of `d` and `target`.",
    unset="d and target decide",
)
DECLARED = (D, TARGET, INDICES)

MATRIX, INVERSE = "matrix", "inverse"
SIGNAL, INVERSE_SIGNAL = "signal", "inverse signal"
"""What `matrix` and `inverse` stand for in `model=svd`, where they depend on V too."""


def last_index(settings: Settings) -> int | None:
    """The target's last index, counted from 1, if the user set it."""
    return int(_listed(settings)[-1]) + 1 if INDICES in settings else settings.optional(D)


def read_target(settings: Settings, default_d: int) -> tuple[Integers, dict[str, Scalar]]:
    """The indices, counted from 0, and their columns in the tables."""
    if INDICES in settings:
        if settings[TARGET] in (MATRIX, INVERSE):
            raise BadInput(
                f"target={settings[TARGET]} is a whole matrix, and indices chooses eigenvectors. "
                "Set only one."
            )
        settings.used |= {"d", "target"}  # `indices` overrides them, so they count as used.
        indices = _listed(settings)
        return indices, {"d": len(indices), "target": "indices", "indices": short_text(indices + 1)}
    d, target = settings.read(D, default=default_d), settings[TARGET]
    require_memory(costs.array_bytes(d, copies=3), f"A target with d={d:,}", "Lower d.")
    return np.arange(0 if target == "leading" else d - 1, d), {"d": d, "target": target}


def moving_directions(spectrum: Spectrum) -> Integers:
    """The eigenvectors that a target such as UΛUᵀ depends on: all above the lowest level."""
    if not spectrum.above_bulk:
        raise InvalidCell(
            f"All {spectrum.p} values of the spectrum are equal, so it has no eigenvector to find. "
            "Vary them."
        )
    return np.arange(spectrum.above_bulk)


def require_identifiable(spectrum: Spectrum, indices: Integers) -> None:
    """Refuse a target that is everything, lies past p or splits equal eigenvalues."""
    p, last = spectrum.p, int(indices[-1]) + 1
    if last > p or len(indices) == p:
        raise InvalidCell(
            f"The target reaches eigenvector {last} of p={p}, but it must lie within the space "
            "and leave some of it out (d < p). Lower d or indices, or raise p."
        )
    ends = np.cumsum(spectrum.counts)
    taken = np.bincount(ends.searchsorted(indices, side="right"))
    split = (taken > 0) & (taken < spectrum.counts[: len(taken)])
    if split.any():
        level = int(split.argmax())
        raise InvalidCell(
            f"Eigenvalues {ends[level] - spectrum.counts[level] + 1} to {ends[level]} all equal "
            f"{spectrum.values[level]:g}, and the target takes only some of them: with a tie "
            "across its boundary it is not identifiable. Change the target or the spectrum, so "
            "that it takes all or none."
        )


def _listed(settings: Settings) -> Integers:
    given = np.sort(settings[INDICES])
    if given[0] < 1 or given[-1] > MAX_P or (given % 1).any() or not np.diff(given).all():
        raise BadInput(
            f"indices must be different whole numbers, counted from 1, got {short_text(given)}. "
            "Correct them."
        )
    return given.astype(np.int64) - 1
