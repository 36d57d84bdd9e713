"""What `model=svd` needs of its data, drawn at a cost that does not grow with q.

With U = Id, V the first r axes and σ = 1, the last q − r columns of X are pure noise. Turning them
leaves a triangular factor with at most p columns, and changes neither XXᵀ nor the first r columns.
"""

from dataclasses import dataclass

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.svd.observations import NoisyRectangle, signal_rank

_CHUNK_ENTRIES = 2**19


@dataclass(frozen=True)
class ThinSVD:
    """A batch of thin SVDs, by decreasing singular value, with the vectors as columns."""

    left: Floats
    values: Floats
    right: Floats


def strengths(model: EigenspaceModel) -> Floats:
    """s/σ for the signal's r singular values."""
    spectrum, observation = model.spectrum, model.observation
    assert isinstance(observation, NoisyRectangle)
    counts = spectrum.counts[: None if signal_rank(spectrum) == model.p else -1]
    return np.repeat(spectrum.values[: len(counts)], counts) / observation.sigma


def reduced(model: EigenspaceModel, chunk: Chunk, p: int, q: int) -> Floats:
    """The model's signal in p×q noise, with the noise columns turned: (size, p, at most p + r)."""
    signal, rng = strengths(model), chunk.rng("reduced")
    rank, steps = len(signal), np.arange(len(signal))
    first = rng.standard_normal((chunk.size, p, rank))
    first[:, steps, steps] += signal
    rest = draws.bartlett(rng, chunk.size, q - rank, p, min(q - rank, p))
    return np.concatenate([first, rest.mT], axis=2)


def decomposition(model: EigenspaceModel, chunk: Chunk) -> ThinSVD:
    def compute() -> ThinSVD:
        matrices = reduced(model, chunk, model.p, model.n)
        left, values, right = np.linalg.svd(matrices, full_matrices=False)
        return ThinSVD(left, values, right.mT)

    return chunk.shared("decomposition", compute)


def route(model: EigenspaceModel, name: str) -> Route:
    largest = min(max(_CHUNK_ENTRIES // _entries(model), 1), 4096)
    return Route(name, ["reduced", *draws.law(model)], min(16, largest), largest)


def seconds(model: EigenspaceModel) -> float:
    """The rough cost of drawing and decomposing one replicate."""
    rank = draws.rank(model)
    longer = _entries(model) / rank
    products = 3 * costs.product(rank, longer, rank)
    return 5 * costs.NUMPY_CALL + products + costs.decomposition(longer, rank)


def memory(model: EigenspaceModel) -> float:
    return costs.array_bytes(max(_CHUNK_ENTRIES, _entries(model)), copies=12)


def _entries(model: EigenspaceModel) -> int:
    return model.p * min(model.n, model.p + signal_rank(model.spectrum))
