"""PCA's loss for very many variables, where a simulation of them all would take minutes.

Only the leading directions are simulated. Each eigenvector then loses to the others the share
that random matrix theory gives for a spiked covariance, given its eigenvalue among those.
"""

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route, Simulation
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.sampling.draws import bartlett

_SPARE_DIRECTIONS = 40


def is_wide(model: EigenspaceModel) -> bool:
    return bool(model.p > 4 * (model.indices[-1] + _SPARE_DIRECTIONS))


def wide_simulation(model: EigenspaceModel, n: int, loss: str) -> Simulation:
    """PCA on n Gaussian rows, under the loss "hs" or "operator"."""
    indices, width = model.indices, int(model.indices[-1]) + 1 + _SPARE_DIRECTIONS
    head = model.spectrum.eigenvalues[:width]
    levels, counts = np.unique(model.spectrum.eigenvalues[width:], return_counts=True)

    def run(chunk: Chunk) -> dict[str, Floats]:
        factors = bartlett(chunk.rng("factor"), chunk.size, n, width, min(n, width)) * np.sqrt(head)
        values, vectors = np.linalg.eigh(factors.mT @ factors / n)
        gaps = values[:, -1 - indices, None] - levels
        ratios = levels / gaps.clip(1e-9 * levels)
        kept = (1 - ratios**2 @ counts / n).clip(0) / (1 + ratios @ counts / n)
        overlaps = vectors[:, indices[:, None], -1 - indices] * np.sqrt(kept)[:, None, :]
        squared_sines = 1 - np.linalg.svd(overlaps, compute_uv=False) ** 2
        return {"loss": 2 * squared_sines.sum(axis=1) if loss == "hs" else squared_sines[:, -1]}

    return Simulation(Route("wide", [n, width], largest_chunk=256), (), run, seconds=width**3 / 2e8)
