"""Bounds found by simulation, which are wrong with a probability under one in a billion.

Each is the mean of a nonnegative summand, taken at a lower confidence limit. The draws follow
from the model alone, so a cell always gets the same value.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.montecarlo.bounding import Found, Inapplicable, find_bound
from simlab.montecarlo.certify import FALSE_CERTIFICATE, lower_limit
from simlab.montecarlo.protocol import Bound
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.bounds.family import SimulatedFamily
from simlab.problems.eigenspace.bounds.nodes import gaussian
from simlab.problems.eigenspace.losses.loss import Loss
from simlab.problems.eigenspace.losses.subspace import Excess, HilbertSchmidt, SinTheta
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.posterior.chains import Sampler
from simlab.problems.eigenspace.posterior.invariant import free_rows, require_digits
from simlab.problems.eigenspace.posterior.rules import PosteriorMean, Rule, rule_for
from simlab.problems.eigenspace.posterior.samplers import dense_sampler
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.trace import Trace
from simlab.problems.eigenspace.rare import needed_tilt

Summands = Callable[[Chunk, int], Floats]
"""From a chunk and a number of sweeps to nonnegative values, whose mean is at most the risk."""

NAME = "certified"
# The estimated seconds that a bound may take, by default and with certify=true.
_BUDGET, _FORCED_BUDGET = 2.0, 30.0
# Drawing stops once the limit is this near the mean. Even without noise, that takes 600 draws.
_SHARE, _FORCED_SHARE = 0.96, 0.985
_LEAST_DRAWS = 1024
_LENGTHS = (0, 4, 16, 64)
_HOW = "Set certify=true to compute it."


class CertifiedBounds(SimulatedFamily):
    """For samples of rows and for a noisy matrix, the risk left if part of U were revealed."""

    valid = Valid(observations=draws.OBSERVATIONS)

    @classmethod
    def bounds(cls, loss: Loss, proven: list[Bound], forced: bool) -> list[Bound]:
        model, chained = loss.model, isinstance(loss, HilbertSchmidt | Excess)
        own_prior = chained and isinstance(model.prior, Trace)
        if not own_prior:
            model = replace(model if chained and forced else gaussian(model), prior=Haar())
        seen, truth = replace(loss, model=model), model.prior.name

        def find() -> Found:
            if not forced and own_prior:
                raise Inapplicable(f"Its chains are slow under the trace prior. {_HOW}")
            best = max(b.value for b in proven if b.established and truth in b.covers)
            if not forced and not _may_be_loose(seen, best, {b.name: b.value for b in proven}):
                raise Inapplicable(f"The proven bounds leave it little to gain. {_HOW}")
            return _simulated(seen, forced, best)

        bound = find_bound(
            NAME,
            find,
            "bayes" if own_prior else "minimax",
            ("trace",) if own_prior else ("haar", "worst"),
            needs=("projection",) if isinstance(loss, Excess) else (),
            certified=FALSE_CERTIFICATE,
        )
        return [replace(bound, proven=False)]


def _may_be_loose(loss: Loss, best: float, values: dict[str, float]) -> bool:
    """Whether the optimal risk may be over 1.1 times the best proven bound: a rule of thumb."""
    model = loss.model
    if not isinstance(loss, HilbertSchmidt | Excess):
        # Only for a single direction does the squared operator loss convert without a loss.
        return loss.name != "operator" or min(model.d, model.p - model.d) > 1
    if model.p == 2 or 1.1 * best > loss.ceiling:
        return False
    if isinstance(loss, HilbertSchmidt) and 1.1 * best > model.d * (1 - model.d / model.p):
        return False
    free = math.inf if model.observation.symmetric else free_rows(loss) or 0
    if free < 48:
        return True
    # Paths are sharp over a large flat bulk, and the Laplacian bound once it nears its limit.
    counts = model.spectrum.counts
    is_spiked = len(counts) == 2 and counts.max() >= 25 and isinstance(loss, HilbertSchmidt)
    return not is_spiked and values["asymptotic"] > 1.1 * values["laplacian"]


def _simulated(loss: Loss, forced: bool, rival: float) -> Found:
    model = loss.model
    _require_cheap(1.2e-10 * model.p**3, forced)
    rule = rule_for(loss, "bayes")
    sampler = dense_sampler(model, rule.weights)
    try:
        require_digits(sampler, rule)
    except Unsupported as reason:
        raise Inapplicable(f"It cannot be simulated: {reason}.") from None
    chained = isinstance(loss, HilbertSchmidt | Excess)
    summands = partial(chain_summands, rule, sampler) if chained else partial(_flips, loss, sampler)

    def tilted(chunk: Chunk, sweeps: int) -> Floats:
        if (tilt := needed_tilt(loss)) is None:
            return summands(chunk, sweeps)
        rare, weights = tilt.draw(chunk, partial(draws.impose, model))
        return weights * summands(rare, sweeps)

    lengths = _LENGTHS if chained else (0,)
    return certify(tilted, sampler, draws.law(model), forced, rival, lengths)


def chain_summands(rule: Rule, sampler: Sampler, chunk: Chunk, sweeps: int) -> Floats:
    """The least risk under the mean of a chain from the truth, as in the bracket's lower end.

    For a posterior mean, two independent chains A and B replace ‖A‖² by ⟨A, B⟩, which is still
    at least ‖E[P | X]‖² on average, and is not raised by the chains' noise.
    """

    def mean(label: str) -> Floats:
        return sampler.average(sampler.truths(chunk), chunk, sweeps, chunk.rng(label)).plain

    first = mean("first chain")
    least = rule.risk(rule.decide(first), first)
    if not sweeps or not isinstance(rule, PosteriorMean):
        return least
    second = mean("second chain")
    apart = ((first - second) ** 2).reshape(chunk.size, -1).sum(axis=1)
    return np.asarray((least + rule.risk(second, second) + apart) / 2)


def _flips(loss: Loss, sampler: Sampler, chunk: Chunk, sweeps: int) -> Floats:
    """Summands for the operator and sin Θ losses, which need no chain.

    They measure how far the truth moves when the sample's eigenvectors change sign.
    """
    rule = PosteriorMean(HilbertSchmidt(loss.model))
    if isinstance(loss, SinTheta):
        return np.asarray(np.sqrt(chain_summands(rule, sampler, chunk, 0).clip(0) / 2))
    target = sampler.basis(chunk)[:, rule.inside]
    across = target[:, :, rule.inside].mT @ target[:, :, ~rule.inside]
    norms = np.asarray(np.linalg.svd(across, compute_uv=False)[:, 0], dtype=float)
    return norms**2 if loss.name == "operator" else norms


def certify(
    summands: Summands,
    sampler: Sampler,
    law: object,
    forced: bool,
    rival: float = 0.0,
    lengths: tuple[int, ...] = _LENGTHS,
) -> Found:
    """A lower confidence limit for the summands' mean, within a budget of estimated time.

    Parameters
    ----------
    sampler
        Used only for its estimates of time and for the dimension.
    law
        What the draws depend on, as in a `Route`.
    rival
        The best proven bound. Drawing stops if that is already near the mean.
    lengths
        The chain lengths to try on pilot draws, in order, until a longer one gains too little.
    """

    def seconds(sweeps: int) -> float:
        return sampler.setup_seconds + 2 * sampler.seconds(sweeps) * (sweeps > 0)

    _require_cheap(seconds(0), forced)
    budget, share = (_FORCED_BUDGET, _FORCED_SHARE) if forced else (_BUDGET, _SHARE)
    size = min(max(2**19 // sampler.model.p**2, 8), 1024)
    pilot, sweeps = Chunk([NAME, law, "pilot"], min(max(size // 4, 32), 256)), lengths[0]
    reached = summands(pilot, sweeps)
    for longer in lengths[1:]:
        if 2 * _LEAST_DRAWS * seconds(longer) > budget:
            break
        gains = summands(pilot, longer) - reached
        if gains.mean() + gains.std() / math.sqrt(pilot.size) < (1 - share) / 2 * reached.mean():
            break
        sweeps, reached = longer, reached + gains

    values, limit = np.empty(0), 0.0
    most, wanted = int(budget / seconds(sweeps)), 3 * _LEAST_DRAWS // 4
    while len(values) < most and (not len(values) or max(limit, rival) < share * values.mean()):
        chunks = (Chunk([NAME, law, at], size) for at in range(len(values), wanted, size))
        # Rounding can leave a summand just under zero.
        values = np.concatenate([values, *(summands(each, sweeps).clip(0) for each in chunks)])
        limit, wanted = lower_limit(values), min(5 * len(values) // 4, most)
    return Found(limit, f"{len(values):,} draws, {sweeps} sweeps")


def _require_cheap(seconds: float, forced: bool) -> None:
    needed = _LEAST_DRAWS * seconds
    if needed > _FORCED_BUDGET:
        raise Inapplicable(f"It would take over {_FORCED_BUDGET:.0f} s at this size.")
    if needed > _BUDGET and not forced:
        raise Inapplicable(f"It would take several seconds at this size. {_HOW}")
