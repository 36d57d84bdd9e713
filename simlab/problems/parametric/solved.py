"""A checked model with its solution, which a process finds once for all its rows and cells."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode, explained
from simlab.montecarlo.protocol import Bound
from simlab.problems.parametric import checks
from simlab.problems.parametric.bounds import catalogue
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.solve import bayes, minimax
from simlab.problems.parametric.solve.rule import AtomicRule, Optimum


@dataclass(unsafe_hash=True)
class Solved:
    """Two are equal if their keys are: a digest of the code, the fields and a few of its draws."""

    key: str
    estimation: Estimation = field(compare=False)

    @functools.cached_property
    def optimum(self) -> Optimum:
        estimation, prior = self.estimation, self.estimation.prior
        if estimation.why_no_rule:
            return Optimum()
        return bayes.solve(estimation, prior) if prior else minimax.solve(estimation)

    @functools.cached_property
    def rule(self) -> AtomicRule | None:
        """The Bayes rule, unless it needs Markov chains or there is none."""
        return self.optimum.rule

    @functools.cached_property
    def bounds(self) -> list[Bound]:
        if self.estimation.prior:
            return catalogue.bayes_bounds(self.estimation, self.optimum)
        return catalogue.minimax_bounds(self.estimation, self.optimum)

    def record(self) -> dict[str, Any] | None:
        """The minimax rule as JSON values, from which another process can `resume`."""
        if self.estimation.prior or not (rule := self.rule):
            return None
        prior = {"atoms": rule.atoms.tolist(), "weights": rule.weights.tolist()}
        return prior | {"key": self.key, "softness": rule.decider.softness}

    def resume(self, record: Mapping[str, Any] | None) -> None:
        """Take the rule from a record, unless it is known or the model has changed since."""
        if record and record["key"] == self.key and "rule" not in vars(self):
            self.rule = AtomicRule.of(
                self.estimation, np.array(record["atoms"]), np.array(record["weights"])
            )
            self.rule.decider.softness = record["softness"]


def solved(
    model: UserCode, fields: Mapping[str, Any], loss: str | UserCode, theta: Floats | None = None
) -> Solved:
    """Build the model and check it, or find it among those that were built lately."""
    try:
        estimation = Estimation(model.target(**fields), loss, fields, theta)
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"Cannot build {model.name}: {explained(error)}.") from error
    versions = [
        [code.name, code.version] if isinstance(code, UserCode) else code for code in (model, loss)
    ]
    behaviour = [array.tobytes() for array in checks.fingerprint(estimation)]
    return _checked(Solved(digest(versions, dict(fields), behaviour), estimation))


@functools.lru_cache(maxsize=64)
def _checked(candidate: Solved) -> Solved:
    """The cache returns an equal model that is already checked, and perhaps solved."""
    checks.check(candidate.estimation)
    return candidate
