"""Fano's and Le Cam's bounds on the chance of a wrong answer, under a prior with atoms."""

import numpy as np
from scipy import special

from simlab import inequalities
from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.problems.parametric.bounds.means import at_least
from simlab.problems.parametric.estimation import Estimation, rng_for
from simlab.problems.parametric.losses.zero_one import PosteriorMode
from simlab.problems.parametric.numerics.batches import show
from simlab.problems.parametric.solve.rule import Optimum


class Answers:
    """The distinct targets of the optimum's prior, which is the user's or the least favourable."""

    def __init__(self, estimation: Estimation, optimum: Optimum) -> None:
        if not (rule := optimum.rule):
            raise Inapplicable("the prior is partly discrete, with too many points to list")
        assert isinstance(rule.decider, PosteriorMode)
        self.estimation, self.rule, self.outcomes = estimation, rule, optimum.outcomes
        self.actions, self.members = rule.decider.actions, 1 - rule.decider.costs[0]
        if len(self.actions) < 2:
            raise Inapplicable("the target has only one value")

    def fano(self) -> Found:
        def entropy(posterior: Floats) -> Floats:
            return np.asarray(special.entr((self.members @ posterior).clip(max=1)).sum(axis=0))

        count = len(self.actions)
        least = at_least(
            self.estimation, self.outcomes, self.rule.atoms, entropy, self.rule.weights
        )
        return Found(inequalities.fano_error(entropy=least, count=count), f"{count} answers")

    def le_cam(self) -> Found:
        """Whichever of two answers is not given, its probability is lost."""
        likelihood, rule, rng = self.estimation.likelihood, self.rule, rng_for("answers")
        data = likelihood.draw(rule.atoms, rng.choice(len(rule.atoms), 1024, p=rule.weights), rng)
        logs = likelihood.crossed(rule.atoms, data) + np.log(rule.weights)[:, None]
        roots = np.sqrt(self.members @ special.softmax(logs, axis=0))
        first, second = np.triu_indices(len(roots), 1)
        best = (roots @ roots.T)[first, second].argmax()
        pair = [first[best], second[best]]

        def smaller(posterior: Floats) -> Floats:
            return np.asarray((self.members[pair] @ posterior).min(axis=0))

        value = at_least(self.estimation, self.outcomes, rule.atoms, smaller, rule.weights)
        return Found(value, " against ".join(map(show, self.actions[pair])))
