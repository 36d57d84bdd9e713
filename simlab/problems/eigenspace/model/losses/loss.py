"""What a loss provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.estimates import Estimates
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import Observation, Valid
from simlab.users.measures import Pair

SUBSPACE = "subspace"


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """One model's target, U·diag(y)·Uᵀ, with the way that estimates of it are scored.

    Attributes
    ----------
    name
        The value of the setting `loss` that chooses it.
    target
        `"subspace"` for the projector on the model's indices, or else `"matrix"` or `"inverse"`.
        In `model=svd` those two are `"signal"` and `"inverse signal"`.
    invariant
        Whether rotating both the estimate and the truth leaves the loss unchanged.
    weighs_levels
        Whether a larger eigenvalue makes an error in its direction cost more.
    degree
        The power of a huge estimate's size with which the loss grows.
    """

    name: ClassVar[str]
    target: ClassVar[str] = SUBSPACE
    invariant: ClassVar[bool] = True
    weighs_levels: ClassVar[bool] = False
    degree: ClassVar[int] = 2

    model: EigenspaceModel

    @property
    @abstractmethod
    def ceiling(self) -> float:
        """The largest loss of an estimate within the convex hull of the targets."""

    @abstractmethod
    def of(self, estimate: Estimates, chunk: Chunk, frames: Callable[[], Frames]) -> Floats:
        """The losses of a batch of estimates that are given in the true frame.

        Only a loss that is not invariant needs `frames()`, the batch's U, and `chunk`.
        """

    def require_meaning(self, estimate: Estimates) -> None:  # noqa: B027 (most losses take any)
        """Raise `Unsupported` if the loss says nothing about such a user's estimate."""

    def pairs(self, estimate: Estimates, chunk: Chunk, frames: Frames) -> Pair:
        """Estimates and truths as users' code is shown them: turned by U, as the data are."""
        estimates = frames.turn_symmetric(estimate.matrices())
        truths = frames.turn_symmetric(np.broadcast_to(np.diag(self.diagonal), estimates.shape))
        return lambda position: (estimates[position], truths[position])

    @property
    def diagonal(self) -> Floats:
        """y, the target in the true frame, (p,)."""
        return np.repeat(self.model.in_target, self.model.spectrum.counts).astype(float)

    @property
    def is_symmetric(self) -> bool:
        """Whether the whole problem is unchanged by turning U, the prior aside."""
        return self.invariant and self.model.observation.turns_with_truth

    @property
    def equivariant_truths(self) -> tuple[str, ...]:
        """The truths under which an equivariant estimator has the risk that is simulated."""
        prior = self.model.prior.name
        return (prior, "haar") if self.is_symmetric and prior != "haar" else (prior,)

    def fits(self, valid: Valid) -> bool:
        """Whether a shortcut, a sampler or a bound holds for this loss and its model."""
        return self.invariant and valid.accepts(
            self.model.observation, self.model.prior, self.name, self.target
        )

    def seen_through(self, observation: Observation) -> Self:
        """The same loss, in the model with another observation."""
        model = self.model.seen_through(observation)
        return self if model is self.model else replace(self, model=model)
