"""The Bayes rule of a prior with finitely many atoms."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.problems.parametric.likelihood import Likelihood
from simlab.problems.parametric.losses import Decider


@dataclass(frozen=True)
class Rule:
    """A prior's atoms and weights, and the decider that turns its posteriors into estimates."""

    likelihood: Likelihood
    atoms: Floats
    weights: Floats
    decider: Decider

    def posterior(self, data: Floats) -> Floats:
        """(atoms, data sets). Data that no atom can produce leave the prior as it is."""
        logs = self.likelihood.crossed(self.atoms, data)
        logs = np.where(logs.max(axis=0) > -np.inf, logs, 0) + np.log(self.weights)[:, None]
        posterior: Floats = special.softmax(logs, axis=0)
        return np.where(posterior > 1e-100, posterior, 0)

    def blocks(self, data: Floats) -> list[Floats]:
        """The data sets, in blocks whose posteriors fit in memory."""
        return np.array_split(data, 1 + len(data) * len(self.atoms) // 2**20)

    def estimates(self, data: Floats, rng: np.random.Generator) -> Floats:
        decisions = (self.decider.decide(self.posterior(block)) for block in self.blocks(data))
        return np.vstack([self.decider.estimates(each, rng) for each in decisions])

    def posterior_risks(self, data: Floats) -> Floats:
        """Given each data set, the least expected loss and that of this rule: (2, data sets)."""
        found = []
        for block in self.blocks(data):
            posterior, decider = self.posterior(block), self.decider
            own = posterior * decider.losses(decider.decide(posterior), decider.targets)
            found.append([decider.least(posterior), own.sum(axis=0)])
        return np.hstack(found)


@dataclass(frozen=True)
class Bracket:
    """Two ends for an optimal risk. If they were simulated, `se` and `reps` say how well."""

    lower: float
    upper: float
    se: float = 0.0
    reps: int = 0
