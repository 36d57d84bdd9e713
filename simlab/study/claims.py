"""Users' conjectured bounds, as numbers."""

import math
import numbers
from dataclasses import replace

from simlab.base.errors import BadInput
from simlab.base.usercode import UserCode
from simlab.montecarlo.protocol import Bound, Problem


def evaluate_claim(claim: UserCode, problem: Problem) -> Bound:
    """A number bounds the minimax risk, None means "no claim here", and a `Bound` speaks for
    itself, which lets a claim be about a Bayes risk."""
    offered = problem.claim_arguments()
    try:
        value = claim.call(offered=offered)
    except (Exception, SystemExit) as error:
        raise BadInput(
            f"The claim {claim.name} raised {type(error).__name__}: {error}, at "
            f"{problem.parameters}. It may name these arguments: {', '.join(offered)}."
        ) from None
    if value is None:
        return replace(Bound.refused(claim.name, "no claim is made here"), proven=False)
    if isinstance(value, Bound):
        return replace(value, name=claim.name, proven=False)
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise BadInput(
            f"The claim {claim.name} returned {value!r} at {problem.parameters}. Return a finite "
            "number, or None where it claims nothing."
        )
    covers = (problem.least_favourable,) if problem.least_favourable else ()
    return Bound(claim.name, float(value), "minimax", covers, proven=False)
