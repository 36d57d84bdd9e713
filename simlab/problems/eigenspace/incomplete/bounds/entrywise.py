"""Proven bounds for missing entries and unequal noise, beyond those of the clean data."""

import math
from dataclasses import replace

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.bounding import Found, Inapplicable
from simlab.montecarlo.protocol import Bound
from simlab.problems.eigenspace.bounds.family import BoundFamily, bounds_for
from simlab.problems.eigenspace.bounds.networks import network
from simlab.problems.eigenspace.bounds.scope import HAAR_TRUTHS, from_squared_error, level_targets
from simlab.problems.eigenspace.incomplete.entrywise import CHANNELS, TARGETS, Entrywise
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.observations.noisy_matrix import NoisyMatrix
from simlab.problems.eigenspace.model.observations.sample import GaussianSample, SingularGaussian
from simlab.problems.eigenspace.model.parts import Valid
from simlab.problems.eigenspace.model.priors.haar import Haar

_MAX_LEVELS = 512
_MAX_LOG_RANGE = 300.0


class EntrywiseBounds(BoundFamily):
    """The Laplacian bound, with the mean information that survives the channels."""

    valid = Valid(CHANNELS, (Haar,), targets=TARGETS)

    @classmethod
    def bounds(cls, loss: Loss) -> list[Bound]:
        entrywise = Entrywise.of(loss.model)
        if entrywise is None:
            return []
        name = "laplacian" if loss.model.observation.symmetric else "jensen"
        own = from_squared_error(loss, name, lambda: _laplacian(loss, entrywise), HAAR_TRUTHS)
        return [*own, *_with_least_noise(loss, entrywise)]


def _laplacian(loss: Loss, entrywise: Entrywise) -> Found:
    """The Laplacian bound on the first `_MAX_LEVELS` levels. Dropping the rest only lowers it."""
    model = loss.model
    counts = model.spectrum.counts[:_MAX_LEVELS].astype(float)
    levels = np.arange(len(counts))
    if isinstance(entrywise.clean, SingularGaussian):
        # The noise that all coordinates share could as well be part of the spectrum.
        least = float(entrywise.variances.min())
        model = replace(model, spectrum=model.spectrum.raised(least))
        entrywise = replace(entrywise, variances=entrywise.variances - least)
    information = entrywise.clean.information(model.spectrum, levels[:, None], levels)
    if sigma := entrywise.clean.matrix_noise:
        information = information * _matrix_share(model.p, entrywise, sigma)
    else:
        information = np.minimum(information, _jensen_information(model, entrywise, len(counts)))
    between = network.between_nodes(counts, information)
    return Found(network.least_energy(counts, level_targets(loss)[: len(counts)], between).energy)


def _matrix_share(p: int, entrywise: Entrywise, sigma: float) -> float:
    """The share of a noisy matrix's information that is left, exactly: a mean over its entries."""
    if sigma < 1e-100:
        raise Inapplicable("It squares sigma, which must be over 1e-100.")
    noises, chances = np.broadcast_arrays(entrywise.variances / sigma / sigma, entrywise.chances)
    variances, groups, counts = np.unique(1 + noises, return_inverse=True, return_counts=True)
    # An entry's chance is the mean of its coordinates', so by symmetry either will do.
    shares, seen_shares = counts / len(noises), np.bincount(groups, chances) / len(noises)
    pairs = sum(
        share * (shares @ (2 / (own + variances)))
        for own, share in zip(variances, seen_shares, strict=True)
    )
    diagonal = seen_shares @ (1 / variances)
    return float(((p * pairs - diagonal) * p / (p - 1) + 2 * diagonal) / (p + 2))


def _jensen_information(model: EigenspaceModel, entrywise: Entrywise, count: int) -> Floats:
    """An upper bound on the mean information between the first levels, from the higher's spike.

    Variances are in units of λ_p, and t is the sum of the precisions of the entries that are seen.
    """
    spectrum, p, chances = model.spectrum, model.p, entrywise.chances
    if max(spectrum.logs[0], 0) - min(spectrum.logs[-1], 0) > _MAX_LOG_RANGE:
        raise Inapplicable("The eigenvalues span more than double precision can carry.")
    values, lowest = spectrum.values[:count], spectrum.values[-1]
    precisions = 1 / (1 + entrywise.variances / lowest)
    seen = chances * precisions
    mean = p * seen.mean()
    size_biased = mean + (seen * (1 - chances) * precisions).sum() / seen.sum()
    strengths = (np.maximum.outer(values, values) - lowest) / lowest
    ratios = [
        ((1 - 2 / p) * t + precisions.max()) / (p + strengths * t) for t in (mean, size_biased)
    ]
    gaps = np.subtract.outer(values, values) / lowest
    return np.asarray(model.n * gaps**2 * mean * np.maximum(*ratios) / (p - 1))


def _with_least_noise(loss: Loss, entrywise: Entrywise) -> list[Bound]:
    """The invariant bounds of an easier problem, with the least variance on every coordinate."""
    model, clean, least = loss.model, entrywise.clean, float(entrywise.variances.min())
    values = model.spectrum.values
    if sigma := clean.matrix_noise:
        easier = model.seen_through(NoisyMatrix(math.hypot(sigma, math.sqrt(least))))
    else:
        # The raised eigenvalues must keep the digits of the gaps that matter.
        resolved = -np.diff(values)[np.diff(model.in_target)].max() > 1e-4 * least
        if loss.target != SUBSPACE or not resolved or not least:
            return []
        raised = model.spectrum.raised(least)
        easier = replace(model, spectrum=raised, observation=GaussianSample(model.n))
    found = bounds_for(replace(loss, model=easier)) if least else []
    return [bound for bound in found if bound.established]
