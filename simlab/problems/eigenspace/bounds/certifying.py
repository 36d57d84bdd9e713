"""A bound from simulation: the mean of a nonnegative summand, at a lower confidence limit.

It is wrong with a probability under one in a billion. The draws follow from the model alone, so a
cell always gets the same value.
"""

import math
from collections.abc import Callable

import numpy as np

from simlab.base import costs
from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.montecarlo.certify import lower_limit
from simlab.montecarlo.streams import Chunk
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.optimal.chains import Chains
from simlab.problems.eigenspace.optimal.rules import PosteriorMean, Rule
from simlab.problems.eigenspace.optimal.solver import solver_for
from simlab.problems.eigenspace.sampling import draws

Summands = Callable[[Rule, Chains, Chunk, int], Floats]
"""From a chunk and a number of sweeps to nonnegative values, whose mean is at most the risk."""

NAME = "certified"
HOW = "Set certify=true to compute it."
LENGTHS = (0, 4, 16, 64)
# The estimated seconds that a bound may take, by default and with certify=true.
_BUDGET, _FORCED_BUDGET = 2.0, 30.0
# Drawing stops once the limit is this near the mean. Even without noise, that takes 600 draws.
_SHARE, _FORCED_SHARE = 0.96, 0.985
_LEAST_DRAWS = 1024


def chain_summands(
    rule: Rule, chains: Chains, chunk: Chunk, sweeps: int, forgotten: float = 0.0
) -> Floats:
    """The least risk under the mean of a chain from the truth, as in the bracket's lower end.

    For a posterior mean, two independent chains A and B replace ‖A‖² by ⟨A, B⟩, which is still
    at least ‖E[P | X]‖² on average, and is not raised by the chains' noise. A mean leaves out the
    first `forgotten` share of its chain.
    """

    def mean(label: str) -> Floats:
        states, rng = chains.truths(chunk), chunk.rng(label)
        if skipped := int(forgotten * sweeps):
            chains.advance(states, chunk, skipped, rng)
        return chains.average(states, chunk, sweeps - skipped, rng).plain

    first = mean("first chain")
    least = rule.risk(rule.decide(first), first)
    if not sweeps or not isinstance(rule, PosteriorMean):
        return least
    second = mean("second chain")
    apart = ((first - second) ** 2).reshape(chunk.size, -1).sum(axis=1)
    return np.asarray((least + rule.risk(second, second) + apart) / 2)


def certify(
    loss: Loss,
    forced: bool,
    rival: float = 0.0,
    summands: Summands = chain_summands,
    lengths: tuple[int, ...] = LENGTHS,
) -> Found:
    """A lower confidence limit for the summands' mean, within a budget of estimated time.

    Parameters
    ----------
    loss
        Its solver gives the rule and the chains.
    rival
        The best proven bound. Drawing stops if that is already near the mean.
    lengths
        The chain lengths to try on pilot draws, in order, until a longer one gains too little.
    """
    solver, model = solver_for(loss), loss.model
    assert solver is not None
    _require_cheap(model.p * costs.LOOKUP, forced=True)  # Before anything of length p is listed.
    chains = solver.chains(rule := solver.rule())
    budget, share = (_FORCED_BUDGET, _FORCED_SHARE) if forced else (_BUDGET, _SHARE)
    size = min(max(2**19 // model.p**2, 8), 1024, chains.route.largest_chunk)

    def seconds(sweeps: int) -> float:
        return chains.setup_seconds + 2 * chains.seconds(sweeps) * (sweeps > 0)

    def draw(places: range, sweeps: int, *purpose: str) -> Floats:
        chunks = (Chunk([NAME, draws.law(model), *purpose, at], places.step) for at in places)
        # Rounding can leave a summand just under zero.
        return np.concatenate([summands(rule, chains, chunk, sweeps) for chunk in chunks]).clip(0)

    try:
        solver.require_digits(rule)
    except Unsupported as reason:
        raise Inapplicable(f"It cannot be simulated: {reason}.") from None
    _require_cheap(seconds(0), forced)

    sweeps, trials = lengths[0], min(max(size // 4, 32), 256)
    pilot = range(0, trials, min(size, trials))
    reached = draw(pilot, sweeps, "pilot")
    for longer in lengths[1:]:
        if 2 * _LEAST_DRAWS * seconds(longer) > budget:
            break
        gains = draw(pilot, longer, "pilot") - reached
        if gains.mean() + gains.std() / math.sqrt(len(gains)) < (1 - share) / 2 * reached.mean():
            break
        sweeps, reached = longer, reached + gains

    values, limit = np.empty(0), 0.0
    most, wanted = int(budget / seconds(sweeps)), 3 * _LEAST_DRAWS // 4
    while len(values) < most and (not len(values) or max(limit, rival) < share * values.mean()):
        values = np.append(values, draw(range(len(values), wanted, size), sweeps))
        limit, wanted = lower_limit(values), min(5 * len(values) // 4, most)
    return Found(limit, f"{len(values):,} draws, {sweeps} sweeps")


def _require_cheap(seconds: float, forced: bool) -> None:
    needed = _LEAST_DRAWS * seconds
    if needed > _FORCED_BUDGET:
        raise Inapplicable(f"It would take over {_FORCED_BUDGET:.0f} s at this size.")
    if needed > _BUDGET and not forced:
        raise Inapplicable(f"It would take several seconds at this size. {HOW}")
