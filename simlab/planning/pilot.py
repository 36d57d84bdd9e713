"""What a pilot table says: its plausible spectra, and how far its rows are from Gaussian."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput
from simlab.base.tabular import Table
from simlab.montecarlo.streams import stream
from simlab.planning.spectrum_range import SpectrumRange, pair_difficulties, plausible_spectra

MIN_ROWS = 8
MAX_RANK = 1000

_NOTABLE = 0.15
_SIGMAS = 4.0


@dataclass(frozen=True)
class PilotFindings:
    """`margins` is None if PCA may be planned as on Gaussian rows. Otherwise it says how far, on
    a log scale, the effect of the rows' law may lie below and above its effect in the pilot.
    """

    spectra: SpectrumRange
    margins: tuple[float, float] | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Components:
    """The PCA of a centred pilot, without directions in which it does not vary.

    `scores`, (rows, rank), have mean square 1. `p` counts the directions that the population has.
    """

    values: Floats
    scores: Floats
    vectors: Floats
    p: int
    standardized: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, standardize: bool) -> "Components":
        rows = len(table.complete())
        if rows < MIN_ROWS:
            raise BadInput(
                f"The pilot has {rows} rows, too few to say anything about gaps. Give at least "
                f"{MIN_ROWS}, with one observation a row."
            )
        varies = np.ptp(table.values, axis=0) > 1e-14 * np.abs(table.values).max(axis=0)
        names = np.array(table.names)
        centred = table.values[:, varies] - table.values[:, varies].mean(axis=0)
        columns = centred.shape[1]
        if min(rows - 1, columns) > MAX_RANK:
            raise BadInput(
                f"The pilot has {rows:,} rows and {columns:,} columns, and the smaller number is "
                f"limited to {MAX_RANK:,}. Use fewer of either."
            )
        deviations = centred.std(axis=0, ddof=1)
        left, roots, right = np.linalg.svd(
            centred / deviations if standardize else centred, full_matrices=False
        )
        rank = min(int((roots > 1e-6 * roots[:1]).sum()), rows - 1)
        if rank < 2:
            raise BadInput(
                f"The pilot varies in only {rank} direction(s) of comparable size, so there is "
                "nothing to estimate. Give more columns, or set standardize=true if units differ."
            )
        # With fewer rows than columns, only repeated rows or a true dependence lose more rank.
        distinct = len(np.unique(centred, axis=0)) if rank < columns else rows
        p = columns if rank >= distinct - 1 else rank
        if distinct < rows and rank < p:
            raise BadInput(
                f"Only {distinct} of the pilot's {rows} rows differ, so they are not independent "
                "observations. Remove the repeats."
            )

        treatment = "centred and standardised" if standardize else "centred"
        notes = [f"The pilot has {rows:,} rows and {columns:,} columns, which were {treatment}."]
        if table.left_out:
            notes.append(f"Left out as identifiers, text or dropped: {_some(table.left_out)}.")
        if not varies.all():
            notes.append(f"Left out as constant: {_some(names[~varies])}.")
        if p < columns:
            notes.append(f"The columns vary in only {p} directions, so p is {p}.")
        if not standardize and deviations.max() ** 2 > 0.9 * (deviations**2).sum():
            notes.append(
                f"{names[varies][deviations.argmax()]} holds over 90% of the variance. If the "
                "columns have different units, set standardize=true."
            )
        values, scores = roots[:rank] ** 2 / (rows - 1), left[:, :rank] * np.sqrt(rows)
        return cls(values, scores, right[:rank].T, p, standardize, tuple(notes))


def examine(pilot: Components, indices: Integers, confidence: float, seed: int) -> PilotFindings:
    rows, rank = pilot.scores.shape
    usable = rank if rank == pilot.p else rank // 2
    if indices[-1] >= usable or len(indices) >= rank:
        raise BadInput(
            f"The target reaches direction {indices[-1] + 1}, but a pilot of {rows} rows in "
            f"p = {pilot.p} can judge only {min(usable, rank - 1)}. Lower d, or give more data."
        )
    notes = list(pilot.notes)
    weights = pair_difficulties(pilot.values, indices)
    weights /= weights.sum()

    # Gaussian rows have uniformly distributed scores, so these ratios have mean 1 at any p.
    coupling = _pair_products(pilot, indices, weights, standardized=False).mean()
    lengths = (pilot.scores[:, : rows // 4] ** 2).sum(axis=1)
    width = min(rank, rows // 4)
    kurtosis = (lengths**2).mean() / (width * (width + 2)) * (rows + 1) / (rows - 1)
    far = _is_notable(coupling, 2 * np.sqrt((weights**2).sum() / rows)) or _is_notable(
        kurtosis, np.sqrt(8 / (width * (width + 2) * rows))
    )

    margins = None
    if far or pilot.standardized:
        products = _pair_products(pilot, indices, weights, standardized=pilot.standardized)
        margins = _margins(products, confidence, seed)
    if far:
        notes.append(
            f"The pilot is far from Gaussian: its kurtosis is {kurtosis:.2f} times a Gaussian's, "
            f"and its fourth moments across the target's boundary are {coupling:.2f} times."
        )
    # Heavy tails shake the eigenvalues as much as a smaller Gaussian pilot would.
    shaking = max(1.0, float(coupling), _gap_variance(pilot, indices, weights)) if far else 1.0
    effective = max(round((rows - 1) / shaking), rank)
    spectra = plausible_spectra(pilot.values, pilot.p, effective, indices, confidence, seed)
    if spectra.hard is None:
        other = _clearer_target(pilot.values[:usable], indices)
        notes.append(
            "The pilot cannot tell the gap at the target's boundary from zero, so the range has "
            f"no upper end. Collect a larger pilot{other}."
        )
    return PilotFindings(spectra, margins, tuple(notes))


def _pair_products(
    pilot: Components, indices: Integers, weights: Floats, *, standardized: bool
) -> Floats:
    """Each row's weighted squared influence on the covariances across the target's boundary."""
    rows = len(pilot.scores)
    others = np.delete(np.arange(len(pilot.values)), indices)
    roots, total = np.sqrt(pilot.values), np.zeros(rows)
    squares = ((pilot.scores * roots) @ pilot.vectors.T) ** 2 if standardized else None
    for index, row in zip(indices, weights, strict=True):
        influence = pilot.scores[:, [index]] * pilot.scores[:, others]
        if squares is not None:
            # A row also moves the standard deviations by which the columns are divided.
            ratios = roots[index] / roots[others]
            shared = (squares * pilot.vectors[:, index]) @ pilot.vectors[:, others]
            influence -= (ratios + 1 / ratios) / 2 * shared
        total += influence**2 @ row
    return total * (rows + 1) / (rows - 1) + 1e-12


def _gap_variance(pilot: Components, indices: Integers, weights: Floats) -> float:
    """The variance of the gap that matters most, over its variance for Gaussian rows."""
    inside, outside = np.unravel_index(weights.argmax(), weights.shape)
    other = np.delete(np.arange(len(pilot.values)), indices)[outside]
    return float(np.var(pilot.scores[:, indices[inside]] ** 2 - pilot.scores[:, other] ** 2) / 4)


def _is_notable(ratio: float, se: float) -> bool:
    return bool(abs(np.log(ratio)) > max(_NOTABLE, _SIGMAS * se))


def _margins(products: Floats, confidence: float, seed: int) -> tuple[float, float]:
    """A studentised bootstrap of the mean's log, which allows for the skew of fourth moments."""
    rng, rows = stream("pilot rows", seed), len(products)

    def log_mean(values: Floats) -> tuple[float, float]:
        return np.log(values.mean()), values.std() / values.mean() / np.sqrt(rows) + 1e-12

    centre, se = log_mean(products)
    means, errors = np.array([log_mean(rng.choice(products, rows)) for _ in range(400)]).T
    tails = np.quantile((means - centre) / errors, [(1 + confidence) / 2, (1 - confidence) / 2])
    # Where one row decides the mean, resamples without it give absurd pivots.
    below, above = se * np.abs(tails).clip(max=2 * NormalDist().inv_cdf((1 + confidence) / 2))
    return float(below), float(above)


def _clearer_target(values: Floats, indices: Integers) -> str:
    ratios = (values[:-1] / values[1:])[: min(indices[-1] + 5, len(values) // 2)]
    if indices[-1] >= len(indices) or not len(ratios) or ratios.argmax() == indices[-1]:
        return ""
    return f", or consider d = {ratios.argmax() + 1}, where the pilot's gap is widest"


def _some(names: Any) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
