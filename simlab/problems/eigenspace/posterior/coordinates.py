"""The Bayes rules for missing entries, unequal noise and sparse spikes."""

import math
from dataclasses import replace

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Method, Route, Simulation
from simlab.problems.eigenspace import draws
from simlab.problems.eigenspace.data import Data, entries
from simlab.problems.eigenspace.entrywise import CHANNELS, TARGETS, Entrywise
from simlab.problems.eigenspace.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.losses.subspace import Excess, HilbertSchmidt
from simlab.problems.eigenspace.losses.users import UserLoss
from simlab.problems.eigenspace.model import Model
from simlab.problems.eigenspace.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.observations.sample import GaussianSample
from simlab.problems.eigenspace.parts import Valid
from simlab.problems.eigenspace.posterior.bracket import Bracket
from simlab.problems.eigenspace.posterior.coordinate_samplers import (
    CoordinateSampler,
    FactorSampler,
    ImputingSampler,
    SupportSampler,
)
from simlab.problems.eigenspace.posterior.rules import PosteriorMean, rule_for
from simlab.problems.eigenspace.posterior.solver import Solver
from simlab.problems.eigenspace.priors.haar import Haar
from simlab.problems.eigenspace.priors.sparse import Sparse
from simlab.problems.eigenspace.rare import needed_tilt, with_rare_losses
from simlab.problems.eigenspace.shortcuts.sufficient import DenseData

_QUICK_SECONDS = 6.0
# Risks are differences of numbers near 1, so those under about 1e-12 would be lost to rounding.
_MAX_INFORMATION = 1e12


class CoordinateSolver(Solver):
    """The Bayes rules where the prior or the noise tells the coordinates apart."""

    valid = Valid((*CHANNELS, *draws.OBSERVATIONS), (Haar, Sparse), targets=TARGETS)

    @classmethod
    def accepts(cls, loss: Loss) -> bool:
        return super().accepts(loss) and sampler_kind(loss.model) is not None

    def simulation(self, method: Method, route: Route | None) -> Simulation:
        loss, model = self.loss, self.loss.model
        if loss.target == SUBSPACE:
            rule = rule_for(loss, method.name)
        elif method.name == "bayes":
            rule = PosteriorMean(loss.standard if isinstance(loss, UserLoss) else loss)
        else:
            raise Unsupported("it estimates the subspace, which is not this cell's target")
        sampler = sampler_for(loss, rule.weights, route)
        bracket = Bracket(rule, sampler, None if self.gives_optimum else loss, offered=self.offered)
        route = replace(sampler.source.route(model, False), name="posterior")
        return with_rare_losses(bracket.simulation(method, route), loss)

    @property
    def gives_optimum(self) -> bool:
        is_matrix = self.loss.target != SUBSPACE and self.loss.invariant
        return is_matrix or isinstance(self.loss, HilbertSchmidt | Excess)

    @property
    def is_quick(self) -> bool:
        try:
            sampler = sampler_for(self.loss, np.zeros(0))
        except Unsupported:
            return False
        # The risk given the data varies most where it hangs on finding a few coordinates.
        reps = 128 + 2e4 / (sampler.support * sampler.rank)
        seconds = reps * sampler.replicate_seconds(sampler.usual_sweeps)
        return seconds < _QUICK_SECONDS and not needed_tilt(self.loss)


def sampler_kind(model: Model) -> type[CoordinateSampler] | None:
    """The sampler for this observation and prior, unless there is none or they are invariant."""
    entrywise, kind = Entrywise.of(model), type(model.observation)
    if entrywise is None or (kind not in CHANNELS and type(model.prior) is Haar):
        return None
    if kind in (GaussianSample, NoisyMatrix):
        return SupportSampler
    return ImputingSampler if model.observation.symmetric else FactorSampler


def sampler_for(loss: Loss, weights: Floats, route: Route | None = None) -> CoordinateSampler:
    """The sampler on the draws that most estimators see, or else on those of `route`."""
    model, kind = loss.model, sampler_kind(loss.model)
    assert kind is not None
    _require_digits(model)
    if kind is FactorSampler:
        draws.require_rows(model)
    # The plain route's chunks are sized for rows, and would hold too many p×p matrices.
    plain = type(model.observation) in CHANNELS and model.p**2 <= 4 * entries(model)
    sources: list[type[Data]] = [Data, DenseData] if plain else [DenseData, Data]
    for source in [DenseData] if needed_tilt(loss) else sources:
        if route is None or route.address == source.route(model, False).address:
            return kind(model, weights, source)
    raise Unsupported("it cannot run on another estimator's draws here")


def _require_digits(model: Model) -> None:
    clean, spectrum = model.observation.clean, model.spectrum
    if isinstance(clean, NoisyMatrix):
        if not 1e-100 < clean.sigma < 1e100:
            raise Unsupported("its chains square sigma, which must be within 1e100 of 1; rescale")
        log_information = 2 * (math.log(np.abs(spectrum.values).max()) - math.log(clean.sigma))
    else:
        draws.require_range(model)
        log_information = math.log(clean.n) + spectrum.logs[0] - spectrum.logs[-1]
    if log_information > math.log(_MAX_INFORMATION):
        raise Unsupported(
            f"n·λ_1/λ_p, or (λ_1/σ)² in denoising, is over {_MAX_INFORMATION:.0e}, where its "
            "chains would lose the risk to rounding; lower n, or narrow the spectrum"
        )
