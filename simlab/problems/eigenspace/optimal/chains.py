"""What the bracket needs of a sampler of the posterior, whatever the data are.

A sampler estimates the posterior mean of U diag(ω) Uᵀ, written in an orthonormal `basis` that
depends on the data alone. It reports that mean's *offset* from diag(ω), which keeps its digits
when it is tiny. An offset has the shape (size, p) if the mean is known to be diagonal, and
otherwise (size, p, p).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Route
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.sampling import draws

MAX_REPLICATE_SECONDS = 120.0


class Average(NamedTuple):
    """A batch of chains' mean offsets, with a term of mean zero that cancels some of its noise."""

    plain: Floats
    control: Floats

    @classmethod
    def without_control(cls, plain: Floats) -> "Average":
        return cls(plain, np.zeros_like(plain))

    def corrected(self, coefficient: float) -> Floats:
        return self.plain + coefficient * self.control


@dataclass(frozen=True, eq=False)
class Sampler(ABC):
    """Estimates for one model and one vector of weights ω, on data drawn in `chunk.shared`.

    Attributes
    ----------
    in_pca_basis
        Whether `basis` lists the eigenvectors that `pca` uses, so that a zero offset is PCA.
    least_reps
        The least number of replicates in a run. Samplers for large p lower it, since their
        replicates are slow and their risks nearly normal.
    """

    in_pca_basis: ClassVar[bool] = False
    least_reps: ClassVar[int] = 128

    model: EigenspaceModel
    weights: Floats

    @abstractmethod
    def true_offsets(self, chunk: Chunk) -> Floats:
        """The offsets of the true U."""

    @abstractmethod
    def from_truth(self, chunk: Chunk, sweeps: int) -> Average:
        """An average that is unbiased for the posterior mean. It may use the truth."""

    @abstractmethod
    def from_data(self, chunk: Chunk, sweeps: int) -> Average:
        """An estimator of the posterior mean."""

    @property
    @abstractmethod
    def usual_sweeps(self) -> int:
        """The length that a pilot typically chooses for 1%, or 0 if there is no chain."""

    @abstractmethod
    def seconds(self, sweeps: int) -> float:
        """The rough cost of one chain, by arithmetic on the model's sizes alone."""

    @property
    def setup_seconds(self) -> float:
        """The rough cost of drawing and decomposing one replicate's data."""
        return costs.decomposition(self.model.p, self.model.p)

    def replicate_seconds(self, sweeps: int) -> float:
        """The rough cost of one replicate: its data, two chains and a burn-in."""
        return self.setup_seconds + 2 * self.seconds(sweeps) + self.seconds(-(-sweeps // 4))

    @property
    def memory(self) -> float:
        """The bytes that the largest chunk takes."""
        return 3 * draws.dense_memory(self.model)

    @property
    def route(self) -> Route:
        return draws.dense_route(self.model, "posterior")

    def basis(self, chunk: Chunk) -> Floats:
        """The basis as columns in the true frame, (size, p, p). Users' losses need it."""
        raise NotImplementedError

    def frames(self, chunk: Chunk) -> Frames:
        """The replicates' U. Users' losses and metrics need them."""
        return draws.frames(self.model, chunk)

    def slack(self, chunk: Chunk) -> Floats | float:
        """What to subtract from the bracket's lower end, if the sampler lumps directions."""
        return 0.0

    def noise(self, chunk: Chunk, sweeps: int, coefficient: float) -> tuple[Floats, Floats]:
        """Terms of mean zero to subtract from the risks given the data: the rule's, and PCA's."""
        return np.zeros(chunk.size), np.zeros(chunk.size)

    def finer(self) -> "Sampler | None":
        """A slower sampler on the same draws, which lumps fewer directions."""
        return None


class Chains(Sampler):
    """A batch of Markov chains. Their states may take any form, with the replicate first."""

    @abstractmethod
    def truths(self, chunk: Chunk) -> Floats:
        """The true states, as a new array."""

    @abstractmethod
    def guesses(self, chunk: Chunk) -> Floats:
        """States that depend on the data alone, as a new array."""

    @abstractmethod
    def offsets(self, states: Floats) -> Floats:
        """V diag(ω) Vᵀ − diag(ω), or its diagonal, where V is a state's U written in `basis`."""

    @abstractmethod
    def advance(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        """Move the states in place, and average their offsets over the sweeps."""

    def average(
        self, states: Floats, chunk: Chunk, sweeps: int, rng: np.random.Generator
    ) -> Average:
        """As `advance`, for any length, even 0."""
        if sweeps:
            return self.advance(states, chunk, sweeps, rng)
        return Average.without_control(self.offsets(states))

    def true_offsets(self, chunk: Chunk) -> Floats:
        return self.offsets(self.truths(chunk))

    def from_truth(self, chunk: Chunk, sweeps: int) -> Average:
        """The truth is a draw from the posterior, so a chain that starts there needs no burn-in."""
        return self.average(self.truths(chunk), chunk, sweeps, chunk.rng("chain from truth"))

    def from_data(self, chunk: Chunk, sweeps: int) -> Average:
        """A chain from `guesses`, after a burn-in of a quarter of the length."""
        states, rng = self.guesses(chunk), chunk.rng("chain from data")
        self.average(states, chunk, -(-sweeps // 4), rng)
        return self.average(states, chunk, sweeps, rng)

    def launch(
        self,
        kernel: Callable[..., None],
        batches: Sequence[Floats],
        constants: Sequence[Any],
        sweeps: int,
        rng: np.random.Generator,
    ) -> None:
        """Call a kernel on a few chains at a time, so that Ctrl-C takes effect promptly."""
        step = max(1, int(0.2 / self.seconds(sweeps)))
        for at in range(0, len(batches[0]), step):
            kernel(*(batch[at : at + step] for batch in batches), *constants, sweeps, rng)
