"""A solver finds the Bayes rule for the parts it is valid for. To add one, subclass `Solver`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from simlab.base import costs
from simlab.base.errors import Unsupported
from simlab.base.limits import memory_budget
from simlab.base.settings import Setting
from simlab.montecarlo.protocol import BuiltIn, Method, Optimal, Route, Simulation
from simlab.problems.eigenspace.features import found_in
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.losses.matrix import WholeMatrix
from simlab.problems.eigenspace.model.losses.subspace import Excess, HilbertSchmidt
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import Valid, stages
from simlab.problems.eigenspace.optimal.bracket import Bracket
from simlab.problems.eigenspace.optimal.chains import MAX_REPLICATE_SECONDS, Chains, Sampler
from simlab.problems.eigenspace.optimal.rules import Rule, rule_for
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.rare import needed_tilt, with_rare_losses

SWEEPS = Setting.integer(
    "sweeps",
    None,
    "The length of the Markov chains.",
    unset="a pilot chooses it",
    minimum=0,
    maximum=2**30,
)
NAMES = {
    "bayes": BuiltIn("The Bayes rule, which knows the eigenvalues and the prior.", (SWEEPS,)),
    "bayes_projection": BuiltIn("The best rule among projections of rank d.", (SWEEPS,)),
}
QUICK_SECONDS = 6.0
"""The optimal risk is found by default if 1% should take less than this."""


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
    def chains(self, rule: Rule) -> Chains:
        """Markov chains on the whole posterior."""

    @abstractmethod
    def require_digits(self, rule: Rule) -> None:
        """Raise `Unsupported` if double precision cannot carry the rule's risk."""

    @property
    @abstractmethod
    def usual_reps(self) -> float:
        """The rough number of replicates for an error of 1%."""

    def usual_sweeps(self, sampler: Sampler) -> int:
        """The rough chain length for an error of 1%."""
        return sampler.usual_sweeps

    def samplers(self, rule: Rule, method: Method) -> Iterator[Sampler]:
        """The samplers that could serve this method, the best first. Their draws differ."""
        yield self.chains(rule)

    def exact(self) -> Optimal | None:
        """The optimal risk, where it needs no simulation."""
        return None

    def pca_on(self, route: Route) -> Simulation | None:
        """PCA on the draws of a route that is this solver's own, if it is one."""
        return None

    @property
    def tilted_loss(self) -> Loss:
        """The loss that decides which rare samples are drawn on purpose."""
        return self.loss

    @property
    def model(self) -> EigenspaceModel:
        return self.loss.model

    @property
    def gives_optimum(self) -> bool:
        """Whether `bayes` is the Bayes rule for this very loss."""
        return isinstance(self.loss, HilbertSchmidt | Excess | WholeMatrix)

    def rule(self, name: str = "bayes") -> Rule:
        """The named estimator's rule. A spiked model's p can be too large to list its weights."""
        require_affordable(self.model.p * costs.LOOKUP, costs.array_bytes(self.model.p, copies=64))
        return rule_for(self.loss, name)

    def simulation(self, method: Method, route: Route | None) -> Simulation:
        """As `Problem.simulation`. That of `bayes` brackets the optimal risk, if it can."""
        rule, sweeps = self.rule(method.name), method.settings(SWEEPS).optional(SWEEPS)
        samplers = self.samplers(rule, method)
        sampler = next((s for s in samplers if not route or s.route.address == route.address), None)
        if sampler is None:
            raise Unsupported("it cannot run on another estimator's draws here")
        self.require_digits(rule)
        length = self.usual_sweeps(sampler) if sweeps is None else sweeps
        seconds, memory = sampler.replicate_seconds(length), sampler.memory
        other_loss = None if self.gives_optimum else self.loss
        if other_loss or method.metrics:
            # The estimates are written out as p×p matrices, which the sampler may not need.
            estimates = costs.array_bytes(sampler.route.largest_chunk, self.model.p**2, copies=6)
            memory = max(memory, estimates)
        require_affordable(seconds, memory)

        bracket = Bracket(rule, sampler, other_loss, method.metrics, self.offered)
        optimal = self.gives_optimum and method.name == "bayes"
        simulation = Simulation(
            sampler.route,
            (self.model.prior.name,),
            lambda chunk: bracket.run(chunk, ends=optimal),
            seconds,
            memory,
            ceiling=self.loss.ceiling,
            traits=rule.traits,
            optimal=optimal,
            tune=lambda pilot: bracket.tune(pilot, sweeps),
            tunes_to_precision=sweeps is None,
            min_reps=sampler.least_reps,
            threads=self.loss.invariant and not method.metrics,
        )
        return with_rare_losses(simulation, self.tilted_loss)

    @cached_property
    def is_quick(self) -> bool:
        """Whether the optimal risk takes only a few seconds to find to 1%."""
        model = self.model
        if model.p > 10**5 or len(model.spectrum.counts) * draws.rank(model) > 10**6:
            return False  # Merely choosing a sampler would take long.
        if model.p > 2 and needed_tilt(self.tilted_loss):
            return False  # The samples that carry the risk are rare, and their chains are slow.
        sampler = next(self.samplers(self.rule(), Method("bayes")))
        seconds = sampler.replicate_seconds(self.usual_sweeps(sampler))
        return max(self.usual_reps, sampler.least_reps) * seconds < QUICK_SECONDS


def solver_for(loss: Loss, offered: Callable[[], Mapping[str, Any]] = dict) -> Solver | None:
    """The solver for the last stage of the observation that has one.

    If later stages lose information, its optimal risk is only a lower bound on the problem's.
    """
    for stage in reversed(stages(loss.model.observation)):
        seen = loss.seen_through(stage)
        for kind in found_in("optimal", Solver):
            if kind.accepts(seen):
                return kind(seen, offered)
    return None


def require_affordable(seconds: float, memory: float) -> None:
    """Refuse, while planning, replicates that are too slow or chunks that are too large."""
    if seconds > MAX_REPLICATE_SECONDS:
        raise Unsupported(
            f"one replicate would take about {seconds:.3g} s, over the limit of "
            f"{MAX_REPLICATE_SECONDS:.0f} s; lower p, or `sweeps` if you set it"
        )
    if memory > memory_budget():
        raise Unsupported(f"it needs {memory / 2**30:,.0f} GiB of memory; lower p")
