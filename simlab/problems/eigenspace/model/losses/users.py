"""A user's own loss."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simlab.base.arrays import Floats
from simlab.base.usercode import UserCode
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.estimates import Estimates
from simlab.problems.eigenspace.model.frames import Frames
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.users.measures import Pair, user_losses


@dataclass(frozen=True, eq=False)
class UserLoss(Loss):
    """`f(estimate, truth)` on (p, p) matrices.

    Attributes
    ----------
    standard
        The built-in loss for the same target, which says what the truth is.
    offered
        Gives the settings that the function may ask for by name.
    """

    invariant = False

    standard: Loss
    code: UserCode
    offered: Callable[[], Mapping[str, Any]]

    def __post_init__(self) -> None:
        vars(self).update(name=self.code.name, target=self.standard.target)

    @property
    def ceiling(self) -> float:
        return math.inf

    @property
    def diagonal(self) -> Floats:
        return self.standard.diagonal

    def of(self, estimate: Estimates, chunk: Chunk, frames: Callable[[], Frames]) -> Floats:
        pair = self.pairs(estimate, chunk, frames())
        return user_losses(self.code, chunk, pair, self.offered(), estimate.extras)

    def pairs(self, estimate: Estimates, chunk: Chunk, frames: Frames) -> Pair:
        return self.standard.pairs(estimate, chunk, frames)
