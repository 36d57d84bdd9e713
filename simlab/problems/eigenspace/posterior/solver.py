"""A solver finds the Bayes rule for the parts it is valid for. To add one, subclass `Solver`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from simlab.montecarlo.protocol import Method, Optimal, Route, Simulation
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.parts import Valid, found_in, stages

NAMES = ("bayes", "bayes_projection")


@dataclass(frozen=True)
class Solver(ABC):
    """The estimators in `NAMES`, for one loss and its model.

    Attributes
    ----------
    offered
        Gives the settings that a user's metrics may ask for by name.
    """

    valid: ClassVar[Valid]

    loss: Loss
    offered: Callable[[], Mapping[str, Any]] = dict

    @classmethod
    def accepts(cls, loss: Loss) -> bool:
        """Whether it knows the Bayes rule. Extend this to decline some of what `valid` allows."""
        model = loss.model
        return cls.valid.accepts(model.observation, model.prior, loss.name, loss.target)

    @abstractmethod
    def simulation(self, method: Method, route: Route | None) -> Simulation:
        """As `Problem.simulation`. That of `bayes` brackets the optimal risk, if it can."""

    @property
    @abstractmethod
    def gives_optimum(self) -> bool:
        """Whether `bayes` is the Bayes rule for this very loss."""

    @property
    @abstractmethod
    def is_quick(self) -> bool:
        """Whether the optimal risk takes only a few seconds to find to 1%."""

    def exact(self) -> Optimal | None:
        """The optimal risk, where it needs no simulation."""
        return None

    def pca_on(self, route: Route) -> Simulation | None:
        """PCA on the draws of a route that is this solver's own, if it is one."""
        return None


def solver_for(loss: Loss, offered: Callable[[], Mapping[str, Any]] = dict) -> Solver | None:
    """The solver for the last stage of the observation that has one.

    If later stages lose information, its optimal risk is only a lower bound on the problem's.
    """
    for stage in reversed(stages(loss.model.observation)):
        seen = loss.seen_through(stage)
        for kind in found_in("posterior", Solver):
            if kind.accepts(seen):
                return kind(seen, offered)
    return None
