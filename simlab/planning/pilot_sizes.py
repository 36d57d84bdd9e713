"""The three sample sizes from a pilot, each with a range, and the notes that explain them."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from simlab.base.arrays import Integers
from simlab.planning.crossing import SampleSize
from simlab.planning.dependence import Dependence
from simlab.planning.goals import Goal
from simlab.planning.pilot import Components, Findings
from simlab.planning.resampling import is_affordable, resampled_size, resolved_values
from simlab.planning.sizes import Sizes
from simlab.planning.spectrum_range import is_tied

Three = tuple[SampleSize, SampleSize, SampleSize]
# To show how often components swap in samples of n rows, a pilot needs this many times n rows.
_STRETCHES = 10


def pilot_sizes(
    pilot: Components, indices: Integers, findings: Findings, sizes: Sizes
) -> tuple[Three, list[str]]:
    """The proven size, the best method's and PCA's, with the notes that explain them."""
    found = [sizes.of(s, indices) for s in findings.spectra if not is_tied(s, indices)]

    def spanning(each: list[float]) -> SampleSize:
        low, n, high = sorted([*each, math.inf, math.inf])[:3]
        return SampleSize(n, low, high)

    proven, pca = spanning([s.proven for s in found]), spanning([s.pca.n for s in found])
    typical, notes = found[min(1, len(found) - 1)], row_notes([findings])
    if findings.tied:
        notes.append(
            "The pilot cannot tell the gap at the target's boundary from zero, so the range has "
            f"no upper end. Collect a larger pilot{_clearer_target(pilot, indices)}."
        )
    best = np.array(pca)
    if not findings.dependence:
        # The best method's share of PCA's rows hardly moves within the range, so it is found once.
        size, note = typical.best()
        best = np.clip(best * (np.array(size) if note else size.n) / typical.pca.n, proven, pca)
        notes.append(note)
    if findings.margins:
        factor = _factor(pilot, indices, findings, sizes)
        pca = _widened(SampleSize(*np.multiply(pca, factor)), *findings.margins)
        # The best method needs no more rows than PCA, and lowering a lower bound keeps it valid.
        best = np.minimum(best * min(factor, 1), pca)
        proven = SampleSize(*np.minimum(np.multiply(proven, min(factor, 1)), best))
        others = f"The other two sizes are {'scaled alike' if factor < 1 else 'for the latter'}."
        if findings.dependence:
            low = min(pca.low, pca.low * findings.factor / factor)
            high = max(pca.high, _rows_to_keep_order(findings, indices, sizes.goal))
            if findings.dependence.has_own_spells and len(pilot.scores) < _STRETCHES * high:
                high = math.inf
                notes.append(
                    "A pilot of this length can miss the spells that decide the risk, so the range "
                    "has no upper end."
                )
            pca = SampleSize(pca.n, max(low, proven.low), high)
            best = np.array(pca._replace(low=proven.low))
            others = (
                "A method that models the dependence may need fewer, so the best method's row "
                "shows PCA, with a range that reaches down to the proven size."
            )
        notes.append(
            f"PCA needs {factor:,.{1 if factor > 2 else 2}f} times as many rows like the pilot's "
            f"as independent Gaussian ones, which its size allows for. {others}"
        )
    return (_with_centring(proven), _with_centring(best), _with_centring(pca)), notes


def row_notes(findings: list[Findings]) -> list[str]:
    """How the pilot's rows differ from independent Gaussian ones, at worst over some targets."""
    notes = []
    if kurtoses := [each.kurtosis for each in findings if each.kurtosis]:
        notes.append(
            f"The pilot is far from Gaussian in its fourth moments: its kurtosis is "
            f"{kurtoses[0]:.2f} times a Gaussian's."
        )
    if factors := [each.dependence.products.factor for each in findings if each.dependence]:
        cost = f", and {max(factors):.1f} of them are worth one independent row"
        notes.append(
            "The rows are serially dependent, as in a time series"
            f"{cost if max(factors) > 1.05 else ', though mainly in their spread'}. Sizes count "
            "consecutive rows at the pilot's spacing. If the rows were only sorted, set "
            "independent=true."
        )
    if any(each.dependence and each.dependence.has_own_spells for each in findings):
        notes.append(
            "The components have their own spells of volatility. Rare spells, in which two swap "
            "places, can make the mean error several times the usual one."
        )
    return notes


def _factor(pilot: Components, indices: Integers, findings: Findings, sizes: Sizes) -> float:
    """The rows that PCA needs on resamples of the pilot, over those it needs on Gaussian rows."""
    gaussian = sizes.of(resolved_values(pilot, indices), indices)
    serial, start = findings.dependence or Dependence(), gaussian.pca.n * findings.factor
    if not is_affordable(pilot, indices, start):
        return findings.factor  # This is the ratio's limit for many rows.
    size = resampled_size(pilot, indices, sizes, int(start) + 1, serial.block)
    return max(size.n - 1, 1) / gaussian.pca.n * serial.lost_by_blocks(size.n)


def _rows_to_keep_order(findings: Findings, indices: Integers, goal: Goal) -> float:
    """The rows that keep swaps of two components to half of the goal's allowance, at worst.

    Where each component has its own spells of volatility, a few swaps decide the risk, and a
    pilot may hold no spell that shows it.
    """
    z = NormalDist().inv_cdf(1 - goal.tolerable_swaps(len(indices)) / 2)
    return z**2 * findings.rows_to_see_gap(indices)


def _clearer_target(pilot: Components, indices: Integers) -> str:
    values = pilot.values[: pilot.usable]
    ratios = (values[:-1] / values[1:])[: min(indices[-1] + 5, len(values) // 2)]
    if indices[-1] >= len(indices) or not len(ratios) or ratios.argmax() == indices[-1]:
        return ""
    return f", or consider d = {ratios.argmax() + 1}, where the pilot's gap is widest"


def _widened(size: SampleSize, below: float, above: float) -> SampleSize:
    """Add independent errors, on a log scale, to the two sides of a range."""
    if math.isinf(size.n):
        return size
    below = math.hypot(math.log(size.n / size.low), below)
    above = math.hypot(math.log(size.high / size.n), above)
    return SampleSize(size.n, size.n / math.exp(below), size.n * math.exp(above))


def _with_centring(size: Any) -> SampleSize:
    """Whole numbers of rows, with one more for estimating the mean."""
    return SampleSize(*(n if math.isinf(n) else math.ceil(n - 1e-9) + 1 for n in map(float, size)))
