"""The certified bound for whole matrices and for `model=svd`, from their own chains."""

from dataclasses import replace
from functools import partial

from simlab.base.errors import Unsupported
from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.certify import FALSE_CERTIFICATE
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.bounds.certified import NAME, certify, chain_summands
from simlab.problems.eigenspace.bounds.family import SimulatedFamily
from simlab.problems.eigenspace.bounds.nodes import gaussian
from simlab.problems.eigenspace.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.observations.noisy_rectangle import NoisyRectangle, signal_rank
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.posterior import matrix, rectangular
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.targets import INVERSE, INVERSE_SIGNAL, MATRIX, SIGNAL

_FEW_ROWS, _LOOSE = 24, 1.15


class CertifiedMatrix(SimulatedFamily):
    """For UΛUᵀ and its inverse, by default if rows are few or the limit is far above `paths`."""

    valid = Valid(observations=draws.OBSERVATIONS, targets=(MATRIX, INVERSE))

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        model, values = loss.model, {bound.name: bound.value for bound in proven}
        few_rows = not model.observation.symmetric and model.n < _FEW_ROWS
        loose = model.p > 2 and (few_rows or values["large_p"] > _LOOSE * values["paths"])
        return [_certified(loss, proven, forced, loose)]


class CertifiedRectangle(SimulatedFamily):
    """For `model=svd`. The proven bounds are loose if the target splits the signal."""

    valid = Valid((NoisyRectangle,), losses=("hs",), targets=(SUBSPACE, SIGNAL, INVERSE_SIGNAL))

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        loose = signal_rank(loss.model.spectrum) > loss.model.d
        return [_certified(loss, proven, forced, loose)]


def _certified(loss: Loss, proven: list[Bound], forced: bool, loose: bool) -> Bound:
    model = replace(gaussian(loss.model), prior=Haar())
    solver = rectangular if isinstance(model.observation, NoisyRectangle) else matrix

    def find() -> Found:
        if not forced and not loose:
            raise Inapplicable(
                "The proven bounds leave it little to gain. Set certify=true to compute it."
            )
        try:
            rule, sampler = solver.rule_and_sampler(replace(loss, model=model))
        except Unsupported as reason:
            raise Inapplicable(f"It cannot be simulated: {reason}.") from None
        rival = max((b.value for b in proven if b.established and "haar" in b.covers), default=0)
        summands = partial(chain_summands, rule, sampler)
        return certify(summands, sampler, draws.law(model), forced, rival)

    bound = find_bound(NAME, find, "minimax", ("haar", "worst"), certified=FALSE_CERTIFICATE)
    return replace(bound, proven=False)
