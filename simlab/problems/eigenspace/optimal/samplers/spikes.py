"""Several spikes over a large flat bulk, under Haar, without any p×p matrix.

Rotating the bulk turns the data into a band matrix T whose first w coordinates are the spikes. The
posterior needs only T's eigenvalues, and the truth only those coordinates of its eigenvectors.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.groups.haar import stiefel
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.optimal.chains import Average, Sampler
from simlab.problems.eigenspace.optimal.samplers.rotations import SpikeSampler
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.tilt import MAX_FREEDOM

_LEAST_P = 128
# Past either of these sizes, the bulk is first tried as one lump.
_MAX_WHOLE_RANK, _MAX_WHOLE_P = 1500, 20_000
_MAX_REFINED_SECONDS = 3.0
_MAX_STEPS = 4096
_CHUNK_ENTRIES = 2**18


def suits(model: EigenspaceModel) -> bool:
    """Whether the band is narrow, and double precision is enough for the risk."""
    width = model.spectrum.above_bulk
    enough_rows = width == 1 or draws.rank(model) >= width + MAX_FREEDOM
    narrow = model.p >= max(_LEAST_P, 16 * width)
    return narrow and enough_rows and SpikeSampler.suits(model)


def is_large(model: EigenspaceModel) -> bool:
    return draws.rank(model) > _MAX_WHOLE_RANK or model.p > _MAX_WHOLE_P


def route(model: EigenspaceModel) -> Route:
    entries = max(model.p, min(draws.rank(model), _MAX_WHOLE_RANK) ** 2 // 16)
    largest = min(max(_CHUNK_ENTRIES // entries, 1), 256)
    return Route("band spectrum", ["band spectrum", *draws.law(model)], min(4, largest), largest)


def _band(model: EigenspaceModel, chunk: Chunk, position: int, length: int) -> Floats:
    """T's first rows, over the bulk's eigenvalue or σ. A longer draw extends a shorter one."""
    from simlab.problems.eigenspace.optimal.samplers.band_spectrum_kernel import draw_band

    spectrum, rng = model.spectrum, chunk.rng("band", position)
    if sigma := model.observation.matrix_noise:
        n, levels = 0, (spectrum.values - spectrum.values[-1]) / sigma
    else:
        n, levels = model.n, np.sqrt(spectrum.values / spectrum.values[-1])
    spikes = np.repeat(levels[:-1], spectrum.counts[:-1])
    return draw_band(rng, spikes, model.p, n, min(length, model.p, draws.rank(model) + len(spikes)))


class BandSampler(SpikeSampler):
    """The chains of `SpikeSampler`, on all of T's eigenvalues."""

    least_reps = 32

    @property
    def route(self) -> Route:
        return route(self.model)

    @property
    def setup_seconds(self) -> float:
        rank = draws.rank(self.model)
        return costs.eigenvalues(rank) + 3 * self.spikes * rank**2 * costs.STEP

    @property
    def memory(self) -> float:
        return costs.array_bytes(max(4 * self.model.p, _CHUNK_ENTRIES), copies=16 + 4 * self.spikes)

    def values(self, chunk: Chunk) -> Floats:
        model = self.model
        unit = model.spectrum.values[-1] if model.observation.has_covariance else 1
        return np.asarray(unit * self._spectrum(chunk)[0])

    def truths(self, chunk: Chunk) -> Floats:
        return self._spectrum(chunk)[1].copy()

    def _spectrum(self, chunk: Chunk) -> tuple[Floats, Floats]:
        def compute() -> tuple[Floats, Floats]:
            from simlab.problems.eigenspace.optimal.samplers.band_spectrum_kernel import (
                band_spectrum,
            )

            p, rank = self.model.p, draws.rank(self.model)
            values, heads = np.zeros((chunk.size, p)), np.zeros((chunk.size, p, self.spikes))
            for at in range(chunk.size):
                found, rows = band_spectrum(_band(self.model, chunk, at, p))
                order = np.argsort(-found)
                values[at, :rank], heads[at, : len(rows)] = found[order[:rank]], rows[order]
            if rank < p:
                # Randomise the basis of the null space, since the band's own would leak the truth.
                null = heads[:, rank : rank + self.spikes]
                turn = stiefel(p - rank, null.shape[1], chunk.size, chunk.rng("null space"))
                heads[:, rank:] = turn @ null
            return values, heads * chunk.rng("signs").choice([-1.0, 1.0], (chunk.size, p, 1))

        return chunk.shared("band spectrum", compute)


@dataclass(frozen=True, eq=False)
class LumpedBulk(Sampler):
    """No chain, and only T's leading w eigenvectors, at a cost that hardly grows with p.

    The truth's weights on the sample's eigenvectors vary less and less as p grows. So they stand
    for the first chain, and their means, with the bulk's spread evenly, stand for the second.

    Attributes
    ----------
    steps
        The products with T that go into bounding how unevenly the bulk shares its weight.
    """

    usual_sweeps = 0
    in_pca_basis = True
    least_reps = 32

    steps: int = 256

    def seconds(self, sweeps: int) -> float:
        return 0.0

    @property
    def setup_seconds(self) -> float:
        width = self.model.spectrum.above_bulk
        length = _reach(self.model) + self.steps * width
        banded_solve = 50 * costs.NUMPY_CALL + 3 * length * width**2 * costs.STEP
        return self.steps * banded_solve + self.model.p * costs.LOOKUP

    @property
    def memory(self) -> float:
        copies = 64 + 4 * self.model.spectrum.above_bulk
        return costs.array_bytes(max(self.model.p, _CHUNK_ENTRIES), copies=copies)

    def finer(self) -> Sampler | None:
        whole = BandSampler(self.model, self.weights)
        if whole.replicate_seconds(whole.usual_sweeps) < _MAX_REFINED_SECONDS:
            return whole
        longer = replace(self, steps=2 * self.steps)
        return longer if longer.steps <= _MAX_STEPS and longer.setup_seconds < 1 else None

    @property
    def route(self) -> Route:
        return route(self.model)

    def true_offsets(self, chunk: Chunk) -> Floats:
        return self._offsets(_squared_overlaps(self.model, chunk))

    def from_truth(self, chunk: Chunk, sweeps: int) -> Average:
        return Average.without_control(self.true_offsets(chunk))

    def from_data(self, chunk: Chunk, sweeps: int) -> Average:
        overlaps = np.tile(_usual_overlaps(self.model), (chunk.size, 1, 1))
        return Average.without_control(self._offsets(overlaps))

    def _offsets(self, overlaps: Floats) -> Floats:
        above = self.weights[: overlaps.shape[1]] - self.weights[-1]
        return spread_rest(overlaps @ above - above, self.model.p)

    def slack(self, chunk: Chunk) -> Floats:
        width = self.model.spectrum.above_bulk
        counted = (self.true_offsets(chunk)[:, width:] ** 2).sum(axis=1)
        return np.asarray([self._bulk_squares(chunk, at) for at in range(chunk.size)] - counted)

    def _bulk_squares(self, chunk: Chunk, position: int) -> float:
        """An upper bound on Σ w_k² over the bulk, where w_k is the target's weight on vector k.

        With a_k for the target's coordinates of that vector and x_k for its eigenvalue, the sum is
        at most Σ K(x_k, x_l)·⟨a_k, a_l⟩² for any K ≥ 0 with K(x, x) ≥ 1. Fejér's kernel is such a
        K, and a polynomial, so it needs only the Chebyshev moments of T's first rows.
        """
        from scipy import sparse

        model, width = self.model, self.model.spectrum.above_bulk
        values, vectors = (part[position] for part in _leading(model, chunk))
        band = _band(model, chunk, position, _reach(model) + self.steps * width)
        lower = sparse.diags_array(
            [band[k:, k] for k in range(width + 1)], offsets=-np.arange(width + 1)
        )
        low, high = _lowest_eigenvalue(model), values[-1]
        shifts = sparse.diags_array(band[:, 0] + (high + low) / 2)
        scaled = ((lower + lower.T - shifts) * (2 / (high - low))).tocsr()

        def deflated(block: Floats) -> Floats:
            block[: vectors.shape[1]] -= vectors.T @ (vectors @ block[: vectors.shape[1]])
            return block

        chosen = np.flatnonzero(self.weights[:width] != self.weights[-1])
        old = deflated(np.eye(len(band), width)[:, chosen])
        new = deflated(scaled @ old)
        moments = [old.T @ old, new.T @ old]
        for _ in range(self.steps - 1):
            old, new = new, deflated(2 * (scaled @ new) - old)
            moments += [2 * old.T @ old - moments[0], 2 * new.T @ old - moments[1]]

        # The null space is one eigenvalue, at the lower end, whose vectors share its weight evenly.
        null = _null_corner(model, chunk, position)[np.ix_(chosen, chosen)]
        orders = np.arange(len(moments))
        of_the_bulk = np.array(moments) - (-1.0) ** orders[:, None, None] * null
        squares = (of_the_bulk**2).sum(axis=(1, 2))
        fejer = np.where(orders, 2, 1) * (1 - orders / len(orders)) * 2 / len(orders)
        in_null = np.trace(null) ** 2 / max(model.p - draws.rank(model), 1)
        return float(fejer @ squares + in_null)


def spread_rest(offsets: Floats, p: int) -> Floats:
    """Leading offsets, followed by equal ones that bring the trace to zero."""
    rest = p - offsets.shape[1]
    return np.hstack([offsets, (-offsets.sum(axis=1, keepdims=True) / rest).repeat(rest, axis=1)])


def _reach(model: EigenspaceModel) -> int:
    """The rows past which the leading eigenvectors are below rounding, even at the bulk's edge."""
    width = model.spectrum.above_bulk
    return width * (20 * round(math.cbrt(draws.rank(model) / width)) + 32)


def _leading(model: EigenspaceModel, chunk: Chunk) -> tuple[Floats, Floats]:
    """T's leading w eigenvalues, and their eigenvectors as rows."""

    def compute() -> tuple[Floats, Floats]:
        from simlab.problems.eigenspace.sampling.banded_kernel import leading_pairs

        bands = [_band(model, chunk, at, _reach(model)) for at in range(chunk.size)]
        values = np.empty((chunk.size, model.spectrum.above_bulk))
        vectors = np.empty((*values.shape, len(bands[0])))
        for at, band in enumerate(bands):
            leading_pairs(band, values[at], vectors[at], 1e-12)
        return values, vectors

    return chunk.shared("leading pairs", compute)


def _squared_overlaps(model: EigenspaceModel, chunk: Chunk) -> Floats:
    """V_ki², (size, w, w), for the leading eigenvectors k and the spikes i."""
    return _leading(model, chunk)[1][:, :, : model.spectrum.above_bulk] ** 2


@functools.lru_cache(maxsize=16)
def _usual_overlaps(model: EigenspaceModel) -> Floats:
    """The mean of `_squared_overlaps` on separate draws, so that it ignores the replicate's U."""
    return np.asarray(_squared_overlaps(model, Chunk(["overlaps", draws.law(model)], 32)).mean(0))


def _lowest_eigenvalue(model: EigenspaceModel) -> float:
    """A number that T's eigenvalues exceed, but for a chance under e⁻³⁰."""
    if model.observation.symmetric:
        return -2 * math.sqrt(model.p) - 12
    return max(math.sqrt(model.n) - math.sqrt(model.p) - 8, 0) ** 2


def _null_corner(model: EigenspaceModel, chunk: Chunk, position: int) -> Floats:
    """The spikes' block of the projector on T's null space: the limit of ε(T + ε)⁻¹."""
    from scipy.linalg import solveh_banded

    p, rank, width = model.p, draws.rank(model), model.spectrum.above_bulk
    if rank == p:
        return np.zeros((width, width))
    # A null vector's weight falls by n/p from one block of rows to the next.
    band = _band(model, chunk, position, width * (8 + math.ceil(60 / math.log(p / rank))))
    band[:, 0] += (small := 1e-9 * p)
    solved: Floats = solveh_banded(band.T[::-1], small * np.eye(len(band), width))
    return solved[:width]
