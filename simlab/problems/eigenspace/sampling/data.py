"""A block of replicates as estimators see them, drawn the plain way: U first, then the data."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import BadOutput, ReplicateFailed, Unsupported
from simlab.base.returned import kept_sample, real_array
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Frames, Identity, Revealed, Truth
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import Sample
from simlab.problems.eigenspace.model.parts import Channel, Invariant, Observation, Prior, Value
from simlab.problems.eigenspace.model.priors.haar import Haar, has_few_spikes
from simlab.problems.eigenspace.sampling import draws, eigen
from simlab.users.fixed_seeds import require_no_fixed_seed

# A block's data fit in the processor's cache, unless one replicate is larger.
_BLOCK_ENTRIES = 2**21
_FEW_REPLICATES, _FEW_MATRICES_ENTRIES = 5, 2**26


@dataclass(frozen=True, eq=False)
class Data:
    """Some of a chunk's replicates. Arrays have the replicate first, and must not be written to.

    Attributes
    ----------
    chunk
        A chunk of only these replicates, which provides their random streams.
    prior
        The law of their true eigenvectors U.
    aligned
        Whether the data are left in the true frame, which makes no difference to the loss of an
        equivariant estimator.
    exact_frames
        Whether all of U must be drawn, since users' code will be shown estimates and truths.
    """

    name: ClassVar[str] = "plain"

    model: EigenspaceModel
    chunk: Chunk
    prior: Prior
    aligned: bool = False
    exact_frames: bool = field(default=False, kw_only=True)

    @classmethod
    def route(cls, model: EigenspaceModel, aligned: bool) -> Route:
        """How these draws are named and cut into chunks."""
        largest = min(block_length(model), 4096)
        return Route(cls.name, [cls.name, *draws.law(model)], min(16, largest), largest)

    @classmethod
    def memory(cls, model: EigenspaceModel) -> float:
        """The bytes that the largest chunk takes."""
        thin = has_few_spikes(model.spectrum) or _is_revealed(model, model.prior)
        frames = 0 if thin else block_length(model) * model.p**2
        return costs.array_bytes(max(_BLOCK_ENTRIES, entries(model), frames), copies=8)

    @classmethod
    def blocks(
        cls, model: EigenspaceModel, chunk: Chunk, needs_rows: bool, **fields: Any
    ) -> Iterator["Data"]:
        """The chunk's replicates in order, a block at a time."""
        for start, block in split(chunk, block_length(model)):
            memo: dict[Any, Any] = chunk.shared(("block", start, block.size), dict)
            yield cls(model, replace(block, memo=memo), **fields)

    @cached_property
    def truths(self) -> Frames:
        """Each replicate's true eigenvectors U."""
        model, chunk, prior = self.model, self.chunk, self.prior
        if _is_revealed(model, prior) and not self.exact_frames:
            key = ("revealed", model.indices.tolist())
            sample = self._aligned_draw()
            return prior.shared(chunk, key, lambda: Revealed(sample, model.indices, chunk.rng("U")))
        return prior.shared(
            chunk, "frames", lambda: Frames.of(draws.true_columns(model, chunk, prior))
        )

    @property
    def frames(self) -> Frames:
        """The rotations applied to the data: the true U, or the identity if `aligned`."""
        return Identity(self.chunk.size, self.model.p) if self.aligned else self.truths

    def observed(self) -> Any:
        """What a user's estimator is given, as an array or a list by replicate."""
        observation = self.model.observation
        return observation.clean.shown(self._after(observation))

    def rows(self) -> Floats:
        """The samples, (size, n, p): centred if their mean is unknown, and with 0 for NaN."""
        return self._as_rows(self.model.observation)

    def compressed_rows(self) -> Floats:
        """At most p rows with the same XᵀX, for methods that depend on nothing else."""
        rows = self._informative_rows()
        return np.asarray(np.linalg.qr(rows, mode="r")) if rows.shape[1] > rows.shape[2] else rows

    def compressed_shares(self, shares: int) -> Iterator[Floats]:
        """Batches of rows that split into `shares` parts, each with the XᵀX of that share of X."""
        yield self.rows()

    def matrix(self) -> Floats:
        """XᵀX/n, or the observed symmetric matrix, (size, p, p)."""
        rows = self._informative_rows()
        if self.model.observation.symmetric:
            return (rows + rows.mT) / 2
        return rows.mT @ rows / self.n

    @cached_property
    def n(self) -> int:
        """The number of rows, less one if they are centred."""
        observation = self.model.observation
        if observation.turns_with_truth:
            return observation.n
        return max(self.rows().shape[1] - observation.centres, 1)

    def leading(self, count: int) -> Floats:
        """The first eigenvectors of `matrix`, (size, p, count)."""
        if self.model.observation.symmetric:
            return eigen.leading_vectors(self.matrix(), count)

        def compute() -> Floats:
            rows, squares = self._informative_rows(), eigen.carries_target(self.model, squares=True)
            # Users' losses and metrics are shown the estimate, and get all its digits.
            if not self.exact_frames and eigen.suits_single_precision(self.model):
                rows = rows.astype(np.float32)
            axes = eigen.principal_axes(rows, count, self.chunk, squares=squares)
            return self._with_uniform_null_space(rows, axes, squares=squares)

        return self._shared(self.model.observation, ("leading", count), compute)

    def eigensystem(self) -> draws.Decomposition:
        """The decreasing eigenvalues of XᵀX or of the symmetric matrix, with their eigenvectors.

        A sample with n < p may give only its n.
        """
        if self.model.observation.symmetric:
            rising, columns = np.linalg.eigh(self.matrix())
            return draws.Decomposition(rising[:, ::-1], columns[:, :, ::-1])
        rows = self.compressed_rows()
        _, roots, axes = np.linalg.svd(rows, full_matrices=False)
        vectors = self._with_uniform_null_space(rows, axes.mT, squares=False)
        return draws.Decomposition(roots**2, vectors)

    def rng(self) -> np.random.Generator:
        """The estimator's own randomness."""
        return self.chunk.rng("estimator")

    def pieces(self) -> list["Data"]:
        """This block or, if users' code made samples of several shapes, one for each replicate."""
        observation = self.model.observation
        samples = self._after(observation) if observation.is_garbled else None
        return (
            self.singles() if isinstance(samples, list) and not have_one_shape(samples) else [self]
        )

    def singles(self) -> list["Data"]:
        """A block for each replicate."""
        samples = self._after(self.model.observation)
        return [
            Given(self.model, chunk, self.prior, samples=[samples[at]], given=self.truths[at])
            for at, chunk in split(self.chunk, 1)
        ]

    def _with_uniform_null_space(self, rows: Floats, axes: Floats, *, squares: bool) -> Floats:
        if type(self.model.observation.sufficient) in draws.OBSERVATIONS:
            return axes  # These rows have full rank.
        return eigen.with_uniform_null_space(rows, axes, self.chunk, squares=squares)

    def _informative_rows(self) -> Floats:
        return self._as_rows(self.model.observation.sufficient)

    def _as_rows(self, stage: Observation) -> Floats:
        data = self._after(stage)
        if type(data) is not np.ndarray or data.dtype != float:
            data = _stacked(data)
        if data.ndim != 3 or (rows := stage.as_rows(data)).shape[2] != self.model.p:
            raise Unsupported(f"it needs the data as rows of p = {self.model.p} real numbers")
        return rows

    def _after(self, stage: Observation) -> Any:
        """The data at one stage of the observation, computed once for all estimators."""

        def compute() -> Any:
            if not isinstance(stage, Channel):
                return self._clean_draw()
            earlier = self._after(stage.source)
            try:
                return stage.garble(earlier, self.chunk.rng("channel", stage.order))
            except ReplicateFailed as error:
                raise ReplicateFailed(self.chunk.start + error.replicate, error.reason) from error

        return self._shared(stage, "data", compute)

    def _shared(self, stage: Observation, what: object, compute: Callable[[], Value]) -> Value:
        """Compute something of this stage's data once, for all that see them in the same way."""
        seen_as = self.aligned, self.exact_frames, self.model.indices.tolist()
        key = what, stage.law, stage.code_versions, seen_as
        return self.prior.shared(self.chunk, key, compute)

    def _clean_draw(self) -> Floats:
        clean = self.model.observation.clean
        if isinstance(clean, Invariant):
            return clean.turn(self._aligned_draw(), self.frames)
        truth = Truth(self.model.spectrum, self.frames)
        drawn: Floats = kept_sample(clean.draw(truth, self.chunk.rng("data")))
        if not type(clean).__module__.startswith("simlab."):
            name, draw = f"{type(clean).__name__}.draw", functools.partial(clean.draw, truth)
            require_no_fixed_seed(self.chunk, clean, name, clean, draw)
        return drawn

    def _aligned_draw(self) -> Floats:
        """The data for U = Id. They are drawn once, and shared between estimators and priors."""
        clean, chunk = self.model.observation.clean, self.chunk
        assert isinstance(clean, Invariant)
        draw = functools.partial(clean.draw_aligned, self.model.spectrum, chunk.size)
        return chunk.shared("aligned", lambda: draw(chunk.rng("data")))


@dataclass(frozen=True, eq=False)
class Given(Data):
    """Replicates whose `samples` and truths have been drawn already."""

    samples: list[Any] = field(kw_only=True)
    given: Frames = field(kw_only=True)

    @cached_property
    def truths(self) -> Frames:
        return self.given

    def _after(self, stage: Observation) -> Any:
        return self.samples


def entries(model: EigenspaceModel) -> int:
    """How many numbers one replicate's data hold."""
    return model.p * (model.p if model.observation.symmetric else model.n)


def block_length(model: EigenspaceModel) -> int:
    """How many replicates' data are drawn together.

    U or an estimate may be a p×p matrix, however short the sample, so those must fit as well.
    Unless p is huge, a few replicates are still taken together, to share the block's fixed costs.
    """
    few = min(_FEW_REPLICATES, _FEW_MATRICES_ENTRIES // model.p**2)
    matrices = max(_BLOCK_ENTRIES // model.p**2, few)
    return max(min(_BLOCK_ENTRIES // entries(model), matrices), 1)


def is_wide(model: EigenspaceModel) -> bool:
    """Whether the sample is so short beside p that nothing of size p×p should be formed."""
    return not model.observation.symmetric and model.p >= max(64, 2 * (model.n + model.d))


def split(chunk: Chunk, length: int) -> Iterator[tuple[int, Chunk]]:
    """Yield (first position, block) for blocks of up to `length` replicates of the chunk.

    Each block has its own random streams. Blocks that are not needed or replayed are left out.
    """
    for start in range(0, chunk.needed or chunk.size, length):
        size = min(length, chunk.size - start)
        needed = chunk.needed and min(size, chunk.needed - start)
        only = None if chunk.only is None else chunk.only - start
        if only is None or 0 <= only < size:
            yield (
                start,
                Chunk([chunk.address, start], size, {}, chunk.start + start, only, needed=needed),
            )


def _is_revealed(model: EigenspaceModel, prior: Prior) -> bool:
    """Whether U is best drawn only on the span of the sample."""
    uniform = type(prior) is Haar and isinstance(model.observation.clean, Sample)
    return uniform and is_wide(model) and not has_few_spikes(model.spectrum)


def have_one_shape(samples: list[Any]) -> bool:
    return len({getattr(sample, "shape", None) for sample in samples}) == 1


def _stacked(samples: Any) -> Floats:
    """Stack the samples from users' code, or return an empty array if that is not possible."""
    try:
        return np.array([real_array(sample) for sample in samples])
    except (BadOutput, ValueError):
        return np.empty(0)
