"""The `certified` bound for invariant data: its summands, and when it is worth computing."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.certify import FALSE_CERTIFICATE
from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.bounds.certifying import HOW, LENGTHS, NAME, certify, chain_summands
from simlab.problems.eigenspace.bounds.family import SimulatedFamily
from simlab.problems.eigenspace.bounds.networks.nodes import gaussian
from simlab.problems.eigenspace.bounds.scope import HAAR_TRUTHS
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.losses.subspace import Excess, HilbertSchmidt, SinTheta
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.priors.trace import Trace
from simlab.problems.eigenspace.model.targets import INVERSE, MATRIX
from simlab.problems.eigenspace.optimal.chains import Chains
from simlab.problems.eigenspace.optimal.invariant import free_rows
from simlab.problems.eigenspace.optimal.rules import Rule
from simlab.problems.eigenspace.routes.shortcuts.dense import Dense
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.rare import needed_tilt


class CertifiedSubspace(SimulatedFamily):
    """For samples of rows and for a noisy matrix, the risk left if part of U were revealed."""

    valid = Valid(observations=draws.OBSERVATIONS)

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        chained = isinstance(loss, HilbertSchmidt | Excess)
        if not chained or not isinstance(loss.model.prior, Trace):
            loss = under_haar(loss, keep_rows=chained and forced)
        return [certified_bound(loss, proven, forced, _may_be_loose(loss, proven))]


class CertifiedMatrix(SimulatedFamily):
    """For UΛUᵀ and its inverse, by default if rows are few or the limit is far above `paths`."""

    valid = Valid(observations=draws.OBSERVATIONS, targets=(MATRIX, INVERSE))

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        model, values = loss.model, {bound.name: bound.value for bound in proven}
        few_rows = not model.observation.symmetric and model.n < 24
        loose = model.p > 2 and (few_rows or values["large_p"] > 1.15 * values["paths"])
        return [certified_bound(under_haar(loss), proven, forced, loose)]


def under_haar(loss: Loss, keep_rows: bool = False) -> Loss:
    """The loss under the Haar prior. Gaussian rows replace t rows, unless those are kept."""
    model = loss.model if keep_rows else gaussian(loss.model)
    return replace(loss, model=replace(model, prior=Haar()))


def best_proven(proven: list[Bound], truth: str) -> float:
    return max((b.value for b in proven if b.established and truth in b.covers), default=0.0)


def certified_bound(loss: Loss, proven: list[Bound], forced: bool, loose: bool) -> Bound:
    """The bound for an invariant observation. By default, only where `proven` may be `loose`."""
    is_trace = isinstance(loss.model.prior, Trace)

    def find() -> Found:
        if not forced and is_trace:
            raise Inapplicable(f"Its chains are slow under the trace prior. {HOW}")
        if not forced and not loose:
            raise Inapplicable(f"The proven bounds leave it little to gain. {HOW}")
        lengths = LENGTHS if loss.name in ("hs", "excess") else (0,)
        rival = best_proven(proven, loss.model.prior.name)
        return certify(loss, forced, rival, partial(_summands, loss), lengths)

    bound = find_bound(
        NAME,
        find,
        "bayes" if is_trace else "minimax",
        ("trace",) if is_trace else HAAR_TRUTHS,
        needs=("projection",) if isinstance(loss, Excess) else (),
        certified=FALSE_CERTIFICATE,
    )
    return replace(bound, proven=False)


def _may_be_loose(loss: Loss, proven: list[Bound]) -> bool:
    """Whether the optimal risk may be over 1.1 times the best proven bound: a rule of thumb."""
    model, best = loss.model, best_proven(proven, loss.model.prior.name)
    if not isinstance(loss, HilbertSchmidt | Excess):
        # Only for a single direction does the squared operator loss convert without a loss.
        return loss.name != "operator" or min(model.d, model.p - model.d) > 1
    if model.p == 2 or 1.1 * best > loss.ceiling:
        return False
    if isinstance(loss, HilbertSchmidt) and 1.1 * best > model.d * (1 - model.d / model.p):
        return False
    free = math.inf if model.observation.symmetric else free_rows(model) or 0
    if free < 48:
        return True
    # Paths are sharp over a large flat bulk, and the Laplacian bound once it nears its limit.
    counts = model.spectrum.counts
    is_spiked = len(counts) == 2 and counts.max() >= 25 and isinstance(loss, HilbertSchmidt)
    values = {bound.name: bound.value for bound in proven}
    return not is_spiked and values["asymptotic"] > 1.1 * values["laplacian"]


def _summands(loss: Loss, rule: Rule, chains: Chains, chunk: Chunk, sweeps: int) -> Floats:
    """The summands for any built-in loss, on tilted draws where a subspace's risk needs them."""
    weights = np.ones(chunk.size)
    if loss.target == SUBSPACE and (tilt := needed_tilt(loss)):
        chunk, weights = tilt.draw(chunk, partial(draws.impose, loss.model))
    if isinstance(loss, SinTheta):
        return np.asarray(weights * np.sqrt(chain_summands(rule, chains, chunk, 0).clip(0) / 2))
    if loss.name in ("hs", "excess"):
        return weights * chain_summands(rule, chains, chunk, sweeps)
    squares = _squared_flips(rule, chunk)
    return weights * (squares if loss.name == "operator" else np.sqrt(squares))


def _squared_flips(rule: Rule, chunk: Chunk) -> Floats:
    """‖C‖²_op, where the truth moves by 2C when PCA's eigenvectors change sign.

    The singular values of C are sin θ·cos θ, for the principal angles θ of PCA's error.
    """
    model = rule.model
    _, vectors = Dense(HilbertSchmidt(model), model).eigenpairs(chunk)
    strays = vectors[:, :, model.indices][:, ~rule.inside]
    squared_sines = np.linalg.eigvalsh(strays.mT @ strays).clip(0, 1)
    return np.asarray((squared_sines * (1 - squared_sines)).max(axis=1), dtype=float)
