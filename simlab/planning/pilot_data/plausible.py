"""What a pilot says: its plausible spectra, and how far its rows are from independent Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from statistics import NormalDist

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.base.errors import BadInput
from simlab.files.tabular import Table, some
from simlab.montecarlo.streams import stream
from simlab.planning.pilot_data.completion import affordable_factors, completions
from simlab.planning.pilot_data.dependence import Dependence, block_variances, find_dependence
from simlab.planning.pilot_data.spectrum_range import (
    SpectrumRange,
    boundary_gap,
    is_tied,
    pair_difficulties,
    plausible_spectra,
)

MAX_RANK = 1000

_NOTABLE = 0.15
_SIGMAS = 4.0
_SAMPLED_PAIRS = 32
# A pilot with gaps is completed this many times, or twice if it has more entries than this.
_COMPLETIONS, _LARGE = 16, 10**6


@dataclass(frozen=True)
class Findings:
    """What is known of one target. The defaults describe independent Gaussian rows.

    Attributes
    ----------
    factor, gap_factor
        How many rows are worth one independent Gaussian row, for the target and for its gap.
    margins, gap_margin
        How far, on a log scale, the population's factor may lie below and above the pilot's, and
        how far its gap factor may lie above.
    kurtosis
        Relative to a Gaussian's, if the rows are far from Gaussian.
    seen, kept
        The share of the pilot's entries that are not missing, and of a complete pilot's
        information on the target that they hold.
    confidence
        The chance with which a range should cover the truth.
    """

    indices: Integers
    spectra: SpectrumRange
    factor: float = 1.0
    gap_factor: float = 1.0
    margins: tuple[float, float] | None = None
    gap_margin: float = 0.0
    kurtosis: float | None = None
    dependence: Dependence | None = None
    seen: float = 1.0
    kept: float = 1.0
    confidence: float = 0.9

    @property
    def tied(self) -> bool:
        """Whether the pilot could have come from a tie at the target's boundary."""
        return is_tied(self.spectra.hard, self.indices)

    @property
    def rows_to_see_gap(self) -> float:
        """The size at which the gap is one standard error, at the hard end of the ranges."""
        gap = max(boundary_gap(self.spectra.hard, self.indices), 1e-100)
        return float(self.gap_factor * np.exp(self.gap_margin) * (2 / gap) ** 2)


@dataclass(frozen=True)
class Components:
    """The PCA of a centred pilot, without directions in which it does not vary.

    `scores`, (rows, rank), have mean square 1. `p` counts the directions that the population has.
    `notes` say what was read. If only the share `seen` of the entries is there, the gaps hold
    draws, and `agreement` is the correlation of each component's scores between two sets of draws.
    """

    values: Floats
    scores: Floats
    vectors: Floats
    p: int
    standardized: bool
    notes: tuple[str, ...]
    seen: float = 1.0
    agreement: Floats | None = None

    @classmethod
    def of(cls, table: Table, standardize: bool, left_out: Sequence[str] = ()) -> "Components":
        gaps = np.isnan(table.values)
        if not gaps.any():
            return cls._of_complete(table, standardize, left_out)
        _require_moderate(*gaps.shape)
        note = (
            f"{gaps.sum():,} entries ({gaps.mean():.1%}) in {gaps.any(axis=1).sum():,} rows are "
            "missing. They are taken to be missing at random, and every row is used."
        )
        first, *others = (
            cls._of_complete(replace(table, values=values), standardize, [*left_out, note])
            for values in completions(table, _COMPLETIONS if gaps.size < _LARGE else 2)
        )
        redrawn = others[0].rows @ first.vectors
        agreement = (first.scores * redrawn).mean(axis=0) / redrawn.std(axis=0)
        # The mean over the completions takes the luck of the draws out of the eigenvalues.
        alike = [each.values for each in (first, *others) if len(each.values) == len(first.values)]
        values = np.mean(alike, axis=0)
        return replace(first, values=values, seen=1 - gaps.mean(), agreement=agreement.clip(0.1, 1))

    @classmethod
    def _of_complete(cls, table: Table, standardize: bool, left_out: Sequence[str]) -> "Components":
        highest, lowest = table.values.max(axis=0), table.values.min(axis=0)
        varies = highest - lowest > 1e-14 * np.maximum(highest, -lowest)
        names, centred = list(compress(table.names, varies)), table.values[:, varies]
        centred -= centred.mean(axis=0)
        rows, columns = centred.shape
        _require_moderate(rows, columns)
        deviations = centred.std(axis=0, ddof=1)
        centred /= deviations if standardize else 1
        # The smaller Gram matrix is several times quicker than an SVD, and exact enough.
        tall = centred if rows > columns else centred.T
        squares, short = (part[..., ::-1] for part in np.linalg.eigh(tall.T @ tall))
        rank = min(int((squares > 1e-12 * squares[:1]).sum()), rows - 1)
        if rank < 2:
            raise BadInput(
                f"The pilot varies in only {rank} direction(s) of comparable size, so there is "
                "nothing to estimate. Give more columns, or set standardize=true if units differ."
            )
        # With fewer rows than columns, only repeated rows or a true dependence lose more rank.
        distinct = len({hash(row.tobytes()) for row in centred}) if rank < columns else rows
        p = columns if rank >= distinct - 1 else rank
        if distinct < rows and rank < p:
            raise BadInput(
                f"Only {distinct} of the pilot's {rows} rows differ, so they are not independent "
                "observations. Remove the repeats."
            )

        treatment = "centred and standardised" if standardize else "centred"
        notes = [
            f"Read {rows:,} observations of {columns:,} variables, which were {treatment}: "
            f"{some(names, 15)}.",
            *left_out,
        ]
        if not varies.all():
            notes.append(f"Left out as constant: {some(list(compress(table.names, ~varies)))}.")
        if p < columns:
            notes.append(f"The columns vary in only {p} directions, so p is {p}.")
        if not standardize and deviations.max() ** 2 > 0.9 * (deviations**2).sum():
            notes.append(
                f"{names[deviations.argmax()]} holds over 90% of the variance. If the "
                "columns have different units, set standardize=true."
            )
        short = short[:, :rank].copy()
        long = tall @ (short / np.sqrt(squares[:rank]))
        left, right = (long, short) if rows > columns else (short, long)
        values = squares[:rank] / (rows - 1)
        return cls(values, left * np.sqrt(rows), right, p, standardize, tuple(notes))

    @property
    def usable(self) -> int:
        """How many leading directions can be judged."""
        rank = len(self.values)
        usable = rank if rank == self.p else rank // 2
        if self.seen < 0.99:
            return min(usable, affordable_factors(len(self.scores), len(self.vectors)) - 1)
        return usable

    @cached_property
    def rows(self) -> Floats:
        """The centred, and perhaps standardised, observations."""
        return np.asarray((self.scores * np.sqrt(self.values)) @ self.vectors.T)

    @cached_property
    def frame(self) -> Floats:
        """`vectors`, and then other directions that make a basis with them."""
        return np.linalg.qr(self.vectors, mode="complete")[0]

    def influences(self, first: Integers, second: Integers, standardized: bool) -> Floats:
        """Each row's influence on the correlation between pairs of components, (rows, pairs)."""
        influences: Floats = self.scores[:, first] * self.scores[:, second]
        if standardized:
            # A row also moves the standard deviations by which the columns are divided.
            ratios = np.sqrt(self.values[first] / self.values[second])
            shared = self.rows**2 @ (self.vectors[:, first] * self.vectors[:, second])
            influences -= (ratios + 1 / ratios) / 2 * shared
        return influences


def _require_moderate(rows: int, columns: int) -> None:
    if min(rows - 1, columns) > MAX_RANK:
        raise BadInput(
            f"The pilot has {rows:,} rows and {columns:,} columns, and the smaller number is "
            f"limited to {MAX_RANK:,}. Use fewer of either."
        )


def undiluted(factor: float, kept: float, dependent: bool) -> float:
    """A factor of the pilot's true rows, from that of rows with independent Gaussian draws in them.

    Heavy tails show in the part of a row that is kept, and dependence only where two rows' are.
    """
    if kept == 1:
        return factor
    return max(factor, 1 + (factor - 1) / (kept**2 if dependent else kept))


def examine(
    pilot: Components, indices: Integers, confidence: float, seed: int, independent: bool = False
) -> Findings:
    """Find what a pilot says about one target. Raise `NotStationary` if its rows drift."""
    rows, rank = pilot.scores.shape
    weights = pair_difficulties(pilot.values, indices)
    weights /= weights.sum()
    products, gaps = _boundary_series(pilot, indices, weights)
    # In a wide series the next components are often just the slowest directions of the noise.
    leading = pilot.scores[:, : indices[-1] + (3 if rows > 4 * pilot.p else 1)]
    dependence = None if independent else find_dependence(leading, products, gaps)
    serial = dependence or Dependence()

    # Gaussian rows have uniformly distributed scores, so these ratios have mean 1 at any p.
    squares = _squared_influences(pilot, indices, weights, standardized=False)
    coupling, width = float(squares.mean()), min(rank, rows // 4)
    lengths = (pilot.scores[:, :width] ** 2).sum(axis=1)
    kurtosis = (lengths**2).mean() / (width * (width + 2)) * (rows + 1) / (rows - 1)
    variances = np.array([4 * (weights**2).sum(), 8 / (width * (width + 2))])
    errors = np.sqrt(variances * serial.products.factor / rows)
    far = (np.abs(np.log([coupling, kurtosis])) > np.maximum(_NOTABLE, _SIGMAS * errors)).any()

    if pilot.standardized:
        squares = _squared_influences(pilot, indices, weights, standardized=True)
    factor, margins, gap_margin = float(squares.mean()) * serial.products.factor, None, 0.0
    if dependence:
        margins = _margins(
            block_variances(products, serial.products, serial.block), confidence, seed
        )
        _, gap_margin = _margins(block_variances(gaps, serial.gaps, serial.block), confidence, seed)
    elif far or pilot.standardized:
        margins = _margins(squares, confidence, seed)
    else:
        factor = 1.0

    # Heavy tails and dependence make the eigenvalues as noisy as those of a smaller Gaussian pilot.
    tails, gap_tails = (coupling, float(gaps.var()) / 4) if far else (1.0, 1.0)
    gap_factor = max(1.0, tails * serial.products.factor, gap_tails * serial.gaps.factor)
    fewest = min(rank, 2 * indices[-1] + 8) if dependence else rank
    effective = int(max(round((rows - 1) / gap_factor), fewest))
    # That smaller pilot has only `effective` eigenvalues, so they share the remaining variance.
    values = pilot.values[:effective] + pilot.values[effective:].sum() / effective
    kept = _information_kept(pilot, indices, weights)
    wider = confidence
    if kept < 1:
        # Gaps widen every error by 1/√kept, and so does asking for more confidence.
        normal = NormalDist()
        wider = 2 * normal.cdf(normal.inv_cdf((1 + confidence) / 2) / np.sqrt(kept)) - 1
        factor = undiluted(factor, kept, bool(dependence))
        margins = margins and (margins[0] / kept, margins[1] / kept)
    spectra = plausible_spectra(values, pilot.p, effective, indices, wider, seed)
    kurtosis = kurtosis if far else None
    of_rows = factor, gap_factor, margins, gap_margin, kurtosis, dependence
    return Findings(indices, spectra, *of_rows, pilot.seen, kept, confidence)


def _information_kept(pilot: Components, indices: Integers, weights: Floats) -> float:
    """The correlation between two completions of the products of scores across the boundary."""
    if pilot.agreement is None:
        return 1.0
    return float(pilot.agreement[indices] @ weights @ np.delete(pilot.agreement, indices))


def _boundary_series(
    pilot: Components, indices: Integers, weights: Floats
) -> tuple[Floats, Floats]:
    """Each row's influence on the eigenvectors across the target's boundary, and on the gap."""
    others = np.delete(np.arange(len(pilot.values)), indices)
    # Pairs at even steps of the cumulative weight stand for all, each with an equal share.
    steps = (np.arange(_SAMPLED_PAIRS) + 0.5) / _SAMPLED_PAIRS
    pairs, counts = np.unique(np.searchsorted(weights.cumsum(), steps), return_counts=True)
    first, second = indices[pairs // len(others)], others[pairs % len(others)]
    products = pilot.influences(first, second, pilot.standardized) * np.sqrt(counts)
    inside, outside = np.unravel_index(weights.argmax(), weights.shape)
    return products, pilot.scores[:, [indices[inside]]] ** 2 - pilot.scores[
        :, [others[outside]]
    ] ** 2


def _squared_influences(
    pilot: Components, indices: Integers, weights: Floats, standardized: bool
) -> Floats:
    """For each row, the weighted mean over all the pairs across the target's boundary."""
    rows, rank = pilot.scores.shape
    others, pairs = np.delete(np.arange(rank), indices), zip(indices[:, None], weights, strict=True)
    total = sum(pilot.influences(i, others, standardized) ** 2 @ row for i, row in pairs)
    return np.asarray(total * (rows + 1) / (rows - 1) + 1e-12)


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
