"""Bounds come in families, each valid for some parts. A new family is a subclass in this folder."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, TypeVar

from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.features import found_in
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.parts import Valid, stages


class BoundFamily(ABC):
    """Bounds and limits that hold for the same parts."""

    valid: ClassVar[Valid]

    @classmethod
    @abstractmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        """The family's bounds for this loss and its model, including the inapplicable ones."""


class SimulatedFamily(ABC):
    """Certified bounds, which take long enough to be left out where they would gain little."""

    valid: ClassVar[Valid]

    @classmethod
    @abstractmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        """Its bounds. Unless `forced`, refuse any that is slow or barely beats `proven`."""


Family = TypeVar("Family", BoundFamily, SimulatedFamily)


def bounds_for(loss: Loss, certify: bool | None = False) -> list[Bound]:
    """Every bound for a loss and its model. Of two with one name, the better is kept.

    Garbling cannot make estimation easier, so the bounds for each earlier stage of the observation
    hold too. That stage's limits are kept only if the later stages lose no information.

    Parameters
    ----------
    certify
        Whether to add the bounds found by simulation. With None, each family decides for itself.
    """
    observation, best = loss.model.observation, dict[str, Bound]()
    for stage in stages(observation):
        seen = loss.seen_through(stage)
        whole = stage is observation or stage is observation.sufficient
        found = [bound for kind in _families(BoundFamily, seen) for bound in kind.bounds(seen)]
        # Simulating an easier problem than the user's is worth it only on request.
        if certify or (certify is None and whole):
            slow = _families(SimulatedFamily, seen)
            found += [bound for kind in slow for bound in kind.bounds(seen, found, bool(certify))]
        for bound in found:
            is_limit = not bound.proven and bound.certified is None
            rival = best.get(bound.name)
            better = rival is None or rival.reason or _worth(bound, loss) > _worth(rival, loss)
            if better and (whole or not is_limit):
                best[bound.name] = bound
    return [_labelled(bound, loss) for bound in best.values()]


def _labelled(bound: Bound, loss: Loss) -> Bound:
    """The bound, labelled for the risk that it bounds in this cell.

    A bound under any prior bounds the minimax risk, and only one under the cell's own prior bounds
    its Bayes risk. Without symmetry the Haar prior need not be least favourable, so a bound under
    it is best read as one on that Bayes risk.
    """
    if bound.covers and loss.model.prior.name not in bound.covers:
        return replace(bound, applies_to="minimax")
    return bound if loss.is_symmetric else replace(bound, applies_to="bayes")


def _worth(bound: Bound, loss: Loss) -> tuple[bool, float]:
    """A bound on the cell's own risk is worth more than a larger one on another risk."""
    return loss.model.prior.name in bound.covers, bound.value


def _families(base: Callable[..., Family], loss: Loss) -> list[type[Family]]:
    """The families that apply to this loss."""
    prior = type(loss.model.prior)
    fitting = (kind for kind in found_in("bounds", base) if loss.fits(kind.valid))
    return [kind for kind in fitting if prior in kind.valid.priors or not prior.narrows_the_problem]
