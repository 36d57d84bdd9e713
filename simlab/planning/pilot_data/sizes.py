"""The three sample sizes from a pilot, each with a range, and the notes that explain them."""

import math
from statistics import NormalDist

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.planning.crossing import SampleSize
from simlab.planning.goals import Goal
from simlab.planning.pilot_data.incomplete_rows import incomplete_margin
from simlab.planning.pilot_data.plausible import Components, Findings
from simlab.planning.pilot_data.resampling import size_factor
from simlab.planning.pilot_data.spectrum_range import is_tied
from simlab.planning.sizes import Sizes

# To show how often components swap in samples of n rows, a pilot needs this many times n rows.
_STRETCHES = 10


def pilot_sizes(
    pilot: Components, findings: Findings, sizes: Sizes
) -> tuple[list[SampleSize], list[str]]:
    """The proven size, the best method's and PCA's, with the notes that explain them.

    Until the end, each is an array of n and the two ends of its range.
    """
    indices, notes = findings.indices, row_notes([findings], sizes)
    found = [sizes.of(s, indices) for s in findings.spectra if not is_tied(s, indices)]
    proven, pca = _spanning([s.proven for s in found]), _spanning([s.pca.n for s in found])
    if findings.tied:
        notes.append(
            "The pilot cannot tell the gap at the target's boundary from zero, so the range has "
            f"no upper end. Collect a larger pilot{_clearer_target(pilot, indices)}."
        )
    if sizes.observed < 1:
        margin = incomplete_margin(pilot, findings, sizes.observed, sizes.seed)
        pca = np.maximum(_widened(pca, margin, margin), proven)
    best = pca
    if not findings.dependence:
        # The best method's share of PCA's rows hardly moves within the range, so it is found once.
        typical = found[min(1, len(found) - 1)]
        size, note = typical.best()
        best = np.clip(pca * (np.array(size) if note else size.n) / typical.pca.n, proven, pca)
        notes.append(note)
    if findings.margins:
        factor = sizes.credited(size_factor(pilot, findings, sizes))
        pca = _widened(pca * factor, *findings.margins)
        # The best method needs no more rows than PCA, and lowering a lower bound keeps it valid.
        best = np.minimum(best * min(factor, 1), pca)
        proven = np.minimum(proven * min(factor, 1), best)
        others = f"The other two sizes are {'scaled alike' if factor < 1 else 'for the latter'}."
        if findings.dependence:
            n, low, high = pca
            high = max(high, _rows_to_keep_order(findings, sizes.goal))
            if findings.dependence.has_own_spells and len(pilot.scores) < _STRETCHES * high:
                high = math.inf
                notes.append(
                    "A pilot of this length can miss the spells that decide the risk, so the range "
                    "has no upper end."
                )
            pca = np.array([n, max(low * min(findings.factor / factor, 1), proven[1]), high])
            best = np.array([n, proven[1], high])
            others = (
                "A method that models the dependence may need fewer, so the best method's row "
                "shows PCA, with a range that reaches down to the proven size."
            )
        notes.append(
            f"PCA needs {factor:,.{1 if factor > 2 else 2}f} times as many rows like the pilot's "
            f"as independent Gaussian ones, which its size allows for. {others}"
        )
    return list(map(_with_centring, (proven, best, pca))), notes


def row_notes(findings: list[Findings], sizes: Sizes) -> list[str]:
    """How the pilot's rows differ from independent Gaussian ones, at worst over some targets."""
    notes = []
    if findings[0].seen < 1 and sizes.observed == 1:
        notes.append(
            "Sizes count complete rows. For rows as incomplete as the pilot's, set "
            f"observed={min(findings[0].seen, 0.999):.3g}."
        )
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


def _spanning(sizes: list[float]) -> Floats:
    """The middle one, the least and the greatest of three sizes. Any that are missing are tied."""
    low, n, high = sorted([*sizes, math.inf, math.inf])[:3]
    return np.array([n, low, high], float)


def _rows_to_keep_order(findings: Findings, goal: Goal) -> float:
    """The rows that keep swaps of two components to half of the goal's allowance, at worst.

    Where each component has its own spells of volatility, a few swaps decide the risk, and a
    pilot may hold no spell that shows it.
    """
    z = NormalDist().inv_cdf(1 - goal.tolerable_swaps(len(findings.indices)) / 2)
    return z**2 * findings.rows_to_see_gap


def _clearer_target(pilot: Components, indices: Integers) -> str:
    values = pilot.values[: pilot.usable]
    ratios = (values[:-1] / values[1:])[: min(indices[-1] + 5, len(values) // 2)]
    if indices[-1] >= len(indices) or not len(ratios) or ratios.argmax() == indices[-1]:
        return ""
    return f", or consider d = {ratios.argmax() + 1}, where the pilot's gap is widest"


def _widened(size: Floats, below: float, above: float) -> Floats:
    """Add independent errors, on a log scale, to the two sides of a range."""
    n, low, high = size
    if math.isinf(n):
        return size
    below, above = math.hypot(math.log(n / low), below), math.hypot(math.log(high / n), above)
    return np.array([n, n / math.exp(below), n * math.exp(above)])


def _with_centring(size: Floats) -> SampleSize:
    """Whole numbers of rows, with one more for estimating the mean."""
    return SampleSize(*(n if math.isinf(n) else math.ceil(n - 1e-9) + 1 for n in size.tolist()))
