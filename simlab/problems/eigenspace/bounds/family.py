"""Bounds come in families, each valid for some parts. A new family is a subclass in this folder."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.parts import Valid, found_in, stages


class BoundFamily(ABC):
    """Bounds and limits that hold for the same parts."""

    valid: ClassVar[Valid]

    @classmethod
    @abstractmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        """Each of them for this loss and its model, the refused ones too."""


def bounds_for(loss: Loss) -> list[Bound]:
    """Every bound for a loss and its model. Of two with one name, the larger is kept.

    Garbling cannot help, so the bounds of each earlier stage of the observation hold too. That
    stage's limits do not, unless nothing has been lost since.
    """
    observation, best = loss.model.observation, dict[str, Bound]()
    for stage in stages(observation):
        seen = loss.seen_through(stage)
        whole = stage is observation or stage is observation.sufficient
        for family in found_in("bounds", BoundFamily):
            for bound in family.bounds(seen) if seen.fits(family.valid) else ():
                is_limit = not bound.proven and bound.certified is None
                rival = best.get(bound.name)
                better = rival is None or rival.reason or bound.value > rival.value
                if better and (whole or not is_limit):
                    best[bound.name] = bound
    if loss.is_symmetric:
        return list(best.values())
    # The Haar prior need not be least favourable here, so these speak only of its Bayes risk.
    return [replace(bound, applies_to="bayes") for bound in best.values()]
