"""The estimators of a user's model: `mle`, `bayes` and the user's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.base.settings import Setting
from simlab.montecarlo.protocol import BuiltIn, Method
from simlab.montecarlo.streams import Chunk
from simlab.problems.fits import Fit, built_in_name
from simlab.problems.parametric.numerics.batches import distinct
from simlab.problems.parametric.rows import as_rows
from simlab.problems.parametric.solve import chains, mle, peaks
from simlab.problems.parametric.solve.rule import AtomicRule
from simlab.problems.parametric.solved import Solved
from simlab.users.estimator import UserEstimator

STEPS = Setting.integer(
    "steps", None, "The length of the Markov chains.", unset="chosen by a pilot", maximum=10**6
)
# A single data set can afford a long chain.
_FOR_ONE = {"steps": 8192}


def built_in_for(solved: Solved) -> dict[str, BuiltIn]:
    """A model's built-in estimators."""
    if solved.estimation.prior:
        bayes = BuiltIn("The Bayes rule under the model's prior.", (STEPS,))
    else:
        bayes = BuiltIn("The minimax rule, which is Bayes under the least favourable prior.")
    return {"mle": BuiltIn("The target at the θ of largest likelihood."), "bayes": bayes}


class Estimator:
    """An estimator of many data sets at once. Raises `Unsupported` if there is no Bayes rule.

    Attributes
    ----------
    name
        That of a built-in estimator, which sees the data only through the likelihood, or None.
    steps
        The length of the Markov chains, if the user chose it.
    """

    def __init__(self, solved: Solved, method: Method, fields: Mapping[str, Any]) -> None:
        self.solved, estimation = solved, solved.estimation
        self.name = built_in_name(method, listed := built_in_for(solved))
        self.user = None if self.name else UserEstimator(method, ["data"], fields)
        self.fallback = Estimator(solved, method.fallback, fields) if method.fallback else None
        if self.user:
            self.user.is_complex = estimation.likelihood.complex_target
        if self.name:
            self.steps = method.settings(*listed[self.name].parameters).optional(STEPS)
        if self.fallback and self.fallback.name == "bayes" and not self.fallback.rule:
            raise Unsupported("the Bayes rule needs Markov chains, and so cannot be a fallback")
        if self.name == "bayes":
            if estimation.why_no_rule:
                raise Unsupported(estimation.why_no_rule)
            if estimation.prior and estimation.prior.discrete and not self.rule:
                raise Unsupported("the prior is partly discrete, with too many points to list")

    @property
    def rule(self) -> AtomicRule | None:
        """For `bayes`, its rule, unless that needs Markov chains."""
        return self.solved.rule if self.name == "bayes" else None

    def __call__(self, data: Floats, chunk: Chunk, truths: Floats | None = None) -> Fit:
        """The estimates, one to a row. The `truths` only check the searches for peaks."""
        estimation = self.solved.estimation
        if self.user:
            batch = estimation.likelihood.present(data)
            if type(batch) is tuple and len({part.shape for part in batch}) == 1:
                batch = np.stack(batch, axis=1)  # Parts of one shape come as one array.

            def one(at: int) -> list[Any]:
                return [tuple(part[at] for part in batch) if type(batch) is tuple else batch[at]]

            fit = Fit.by_user(self.user, chunk, one, *estimation.target_shape, batch=batch)
            fit = fit._replace(values=as_rows(fit.values, self.user.is_complex))
            fallback = self.fallback
            return fit.or_else(lambda: fallback(data, chunk, truths)) if fallback else fit
        if self.name == "mle":
            modes = mle.most_likely(estimation, data, truths)
            first, which = distinct(modes)
            return Fit(estimation.targets(modes[first])[which])
        rng = chunk.rng("estimator")
        if self.rule:
            return Fit(self.rule.estimates(data, rng))
        peaks.check_posteriors(estimation, data, truths)
        (draws,) = chains.posterior_draws(estimation, data, chunk.tuning or _FOR_ONE, rng)
        return Fit(estimation.loss.best(draws))
