"""What a pilot leaves unknown about the size for incomplete rows, beyond its gap.

With missing entries, PCA's error also depends on the eigenvectors and on how much the larger
components leak into the smaller ones. A pilot only estimates those.
"""

from statistics import NormalDist

import numpy as np

from simlab.base.arrays import Floats, Integers
from simlab.montecarlo.streams import stream
from simlab.planning.pilot_data.plausible import Components, Findings
from simlab.planning.pilot_data.spectrum_range import pair_difficulties
from simlab.problems.eigenspace.sampling.draws import bartlett


def incomplete_margin(pilot: Components, findings: Findings, observed: float, seed: int) -> float:
    """The half-width, on a log scale, to add to the range of PCA's size.

    Pilots are simulated from this one. The range already follows their risk for complete rows, so
    only the part of their risk for incomplete rows that it does not predict is added.
    """
    (p, rank), indices = pilot.vectors.shape, findings.indices
    rows = max(round(len(pilot.scores) * findings.kept / findings.gap_factor), rank + 1)
    count, rng = int(np.clip(2e9 / (p * rank**2), 20, 200)), stream("incomplete rows", seed)
    risks = []
    for _ in range(count):
        factor = bartlett(rng, 1, rows, rank, rank)[0] * np.sqrt(pilot.values / rows)
        turn, roots, _ = np.linalg.svd(factor.T)
        values, vectors = roots**2, pilot.vectors @ turn
        risks.append([limiting_risk(values, vectors, indices, seen) for seen in (1, observed)])
    complete, incomplete = np.log(risks).T
    unexplained = incomplete - np.polyval(np.polyfit(complete, incomplete, 1), complete)
    return float(NormalDist().inv_cdf((1 + findings.confidence) / 2) * unexplained.std(ddof=2))


def limiting_risk(values: Floats, vectors: Floats, indices: Integers, observed: float) -> float:
    """Roughly n/2 times the risk of PCA on pairwise covariances. Only its changes are used."""
    odds, squares = 1 / observed - 1, vectors**2
    others = np.delete(np.arange(len(values)), indices)
    # Gaps act as noise in each variable, in proportion to its variance.
    inflation = 1 + odds * (squares @ values) @ squares / values
    inside, outside = values[indices, None], values[others]
    overlaps = squares[:, indices].T @ squares[:, others]
    leaks = odds * overlaps * (inside + outside) ** 2 / (inside * outside)
    factors = inflation[indices, None] * inflation[others] + leaks
    return float((pair_difficulties(values, indices) * factors).sum())
