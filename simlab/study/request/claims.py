"""Users' conjectured bounds: the `claims` setting, and their values on a cell."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode, is_user_code
from simlab.montecarlo.protocol import Bound, Method, Problem, Scalar
from simlab.study.request.grid import listed
from simlab.study.request.methods import label, parse_methods, with_values


@dataclass(frozen=True)
class Claim(Bound):
    """A conjectured bound on one cell.

    Attributes
    ----------
    above
        For an upper bound, the name of the estimator whose risk it bounds.
    where
        The values of that estimator's parameters for which it was evaluated.
    """

    above: str = ""
    where: Mapping[str, Scalar] = field(default_factory=dict)

    def concerns(self, estimator: str, parameters: Mapping[str, Scalar]) -> bool:
        """Whether it says anything about this estimator. A lower bound concerns all."""
        return not self.above or (
            self.above == estimator and self.where.items() <= parameters.items()
        )


def parse_claims(entries: Any) -> list[Method]:
    """A claim is written as an estimator is, with `above` among its parameters."""
    written = [dict(e) if isinstance(e, Mapping) else {"use": e} for e in listed(entries)]
    for entry in written:
        if not is_user_code(entry.get("use")):
            raise BadInput(f"claims lists functions as module:callable; got {entry.get('use')!r}.")
        if is_user_code(entry.get("above")):
            entry["above"] = UserCode.load(entry["above"]).name
    return parse_methods(written, what="claim")


def evaluate(
    claim: Method, problem: Problem, estimators: Sequence[Method]
) -> Iterator[tuple[str, tuple[Claim, dict[str, str]]]]:
    """The claim's entries in `Cell.claims`.

    An upper bound has one for each value of the estimator's parameters that it names.
    """
    assert claim.code is not None
    versions, names = {claim.shown: claim.code.version}, set(claim.code.names)
    own = {key: value for key, value in claim.parameters.items() if key != "above"}
    name, above = label(claim.shown, own), claim.parameters.get("above")
    claim = with_values(replace(claim, parameters=own), problem.parameters)
    if above is None:
        yield name, (Claim(**vars(_bound(claim, name, problem, {}))), versions)
        return
    bounded = [m for m in estimators if above == m.shown] or [
        m for m in estimators if above in (m.name, m.code and m.code.name)
    ]
    if not bounded:
        raise BadInput(
            f"The claim {name} is above {above!r}, which is none of the estimators "
            f"({', '.join(dict.fromkeys(m.shown for m in estimators))}). Add it to them."
        )
    for method in bounded:
        where = {
            key: value for key, value in method.parameters.items() if key in names - own.keys()
        }
        value = Claim(**vars(_bound(claim, name, problem, where)), above=method.shown, where=where)
        yield f"{name}/{label(method.shown, where)}", (value, versions)


def _bound(claim: Method, name: str, problem: Problem, further: Mapping[str, Scalar]) -> Bound:
    """Call the user's claim, and turn what it returns into a `Bound`.

    A number bounds the minimax risk, and None claims nothing here. A `Bound` keeps its own scope,
    so that a claim can be about a Bayes risk.
    """
    assert claim.code is not None
    offered = {**problem.claim_arguments(), **further}
    try:
        value = claim.code.call(offered=offered, **claim.parameters)
    except (Exception, SystemExit) as error:
        raise BadInput(
            f"The claim {name} raised {type(error).__name__}: {error}, at "
            f"{problem.parameters}. It may name these arguments: {', '.join(offered)}."
        ) from None
    if value is None:
        value = Bound.refused(name, "no claim is made here")
    if isinstance(value, Bound):
        return replace(value, name=name, proven=False, numerical=False, certified=None)
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise BadInput(
            f"The claim {name} returned {value!r} at {problem.parameters}. Return a finite "
            "number, or None where it claims nothing."
        )
    covers = (problem.least_favourable,) if problem.least_favourable else ()
    return Bound(name, float(value), "minimax", covers, proven=False)
