"""How far PCA's leading components and subspaces are from the truth, at a given number of rows."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlab.base.arrays import Floats, Integers
from simlab.planning.answer import Accuracy
from simlab.planning.goals import RiskGoal
from simlab.planning.pilot_data.dependence import NotStationary
from simlab.planning.pilot_data.plausible import Findings
from simlab.planning.pilot_data.sizes import row_notes
from simlab.planning.pilot_data.spectrum_range import boundary_gap, untied
from simlab.planning.sizes import Sizes
from simlab.planning.sources import Source

# A normal variable's mean and variance are matched by its 5%, 50% and 95% points, weighted thus.
_WEIGHTS = (0.185, 0.63, 0.185)


class Angles(NamedTuple):
    """One row of `Accuracy.angles`, in degrees."""

    angle: float = math.nan
    low: float = math.nan
    high: float = math.nan
    least: float = math.nan
    resolved: bool = False


def accuracy(source: Source, d: int, n: int, trusted_angle: float, confidence: float) -> Accuracy:
    """The angles of each of the first d components, and of each subspace of two or more."""
    targets = {("component", k): np.array([k - 1]) for k in range(1, d + 1)}
    targets |= {("subspace", k): np.arange(k) for k in range(2, d + 1)}
    try:
        found = list(map(source.findings, targets.values()))
    except NotStationary as reason:
        rows, notes = [Angles()] * len(targets), [reason.in_place_of("angle")]
    else:
        rows = [_angles(each, n - source.centring, confidence, source.sizes) for each in found]
        notes = [*row_notes(found, source.sizes), *source.sizes.notes]
    table = pd.DataFrame(list(targets), columns=["kind", "k"]).join(pd.DataFrame(rows))
    table["trusted"] = table["resolved"] & (table["high"] <= trusted_angle)
    own = {"d": d, "n": n, "trusted_angle": trusted_angle, "confidence": confidence}
    return Accuracy(table, parameters=source.parameters | own, read=source.read, notes=tuple(notes))


def _angles(findings: Findings, n: int, confidence: float, sizes: Sizes) -> Angles:
    """The range covers one sample's angle, allowing for what a pilot leaves uncertain."""
    indices, spectra = findings.indices, findings.spectra
    effective = n / sizes.credited(findings.factor)
    easy, central, hard = (sizes.of(untied(each, indices), indices) for each in spectra)

    def rows(size: float) -> int:
        return max(round(size), 1)

    losses = [central.losses(rows(effective))] * 3
    if spectra.easy is not spectra.hard:
        below, above = findings.margins or (0.0, 0.0)
        losses[0] = easy.losses(rows(effective * math.exp(below)))
        losses[2] = hard.losses(rows(effective / math.exp(above)))
    counts = list(map(len, losses))
    weights = np.repeat(np.divide(_WEIGHTS, counts), counts)
    tails = [(1 - confidence) / 2, (1 + confidence) / 2]
    ends = np.quantile(np.concatenate(losses), tails, weights=weights, method="inverted_cdf")
    if findings.dependence:
        # Spells of volatility can swap two components, rarely but at the cost of a right angle.
        swaps = NormalDist().cdf(-math.sqrt(n / findings.rows_to_see_gap))
        ends[1] = max(ends[1], losses[2].mean() + swaps * (1 - losses[2].mean()))
    # Other methods may do as well on the pilot's rows as on independent Gaussian ones.
    expected, most = losses[1].mean(), rows(max(n, effective))
    bound = max(central.bound(most), _plane_bound(spectra.central, indices, most, sizes))
    # The log of the ratio of two sample eigenvalues has the standard error 2/√n.
    gap_error = 2 * math.sqrt(findings.gap_factor / n) / sizes.observed
    resolved = not findings.tied and boundary_gap(spectra.central, indices) > 2 * gap_error
    degrees = np.degrees(np.arcsin(np.sqrt(np.clip([expected, *ends, min(bound, expected)], 0, 1))))
    return Angles._make([*degrees, bool(resolved)])


def _plane_bound(values: Floats, indices: Integers, n: int, sizes: Sizes) -> float:
    """Reveal every eigenvector but the two at the narrowest boundary, which leaves a plane.

    The squared sine of the largest angle is at least half the Hilbert–Schmidt loss in that plane.
    """
    pair = np.array([math.exp(max(boundary_gap(values, indices), 1e-7)), 1])
    gaussian = replace(sizes.complete, problem={}, goal=RiskGoal(0))
    return gaussian.of(pair, np.array([0])).bound(n) / 2
