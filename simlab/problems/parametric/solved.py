"""A checked model with its solution, which a process finds once for all its rows and cells."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode, explained
from simlab.montecarlo.protocol import Bound
from simlab.problems.parametric import bayes, bounds, checks, minimax
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.losses import Absolute, Loss, Squared
from simlab.problems.parametric.rule import Rule
from simlab.problems.parametric.users_loss import UsersLoss
from simlab.users.measures import require_measure

LOSSES: dict[str, type[Loss]] = {"squared": Squared, "absolute": Absolute}


@dataclass(unsafe_hash=True)
class Solved:
    """Two are equal if their keys are: a digest of the code, the fields and a few of its draws."""

    key: str
    estimation: Estimation = field(compare=False)
    _resumed: Rule | None = field(default=None, compare=False)

    @functools.cached_property
    def minimax(self) -> minimax.Solution | None:
        estimation = self.estimation
        return None if estimation.prior or estimation.why_no_rule else minimax.solve(estimation)

    @functools.cached_property
    def optimum(self) -> bayes.Optimum:
        if self.estimation.prior and not self.estimation.why_no_rule:
            return bayes.summed(self.estimation)
        return (
            bayes.Optimum(self.minimax.rule, self.minimax.bracket)
            if self.minimax
            else bayes.Optimum()
        )

    @property
    def rule(self) -> Rule | None:
        """The Bayes rule, unless it needs Markov chains or there is none."""
        return self._resumed or self.optimum.rule

    def record(self) -> dict[str, Any] | None:
        """The minimax rule as JSON values, from which another process can `resume`."""
        if not self.minimax:
            return None
        rule = self.minimax.rule
        prior = {"atoms": rule.atoms.tolist(), "weights": rule.weights.tolist()}
        return prior | {"key": self.key, "softness": rule.decider.softness}

    def resume(self, record: Mapping[str, Any] | None) -> None:
        """Take the rule from a record, unless the model has changed since."""
        if record and record["key"] == self.key and not self._resumed:
            estimation, atoms = self.estimation, np.array(record["atoms"])
            decider = estimation.loss.decider(estimation.targets(atoms))
            decider.softness = record["softness"]
            self._resumed = Rule(estimation.likelihood, atoms, np.array(record["weights"]), decider)

    @functools.cached_property
    def bounds(self) -> list[Bound]:
        if self.estimation.prior:
            return bounds.bayes_bounds(self.estimation)
        return bounds.minimax_bounds(self.estimation, self.minimax)


def solved(model: UserCode, fields: Mapping[str, Any], loss: str | UserCode) -> Solved:
    """Build the model and check it, or find it among those that were built lately."""
    try:
        estimation = Estimation(model.target(**fields))
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"Cannot build {model.name}: {explained(error)}.") from error
    if isinstance(loss, str):
        estimation.loss = LOSSES[loss]()
    else:
        require_measure(loss, "loss")
        named = {name: fields[name] for name in loss.names[2:] if name in fields}
        function = functools.partial(loss.target, **named)
        estimation.loss = UsersLoss(loss.name, function, scalar_target(estimation))
    versions = [
        [code.name, code.version] if isinstance(code, UserCode) else code for code in (model, loss)
    ]
    behaviour = [array.tobytes() for array in checks.fingerprint(estimation)]
    return _checked(Solved(digest(versions, dict(fields), behaviour), estimation))


def scalar_target(estimation: Estimation) -> bool:
    """Whether users' code gets and gives the target as a float, rather than as an array."""
    probe = estimation.probes[0]
    estimation.targets(probe[None])
    theta = float(probe[0]) if estimation.domain.scalar else probe.copy()
    return np.ndim(estimation.model.target(theta)) == 0


@functools.lru_cache(maxsize=64)
def _checked(candidate: Solved) -> Solved:
    """The cache returns an equal model that is already checked, and perhaps solved."""
    checks.check(candidate.estimation)
    return candidate
