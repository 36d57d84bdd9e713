"""The Bayes rules for missing entries, unequal noise and sparse spikes."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simlab.base.errors import Unsupported
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace.incomplete.entrywise import CHANNELS, TARGETS, Entrywise
from simlab.problems.eigenspace.incomplete.optimal.samplers import (
    CoordinateSampler,
    FactorSampler,
    ImputingSampler,
    SupportSampler,
)
from simlab.problems.eigenspace.incomplete.priors import Sparse
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.optimal.chains import Sampler
from simlab.problems.eigenspace.optimal.rules import Rule
from simlab.problems.eigenspace.optimal.solver import Solver
from simlab.problems.eigenspace.routes.sufficient import DenseData
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.data import Data, entries
from simlab.problems.eigenspace.sampling.rare import needed_tilt

# Risks are differences of numbers near 1, so those under about 1e-12 would be lost to rounding.
_MAX_INFORMATION = 1e12


class CoordinateSolver(Solver):
    """The Bayes rules where the prior or the noise tells the coordinates apart."""

    valid = Valid((*CHANNELS, *draws.OBSERVATIONS), (Haar, Sparse), targets=TARGETS)

    @classmethod
    def accepts(cls, loss: Loss) -> bool:
        return super().accepts(loss) and sampler_kind(loss.model) is not None

    def chains(self, rule: Rule) -> CoordinateSampler:
        """On the draws that most estimators see."""
        model, kind = self.model, sampler_kind(self.model)
        assert kind is not None
        # The plain route's chunks are sized for rows, and would hold too many p×p matrices.
        plain = type(model.observation) in CHANNELS and model.p**2 <= 4 * entries(model)
        return kind(model, rule.weights, Data if plain and not self._is_tilted else DenseData)

    def samplers(self, rule: Rule, method: Method) -> Iterator[Sampler]:
        yield (usual := self.chains(rule))
        if not self._is_tilted:
            yield replace(usual, source=DenseData if usual.source is Data else Data)

    def require_digits(self, rule: Rule) -> None:
        model, clean, spectrum = self.model, self.model.observation.clean, self.model.spectrum
        if sigma := clean.matrix_noise:
            if not 1e-100 < sigma < 1e100:
                raise Unsupported(
                    "its chains square sigma, which must be within 1e100 of 1; rescale"
                )
            log_information = 2 * (math.log(np.abs(spectrum.values).max()) - math.log(sigma))
        else:
            draws.require_range(model)
            if spectrum.ends_in_zero:
                spectrum = spectrum.raised(float(self.chains(rule).entrywise.variances.min()))
            log_information = math.log(clean.n) + spectrum.logs[0] - spectrum.logs[-1]
        if log_information > math.log(_MAX_INFORMATION):
            raise Unsupported(
                f"n·λ_1/λ_p, or (λ_1/σ)² in denoising, is over {_MAX_INFORMATION:.0e}, where its "
                "chains would lose the risk to rounding; lower n, or narrow the spectrum"
            )
        if sampler_kind(model) is FactorSampler:
            draws.require_rows(model)

    @property
    def usual_reps(self) -> float:
        """The risk given the data varies most where it hangs on finding a few coordinates."""
        sampler = self.chains(self.rule())
        return 128 + 2e4 / (sampler.support * sampler.rank)

    @property
    def _is_tilted(self) -> bool:
        """Only the dense draws can be tilted towards rare losses."""
        return needed_tilt(self.loss) is not None


def sampler_kind(model: EigenspaceModel) -> type[CoordinateSampler] | None:
    """The sampler for this observation and prior, unless there is none or they are invariant."""
    entrywise, kind = Entrywise.of(model), type(model.observation)
    if entrywise is None or (kind not in CHANNELS and type(model.prior) is Haar):
        return None
    if kind in (GaussianSample, NoisyMatrix):
        return SupportSampler
    return ImputingSampler if model.observation.symmetric else FactorSampler
