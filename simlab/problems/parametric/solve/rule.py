"""The Bayes rule of a prior with finitely many atoms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Optimal
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.laws.likelihood import Likelihood
from simlab.problems.parametric.laws.outcomes import Outcomes
from simlab.problems.parametric.losses.builtin import Decider, posterior_of
from simlab.problems.parametric.losses.users import UsersLoss
from simlab.problems.parametric.numerics.batches import blocks

Losses = Callable[[Floats], Floats]
"""From targets to an estimator's loss at each of them, on each outcome: (targets, outcomes)."""


@dataclass(frozen=True)
class AtomicRule:
    """A prior's atoms and weights, and the decider that turns its posteriors into estimates.

    Attributes
    ----------
    error
        If the atoms stand for a continuous prior, the share by which `posterior_risks` may be off
        on average.
    """

    likelihood: Likelihood
    atoms: Floats
    weights: Floats
    decider: Decider
    error: float = 0.0

    @classmethod
    def of(cls, estimation: Estimation, atoms: Floats, weights: Floats) -> "AtomicRule":
        decider = estimation.loss.decider(estimation.targets(atoms))
        return cls(estimation.likelihood, atoms, weights, decider)

    def on_table(self, table: Floats) -> tuple[Losses, Floats]:
        """Given the atoms' probabilities, its losses and each outcome's part of the Bayes risk."""
        (posterior, marginal), decider = posterior_of(self.weights, table), self.decider
        return partial(decider.losses, decider.decide(posterior)), marginal * decider.least(
            posterior
        )

    def parts(self, table: Floats, targets: Floats) -> Floats:
        """Each outcome's part of the Bayes risk, and then of the rule's risk at further points.

        The table has the atoms' rows and then those of the points, whose targets are given.
        """
        losses, least = self.on_table(table[: len(self.atoms)])
        return np.vstack([least, table[len(self.atoms) :] * losses(targets)])

    def averages(self, table: Floats) -> Floats:
        """Each outcome's part of the Bayes risk, and of this rule's risk under the prior."""
        posterior, marginal = posterior_of(self.weights, table)
        least, own = self.decider.least(posterior), self.decider.own(posterior)
        return np.array([marginal * least, marginal * own])

    def on_data(self, data: Floats) -> Losses:
        decisions = [self.decider.decide(each) for each in self._posteriors(data)]
        return partial(self.decider.losses, np.vstack(decisions))

    def estimates(self, data: Floats, rng: np.random.Generator) -> Floats:
        decisions = map(self.decider.decide, self._posteriors(data))
        return np.vstack([self.decider.estimates(each, rng) for each in decisions])

    def posterior_risks(self, data: Floats) -> Floats:
        """Given each data set, the least expected loss and that of this rule: (2, data sets).

        Each is moved outward by the error.
        """
        decider = self.decider
        risks = [[decider.least(each), decider.own(each)] for each in self._posteriors(data)]
        return np.asarray(np.hstack(risks) * [[1 - self.error], [1 + self.error]])

    def posterior_targets(self, data: Floats, rng: np.random.Generator) -> Floats:
        """For each data set, the target of one atom that is drawn from its posterior."""
        picks = [
            (each[:-1].cumsum(axis=0) < rng.random(each.shape[1])).sum(axis=0)
            for each in self._posteriors(data)
        ]
        return np.asarray(self.decider.targets[np.concatenate(picks)])

    def _posteriors(self, data: Floats) -> Iterator[Floats]:
        """(atoms, data sets), in blocks. Data that no atom can produce leave the prior as it is."""
        for block in blocks(len(data), 2**20 // len(self.atoms)):
            logs = self.likelihood.crossed(self.atoms, data[block])
            logs = np.where(logs.max(axis=0) > -np.inf, logs, 0) + np.log(self.weights)[:, None]
            posterior = special.softmax(logs, axis=0)
            yield np.where(posterior > 1e-100, posterior, 0)


class Optimum(NamedTuple):
    """The optimal rule and its risk, as far as they are known without an estimator's row.

    Attributes
    ----------
    outcomes
        Those on which the rule was fitted, unless they were simulated.
    refusal
        Why a simulation cannot measure risks under this prior either, if that is known.
    """

    rule: AtomicRule | None = None
    bracket: Optimal | None = None
    outcomes: Outcomes | None = None
    refusal: str = ""


def found_by(estimation: Estimation, *, integrated: bool, searched: bool) -> str:
    """What a bracket rests on. The best estimate under a user's loss is always searched for."""
    searched = searched or isinstance(estimation.loss, UsersLoss)
    return " and ".join(["quadrature"] * integrated + ["search"] * searched)


def risks_of(table: Floats, losses: Floats) -> Floats:
    """The risk at each row of the table, or -inf where the outcomes do not serve."""
    risks: Floats = np.einsum("gj,gj->g", table, losses)
    return np.nan_to_num(risks, nan=-np.inf)


def risk_function(
    estimation: Estimation, outcomes: Outcomes, losses: Losses
) -> Callable[[object, Floats], Floats]:
    """The risk at any points, in the form that `ascend` takes."""
    return lambda _, points: risks_of(
        outcomes.probabilities(estimation.likelihood, points), losses(estimation.targets(points))
    )
