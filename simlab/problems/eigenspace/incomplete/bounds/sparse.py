"""Proven bounds on the Bayes risk under the sparse prior."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.family import BoundFamily, bounds_for
from simlab.problems.eigenspace.bounds.networks.nodes import gaussian
from simlab.problems.eigenspace.bounds.scope import from_squared_error, level_targets
from simlab.problems.eigenspace.incomplete.entrywise import CHANNELS, TARGETS, Entrywise
from simlab.problems.eigenspace.incomplete.observations.missing import MissingEntries
from simlab.problems.eigenspace.incomplete.observations.unequal_noise import UnequalNoise
from simlab.problems.eigenspace.incomplete.priors import Sparse
from simlab.problems.eigenspace.model.losses.loss import Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.sample import Sample, SingularGaussian
from simlab.problems.eigenspace.model.parts import Observation, Valid
from simlab.problems.eigenspace.model.priors.haar import Haar
from simlab.problems.eigenspace.model.targets import SIGNAL
from simlab.problems.eigenspace.sampling import draws

_TRUTHS = (Sparse.name,)
_STEPS = 512


class KnownSupport(BoundFamily):
    """The bounds for the Haar problem in `support` dimensions, as if the support were known."""

    valid = Valid(priors=(Sparse,), targets=(*TARGETS, SIGNAL))

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        model = loss.model
        assert isinstance(model.prior, Sparse)
        support, observation = model.prior.support, _on_support(model, model.prior.support)
        counts = np.append(model.spectrum.counts[:-1], support - model.spectrum.above_bulk)
        # If the spikes fill the support, only a target that splits them is left to estimate.
        splits = counts[-1] > 0 or (len(counts) > 2 and not model.in_target[:-1].all())
        if observation is None or model.in_target[-1] or not splits:
            return []
        kept, spectrum = counts > 0, model.spectrum
        spectrum = replace(
            spectrum, values=spectrum.values[kept], logs=spectrum.logs[kept], counts=counts[kept]
        )
        try:
            found = bounds_for(
                replace(loss, model=EigenspaceModel(spectrum, model.indices, observation))
            )
        except BadInput:
            return []
        known = "support known"
        return [
            replace(
                bound,
                applies_to="bayes",
                covers=_TRUTHS,
                detail=f"{known}; {bound.detail}" if bound.detail else known,
            )
            for bound in found
            if bound.established and Haar.name in bound.covers
        ]


def _on_support(model: EigenspaceModel, support: int) -> Observation | None:
    """An observation of the support alone that is at least as informative, or None.

    The other coordinates carry information on the scales of t rows, so such rows are replaced by
    Gaussian ones. They also carry information on a rectangular signal's right vectors, so the
    result is None unless its lowest singular value is zero.
    """
    if model.observation.white_noise is not None and not model.observation.symmetric:
        return None if model.spectrum.values[-1] else model.observation
    if type(model.observation) not in (*draws.OBSERVATIONS, *CHANNELS):
        return None
    if isinstance(model.observation.clean, Sample) and model.spectrum.ends_in_zero:
        return None
    if type(model.observation) not in CHANNELS:
        return gaussian(model).observation
    entrywise = Entrywise.of(model)
    if entrywise is None:
        return None
    observation = gaussian(model.seen_through(entrywise.clean)).observation
    if (quietest := np.sort(entrywise.variances)[:support]).any():
        observation = UnequalNoise(observation, quietest, {}, "quietest")
    best = float(entrywise.chances.max())
    return MissingEntries.evenly(observation, best) if best < 1 else observation


class SupportFano(BoundFamily):
    """Fano's inequality for where each coordinate of the support lies."""

    valid = Valid((*draws.OBSERVATIONS, *CHANNELS), (Sparse,), targets=TARGETS)

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        entrywise = Entrywise.of(loss.model)
        if entrywise is None or isinstance(entrywise.clean, SingularGaussian):
            return []
        return from_squared_error(loss, "support_fano", lambda: _fano(loss, entrywise), _TRUTHS)


def _fano(loss: Loss, entrywise: Entrywise) -> Found:
    model, spectrum = loss.model, loss.model.spectrum
    assert isinstance(model.prior, Sparse)
    support, spikes = model.prior.support, spectrum.above_bulk
    if (places := model.p // support) < 2:
        raise Inapplicable("It needs a support of at most p/2.")
    clean = gaussian(model.seen_through(entrywise.clean))
    information = float(clean.information(np.array([0]), np.array([len(spectrum.counts) - 1]))[0])
    # A row of the spikes with squared length B is found with a probability under q if
    # B·information/2 < kl(q, 1/places). So 1 − q is an integral of a rising function of q.
    found = np.linspace(1 / places, 1, _STEPS, endpoint=False)[1:]
    divergences = special.rel_entr(found, 1 / places) + special.rel_entr(1 - found, 1 - 1 / places)
    with np.errstate(divide="ignore", over="ignore"):
        lengths = 2 * divergences / (entrywise.chances.max() * information)
    missed = float(_shorter(lengths, spikes, support).sum()) * (1 - 1 / places) / _STEPS
    heights = level_targets(loss) - level_targets(loss)[-1]
    total = math.fsum(spectrum.counts * heights**2)
    return Found(total * missed, f"{places} places for each coordinate")


def _shorter(lengths: Floats, spikes: int, support: int) -> Floats:
    """The share of the spikes' squared length that lies in rows shorter than these."""
    if spikes == support:
        return (lengths >= 1).astype(float)
    return np.asarray(special.betainc(spikes / 2 + 1, (support - spikes) / 2, lengths.clip(0, 1)))
